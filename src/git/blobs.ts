import { createHash, randomUUID } from 'node:crypto';
import { encodeName } from '../common/names.js';
import { type Bytes, bytesIn } from '../overlay/view.js';
import { inSlices } from '../overlay/walk.js';
import type { Repository } from './repository.js';

const MAX_REMEMBERED_BYTES = 16 * 1024 * 1024;
const ENTRY_BYTES = 200;
const PIECE_BYTES = 1024 * 1024;

/** A blob, and the path in the repository's terms whose attributes apply to it. */
export interface Blob {
  readonly path: string;
  readonly id: string;
}

const hashFor = (id: string, size: number): ReturnType<typeof createHash> =>
  createHash(id.length > 40 ? 'sha256' : 'sha1').update(`blob ${size}\0`);
const isBlob = (bytes: Buffer, id: string): boolean => hashFor(id, bytes.length).update(bytes).digest('hex') === id;
const lfsPointer = (digest: string, size: number): Buffer =>
  Buffer.from(`version https://git-lfs.github.com/spec/v1\noid sha256:${digest}\nsize ${size}\n`);

/** Whether git would store this content as that blob. Line ends may be converted, and Git LFS stores a pointer. */
export function isStoredAs(content: Buffer, id: string): boolean {
  if (isBlob(content, id)) return true;
  if (
    content.includes('\r\n') &&
    isBlob(Buffer.from(content.toString('latin1').replaceAll('\r\n', '\n'), 'latin1'), id)
  )
    return true;
  return isBlob(lfsPointer(createHash('sha256').update(content).digest('hex'), content.length), id);
}

/** The same for a content of any size, with requests served in between. */
export async function areStoredAs(bytes: Bytes, id: string): Promise<boolean> {
  const { size } = bytes;
  if (size <= PIECE_BYTES) return isStoredAs(bytes.read(), id);
  const [plain, digest] = [hashFor(id, size), createHash('sha256')];
  const starts = Array.from({ length: Math.ceil(size / PIECE_BYTES) }, (_, index) => index * PIECE_BYTES);
  await inSlices(starts, (start) => {
    const piece = bytes.read(start, Math.min(size, start + PIECE_BYTES));
    plain.update(piece);
    digest.update(piece);
  });
  return plain.digest('hex') === id || isBlob(lfsPointer(digest.digest('hex'), size), id);
}

/** The contents that one repository has stored. */
export class Blobs {
  private readonly remembered = new Map<string, Bytes>();
  private rememberedBytes = 0;

  constructor(private readonly repository: Repository) {}

  /** As they are stored. It runs no filter, so any request may wait for it. */
  raw(blobs: readonly Blob[]): Promise<Bytes[]> {
    return this.read(blobs, false);
  }

  /** As git would check them out. Filters come through the mount. */
  async checkedOut(blobs: readonly Blob[]): Promise<Bytes[]> {
    const known = blobs.map((blob) => this.remembered.get(keyOf(blob)));
    const unknown = blobs.filter((_, index) => !known[index]);
    const read = await this.read(unknown, true);
    for (const [index, blob] of unknown.entries()) this.remember(blob, read[index] as Bytes);
    read.reverse();
    return known.map((bytes) => bytes ?? (read.pop() as Bytes));
  }

  /** The blob that git makes of this content. Only with `stores` is it written. */
  async idOf(path: string, content: Uint8Array, stores = false): Promise<string> {
    const args = ['hash-object', ...(stores ? ['-w'] : []), '--stdin', `--path=${path}`];
    return (await this.repository.git(args, { input: content, throughMount: true })).toString().trim();
  }

  private remember(blob: Blob, bytes: Bytes): void {
    this.remembered.set(keyOf(blob), bytes);
    this.rememberedBytes += bytes.size + ENTRY_BYTES;
    if (this.rememberedBytes <= MAX_REMEMBERED_BYTES) return;
    this.remembered.clear();
    this.rememberedBytes = 0;
  }

  /** With filters, the size that git announces is the unfiltered one. So a line that no content has parts them. */
  private async read(blobs: readonly Blob[], filters: boolean): Promise<Bytes[]> {
    if (blobs.length === 0) return [];
    const boundary = randomUUID();
    const lines = blobs.map(({ id, path }) =>
      filters ? `${id} ${path.replace(/\s/g, (c) => (c === ' ' ? c : '?'))}\n` : `${id}\n`,
    );
    const args = ['cat-file', `--batch=${boundary}`, '--buffer', ...(filters ? ['--filters'] : [])];
    const output = await this.repository.git(args, { input: encodeName(lines.join('')), throughMount: filters });
    const contents: Bytes[] = [];
    for (let at = output.indexOf(boundary); at >= 0; ) {
      const start = at + boundary.length + 1;
      at = output.indexOf(boundary, start);
      contents.push(bytesIn(Buffer.from(output.subarray(start, (at < 0 ? output.length : at) - 1))));
    }
    if (contents.length !== blobs.length)
      throw new Error(`git lacks the stored content of ${blobs[0]?.path} or another file`);
    return contents;
  }
}

const keyOf = ({ id, path }: Blob): string => `${id} ${path}`;
