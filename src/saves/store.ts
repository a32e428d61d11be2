import { constants } from 'node:fs';
import { chmod, copyFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Content } from '../common/content.js';
import { codeOf } from '../common/errors.js';
import { blobFileName } from '../common/state-folder.js';
import { Wait } from '../common/wait.js';
import * as sys from '../linux/files.js';
import { Errno, SystemError } from '../linux/libc.js';
import { statAt, statOf } from '../linux/stat.js';
import { MIB, type Settings } from '../policy/settings.js';
import type { Place } from './tree-file.js';

/** Larger copies leave the serving thread. */
export const INLINE_COPY_BYTES = 512 * 1024;
const OWNER_READS = 0o400;

const moveUnlessTaken: typeof sys.link = (...names) => sys.rename(...names, sys.RENAME_NOREPLACE);

/** The kept contents: one file for each blob, named by its number. */
export class VersionStore {
  private readonly folder: number;
  /** Blob numbers count from the mount's time, so that no two mounts share one. */
  private lastBlob: number;
  private readonly copying = new Map<number, Promise<void>>();
  /** Blobs that no record names, and that the collector must leave. */
  readonly borrowed = new Set<number>();
  private readonly chunk = Buffer.allocUnsafeSlow(INLINE_COPY_BYTES);

  constructor(
    private readonly dir: string,
    private readonly settings: Settings,
    mountedAt: number,
    private readonly onGrowth: (bytes: number) => void,
  ) {
    this.lastBlob = Math.round(mountedAt * 1e6);
    this.folder = sys.openAt(sys.AT_FDCWD, dir, sys.O_PATH | sys.O_DIRECTORY);
  }

  newBlob(): number {
    return ++this.lastBlob;
  }

  newContent({ size, mode }: Omit<Content, 'blob'>): Content {
    return { blob: this.newBlob(), size, mode };
  }

  /** A content that has only been added to keeps its blob. */
  extended(before: Content | undefined, { size, mode }: Omit<Content, 'blob'>): Content {
    return { blob: before?.blob ?? this.newBlob(), size, mode };
  }

  fileOf(content: Content): string {
    return join(this.dir, blobFileName(content.blob));
  }

  fits(size: number): boolean {
    return size <= this.settings.limits.keepFileMiB * MIB;
  }

  has(content: Content): boolean {
    return content.size === 0 || this.keptBytes(content) >= content.size;
  }

  /** Whether its blob has been kept at all, and so must not change any more but by growing. */
  hasAnyOf(content: Content): boolean {
    return this.keptBytes(content) >= 0;
  }

  private keptBytes({ blob }: Content): number {
    return statAt(this.folder, blobFileName(blob))?.size ?? -1;
  }

  /** Copies a content out of the open file that holds it, unless it is kept already. Throws `Wait` for a large one. */
  keep(content: Content | undefined, fd: number): void {
    this.keepFrom(content, (copy) => copy(fd));
  }

  keepAt(content: Content | undefined, { folder, name }: Place): void {
    this.keepFrom(content, (copy) => sys.using(sys.openAt(folder, name, sys.O_RDONLY | sys.O_NONBLOCK), copy));
  }

  private keepFrom(content: Content | undefined, withFile: (copy: (fd: number) => void) => void): void {
    if (!content || content.size === 0 || !this.fits(content.size)) return;
    const underWay = this.copying.get(content.blob);
    if (underWay) throw new Wait(underWay);
    const from = Math.max(0, this.keptBytes(content));
    if (from >= content.size) return;
    withFile((fd) => {
      if (content.size - from <= INLINE_COPY_BYTES) return this.copyIn(content, fd, from);
      const copying = this.copyInBackground(content, sys.reopen(fd, sys.O_RDONLY)).finally(() =>
        this.copying.delete(content.blob),
      );
      this.copying.set(content.blob, copying);
      throw new Wait(copying);
    });
  }

  /**
   * Keeps a file that is about to lose its name without copying it: `move` also takes the name away. Says whether
   * that worked. It does not where some of it is kept already, where it may still be written, or across filesystems.
   */
  adopt(content: Content, { folder, name, file }: Place, how: 'move' | 'link'): boolean {
    if (!this.fits(content.size) || this.copying.has(content.blob)) return false;
    if (!file || file.links > 1 || file.handles.length > 0 || !(file.mode & OWNER_READS)) return false;
    if (!this.tryToLink(how === 'move' ? moveUnlessTaken : sys.link, folder, name, content)) return false;
    this.onGrowth(file.size);
    return true;
  }

