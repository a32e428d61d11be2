import { isBinary } from '../text/binary.js';
import { diffLines, type Hunk, hunkSize, splitLines } from '../text/line-diff.js';
import { findClash, mergeLines, rangeOf } from '../text/merge.js';
import { conflict, type LineRange, type Merge } from '../text/merge-result.js';

/** A content that the save may have been made from. */
export interface Candidate {
  readonly content: Buffer;
  /** How much of it the session surely saw. The rest was appended while it had the file open. */
  readonly seen: number;
  /** Whether another session has changed the file since. */
  readonly stale: boolean;
  /** What the session itself has appended since, behind others' changes: one character a byte. */
  readonly appended?: readonly string[];
  /** Whether the session may have read a later rewrite instead. */
  readonly overtaken?: boolean;
}

export interface Submission {
  /** Oldest first. */
  readonly candidates: readonly Candidate[];
  readonly current: Buffer;
  readonly content: Buffer;
  /**
   * `whole`: the content is complete. `overlay`: it is complete too, but was written over the old one's start
   * without truncating. `prefix`: more may follow. `chunk`: more will very likely follow.
   */
  readonly extent: 'whole' | 'overlay' | 'prefix' | 'chunk';
}

/** For a save that is under way, `fresh` means that nothing speaks against it so far. */
export type Judgement = { kind: 'fresh' } | Merge;

const PROBE_BYTES = 24;
const FRESH: Judgement = { kind: 'fresh' };

interface Fit {
  readonly base: Buffer;
  readonly baseLines: readonly string[];
  readonly stale: boolean;
  readonly hunks: Hunk[];
  readonly cost: number;
  /** The base's lines that the save has not reached yet. */
  readonly ahead: string[];
  /** Whether appends that the save lacks may be in it after all, rewritten. */
  readonly doubtful: boolean;
  readonly overtaken: boolean | undefined;
}

/** Finds the version that a save was made from, and what follows from it. */
export function judgeSave({ candidates, current, content, extent }: Submission): Judgement {
  const written = splitLines(content);
  const fits = candidates
    .flatMap((candidate) => withOwnAppends(candidate, written.lines))
    .map((candidate): Fit => {
      const base = seenPart(candidate, written.lines);
      const baseLines = splitLines(base).lines;
      const fit =
        extent === 'whole'
          ? fitWhole(baseLines, written.lines)
          : fitPrefix(baseLines, written.lines, written.lentEnd, extent === 'chunk');
      const doubtful = base.length < candidate.content.length && rewritesAndExtends(fit.hunks, baseLines.length);
      const stale = candidate.stale && !base.equals(current);
      return { base, baseLines, stale, doubtful, overtaken: candidate.overtaken, ...fit };
    });
  // The older wins a tie, so that a clash on one line is refused.
  const best = fits.reduce((chosen, fit) => (fit.cost < chosen.cost ? fit : chosen));
  if (!best.stale) return FRESH;
  if (best.overtaken && repeatsEnding(best, current)) return conflict('a merge would repeat lines that the save holds');
  if (extent === 'prefix' || extent === 'chunk') return judgePrefix(fits, best, current, content);
  if (best.doubtful) return conflict('it cannot be told whether the save holds those appended lines in another form');

  const ours = extent === 'whole' ? content : Buffer.concat([content, best.base.subarray(content.length)]);
  const merge = mergeLines(best.base, ours, current);
  if (merge.kind === 'merged' && merge.content.equals(current)) {
    return conflict('it would only take that change back', merge.theirLines);
  }
  return merge;
}

/** Refuses a save under way only where nothing that it could still write would change the verdict. */
function judgePrefix(fits: readonly Fit[], best: Fit, current: Buffer, content: Buffer): Judgement {
  const currentLines = splitLines(current).lines;
  const clashOf = (fit: Fit): Merge | undefined => {
    if (!fit.stale) return undefined;
    if ([fit.base, current, content].some(isBinary)) return conflict('binary content cannot be merged');
    return findClash(fit.hunks, diffLines(fit.baseLines, currentLines), fit.baseLines.length);
  };
  const clash = clashOf(best);
  if (!clash) return FRESH;
  const couldOvertake = (fit: Fit): boolean => {
    const gain = hunkSize(diffLines(fit.ahead, best.ahead));
    return gain > 0 && fit.cost - gain <= best.cost;
  };
  return fits.some((fit) => fit !== best && couldOvertake(fit) && !clashOf(fit)) ? FRESH : clash;
}

/** A session may know what it has appended without reading the file again: all of it, or the pieces that its save holds. */
function withOwnAppends(candidate: Candidate, written: readonly string[]): Candidate[] {
  const { content, seen, appended } = candidate;
  if (!appended?.length) return [candidate];
  const lines = new Set(written);
  const held = appended.filter((piece) => piece.split(/(?<=\n)/).every((line) => lines.has(line)));
  const variants = [...new Set([held.join(''), appended.join('')])].filter(Boolean).map((text) => {
    const known = Buffer.concat([content.subarray(0, seen), Buffer.from(text, 'latin1')]);
    return { ...candidate, content: known, seen: known.length };
  });
  return [candidate, ...variants];
}

