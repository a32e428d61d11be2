import type { LedgerRecord } from '../ledger/record.js';
import type { Refusal } from '../ledger/recorder.js';
import type { Actor } from '../sessions/callers.js';
import type { Session } from '../sessions/session.js';
import type { SaveContext } from './context.js';
import { abandonDeferred, applyDeferred } from './deferred-appends.js';
import type { FileState, Version } from './file-state.js';

const GAP_SECONDS = 1;

/** The moment after a file lost its name. Some tools save by removing the file and creating it again. */
export interface Gap {
  readonly actor: Actor;
  readonly removed: Version;
  /** The removal's. */
  readonly record: LedgerRecord;
  /** Whether the remover is known to save this way. */
  readonly replacing: boolean;
  /** Why it is refused after all if no new file follows. */
  readonly refusal: Refusal | undefined;
}

/** Ends each gap that no new file has ended. */
export class Gaps {
  /** Oldest first. */
  private readonly open = new Set<FileState>();
  private timer: unknown;

  constructor(private readonly context: SaveContext) {}

  begin(state: FileState, gap: Gap): void {
    state.gap = gap;
    this.open.add(state);
    this.timer ??= this.context.clock.after(GAP_SECONDS, () => this.expireOld());
  }

  /** Whether some save is between its unlink and its create. */
  get anyReplacing(): boolean {
    return [...this.open].some(({ gap }) => gap?.replacing);
  }

  /** Something has the name again. */
  end(state: FileState): void {
    const { gap } = state;
    if (gap?.replacing) this.context.recorder.note({ closed: gap.record.seq });
    state.gap = undefined;
    this.open.delete(state);
  }

  /** Ends the gaps of one session, or of all. */
  expireNow(session?: Session): void {
    for (const state of this.open) if (!session || state.gap?.actor.session === session) this.expire(state);
  }

  private expireOld(): void {
    this.timer = undefined;
    for (const state of this.open) {
      const left = (state.gap?.record.end ?? 0) + GAP_SECONDS - this.context.clock.now();
      if (left > 0) {
        this.timer = this.context.clock.after(Math.max(0.1, left), () => this.expireOld());
        return;
      }
      this.expire(state);
    }
  }

  private expire(state: FileState): void {
    const { gap } = state;
    if (!gap) return;
    try {
      if (gap.refusal && !state.current) this.takeBack(state, gap, gap.refusal);
      else state.dropViews((session) => session === gap.actor.session.name);
      this.end(state);
      abandonDeferred(state, `${gap.actor.session.name} deleted it`);
      this.context.files.tidy(state);
    } catch (error) {
      state.gap = undefined;
      this.open.delete(state);
      this.context.background(`ending the removal of ${state.path}`, Promise.reject(error));
    }
  }

  private takeBack(state: FileState, gap: Gap, refusal: Refusal): void {
    const { recorder } = this.context;
    recorder.explain(gap.actor, state.path, refusal);
    if (recorder.enforces) {
      this.restore(state, gap);
      gap.actor.session.lateConflicts.add(state.path);
    }
    recorder.write({ ...gap.record, outcome: recorder.enforces ? 'refused' : 'warned', reason: refusal.reason });
  }

  /** Puts the removed file back, as if it had never gone, unless it was too large to keep. */
  restore(state: FileState, gap: Gap): void {
    const { repair, store, files, recorder } = this.context;
    const removed = store.contentOf(gap.removed);
    if (!store.has(removed)) return;
    repair.put(state.path, removed);
    this.end(state);
    files.replace(state, gap.actor.session.name, removed, gap.removed.blob);
    recorder.note({ drop: gap.record.seq });
    if (state.deferred) repair.appending(state.path, gap.actor, (handle) => applyDeferred(state, handle));
  }
}
