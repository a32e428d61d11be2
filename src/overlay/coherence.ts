import { Memo } from '../common/wait.js';
import { type Call, type Opened, OpenFlag } from '../fuse/operations.js';
import { O_ACCMODE, O_APPEND, O_RDWR, O_WRONLY, readAt } from '../linux/files.js';
import { isPastStart } from '../linux/processes.js';
import type { Overlay } from './context.js';
import type { Handle } from './handle.js';

// Keeps the kernel's size and pages of an open file true, on every kernel. native-notes/protocol.md has the reasons.

const DROPPED = new Memo<{ value: unknown }>();

const isAppending = ({ flags }: Handle): boolean => (flags & O_APPEND) !== 0;
const mayHavePages = ({ flags }: Handle): boolean => (flags & O_ACCMODE) !== O_WRONLY;
const mayDirtyPages = ({ flags }: Handle): boolean => (flags & O_ACCMODE) === O_RDWR;

function othersOf(handle: Handle, test: (other: Handle) => boolean): boolean {
  const { handles } = handle.file;
  return handles.length > 1 && handles.some((other) => other !== handle && test(other));
}

/** Answers an open once the kernel's size has caught up. It would cut reads and copies short without asking. */
export function withTrueSize(overlay: Overlay, call: Call, handle: Handle, opened: Opened): Opened | Promise<Opened> {
  const { file } = handle;
  if (!mayHavePages(handle)) return opened;
  // The kernel takes note of an append only once its writer has woken up.
  if (othersOf(handle, isAppending)) overlay.notifier.attributesChanged(call.node);
  const mayLag = file.sizeMayLag || file.id !== call.node || file.path === undefined;
  const raising = mayLag ? raiseSize(overlay, call, handle) : undefined;
  return raising?.then(() => ({ ...opened, flags: opened.flags & ~OpenFlag.keepCache })) ?? opened;
}

/** Spares the first reader of a small file its `READ`, and the `GETATTR` that follows one. Says whether it did. */
export function preload({ notifier, features, handles }: Overlay, call: Call, handle: Handle): boolean {
  const { file } = handle;
  const isAlone = file.id === call.node && file.handles.length === 1 && handles.redirected.size === 0;
  const isPlain = !file.sizeMayLag && !file.busy && file.path !== undefined;
  return features.clearsStoredPages && isAlone && isPlain && notifier.preload(file.id, handle.fd, file.size);
}

/** Stores the file's last byte in the kernel's cache. That could undo a mapping's change, so not where there may be one. */
function raiseSize({ notifier }: Overlay, call: Call, handle: Handle): Promise<void> | undefined {
  const { file } = handle;
  const { size } = file;
  if (size === 0 || othersOf(handle, mayDirtyPages)) return undefined;
  const raise = async (): Promise<void> => {
    // A larger size would show other readers the zeros at the end of their last page.
    if (othersOf(handle, mayHavePages)) await notifier.dropPages(call.node);
    const last = Buffer.alloc(1);
    if (readAt(handle.fd, last, size - 1) === 1) await notifier.store(call.node, size - 1, last);
    notifier.attributesChanged(call.node);
    if (file.id === call.node && file.size === size) file.sizeMayLag = false;
  };
  // It fails for a file that may only be written.
  return raise().catch(() => {});
}

/** The kernel adds an append to the size that it has. If that lagged, readers would be cut off in the middle of a line. */
export function afterMisplacedAppend(
  overlay: Overlay,
  call: Call,
  handle: Handle,
  written: number,
): number | Promise<number> {
  return raiseSize(overlay, call, handle)?.then(() => written) ?? written;
}

/**
 * A `watched` handle's write is in the cache before the daemon hears of it, so other sessions must read past the cache
 * for as long as one is open.
 */
export function mustBypassCache(reader: Handle): boolean {
  const isAhead = (other: Handle): boolean =>
    other.reads === 'watched' && !isAppending(other) && other.actor.session !== reader.actor.session;
  return othersOf(reader, isAhead);
}

/** Before Linux 6.6, a page that a mapping has dirtied would later be written back over this write. Throws `Wait`. */
export function beforeDirectWrite({ notifier, features }: Overlay, call: Call, handle: Handle): void {
  if (!features.directMapping && othersOf(handle, mayDirtyPages))
    call.once(DROPPED, () => notifier.dropPages(handle.file.id));
}

/** Old kernels leave the cached pages as they are, and some newer ones drop them only before the write. */
export function afterDirectWrite(
  { notifier }: Overlay,
  handle: Handle,
  offset: number,
  written: number | Promise<number>,
): number | Promise<number> {
  if (!othersOf(handle, mayHavePages)) return written;
  return Promise.resolve(written).then((length) =>
    notifier.dropPages(handle.file.id, offset, length).then(() => length),
  );
}

/** A `watched` handle asks for the size before each read. This makes the read itself reach the daemon. Throws `Wait`. */
export function beforeWatchedRead({ notifier, saves }: Overlay, call: Call, handle: Handle): void {
  const { file } = handle;
  // No READ is sent for an empty file, and the end of a save may yet change the size.
  if (file.size === 0 || saves.reads.saveOf(file)) saves.reads.readThrough(handle, () => readsOn(call, handle));
  if (file.size > 0) call.once(DROPPED, () => notifier.dropPages(file.id));
}

/** Whether a read goes on from an earlier one. One through the cache is for whole pages, so its offset does not tell. */
export function readsOn(call: Call, handle: Handle, offset = 0): boolean {
  if (handle.reads !== 'watched') return offset > 0 && offset === handle.readTo;
  return handle.readTo > 0 && isPastStart(call.tid, handle.file.inode);
}
