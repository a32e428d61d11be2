import { type NodeId, ROOT_ID } from '../fuse/wire.js';
import * as sys from '../linux/files.js';
import { Errno, SystemError } from '../linux/libc.js';
import { isFolder, S_IFMT, type Stat, statAt, statOf } from '../linux/stat.js';
import { Folder, inodeOf, Node } from './node.js';

const MAX_OPEN_FOLDERS = 256;

export interface NodeEvents {
  folderOpened(folder: Folder): void;
  /** Unless it was `removed` here, it may live on elsewhere. */
  folderGone(folder: Folder, removed: boolean): void;
  /** The entry is not as the daemon left it. `node` is what the daemon knew under that name. */
  differs(folder: Folder, name: string, node: Node, stat: Stat | undefined): void;
  /** The daemon has changed the entry itself. */
  touched(folder: Folder, name: string): void;
  isTouched(folder: Folder, name: string): boolean;
}

/**
 * The nodes, and the one way to the backing tree: from the root's descriptor, a name at a time, following no link.
 * A path could lead back into the mount, where the daemon would wait for itself.
 */
export class NodeTable {
  readonly root: Folder;
  events!: NodeEvents;
  /** An id is used again once the kernel has forgotten it. */
  private readonly byId: (Node | undefined)[] = [undefined];
  private readonly freeIds: NodeId[] = [];
  /** Only files with several links, by device and inode. */
  private readonly linked = new Map<string, Node>();
  private readonly linkedKeys = new WeakMap<Node, string>();
  /** In the order of opening. */
  private readonly openFolders = new Set<Folder>();

  constructor(rootFd: number) {
    this.root = Folder.root(ROOT_ID, statOf(rootFd), rootFd);
    this.byId[ROOT_ID] = this.root;
  }

  node(id: NodeId): Node {
    const node = this.byId[id];
    if (!node) throw new SystemError(Errno.ESTALE);
    return node;
  }

  folder(id: NodeId): Folder {
    const node = this.node(id);
    if (!(node instanceof Folder)) throw new SystemError(Errno.ENOTDIR);
    return node;
  }

  /** The folder's descriptor. It stays open until the request returns or waits. */
  fdOf(folder: Folder): number {
    if (folder.fd >= 0) return folder.fd;
    if (!folder.parent) throw new SystemError(Errno.ENOENT);
    const parent = this.fdOf(folder.parent);
    try {
      folder.fd = sys.openAt(parent, folder.name, sys.O_RDONLY | sys.O_DIRECTORY);
    } catch (error) {
      if (!(error instanceof SystemError) || error.errno !== Errno.EACCES) throw error;
      folder.fd = sys.openAt(parent, folder.name, sys.O_PATH | sys.O_DIRECTORY);
    }
    if (this.openFolders.add(folder).size === MAX_OPEN_FOLDERS) queueMicrotask(() => this.closeOldFolders());
    if (folder.watch < 0) this.events.folderOpened(folder);
    return folder.fd;
  }

  /** Call only where no descriptor from `fdOf` is in use. */
  closeOldFolders(): void {
    if (this.openFolders.size < MAX_OPEN_FOLDERS) return;
    for (const folder of [...this.openFolders].slice(0, -MAX_OPEN_FOLDERS / 2)) this.closeFolder(folder);
  }

  closeFolder(folder: Folder, close: (fd: number) => unknown = sys.close): void {
    if (!this.openFolders.delete(folder)) return;
    close(folder.fd);
    folder.fd = -1;
  }

  /** Runs `use` with a descriptor of the node itself, which may be good only for its attributes. */
  withFd<T>(node: Node, use: (fd: number) => T): T {
    const open = node instanceof Folder ? node.fd : (node.handles.find((handle) => handle.isOpen)?.fd ?? -1);
    return open >= 0 ? use(open) : sys.using(this.open(node, sys.O_PATH), use);
  }

  open(node: Node, flags: number): number {
    if (node.parent) return sys.openAt(this.fdOf(node.parent), node.name, flags);
    const other = node.handles.find((handle) => handle.isOpen);
    if (!other) throw new SystemError(Errno.ENOENT);
    return sys.reopen(other.fd, flags);
  }

  /** Looks at the entry on disk, and brings the table in line with it. */
  look(folder: Folder, name: string): { node: Node; stat: Stat } | undefined {
    const stat = statAt(this.fdOf(folder), name);
    const known = folder.children.get(name);
    if (known && stat && known.inode === inodeOf(stat) && (known.mode & S_IFMT) === (stat.mode & S_IFMT)) {
      this.observe(known, stat);
      return { node: known, stat };
    }
    if (known) {
      this.detach(known, folder, name, undefined, stat !== undefined);
      this.events.differs(folder, name, known, stat);
    }
    return stat && { node: this.attach(folder, name, stat), stat };
  }

