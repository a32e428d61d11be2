import type { Content } from '../common/content.js';
import { decodeName } from '../common/names.js';
import { baseName, childPath, parentPath, pathBelow } from '../common/paths.js';
import type { Notifier } from '../fuse/notifier.js';
import * as sys from '../linux/files.js';
import { Errno, SystemError } from '../linux/libc.js';
import { isFile, isFolder, isSymlink, type Stat, statAt, statOf, type Time } from '../linux/stat.js';
import type { OpenFile, Place, TreeAccess } from '../saves/tree-file.js';
import type { Actor } from '../sessions/actor.js';
import type { VersionStore } from '../store/store.js';
import { OWN_UID } from './entries.js';
import type { HandleTable } from './handle.js';
import { Folder } from './node.js';
import type { NodeTable } from './node-table.js';
import { walk } from './walk.js';

const TEMPORARY_NAME = '.writefence-restoring';

export interface Ownership {
  readonly uid: number;
  readonly gid: number;
  readonly mtime?: Time;
}

/** The backing tree by path, for what the daemon reads and changes on its own account. It keeps the kernel informed. */
export class BackingTree implements TreeAccess {
  constructor(
    private readonly nodes: NodeTable,
    private readonly handles: HandleTable,
    private readonly notifier: Notifier,
    private readonly store: VersionStore,
    private readonly changing: (path: string) => void,
  ) {}

  /** A path by which the daemon's children reach the entry without passing through the mount. */
  outsidePath(path: string): string {
    return `/proc/${process.pid}/fd/${this.nodes.root.fd}/${path}`;
  }

  stat(path: string): Stat | undefined {
    if (path === '') return statOf(this.nodes.root.fd);
    return this.ifThere(path, (folder, name) => statAt(folder, name));
  }

  /** A regular file's first `limit` bytes, or a link's target. */
  read(path: string, limit = 1024 * 1024): Buffer | undefined {
    return this.ifThere(path, (folder, name) => {
      const stat = statAt(folder, name);
      if (stat && isSymlink(stat.mode)) return sys.readLink(folder, name);
      if (!stat || !isFile(stat.mode)) return undefined;
      return sys.using(sys.openAt(folder, name, sys.O_RDONLY), (fd) => sys.readStart(fd, Math.min(limit, stat.size)));
    });
  }

  /** Zeros stand for what the file lacks. */
  readPart(path: string, start: number, end: number): Buffer {
    const part = Buffer.alloc(end - start);
    this.ifThere(path, (folder, name) =>
      sys.using(sys.openAt(folder, name, sys.O_RDONLY | sys.O_NONBLOCK), (fd) => sys.readAt(fd, part, start)),
    );
    return part;
  }

  open(path: string, flags: number): number {
    return sys.openAt(this.nodes.fdOf(this.parentOf(path)), baseName(path), flags);
  }

  /** The paths of the entries in a folder, relative to it; with `deep`, of all below it. */
  list(path: string, deep = false): string[] {
    const folder = this.nodes.lookUp(path);
    if (!(folder instanceof Folder)) return [];
    const entries = [...walk(this.nodes, folder, () => deep)];
    return entries.map((entry) => pathBelow(path, childPath(entry.folder.path ?? '', entry.name)));
  }

  isEmpty(path: string): boolean {
    const folder = this.nodes.lookUp(path);
    return folder instanceof Folder && walk(this.nodes, folder, () => false).next().done === true;
  }

  place(path: string): Place {
    const file = this.nodes.lookUp(path);
    return { folder: this.nodes.fdOf(this.parentOf(path)), name: baseName(path), path, file, versioned: true };
  }

  put(path: string, content: Content, like?: Ownership): void {
    if (isSymlink(content.mode)) {
      const target = decodeName(this.store.read(content));
      this.replace(path, (folder) => sys.makeSymlink(folder, TEMPORARY_NAME, target));
    } else this.putFile(path, content.mode, like, (fd) => this.store.copyOut(content, fd));
  }

  write(path: string, data: Buffer, mode = 0o644, like?: Ownership): void {
    this.putFile(path, mode, like, (fd) => sys.writeAllAt(fd, data, 0));
  }

  /** Those who have the file open stay with it. */
  writeInPlace(path: string, data: Buffer): void {
    this.change(path, () => sys.using(this.open(path, sys.O_WRONLY), (fd) => sys.writeAllAt(fd, data, 0)));
  }

  truncate(path: string, size: number): void {
    this.change(path, () => sys.using(this.open(path, sys.O_WRONLY), (fd) => sys.truncate(fd, size)));
  }

  /** Makes the folder and those above it, where they are missing. */
  makeFolder(path: string, mode?: number): void {
    if (this.stat(path)) return;
    this.makeFolder(parentPath(path));
    const above = this.stat(parentPath(path)) as Stat;
    this.change(path, (folder, name) => {
      sys.makeFolder(folder, name, (mode ?? above.mode) & 0o7777);
      if (OWN_UID === 0)
        sys.using(sys.openAt(folder, name, sys.O_PATH), (fd) => sys.changeOwner(fd, above.uid, above.gid));
    });
  }

