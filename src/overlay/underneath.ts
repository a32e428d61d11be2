import { childPath } from '../common/paths.js';
import type { Notifier } from '../fuse/notifier.js';
import * as inotify from '../linux/inotify.js';
import { SystemError, type Watch, whenReadable } from '../linux/libc.js';
import { isFolder, type Stat } from '../linux/stat.js';
import { Folder, inodeOf, type Node } from './node.js';
import type { NodeEvents, NodeTable } from './node-table.js';
import { inSlices, walk } from './walk.js';

const { IN_ATTRIB, IN_CREATE, IN_DELETE, IN_MODIFY, IN_MOVED_FROM, IN_MOVED_TO } = inotify;
const APPEARED = IN_CREATE | IN_MOVED_TO;
const VANISHED = IN_DELETE | IN_MOVED_FROM;
const EVENTS = APPEARED | VANISHED | IN_MODIFY | IN_ATTRIB | inotify.IN_EXCL_UNLINK;
/** Most events are the daemon's own. Taking them in batches costs less. */
const BATCH_MS = 35;

export interface UnderneathListener {
  /** `stat` is `undefined` for what is gone. */
  changed(path: string, what: 'content' | 'mode', stat: Stat | undefined, wasFolder: boolean): void;
  /** Whether changes in this folder should reach the ledger even before anyone has looked into it. */
  matters(folder: string): boolean;
  logFailure(what: string, error: unknown): void;
}

/** Notices changes that did not come through the mount, and brings the kernel's caches in line with them. */
export class Underneath implements NodeEvents {
  /** Why some folders are not watched, if so. They are cached only briefly. */
  problem: string | undefined;
  private readonly byWatch = new Map<number, Folder>();
  /** The names that the daemon has changed itself since the last batch. */
  private readonly own = new Map<Folder, Set<string>>();
  private inotify: inotify.Inotify | undefined;
  private waiting: Watch | undefined;

  constructor(
    private readonly nodes: NodeTable,
    private readonly notifier: Notifier,
    private readonly listener: UnderneathListener,
  ) {}

  /** Call before any folder is opened. Without it, nothing is watched. */
  connect(): void {
    try {
      this.inotify = new inotify.Inotify();
    } catch (error) {
      this.problem = `inotify is not available (${error}): raise fs.inotify.max_user_instances`;
    }
  }

  start(): void {
    this.folderOpened(this.nodes.root);
    this.awaitEvents();
    this.watchBelow(this.nodes.root, false);
  }

  folderOpened(folder: Folder): void {
    folder.watch = 0;
    try {
      folder.watch = this.inotify?.watch(folder.fd, EVENTS) ?? 0;
      if (folder.watch > 0) this.byWatch.set(folder.watch, folder);
    } catch (error) {
      if (String(error) === 'ENOSPC') this.problem = 'not all folders are watched: raise fs.inotify.max_user_watches';
    }
  }

  folderGone(folder: Folder, removed: boolean): void {
    if (this.byWatch.get(folder.watch) !== folder) return;
    this.byWatch.delete(folder.watch);
    if (!removed) this.inotify?.unwatch(folder.watch);
  }

  touched(folder: Folder, name: string): void {
    if (folder.watch <= 0) return;
    const names = this.own.get(folder);
    if (names) names.add(name);
    else this.own.set(folder, new Set([name]));
  }

  isTouched(folder: Folder, name: string): boolean {
    return this.own.get(folder)?.has(name) === true;
  }

  differs(folder: Folder, name: string, node: Node, stat: Stat | undefined): void {
    const same = stat !== undefined && folder.children.get(name) === node && inodeOf(stat) === node.inode;
    node.cached = false;
    node.sizeMayLag = true;
    this.notifier.contentChanged(node.id);
    if (!same) this.namesChanged(folder, name);
    const what = !same || node.differenceTo(stat) === 'content' ? 'content' : 'mode';
    if (what === 'content' || stat?.mode !== node.mode) this.report(folder, name, what, stat, node instanceof Folder);
    // Its event is still to come, and must not be reported again.
    this.touched(folder, name);
  }

