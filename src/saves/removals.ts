import type { Timer } from '../common/clock.js';
import type { Content } from '../common/content.js';
import { isWithin } from '../common/paths.js';
import type { Notice } from '../control/protocol.js';
import { BLANK_VIEW } from '../knowledge/view.js';
import type { LedgerRecord } from '../ledger/record.js';
import type { Refusal } from '../ledger/recorder.js';
import type { Actor } from '../sessions/actor.js';
import type { Session } from '../sessions/session.js';
import type { SaveContext } from './context.js';
import type { DeferredAppends } from './deferred-appends.js';
import { shapeOf } from './files.js';
import { tellOfDeletion } from './losses.js';
import { PathTable } from './path-table.js';
import { GAP } from './time-limits.js';

/** A file that has just lost its name. Some tools save by removing the file and creating it again. */
export interface Removal {
  path: string;
  readonly actor: Actor;
  readonly removed: Content;
  readonly record: LedgerRecord;
  /** Whether the remover is known to save this way. */
  readonly replacing: boolean;
  /** What those whose work it held have been told. */
  readonly notices: readonly Notice[];
  /** Why it is refused after all if no new file follows. */
  readonly refusal: Refusal | undefined;
}

/** The removals that may yet turn out to be the first half of a save. */
export class PendingRemovals {
  /** Oldest first. */
  readonly byPath = new PathTable<Removal>();
  private timer: Timer | undefined;

  constructor(
    private readonly context: SaveContext,
    private readonly deferred: DeferredAppends,
  ) {}

  begin(removal: Removal): void {
    this.byPath.set(removal.path, removal);
    this.timer ??= this.context.clock.after(GAP, () => this.expireOld());
  }

  /** Whether some save is between its unlink and its create. */
  get anyReplacing(): boolean {
    return [...this.byPath.values()].some(({ replacing }) => replacing);
  }

  /** Its process has made the file again, so nothing was deleted. A save tells of lost lines itself, unless it is git's. */
  joinSave({ actor, record, notices }: Removal): void {
    const { recorder } = this.context;
    recorder.note({ drop: record.seq });
    if (!actor.runsGit) for (const notice of notices) recorder.notices.withdraw(notice);
  }

  /** Something has the name again. */
  end(path: string): void {
    const removal = this.byPath.get(path);
    if (removal?.replacing) this.context.recorder.note({ closed: removal.record.seq });
    this.byPath.delete(path);
  }

  /** The same where that is no save, which would see to the appends that wait. */
  supersede(path: string, actor: Actor): void {
    if (!this.byPath.has(path)) return;
    this.end(path);
    this.deferred.apply(path, actor);
  }

  /** Makes those of one session final, or all. */
  expireNow(session?: Session): void {
    this.expire([...this.byPath.values()].filter(({ actor }) => !session || actor.session === session));
  }

  expireBelow(folder: string): void {
    this.expire([...this.byPath.values()].filter(({ path, refusal }) => !refusal && isWithin(path, folder)));
  }

  /** Puts the removed file back, as if it had never gone, unless it was too large to keep. */
  restore({ path, actor, removed, record }: Removal): void {
    const { tree, store, files, recorder } = this.context;
    if (!store.has(removed)) return;
    tree.put(path, removed);
    files.learnAhead(files.change(actor.session, path, removed, { stamp: shapeOf(tree.stat(path))?.stamp }));
    recorder.note({ drop: record.seq });
    this.supersede(path, actor);
  }

  /** `rm -r` makes thousands, so they expire in batches. */
  private expireOld(): void {
    const { clock } = this.context;
    const old: Removal[] = [];
    this.timer = undefined;
    for (const removal of this.byPath.values()) {
      const left = removal.record.end + GAP - clock.now();
      if (left > 0) {
        this.timer = clock.after(Math.max(GAP / 10, left), () => this.expireOld());
        break;
      }
      old.push(removal);
    }
    this.expire(old);
  }

  /** A session that has deleted a file for good makes no stale save of it. */
  private expire(removals: readonly Removal[]): void {
    const { files } = this.context;
    const toForget = new Map<string, string[]>();
    for (const removal of removals) {
      const { path, refusal, actor } = removal;
      const { name } = actor.session;
      try {
        if (refusal) this.takeBack(removal, refusal);
        // No new file has followed, so it was a deletion after all.
        if (removal.replacing && !files.find(path).current.content) tellOfDeletion(this.context, actor.session, path);
        if (!refusal && files.viewOf(files.find(path), actor.session) !== BLANK_VIEW && !toForget.get(name)?.push(path))
          toForget.set(name, [path]);
        this.end(path);
        this.deferred.abandon(path, `${name} deleted it`);
      } catch (error) {
        this.byPath.delete(path);
        this.context.background(`ending the removal of ${path}`, Promise.reject(error));
      }
    }
    for (const [session, all] of toForget) files.learnOfMany(all, (paths) => ({ is: 'forgot', paths, session }));
  }

  private takeBack(removal: Removal, refusal: Refusal): void {
    const { recorder, files } = this.context;
    const { actor, path, record } = removal;
    if (files.find(path).current.content) return;
    recorder.explain(actor, path, refusal);
    if (recorder.enforces) {
      this.restore(removal);
      actor.session.lateConflicts.add(path);
    }
    recorder.write({ ...record, outcome: recorder.enforces ? 'refused' : 'warned', reason: refusal.reason });
  }
}
