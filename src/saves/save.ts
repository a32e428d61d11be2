import type { Content } from '../common/content.js';
import type { Grace } from '../common/grace.js';
import type { Merged, Refused as RefusedVerdict, Verdict } from '../judging/verdict.js';
import type { Changed, Lesson } from '../knowledge/facts.js';
import { basesOf } from '../knowledge/view.js';
import type { LedgerRecord } from '../ledger/record.js';
import { type Refusal, Refused } from '../ledger/recorder.js';
import type { Actor } from '../sessions/actor.js';
import type { SaveContext } from './context.js';
import type { DeferredAppends } from './deferred-appends.js';
import { endangersWork, tellOfLosses } from './losses.js';
import type { PathTable } from './path-table.js';
import type { Holder, Queue } from './queue.js';
import type { PendingRemovals } from './removals.js';
import type { Review } from './review.js';
import type { OpenFile, TreeFile } from './tree-file.js';
import type { UnguardedFiles } from './unguarded.js';
import { describeMerge } from './verdict-text.js';

/**
 * `open`: more may be written. `closed`: its writer has been told that all is well, and RELEASE is yet to come.
 * `judging`: it is complete, and every other request for the path waits. The rest are final.
 */
export type Phase = 'open' | 'closed' | 'judging' | 'saved' | 'merged' | 'refused' | 'failed';

export type Accepted = Exclude<Verdict, RefusedVerdict>;

/** All that is under way. A path has a save or a pending removal, never both, and deferred appends only beside one. */
export interface InFlight extends SaveContext {
  readonly saves: PathTable<Save>;
  readonly removals: PendingRemovals;
  readonly deferred: DeferredAppends;
  readonly queue: Queue;
  readonly unguarded: UnguardedFiles;
  /** Calls back where RELEASE has not followed a close. */
  readonly awaitingRelease: Grace<{ stillOpen(): void }>;
}

/** One replacement of a file's whole content. How that content gets to the path is left to the two kinds of save. */
export abstract class Save implements Holder {
  phase: Phase = 'open';
  readonly session: string;
  readonly record: LedgerRecord;
  private judged: Promise<void> | undefined;
  private letGo: (() => void) | undefined;

  constructor(
    protected readonly context: InFlight,
    protected readonly actor: Actor,
    public path: string,
    /** What it replaces, which has been kept. */
    readonly old: Content | undefined,
    /** Absent where it stands whatever it holds. */
    protected readonly review: Review | undefined,
  ) {
    this.session = actor.session.name;
    this.record = context.recorder.draft(actor, 'write', path);
    context.saves.set(path, this);
  }

  /** The file that holds the new content. */
  protected abstract get file(): TreeFile;
  /** The new content as it is offered. */
  protected abstract offered(): Content;
  protected abstract keepOffered(): Content;
  /** Puts a merge in the place of what was offered. */
  protected abstract rewrite(content: Uint8Array): void;
  /** Gives the new content the path. Returns the name that it had until now, if any. */
  protected abstract install(): string | undefined;
  /** Leaves the path with the old content. */
  protected abstract withdraw(): void;
  /** Puts the save that stands in the ledger. After a close it may be there already. */
  protected abstract writeRecord(isInLedger: boolean): void;
  /** A handle on the file that has the path when the save is over, if it has one. */
  protected abstract get appender(): OpenFile | undefined;
  abstract get holdsPath(): boolean;
  /** Takes the content as complete. The result, if any, settles when the save is over, and never rejects. */
  abstract finish(): Promise<void> | undefined;

  get start(): number {
    return this.record.start;
  }

  get isOver(): boolean {
    return this.phase !== 'open' && this.phase !== 'closed' && this.phase !== 'judging';
  }

  get judging(): Promise<void> | undefined {
    return this.phase === 'judging' ? this.judged : undefined;
  }

  /** Keeps what has been written so far, where that is in the tree. */
  keepSoFar(): void {}

  /** Its folder has been renamed. */
  moved(): void {
    this.record.path = this.path;
    if (this.review) this.review.path = this.path;
  }

