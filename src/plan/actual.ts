import { isWithin } from '../common/paths.js';
import { lineagesOf } from '../history/lineage.js';
import type { LedgerRecord } from '../ledger/record.js';
import { PatternSet } from '../policy/patterns.js';
import { isOutsideTree } from './read/paths.js';
import { type Task, writeSetOf } from './task.js';

export interface RefusedWrite {
  path: string;
  reason: string;
}

/** What a task really did, set against what it declared. */
export interface Actual {
  /** Files that it made, changed, renamed or deleted. */
  changed: string[];
  refused: RefusedWrite[];
  /** Patterns of its write set that none of its changes match. */
  untouched: string[];
  commits: string[];
}

/** The write set as far as a fence can hold it, which is inside the tree. */
export function fenceOf(task: Task): string[] | undefined {
  const declared = writeSetOf(task);
  const inside = declared?.filter((pattern) => !isOutsideTree(pattern));
  // Exclusions that are left alone would mean "everything else".
  return inside?.every(isExclusion) && !declared?.every(isExclusion) ? [] : inside;
}

function isExclusion(pattern: string): boolean {
  return pattern.startsWith('!');
}

/** The declared writes that would show in the ledger, which leaves git's internals out. */
export function expectedWrites(task: Task): string[] {
  return (fenceOf(task) ?? []).filter((pattern) => !isExclusion(pattern) && !isWithin(pattern, '.git'));
}

/** The patterns that match none of the paths. */
export function unmatched(patterns: readonly string[], paths: readonly string[]): string[] {
  const exact = new Set(paths);
  return patterns.filter((pattern) => {
    if (exact.has(pattern)) return false;
    const set = setOf(pattern);
    return !paths.some((path) => set.matches(path));
  });
}

/** A session's patterns cannot be absolute, and a plan's can. */
export function setOf(...patterns: string[]): Pick<PatternSet, 'matches'> {
  const relative = (text: string): string => text.replace(/^(!?)\//, '$1./');
  const [inside, outside] = [false, true].map(
    (side) => new PatternSet(patterns.filter((pattern) => isOutsideTree(pattern) === side).map(relative)),
  ) as [PatternSet, PatternSet];
  return { matches: (path) => (path.startsWith('/') ? outside.matches(path.slice(1)) : inside.matches(path)) };
}

/** Reads one session's changes, given by `seq`. */
export function actualOf(task: Task, records: readonly LedgerRecord[]): Actual {
  const versioned = netChanges(records);
  // Caches and build outputs count only where they are what the task declared.
  const asDeclared = setOf(...unmatched(expectedWrites(task), versioned));
  const free = records.filter(isFreeWrite).map(({ path, to }) => to ?? path);
  const changed = [...new Set([...versioned, ...free.filter(asDeclared.matches)])].sort();

  const refusals = records.filter(({ outcome }) => outcome === 'refused' || outcome === 'warned');
  return {
    changed,
    refused: [
      ...new Map(refusals.map(({ path, to, reason = '' }) => [to ?? path, { path: to ?? path, reason }])).values(),
    ],
    untouched: unmatched(expectedWrites(task), changed),
    commits: records.flatMap(({ commit, outcome }) => (commit && outcome !== 'refused' ? commit : [])),
  };
}

/** Leaves out files that came and went. */
function netChanges(records: readonly LedgerRecord[]): string[] {
  return lineagesOf(records.filter(({ zone }) => !zone)).flatMap(({ events, path, deletion, displaced }) => {
    const first = events.find((event) => event.kind !== 'refusal');
    if (!first) return [];
    const existed = first.kind !== 'edit' || first.before !== undefined;
    const origin = first.kind === 'move' ? first.from : first.path;
    return [...(existed ? [origin] : []), ...(deletion || displaced ? [] : [path])];
  });
}

function isFreeWrite({ op, outcome, before, after, zone }: LedgerRecord): boolean {
  const isFree = zone === 'output' || (!before && !after);
  return outcome === 'ok' && isFree && ['write', 'append', 'rename', 'unlink', 'link', 'symlink'].includes(op);
}
