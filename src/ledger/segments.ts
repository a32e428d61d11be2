import { closeSync, existsSync, fstatSync, linkSync, openSync, readdirSync, readSync } from 'node:fs';
import { join } from 'node:path';
import { codeOf } from '../common/errors.js';

// The journal's files, as their readers see them.

/** A segment has at least this size from the start. Its unwritten rest is zeros. */
export const SEGMENT_BYTES = 1024 * 1024;
const FIRST_READ_BYTES = 32 * 1024;
const DAMAGED = '.damaged';

function namesIn(journalDir: string): string[] {
  try {
    return readdirSync(journalDir);
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return [];
    throw error;
  }
}

export function journalSegments(journalDir: string): number[] {
  return namesIn(journalDir)
    .map(Number)
    .filter(Number.isInteger)
    .sort((a, b) => a - b);
}

let scratch = Buffer.alloc(0);

/** The complete lines from `start` on, which are good until the next call. */
export function readSegment(file: string, start: number): { lines: Buffer; isCutShort: boolean } {
  const fd = openSync(file, 'r');
  try {
    const { size } = fstatSync(fd);
    if (scratch.length < size) scratch = Buffer.allocUnsafeSlow(size);
    let written = scratch.subarray(0, 0);
    // Usually little is new, and the rest is zeros.
    for (let length = Math.min(size, FIRST_READ_BYTES), hasEnded = false; !hasEnded; length = size) {
      const bytes = scratch.subarray(0, readSync(fd, scratch, 0, length, start));
      const zero = bytes.indexOf(0);
      written = zero < 0 ? bytes : bytes.subarray(0, zero);
      hasEnded = zero >= 0 || length === size;
    }
    return { lines: written.subarray(0, written.lastIndexOf('\n') + 1), isCutShort: size < SEGMENT_BYTES };
  } finally {
    closeSync(fd);
  }
}

/** Any process may be the one to find the damage, so it is noted on the disk. */
export function setAsideDamaged(file: string): void {
  if (!existsSync(file + DAMAGED)) linkSync(file, file + DAMAGED);
}

export function journalDamage(journalDir: string): string | undefined {
  const name = namesIn(journalDir).find((each) => each.endsWith(DAMAGED));
  return (
    name &&
    `a part of the journal was damaged, so the ledger may lack records. Delete ${join(journalDir, name)} to dismiss this`
  );
}
