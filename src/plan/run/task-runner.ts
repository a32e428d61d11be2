import { writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { fileURLToPath } from 'node:url';
import { openLedger } from '../../client/ledger.js';
import { mountStateOf, type Tree } from '../../client/tree.js';
import { systemClock } from '../../common/clock.js';
import { messageOf } from '../../common/errors.js';
import { isWithin } from '../../common/paths.js';
import type { RecordFilter } from '../../ledger/reader.js';
import type { LedgerRecord } from '../../ledger/record.js';
import { type Actual, actualOf, expectedWrites, fenceOf } from '../actual.js';
import { sessionNameOf } from '../session-name.js';
import type { Task } from '../task.js';
import { runCli } from './cli-process.js';
import { environmentOf, writePathList } from './environment.js';
import { isFinished, type RunFolder, type TaskResult } from './run-folder.js';

const COMMIT_SCRIPT = fileURLToPath(new URL('./commit-main.js', import.meta.url));

export interface TaskOptions {
  /** The command of the tasks that have no `run`. */
  exec?: string | undefined;
  timeout?: number | undefined;
  /** A command that must pass in isolation before a task counts as finished. */
  verify?: string | undefined;
  commit?: boolean | undefined;
  rollback?: boolean | undefined;
}

export interface Controls {
  readonly stop: AbortSignal;
  readonly kill: AbortSignal;
  warn(message: string): void;
}

/** The results of the tasks that one depends on, and of `all` that it must follow. */
export interface Before {
  readonly dependencies: readonly TaskResult[];
  readonly all: readonly TaskResult[];
}

type Ending = Pick<TaskResult, 'status' | 'detail' | 'exitCode'>;

export function notStarted({ id }: Task, detail: string): TaskResult {
  const nothing: Actual = { changed: [], refused: [], untouched: [], commits: [] };
  return { id, session: sessionNameOf(id), status: 'skipped', detail, ...nothing };
}

/** Takes single tasks from their start to their commit or rollback. */
export class TaskRunner {
  constructor(
    private readonly tree: Tree,
    private readonly folder: RunFolder,
    private readonly options: TaskOptions,
    private readonly controls: Controls,
  ) {}

  /** `earlier` is an attempt that did not finish. What it left counts as this one's work. */
  async run(task: Task, before: Before, earlier: TaskResult | undefined): Promise<TaskResult> {
    const start = systemClock.now();
    const log = this.folder.fileOf(task.id, 'log');
    const result: TaskResult = { ...notStarted(task, 'the run was cut short'), status: 'interrupted', log };
    try {
      const attemptSeq = this.records({ order: 'newest', limit: 1 })[0]?.seq ?? 0;
      const sinceSeq = (earlier?.rolledBack ? undefined : earlier?.sinceSeq) ?? attemptSeq;
      this.folder.save(Object.assign(result, { sinceSeq }));
      writeFileSync(log, earlier ? '\n--- resumed ---\n' : '', { flag: earlier ? 'a' : 'w' });
      const actual = (): Actual => this.actual(task, sinceSeq, attemptSeq);

      const env = environmentOf(this.tree, this.folder, task, before.dependencies, this.controls.warn);
      const command = (task.run ?? this.options.exec) as string;
      Object.assign(result, await this.execute(this.runArguments(task), command, env, log), actual());
      if (result.status === 'ok') Object.assign(result, await this.verify(task, before, env, log));
      if (result.status === 'ok' && this.options.commit && result.changed.length > 0) {
        Object.assign(result, await this.commit(task, result.changed, log), actual());
      }
      if (result.status === 'ok') result.status = judge(task, result);
      if (!isFinished(result) && this.options.rollback) result.rolledBack = await this.rollBack(result);
    } catch (error) {
      Object.assign(result, { status: 'failed', detail: messageOf(error) });
    }
    result.seconds = Math.round((systemClock.now() - start) * 1000) / 1000;
    this.folder.save(result);
    return result;
  }

  /** Takes back what an unfinished task changed. */
  async rollBack({ id, session, sinceSeq = 0 }: TaskResult): Promise<boolean> {
    const records = this.records({ session, afterSeq: sinceSeq, changesOnly: true });
    if (records.every(({ outcome }) => outcome === 'refused')) return true;
    const log = this.folder.fileOf(id, 'log');
    const code = await runCli(['undo', '--guarded-only', `--since-seq=${sinceSeq}`, '--', session], {
      cwd: this.tree.cwd,
      log,
    });
    if (code !== 0) this.controls.warn(`${id} could not be rolled back. The reason is in ${log}`);
    return code === 0;
  }

  /** Without `commit`, the work that the task builds on is not in HEAD. */
  private async verify(task: Task, before: Before, env: NodeJS.ProcessEnv, log: string): Promise<Partial<Ending>> {
    const { verify, commit } = this.options;
    if (verify === undefined) return {};
    const along = commit ? [] : before.all.flatMap(({ session, changed }) => (changed.length > 0 ? session : []));
    const args = ['isolate', `--session=${sessionNameOf(task.id)}`, ...along.map((name) => `--with=${name}`), '--'];
    writeFileSync(log, '\n--- verify ---\n', { flag: 'a' });
    const ending = await this.execute(args, verify, env, log);
    return { ...ending, detail: ending.detail && `verify: ${ending.detail}` };
  }

  /** `args` are those of the writefence command that runs it. */
  private async execute(args: string[], command: string, env: NodeJS.ProcessEnv, log: string): Promise<Ending> {
    const { tree, controls, options } = this;
    const stop = new AbortController();
    const interrupt = (): void => stop.abort({ status: 'interrupted', detail: undefined });
    const timeOut = (): void => stop.abort({ status: 'timed-out', detail: `stopped after ${options.timeout} s` });
    const timer = options.timeout === undefined ? undefined : setTimeout(timeOut, options.timeout * 1000);
    controls.stop.addEventListener('abort', interrupt);
    try {
      const call = { cwd: tree.cwd, log, env, stop: stop.signal, kill: controls.kill };
      const exitCode = await runCli([...args, 'sh', '-c', '--', command], call);
      if (stop.signal.aborted) return { ...stop.signal.reason, exitCode };
      return { status: exitCode === 0 ? 'ok' : 'failed', detail: exitCode ? `exit ${exitCode}` : undefined, exitCode };
    } finally {
      clearTimeout(timer);
      controls.stop.removeEventListener('abort', interrupt);
    }
  }

  private async commit(task: Task, changed: readonly string[], log: string): Promise<Partial<Ending>> {
    const list = this.folder.fileOf(task.id, 'changed');
    writePathList(list, changed);
    const command = [process.execPath, COMMIT_SCRIPT, list, `Task ${task.id}`];
    // The first Ctrl-C lets a commit finish.
    const code = await runCli([...this.runArguments(task), ...command], {
      cwd: this.tree.cwd,
      log,
      stop: this.controls.kill,
    });
    return code === 0 ? {} : { status: 'failed', detail: 'the commit failed' };
  }

  private runArguments(task: Task): string[] {
    const { root } = this.tree;
    const fence = fenceOf({ ...task, roleWrites: undefined });
    if (task.summaryFile && isWithin(task.summaryFile, root)) fence?.push(relative(root, task.summaryFile));
    const absolute = (pattern: string): string =>
      pattern.startsWith('!') ? `!${join(root, pattern.slice(1))}` : join(root, pattern);
    const rights = (fence ?? []).map((pattern) => `--write=${absolute(pattern)}`);
    if (task.role !== undefined) rights.push(`--role=${task.role}`);
    if (fence && rights.length === 0) rights.push('--read-only');
    return ['run', `--name=${sessionNameOf(task.id)}`, ...rights, '--'];
  }

  private actual(task: Task, sinceSeq: number, attemptSeq: number): Actual {
    const records = this.records({ session: sessionNameOf(task.id), afterSeq: sinceSeq, changesOnly: true });
    // What an earlier attempt was refused says nothing about this one.
    return actualOf(
      task,
      records.filter(({ seq, outcome }) => seq > attemptSeq || outcome !== 'refused'),
    );
  }

  private records(filter: RecordFilter): LedgerRecord[] {
    const ledger = openLedger({ ...this.tree, mount: mountStateOf(this.tree.root) });
    try {
      return [...ledger.records(filter)];
    } finally {
      ledger.close();
    }
  }
}

function judge(task: Task, { refused, untouched }: Actual): TaskResult['status'] {
  if (refused.length > 0) return 'refused';
  return untouched.length > 0 && untouched.length === expectedWrites(task).length ? 'no-changes' : 'ok';
}
