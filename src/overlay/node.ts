import { childPath } from '../common/paths.js';
import type { NodeId } from '../fuse/wire.js';
import { digestOf, type Stat, stampOf } from '../linux/stat.js';
import type { Scribe, TreeFile } from '../saves/tree-file.js';
import type { Handle } from './handle.js';

export interface Link {
  readonly folder: Folder;
  readonly name: string;
}

const NO_HANDLES: readonly Handle[] = [];

export const inodeOf = (stat: Stat): number =>
  stat.inoHigh === 0 ? stat.inoLow : stat.inoHigh * 2 ** 32 + stat.inoLow;

/** One inode of the backing tree that the kernel knows of. Hard links are one node. */
export class Node implements TreeFile {
  /** How many references the kernel holds. */
  lookups = 0;
  /** With `name`, its first link. `undefined` for the root, and once it has no name. */
  parent: Folder | undefined;
  name = '';
  otherLinks: Link[] | undefined;
  protected knownPath: string | undefined;
  handles = NO_HANDLES;
  /** Whether the pages that the kernel has cached are still good. */
  cached = false;
  /** Set while it is being changed off the serving thread. */
  busy = false;
  /** For a file with several names: the handle whose change has yet to be recorded for the others. */
  changedThrough: Handle | undefined;
  isSetAside = false;
  /** Set when it may have grown behind the kernel's back. */
  sizeMayLag = false;
  scribe: Scribe | undefined;
  /** Once it has no name: how it looked with its last link, that link, and that link's path if another file took its place. */
  remains: { stat: Stat | undefined; link: Link; replacedAt: string | undefined } | undefined;

  // As last seen. A difference that the daemon did not make is a change underneath.
  inode = 0;
  mode = 0;
  size = 0;
  links = 0;
  stamp = 0;
  private ctime = 0;

  constructor(
    readonly id: NodeId,
    stat: Stat,
  ) {
    this.remember(stat);
  }

  get path(): string | undefined {
    if (this.knownPath !== undefined) return this.knownPath;
    const folder = this.parent?.path;
    this.knownPath = folder === undefined ? undefined : childPath(folder, this.name);
    return this.knownPath;
  }

  /** It, or a folder above it, has moved or gone. */
  forgetPath(): void {
    this.knownPath = undefined;
  }

  get allLinks(): Link[] {
    return this.parent ? [{ folder: this.parent, name: this.name }, ...(this.otherLinks ?? [])] : [];
  }

  remember(stat: Stat): void {
    this.inode = inodeOf(stat);
    this.mode = stat.mode;
    this.size = stat.size;
    this.links = stat.nlink;
    this.stamp = stampOf(stat);
    this.ctime = digestOf(stat.ctime);
  }

  differenceTo(stat: Stat): 'content' | 'attributes' | undefined {
    if (stat.size !== this.size || stampOf(stat) !== this.stamp) return 'content';
    return digestOf(stat.ctime) === this.ctime ? undefined : 'attributes';
  }

  addHandle(handle: Handle): void {
    this.handles = [...this.handles, handle];
  }

  removeHandle(handle: Handle): void {
    this.handles = this.handles.length === 1 ? NO_HANDLES : this.handles.filter((other) => other !== handle);
  }
}

export class Folder extends Node {
  readonly children = new Map<string, Node>();
  /** Its descriptor while that is cached, else -1. */
  fd = -1;
  /** Its inotify watch: -1 before the first try, and 0 if there can be none. */
  watch = -1;
  /** The names that the kernel's listing has without a type, so that git looks each of them up. */
  untyped: Set<string> | undefined;

  readonly device: number;

  constructor(id: NodeId, stat: Stat) {
    super(id, stat);
    this.device = stat.device;
  }

  static root(id: NodeId, stat: Stat, fd: number): Folder {
    const root = new Folder(id, stat);
    root.fd = fd;
    root.knownPath = '';
    return root;
  }

  override forgetPath(): void {
    super.forgetPath();
    for (const child of this.children.values()) child.forgetPath();
  }
}
