import { countsOf, diffLines, type Hunk, joinLines, splitLines } from '../text/line-diff.js';
import { beginsAccepted, fingerprintOf, judgeSave } from './judge.js';
import type { Past } from './past.js';
import type { Evidence, Refused, Verdict } from './verdict.js';

const SOMETHING_NEW = 'a line that is yet to be written\n';

/**
 * A shell hears of a failed write and not of a failed close, so a save is refused as early as that is safe: where it
 * would be refused whichever version supplied the rest. `isRetry` is for one whose session has been refused and read again.
 */
export function refuseEarly(past: Past, content: Buffer, evidence: Evidence, isRetry: boolean): Refused | undefined {
  if (beginsAccepted(past, content, evidence)) return undefined;
  const { session, bases, derived, read, shown } = evidence;
  const ticks = [...new Set([bases[0], bases.at(-1), derived?.from])].filter((tick) =>
    past.has(tick ?? -1),
  ) as number[];
  const texts = [...ticks.map((tick) => past.at(tick, session).lines), past.currentLines];
  const written = wholeLinesOf(content, texts);
  const [oldest = []] = texts;
  // What only begins as its base does has no lines of its own to clash.
  if (texts.every(({ length }) => length > written.length) && written.every((line, index) => line === oldest[index]))
    return undefined;
  const judgeWith = (rest: string): Verdict =>
    judgeSave(past, rest === '' ? content : joinLines({ lines: [...written, rest], lentEnd: past.lentEnd }), evidence);
  const hasReadChange = Math.max(read, shown) > (derived?.from ?? bases[0] ?? 0);
  // Most saves end as their base does, and then one judgement is enough.
  const likelyRest = oldest.slice(placeIn(oldest, written).passed).join('');
  if ((likelyRest === '' || !hasReadChange) && judgeWith(likelyRest).kind !== 'refused') return undefined;
  const places = texts.map((text) => ({ text, ...placeIn(text, written) }));
  const rests = places.map(({ text, passed }) => text.slice(passed).join(''));

  // A change that has been read may yet come further down, and so may something new.
  const hasEnded = rests.includes('');
  if (written.length === 0 || (!hasEnded && hasReadChange)) return undefined;
  // Its last lines may replace those of the file, or go before them. A retry must not fail for that for ever.
  if (isRetry) rests.push(past.currentLines.slice(places.at(-1)?.matched).join(''));

  // What so far only takes a change back may yet add something, and then merge.
  const old = new Set(texts.flat());
  if (hasEnded && written.every((line) => old.has(line))) rests.push(SOMETHING_NEW);

  let refusal: Refused | undefined;
  for (const rest of new Set(rests.toSorted((a, b) => a.length - b.length))) {
    const verdict = judgeWith(rest);
    if (verdict.kind !== 'refused' || (rest !== '' && !hasEnded && verdict.clashed.length === 0)) return undefined;
    refusal ??= verdict;
  }
  return refusal && { ...refusal, bytes: fingerprintOf(content) };
}

/** A last line with no end counts, unless it may be the start of a line that one of the texts has. */
function wholeLinesOf(content: Buffer, texts: readonly (readonly string[])[]): readonly string[] {
  const { lines, lentEnd } = splitLines(content);
  const last = lentEnd === '' ? undefined : lines.at(-1)?.slice(0, -lentEnd.length);
  const isCut =
    last !== undefined && texts.some((text) => text.some((line) => line.startsWith(last) && line !== lines.at(-1)));
  return isCut ? lines.slice(0, -1) : lines;
}

/** How far into the text the written lines have come: up to their last sure match, and with those after it. */
function placeIn(text: readonly string[], written: readonly string[]): { matched: number; passed: number } {
  const hunks = diffLines(text, written);
  const open = hunks[countAnchored(hunks, text)];
  if (!open) return { matched: text.length, passed: text.length };
  return { matched: open.from, passed: Math.min(text.length, open.from + written.length - open.at) };
}

const knownCounts = new WeakMap<readonly string[], Map<string, number>>();

/**
 * How many hunks lie before the last sure match. A blank line or a brace at the end of what is written may match
 * anywhere, which would make all the text before it look deleted.
 */
function countAnchored(hunks: readonly Hunk[], text: readonly string[]): number {
  const counts = knownCounts.get(text) ?? countsOf(text);
  knownCounts.set(text, counts);
  for (let index = hunks.length - 1; index >= 0; index--) {
    if (text.slice(hunks[index]?.to, hunks[index + 1]?.from).some((line) => counts.get(line) === 1)) return index + 1;
  }
  return 0;
}