  /** Keeps a file of any size for a short while. One that `staysIntact` is only linked, where that is possible. */
  borrow({ folder, name }: Place, { size, mode }: { size: number; mode: number }, staysIntact: boolean): Content {
    const content = this.newContent({ size, mode });
    this.borrowed.add(content.blob);
    if (staysIntact && this.tryToLink(sys.link, folder, name, content)) return content;
    sys.using(sys.openAt(folder, name, sys.O_RDONLY), (fd) => {
      this.fillBlob(content, (blob) => this.copy(fd, blob, 0, size));
    });
    return content;
  }

  private tryToLink(how: typeof sys.link, folder: number, name: string, content: Content): boolean {
    try {
      how(folder, name, this.folder, blobFileName(content.blob));
      return true;
    } catch {
      return false;
    }
  }

  discard(content: Content): void {
    this.borrowed.delete(content.blob);
    if (statAt(this.folder, blobFileName(content.blob))) sys.unlink(this.folder, blobFileName(content.blob));
  }

  /** Keeps what the open file holds, as this content. */
  copyIn(content: Content, fd: number, from = 0): void {
    if (!this.fits(content.size)) return;
    this.fillBlob(content, (blob) => this.copy(fd, blob, from, content.size));
    this.onGrowth(content.size - from);
  }

  /** Writes bytes into a blob. */
  write(content: Content, data: Buffer, offset = 0): void {
    this.fillBlob(content, (blob) => sys.writeAllAt(blob, data, offset));
    this.onGrowth(data.length);
  }

  keepBytes(data: Buffer, mode: number): Content {
    const content = this.newContent({ size: data.length, mode });
    this.write(content, data);
    return content;
  }

  read(content: Content): Buffer {
    return content.size === 0 ? Buffer.alloc(0) : this.withBlob(content, (blob) => sys.readStart(blob, content.size));
  }

  /** Whether the blob has these bytes at this offset. */
  holds(content: Content, data: Buffer, offset: number): boolean {
    const found = Buffer.allocUnsafe(data.length);
    const length = this.withBlob(content, (blob) => sys.readAt(blob, found, offset, data.length));
    return found.subarray(0, length).equals(data);
  }

  /** Makes the open file hold exactly this content. */
  copyOut(content: Content, fd: number): void {
    if (content.size > 0) this.withBlob(content, (blob) => this.copy(blob, fd, 0, content.size));
    sys.truncate(fd, content.size);
  }

  private withBlob<T>(content: Content, use: (fd: number) => T): T {
    return sys.using(sys.openAt(this.folder, blobFileName(content.blob), sys.O_RDONLY), use);
  }

  /** What fails gives its space back, or it would take the last of a disk that is nearly full. */
  private fillBlob(content: Content, fill: (fd: number) => void): void {
    sys.using(sys.openAt(this.folder, blobFileName(content.blob), sys.O_WRONLY | sys.O_CREAT, 0o600), (blob) => {
      const { size } = statOf(blob);
      try {
        fill(blob);
      } catch (error) {
        if (size > 0) sys.truncate(blob, size);
        else this.discard(content);
        throw error;
      }
    });
  }

  private copy(source: number, target: number, from: number, to: number): void {
    for (let at = from, length = 1; at < to && length > 0; at += length) {
      length = sys.readAt(source, this.chunk, at, Math.min(this.chunk.length, to - at));
      sys.writeAllAt(target, this.chunk.subarray(0, length), at);
    }
  }

  private async copyInBackground(content: Content, source: number): Promise<void> {
    try {
      await copyFile(sys.pathOfDescriptor(source), this.fileOf(content), constants.COPYFILE_FICLONE);
      await chmod(this.fileOf(content), 0o600);
      this.onGrowth(content.size);
    } catch (error) {
      throw new SystemError(Errno[codeOf(error) as keyof typeof Errno] ?? Errno.EIO);
    } finally {
      sys.close(source);
    }
  }
}
