import { setMaxListeners } from 'node:events';
import { resolve } from 'node:path';
import { ask } from '../../client/control.js';
import { ensureMounted } from '../../client/lifecycle.js';
import type { Tree } from '../../client/tree.js';
import { Exit, UserError, usageError } from '../../common/errors.js';
import { someOf } from '../../common/text.js';
import { Repository } from '../../review/repository.js';
import { planFrom } from '../planner.js';
import { isOutsideTree } from '../read/paths.js';
import type { Schedule } from '../schedule/schedule.js';
import { sessionNameOf } from '../session-name.js';
import type { Task } from '../task.js';
import { isFinished, RunFolder, type TaskResult } from './run-folder.js';
import { type Controls, notStarted, type TaskOptions, TaskRunner } from './task-runner.js';

export interface WavesOptions extends TaskOptions {
  maxParallel: number;
  keepGoing?: boolean | undefined;
  resume?: boolean | undefined;
}

export interface Progress {
  begin(taskCount: number, logs: string): void;
  started(id: string): void;
  ended(result: TaskResult): void;
}

export interface WavesReport {
  /** `ATTENTION`: every task finished, but one was refused a write or changed nothing. */
  verdict: 'OK' | 'ATTENTION' | 'FAILED' | 'INTERRUPTED';
  tasks: TaskResult[];
  done: string[];
  logs: string;
}

/** Runs a plan's tasks as fenced sessions, each as soon as all that it must follow have finished. */
export async function runWaves(
  tree: Tree,
  source: string,
  options: WavesOptions,
  controls: Controls,
  progress: Progress,
): Promise<WavesReport> {
  const plan = planFrom(tree, source);
  const { tasks, precedence } = plan.pending;
  for (const warning of plan.warnings) controls.warn(warning);
  checkRunnable(tree, tasks, options, controls);
  for (const warning of (await ensureMounted(tree))?.warnings ?? []) controls.warn(warning);
  const folder = new RunFolder(stateFolderIfIdle(tree, tasks), resolve(tree.cwd, source));
  const runner = new TaskRunner(tree, folder, options, controls);

  const earlier = folder.results();
  if (options.rollback) await rollBackLeftovers(earlier, runner, folder, controls);
  if (options.resume && earlier.size === 0) controls.warn(`${source} has not been run before, so every task runs`);
  if (!options.resume) {
    earlier.clear();
    folder.forget();
  }

  const results = tasks.map(({ id }): TaskResult | undefined => {
    const result = earlier.get(id);
    return result && isFinished(result) ? { ...result, earlier: true } : undefined;
  });
  setMaxListeners(0, controls.stop, controls.kill);
  progress.begin(results.filter((result) => !result).length, folder.dir);
  await runInOrder(plan.pending, results, options, controls.stop, async (index) => {
    const task = tasks[index] as Task;
    const dependencies = plan.pending.dependenciesOf(index).flatMap((other) => results[other] ?? []);
    const all = results.flatMap((result, other) => (result && precedence.precedes(other, index) ? result : []));
    progress.started(task.id);
    const result = await runner.run(task, { dependencies, all }, earlier.get(task.id));
    progress.ended(result);
    return result;
  });

  const all = withSkipped(plan.pending, results);
  const done = plan.tasks.filter((task) => task.done).map(({ id }) => id);
  return { verdict: verdictOn(all, controls.stop.aborted), tasks: all, done, logs: folder.dir };
}

function checkRunnable(tree: Tree, tasks: readonly Task[], options: WavesOptions, { warn }: Controls): void {
  const idle = tasks.filter((task) => !(task.run ?? options.exec)?.trim()).map(({ id }) => id);
  if (idle.length > 0) throw usageError(`there is no command for ${someOf(idle)}. Give --exec, or a job's "run"`);
  // Throws if there is no repository.
  if (options.commit || options.verify !== undefined) Repository.of(tree);
  if (options.verify?.trim() === '') throw usageError('--verify names no command');
  for (const { id, writes } of tasks) {
    const outside = writes?.filter(isOutsideTree) ?? [];
    if (outside.length > 0) warn(`${id}: ${someOf(outside)} lies outside the tree, and is neither fenced nor recorded`);
  }
}

function stateFolderIfIdle(tree: Tree, tasks: readonly Task[]): string {
  const { sessions, stateDir } = ask(tree.root, 'status', {});
  const live = new Set(sessions.filter((session) => session.live).map(({ name }) => name));
  const taken = tasks.map(({ id }) => sessionNameOf(id)).filter((name) => live.has(name));
  if (taken.length > 0) {
    const message = `a session named like a task is running: ${someOf(taken)}. Wait for it; \`writefence status\` shows it`;
    throw new UserError(message, Exit.conflict);
  }
  return stateDir;
}

async function rollBackLeftovers(
  earlier: Map<string, TaskResult>,
  runner: TaskRunner,
  folder: RunFolder,
  { warn }: Controls,
): Promise<void> {
  for (const result of earlier.values()) {
    if (isFinished(result) || result.rolledBack || result.sinceSeq === undefined) continue;
    if (!(await runner.rollBack(result))) throw new UserError('no task was started', Exit.conflict);
    result.rolledBack = true;
    folder.save(result);
    warn(`rolled back what ${result.id} left in the last run`);
  }
}

/** Fills in `results`. After a failure nothing new starts, or with `keepGoing` nothing that must follow it. */
async function runInOrder(
  { precedence }: Schedule,
  results: (TaskResult | undefined)[],
  { maxParallel, keepGoing }: WavesOptions,
  stop: AbortSignal,
  run: (task: number) => Promise<TaskResult>,
): Promise<void> {
  const waiting = new Set(precedence.order);
  const finished = new Set<number>();
  const running = new Set<Promise<void>>();
  let halted = false;
  for (;;) {
    for (const task of waiting) {
      if (halted || stop.aborted || running.size >= maxParallel) break;
      if (!precedence.parents[task]?.every((parent) => finished.has(parent))) continue;
      waiting.delete(task);
      if (results[task]) {
        finished.add(task);
        continue;
      }
      const attempt = run(task).then((result) => {
        results[task] = result;
        if (isFinished(result)) finished.add(task);
        else halted ||= !keepGoing;
        running.delete(attempt);
      });
      running.add(attempt);
    }
    if (running.size === 0) return;
    await Promise.race(running);
  }
}

function withSkipped({ tasks, precedence }: Schedule, results: readonly (TaskResult | undefined)[]): TaskResult[] {
  const unfinished = precedence.order.filter((task) => results[task] && !isFinished(results[task]));
  return precedence.order.map((task) => {
    const cause = unfinished.find((other) => precedence.precedes(other, task));
    const why = cause === undefined ? 'the run stopped first' : `it follows ${tasks[cause]?.id}`;
    return results[task] ?? notStarted(tasks[task] as Task, why);
  });
}

function verdictOn(results: readonly TaskResult[], interrupted: boolean): WavesReport['verdict'] {
  if (!results.every(isFinished)) return interrupted ? 'INTERRUPTED' : 'FAILED';
  return results.every(({ status }) => status === 'ok') ? 'OK' : 'ATTENTION';
}
