import type { Line, Weave } from '../knowledge/weave.js';
import { diffLines, type Hunk } from '../text/line-diff.js';
import { gistOf, wordsOf } from '../text/words.js';

/** After how many old and new lines of a hunk it is cut. */
type Cut = readonly [old: number, fresh: number];

/**
 * Cuts hunks so that each reformatted line takes the place of its own earlier form. A formatter rewrites neighbouring
 * lines in one hunk, whoever's they are, and parting them would then change their order.
 */
export function fineHunks(hunks: readonly Hunk[], { current, lines: all }: Weave): Hunk[] {
  const afterRemoved = new Set(all.filter((line, at) => !line.died && all[at - 1]?.died));
  return hunks.flatMap((hunk) => {
    const replaced = current.slice(hunk.from, hunk.to);
    const old = replaced.map(({ text }) => text);
    if (old.length === 0 || hunk.lines.length === 0) return [hunk];
    const cuts = cutsOf(old, hunk.lines, (at) => afterRemoved.has(replaced[at] as Line));
    return cuts.slice(1).flatMap(([to, end], index) => {
      const [from, at] = cuts[index] as Cut;
      const lines = hunk.lines.slice(at, end);
      const isSame = to - from === end - at && lines.every((line, offset) => line === old[from + offset]);
      return isSame ? [] : [{ from: hunk.from + from, to: hunk.from + to, at: hunk.at + at, lines }];
    });
  });
}

function cutsOf(old: readonly string[], fresh: readonly string[], followsRemoved: (at: number) => boolean): Cut[] {
  const cuts: Cut[] = [[0, 0]];
  const pairUpTo = (end: number): void => {
    for (let [from, at] = cuts.at(-1) as Cut; from < end; ) cuts.push([++from, ++at]);
  };
  const gists = (lines: readonly string[]): string[] => lines.map((line) => gistOf(line));
  for (const { from, to, at, lines } of diffLines(gists(old), gists(fresh))) {
    pairUpTo(from);
    for (const cut of wrappingCuts(old.slice(from, to), fresh.slice(at, at + lines.length)))
      cuts.push([from + cut[0], at + cut[1]]);
    // Lines that replace as many keep their places around one that had been removed from among them.
    const isOneForOne = to - from === lines.length && cuts.at(-1)?.[0] === from;
    for (let next = from + 1; isOneForOne && next < to; next++)
      if (followsRemoved(next)) cuts.push([next, at + next - from]);
    cuts.push([to, at + lines.length]);
  }
  pairUpTo(old.length);
  return cuts;
}

/** Where two wrappings of the same words both begin a line. */
function wrappingCuts(old: readonly string[], fresh: readonly string[]): Cut[] {
  if (gistOf(old) !== gistOf(fresh)) return [];
  const freshStarts = lineStarts(fresh);
  return [...lineStarts(old)].flatMap(([word, line]): Cut[] => {
    const freshLine = freshStarts.get(word);
    return word > 0 && freshLine !== undefined ? [[line, freshLine]] : [];
  });
}

/** By the number of words before it, each line that has any. */
function lineStarts(lines: readonly string[]): Map<number, number> {
  const starts = new Map<number, number>();
  let words = 0;
  for (const [index, line] of lines.entries()) {
    const count = wordsOf(line).length;
    if (count > 0) starts.set(words, index);
    words += count;
  }
  return starts;
}
