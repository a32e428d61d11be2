import { resolve } from 'node:path';
import type { Tree } from '../../client/tree.js';
import { usageError } from '../../common/errors.js';
import { isWithin, pathBelow } from '../../common/paths.js';
import { type Interval, streamIntervals } from '../../ledger/intervals.js';
import type { Lives } from '../../ledger/lives.js';
import type { LedgerRecord } from '../../ledger/record.js';
import { actualOf } from '../actual.js';
import { LIMITS } from '../limits.js';
import { planFrom } from '../planner.js';
import { STDIN, textChunks } from '../read/text-file.js';
import { sessionNameOf } from '../session-name.js';
import type { Task } from '../task.js';
import { auditPlan, type Observed, type PlanAudit } from './against-plan.js';
import { findRaces, type Races } from './races.js';
import { readIntervals, tooManyIntervals } from './read-intervals.js';

export interface AuditRequest {
  /** `-` is standard input. Without one, the tree's ledger is read. */
  file?: string | undefined;
  plan?: string | undefined;
  /** Unix seconds. */
  since?: number | undefined;
}

export interface AuditReport extends Races {
  verdict: 'RACE' | 'NO_OVERLAP';
  intervals: number;
  plan?: PlanAudit | undefined;
}

interface Evidence {
  intervals: Interval[];
  jobs(): Map<string, Observed>;
}

export async function audit(tree: Tree, { file, plan: source, since }: AuditRequest): Promise<AuditReport> {
  const plan = source === undefined ? undefined : planFrom(tree, source);
  const { intervals, jobs } =
    file === undefined ? await fromLedger(tree, plan?.tasks ?? [], since) : fromFile(tree, file, since);
  if (intervals.length === 0) {
    throw usageError(`${file ?? 'the ledger'} has no reads or writes${since ? ' in that time' : ''}: nothing to audit`);
  }
  const races = findRaces(plan ? intervals.filter(({ path }) => !plan.shared.has(fromRoot(tree, path))) : intervals);
  return {
    verdict: races.raceCount > 0 ? 'RACE' : 'NO_OVERLAP',
    intervals: intervals.length,
    ...races,
    plan: plan && auditPlan(plan, jobs(), tree.root),
  };
}

function fromFile(tree: Tree, file: string, since = -Infinity): Evidence {
  const shown = file === '-' ? 'standard input' : file;
  const all = readIntervals(textChunks(file === '-' ? STDIN : resolve(tree.cwd, file), shown), shown);
  const intervals = all.filter(({ end }) => end >= since);
  return { intervals, jobs: () => observe(intervals, (path) => fromRoot(tree, path)) };
}

function fromRoot({ root }: Tree, path: string): string {
  return isWithin(path, root) ? pathBelow(root, path) : path;
}

async function fromLedger(tree: Tree, tasks: readonly Task[], since: number | undefined): Promise<Evidence> {
  const { openLedger } = await import('../../client/ledger.js');
  const ledger = openLedger(tree);
  try {
    const intervals: Interval[] = [];
    for (const interval of streamIntervals(ledger.records({ since, order: 'start' }))) {
      if (intervals.push(interval) > LIMITS.intervals) throw tooManyIntervals('the ledger');
    }
    const planned = tasks.length > 0 ? observeTasks(ledger.records({ since }), ledger.lives(), tasks) : [];
    const writes = intervals.filter(({ mode }) => mode === 'write');
    return { intervals, jobs: () => new Map([...observe(writes), ...planned]) };
  } finally {
    ledger.close();
  }
}

/** Records tell more than intervals: what was refused, and which writes were only to caches and scratch files. */
function observeTasks(records: Iterable<LedgerRecord>, lives: Lives, tasks: readonly Task[]): [string, Observed][] {
  const bySession = new Map(
    tasks.map((task) => [sessionNameOf(task.id), { task, read: new Set<string>(), changes: [] as LedgerRecord[] }]),
  );
  for (const record of records) {
    let own = bySession.get(record.session);
    // What a task's sub-agents do is the task's.
    for (let life = own ? undefined : lives.at(record); life && !own; life = lives.parentOf(life))
      own = bySession.get(life.name);
    if (record.op !== 'read') own?.changes.push(record);
    // `git status` reads every file that anyone has changed.
    else if (record.process !== 'git') own?.read.add(record.path);
  }
  return [...bySession]
    .filter(([, { read, changes }]) => read.size + changes.length > 0)
    .map(([session, { task, read, changes }]) => {
      const { changed, refused } = actualOf(task, changes);
      return [session, { wrote: changed, read: [...read].sort(), refused }];
    });
}

function observe(intervals: readonly Interval[], rooted = (path: string): string => path): Map<string, Observed> {
  const paths = new Map<string, Record<Interval['mode'], Set<string>>>();
  for (const { job, path, mode } of intervals) {
    if (!paths.has(job)) paths.set(job, { read: new Set(), write: new Set() });
    paths.get(job)?.[mode].add(rooted(path));
  }
  return new Map(
    [...paths].map(([job, { read, write }]) => [
      job,
      { wrote: [...write].sort(), read: [...read].sort(), refused: [] },
    ]),
  );
}
