import type { Clock, Timer } from '../common/clock.js';
import type { Content } from '../common/content.js';
import { childPath } from '../common/paths.js';
import { Wait } from '../common/wait.js';
import { type Fact, UNDERNEATH } from '../knowledge/facts.js';
import { SystemError } from '../linux/libc.js';
import { LARGE_BYTES } from '../store/inventory.js';
import type { VersionStore } from '../store/store.js';
import type { Files } from './files.js';
import { BURST, QUIET } from './time-limits.js';
import type { TreeAccess } from './tree-file.js';

const BURST_FILES = 100;
/** One step takes about a millisecond: it copies this much, and each file counts as more than its size. */
const STEP_BYTES = 1024 * 1024;
const FILE_COST_BYTES = 32 * 1024;
/** A precaution takes at most this share of the space that is left. */
const SHARE_OF_DISK = 0.25;

interface Needs {
  readonly clock: Clock;
  readonly files: Files;
  readonly store: VersionStore;
  readonly tree: TreeAccess;
  background(what: string, job: Promise<unknown>, brief?: boolean): void;
  /** The save of the path that is under way, if any. */
  saveAt(path: string): { keepSoFar(): void } | undefined;
}

/** One session's files that are not kept yet, each with the time of its last change, oldest first. */
interface Fresh {
  readonly paths: Map<string, number>;
  changedAt: number;
}

/** Keeps what sessions have written once they leave it alone. A write underneath the mount gives no warning. */
export class QuietWork {
  private readonly bySession = new Map<string, Fresh>();
  private timer: Timer | undefined;

  constructor(private readonly needs: Needs) {}

  learn(fact: Fact): void {
    if (fact.is === 'changed' && fact.after && fact.session !== UNDERNEATH) this.changed(fact.session, fact.path);
    else if (fact.is === 'changed') this.bySession.get(fact.session)?.paths.delete(fact.path);
    else if (fact.is === 'moved') for (const name of fact.members) this.moved(fact.from, fact.to, name);
    else if (fact.is === 'committed' && fact.session === undefined)
      for (const path of fact.paths) for (const { paths } of this.bySession.values()) paths.delete(path);
  }

  changed(session: string, path: string): void {
    const fresh = this.bySession.get(session) ?? { paths: new Map(), changedAt: 0 };
    this.bySession.set(session, fresh);
    fresh.changedAt = this.needs.clock.now();
    fresh.paths.delete(path);
    fresh.paths.set(path, fresh.changedAt);
    this.timer ??= this.needs.clock.after(QUIET, () => this.keepDue());
  }

  /** By default, all that is waiting. */
  async keepAll(paths = this.waiting(), deadline = Infinity): Promise<void> {
    const { clock } = this.needs;
    let spent = 0;
    for (const path of paths) {
      if (clock.now() > deadline) return;
      const copying = this.keep(path);
      // The first may have been another's copy of less.
      if (copying) await copying.then(() => this.keep(path));
      spent += this.costOf(path);
      if (spent < STEP_BYTES) continue;
      spent = 0;
      await new Promise<void>((resolve) => clock.after(0, resolve));
    }
  }

  private waiting(): readonly string[] {
    return [...this.bySession.values()].flatMap(({ paths }) => [...paths.keys()]);
  }

  private moved(from: string, to: string, name: string): void {
    for (const [session, { paths }] of this.bySession)
      if (paths.delete(childPath(from, name))) this.changed(session, childPath(to, name));
  }

  /** Each session gets a step of its own, so that one's thousands of files hold up nobody's few. */
  private keepDue(): void {
    const { clock } = this.needs;
    let wait = Infinity;
    for (const [session, fresh] of this.bySession) {
      wait = Math.min(wait, this.keepSome(fresh, clock.now()));
      if (fresh.paths.size === 0) this.bySession.delete(session);
    }
    this.timer = this.bySession.size > 0 ? clock.after(Math.min(wait, QUIET), () => this.keepDue()) : undefined;
  }

  /** Gives the seconds until it has more to do. */
  private keepSome({ paths, changedAt }: Fresh, now: number): number {
    const { store, background } = this.needs;
    const isInBurst = paths.size > BURST_FILES && now - changedAt < QUIET;
    let [spent, wait] = [0, Infinity];
    for (const [path, time] of paths) {
      const due = isInBurst ? Math.min(time + BURST, changedAt + QUIET) : time + QUIET;
      // Those that are due close together are taken together.
      if (due > now) return Math.min(wait, Math.max(due - now, QUIET / 8));
      if (spent >= STEP_BYTES) return 0;
      // Large ones go one at a time.
      if (store.isPacking && (this.contentAt(path)?.size ?? 0) > LARGE_BYTES) {
        wait = QUIET / 8;
        continue;
      }
      paths.delete(path);
      const copying = this.keep(path);
      if (copying) background(`keeping ${path}`, copying, false);
      spent += this.costOf(path);
    }
    return wait;
  }

  private contentAt(path: string): Content | undefined {
    return this.needs.files.find(path).current.content;
  }

  private costOf(path: string): number {
    return FILE_COST_BYTES + Math.min(LARGE_BYTES, this.contentAt(path)?.size ?? 0);
  }

  /** It is only a precaution, so what cannot be read or stored is passed over. */
  private keep(path: string): Promise<unknown> | undefined {
    const { store, tree, files, saveAt } = this.needs;
    const passOver = (error: unknown): undefined => {
      if (!(error instanceof SystemError)) throw error;
    };
    try {
      if (!saveAt(path) && !this.contentAt(path)) return undefined;
      // Looking shows a change underneath, whose content is not the session's.
      const place = tree.place(path);
      const size = place.file?.size ?? 0;
      if (!store.isModest(size) || size >= store.spareBytes * SHARE_OF_DISK) return undefined;
      const [save, { content, authors }] = [saveAt(path), files.find(path).current];
      if (save) save.keepSoFar();
      else if (size === content?.size && !authors.includes(UNDERNEATH)) store.keep(content, place, true);
      return undefined;
    } catch (error) {
      return error instanceof Wait ? error.until.catch(passOver) : passOver(error);
    }
  }
}
