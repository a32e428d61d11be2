import { type BranchRecord, type Carried, type Likeness, likenessOf } from './branch-record.js';
import { type Change, changesBetween, isMerge, listCommits } from './commits.js';
import type { Grafting, Tip } from './grafting.js';
import { arrivalsOn, landedOn, squashedStart } from './landed.js';
import { pairUp } from './pairing.js';

/** What a branch has beyond its base, set against the session's commits. */
export interface Holdings {
  /** The session's commits whose change it has. */
  readonly held: ReadonlyMap<Change, Carried>;
  /** Those of which it has an earlier form. */
  readonly amended: ReadonlyMap<Change, Carried>;
  /** Those among `held` whose copy someone has rewritten, which makes it that one's. */
  readonly edited: ReadonlySet<Change>;
  /** What was put on it, and has left HEAD since. */
  readonly gone: readonly Carried[];
  /** Its commits that stand for none of the session's: those that are gone, and those that someone has added. */
  readonly extra: readonly Change[];
  readonly foreign: readonly Change[];
  /** Its commits that the base has taken in under other ids, and those that it has from an earlier base. */
  readonly landed: readonly string[];
  readonly settled: readonly string[];
}

const sameCommit = ({ author, patch, digest }: Likeness): string => `${author} ${patch} ${digest}`;
const samePatch = ({ author, patch }: Likeness): string | undefined => (patch ? `${author} ${patch}` : undefined);
const sameMessage = ({ author, digest }: Likeness): string => `${author} ${digest}`;
const samePlace = ({ author, parent }: Likeness): string => `${author} ${parent}`;
const sameDate = ({ author }: Likeness): string => author;

export function holdingsOf(
  grafting: Grafting,
  base: Tip,
  tip: Tip,
  record: BranchRecord | undefined,
  wanted: readonly Change[],
): Holdings {
  const { repository } = grafting;
  const all = changesBetween(repository, base.id, tip.id);
  grafting.know(all);
  const wasSettled = new Set(record?.settled);
  const inherited = new Set(
    record ? listCommits(repository, '--ignore-missing', record.fork, `^${base.id}`).map(({ id }) => id) : [],
  );
  const open = all.filter(({ id }) => !wasSettled.has(id));
  const arrivals = arrivalsOn(grafting, base, tip.id);
  const fork = grafting.forkOf(base, tip);
  const added = open.filter(({ id }) => !inherited.has(id));
  const landed = new Set([
    ...open.filter(({ id }) => inherited.has(id)),
    ...squashedStart(grafting, arrivals, added, fork),
    ...landedOn(grafting, base, arrivals, added),
  ]);
  const commits = open.filter((commit) => !landed.has(commit));
  const [present, unlanded] = [all, commits].map((list) => new Set(list.map(({ id }) => id)));
  const carried = (record?.carried ?? []).filter(
    ({ copies }) => copies.every((id) => present?.has(id)) && copies.some((id) => unlanded?.has(id)),
  );
  const known = new Set(carried.flatMap(({ copies }) => copies));
  // They may be copies all the same, if someone has rebased or renamed the branch.
  const unknown = commits
    .filter((commit) => !known.has(commit.id) && !isMerge(commit))
    .map((commit): Carried => ({ ...likenessOf(commit), copies: [commit.id] }));

  const sources = wanted.map((commit) => ({ ...likenessOf(commit), commit }));
  const exact = pairUp(sources, [...carried, ...unknown], [sameCommit, samePatch]);
  const taken = new Set(exact.values());
  const free = (entries: readonly Carried[]): Carried[] => entries.filter((entry) => !taken.has(entry));
  const unpaired = sources.filter((source) => !exact.has(source));
  const earlier = pairUp(unpaired, free(carried), [sameMessage, samePlace, sameDate]);
  const rewritten = new Set(free(unknown).map(sameMessage));
  const replaced = (record?.carried ?? []).filter(
    (entry) => rewritten.has(sameMessage(entry)) && !entry.copies.some((id) => present?.has(id)),
  );
  const edited = pairUp(
    unpaired.filter((source) => !earlier.has(source)),
    replaced,
    [sameCommit],
  );

  const [held, amended] = [new Map<Change, Carried>(), new Map<Change, Carried>()];
  for (const [{ commit, parent, tree }, entry] of exact) {
    // A patch does not say where in a file its lines stand.
    const hasMovedLines = entry.parent === parent && entry.tree !== tree;
    (hasMovedLines && carried.includes(entry) ? amended : held).set(commit, entry);
  }
  for (const [{ commit }, entry] of earlier) amended.set(commit, entry);
  for (const [{ commit }, entry] of edited) held.set(commit, entry);
  const used = new Set([...held.values(), ...amended.values()]);
  const standing = new Set([...used].flatMap(({ copies }) => copies));
  const extra = commits.filter(({ id }) => !standing.has(id));
  return {
    held,
    amended,
    edited: new Set([...edited.keys()].map(({ commit }) => commit)),
    gone: carried.filter((entry) => !used.has(entry)),
    extra,
    foreign: extra.filter(({ id }) => !known.has(id)),
    landed: [...landed].map(({ id }) => id),
    settled: [...wasSettled].filter((id) => present?.has(id)),
  };
}