  /** Puts the old content back and throws `Refused`. Unless it `enforces` it returns, and the save may go on. */
  refuse(refusal: Refusal, enforces = this.context.recorder.enforces): void {
    const { recorder, clock } = this.context;
    const { record, path } = this;
    recorder.explain(this.actor, path, refusal);
    record.reason = refusal.reason;
    record.outcome = enforces ? 'refused' : 'warned';
    if (!enforces) return;
    try {
      record.submitted = this.keepOffered();
    } catch (error) {
      recorder.stateFailure(this.actor, path, `the refused content cannot be kept (${error})`);
    }
    this.end('refused', () => {
      try {
        this.withdraw();
      } finally {
        // Left open, it would be put back at the next mount, over whatever has been saved by then.
        recorder.write(Object.assign(record, { before: this.old, after: undefined, end: clock.now() }));
      }
    });
    throw new Refused(refusal.errno);
  }

  protected beginJudging(): Promise<void> {
    this.phase = 'judging';
    this.judged = new Promise((resolve) => {
      this.letGo = resolve;
    });
    return this.judged;
  }

  /** Acts on the verdict, which is absent for a save that needed none. Throws `Refused`. */
  protected conclude(verdict: Verdict | undefined): void {
    const { files, recorder, store, clock } = this.context;
    const { record, actor, path } = this;
    if (verdict?.kind === 'refused' && this.review) this.refuse(this.review.refusal(verdict));
    const accepted = verdict?.kind === 'refused' ? undefined : verdict;
    const merge = accepted?.kind === 'merged' ? accepted : undefined;
    if (merge) this.takeIn(merge);
    const from = this.install();
    const after = merge ? store.newContent(this.file) : this.offered();
    const fact = this.factOf(after, accepted, from);
    const { reason, notices } = merge ? describeMerge(merge, this.session, path) : { reason: undefined, notices: [] };
    if (merge) Object.assign(record, { outcome: 'merged', reason, end: clock.now() });
    const isInLedger = this.phase === 'closed' && record.after?.mode === after.mode;
    record.after = after;
    this.end(merge ? 'merged' : 'saved', () => {
      files.learnAhead(fact);
      this.writeRecord(isInLedger);
      actor.session.lateConflicts.saved(path);
      for (const notice of notices) recorder.tell(notice.session, notice);
      const untold = fact.lesson?.tellsSince === undefined ? undefined : files.find(path).untold.at(-1);
      if (untold) tellOfLosses(this.context, path, untold);
    });
  }

  /** What the daemon knows once the save stands with this content. */
  protected factOf(after: Content, verdict: Accepted | undefined, from?: string): Changed {
    const { files } = this.context;
    const { session } = this.actor;
    const details = { stamp: this.file.stamp, work: 'guarded', from, lesson: this.lessonOf(verdict, from) } as const;
    return files.change(session, this.path, after, details);
  }

  private lessonOf(verdict: Accepted | undefined, from: string | undefined): Lesson | undefined {
    const { context, actor, path } = this;
    const { session } = actor;
    // What git writes, or a file that is merely moved, is no text that the session has in mind.
    if (actor.runsGit || (from !== undefined && !this.old && !this.file.scribe)) return undefined;
    const file = context.files.find(path);
    const view = context.files.viewOf(file, session);
    const lesson = (verdict && this.review?.lesson(verdict)) ?? {
      knowsAll: true,
      tellsSince: view.overwrites ? basesOf(view)[0] : undefined,
    };
    const since = lesson.tellsSince ?? Number.POSITIVE_INFINITY;
    const tellsSince =
      file.changesByOthers(session.name, since).length > 0
        ? since
        : endangersWork(context, session, path)
          ? file.current.tick
          : undefined;
    return { ...lesson, tellsSince };
  }

  private takeIn({ content }: Merged): void {
    this.record.submitted = this.keepOffered();
    this.rewrite(content);
  }

  /** Whatever `conclude` does, the path is let go. */
  protected end(phase: Phase, conclude?: () => void): void {
    const { saves, queue, deferred, removals } = this.context;
    const { path } = this;
    this.phase = phase;
    try {
      conclude?.();
    } finally {
      saves.delete(path);
      this.ended();
      queue.wake(path);
      if (!removals.byPath.has(path)) deferred.apply(path, this.actor, this.appender);
      this.letGo?.();
    }
  }

  protected ended(): void {}
}
