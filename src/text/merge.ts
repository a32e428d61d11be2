import { BINARY, isBinary } from './binary.js';
import { diffLines, type Hunk, hunksAround, joinLines, type Lines, overlaps, splitLines } from './line-diff.js';
import { type LineRange, rangeOf } from './line-range.js';
import { cutsOff } from './nesting.js';
import { findDamage } from './structure.js';
import { gistOf } from './words.js';

export type Merge<Theirs extends Hunk = Hunk> =
  /** The ranges are those of the merged content, one for each hunk. */
  | { kind: 'merged'; content: Buffer; ourLines: LineRange[]; theirLines: LineRange[] }
  /** `clashing` is empty where the fault lies in no one place. */
  | { kind: 'conflict'; reason: string; clashing: Theirs[] };

export interface Side<Change extends Hunk = Hunk> {
  readonly content: Buffer;
  readonly lentEnd: string;
  /** From the base to this side. */
  readonly hunks: readonly Change[];
}

/** Applies both sides' changes to the base, byte for byte. Unlike git, it merges changes to neighbouring lines. */
export function mergeLines(
  base: Buffer,
  ours: Buffer,
  theirs: Buffer,
  same: 'clashes' | 'counts once' = 'clashes',
): Merge {
  if (isBinary(base)) return { kind: 'conflict', reason: BINARY, clashing: [] };
  const baseText = splitLines(base);
  const sideOf = (content: Buffer): Side => {
    const { lines, lentEnd } = splitLines(content);
    return { content, lentEnd, hunks: diffLines(baseText.lines, lines) };
  };
  const [our, their] = [sideOf(ours), sideOf(theirs)];
  const keyOf = ({ from, to, lines }: Hunk): string => `${from} ${to} ${lines.join('')}`;
  const made = new Set(same === 'clashes' ? [] : their.hunks.map(keyOf));
  return mergeSides(baseText, { ...our, hunks: our.hunks.filter((hunk) => !made.has(keyOf(hunk))) }, their, '');
}

/** The same where the changes are known. The file's `path` tells its format. */
export function mergeSides<Theirs extends Hunk>(
  base: Lines,
  ours: Side,
  theirs: Side<Theirs>,
  path: string,
): Merge<Theirs> {
  if (isBinary(ours.content) || isBinary(theirs.content)) return { kind: 'conflict', reason: BINARY, clashing: [] };
  const clash = findClash(base.lines, ours.hunks, theirs.hunks);
  if (clash) return clash;
  const { lentEnd } = (ours.lentEnd === '') === (base.lentEnd === '') ? theirs : ours;
  const merged = combine({ lines: base.lines, lentEnd }, ours.hunks, theirs.hunks, path);
  const reason = findDamage(path, [ours.content, theirs.content], merged.content);
  return reason === undefined ? merged : { kind: 'conflict', reason, clashing: [] };
}

function findClash<Theirs extends Hunk>(
  base: readonly string[],
  ours: readonly Hunk[],
  theirs: readonly Theirs[],
): Merge<Theirs> | undefined {
  let common: Set<string> | undefined;
  /** Lines such as `return;` say nothing by being on both sides. */
  const isTelling = (gist: string): boolean => {
    common ??= new Set(base.map(gistOf));
    return gist !== '' && !common.has(gist);
  };
  const clashing: Theirs[] = [];
  let identical = true;
  for (const their of theirs) {
    const our = hunksAround(ours, their.from, their.to).find(
      (hunk) => overlaps(hunk, their.from, their.to) || repeats(hunk, their, isTelling),
    );
    if (!our) continue;
    identical &&= our.lines.join('') === their.lines.join('');
    clashing.push(their);
  }
  if (clashing.length === 0) return undefined;
  const reason = identical ? 'both made the same change, so one would not count' : 'both changed the same lines';
  return { kind: 'conflict', reason, clashing };
}

/** Whether keeping both of two hunks that touch would say something twice. */
function repeats(a: Hunk, b: Hunk, isTelling: (gist: string) => boolean): boolean {
  if (a.lines.length === 0 || b.lines.length === 0) return false;
  const [shorter, longer] = a.lines.length < b.lines.length ? [a.lines, b.lines] : [b.lines, a.lines];
  const bothInsert = a.from === a.to && b.from === b.to;
  const beginsAlike = bothInsert && shorter.every((line, index) => line === longer[index]);
  if (beginsAlike && (shorter.length === longer.length || gistOf(shorter) !== '')) return true;
  const gists = new Set([gistOf(shorter), ...shorter.map(gistOf)]);
  return [gistOf(longer), ...longer.map(gistOf)].some((gist) => gists.has(gist) && isTelling(gist));
}

function combine(
  { lines: base, lentEnd }: Lines,
  ours: readonly Hunk[],
  theirs: readonly Hunk[],
  path: string,
): Merge & { kind: 'merged' } {
  const [ourLines, theirLines]: [LineRange[], LineRange[]] = [[], []];
  // Theirs came first, so where both add lines it stands first, unless that takes ours out of its block.
  const rankOf = ({ from, to, lines }: Hunk): number => {
    const added = hunksAround(theirs, from, to).flatMap((their) => (their.from === their.to ? their.lines : []));
    return from === to && cutsOff(added, lines, path) && !cutsOff(lines, added, path) ? -1 : 1;
  };
  const steps = [
    ...theirs.map((hunk) => ({ hunk, ranges: theirLines, rank: 0 })),
    ...ours.map((hunk) => ({ hunk, ranges: ourLines, rank: rankOf(hunk) })),
  ].sort((a, b) => a.hunk.from - b.hunk.from || a.hunk.to - b.hunk.to || a.rank - b.rank);

  const parts: string[] = [];
  let [from, length] = [0, 0];
  for (const { hunk, ranges } of steps) {
    parts.push(base.slice(from, hunk.from).join(''), hunk.lines.join(''));
    length += hunk.from - from;
    ranges.push(rangeOf(length, hunk.lines.length));
    length += hunk.lines.length;
    from = hunk.to;
  }
  parts.push(base.slice(from).join(''));
  return { kind: 'merged', content: joinLines({ lines: parts, lentEnd }), ourLines, theirLines };
}
