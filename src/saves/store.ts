import { constants } from 'node:fs';
import { chmod, copyFile } from 'node:fs/promises';
import { join } from 'node:path';
import { codeOf } from '../common/errors.js';
import { blobFileName } from '../common/state-folder.js';
import { Wait } from '../common/wait.js';
import type { Content } from '../ledger/record.js';
import * as sys from '../linux/files.js';
import { Errno, SystemError } from '../linux/libc.js';
import { statAt, statOf } from '../linux/stat.js';
import { MIB, type Settings } from '../policy/settings.js';
import type { FileState, Version } from './file-state.js';
import type { Place } from './tree-file.js';

/** Larger copies leave the serving thread. */
export const INLINE_COPY_BYTES = 512 * 1024;
const OWNER_READS = 0o400;

/** The kept contents: one file for each blob, named by its number. */
export class VersionStore {
  private readonly folder: number;
  /** Blob numbers count from the mount's time, so that no two mounts share one. In memory they stay small integers. */
  private readonly base: number;
  private lastBlob = 0;
  /** Blobs that no record names, and that the collector must leave. */
  readonly borrowed = new Set<number>();
  private readonly chunk = Buffer.allocUnsafeSlow(INLINE_COPY_BYTES);

  constructor(
    private readonly dir: string,
    private readonly settings: Settings,
    mountedAt: number,
    private readonly onGrowth: (bytes: number) => void,
  ) {
    this.base = Math.round(mountedAt * 1e6);
    this.folder = sys.openAt(sys.AT_FDCWD, dir, sys.O_PATH | sys.O_DIRECTORY);
  }

  newBlob(): number {
    return ++this.lastBlob;
  }

  /** The version as the ledger names it. */
  contentOf(version: Omit<Version, 'tick'>): Content;
  contentOf(version: Omit<Version, 'tick'> | undefined): Content | undefined;
  contentOf(version: Omit<Version, 'tick'> | undefined): Content | undefined {
    return version && { blob: this.base + version.blob, size: version.size, mode: version.mode };
  }

  blobOf(content: Content): number {
    return content.blob - this.base;
  }

  fileOf(content: Content): string {
    return join(this.dir, blobFileName(content.blob));
  }

  fits(size: number): boolean {
    return size <= this.settings.limits.keepFileMiB * MIB;
  }

  has(content: Content): boolean {
    return content.size === 0 || (statAt(this.folder, blobFileName(content.blob))?.size ?? -1) >= content.size;
  }

  private needsKeeping(state: FileState): state is FileState & { current: Version } {
    const { current, kept } = state;
    // The collector may have taken what was kept before.
    if (current && kept >= 0 && !this.has({ ...this.contentOf(current), size: kept })) state.kept = -1;
    return current !== undefined && state.kept < current.size && this.fits(current.size);
  }

  /** Copies the current version out of the open file, unless it is kept already. Throws `Wait` for a large one. */
  keep(state: FileState, fd: number): void {
    if (state.copying) throw new Wait(state.copying);
    if (!this.needsKeeping(state)) return;
    const { current } = state;
    const content = this.contentOf(current);
    const from = Math.max(0, state.kept);
    if (content.size - from <= INLINE_COPY_BYTES) {
      this.copyIn(content, fd, from);
      state.kept = content.size;
      return;
    }
    state.copying = this.copyInBackground(content, sys.reopen(fd, sys.O_RDONLY))
      .then(() => {
        if (state.current?.blob === current.blob) state.kept = content.size;
      })
      .finally(() => {
        state.copying = undefined;
      });
    throw new Wait(state.copying);
  }

  keepAt(state: FileState, { folder, name }: Place): void {
    if (state.copying || this.needsKeeping(state)) {
      sys.using(sys.openAt(folder, name, sys.O_RDONLY | sys.O_NONBLOCK), (fd) => this.keep(state, fd));
    }
  }

  /**
   * Keeps a file that is about to lose its name without copying it: `move` also takes the name away.
   * Says whether that worked. It does not where the file may still be written, or across filesystems.
   */
  adopt(state: FileState, { folder, name, file }: Place, how: 'move' | 'link'): boolean {
    if (!this.needsKeeping(state) || state.copying || state.kept >= 0) return false;
    if (!file || file.links > 1 || file.handles.length > 0 || !(file.mode & OWNER_READS)) return false;
    if (!this.tryToLink(how === 'move' ? sys.rename : sys.link, folder, name, this.contentOf(state.current)))
      return false;
    state.kept = file.size;
    this.onGrowth(file.size);
    return true;
  }

  /** Keeps a file of any size for a short while. One that `staysIntact` is only linked, where that is possible. */
  borrow({ folder, name }: Place, { size, mode }: { size: number; mode: number }, staysIntact: boolean): Content {
    const content = this.contentOf({ blob: this.newBlob(), size, mode });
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

  /** Takes back a `link` of `adopt`, for a file that stays in the tree after all. */
  disown(state: FileState): void {
    if (state.current) this.discard(this.contentOf(state.current));
    state.kept = -1;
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
    const content = this.contentOf({ blob: this.newBlob(), size: data.length, mode });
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
