import type { Line } from './author.js';

const NEWLINE = 10;
const CHUNK_BYTES = 1024;

/** The old lines `from` up to `to` became `texts`. All others are as they were. */
export interface Window {
  readonly from: number;
  readonly to: number;
  readonly texts: string[];
}

export function textsIn(bytes: Buffer): string[] {
  return bytes.toString('latin1').match(/[^\n]*\n|[^\n]+/g) ?? [];
}

/** Compares bytes, so that a small change to a long file is not a split of all its lines. `lines` are those of `old`. */
export function changedWindow(lines: readonly Line[], old: Buffer, fresh: Buffer): Window {
  const shorter = Math.min(old.length, fresh.length);
  const isOneBlob = old.buffer === fresh.buffer && old.byteOffset === fresh.byteOffset;
  const head = isOneBlob ? shorter : alike(shorter, (from, to) => old.compare(fresh, from, to, from, to) === 0);
  const start = head === 0 ? 0 : old.lastIndexOf(NEWLINE, head - 1) + 1;
  const tail = alike(
    shorter - head,
    (from, to) => old.compare(fresh, fresh.length - to, fresh.length - from, old.length - to, old.length - from) === 0,
  );
  let [to, end] = [lines.length, old.length];
  // A line of the tail is unchanged only if the line end before it is in the tail too.
  while (to > 0 && end - (lines[to - 1] as Line).text.length > old.length - tail)
    end -= (lines[--to] as Line).text.length;
  let from = to;
  for (let offset = end; offset > start; ) offset -= (lines[--from] as Line).text.length;
  return { from, to, texts: textsIn(fresh.subarray(start, fresh.length - (old.length - end))) };
}

/** How many bytes agree, at most `limit`. */
function alike(limit: number, agree: (from: number, to: number) => boolean): number {
  let count = 0;
  for (let step = Math.max(CHUNK_BYTES, limit >> 2); step > 0; step >>= 1)
    while (count + step <= limit && agree(count, count + step)) count += step;
  return count;
}
