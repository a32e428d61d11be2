import { diffArrays } from 'diff';

/** At this many moved or repeated lines a diff gives up, and all between the first and the last difference counts as changed. */
const MAX_EDITS = 3000;
const RECENT_TEXTS = 4;
const MAX_RECENT_BYTES = 512 * 1024;

/** Lines `from` up to `to` of the old text, counted from 0, became `lines`, which start at `at` in the new one. */
export interface Hunk {
  from: number;
  to: number;
  at: number;
  lines: string[];
}

/** Text as lines with their ends, one character a byte, so that any encoding passes through unchanged. */
export interface Lines {
  readonly lines: readonly string[];
  /** The line end that was lent to a last line that has none, so that it compares like any other. */
  readonly lentEnd: string;
}

/** A save is judged at each write against the same texts. */
let recent: { text: string; split: Lines }[] = [];

export function splitLines(content: Buffer): Lines {
  const text = content.toString('latin1');
  if (text.length > MAX_RECENT_BYTES) return splitText(text);
  const entry = recent.find((known) => known.text === text) ?? { text, split: splitText(text) };
  recent = [entry, ...recent.filter((other) => other !== entry)].slice(0, RECENT_TEXTS);
  return entry.split;
}

function splitText(text: string): Lines {
  const lines: string[] = text.match(/[^\n]*\n|[^\n]+/g) ?? [];
  const last = lines.at(-1);
  if (last === undefined || last.endsWith('\n')) return { lines, lentEnd: '' };
  const lentEnd = lines.at(-2)?.endsWith('\r\n') ? '\r\n' : '\n';
  lines[lines.length - 1] = last + lentEnd;
  return { lines, lentEnd };
}

/** The text of the lines, without the end that was lent to the last. */
export function joinLines({ lines, lentEnd }: Lines): Buffer {
  const text = lines.join('');
  return Buffer.from(text.slice(0, text.length - (text.endsWith(lentEnd) ? lentEnd.length : 1)), 'latin1');
}

/** Those of the hunks, which are in order, that overlap or touch the lines `from` up to `to`. */
export function hunksAround<T extends Hunk>(hunks: readonly T[], from: number, to: number): T[] {
  let [first, end] = [0, hunks.length];
  while (first < end) {
    const middle = (first + end) >> 1;
    if ((hunks[middle] as T).to < from) first = middle + 1;
    else end = middle;
  }
  while (end < hunks.length && (hunks[end] as T).from <= to) end++;
  return hunks.slice(first, end);
}

/** Whether the hunk changes one of those lines, or goes between two of them. An insertion has `from` equal to `to`. */
export function overlaps(hunk: Hunk, from: number, to: number): boolean {
  return hunk.from < to && from < hunk.to;
}

export function grows({ from, to, lines }: Hunk): boolean {
  return lines.length > to - from;
}

/** A judgement asks for the same diff in several places, and again at the save's next write. */
const knownDiffs = new WeakMap<readonly string[], WeakMap<readonly string[], readonly Hunk[]>>();

export function diffLines(before: readonly string[], after: readonly string[]): readonly Hunk[] {
  // As at each append to a log, where remembering would cost more than finding.
  if (before.length === 0) return findHunks(before, after);
  const toAfter = knownDiffs.get(after) ?? new WeakMap();
  const hunks = toAfter.get(before) ?? findHunks(before, after);
  knownDiffs.set(after, toAfter.set(before, hunks));
  return hunks;
}

function findHunks(before: readonly string[], after: readonly string[]): Hunk[] {
  const hunks: Hunk[] = [];
  let [from, at] = [0, 0];
  const stays = (oldIndex: number, newIndex: number): void => {
    if (oldIndex > from || newIndex > at) hunks.push({ from, to: oldIndex, at, lines: after.slice(at, newIndex) });
    from = oldIndex + 1;
    at = newIndex + 1;
  };
  matchLines(before, after, stays);
  stays(before.length, after.length);
  for (const [index, hunk] of hunks.entries()) slideDown(hunk, before, hunks[index + 1]?.from ?? before.length + 1);
  return hunks;
}

export function countsOf(items: Iterable<string>): Map<string, number> {
  const counts = new Map<string, number>();
  for (const item of items) counts.set(item, (counts.get(item) ?? 0) + 1);
  return counts;
}

