import { createHash } from 'node:crypto';
import { fstatSync, mkdirSync, readdirSync, readSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { setImmediate as yieldToJobs } from 'node:timers/promises';
import { codeOf } from '../common/errors.js';
import type { StateFolder } from '../common/state-folder.js';
import { fileOfPiece, piecesIn, sizeOfPieces, unlessGone } from './kept-files.js';

// Cuts large contents into pieces. Both jobs run on one thread, so that no piece is swept while it is being listed.

const MIN_PIECE = 48 * 1024;
const MAX_PIECE = 256 * 1024;
/** A cut comes where this many upper bits of the rolling hash are zero: on average 16 KiB past the minimum. */
const CUT_BITS = 14;
const HASH_DIGITS = 32;

const GEAR = Int32Array.from({ length: 256 }, (_, byte) =>
  createHash('sha256').update(`${byte}`).digest().readInt32LE(),
);
/** The pieces of the lists that are not written yet. */
const unlisted = new Set<readonly string[]>();
let block: Buffer | undefined;

export interface PackJob {
  /** An open descriptor of this process. */
  readonly source: number;
  readonly size: number;
  readonly list: string;
  /** Set where nothing keeps writers away meanwhile. */
  readonly mayChange: boolean;
}

/** `added` bytes are new to the disk. Without it, the source has changed, or else `error` is the code of a failure. */
export interface Packed {
  readonly added?: number;
  readonly error?: string;
}

/** Cuts go by the bytes before them, so an insertion moves only those near it. */
function endOfPiece(bytes: Buffer, start: number, end: number): number {
  const last = Math.min(end, start + MAX_PIECE);
  for (let at = start + MIN_PIECE, hash = -1; at < last; at++) {
    hash = ((hash << 1) + (GEAR[bytes[at] as number] as number)) | 0;
    if (hash >>> (32 - CUT_BITS) === 0) return at + 1;
  }
  return last;
}

/** Packs the source's first `size` bytes. A list that is there already holds their beginning. */
export async function pack({ source, size, list, mayChange }: PackJob): Promise<Packed> {
  const pieces = piecesIn(list).slice(0, -1);
  unlisted.add(pieces);
  try {
    const { mtimeMs } = fstatSync(source);
    let added = 0;
    for (const folder of [dirname(list), fileOfPiece(list, '')]) mkdirSync(folder, { recursive: true, mode: 0o700 });
    for (let at = sizeOfPieces(pieces); at < size; await yieldToJobs()) {
      block ??= Buffer.allocUnsafeSlow(4 * MAX_PIECE);
      const length = Math.min(block.length, size - at);
      if (readSync(source, block, 0, length, at) < length) return {};
      const lastStart = at + length === size ? length - 1 : length - MAX_PIECE;
      for (let start = 0; start <= lastStart; ) {
        const piece = block.subarray(start, endOfPiece(block, start, length));
        const name = `${createHash('sha256').update(piece).digest('hex').slice(0, HASH_DIGITS)}-${piece.length}`;
        added += storePiece(fileOfPiece(list, name), piece);
        pieces.push(name);
        [start, at] = [start + piece.length, at + piece.length];
      }
    }
    if (mayChange && fstatSync(source).mtimeMs !== mtimeMs) return {};
    writeFileSync(`${list}.new`, pieces.map((name) => `${name}\n`).join(''), { mode: 0o600 });
    renameSync(`${list}.new`, list);
    return { added };
  } catch (error) {
    return { error: codeOf(error) ?? 'EIO' };
  } finally {
    unlisted.delete(pieces);
  }
}

/** One that a crash has left too short is written again. */
function storePiece(file: string, piece: Buffer): number {
  if (statSync(file, { throwIfNoEntry: false })?.size === piece.length) return 0;
  writeFileSync(file, piece, { mode: 0o600 });
  return piece.length;
}

/** Removes the pieces that no list names. */
export function sweepPieces({ packed, pieces }: StateFolder): void {
  const unused = new Set(unlessGone(() => readdirSync(pieces)));
  for (const name of unlessGone(() => readdirSync(packed)) ?? []) {
    if (name.endsWith('.new')) rmSync(join(packed, name));
    else for (const piece of piecesIn(join(packed, name))) unused.delete(piece);
  }
  for (const piece of [...unlisted].flat()) unused.delete(piece);
  for (const piece of unused) rmSync(join(pieces, piece), { force: true });
}

export interface Packer {
  pack(job: PackJob): Promise<Packed>;
  sweep(): Promise<unknown>;
}
