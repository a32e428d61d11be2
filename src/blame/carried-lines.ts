import { diffLines, type Hunk } from '../text/line-diff.js';
import { gistOf, signedGistOf, wordsOf } from '../text/words.js';
import type { Line } from './author.js';

const TICK_BOX = /^\s*\[[ xX]\]\s/;

/** The same for two forms of one line. */
export const meaningOf = (text: string): string =>
  gistOf(text) === '' ? text.trim() : signedGistOf(text.replace(TICK_BOX, ''));
const signsOf = (texts: readonly string[]): string => texts.map((text) => signedGistOf(text).split('\n')[1]).join('');

/** For each new line of each hunk, the index of the old line that it is a reformatted or moved form of. */
export function carriedLines(old: readonly Line[], hunks: readonly Hunk[]): (number | undefined)[][] {
  if (hunks.every(({ from, to }) => from === to)) return hunks.map(() => []);
  const left = new Map<number, string>();
  for (const { from, to } of hunks) for (let at = from; at < to; at++) left.set(at, meaningOf((old[at] as Line).text));
  const carried = hunks.map((hunk) => {
    const meanings = hunk.lines.map(meaningOf);
    return { meanings, sources: reformatted(old, hunk, meanings, left) };
  });

  const movable = new Map<string, number[]>();
  for (const [at, meaning] of [...left].reverse())
    if (gistOf((old[at] as Line).text) !== '' && !movable.get(meaning)?.push(at)) movable.set(meaning, [at]);
  return carried.map(({ meanings, sources }) => {
    const take = (index: number, at: number | undefined): boolean => {
      const fits = at !== undefined && sources[index] === undefined && left.has(at) && left.get(at) === meanings[index];
      if (fits && left.delete(at)) sources[index] = at;
      return fits;
    };
    for (const [index, meaning] of meanings.entries()) {
      const candidates = movable.get(meaning) ?? [];
      while (sources[index] === undefined && candidates.length > 0) {
        const at = candidates.pop() as number;
        // The lines around a moved one go with it, braces and blank ones too.
        if (take(index, at)) for (const way of [-1, 1]) for (let by = way; take(index + by, at + by); ) by += way;
      }
    }
    return sources;
  });
}

/** The lines of a hunk that say what those in their place said. It takes their sources out of `left`. */
function reformatted(
  old: readonly Line[],
  hunk: Hunk,
  meanings: readonly string[],
  left: Map<number, string>,
): (number | undefined)[] {
  const before = old.slice(hunk.from, hunk.to).map(({ text }) => text);
  const formerly = before.map((_, at) => left.get(hunk.from + at) as string);
  const end = { from: before.length, to: before.length, at: meanings.length, lines: [] };
  const sources: (number | undefined)[] = [];
  let next = 0;
  for (const { from, to, at, lines } of [...diffLines(formerly, meanings), end]) {
    while (next < from) sources.push(hunk.from + next++);
    const wrapped = rewrapped(before.slice(from, to), hunk.lines.slice(at, at + lines.length));
    for (const index of lines.keys()) sources.push(wrapped && hunk.from + from + (wrapped[index] as number));
    next = to;
  }
  for (const source of sources) if (source !== undefined) left.delete(source);
  return sources;
}

/** If the same words have only been wrapped anew: for each new line, the old one that had its first word. */
function rewrapped(before: readonly string[], after: readonly string[]): number[] | undefined {
  if (before.length === 0 || after.length === 0) return undefined;
  const gist = gistOf(before);
  if (gist === '' || gist !== gistOf(after) || signsOf(before) !== signsOf(after)) return undefined;
  const byWord = before.flatMap((text, at) => wordsOf(text).map(() => at));
  let word = 0;
  return after.map((text) => {
    const count = wordsOf(text).length;
    word += count;
    return byWord[count > 0 ? word - count : Math.max(0, word - 1)] as number;
  });
}