  /** Removes a file, or an empty folder. */
  remove(path: string): void {
    const stat = this.stat(path);
    if (stat) this.change(path, isFolder(stat.mode) ? sys.removeFolder : sys.unlink);
  }

  removeAll(path: string): void {
    for (const name of this.list(path, true).reverse()) this.remove(childPath(path, name));
    this.remove(path);
  }

  rename(from: string, to: string): void {
    const target = this.parentOf(to);
    this.change(to, () =>
      this.change(from, (folder, name) => sys.rename(folder, name, this.nodes.fdOf(target), baseName(to))),
    );
  }

  appending(path: string, actor: Actor, use: (handle: OpenFile) => void): void {
    const node = this.nodes.lookUp(path);
    if (!node) throw new SystemError(Errno.ENOENT);
    const handle = this.handles.add(node, actor, sys.O_WRONLY | sys.O_APPEND, this.nodes.open(node, sys.O_RDWR));
    try {
      use(handle);
    } finally {
      this.handles.remove(handle);
    }
  }

  /** Has the kernel ask about the path again, which some caller is to see otherwise, or not at all. */
  uncache(path: string, isHidden: boolean): void {
    const { nodes, notifier } = this;
    let folder = nodes.root;
    for (const name of path.split('/')) {
      const node = folder.children.get(name);
      if (!node) notifier.nameChanged(folder.id, name);
      const isLast = childPath(folder.path ?? '', name) === path;
      if (isLast && (isHidden || node instanceof Folder) && !folder.untyped?.has(name)) {
        folder.untyped = (folder.untyped ?? new Set()).add(name);
        notifier.contentChanged(folder.id);
      }
      if (node instanceof Folder && !isLast) folder = node;
      else return void (node && notifier.attributesChanged(node.id));
    }
  }

  /** Makes a change to one entry, and brings the table and the kernel in line with it. */
  change(path: string, step: (folder: number, name: string) => void): void {
    const { nodes, notifier } = this;
    const [folder, name] = [this.parentOf(path), baseName(path)];
    this.changing(path);
    const before = nodes.look(folder, name);
    if (before) this.handles.pin(before.node.handles);
    step(nodes.fdOf(folder), name);
    const stat = statAt(nodes.fdOf(folder), name);
    const stays = before && stat && before.stat.inoLow === stat.inoLow;
    if (before && !stays) nodes.detach(before.node, folder, name, before.stat, stat !== undefined);
    if (before) notifier.contentChanged(before.node.id);
    if (stat) nodes.changed(stays ? before.node : nodes.attach(folder, name, stat), stat);
    if (stays) Object.assign(before.node, { cached: false, sizeMayLag: true });
    else {
      nodes.events.touched(folder, name);
      notifier.nameChanged(folder.id, name);
      notifier.contentChanged(folder.id);
    }
  }

  private putFile(path: string, mode: number, like: Ownership | undefined, fill: (fd: number) => void): void {
    const owner = like ?? this.stat(path) ?? this.stat(parentPath(path));
    this.replace(path, (folder) => {
      sys.using(sys.openAt(folder, TEMPORARY_NAME, sys.O_WRONLY | sys.O_CREAT | sys.O_EXCL, 0o600), (fd) => {
        fill(fd);
        if (OWN_UID === 0 && owner) sys.changeOwner(fd, owner.uid, owner.gid);
        sys.changeMode(fd, mode & 0o7777);
        if (like?.mtime) sys.changeTimes(fd, sys.UNCHANGED, like.mtime);
      });
    });
  }

  /** Builds the new entry under a temporary name, so that nobody sees half of it. */
  private replace(path: string, build: (folder: number) => void): void {
    this.makeFolder(parentPath(path));
    this.nodes.events.touched(this.parentOf(path), TEMPORARY_NAME);
    this.change(path, (folder, name) => {
      const discard = (): unknown => statAt(folder, TEMPORARY_NAME) && sys.unlink(folder, TEMPORARY_NAME);
      discard();
      try {
        build(folder);
        sys.rename(folder, TEMPORARY_NAME, folder, name);
      } catch (error) {
        discard();
        throw error;
      }
    });
  }

  private parentOf(path: string): Folder {
    const folder = this.nodes.lookUp(parentPath(path));
    if (!(folder instanceof Folder)) throw new SystemError(Errno.ENOENT);
    return folder;
  }

  private ifThere<T>(path: string, use: (folder: number, name: string) => T | undefined): T | undefined {
    try {
      const folder = this.nodes.lookUp(parentPath(path));
      return folder instanceof Folder ? use(this.nodes.fdOf(folder), baseName(path)) : undefined;
    } catch (error) {
      if (error instanceof SystemError) return undefined;
      throw error;
    }
  }
}
