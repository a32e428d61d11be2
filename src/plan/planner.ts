import { statSync } from 'node:fs';
import { resolve } from 'node:path';
import type { Tree } from '../client/tree.js';
import { nativeName } from '../common/names.js';
import { configOf } from './read/config.js';
import { loadPlan } from './read/load.js';
import type { KindOf, Surroundings } from './schedule/regions.js';
import { type Conflict, criticalPath, type Schedule, schedule, wavesOf } from './schedule/schedule.js';
import { SharedPaths } from './schedule/shared-paths.js';
import type { Plan, Task } from './task.js';

export interface ScheduledPlan extends Plan {
  readonly whole: Schedule;
  /** Of the tasks that are not done. */
  readonly pending: Schedule;
  readonly shared: SharedPaths;
}

export interface PlanOptions {
  maxParallel?: number | undefined;
  claimsParallel?: boolean | undefined;
}

export interface PlanReport {
  verdict: 'SAFE' | 'NEEDS_SERIALIZATION' | 'UNSAFE_AS_CLAIMED';
  waves: string[][];
  conflicts: readonly Conflict[];
  conflictCount: number;
  unorderedCount: number;
  criticalPath: string[];
  /** `null` unless every task has an estimate. */
  serialSeconds: number | null;
  parallelSeconds: number | null;
  criticalPathSeconds: number | null;
  done: string[];
  warnings: readonly string[];
}

export function planFrom(tree: Tree, source: string): ScheduledPlan {
  return schedulePlan(loadPlan(tree, source), {
    kindOf: kindOnDisk(tree.root),
    shared: new SharedPaths(configOf(tree).shared),
  });
}

export function schedulePlan(
  plan: Plan,
  tree: Surroundings = { kindOf: () => undefined, shared: new SharedPaths() },
): ScheduledPlan {
  // Declared waves count the tasks that are done, too.
  const whole = schedule(plan.tasks, tree);
  const tasks = plan.tasks.filter((task) => !task.done);
  const pending = tasks.length === plan.tasks.length ? whole : schedule(tasks, tree);
  return { ...plan, whole, pending, shared: tree.shared, warnings: [...plan.warnings, ...waveWarnings(whole)] };
}

function kindOnDisk(root: string): KindOf {
  return (path) => {
    try {
      const stats = statSync(nativeName(resolve(root, path)), { throwIfNoEntry: false });
      return stats && (stats.isDirectory() ? 'folder' : 'file');
    } catch {
      return undefined;
    }
  };
}

function waveWarnings(whole: Schedule): string[] {
  const first = whole.tasks.some((task) => task.declaredWave === 0) ? 0 : 1;
  return wavesOf(whole).flatMap((wave, index) =>
    wave.flatMap((member) => {
      const { id, place, done, declaredWave = first + index } = whole.tasks[member] as Task;
      if (done || declaredWave === first + index) return [];
      return `${place}: "${id}" declares wave ${declaredWave}, but its dependencies and conflicts give wave ${first + index}`;
    }),
  );
}

export function reportOn(plan: ScheduledPlan, options: PlanOptions = {}): PlanReport {
  const { tasks, conflicts, conflictCount, unorderedCount } = plan.pending;
  const idOf = (task: number): string => (tasks[task] as Task).id;
  const estimated = tasks.length > 0 && tasks.every((task) => task.seconds !== undefined);
  const weightOf = (task: number): number => (estimated ? (tasks[task]?.seconds as number) : 1);
  const total = (seconds: number[]): number | null =>
    estimated ? Math.round(seconds.reduce((sum, each) => sum + each, 0) * 1000) / 1000 : null;

  const waves = wavesOf(plan.pending, options.maxParallel);
  const critical = criticalPath(plan.pending, weightOf);
  const claimFails = (options.claimsParallel || plan.claimsParallel) && waves.length > 1;
  return {
    verdict: claimFails ? 'UNSAFE_AS_CLAIMED' : conflictCount > 0 ? 'NEEDS_SERIALIZATION' : 'SAFE',
    waves: waves.map((wave) => wave.map(idOf)),
    conflicts,
    conflictCount,
    unorderedCount,
    criticalPath: critical.map(idOf),
    serialSeconds: total(waves.flat().map(weightOf)),
    parallelSeconds: total(waves.map((wave) => Math.max(...wave.map(weightOf)))),
    criticalPathSeconds: total(critical.map(weightOf)),
    done: plan.tasks.filter((task) => task.done).map(({ id }) => id),
    warnings: plan.warnings,
  };
}

export function isUnsafe(report: PlanReport): boolean {
  return report.verdict === 'UNSAFE_AS_CLAIMED' || report.unorderedCount > 0;
}
