import { closeSync, openSync, readFileSync, readSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { codeOf } from '../common/errors.js';
import { blobFileName, type StateFolder } from '../common/state-folder.js';

// How a blob lies on the disk, for all its readers. It is a plain file, or it is packed: a list of pieces, each named
// by its hash and size, which blobs share. For a moment it may be both, and then the longer one counts.

export interface KeptFiles {
  readonly file: string;
  readonly list?: string | undefined;
}

export function keptFilesOf({ versions, packed }: StateFolder, blob: number): Required<KeptFiles> & { list: string } {
  return { file: join(versions, blobFileName(blob)), list: join(packed, String(blob)) };
}

export const sizeOfPiece = (name: string): number => Number(name.slice(name.indexOf('-') + 1));
export const sizeOfPieces = (names: readonly string[]): number =>
  names.reduce((sum, name) => sum + sizeOfPiece(name), 0);
export const fileOfPiece = (list: string, name: string): string => join(dirname(list), '..', 'pieces', name);

export function unlessGone<T>(use: () => T): T | undefined {
  try {
    return use();
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return undefined;
    throw error;
  }
}

export function piecesIn(list: string | undefined): string[] {
  const text = list === undefined ? undefined : unlessGone(() => readFileSync(list, 'latin1'));
  return text?.split('\n').slice(0, -1) ?? [];
}

export function isKept({ file, list }: KeptFiles, size: number): boolean {
  return (statSync(file, { throwIfNoEntry: false })?.size ?? 0) >= size || sizeOfPieces(piecesIn(list)) >= size;
}

/** The bytes from `start` up to `end`, or `undefined` if they are not all kept. */
export function readKept({ file, list }: KeptFiles, end: number, start = 0): Buffer | undefined {
  const bytes = Buffer.allocUnsafe(end - start);
  // A blob is packed before its plain file goes, so this order misses none.
  if (bytes.length === 0 || readFrom(file, bytes, start)) return bytes;
  let at = 0;
  for (const name of piecesIn(list)) {
    const [from, to] = [Math.max(at, start), Math.min(at + sizeOfPiece(name), end)];
    const part = from < to ? bytes.subarray(from - start, to - start) : undefined;
    if (part && !readFrom(fileOfPiece(list as string, name), part, from - at)) return undefined;
    if (to === end) return bytes;
    at += sizeOfPiece(name);
  }
  return undefined;
}

/** Says whether the file had enough. */
function readFrom(file: string, into: Buffer, offset: number): boolean {
  const fd = unlessGone(() => openSync(file, 'r'));
  if (fd === undefined) return false;
  try {
    return readSync(fd, into, 0, into.length, offset) === into.length;
  } finally {
    closeSync(fd);
  }
}
