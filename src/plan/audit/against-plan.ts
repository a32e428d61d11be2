import { relative } from 'node:path';
import { expectedWrites, type RefusedWrite, setOf, unmatched } from '../actual.js';
import type { ScheduledPlan } from '../planner.js';
import { sessionNameOf } from '../session-name.js';
import { type Task, writeSetOf } from '../task.js';

/** What one job did, by a file of intervals or by the ledger. */
export interface Observed {
  wrote: string[];
  read: string[];
  refused: RefusedWrite[];
}

export interface TaskAudit {
  id: string;
  seen: boolean;
  wrote: string[];
  undeclaredWrites: string[];
  /** Declared writes that it never made. */
  untouched: string[];
  /** Files that it read, and that were written by a task which the plan lets run beside it. */
  unorderedReads: string[];
  refused: RefusedWrite[];
}

export interface PlanAudit {
  verdict: 'AS_DECLARED' | 'NOT_AS_DECLARED';
  tasks: TaskAudit[];
  /** Jobs that wrote something and are not in the plan. */
  unplanned: string[];
  /** From reading the plan. */
  warnings: readonly string[];
}

export function auditPlan(plan: ScheduledPlan, jobs: ReadonlyMap<string, Observed>, root: string): PlanAudit {
  const {
    whole: { tasks, precedence },
    shared,
    warnings,
  } = plan;
  const jobOf = ({ id }: Task): string => (jobs.has(id) ? id : sessionNameOf(id));
  const writers = new Map<string, number[]>();
  for (const [index, task] of tasks.entries()) {
    for (const path of jobs.get(jobOf(task))?.wrote ?? []) {
      if (!writers.get(path)?.push(index)) writers.set(path, [index]);
    }
  }

  const audits = tasks.map((task, index): TaskAudit => {
    const { wrote = [], read = [], refused = [] } = jobs.get(jobOf(task)) ?? {};
    const declared = setOf(...(writeSetOf(task) ?? ['.', '/']));
    const summary = task.summaryFile && relative(root, task.summaryFile);
    const runsBeside = (other: number): boolean =>
      other !== index && !precedence.precedes(other, index) && !precedence.precedes(index, other);
    const own = new Set(wrote);
    return {
      id: task.id,
      seen: jobs.has(jobOf(task)),
      wrote,
      undeclaredWrites: wrote.filter((path) => !declared.matches(path) && !shared.has(path) && path !== summary),
      untouched: unmatched(expectedWrites(task), wrote),
      unorderedReads: read.filter((path) => !own.has(path) && !shared.has(path) && writers.get(path)?.some(runsBeside)),
      refused,
    };
  });
  const planned = new Set(tasks.map(jobOf));
  const strayed = audits.some(({ undeclaredWrites, refused }) => undeclaredWrites.length + refused.length > 0);
  return {
    verdict: strayed ? 'NOT_AS_DECLARED' : 'AS_DECLARED',
    tasks: audits,
    warnings,
    unplanned: [...jobs].filter(([job, { wrote }]) => wrote.length > 0 && !planned.has(job)).map(([job]) => job),
  };
}
