import { atMost } from '../common/clock.js';
import { encodeName } from '../common/names.js';
import { childPath } from '../common/paths.js';
import { Memo, Signal } from '../common/wait.js';
import { type Args, type Call, type Handlers, OpenFlag } from '../fuse/operations.js';
import type { Entry, HandleId, NodeId } from '../fuse/wire.js';
import { O_ACCMODE, O_RDONLY, O_TRUNC } from '../linux/files.js';
import { Errno, SystemError } from '../linux/libc.js';
import { S_IFDIR, S_IFLNK, S_IFREG, type Stat, statOf } from '../linux/stat.js';
import type { Actor } from '../sessions/actor.js';
import type { Overlay } from './context.js';
import { bytesIn, NO_BYTES, VIEW_BASE, type Viewer, ViewNode } from './view.js';

/** A file that git is writing into a view, which it does from start to end. */
interface Draft {
  readonly actor: Actor;
  readonly viewer: Viewer;
  readonly path: string;
  readonly closed: Signal;
  readonly chunks: Buffer[];
  size: number;
}

type Named = Pick<Handlers, 'lookup' | 'unlink' | 'create' | 'symlink'>;
type Diverted = Named & Pick<Handlers, 'getattr' | 'open' | 'mkdir' | 'rmdir' | 'rename'>;

const NO_ENTRY: Entry = { node: 0 as NodeId, stat: undefined, nameValidFor: 0, validFor: 0 };

const DRAFT_SECONDS = 0.25;
const DRAFTED = new Memo<{ value: unknown }>();

const failWith = (errno: number) => (): never => {
  throw new SystemError(errno);
};

/** Serves each caller its own view of the paths at which views differ. native-notes/protocol.md says how. */
export class ViewFiles {
  private readonly known = new Map<NodeId, ViewNode>();
  private readonly drafts = new Map<HandleId, Draft>();
  private lastHandle = 0;

  constructor(private readonly overlay: Overlay) {}

  /** Handlers for real nodes, which leave to `real` all that the caller's view has no say in. */
  diverting(real: Diverted): Diverted {
    const { views } = this.overlay;
    const named = this.named(real);
    return {
      lookup: (call, args) => (views.areActive ? named : real).lookup(call, args),
      unlink: (call, args) => (views.areActive ? named : real).unlink(call, args),
      create: (call, args) => (views.areActive ? named : real).create(call, args),
      symlink: (call, args) => (views.areActive ? named : real).symlink(call, args),
      mkdir: (call, args) => real.mkdir(this.goingOn(call), args),
      rmdir: (call, args) => real.rmdir(this.goingOn(call), args),
      rename: (call, args) => real.rename(this.goingOn(call), args),
      getattr: (call, args) => {
        if (views.areActive && args.handle === undefined) this.turnAway(call, true);
        return real.getattr(call, args);
      },
      open: (call, args) => {
        if (views.areActive) this.turnAway(call, false);
        return real.open(call, args);
      },
    };
  }

  /** Handlers for the nodes of views. Any other request for one is not permitted. */
  readonly handlers: Partial<Handlers> = {
    ...this.named({
      lookup: () => NO_ENTRY,
      unlink: failWith(Errno.ENOENT),
      create: failWith(Errno.ENOENT),
      symlink: failWith(Errno.ENOENT),
    }),
    getattr: (call) => ({ stat: this.stat(this.node(call.node)), validFor: 0 }),
    readlink: (call) => this.node(call.node).bytes.read(),
    // git lists a folder only to find files that it does not track.
    list: () => [],
    mkdir: (call, { name, mode }) => this.entry(this.add(call, name, S_IFDIR | mode, NO_BYTES).node),
    rmdir: failWith(Errno.ENOTEMPTY),
    open: (call, { flags }) => {
      const { callers, views } = this.overlay;
      const writes = (flags & (O_ACCMODE | O_TRUNC)) !== O_RDONLY;
      views.viewerOf(call.tid)?.opening(callers.identify(call.tid), this.node(call.node), writes);
      return { handle: ++this.lastHandle as HandleId, flags: OpenFlag.noFlush | OpenFlag.keepCache };
    },
    read: (call, { offset, size }) => {
      const { bytes } = this.node(call.node);
      return offset < bytes.size ? bytes.read(offset, Math.min(bytes.size, offset + size)) : NO_BYTES.read();
    },
    write: (call, { handle, offset, data }) => {
      const draft = this.drafts.get(handle);
      if (draft?.size !== offset) throw new SystemError(Errno.EINVAL);
      draft.chunks.push(Buffer.from(data));
      draft.size += data.length;
      const read = (start?: number, end?: number): Buffer => Buffer.concat(draft.chunks).subarray(start, end);
      this.node(call.node).bytes = { size: draft.size, read };
      return data.length;
    },
    flush: (call, { handle }) => {
      const [draft, node] = [this.drafts.get(handle), this.node(call.node)];
      // A filter that git starts meanwhile closes its copy of the descriptor.
      if (draft?.actor.process.pid !== this.overlay.callers.processOf(call.tid).pid) return;
      node.bytes = bytesIn(node.bytes.read());
      draft.viewer.written(draft.actor, node, call);
    },
    release: (_, { handle }) => {
      this.drafts.get(handle)?.closed.fire();
      this.drafts.delete(handle);
    },
    fsync: () => {},
    access: () => {},
    getxattr: failWith(Errno.ENODATA),
  };

