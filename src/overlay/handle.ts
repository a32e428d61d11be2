import type { Clock, Timer } from '../common/clock.js';
import { childPath, isWithin, pathBelow } from '../common/paths.js';
import { type Attempt, Memo } from '../common/wait.js';
import type { Notifier } from '../fuse/notifier.js';
import { type HandleId, MAX_WRITE } from '../fuse/wire.js';
import type { Version } from '../knowledge/file-record.js';
import * as sys from '../linux/files.js';
import { Errno, SystemError } from '../linux/libc.js';
import { statOf } from '../linux/stat.js';
import type { HandleWriter, OpenFile } from '../saves/tree-file.js';
import type { Actor } from '../sessions/actor.js';
import type { Node } from './node.js';
import type { NodeTable } from './node-table.js';

/** Freeing or flushing more than this takes long enough to stall others, so it leaves the serving thread. */
export const SLOW_BYTES = 4 * 1024 * 1024;
/** A handle that is still open by then gets its descriptor, in case the file is replaced underneath. */
const PIN_AFTER_SECONDS = 0.05;

const FETCHED = new Memo<{ value: unknown }>();
/** A fetch only fills the page cache. The file may change meanwhile, so the reply is read afterwards. */
const DISCARDED = Buffer.allocUnsafeSlow(MAX_WRITE);

/** ext4, xfs, btrfs, tmpfs, overlayfs, zfs and f2fs: their own appends are atomic, and so safe against writers underneath. */
const APPENDS_ATOMICALLY = [0xef53, 0x58465342, 0x9123683e, 0x01021994, 0x794c7630, 0x2fc12fc1, 0xf2f52010];

/** One open file. It belongs to the session that opened it, whoever uses it later. */
export class Handle implements OpenFile {
  readonly openedAt: number;
  reads: OpenFile['reads'] = 'cached';
  version: Version | undefined;
  /** Where its last read ended. */
  readTo = 0;
  displaced: OpenFile['displaced'];
  overtaken: OpenFile['overtaken'];
  writer: HandleWriter | undefined;
  /** The session's count of revocations when it was last admitted. */
  admittedAt: number;
  private written = 0;

  /** With a `descriptor` of -1, the backing file is opened when it is first needed. A cached read never needs it. */
  constructor(
    private readonly table: HandleTable,
    readonly id: HandleId,
    public file: Node,
    readonly actor: Actor,
    readonly flags: number,
    private descriptor: number,
  ) {
    this.openedAt = table.clock.now();
    this.admittedAt = actor.session.revocations;
  }

  get isOpen(): boolean {
    return this.descriptor >= 0;
  }

  get fd(): number {
    if (this.descriptor < 0) this.descriptor = this.table.nodes.open(this.file, sys.O_RDONLY | sys.O_NONBLOCK);
    return this.descriptor;
  }

  /** Throws `Wait` while another thread fetches from the disk what is not in memory. */
  readAt(into: Buffer, offset: number, size: number, attempt: Attempt): number {
    const { fd } = this;
    const length = sys.readCachedAt(fd, into, offset, size);
    if (length === size || (length > 0 && offset + length === this.file.size)) return length;
    const { notifier } = this.table;
    if (offset + length < this.file.size && notifier.mayParkRead)
      attempt.once(FETCHED, () => notifier.parkRead(sys.readAtAsync(fd, DISCARDED, size, offset).catch(noResult)));
    return sys.readAt(fd, into, offset, size);
  }

  writeAt(data: Buffer, offset: number): number {
    try {
      this.written += data.length;
      return sys.writeAt(this.fd, data, offset);
    } finally {
      this.changed();
    }
  }

  /** Whole, or not at all. */
  append(data: Buffer): void {
    const end = this.file.size;
    try {
      const written = this.table.appendsAtomically ? sys.writeAtEnd(this.fd, data) : 0;
      if (written < data.length) sys.writeAllAt(this.fd, data.subarray(written), end + written);
    } catch (error) {
      if (statOf(this.fd).size > end) sys.truncate(this.fd, end);
      throw error;
    } finally {
      this.changed();
    }
  }

  truncateNow(size: number): void {
    sys.truncate(this.fd, size);
    this.changed();
    this.table.notifier.attributesChanged(this.file.id);
  }

