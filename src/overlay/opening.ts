import { Wait } from '../common/wait.js';
import { type Call, type Handlers, type Opened, OpenFlag } from '../fuse/operations.js';
import * as sys from '../linux/files.js';
import { Errno, SystemError } from '../linux/libc.js';
import { isFile, S_IFREG, statOf } from '../linux/stat.js';
import { isInGitFolder } from '../policy/names.js';
import { PlainWriter } from '../saves/plain-writer.js';
import { startsBinary } from '../saves/replacing.js';
import { sharesFile } from '../saves/tree-file.js';
import type { Actor } from '../sessions/actor.js';
import { admitChange } from './changing.js';
import { mustBypassCache, preload, withTrueSize } from './coherence.js';
import { type Overlay, pathIn } from './context.js';
import { adoptNew, dropSetId, entryFor, folderFor, newMode } from './entries.js';
import { type Handle, openForWriting } from './handle.js';
import { type Effect, isRecorded, type Mutation } from './mutation.js';
import type { Folder, Node } from './node.js';
import { OpenTargets } from './open-targets.js';
import { keepOtherNames } from './other-names.js';

const { O_ACCMODE, O_APPEND, O_CREAT, O_EXCL, O_NONBLOCK, O_RDONLY, O_TRUNC, O_WRONLY } = sys;

const writes = (flags: number): boolean => (flags & (O_ACCMODE | O_TRUNC)) !== O_RDONLY;
const operationOf = (flags: number): 'append' | 'write' =>
  (flags & (O_APPEND | O_TRUNC)) === O_APPEND ? 'append' : 'write';

export interface Opening extends Pick<Handlers, 'open' | 'create'> {
  /** For a change by name, which must not wait for another process. The kernel knows nothing of the handle. */
  openUnseen(call: Call): Opened;
}

