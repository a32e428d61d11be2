import { isByOthers } from '../knowledge/file-record.js';
import type { Line } from '../knowledge/weave.js';
import { diffLines, joinLines, splitLines } from '../text/line-diff.js';
import { rangeOf } from '../text/line-range.js';
import { gistOf, signedGistOf } from '../text/words.js';
import type { JudgeJob, KeptVersion, Loss, LossesJob } from './job-types.js';
import { judgeSave, NOT_KEPT } from './judge.js';
import { load, loadPast } from './loading.js';
import type { Past } from './past.js';
import { groupByAuthor } from './shares.js';
import { refuseEarly } from './unfinished-save.js';
import { refusedWhole, TOO_LARGE, type Verdict } from './verdict.js';

const PROBE_BYTES = 24;
const NEWLINE = 10;

export function judge(job: JudgeJob): Verdict | undefined {
  const { versions, extent, evidence } = job;
  const { session, bases, derived } = evidence;
  const since = Math.min(bases[0] ?? Number.POSITIVE_INFINITY, derived?.from ?? Number.POSITIVE_INFINITY);
  const foreign = versions.filter((version) => version.tick > since && isByOthers(version, session));
  const authors = foreign.flatMap((version) => version.authors).filter((author) => author !== session);
  const content = load(job.content);
  const stands = { kind: 'stands', isDerived: derived !== undefined } as const;
  if (!content) return refusedWhole('clash', authors, 'the save could not be read');
  if ([job.content, (versions.at(-1) as KeptVersion).source].some(({ size }) => size > job.maxBytes)) {
    if (foreign.length > 0 && isLargeAndStale(job, content, foreign)) return refusedWhole('clash', authors, TOO_LARGE);
    return extent === 'start' ? undefined : stands;
  }
  const base = versions.findLast(({ tick }) => tick <= (bases.at(-1) ?? Number.POSITIVE_INFINITY));
  // A save that is no revert concerns unfinished work only as it does any other, and no version before its bases.
  const isNoRevert = evidence.unread.length === 0 && !derived && beginsWithSomethingNew(content, base, versions);
  if (isNoRevert && foreign.length === 0) return stands;
  const needed = isNoRevert && extent !== 'overlay' ? versions.filter(({ tick }) => tick >= since) : versions;
  const known = needed === versions ? evidence : { ...evidence, holders: [] };

  const past = loadPast(needed.filter(({ source }) => source.size <= job.maxBytes));
  if (!past) return foreign.length > 0 ? refusedWhole('clash', authors, NOT_KEPT) : stands;
  const verdict =
    extent === 'start'
      ? refuseEarly(past, content, known, job.isRetry)
      : judgeSave(past, extent === 'overlay' ? asMeant(job, past, content) : content, known);
  const isNameless = verdict?.kind === 'refused' && verdict.others.length === 0;
  return isNameless ? { ...verdict, others: refusedWhole('clash', authors).others } : verdict;
}

/** Whether the first whole line in which the save differs from `base` is in no version. That takes no diff to tell. */
function beginsWithSomethingNew(
  content: Buffer,
  base: KeptVersion | undefined,
  versions: readonly KeptVersion[],
): boolean {
  const text = base && load(base.source);
  if (!text) return false;
  const at = firstDifference(text, content);
  const end = content.indexOf(NEWLINE, at);
  const line = content.subarray(at === 0 ? 0 : content.lastIndexOf(NEWLINE, at - 1) + 1, end);
  return end >= 0 && versions.toReversed().every(({ source }) => !load(source)?.includes(line));
}

function firstDifference(a: Buffer, b: Buffer): number {
  let at = 0;
  for (let step = 4096; step >= 1; step /= 16) {
    const isEqual = (): boolean => a.compare(b, at, at + step, at, at + step) === 0;
    while (at + step <= Math.min(a.length, b.length) && isEqual()) at += step;
  }
  return at;
}

/** A writer that overwrote the start of the file means the rest to be as it last read it. */
function asMeant({ evidence, written }: JudgeJob, past: Past, content: Buffer): Buffer {
  const read = evidence.derived?.from ?? Math.max(evidence.read, evidence.bases.at(-1) ?? 0);
  if (!past.has(read)) return content;
  return Buffer.concat([content.subarray(0, written), joinLines(past.at(read, evidence.session)).subarray(written)]);
}

/** Too large to compare by lines, it is stale if the last change is unread, or if it lacks the first place of that. */
function isLargeAndStale({ versions, evidence, extent }: JudgeJob, content: Buffer, foreign: KeptVersion[]): boolean {
  const { tick } = foreign.at(-1) as KeptVersion;
  if ((evidence.derived?.from ?? Math.max(evidence.read, evidence.bases.at(-1) ?? 0)) < tick) return true;
  const base = versions.findLast((version) => version.tick < tick && evidence.bases.includes(version.tick));
  const [older, current] = [base && load(base.source), load((versions.at(-1) as KeptVersion).source)];
  if (!older || !current || older.equals(current)) return false;
  const at = firstDifference(older, current);
  const around = (text: Buffer): Buffer => text.subarray(Math.max(0, at - PROBE_BYTES), at + PROBE_BYTES);
  const leadsAs = (text: Buffer): boolean =>
    at < PROBE_BYTES ? firstDifference(text, content) > at : content.includes(text.subarray(at - PROBE_BYTES, at + 1));
  if (content.includes(around(current)) || (leadsAs(current) && !leadsAs(older))) return false;
  return extent === 'whole' || (!current.includes(around(older)) && content.includes(around(older)));
}

/** Whose lines the version before a save had that the save does not. */
export function losses({ versions, after, session, since }: LossesJob): Loss[] {
  const [past, content] = [loadPast(versions), after instanceof Uint8Array ? Buffer.from(after) : load(after)];
  if (!past || !content) return [];
  const hunks = diffLines(past.currentLines, splitLines(content).lines);
  const ownersOf = ({ origin }: Line): readonly string[] =>
    origin && origin.tick > since ? origin.authors : (origin?.holders ?? []);
  const added = new Set(hunks.flatMap(({ lines }) => lines.map(signedGistOf)));
  const lost = hunks.flatMap(({ from, to, lines }) => {
    const isRewrapped = lines.length !== to - from && gistOf(lines) === gistOf(past.currentLines.slice(from, to));
    return past.weave.current.slice(from, to).map((line, index) => ({
      authors: ownersOf(line),
      range: rangeOf(from + index, 1),
      isReformed: lines.length > 0 && isRewrapped ? true : added.has(signedGistOf(line.text)),
    }));
  });
  return groupByAuthor(lost, session).map((share) => ({
    ...share,
    isReformed: lost.every(({ authors, isReformed }) => isReformed || !authors.includes(share.author)),
  }));
}
