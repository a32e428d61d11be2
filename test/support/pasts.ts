import { Past } from '../../src/judging/past.js';
import { Weave } from '../../src/knowledge/weave.js';
import { diffLines, splitLines } from '../../src/text/line-diff.js';

/** A file's past, from its first text and later `[author, text]` pairs. Their ticks count from 1. */
export function pastOf(first, ...changes) {
  const texts = [first, ...changes.map(([, text]) => text)].map((text) => Buffer.from(text));
  const split = texts.map(splitLines);
  const weave = new Weave(split[0].lines);
  const steps = split.map(({ lentEnd }, index) => {
    const authors = changes[index - 1]?.slice(0, 1) ?? [];
    return { tick: index + 1, authors, holders: authors, lentEnd };
  });
  for (const step of steps.slice(1))
    weave.apply(step, diffLines(split[step.tick - 2].lines, split[step.tick - 1].lines));
  return new Past(weave, texts.at(-1), steps);
}