  truncate(size: number): Promise<void> | undefined {
    const { file } = this;
    if (file.size - size < SLOW_BYTES) {
      sys.truncate(this.fd, size);
      return void this.changed();
    }
    file.busy = true;
    const settle = (): void => {
      file.busy = false;
      this.changed();
    };
    return sys.truncateAsync(this.fd, size).finally(settle).then(noResult);
  }

  changed(): void {
    this.file.cached = false;
    if (this.file.otherLinks) this.file.changedThrough = this;
    this.table.nodes.changed(this.file, statOf(this.fd));
  }

  changedBehindKernel(): void {
    this.file.sizeMayLag = true;
    this.changed();
    this.table.notifier.contentChanged(this.file.id);
  }

  /** Carries on with another file. */
  moveTo(file: Node, descriptor: number): void {
    this.close();
    [this.file, this.descriptor, this.displaced] = [file, descriptor, undefined];
    file.addHandle(this);
    this.table.redirected.add(this);
  }

  close(): void {
    const { descriptor, file } = this;
    const slow = this.written > SLOW_BYTES || (!file.parent && file.size > SLOW_BYTES);
    if (descriptor >= 0 && slow) sys.closeAsync(descriptor).catch(noResult);
    else if (descriptor >= 0) sys.close(descriptor);
    this.descriptor = -1;
    file.removeHandle(this);
    this.table.nodes.dropIfUnused(file);
  }
}

function noResult(): void {}

export class HandleTable {
  readonly appendsAtomically: boolean;
  /** The handles that the kernel has on another node than their file. */
  readonly redirected = new Set<Handle>();
  private readonly byId = new Map<number, Handle>();
  private lastId = 0;
  private pinning: Timer | undefined;

  constructor(
    readonly nodes: NodeTable,
    readonly notifier: Notifier,
    readonly clock: Clock,
  ) {
    this.appendsAtomically = APPENDS_ATOMICALLY.includes(sys.statFilesystem(nodes.root.fd).readUInt32LE(0));
  }

  add(file: Node, actor: Actor, flags: number, descriptor: number): Handle {
    const handle = new Handle(this, ++this.lastId as HandleId, file, actor, flags, descriptor);
    this.byId.set(handle.id, handle);
    file.addHandle(handle);
    if (descriptor < 0) this.pinning ??= this.clock.after(PIN_AFTER_SECONDS, () => this.pinAll());
    return handle;
  }

  get(id: HandleId): Handle {
    const handle = this.byId.get(id);
    if (!handle) throw new SystemError(Errno.EBADF);
    return handle;
  }

  all(): Iterable<Handle> {
    return this.byId.values();
  }

  remove(handle: Handle): void {
    this.byId.delete(handle.id);
    if (this.redirected.size > 0) this.redirected.delete(handle);
    handle.close();
  }

  /** A handle whose file was replaced goes on with the one at that path, wherever that is now. */
  folderMoved(from: string, to: string): void {
    for (const handle of this.byId.values()) {
      const { displaced } = handle;
      if (displaced && isWithin(displaced.path, from))
        handle.displaced = { ...displaced, path: childPath(to, pathBelow(from, displaced.path)) };
    }
  }

  /** Opens the backing file for handles that have not needed it yet, while it can still be opened by name. */
  pin(handles: Iterable<Handle>): void {
    for (const handle of handles) {
      try {
        handle.fd;
      } catch {
        // Its next read says so.
      }
    }
  }

  private pinAll(): void {
    this.pinning = undefined;
    this.pin(this.byId.values());
  }
}

/** Opens for writing, and for reading too where that is allowed, since the old content is copied out through it. */
export function openForWriting(open: (flags: number) => number, flags: number): number {
  const kept = flags & (sys.O_SYNC | sys.O_DSYNC);
  try {
    return open(sys.O_RDWR | kept);
  } catch (error) {
    const writeOnly = (flags & sys.O_ACCMODE) === sys.O_WRONLY;
    if (writeOnly && error instanceof SystemError && error.errno === Errno.EACCES) return open(sys.O_WRONLY | kept);
    throw error;
  }
}
