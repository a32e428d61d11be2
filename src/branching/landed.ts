import { type Change, changesBetween, isMerge, touches } from './commits.js';
import type { Grafting, Tip } from './grafting.js';
import { pairUp } from './pairing.js';

/** Those of the commits that lead from the base's history to `end` whose changes the base has too, as copies or squashed. */
export function landedOn(grafting: Grafting, base: Tip, commits: readonly Change[], end: string): Set<Change> {
  if (commits.length === 0) return new Set();
  const arrivals = changesBetween(grafting.repository, end, base.id).filter((commit) => !isMerge(commit));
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
