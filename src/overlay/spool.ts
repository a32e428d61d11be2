import * as sys from '../linux/files.js';
import type { Bytes } from './view.js';

const O_TMPFILE = 0o20000000 | sys.O_DIRECTORY;
const PIECE_BYTES = 1024 * 1024;

/** Copies of files, one after another in a file without a name. It takes one descriptor, and a crash leaves nothing. */
export class Spool {
  private fd = -1;
  private end = 0;

  constructor(private readonly folder: string) {}

  /** Yields after each piece. */
  *copy(source: number, size: number): Generator<void, Bytes> {
    if (this.fd < 0) this.fd = sys.openAt(sys.AT_FDCWD, `${this.folder}/.`, O_TMPFILE | sys.O_RDWR, 0o600);
    const offset = this.end;
    this.end += size;
    const piece = Buffer.allocUnsafe(Math.min(size, PIECE_BYTES));
    for (let done = 0; done < size; done += piece.length) {
      const length = sys.readAt(source, piece, done, Math.min(piece.length, size - done));
      sys.writeAllAt(this.fd, piece.subarray(0, length), offset + done);
      yield;
    }
    const read = (start = 0, end = size): Buffer => {
      const part = Buffer.alloc(end - start);
      sys.readAt(this.fd, part, offset + start);
      return part;
    };
    return { size, read };
  }

  close(): void {
    if (this.fd >= 0) void sys.closeAsync(this.fd);
    this.fd = -1;
  }
}
