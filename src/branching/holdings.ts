import { type BranchRecord, type Carried, type Likeness, likenessOf } from './branch-record.js';
import { type Change, changesBetween, isMerge } from './commits.js';
import type { Grafting, Tip } from './grafting.js';
import { landedOn } from './landed.js';
import { pairUp } from './pairing.js';

/** What a branch has beyond its base, set against the session's commits. */
export interface Holdings {
  /** The session's commits whose change it has. */
  readonly held: ReadonlyMap<Change, Carried>;
  /** Those of which it has an earlier form. */
  readonly amended: ReadonlyMap<Change, Carried>;
  /** What was put on it, and has left HEAD since. */
  readonly gone: readonly Carried[];
  /** Its commits that stand for none of the session's: those that are gone, and those that someone has added. */
  readonly extra: readonly Change[];
  readonly foreign: readonly Change[];
  /** Its commits that the base has taken in under other ids. */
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
  const all = changesBetween(grafting.repository, base.id, tip.id);
  grafting.know(all);
  const wasSettled = new Set(record?.settled);
  const open = all.filter(({ id }) => !wasSettled.has(id));
  const landed = landedOn(grafting, base, open, tip.id);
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
  const edited = pairUp(
    unpaired.filter((source) => !earlier.has(source)),
    free(unknown),
    [sameMessage],
  );

  const [held, amended] = [new Map<Change, Carried>(), new Map<Change, Carried>()];
  for (const [{ commit, parent, tree }, entry] of exact) {
    // A patch does not say where in a file its lines stand.
    const hasMovedLines = entry.parent === parent && entry.tree !== tree;
    (hasMovedLines && carried.includes(entry) ? amended : held).set(commit, entry);
  }
  for (const [{ commit }, entry] of earlier) amended.set(commit, entry);
  // Someone has changed the copy itself, which makes it that one's.
  for (const [{ commit }, entry] of edited) held.set(commit, { ...entry, copies: [] });
  const used = new Set([...held.values(), ...amended.values()]);
  const standing = new Set([...used].flatMap(({ copies }) => copies));
  const extra = commits.filter(({ id }) => !standing.has(id));
  return {
    held,
    amended,
    gone: carried.filter((entry) => !used.has(entry)),
    extra,
    foreign: extra.filter(({ id }) => !known.has(id)),
    landed: [...landed].map(({ id }) => id),
    settled: [...wasSettled].filter((id) => present?.has(id)),
  };
}
