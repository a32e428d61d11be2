import type { Call, Handlers } from '../fuse/operations.js';
import * as sys from '../linux/files.js';
import { Errno, SystemError } from '../linux/libc.js';
import { isFile, statOf } from '../linux/stat.js';
import { FileWriter } from '../saves/file-writer.js';
import type { HandleWriter } from '../saves/tree-file.js';
import { admitChange } from './changing.js';
import { afterDirectWrite, afterMisplacedAppend, beforeDirectWrite, readsOn } from './coherence.js';
import type { Overlay } from './context.js';
import { dropSetId } from './entries.js';
import { type Handle, openForWriting } from './handle.js';
import { noteOtherNames } from './other-names.js';

type Transfers = Pick<
  Handlers,
  'read' | 'write' | 'flush' | 'release' | 'fsync' | 'fsyncFolder' | 'fallocate' | 'lseek'
>;

const FALLOC_FL_KEEP_SIZE = 1;

/** The handle's writer, once it is sure that its session may still write and that the write can be recorded. */
export function admittedWriter(overlay: Overlay, handle: Handle, call: Call, data?: Buffer): HandleWriter {
  const { actor, writer, file } = handle;
  if (!writer) throw new SystemError(Errno.EBADF);
  if (handle.admittedAt !== actor.session.revocations) {
    const mutation = admitChange(overlay, actor, 'write', file, call);
    if (mutation) overlay.gate.applied(actor, mutation);
    handle.admittedAt = actor.session.revocations;
  } else if (writer.records && !overlay.recorder.hasRoom()) overlay.recorder.requireRoom(actor, file.path ?? '');
  if (file.path === undefined) return writer;
  overlay.stills.changing(file.path, true);
  overlay.repositories.changing(actor, file.path, call, data);
  return writer;
}

/** The requests on open handles. */
export function transferHandlers(overlay: Overlay): Transfers {
  const { nodes, handles, callers, saves, notifier } = overlay;

  /** An append handle whose file another session has replaced carries on with the new one. */
  function followPath(handle: Handle, path: string): void {
    const successor = nodes.lookUp(path);
    if (!successor || !isFile(successor.mode)) return;
    if (successor === handle.file) handle.displaced = undefined;
    else
      handle.moveTo(
        successor,
        openForWriting((access) => nodes.open(successor, access), handle.flags),
      );
  }

  function sync(fd: number, dataOnly: boolean): Promise<number> {
    return dataOnly ? sys.fdatasyncAsync(fd) : sys.fsyncAsync(fd);
  }

  return {
    read(call, { handle: id, offset, size, into }) {
      const handle = handles.get(id);
      let length: number;
      if (handle.writer instanceof FileWriter) {
        // What it notes must be what it reads, so it cannot wait for the disk in between.
        saves.reads.readThrough(handle, () => readsOn(call, handle, offset));
        length = sys.readAt(handle.fd, into, offset, size);
      } else {
        length = handle.readAt(into, offset, size, call);
        saves.reads.readOn(handle);
        if (length > 0) saves.reads.gotBytes(handle);
      }
      handle.readTo = offset + length;
      return into.subarray(0, length);
    },

    write(call, { handle: id, offset, data, flags, fromMapping, dropsSetId }) {
      const handle = handles.get(id);
      const appends = !fromMapping && (flags & sys.O_APPEND) !== 0;
      if (appends && handle.displaced) followPath(handle, handle.displaced.path);
      const isDirect = handle.reads === 'direct' && !fromMapping;
      if (isDirect) beforeDirectWrite(overlay, call, handle);
      const writer = admittedWriter(overlay, handle, call, data);
      const { file } = handle;
      // The offset of an append is the kernel's idea of the size, which may be out of date.
      if (appends) nodes.observe(file, statOf(handle.fd));
      if (dropsSetId) dropSetId(overlay, file, handle.fd);
      const at = appends ? file.size : offset;
      const misplaced = file.id !== call.node || at !== offset;
      const written = writer.write({ data, offset, appends, fromMapping }, call);
      if (misplaced) {
        notifier.contentChanged(file.id);
        file.sizeMayLag = true;
      }
      if (!isDirect) return written;
      const lagged = file.id === call.node && at > offset && typeof written === 'number';
      return afterDirectWrite(
        overlay,
        handle,
        at,
        lagged ? afterMisplacedAppend(overlay, call, handle, written) : written,
      );
    },

    flush(call, { handle }) {
      const { writer } = handles.get(handle);
      return writer?.wantsFlush ? writer.flush(callers.processOf(call.tid)) : undefined;
    },

    release(_, { handle: id }) {
      const handle = handles.get(id);
      const remove = (): void => {
        handles.remove(handle);
        noteOtherNames(overlay, handle.file);
      };
      let closing: Promise<void> | undefined;
      try {
        closing = handle.writer ? handle.writer.close() : void saves.reads.done(handle);
        return closing?.finally(remove);
      } finally {
        if (!closing) remove();
      }
    },

    async fsync(_, { handle: id, dataOnly }) {
      const handle = handles.get(id);
      handle.writer?.journalProgress();
      await sync(handle.fd, dataOnly);
    },

    async fsyncFolder(call, { dataOnly }) {
      const fd = sys.reopen(nodes.fdOf(nodes.folder(call.node)), sys.O_RDONLY);
      await sync(fd, dataOnly).finally(() => sys.close(fd));
    },

    fallocate(call, { handle: id, mode, offset, length }) {
      const handle = handles.get(id);
      const writer = admittedWriter(overlay, handle, call);
      const allocate = (): void => {
        sys.allocate(handle.fd, mode, offset, length);
        handle.changed();
      };
      const onlyReserves = mode === FALLOC_FL_KEEP_SIZE || (mode === 0 && offset + length <= handle.file.size);
      if (onlyReserves) allocate();
      else writer.alter(allocate, call);
    },

    lseek: (_, { handle, offset, whence }) => sys.seek(handles.get(handle).fd, offset, whence),
  };
}