/** Whether the save and the file have the same first line after the base's end. A merge would keep both. */
function repeatsEnding({ baseLines, hunks }: Fit, current: Buffer): boolean {
  const firstAdded = (hunk: Hunk | undefined) => (hunk?.from === baseLines.length ? hunk.lines[0] : undefined);
  const ours = firstAdded(hunks.at(-1));
  return ours !== undefined && ours === firstAdded(diffLines(baseLines, splitLines(current).lines).at(-1));
}

/** A filter such as `sed s/a/b/` turns appends that it got into what look like lines of its own at the end. */
function rewritesAndExtends(hunks: readonly Hunk[], baseLength: number): boolean {
  const last = hunks.at(-1);
  const extendsBase = last?.to === baseLength && last.lines.length > last.to - last.from;
  return extendsBase && hunks.some((hunk) => hunk.to > hunk.from && hunk.lines.length > 0);
}

/** Of the appends that a reader may have got, it got those up to the last one that its save holds. */
function seenPart({ content, seen }: Candidate, written: readonly string[]): Buffer {
  if (seen >= content.length) return content;
  const lines = splitLines(content).lines;
  const last = diffLines(lines, written).at(-1);
  const keptLines = last?.to === lines.length ? last.from : lines.length;
  return content.subarray(0, Math.max(seen, lines.slice(0, keptLines).join('').length));
}

type Shape = Pick<Fit, 'hunks' | 'cost' | 'ahead'>;

function fitWhole(base: readonly string[], written: readonly string[]): Shape {
  const hunks = diffLines(base, written);
  return { hunks, cost: hunkSize(hunks), ahead: [] };
}

/** Compares what has been written so far, without taking the missing tail for a deletion. */
function fitPrefix(base: readonly string[], lines: readonly string[], lentEnd: string, moreFollows: boolean): Shape {
  const cutLine = lentEnd === '' ? undefined : lines.at(-1)?.slice(0, -lentEnd.length);
  const written = cutLine !== undefined && moreFollows ? lines.slice(0, -1) : lines;
  const hunks = diffLines(base, written);
  const settled = hunks.slice(0, countAnchored(hunks, base));
  const open = hunks[settled.length];
  if (!open) return { hunks, cost: hunkSize(hunks), ahead: [] };

  const pending = written.slice(open.at);
  const mayBeCut = cutLine !== undefined && base[open.from + pending.length - 1]?.startsWith(cutLine);
  if (!moreFollows && !mayBeCut && pending.length >= base.length - open.from) return fitWhole(base, written);
  const passed = base.slice(open.from, open.from + pending.length);
  const cost = hunkSize(settled) + hunkSize(diffLines(passed, pending));
  return { hunks: settled, cost, ahead: base.slice(open.from + passed.length) };
}

/**
 * How many hunks lie before the last sure match. A blank line or a brace at the end of a prefix may match anywhere,
 * which would make all the base before it look deleted.
 */
function countAnchored(hunks: readonly Hunk[], base: readonly string[]): number {
  const counts = new Map<string, number>();
  for (const line of base) counts.set(line, (counts.get(line) ?? 0) + 1);
  for (let index = hunks.length - 1; index >= 0; index--) {
    const matched = base.slice(hunks[index]?.to, hunks[index + 1]?.from);
    if (matched.some((line) => counts.get(line) === 1)) return index + 1;
  }
  return 0;
}

/** For contents too large to compare by lines: whether a save lacks the first place where `current` differs from `older`. */
export function missesChange(older: Buffer, current: Buffer, content: Buffer, complete: boolean): boolean {
  if (older.equals(current)) return false;
  let at = 0;
  while (at < older.length && older[at] === current[at]) at++;
  const around = (text: Buffer): Buffer => text.subarray(Math.max(0, at - PROBE_BYTES), at + PROBE_BYTES);
  if (content.includes(around(current))) return false;
  return complete || (!current.includes(around(older)) && content.includes(around(older)));
}

/** Which of the lines that `changes` added were in `before` and are not in `after`, as ranges of `before`. */
export function replacedLines(changes: readonly [Buffer, Buffer][], before: Buffer, after: Buffer): LineRange[] {
  const linesOf = (content: Buffer): readonly string[] => splitLines(content).lines;
  const added = new Set(changes.flatMap(([from, to]) => diffLines(linesOf(from), linesOf(to)).flatMap((h) => h.lines)));
  const old = linesOf(before);
  return diffLines(old, linesOf(after))
    .filter((hunk) => old.slice(hunk.from, hunk.to).some((line) => added.has(line)))
    .map((hunk) => rangeOf(hunk.from, hunk.to - hunk.from));
}
