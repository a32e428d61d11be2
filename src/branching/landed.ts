import { type Change, changesBetween, isMerge, touches, withChanges } from './commits.js';
import type { Grafting, Tip } from './grafting.js';
import { pairUp } from './pairing.js';

const MAX_SQUASHES_SOUGHT = 30;

/** What the base has, and `end` lacks. */
export function arrivalsOn({ repository }: Grafting, base: Tip, end: string): Change[] {
  return changesBetween(repository, end, base.id).filter((commit) => !isMerge(commit));
}

/** The first commits of a branch, if an arrival is just their sum. That holds whatever has become of their lines since. */
export function squashedStart(
  { repository }: Grafting,
  arrivals: readonly Change[],
  commits: readonly Change[],
  fork: string,
): Change[] {
  if (arrivals.length === 0) return [];
  const patches = new Set(arrivals.map(({ patch }) => patch));
  const sums = withChanges(repository, commits.slice(-MAX_SQUASHES_SOUGHT), fork);
  const last = sums.findLast(({ patch }) => patch !== '' && patches.has(patch));
  return commits.slice(0, commits.findIndex(({ id }) => id === last?.id) + 1);
}

/** Those of the commits whose changes the base has too, as copies or squashed. */
export function landedOn(
  grafting: Grafting,
  base: Tip,
  arrivals: readonly Change[],
  commits: readonly Change[],
): Set<Change> {
  const changes = commits.filter((commit) => !isMerge(commit));
  const copies = pairUp(changes, arrivals, [({ author, patch, message }: Change) => `${author} ${patch || message}`]);
  const copied = new Set(copies.values());
  const squashed = new Set(arrivals.flatMap((commit) => (copied.has(commit) ? [] : commit.paths)));
  const landed = new Set(copies.keys());
  // A squash shows only the last state of a line, so the commits are peeled off it, newest first.
  let { tree } = base;
  for (const commit of changes.toReversed()) {
    if (!touches(commit, squashed)) continue;
    const applied = grafting.apply(commit, tree);
    if (applied.clashes || applied.tree !== tree) continue;
    const peeled = grafting.revert(commit, tree);
    if (peeled.clashes || peeled.tree === tree) continue;
    landed.add(commit);
    tree = peeled.tree;
  }
  return landed;
}
