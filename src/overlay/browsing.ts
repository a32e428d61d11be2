import { elapsedMs } from '../common/clock.js';
import { Wait } from '../common/wait.js';
import { type Handlers, type ListedEntry, listedSize } from '../fuse/operations.js';
import type { Attributes } from '../fuse/wire.js';
import * as sys from '../linux/files.js';
import { Errno, SystemError } from '../linux/libc.js';
import { isFile, type Stat, statOf } from '../linux/stat.js';
import { isInGitFolder } from '../policy/names.js';
import { beforeWatchedRead } from './coherence.js';
import type { Overlay } from './context.js';
import { differsByCaller, entryFor, folderFor, isUnlisted, missingEntry, validityOf } from './entries.js';
import { Folder, type Node } from './node.js';
import { VIRTUAL_BASE } from './virtual-files.js';

type Browsing = Pick<
  Handlers,
  'lookup' | 'getattr' | 'readlink' | 'list' | 'statfs' | 'access' | 'getxattr' | 'listxattr'
>;

/** An entry takes at least a fifth as much room from `getdents` as in our reply. */
const LISTING_RATIO = 4;
const LONGEST_DIRENT = 280;
const RELISTING_MS = 5;
const NO_SUCH_ATTRIBUTE = new SystemError(Errno.ENODATA);

/** The file that took a replaced node's place. A request may have been on its way to the old one. */
export function successorOf({ nodes }: Overlay, node: Node): Node | undefined {
  const path = node.remains?.replacedAt;
  const successor = path === undefined ? undefined : nodes.lookUp(path);
  return successor && isFile(node.mode) && isFile(successor.mode) ? successor : undefined;
}

/** The requests that change nothing and open nothing. */
export function browsingHandlers(overlay: Overlay): Browsing {
  const { nodes, handles, saves } = overlay;

  let lastListed: { folder: Folder; position: bigint; time: number } | undefined;

  function statNode(node: Node): Stat {
    const fd = node instanceof Folder ? node.fd : (node.handles.find((handle) => handle.isOpen)?.fd ?? -1);
    if (fd >= 0) {
      const stat = statOf(fd);
      nodes.observe(node, stat);
      return stat;
    }
    const found = node.parent && nodes.look(node.parent, node.name);
    if (found?.node === node) return found.stat;
    if (node.parent) return statNode(node);
    const successor = successorOf(overlay, node);
    if (successor) return statNode(successor);
    const stat = node.remains?.stat;
    if (!stat) throw new SystemError(Errno.ESTALE);
    return { ...stat, nlink: node instanceof Folder ? 0 : stat.nlink - 1 };
  }

  function attributesOf(node: Node): Attributes {
    // The size is about to change if the save that has just been closed is merged.
    const save = saves.reads.saveOf(node);
    if (save?.judging) throw new Wait(save.judging);
    // A read of a truncated file sends no READ. While the size is not cached, it shows by asking for that.
    return { stat: statNode(node), validFor: save?.readers ? 0 : validityOf(overlay, node) };
  }

  function listed(folder: Folder, found: sys.FolderEntry, looks: boolean): ListedEntry {
    const { name, ino, next, type } = found;
    const differs = differsByCaller(overlay, folder, name);
    const isUntyped = differs && !isInGitFolder(folder.path ?? '');
    if (!isUntyped) folder.untyped?.delete(name);
    let looked: { node: Node; stat: Stat } | undefined;
    try {
      if (looks && !sys.isDotEntry(name) && !differs) looked = nodes.look(folder, name);
    } catch (error) {
      // A folder may be readable and not searchable.
      if (!(error instanceof SystemError)) throw error;
    }
    return {
      name,
      ino,
      device: folder.device,
      next,
      type: isUntyped ? 0 : type,
      entry: looked && entryFor(overlay, folder, name, looked.node, looked.stat),
    };
  }

  function readFolder(folder: Folder, position: bigint, size: number): sys.FolderEntry[] {
    try {
      return sys.readFolder(nodes.fdOf(folder), position, size / LISTING_RATIO + LONGEST_DIRENT);
    } catch (error) {
      throw error instanceof SystemError && error.errno === Errno.EBADF ? new SystemError(Errno.EACCES) : error;
    }
  }

  return {
    lookup(call, { name }) {
      nodes.closeOldFolders();
      const folder = folderFor(overlay, call, name);
      const found = nodes.look(folder, name);
      return found ? entryFor(overlay, folder, name, found.node, found.stat) : missingEntry(overlay, folder, name);
    },

    getattr(call, { handle }) {
      const node = nodes.node(call.node);
      const reader = handle === undefined ? undefined : handles.get(handle);
      if (reader?.reads === 'watched') beforeWatchedRead(overlay, call, reader);
      const file = reader?.file ?? node;
      const attributes = file === node ? attributesOf(node) : { stat: statNode(file), validFor: 0 };
      if (reader) saves.reads.readOn(reader);
      return attributes;
    },

    readlink(call) {
      const { parent, name } = nodes.node(call.node);
      if (!parent) throw new SystemError(Errno.ESTALE);
      return sys.readLink(nodes.fdOf(parent), name);
    },

    list(call, { position, size }) {
      nodes.closeOldFolders();
      const folder = nodes.folder(call.node);
      const entries: ListedEntry[] = [];
      if (folder.path === undefined) return entries;
      // `rm -r` peeks into a folder and then lists it. The kernel has the entries from the first time.
      const time = elapsedMs();
      const repeats =
        lastListed?.folder === folder && lastListed.position === position && time - lastListed.time < RELISTING_MS;
      lastListed = { folder, position, time };
      let room = size;
      for (const found of readFolder(folder, position, size)) {
        if (isUnlisted(overlay, folder, found.name)) continue;
        room -= listedSize(found.name);
        if (room < 0) break;
        entries.push(listed(folder, found, !repeats));
      }
      return entries;
    },

    statfs(call) {
      const node = call.node < VIRTUAL_BASE ? nodes.node(call.node) : nodes.root;
      return nodes.withFd(node.path === undefined ? nodes.root : node, sys.statFilesystem);
    },

    access(call, { mask }) {
      const node = nodes.node(call.node);
      nodes.withFd(successorOf(overlay, node) ?? node, (fd) => sys.checkAccess(fd, mask));
    },

    getxattr(call, { name, size }) {
      const value = nodes.withFd(nodes.node(call.node), (fd) => sys.getXattr(fd, name));
      return value ? fitting(value, size) : NO_SUCH_ATTRIBUTE;
    },

    listxattr: (call, { size }) => fitting(nodes.withFd(nodes.node(call.node), sys.listXattrs), size),
  };
}

function fitting(value: Buffer, size: number): Buffer {
  if (size > 0 && value.length > size) throw new SystemError(Errno.ERANGE);
  return value;
}