  forget(id: NodeId, count: number): void {
    const node = this.known.get(id);
    if (!node) return;
    node.lookups -= count;
    if (node.lookups <= 0) this.known.delete(id);
  }

  private named(real: Named): Named {
    return {
      lookup: (call, args) => {
        const path = this.pathOf(call, args.name);
        const viewer = this.viewerAt(call, path);
        if (!viewer) this.awaitDraft(call, path);
        const found = viewer?.find(path, call);
        if (found instanceof ViewNode) return this.entry(found);
        return found === 'absent' ? NO_ENTRY : real.lookup(call, args);
      },
      unlink: (call, args) => {
        const { views, callers } = this.overlay;
        const isDone = views
          .viewerOf(this.goingOn(call).tid)
          ?.remove(callers.identify(call.tid), this.pathOf(call, args.name));
        return isDone ? undefined : real.unlink(call, args);
      },
      create: (call, args) =>
        this.staysInView(this.goingOn(call, args.name), args.name) ? this.create(call, args) : real.create(call, args),
      symlink: (call, args) =>
        this.staysInView(this.goingOn(call), args.name)
          ? this.entry(this.add(call, args.name, S_IFLNK | 0o777, bytesIn(encodeName(args.target))).node)
          : real.symlink(call, args),
    };
  }

  /** A file watcher hears of git's writes before they reach the tree, and will hear nothing more. Throws `Wait`. */
  private awaitDraft(call: Call, path: string): void {
    const { clock, callers } = this.overlay;
    for (const draft of this.drafts.values()) {
      if (draft.path !== path || callers.processOf(call.tid).isDaemons) continue;
      call.once(DRAFTED, () => atMost(clock, DRAFT_SECONDS, draft.closed.next()));
    }
  }

  private goingOn(call: Call, creating?: string): Call {
    const { views } = this.overlay;
    if (views.areActive) views.viewerOf(call.tid)?.goesOn(call, creating && this.pathOf(call, creating));
    return call;
  }

  private staysInView(call: Call, name: string): boolean {
    const path = this.pathOf(call, name);
    return call.node >= VIEW_BASE || this.viewerAt(call, path)?.keeps(path) === true;
  }

  private create(call: Call, { name, mode, umask }: Args<'create'>): ReturnType<Handlers['create']> {
    const { node, actor, viewer } = this.add(call, name, S_IFREG | (mode & ~umask), NO_BYTES);
    const handle = ++this.lastHandle as HandleId;
    this.drafts.set(handle, { actor, viewer, path: node.path, closed: new Signal(), chunks: [], size: 0 });
    return { entry: this.entry(node), opened: { handle, flags: OpenFlag.directIo } };
  }

  private add(
    call: Call,
    name: string,
    mode: number,
    bytes: ViewNode['bytes'],
  ): Pick<Draft, 'actor' | 'viewer'> & { node: ViewNode } {
    const { callers, views, clock } = this.overlay;
    const [actor, viewer] = [callers.identify(call.tid), views.viewerOf(call.tid)];
    if (!viewer) throw new SystemError(Errno.ENOENT);
    const node = new ViewNode(this.pathOf(call, name), mode, bytes, clock.now() + clock.skew());
    viewer.add(actor, node);
    return { node, actor, viewer };
  }

  /** The kernel may still have the name of the true file. `ESTALE` makes it look the name up again. */
  private turnAway(call: Call, mayBeOpen: boolean): void {
    const { nodes, callers } = this.overlay;
    const node = nodes.node(call.node);
    const { folder, name } = node.remains?.link ?? {};
    const path = node.path ?? (folder?.path === undefined ? undefined : childPath(folder.path, name ?? ''));
    const found = path === undefined ? undefined : this.viewerAt(call, path)?.find(path, call);
    if (!found) return;
    const { pid } = callers.processOf(call.tid);
    if (mayBeOpen && node.handles.some(({ actor }) => actor.process.pid === pid)) return;
    throw new SystemError(found instanceof ViewNode ? Errno.ESTALE : Errno.ENOENT);
  }

  private viewerAt(call: Call, path: string): Viewer | undefined {
    const { views } = this.overlay;
    return views.differAt(path) || views.reachBelow(path) ? views.viewerOf(call.tid) : undefined;
  }

  private pathOf(call: Call, name: string): string {
    const { path } = call.node >= VIEW_BASE ? this.node(call.node) : this.overlay.nodes.folder(call.node);
    if (path === undefined) throw new SystemError(Errno.ENOENT);
    return childPath(path, name);
  }

  private node(id: NodeId): ViewNode {
    const node = this.known.get(id);
    if (!node) throw new SystemError(Errno.ESTALE);
    return node;
  }

  /** The name is never cached. The attributes may be, as no other caller comes to this node. */
  private entry(node: ViewNode): Entry {
    node.lookups++;
    this.known.set(node.id, node);
    return { node: node.id, stat: this.stat(node), nameValidFor: 0, validFor: 1 };
  }

  private stat({ id, mode, bytes: { size }, time, looks }: ViewNode): Stat {
    const made = { seconds: Math.floor(time), nanoseconds: Math.floor((time % 1) * 1e9) };
    return {
      ...statOf(this.overlay.nodes.root.fd),
      inoLow: id % 2 ** 32,
      inoHigh: Math.floor(id / 2 ** 32),
      mode,
      nlink: 1,
      size,
      blocks: Math.ceil(size / 512),
      mtime: made,
      ctime: made,
      ...looks,
    };
  }
}