  /** Takes in all that has happened so far. */
  catchUp(): void {
    const events = new Map<Folder, Map<string, number>>();
    let overflowed = false;
    this.inotify?.drain((watch, mask, name) => {
      overflowed ||= (mask & inotify.IN_Q_OVERFLOW) !== 0;
      const folder = this.byWatch.get(watch);
      if (!folder) return;
      if (mask & inotify.IN_IGNORED) {
        this.byWatch.delete(watch);
        folder.watch = -1;
        this.nodes.closeFolder(folder);
      } else if (name !== '') {
        const names = events.get(folder) ?? new Map<string, number>();
        events.set(folder, names.set(name, (names.get(name) ?? 0) | mask));
      } else if (folder === this.nodes.root) this.notifier.attributesChanged(folder.id);
    });
    for (const [folder, names] of events) {
      this.nodes.closeOldFolders();
      for (const [name, mask] of names) this.guarded(() => this.examine(folder, name, mask));
    }
    this.own.clear();
    if (overflowed) this.guarded(() => this.examineAll(this.nodes.root));
  }

  private awaitEvents(): void {
    if (!this.inotify) return;
    this.waiting = whenReadable(this.inotify.fd, () => {
      this.waiting?.close();
      setTimeout(() => {
        this.catchUp();
        this.awaitEvents();
      }, BATCH_MS);
    });
  }

  private examine(folder: Folder, name: string, mask: number): void {
    if (folder.path === undefined) return;
    const known = folder.children.get(name);
    const ownChange = this.isTouched(folder, name);
    if (known?.busy || (ownChange && !known && !(mask & APPEARED))) return;
    // For a name that the table has, this reports any difference itself.
    const found = this.nodes.look(folder, name);
    const reported = this.isTouched(folder, name);
    if (found?.node instanceof Folder && !ownChange) {
      this.notifier.attributesChanged(found.node.id);
      if (mask & APPEARED) this.watchBelow(found.node, true);
    }
    if (known ? reported : ownChange && !found) return;
    if (mask & (APPEARED | VANISHED)) this.namesChanged(folder, name, found !== undefined && found.node === known);
    const cameAndWent = mask & IN_CREATE;
    if (found ? mask & (APPEARED | VANISHED | IN_MODIFY) : mask & VANISHED && !cameAndWent) {
      if (found) found.node.cached = false;
      this.report(folder, name, 'content', found?.stat, (mask & inotify.IN_ISDIR) !== 0);
    }
    if (found) this.nodes.dropIfUnused(found.node);
  }

  /** Events were lost, so all that the kernel may have cached is checked. */
  private examineAll(folder: Folder): void {
    this.nodes.closeOldFolders();
    this.notifier.contentChanged(folder.id);
    for (const [name, child] of [...folder.children]) {
      this.guarded(() => this.nodes.look(folder, name));
      if (child instanceof Folder && child.parent) this.examineAll(child);
    }
    for (const { name } of walk(this.nodes, folder, () => false)) {
      if (!folder.children.get(name)?.lookups) this.notifier.nameChanged(folder.id, name);
    }
  }

  /** An entry that is still right stays, because a sandbox may have mounted something on it. */
  private namesChanged(folder: Folder, name: string, entryIsRight = false): void {
    this.notifier.contentChanged(folder.id);
    if (!entryIsRight) this.notifier.nameChanged(folder.id, name);
  }

  private report(
    folder: Folder,
    name: string,
    what: 'content' | 'mode',
    stat: Stat | undefined,
    wasFolder: boolean,
  ): void {
    if (folder.path !== undefined) this.listener.changed(childPath(folder.path, name), what, stat, wasFolder);
  }

  /** Opening a folder watches it. What a new folder held before that is reported too. */
  private watchBelow(top: Folder, isNew: boolean): void {
    const matters = (folder: Folder): boolean => folder.path !== undefined && this.listener.matters(folder.path);
    if (!matters(top)) return;
    inSlices(walk(this.nodes, top, matters), ({ folder, name, type }) => {
      if (isNew && !folder.children.has(name) && !isFolder(type))
        this.guarded(() => this.examine(folder, name, IN_MOVED_TO));
    }).catch((error) => this.listener.logFailure('watching the tree', error));
  }

  private guarded(step: () => void): void {
    try {
      step();
    } catch (error) {
      if (!(error instanceof SystemError)) this.listener.logFailure('a change underneath', error);
    }
  }
}