export function openingHandlers(overlay: Overlay): Opening {
  const { nodes, handles, callers, gate, saves, repositories, notifier, features } = overlay;
  const targets = new OpenTargets(overlay, (call, node) =>
    awaitReadable(call, callers.identify(call.tid, node.path), node),
  );

  /** Queues a reader. The result is absent where its read is nothing to note. */
  function awaitReadable(call: Call, actor: Actor, node: Node): { path: string; informs: boolean } | undefined {
    const { path } = node;
    if (path === undefined || actor.process.isDaemons) return undefined;
    if (isInGitFolder(path)) return void repositories.opening(actor, path, call);
    overlay.installs.opening(actor, path);
    const informs = repositories.informs(actor);
    saves.reads.awaitReadable(actor, path, node, informs, call);
    return { path, informs };
  }

  function openToRead(call: Call, node: Node, flags: number): Opened {
    const actor = callers.identify(call.tid, node.path);
    const read = awaitReadable(call, actor, node);
    // Pages that are not cached will be asked for, so the descriptor is needed anyway.
    const keepsCache = node.cached && node.path !== undefined;
    const handle = handles.add(node, actor, flags, keepsCache ? -1 : nodes.open(node, O_RDONLY | O_NONBLOCK));
    if (read) saves.reads.note(handle, read.path, read.informs);
    if (mustBypassCache(handle)) {
      handle.reads = 'direct';
      // Dropping the pages would wait for a write that holds one, and that itself waits for this reader.
      return { handle: handle.id, flags: OpenFlag.noFlush | OpenFlag.directIo | OpenFlag.keepCache };
    }
    node.cached = node.id === call.node;
    const hasPages = keepsCache || preload(overlay, call, handle);
    return { handle: handle.id, flags: OpenFlag.noFlush | (hasPages ? OpenFlag.keepCache : 0) };
  }

  function openToWrite(call: Call, node: Node, flags: number, mayWait: boolean): Opened | Promise<Opened> {
    const actor = callers.identify(call.tid, node.path);
    if (mayWait && node.path !== undefined) overlay.installs.opening(actor, node.path);
    const mutation = admitChange(overlay, actor, operationOf(flags), node, call);
    const guarded = mutation?.effects[0]?.zone === 'guarded';
    const handle = handles.add(
      node,
      actor,
      flags,
      openForWriting((access) => nodes.open(node, access), flags),
    );
    let opening: Promise<void> | undefined;
    try {
      // An appender looks at each write.
      if (operationOf(flags) !== 'append' || (flags & O_ACCMODE) !== O_WRONLY) nodes.observe(node, statOf(handle.fd));
      if (mutation && guarded) saves.awaitWritable(actor, mutation.path, node, flags, call, mayWait);
      // On an old kernel its first write would show before it could wait for those who have just begun to read.
      if (mutation && guarded && mayWait && !features.directMapping && sharesFile(handle) && !(flags & O_APPEND))
        saves.context.queue.enter(mutation.path, node, actor, 'rewrite', call);
      if (node.otherLinks) keepOtherNames(overlay, handle);
      if (mutation && guarded) {
        const writer = saves.writerFor(handle);
        handle.writer = writer;
        opening = writer.open(mutation.path, call);
      } else {
        handle.writer = plainWriter(handle, mutation);
        if (flags & O_TRUNC) opening = handle.writer.truncate(0, call);
      }
    } catch (error) {
      abandon(handle, error);
    }
    const finish = (): Opened => {
      if (mutation) gate.applied(actor, mutation);
      return openedToWrite(handle, guarded);
    };
    return opening ? opening.then(finish, (error) => abandon(handle, error)) : finish();
  }

  function abandon(handle: Handle, error: unknown): never {
    handle.writer?.close();
    handles.remove(handle);
    throw error;
  }

  function plainWriter(handle: Handle, mutation: Mutation | undefined): PlainWriter {
    const effect = mutation?.effects[0];
    return new PlainWriter(handle, effect && isRecorded(effect) ? saves.context : undefined, effect?.unguarded);
  }

  /**
   * Direct writes arrive whole, where cached ones are split at page boundaries. A handle that also reads is direct
   * only if it appends, or if its reads must be seen: on a text file. Old kernels cannot map a direct handle.
   */
  function openedToWrite(handle: Handle, guarded: boolean): Opened {
    const { flags, file, writer } = handle;
    // A file that a save has truncated is not empty for good.
    const holdsText = (): boolean =>
      file.size > 0 ? !startsBinary(handle.fd) : saves.reads.saveOf(file)?.holdsPath === true;
    if ((flags & O_ACCMODE) === O_WRONLY) handle.reads = 'direct';
    else if (flags & O_APPEND || (guarded && holdsText())) handle.reads = features.directMapping ? 'direct' : 'watched';
    if (handle.reads === 'watched') notifier.attributesChanged(file.id);
    return {
      handle: handle.id,
      flags: (handle.reads === 'direct' ? OpenFlag.directIo : 0) | (writer?.wantsFlush ? 0 : OpenFlag.noFlush),
    };
  }

  function createFile(folder: Folder, name: string, access: number, mode: number): number {
    try {
      return sys.openAt(nodes.fdOf(folder), name, access, mode & 0o7777);
    } catch (error) {
      // It was made underneath a moment ago. Now that the table has it, the request starts again.
      const exists = error instanceof SystemError && error.errno === Errno.EEXIST;
      throw exists && nodes.look(folder, name) ? new Wait(Promise.resolve()) : error;
    }
  }

  function finishOpen(call: Call, opened: Opened, dropsSetId: boolean): Opened | Promise<Opened> {
    const handle = handles.get(opened.handle);
    const { file, writer } = handle;
    if (dropsSetId && writer) dropSetId(overlay, file, handle.fd);
    if (file.id === call.node) return withTrueSize(overlay, call, handle, opened);
    handles.redirected.add(handle);
    if (writer) notifier.contentChanged(file.id);
    handle.reads = 'direct';
    const flags = (opened.flags & ~OpenFlag.keepCache) | OpenFlag.directIo;
    return withTrueSize(overlay, call, handle, { handle: handle.id, flags });
  }

  return {
    open(call, { flags, dropsSetId }) {
      const node = targets.find(call, !writes(flags));
      const opened = writes(flags) ? openToWrite(call, node, flags, true) : openToRead(call, node, flags);
      return opened instanceof Promise
        ? opened.then((result) => finishOpen(call, result, dropsSetId))
        : finishOpen(call, opened, dropsSetId);
    },

    // `O_RDWR` neither queues nor truncates.
    openUnseen: (call) => openToWrite(call, targets.find(call, false), sys.O_RDWR, false) as Opened,

    create(call, args) {
      const { name, flags } = args;
      nodes.closeOldFolders();
      const folder = folderFor(overlay, call, name);
      const path = pathIn(folder, name);
      const actor = callers.identify(call.tid, path);
      saves.prepareCreate(actor, path);
      // The kernel has just looked, so the disk is asked only if the table knows better.
      const existing = folder.children.has(name) ? nodes.look(folder, name) : undefined;
      if (existing) {
        // The kernel's knowledge that the name is free was out of date.
        const { node } = existing;
        if (flags & O_EXCL || !isFile(node.mode)) throw new SystemError(flags & O_EXCL ? Errno.EEXIST : Errno.ESTALE);
        const reply = (opened: Opened) => ({
          entry: entryFor(overlay, folder, name, node, nodes.withFd(node, statOf)),
          opened,
        });
        const opened = writes(flags) ? openToWrite(call, node, flags, false) : openToRead(call, node, flags);
        return opened instanceof Promise ? opened.then(reply) : reply(opened);
      }

      const mode = newMode(overlay, folder, args);
      const effect: Effect = { path, kind: 'create', mode: S_IFREG | mode };
      const mutation: Mutation = { op: operationOf(flags), path, effects: [effect] };
      gate.admit(actor, mutation, call);
      const { zone, allowance } = effect;
      if (zone === 'guarded' && allowance !== 'placeholder') saves.admitCreate(actor, path, flags);
      const access = sys.O_RDWR | O_CREAT | O_EXCL | (flags & (sys.O_SYNC | sys.O_DSYNC));
      const fd = createFile(folder, name, access, mode);
      const { node, stat } = adoptNew(overlay, call, folder, name, statOf(fd), mode);
      const handle = handles.add(node, actor, flags, fd);
      gate.applied(actor, mutation);
      if (allowance === 'placeholder') {
        // Its first write has yet to pass the gate.
        handle.admittedAt = -1;
        handle.writer = zone === 'guarded' ? saves.writerFor(handle) : plainWriter(handle, mutation);
      } else if (zone === 'guarded') {
        const writer = saves.writerFor(handle);
        handle.writer = writer;
        writer.create(path);
      } else {
        const writer = plainWriter(handle, mutation);
        handle.writer = writer;
        writer.created(operationOf(flags));
      }
      const opened = openedToWrite(handle, false);
      return { entry: entryFor(overlay, folder, name, node, stat), opened };
    },
  };
}