type Stays = (oldIndex: number, newIndex: number) => void;

/**
 * Gives, in order, both indexes of each line that stays. Lines that each side has once are matched first, so that an
 * added function is told as that, and not as its neighbours changing names. Those between them are matched next.
 */
function matchLines(before: readonly string[], after: readonly string[], stays: Stays, isBetween = false): void {
  const shorter = Math.min(before.length, after.length);
  let [head, tail] = [0, 0];
  while (head < shorter && before[head] === after[head]) head++;
  while (head + tail < shorter && before.at(-1 - tail) === after.at(-1 - tail)) tail++;
  for (let index = 0; index < head; index++) stays(index, index);

  if (head + tail < shorter) {
    let [from, at] = [head, head];
    const matchUpTo = (to: number, end: number): void => {
      if (isBetween || to === from || end === at) return;
      const shifted: Stays = (oldIndex, newIndex) => stays(from + oldIndex, at + newIndex);
      matchLines(before.slice(from, to), after.slice(at, end), shifted, true);
    };
    const [old, fresh] = [before.slice(head, before.length - tail), after.slice(head, after.length - tail)];
    matchSome(old, fresh, isBetween, (oldIndex, newIndex) => {
      matchUpTo(head + oldIndex, head + newIndex);
      stays(head + oldIndex, head + newIndex);
      [from, at] = [head + oldIndex + 1, head + newIndex + 1];
    });
    matchUpTo(before.length - tail, after.length - tail);
  }
  for (let left = tail; left > 0; left--) stays(before.length - left, after.length - left);
}

/** How many times each side has one line. */
interface Tally {
  old: number;
  fresh: number;
}

/** A line that only one side has cannot match. Leaving those out keeps a rewrite from costing quadratic time. */
function matchSome(before: readonly string[], after: readonly string[], takesRepeated: boolean, stays: Stays): void {
  // Most of a diff's time goes into looking lines up, so each is looked up once.
  const tallies = new Map<string, Tally>();
  const tallied = (lines: readonly string[], side: keyof Tally): Tally[] =>
    lines.map((line) => {
      let tally = tallies.get(line);
      if (!tally) {
        tally = { old: 0, fresh: 0 };
        tallies.set(line, tally);
      }
      tally[side]++;
      return tally;
    });
  const [oldLines, newLines] = [tallied(before, 'old'), tallied(after, 'fresh')];
  const indexesIn = (lines: readonly Tally[]): number[] => {
    const indexes: number[] = [];
    for (let index = 0; index < lines.length; index++) {
      const { old, fresh } = lines[index] as Tally;
      if (old * fresh === 1 || (takesRepeated && old * fresh > 1)) indexes.push(index);
    }
    return indexes;
  };
  const [oldIndexes, newIndexes] = [indexesIn(oldLines), indexesIn(newLines)];
  const changes = diffArrays(
    oldIndexes.map((index) => oldLines[index]),
    newIndexes.map((index) => newLines[index]),
    { maxEditLength: MAX_EDITS },
  );
  let [oldAt, newAt] = [0, 0];
  for (const { added, removed, count } of changes ?? []) {
    for (let step = 0; !added && !removed && step < count; step++) {
      stays(oldIndexes[oldAt + step] as number, newIndexes[newAt + step] as number);
    }
    if (!added) oldAt += count;
    if (!removed) newAt += count;
  }
}

/** Among repeated lines one change can be told in several places. Taking the last makes equal changes look equal. */
function slideDown(hunk: Hunk, before: readonly string[], nextHunkFrom: number): void {
  const inserts = hunk.from === hunk.to;
  if (!inserts && hunk.lines.length > 0) return;
  const firstChanged = (step: number): string | undefined =>
    inserts ? hunk.lines[step % hunk.lines.length] : before[hunk.from + step];
  let steps = 0;
  while (hunk.to + steps + 1 < nextHunkFrom && before[hunk.to + steps] === firstChanged(steps)) steps++;
  const turn = inserts ? steps % hunk.lines.length : 0;
  hunk.lines = [...hunk.lines.slice(turn), ...hunk.lines.slice(0, turn)];
  hunk.from += steps;
  hunk.to += steps;
  hunk.at += steps;
}
