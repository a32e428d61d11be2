import { Past } from '../../src/judging/past.js';
import { Weave } from '../../src/knowledge/weave.js';
import { diffLines, splitLines } from '../../src/text/line-diff.js';

/** A file's past, from its first text and later `[author, text]` pairs. Their ticks count from 1. */
export function pastOf(first, ...changes) {
  const texts = [first, ...changes.map(([, text]) => text)].map((text) => Buffer.from(text));
  const split = texts.map(splitLines);
  const weave = new Weave(split[0].lines);
  for (const [index, [author]] of changes.entries()) {
    const step = { tick: index + 2, authors: [author], holders: [author] };
    weave.apply(step, diffLines(split[index].lines, split[index + 1].lines));
  }
  return new Past(weave, texts.at(-1), new Map(split.map(({ lentEnd }, index) => [index + 1, lentEnd])));
}
