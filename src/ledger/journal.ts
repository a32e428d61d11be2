import { copyFileSync } from 'node:fs';
import { join } from 'node:path';
import {
  AT_FDCWD,
  close,
  O_CREAT,
  O_WRONLY,
  openAt,
  pathOfDescriptor,
  rename,
  reserve,
  writeAllAt,
  writeAt,
} from '../linux/files.js';
import { statOf } from '../linux/stat.js';
import type { JournalEntry } from './record.js';
import { SEGMENT_BYTES } from './segments.js';

/** A change is admitted only with this much room left, so that recording it cannot fail for lack of space. */
const HEADROOM = 128 * 1024;
const USUAL_BYTES = 16 * 1024;
const NEWLINE = 10;

/**
 * Where the serving thread records, before each reply. A line survives the daemon's death as soon as it is written,
 * at the cost of one system call; SQLite takes the lines in later, on another thread.
 */
export class Journal {
  onWrite: () => void = () => {};
  private fd = -1;
  private offset = 0;
  private size = 0;
  private readonly usual = Buffer.allocUnsafeSlow(USUAL_BYTES);

  constructor(
    private readonly dir: string,
    private segment: number,
  ) {}

  /** Throws the errno if the disk has no room for more records, and for `extraBytes` beyond the usual. */
  makeRoom(extraBytes = 0): void {
    if (this.offset + HEADROOM + extraBytes <= this.size) return;
    const size = SEGMENT_BYTES + extraBytes;
    // It gets its name only once it has its space, since a reader takes an older segment to be complete.
    const next = openAt(AT_FDCWD, join(this.dir, 'next'), O_WRONLY | O_CREAT, 0o600);
    try {
      reserve(next, size);
      rename(AT_FDCWD, join(this.dir, 'next'), AT_FDCWD, join(this.dir, String(this.segment + 1)));
    } catch (error) {
      close(next);
      throw error;
    }
    if (this.fd >= 0) close(this.fd);
    [this.fd, this.offset, this.size] = [next, 0, size];
    this.segment++;
  }

  /** Whether a usual entry still fits into the space that has been claimed. */
  get hasClaimedRoom(): boolean {
    return this.offset + USUAL_BYTES <= this.size;
  }

  get isInPlace(): boolean {
    return statOf(this.fd).nlink > 0;
  }

  /** Makes the segment again, with all its lines, once it has been deleted. */
  putBack(): void {
    const next = join(this.dir, 'next');
    copyFileSync(pathOfDescriptor(this.fd), next);
    const fd = openAt(AT_FDCWD, next, O_WRONLY);
    close(this.fd);
    this.fd = fd;
    reserve(fd, this.size);
    rename(AT_FDCWD, next, AT_FDCWD, join(this.dir, String(this.segment)));
  }

  /** All in one line. */
  write(entries: readonly JournalEntry[]): void {
    const text = JSON.stringify(entries.length === 1 ? entries[0] : entries);
    const bytes = text.length * 3 < USUAL_BYTES ? this.usual : Buffer.allocUnsafe(Buffer.byteLength(text) + 1);
    const length = bytes.writeUInt8(NEWLINE, bytes.write(text));
    const written = writeAt(this.fd, bytes, this.offset, length);
    if (written < length) writeAllAt(this.fd, bytes.subarray(written, length), this.offset + written);
    this.offset += length;
    this.onWrite();
  }
}