  /** The same by path, through real folders only. */
  lookUp(path: string): Node | undefined {
    let node: Node | undefined = this.root;
    for (const name of path === '' ? [] : path.split('/')) {
      if (!(node instanceof Folder)) return undefined;
      const known: Node | undefined = node.children.get(name);
      node = known instanceof Folder ? known : this.look(node, name)?.node;
    }
    return node;
  }

  /** Compares a fresh `stat` of the node with what was last seen. */
  observe(node: Node, stat: Stat): void {
    if (node.busy) return;
    if (node.parent && !(node instanceof Folder) && node.differenceTo(stat)) {
      this.events.differs(node.parent, node.name, node, stat);
    }
    node.remember(stat);
  }

  /** The daemon has changed the node, which now looks like this. */
  changed(node: Node, stat: Stat): Stat {
    node.remember(stat);
    if (node.parent) this.events.touched(node.parent, node.name);
    // inotify reports some changes to an unlinked file under the name that it had.
    else if (node.remains) this.events.touched(node.remains.link.folder, node.remains.link.name);
    if (node.otherLinks) for (const { folder, name } of node.otherLinks) this.events.touched(folder, name);
    return stat;
  }

  /** Enters a name that the table does not have. `known` is the node that it is a new link to. */
  attach(folder: Folder, name: string, stat: Stat, known?: Node): Node {
    const key = stat.nlink > 1 && !isFolder(stat.mode) ? `${stat.device}:${stat.inoHigh}:${stat.inoLow}` : undefined;
    const node = known ?? (key === undefined ? undefined : this.linked.get(key)) ?? this.create(stat);
    if (key !== undefined) {
      this.linked.set(key, node);
      this.linkedKeys.set(node, key);
    }
    node.remember(stat);
    this.addLink(node, folder, name);
    return node;
  }

  private create(stat: Stat): Node {
    const id = this.freeIds.pop() ?? (this.byId.length as NodeId);
    const node = isFolder(stat.mode) ? new Folder(id, stat) : new Node(id, stat);
    this.byId[id] = node;
    return node;
  }

  addLink(node: Node, folder: Folder, name: string): void {
    folder.children.set(name, node);
    node.remains = undefined;
    if (node.parent) node.otherLinks = [...(node.otherLinks ?? []), { folder, name }];
    else [node.parent, node.name] = [folder, name];
  }

  removeLink(node: Node, folder: Folder, name: string): void {
    folder.children.delete(name);
    if (node.otherLinks) {
      const [first, ...others] = node.allLinks.filter((link) => link.folder !== folder || link.name !== name);
      [node.parent, node.name] = [first?.folder, first?.name ?? ''];
      node.otherLinks = others.length > 0 ? others : undefined;
    } else node.parent = undefined;
    node.forgetPath();
  }

  /** The node has lost this name. `stat` is how it looked just before. */
  detach(node: Node, folder: Folder, name: string, stat: Stat | undefined, replaced: boolean): void {
    const path = replaced && !node.otherLinks ? node.path : undefined;
    this.removeLink(node, folder, name);
    if (node.parent) return;
    node.remains = { stat, link: { folder, name }, replacedAt: path };
    // While it has links that the table has not met, the inode lives on, and one of them may bring the node back.
    if (!stat || stat.nlink <= 1) this.unkey(node);
    if (node instanceof Folder) {
      for (const [childName, child] of node.children) this.detach(child, node, childName, undefined, false);
      // The last close frees a removed folder and ends its watch, and nobody needs to wait for that.
      this.events.folderGone(node, stat !== undefined);
      this.closeFolder(node, (fd) => sys.closeAsync(fd).catch(() => {}));
    }
    this.dropIfUnused(node);
  }

  forget(id: NodeId, count: number): void {
    const node = this.byId[id];
    if (!node) return;
    node.lookups -= count;
    this.dropIfUnused(node);
  }

  /** A folder stays for as long as it has a name, since it is being watched. So does a file whose own event is still to come. */
  dropIfUnused(node: Node): void {
    if (node.lookups > 0 || node.handles.length > 0 || node === this.root || this.byId[node.id] !== node) return;
    if (node.parent && (node instanceof Folder || this.events.isTouched(node.parent, node.name))) return;
    for (const { folder, name } of node.allLinks) this.removeLink(node, folder, name);
    this.byId[node.id] = undefined;
    this.freeIds.push(node.id);
    this.unkey(node);
  }

  private unkey(node: Node): void {
    const key = this.linked.size > 0 ? this.linkedKeys.get(node) : undefined;
    if (key !== undefined && this.linked.get(key) === node) this.linked.delete(key);
  }
}
