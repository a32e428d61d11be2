import { type Carried, likenessOf } from './branch-record.js';
import type { Change } from './commits.js';
import type { Tip } from './grafting.js';
import type { Holdings } from './holdings.js';
import { attempt, Clash, type Replay } from './replay.js';

/** A branch as it is to be. */
export interface Built {
  readonly tip: Tip;
  /** For each of the session's commits that has been added, the commit that holds it. */
  readonly copies: ReadonlyMap<Change, string>;
  /** The merge of the base, if one has been added. */
  readonly merge?: string;
  readonly carried: readonly Carried[];
  readonly settled: readonly string[];
}

export interface Update {
  readonly replay: Replay;
  readonly base: Tip;
  readonly tip: Tip;
  readonly wanted: readonly Change[];
  readonly holdings: Holdings;
  /** Set if the branch was made on another base. */
  readonly hasNewBase: boolean;
  readonly mergeMessage: string;
}

/** The session's commits on the base, and after them those that others had added to the branch. Throws `Clash`. */
export function buildAnew(replay: Replay, base: Tip, wanted: readonly Change[], foreign: readonly Change[]): Built {
  const { tip, copies } = replay.extend(base, wanted);
  const carried = [...copies].map(([commit, id]) => ({ ...likenessOf(commit), copies: [id] }));
  return { tip: replay.extend(tip, foreign).tip, copies, carried, settled: [] };
}

/** Only ever adds to the branch. It merges the base in where the branch could not be merged into that otherwise. Throws `Clash`. */
export function buildOn(update: Update): Built {
  const { replay, base, tip, wanted, holdings, hasNewBase } = update;
  const { grafting } = replay;
  const missing = wanted.filter((commit) => !holdings.held.has(commit));
  const hasBase = grafting.repository.isAncestor(base.id, tip.id);
  if (!hasBase && hasNewBase) return restated(update, base, true);
  if (missing.length === 0) return finished(update, tip, new Map());
  if (!hasBase && holdings.landed.length > 0) return restated(update, base, true);

  const plain = attempt(() => {
    if (holdings.amended.size > 0) return restated(update, grafting.tipAt(grafting.forkOf(base, tip)), false);
    const extended = replay.extend(tip, missing);
    return finished(update, extended.tip, extended.copies);
  });
  if (!(plain instanceof Clash) && (hasBase || mergesWhole(update, plain.tip))) return plain;
  const merged = hasBase ? plain : attempt(() => restated(update, base, true));
  if (!(merged instanceof Clash)) return merged;
  if (plain instanceof Clash) throw merged;
  return plain;
}

/** Whether merging the branch would give the base all of the work. On an older base, the deletion of a newer line is lost. */
function mergesWhole({ replay, base, wanted, holdings: { edited, extra } }: Update, tip: Tip): boolean {
  const { tree, clashes } = replay.grafting.mergeCommits(base.id, tip.id);
  const work = [...wanted.filter((commit) => !edited.has(commit)), ...extra];
  return !clashes && attempt(() => replay.treeWith(base.tree, work)) === tree;
}

/** One commit brings what the branch has of the session's work to its present form, as built on `start`. The new commits follow. */
function restated(update: Update, start: Tip, merges: boolean): Built {
  const { replay, tip, wanted, holdings } = update;
  const { held, amended, edited, extra } = holdings;
  const end = wanted.findLastIndex((commit) => held.has(commit) || amended.has(commit)) + 1;
  const earlier = wanted.slice(0, end).filter((commit) => !edited.has(commit));
  const changed = earlier.filter((commit) => !held.has(commit));
  const tree = replay.treeWith(start.tree, [...earlier, ...extra]);
  let joint = tip;
  if (merges) joint = replay.grafting.join(tree, [tip.id, start.id], update.mergeMessage);
  else if (tree !== tip.tree) joint = replay.grafting.copy(changed.at(-1) as Change, tree, tip.id);
  const later = replay.extend(joint, wanted.slice(end));
  const folded = joint === tip ? [] : changed.map((commit) => [commit, joint.id] as const);
  const built = finished(update, later.tip, new Map([...folded, ...later.copies]));
  return merges ? { ...built, merge: joint.id, settled: [...built.settled, ...holdings.landed, joint.id] } : built;
}

function finished({ wanted, holdings }: Update, tip: Tip, copies: ReadonlyMap<Change, string>): Built {
  const { held, amended, gone, settled } = holdings;
  const carried = wanted.flatMap((commit) => {
    const ids = [...((held.get(commit) ?? amended.get(commit))?.copies ?? []), copies.get(commit) ?? []].flat();
    return ids.length > 0 ? [{ ...likenessOf(commit), copies: ids }] : [];
  });
  return { tip, copies, carried: [...gone, ...carried], settled };
}
