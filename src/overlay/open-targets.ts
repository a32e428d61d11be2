import { childPath } from '../common/paths.js';
import { Memo } from '../common/wait.js';
import type { Call } from '../fuse/operations.js';
import { O_APPEND } from '../linux/files.js';
import { Errno, SystemError } from '../linux/libc.js';
import { isFile } from '../linux/stat.js';
import type { Overlay } from './context.js';
import type { Link, Node } from './node.js';

/** A thread that then finds no file never comes back. */
const MAX_SENT_BACK = 256;
/** An open must still know where it was sent back from after it has queued. */
const SENT_BACK_FROM = new Memo<Node>();

/**
 * Finds the file that an open is meant for. Its node may have lost its name since the kernel looked that up, or while
 * the open queued. `ESTALE` sends it back to look again, but works only once. After that the old node must serve.
 */
export class OpenTargets {
  /** By thread, the node that its open had come to. */
  private readonly sentBack = new Map<number, Node>();

  constructor(
    private readonly overlay: Overlay,
    private readonly awaitReadable: (call: Call, node: Node) => void,
  ) {}

  find(call: Call, reads: boolean): Node {
    const { nodes, callers, saves, notifier } = this.overlay;
    const node = nodes.node(call.node);
    const earlier = this.sentBackFrom(call);
    const { remains } = node;
    // An editor's backup is meant only if looking again leads to it. A write to it would be lost, so that rather fails.
    if (!remains && node.isSetAside && node.name.endsWith('~') && (reads ? !earlier : earlier !== node))
      throw this.sendBack(call, node);
    if (!remains) return node;
    // Those who have the old file open must go on seeing its size, and a file that was unlinked has no successor.
    const mayStandIn = remains.replacedAt !== undefined && node.handles.every(({ flags }) => flags & O_APPEND);
    // Looking again leads to the same node only through /proc or a bind mount.
    if (earlier === node && !mayStandIn) return node;

    const { folder, name } = remains.link;
    // `O_CREAT` does not reach the daemon, and the kernel will not look a third time.
    const path = folder.path === undefined ? undefined : childPath(folder.path, name);
    if (earlier && !reads && path !== undefined) saves.prepareCreate(callers.identify(call.tid, path), path);
    const successor = this.fileAt(remains.link);
    if (!earlier && (reads || !mayStandIn || !successor)) {
      // The kernel has one size for a node, and cuts copies short by it. So a reader needs the new node,
      // and is sent back only when its wait is over.
      if (reads && successor) this.awaitReadable(call, successor);
      throw this.sendBack(call, node);
    }
    if (successor?.path === undefined) throw new SystemError(Errno.ENOENT);
    if (reads && node.handles.length > 0) {
      saves.reads.noteOfReplaced(callers.identify(call.tid, successor.path), successor.path);
      return node;
    }
    remains.replacedAt = successor.path;
    notifier.attributesChanged(node.id);
    return successor;
  }

  private fileAt({ folder, name }: Link): Node | undefined {
    const node = folder.path === undefined ? undefined : this.overlay.nodes.look(folder, name)?.node;
    return node?.path !== undefined && isFile(node.mode) ? node : undefined;
  }

  private sentBackFrom(call: Call): Node | undefined {
    const node = this.sentBack.size > 0 ? this.sentBack.get(call.tid) : undefined;
    if (!node) return call.recall(SENT_BACK_FROM);
    this.sentBack.delete(call.tid);
    return call.remember(SENT_BACK_FROM, node);
  }

  private sendBack(call: Call, from: Node): SystemError {
    if (this.sentBack.size > MAX_SENT_BACK) this.sentBack.clear();
    this.sentBack.set(call.tid, from);
    return new SystemError(Errno.ESTALE);
  }
}
