import { readSync } from 'node:fs';
import { type Step, Weave } from '../knowledge/weave.js';
import { readKept } from '../store/kept-files.js';
import { diffLines, type Hunk, splitLines } from '../text/line-diff.js';
import type { KeptVersion, Source } from './job-types.js';
import { Past, type Woven } from './past.js';

const MAX_REMEMBERED_BYTES = 8 * 1024 * 1024;
const ENTRY_BYTES = 400;

/** `undefined` if it was not kept. */
export function load({ file, list, size }: Source): Buffer | undefined {
  try {
    if (typeof file === 'string') return readKept({ file, list }, size);
    const content = Buffer.allocUnsafe(size);
    return size === 0 || readSync(file, content, 0, size, 0) === size ? content : undefined;
  } catch {
    return undefined;
  }
}

interface Difference {
  readonly hunks: readonly Hunk[];
  readonly lentEnd: string;
}

/** Each save of a busy file weaves nearly the same versions as the last, so the differences between them are remembered. */
const differences = new Map<string, Difference>();
let rememberedBytes = 0;
let lastWoven: { key: string; past: Past } | undefined;

const keyOf = ({ source, tick }: KeptVersion): string => `${source.file}:${source.size}:${tick}`;

function differenceTo(version: KeptVersion, last: KeptVersion, weave: Weave): Difference | undefined {
  const key = `${keyOf(last)} ${keyOf(version)}`;
  const content = differences.has(key) ? undefined : load(version.source);
  if (!content) return differences.get(key);
  const { lines, lentEnd } = splitLines(content);
  const hunks = diffLines(
    weave.current.map(({ text }) => text),
    lines,
  );
  if (weave.current.length === 0) return { hunks, lentEnd };
  // A line keeps the whole text that it was cut from alive.
  const difference = { hunks: structuredClone(hunks), lentEnd };
  if (rememberedBytes > MAX_REMEMBERED_BYTES) {
    differences.clear();
    rememberedBytes = 0;
  }
  rememberedBytes += hunks.flatMap((hunk) => hunk.lines).reduce((sum, { length }) => sum + length, ENTRY_BYTES);
  differences.set(key, difference);
  return difference;
}

/** It needs the last version to be kept. */
export function loadPast(versions: readonly KeptVersion[]): Past | undefined {
  const key = versions.map((version) => `${keyOf(version)}:${version.holders}`).join();
  if (lastWoven?.key === key) return lastWoven.past;
  const current = load((versions.at(-1) as KeptVersion).source);
  const woven = current && weaveVersions(versions);
  lastWoven = woven && { key, past: new Past(woven.weave, current, woven.included) };
  return lastWoven?.past;
}

/** What a version that was not kept changed counts as the next one's, with the authors of both. */
export function weaveVersions(
  versions: readonly KeptVersion[],
  apply = (weave: Weave, step: Step, hunks: readonly Hunk[]): void => weave.apply(step, hunks),
): { weave: Weave; included: Woven[] } | undefined {
  const included: Woven[] = [];
  let woven: { weave: Weave; last: KeptVersion } | undefined;
  let skipped: Step[] = [];
  for (const version of versions) {
    const difference = woven && differenceTo(version, woven.last, woven.weave);
    const first = woven ? undefined : load(version.source);
    if (first) {
      const { lines, lentEnd } = splitLines(first);
      woven = { weave: new Weave(lines), last: version };
      included.push({ tick: version.tick, authors: version.authors, holders: version.holders, lentEnd });
    } else if (woven && difference) {
      const all = (list: 'authors' | 'holders'): string[] => [
        ...new Set([...skipped, version].flatMap((step) => step[list])),
      ];
      const step = {
        tick: version.tick,
        authors: all('authors'),
        holders: all('holders'),
        lentEnd: difference.lentEnd,
      };
      apply(woven.weave, step, difference.hunks);
      included.push(step);
      [woven.last, skipped] = [version, []];
    } else if (woven) skipped.push(version);
  }
  return woven && { weave: woven.weave, included };
}
