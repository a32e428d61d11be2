import { isBinary } from './binary.js';
import { diffLines, type Hunk, type Lines, splitLines } from './line-diff.js';
import { type Conflict, conflict, type LineRange, type Merge } from './merge-result.js';

export function rangeOf(at: number, length: number): LineRange {
  return [at + 1, at + Math.max(1, length)];
}

/** Applies both sides' changes to the base, byte for byte. Unlike git, it merges changes to neighbouring lines. */
export function mergeLines(base: Buffer, ours: Buffer, theirs: Buffer): Merge {
  if ([base, ours, theirs].some(isBinary)) return conflict('binary content cannot be merged');
  const [baseText, ourText, theirText] = [splitLines(base), splitLines(ours), splitLines(theirs)];
  const ourHunks = diffLines(baseText.lines, ourText.lines);
  const theirHunks = diffLines(baseText.lines, theirText.lines);
  const lastWord = (ourText.lentEnd === '') === (baseText.lentEnd === '') ? theirText : ourText;
  return findClash(ourHunks, theirHunks, baseText.lines.length) ?? combine(baseText, ourHunks, theirHunks, lastWord);
}

export function findClash(ours: readonly Hunk[], theirs: readonly Hunk[], baseLength: number): Conflict | undefined {
  const lines: LineRange[] = [];
  let identical = true;
  let first = 0;
  for (const their of theirs) {
    while (first < ours.length && (ours[first] as Hunk).to < their.from) first++;
    for (let index = first; index < ours.length && (ours[index] as Hunk).from <= their.to; index++) {
      const our = ours[index] as Hunk;
      if (!clashes(our, their, baseLength)) continue;
      identical &&= our.lines.join('') === their.lines.join('');
      lines.push(rangeOf(their.at, their.lines.length));
      break;
    }
  }
  if (lines.length === 0) return undefined;
  return conflict(
    identical ? 'both made the same change, so one would not count' : 'both changed the same lines',
    lines,
  );
}

function clashes(our: Hunk, their: Hunk, baseLength: number): boolean {
  const bothInsert = our.from === our.to && their.from === their.to;
  if (!bothInsert) return our.from < their.to && their.from < our.to;
  if (our.from !== their.from) return false;
  if (our.from < baseLength) return true;
  // Additions at the end are both kept, unless that would repeat one of them whole.
  const [shorter, longer] = our.lines.length < their.lines.length ? [our, their] : [their, our];
  const repeats = shorter.lines.every((line, index) => line === longer.lines[index]);
  return repeats && (shorter.lines.length === longer.lines.length || shorter.lines.some((line) => /\w/.test(line)));
}

/** `lastWord` is the side that decides whether the result ends in a newline. */
function combine(base: Lines, ours: readonly Hunk[], theirs: readonly Hunk[], lastWord: Lines): Merge {
  const [ourLines, theirLines]: [LineRange[], LineRange[]] = [[], []];
  // Theirs came first, so at the end of the file it stands first. The sort is stable.
  const steps = [
    ...theirs.map((hunk) => ({ hunk, ranges: theirLines })),
    ...ours.map((hunk) => ({ hunk, ranges: ourLines })),
  ].sort((a, b) => a.hunk.from - b.hunk.from || a.hunk.to - b.hunk.to);

  const parts: string[] = [];
  let [from, length] = [0, 0];
  for (const { hunk, ranges } of steps) {
    parts.push(base.lines.slice(from, hunk.from).join(''), hunk.lines.join(''));
    length += hunk.from - from;
    ranges.push(rangeOf(length, hunk.lines.length));
    length += hunk.lines.length;
    from = hunk.to;
  }
  const text = parts.join('') + base.lines.slice(from).join('');
  const cut = text.endsWith(lastWord.lentEnd) ? lastWord.lentEnd.length : 1;
  return { kind: 'merged', content: Buffer.from(text.slice(0, text.length - cut), 'latin1'), ourLines, theirLines };
}
