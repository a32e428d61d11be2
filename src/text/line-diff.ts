import { diffArrays } from 'diff';

/** After this long a diff gives up, and all between the first and the last difference counts as changed. */
const DIFF_TIMEOUT_MS = 1000;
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

/** A save is judged at each write against the same texts. Most of a diff's time goes into hashing new lines. */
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

export function hunkSize(hunks: readonly Hunk[]): number {
  return hunks.reduce((sum, hunk) => sum + hunk.to - hunk.from + hunk.lines.length, 0);
}

export function diffLines(before: readonly string[], after: readonly string[]): Hunk[] {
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

/** Gives, in order, both indexes of each line that stays. */
function matchLines(
  before: readonly string[],
  after: readonly string[],
  stays: (oldIndex: number, newIndex: number) => void,
): void {
  const shorter = Math.min(before.length, after.length);
  let [head, tail] = [0, 0];
  while (head < shorter && before[head] === after[head]) head++;
  while (head + tail < shorter && before.at(-1 - tail) === after.at(-1 - tail)) tail++;

  // A line that only one side has cannot match. Leaving those out keeps a rewrite from costing quadratic time.
  const shared = (own: readonly string[], other: readonly string[]): number[] => {
    const present = new Set(other.slice(head, other.length - tail));
    const indexes: number[] = [];
    for (let index = head; index < own.length - tail; index++)
      if (present.has(own[index] as string)) indexes.push(index);
    return indexes;
  };
  const [oldIndexes, newIndexes] = [shared(before, after), shared(after, before)];
  const changes = diffArrays(
    oldIndexes.map((index) => before[index]),
    newIndexes.map((index) => after[index]),
    { timeout: DIFF_TIMEOUT_MS },
  );

  for (let index = 0; index < head; index++) stays(index, index);
  let [oldAt, newAt] = [0, 0];
  for (const { added, removed, count } of changes ?? []) {
    for (let step = 0; !added && !removed && step < count; step++) {
      stays(oldIndexes[oldAt + step] as number, newIndexes[newAt + step] as number);
    }
    if (!added) oldAt += count;
    if (!removed) newAt += count;
  }
  for (let left = tail; left > 0; left--) stays(before.length - left, after.length - left);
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
