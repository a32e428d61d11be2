import { readdirSync, rmSync } from 'node:fs';
import type { Content } from '../common/content.js';
import { blobFileName, type StateFolder } from '../common/state-folder.js';
import { Wait } from '../common/wait.js';
import * as sys from '../linux/files.js';
import { Errno, SystemError } from '../linux/libc.js';
import { statAt, statOf } from '../linux/stat.js';
import { MIB, type Settings } from '../policy/settings.js';
import type { Place } from '../saves/tree-file.js';
import { LARGE_BYTES } from './inventory.js';
import { type KeptFiles, keptFilesOf, piecesIn, readKept, sizeOfPieces, unlessGone } from './kept-files.js';
import type { Packer } from './packing.js';
import { spareBytesAt } from './space.js';

const [OWNER_READS, OWNER_WRITES] = [0o400, 0o200];
const TEMPORARY_NAME = 'next';
const COPY_OUT_BYTES = 8 * MIB;

const moveUnlessTaken: typeof sys.link = (...names) => sys.rename(...names, sys.RENAME_NOREPLACE);

/** An open descriptor of a file, or its name. */
export type Holder = number | Pick<Place, 'folder' | 'name'>;

/** The kept contents, by blob number. Only this class changes them. `kept-files.ts` has their layout. */
export class VersionStore {
  /** Blobs that no record names, and that the collector must leave. */
  readonly borrowed = new Set<number>();
  /** While a collection is being planned, the blobs that have been relied on since it began. */
  used: Set<number> | undefined;
  private folder = -1;
  /** Blob numbers count from the mount's time, so that no two mounts share one. */
  private lastBlob: number;
  private readonly packing = new Map<number, Promise<void>>();
  /** The packed blobs, with their sizes where those have been looked up. */
  private packed = new Map<number, number | undefined>();
  private readonly chunk = Buffer.allocUnsafeSlow(LARGE_BYTES);

  constructor(
    private readonly state: StateFolder,
    private readonly settings: Settings,
    mountedAt: number,
    readonly packer: Packer,
    private readonly onGrowth: (bytes: number) => void,
  ) {
    this.lastBlob = Math.round(mountedAt * 1e6);
    this.open();
  }

  /** Call again if the state folder has been made anew. */
  open(): void {
    const former = this.folder;
    this.folder = sys.openAt(sys.AT_FDCWD, this.state.versions, sys.O_PATH | sys.O_DIRECTORY);
    if (former >= 0) sys.close(former);
    this.packed = new Map(unlessGone(() => readdirSync(this.state.packed))?.map((name) => [Number(name), undefined]));
  }

  get isInPlace(): boolean {
    return statOf(this.folder).nlink > 0;
  }

  get spareBytes(): number {
    return spareBytesAt(this.folder);
  }

