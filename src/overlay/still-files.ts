import { childPath } from '../common/paths.js';
import { type Handlers, type ListedEntry, listedSize, OpenFlag } from '../fuse/operations.js';
import type { Entry, HandleId, NodeId } from '../fuse/wire.js';
import { Errno, SystemError } from '../linux/libc.js';
import { isFolder, S_IFMT, type Stat } from '../linux/stat.js';
import type { Mutation } from './mutation.js';
import type { StillTree } from './still-tree.js';

/** The nodes of still trees are numbered between the virtual ones and those of views. */
export const STILL_BASE = 2 ** 41;

const FOR_GOOD = 24 * 3600;
const SEEK_DATA = 3;
const NO_SUCH_ATTRIBUTE = new SystemError(Errno.ENODATA);

interface Served {
  readonly tree: StillTree;
  readonly nodes: Map<string, StillNode>;
}

interface StillNode {
  readonly id: NodeId;
  readonly served: Served;
  readonly path: string;
  readonly stat: Stat;
  names?: string[];
}

/** Serves still trees, read-only, each under a name in the control folder. The kernel may cache all of them. */
export class StillFiles {
  private readonly byName = new Map<string, Served>();
  private readonly byId = new Map<NodeId, StillNode>();
  private lastId = STILL_BASE;

  constructor(private readonly forgetName: (name: string) => void) {}

  /** Returns the step that ends it. */
  add(name: string, tree: StillTree): () => void {
    const nodes = new Map<string, StillNode>();
    this.byName.set(name, { tree, nodes });
    return () => {
      this.byName.delete(name);
      for (const { id } of nodes.values()) this.byId.delete(id);
      this.forgetName(name);
      tree.close();
    };
  }

  get areServed(): boolean {
    return this.byName.size > 0;
  }

  rootEntry(name: string): Entry | undefined {
    const served = this.byName.get(name);
    return served && this.entry(served, '');
  }

  /** Call before any change to what is at the path. If it `mayWait`, it may throw `Wait`. */
  changing(path: string, mayWait: boolean): void {
    for (const { tree } of this.byName.values()) tree.keep(path, mayWait);
  }

  /** Throws `Wait`. A folder's own mode and times are not worth a copy of all that is in it. */
  admitted({ effects }: Mutation): void {
    if (!this.areServed) return;
    for (const { path, kind, mode } of effects) if (kind !== 'change' || !isFolder(mode)) this.changing(path, true);
  }

  /** Any other request is not permitted. */
  readonly handlers: Partial<Handlers> = {
    lookup: (call, { name }) => {
      const { served, path } = this.node(call.node);
      return this.entry(served, childPath(path, name));
    },
    getattr: (call) => ({ stat: this.node(call.node).stat, validFor: FOR_GOOD }),
    readlink: (call) => {
      const { served, path } = this.node(call.node);
      return served.tree.readLink(path);
    },
    list: (call, { position, size }) => this.list(this.node(call.node), Number(position), size),
    open: () => ({ handle: 1 as HandleId, flags: OpenFlag.noFlush | OpenFlag.keepCache }),
    read: (call, { offset, size, into }) => {
      const { served, path } = this.node(call.node);
      return served.tree.read(path, offset, into.subarray(0, size));
    },
    lseek: (call, { offset, whence }) => {
      const { size } = this.node(call.node).stat;
      if (offset >= size) throw new SystemError(Errno.ENXIO);
      return whence === SEEK_DATA ? offset : size;
    },
    getxattr: () => NO_SUCH_ATTRIBUTE,
    listxattr: () => Buffer.alloc(0),
    release: () => {},
    flush: () => {},
    access: () => {},
  };

  private list(folder: StillNode, position: number, size: number): ListedEntry[] {
    const { served, path } = folder;
    folder.names ??= ['.', '..', ...served.tree.list(path)];
    const entries: ListedEntry[] = [];
    for (let [at, room] = [position, size]; at < folder.names.length; at++) {
      const name = folder.names[at] as string;
      room -= listedSize(name);
      if (room < 0) break;
      const entry = at < 2 ? undefined : this.entry(served, childPath(path, name));
      const stat = entry ? entry.stat : folder.stat;
      if (!stat) continue;
      const ino = (BigInt(stat.inoHigh) << 32n) + BigInt(stat.inoLow);
      entries.push({ name, ino, device: stat.device, next: BigInt(at + 1), type: stat.mode & S_IFMT, entry });
    }
    return entries;
  }

  private entry(served: Served, path: string): Entry {
    let node = served.nodes.get(path);
    const stat = node?.stat ?? served.tree.stat(path);
    if (stat && !node) {
      node = { id: ++this.lastId as NodeId, served, path, stat: shown(stat) };
      served.nodes.set(path, node);
      this.byId.set(node.id, node);
    }
    return { node: node?.id ?? (0 as NodeId), stat: node?.stat, nameValidFor: FOR_GOOD, validFor: FOR_GOOD };
  }

  private node(id: NodeId): StillNode {
    const node = this.byId.get(id);
    if (!node) throw new SystemError(Errno.ESTALE);
    return node;
  }
}

const [OWN_UID, OWN_GID] = [process.geteuid?.(), process.getegid?.() ?? 0];

/** A user namespace knows one group, and overlayfs can change no file of another. */
function shown(stat: Stat): Stat {
  return stat.uid === OWN_UID && stat.gid !== OWN_GID ? { ...stat, gid: OWN_GID } : stat;
}
