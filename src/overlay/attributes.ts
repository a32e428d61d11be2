import type { AttributeChange, Call, Handlers } from '../fuse/operations.js';
import type { Attributes } from '../fuse/wire.js';
import type { Operation } from '../ledger/record.js';
import * as sys from '../linux/files.js';
import { type Stat, statOf } from '../linux/stat.js';
import { successorOf } from './browsing.js';
import { admitChange } from './changing.js';
import type { Overlay } from './context.js';
import { dropSetId, OWN_UID, validityOf } from './entries.js';
import { isRecorded } from './mutation.js';
import { Folder, type Node } from './node.js';
import type { Opening } from './opening.js';
import { noteOtherNames } from './other-names.js';
import { admittedWriter } from './transfers.js';

const OWNER_LISTS_AND_SEARCHES = 0o500;

/** chmod, chown, truncate, utimes and extended attributes. */
export function attributeHandlers(
  overlay: Overlay,
  opening: Opening,
  transfers: Pick<Handlers, 'release'>,
): Pick<Handlers, 'setattr' | 'setxattr' | 'removexattr'> {
  const { nodes, handles, callers, gate, saves, notifier } = overlay;

  function change(call: Call, node: Node, op: Operation, apply: (fd: number) => void): Stat {
    const actor = callers.identify(call.tid, node.path);
    const mutation = admitChange(overlay, actor, op, node, call);
    const oldMode = node.mode;
    noteOtherNames(overlay, node);
    handles.pin(node.handles);
    const stat = nodes.withFd(node, (fd) => {
      // A change underneath must not hide behind this one. An open writer has looked already.
      if (node.handles.length === 0) nodes.observe(node, statOf(fd));
      apply(fd);
      return nodes.changed(node, statOf(fd));
    });
    if (stat.mode !== oldMode) modeChanged(node, oldMode);
    if (!mutation) return stat;
    gate.applied(actor, mutation);
    for (const { path, zone, unguarded } of mutation.effects.filter(isRecorded))
      saves.attributesChanged(actor, op, { path, file: node, versioned: zone === 'guarded', unguarded }, oldMode);
    return stat;
  }

  /** The backing filesystem checks permissions, so nothing that it might now refuse may be served from a cache. */
  function modeChanged(node: Node, oldMode: number): void {
    node.cached = false;
    if (!(node instanceof Folder) || OWN_UID === 0 || !((oldMode ^ node.mode) & OWNER_LISTS_AND_SEARCHES)) return;
    nodes.closeFolder(node);
    notifier.contentChanged(node.id);
    for (const name of node.children.keys()) notifier.nameChanged(node.id, name);
  }

  function truncate(call: Call, args: AttributeChange, size: number): Attributes | Promise<Attributes> {
    if (args.handle === undefined) return truncateByName(call, args, size);
    const handle = handles.get(args.handle);
    const writer = admittedWriter(overlay, handle, call);
    if (args.dropsSetId) dropSetId(overlay, handle.file, handle.fd);
    const reply = (): Attributes => ({ stat: statOf(handle.fd), validFor: validityOf(overlay, nodes.node(call.node)) });
    return writer.truncate(size, call)?.then(reply) ?? reply();
  }

  /** As an open, an `ftruncate` and a close. */
  function truncateByName(call: Call, args: AttributeChange, size: number): Attributes | Promise<Attributes> {
    const opened = opening.openUnseen(call);
    const close = (): Promise<void> => Promise.resolve(transfers.release(call, opened));
    try {
      const reply = truncate(call, { ...args, handle: opened.handle }, size);
      return Promise.resolve(reply)
        .finally(close)
        .then(({ validFor }) => ({ stat: nodes.withFd(nodes.node(call.node), statOf), validFor }));
    } catch (error) {
      close();
      throw error;
    }
  }

  function targetOf(call: Call): Node {
    const node = nodes.node(call.node);
    return (node.handles.length === 0 && successorOf(overlay, node)) || node;
  }

  return {
    setattr(call, args) {
      const { size, mode, uid, gid, atime, mtime } = args;
      if (size !== undefined) return truncate(call, args, size);
      const node = targetOf(call);
      const changesOwner = uid !== undefined || gid !== undefined || (mode === undefined && !atime && !mtime);
      const op = changesOwner ? 'chown' : mode !== undefined ? 'chmod' : 'utimes';
      const stat = change(call, node, op, (fd) => {
        if (changesOwner) sys.changeOwner(fd, uid ?? -1, gid ?? -1);
        if (mode !== undefined) sys.changeMode(fd, mode);
        if (atime || mtime) sys.changeTimes(fd, atime ?? sys.UNCHANGED, mtime ?? sys.UNCHANGED);
      });
      if (node.id !== call.node) notifier.attributesChanged(node.id);
      return { stat, validFor: node.id === call.node ? validityOf(overlay, node) : 0 };
    },

    setxattr(call, { name, value, flags }) {
      change(call, targetOf(call), 'xattr', (fd) => sys.setXattr(fd, name, value, flags));
      // An access list sets the mode too.
      notifier.attributesChanged(call.node);
    },

    removexattr(call, { name }) {
      change(call, targetOf(call), 'xattr', (fd) => sys.removeXattr(fd, name));
    },
  };
}