  /** Whether deleting in this folder must free space, which keeping would not. */
  sharesFullDisk(folder: number): boolean {
    return this.spareBytes < 0 && statOf(folder).device === statOf(this.folder).device;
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

  filesOf({ blob }: Content): KeptFiles {
    return keptFilesOf(this.state, blob);
  }

  /** Whether a content that is about to be lost whole can be kept. */
  fits(size: number): boolean {
    return this.isModest(size) || size <= this.settings.limits.keepTotalMiB * MIB;
  }

  /** Whether it is also copied where most of it will stay. */
  isModest(size: number): boolean {
    return size <= this.settings.limits.keepFileMiB * MIB;
  }

  has(content: Content): boolean {
    return content.size === 0 || this.keptBytes(content.blob) >= content.size;
  }

  /** Whether its blob has been kept at all, and so must not change any more but by growing. */
  hasAnyOf({ blob }: Content): boolean {
    return this.keptBytes(blob) >= 0;
  }

  get isPacking(): boolean {
    return this.packing.size > 0;
  }

  /** Throws `Wait` while another thread is reading the content out of its file. */
  awaitPacked(content: Content | undefined): void {
    const underWay = content && this.packing.get(content.blob);
    if (underWay) throw new Wait(underWay);
  }

  /** Copies a content out of the file that holds it, unless it is kept already. Throws `Wait` for a large one. */
  keep(content: Content | undefined, holder: Holder, mayChange = false): void {
    if (!content || content.size === 0 || !this.fits(content.size)) return;
    this.awaitPacked(content);
    const from = Math.max(0, this.keptBytes(content.blob));
    if (from >= content.size) return;
    const copy = (fd: number): void => {
      if (content.size - from <= LARGE_BYTES && !this.packed.has(content.blob))
        return void this.copyIn(content, fd, from);
      throw new Wait(this.pack(content, sys.reopen(fd, sys.O_RDONLY), mayChange));
    };
    if (typeof holder === 'number') copy(holder);
    else sys.using(sys.openAt(holder.folder, holder.name, sys.O_RDONLY | sys.O_NONBLOCK), copy);
  }

  /**
   * Keeps a file that is about to lose its name without copying it: `move` also takes the name away. Says whether
   * that worked. It does not where some of it is kept already, where it may still be written, or across filesystems.
   */
  adopt(content: Content, { folder, name, file }: Place, how: 'move' | 'link'): boolean {
    if (!this.fits(content.size) || this.packing.has(content.blob) || this.packed.has(content.blob)) return false;
    if (!file || file.links > 1 || file.handles.length > 0 || !(file.mode & OWNER_READS)) return false;
    if (!this.tryToLink(how === 'move' ? moveUnlessTaken : sys.link, folder, name, content)) return false;
    this.used?.add(content.blob);
    this.onGrowth(file.size);
    return true;
  }

  /** Keeps a file of any size for a short while. One that `staysIntact` is only linked, where that is possible. */
  borrow({ folder, name }: Place, { size, mode }: { size: number; mode: number }, staysIntact: boolean): Content {
    const content = this.newContent({ size, mode });
    this.borrowed.add(content.blob);
    if (staysIntact && this.tryToLink(sys.link, folder, name, content)) return content;
    sys.using(sys.openAt(folder, name, sys.O_RDONLY), (fd) => {
      this.fillBlob(content, 0, (blob) => this.copy(fd, blob, 0, size));
    });
    return content;
  }

  discard({ blob }: Pick<Content, 'blob'>): Promise<unknown> | undefined {
    this.borrowed.delete(blob);
    if (this.packed.delete(blob)) rmSync(keptFilesOf(this.state, blob).list, { force: true });
    return this.removePlainFile(blob);
  }

  /** Keeps what the open file holds, as this content. */
  copyIn(content: Content, fd: number, from = 0): void {
    if (!this.fits(content.size)) return;
    this.fillBlob(content, from, (blob) => this.copy(fd, blob, from, content.size));
    this.onGrowth(content.size - from);
  }

  /** Writes bytes into a blob. */
  write(content: Content, data: Buffer, offset = 0): void {
    this.fillBlob(content, offset, (blob) => sys.writeAllAt(blob, data, offset));
    this.onGrowth(data.length);
  }

  keepBytes(data: Buffer, mode: number): Content {
    const content = this.newContent({ size: data.length, mode });
    this.write(content, data);
    return content;
  }

  read(content: Content, start = 0, end = content.size): Buffer {
    const bytes = readKept(this.filesOf(content), end, start);
    if (!bytes) throw new SystemError(Errno.ENOENT);
    return bytes;
  }

  /** Whether the content has these bytes at this offset. */
  holds(content: Content, data: Buffer, offset: number): boolean {
    return offset + data.length <= content.size && this.read(content, offset, offset + data.length).equals(data);
  }

  /** Makes the open file hold exactly this content. */
  copyOut(content: Content, fd: number): void {
    for (let at = 0; at < content.size; at += COPY_OUT_BYTES)
      sys.writeAllAt(fd, this.read(content, at, Math.min(content.size, at + COPY_OUT_BYTES)), at);
    sys.truncate(fd, content.size);
  }

  /** Makes two equal blobs one file, unless either has grown since they were compared. */
  share(blob: number, twin: number, size: number): void {
    const [name, twinName] = [blobFileName(blob), blobFileName(twin)];
    if ([name, twinName].some((each) => statAt(this.folder, each)?.size !== size)) return;
    this.replaceFile(name, () => sys.link(this.folder, twinName, this.folder, TEMPORARY_NAME));
  }

  /** Packs a large plain file, if the disk has room for both. */
  async compact(blob: number): Promise<void> {
    const size = statAt(this.folder, blobFileName(blob))?.size ?? 0;
    if (size <= LARGE_BYTES || size > this.spareBytes || this.packing.has(blob) || this.borrowed.has(blob)) return;
    if (this.packedBytes(blob) >= size) await this.removePlainFile(blob);
    else await this.pack({ blob, size }, sys.openAt(this.folder, blobFileName(blob), sys.O_RDONLY), false);
  }

  private keptBytes(blob: number): number {
    this.used?.add(blob);
    return Math.max(statAt(this.folder, blobFileName(blob))?.size ?? -1, this.packedBytes(blob));
  }

  private packedBytes(blob: number): number {
    if (!this.packed.has(blob)) return -1;
    const size = this.packed.get(blob) ?? sizeOfPieces(piecesIn(keptFilesOf(this.state, blob).list));
    this.packed.set(blob, size);
    return size;
  }

  /** It closes `source`. */
  private pack({ blob, size }: Omit<Content, 'mode'>, source: number, mayChange: boolean): Promise<void> {
    const job = this.packer
      .pack({ source, size, list: keptFilesOf(this.state, blob).list, mayChange })
      .then(({ added, error }) => {
        if (error) throw new SystemError(Errno[error as keyof typeof Errno] ?? Errno.EIO);
        if (added === undefined) return;
        this.packed.set(blob, size);
        this.used?.add(blob);
        if ((statAt(this.folder, blobFileName(blob))?.size ?? 0) <= size) this.removePlainFile(blob);
        this.onGrowth(added);
      })
      .finally(() => {
        this.packing.delete(blob);
        sys.closeAsync(source).catch(() => {});
      });
    this.packing.set(blob, job);
    return job;
  }

  /** Freeing a large file takes long, and is done by its last close. */
  private removePlainFile(blob: number): Promise<unknown> | undefined {
    const name = blobFileName(blob);
    const size = statAt(this.folder, name)?.size;
    if (size === undefined) return undefined;
    const fd = size > LARGE_BYTES ? sys.openAt(this.folder, name, sys.O_PATH) : -1;
    sys.unlink(this.folder, name);
    return fd < 0 ? undefined : sys.closeAsync(fd).catch(() => {});
  }

  private tryToLink(how: typeof sys.link, folder: number, name: string, content: Content): boolean {
    try {
      how(folder, name, this.folder, blobFileName(content.blob));
      return true;
    } catch {
      return false;
    }
  }

  /** Adds to a blob's first `from` bytes. What fails gives its space back, or it would take the last of a full disk. */
  private fillBlob(content: Content, from: number, fill: (fd: number) => void): void {
    const name = blobFileName(content.blob);
    this.used?.add(content.blob);
    const stat = statAt(this.folder, name);
    const size = stat?.size ?? 0;
    if (size >= from && (!stat || (stat.nlink === 1 && stat.mode & OWNER_WRITES))) {
      sys.using(sys.openAt(this.folder, name, sys.O_WRONLY | sys.O_CREAT, 0o600), (blob) => {
        try {
          fill(blob);
        } catch (error) {
          if (size > 0) sys.truncate(blob, size);
          else this.removePlainFile(content.blob);
          throw error;
        }
      });
      return;
    }
    // It is shared, packed or read-only, and needs a plain file of its own to grow in.
    this.replaceFile(name, () =>
      sys.using(sys.openAt(this.folder, TEMPORARY_NAME, sys.O_WRONLY | sys.O_CREAT, 0o600), (blob) => {
        this.copyOut({ ...content, size: Math.max(from, this.keptBytes(content.blob)) }, blob);
        fill(blob);
      }),
    );
  }

  private replaceFile(name: string, makeTemporary: () => void): void {
    const discard = (): unknown => statAt(this.folder, TEMPORARY_NAME) && sys.unlink(this.folder, TEMPORARY_NAME);
    discard();
    try {
      makeTemporary();
      sys.rename(this.folder, TEMPORARY_NAME, this.folder, name);
    } finally {
      discard();
    }
  }

  private copy(source: number, target: number, from: number, to: number): void {
    for (let at = from, length = 1; at < to && length > 0; at += length) {
      length = sys.readAt(source, this.chunk, at, Math.min(this.chunk.length, to - at));
      sys.writeAllAt(target, this.chunk.subarray(0, length), at);
    }
  }
}
