import { setImmediate as yieldToRequests } from 'node:timers/promises';
import { elapsedMs } from '../common/clock.js';
import { baseName, childPath, parentPath } from '../common/paths.js';
import { Wait } from '../common/wait.js';
import * as sys from '../linux/files.js';
import { Errno, SystemError } from '../linux/libc.js';
import { isFile, isFolder, isSymlink, S_IFDIR, type Stat, type Time } from '../linux/stat.js';
import type { BackingTree } from './backing-tree.js';
import { Spool } from './spool.js';
import { type Bytes, bytesIn, NO_BYTES } from './view.js';

const SLICE_MS = 2;
const LONG_AGO: Time = { seconds: 1, nanoseconds: 0 };
/** Far from the numbers that a disk gives. */
const MADE_INODES = 2 ** 30;

/** `null` where nothing is. */
type Kept = { readonly stat: Stat; readonly bytes: Bytes } | null;

/**
 * The tree as it stood at one moment, with some files put in or left out. It is read from the backing tree, but for
 * what has been changed since, which is copied beforehand. Below a kept path there is only what has been kept too.
 */
export class StillTree {
  /** Says which of the files that were not put in are to be left out, or to look older than any source. */
  doubts: (path: string, stat: Stat) => 'gone' | 'old' | undefined = () => undefined;
  private readonly kept = new Map<string, Kept>();
  private readonly keptNames = new Map<string, Set<string>>();
  private readonly renewed = new Set<string>();
  private readonly spool: Spool;
  private copying: Generator<void, void> | undefined;

  constructor(
    private readonly tree: Pick<BackingTree, 'stat' | 'list' | 'open' | 'read'>,
    stateFolder: string,
    readonly time: Time,
    /** A file could not be copied. Reading it fails. */
    private readonly onLoss: (path: string, error: SystemError) => void,
  ) {
    this.spool = new Spool(stateFolder);
  }

  stat(path: string): Stat | undefined {
    const stat = this.isKept(path) ? this.kept.get(path)?.stat : this.tree.stat(path);
    if (stat && this.renewed.has(path)) return { ...stat, mtime: this.time, ctime: this.time };
    const doubt = stat && this.doubts(path, stat);
    return stat && doubt === 'old' ? { ...stat, mtime: LONG_AGO } : doubt ? undefined : stat;
  }

  list(folder: string): string[] {
    const names = new Set([
      ...(this.isKept(folder) ? [] : this.tree.list(folder)),
      ...(this.keptNames.get(folder) ?? []),
    ]);
    return [...names].filter((name) => this.kept.get(childPath(folder, name)) !== null);
  }

  read(path: string, offset: number, into: Buffer): Buffer {
    const { bytes } = this.kept.get(path) ?? {};
    if (!bytes)
      return into.subarray(
        0,
        sys.using(this.open(path), (fd) => sys.readAt(fd, into, offset)),
      );
    return offset < bytes.size ? bytes.read(offset, Math.min(bytes.size, offset + into.length)) : NO_BYTES.read();
  }

  readLink(path: string): Buffer {
    return this.kept.get(path)?.bytes.read() ?? this.tree.read(path) ?? NO_BYTES.read();
  }

  hide(path: string): void {
    this.set(path, null);
  }

  /** Makes the folders above it too. */
  put(path: string, mode: number, bytes: Bytes): void {
    const folder = parentPath(path);
    if (!this.stat(folder)) this.put(folder, S_IFDIR | 0o755, NO_BYTES);
    const { size } = bytes;
    const identity = { inoLow: this.kept.size + this.renewed.size, inoHigh: MADE_INODES };
    const stat = { ...(this.stat(folder) as Stat), ...identity, mode, nlink: 1, size, blocks: Math.ceil(size / 512) };
    this.set(path, { stat, bytes });
    this.renew(path);
  }

  /** Gives it the time at which the tree stood still, which is later than that of anything built before. */
  renew(path: string): void {
    this.renewed.add(path);
  }

  /** The entry is about to change, or with all below it to move. If it `mayWait`, this throws `Wait` during a long copy. */
  keep(path: string, mayWait: boolean): void {
    const sliceEnd = elapsedMs() + SLICE_MS;
    while (!this.isKept(path)) {
      this.copying ??= this.copy(path);
      if (this.copying.next().done) this.copying = undefined;
      else if (mayWait && elapsedMs() > sliceEnd) throw new Wait(yieldToRequests());
    }
  }

  close(): void {
    this.copying?.return();
    this.spool.close();
  }

  private *copy(path: string): Generator<void, void> {
    const stat = this.tree.stat(path);
    let bytes = NO_BYTES;
    if (stat && isFolder(stat.mode)) {
      for (const name of this.tree.list(path)) {
        if (!this.kept.has(childPath(path, name))) yield* this.copy(childPath(path, name));
        yield;
      }
    } else if (stat && isSymlink(stat.mode)) bytes = bytesIn(this.readLink(path));
    else if (stat && isFile(stat.mode)) bytes = yield* this.copyFile(path, stat.size);
    if (!this.kept.has(path)) this.set(path, stat ? { stat, bytes } : null);
  }

  /** Whoever changes the file must not fail for this. */
  private *copyFile(path: string, size: number): Generator<void, Bytes> {
    let fd = -1;
    try {
      fd = this.open(path);
      return yield* this.spool.copy(fd, size);
    } catch (error) {
      if (!(error instanceof SystemError)) throw error;
      this.onLoss(path, error);
      const read = (): never => {
        throw new SystemError(Errno.EIO);
      };
      return { size, read };
    } finally {
      if (fd >= 0) sys.close(fd);
    }
  }

  private open(path: string): number {
    return this.tree.open(path, sys.O_RDONLY | sys.O_NONBLOCK);
  }

  private isKept(path: string): boolean {
    return path !== '' && (this.kept.has(path) || this.isKept(parentPath(path)));
  }

  private set(path: string, kept: Kept): void {
    const folder = parentPath(path);
    this.kept.set(path, kept);
    this.keptNames.set(folder, (this.keptNames.get(folder) ?? new Set<string>()).add(baseName(path)));
  }
}
