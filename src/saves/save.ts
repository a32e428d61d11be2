import type { Content, LedgerRecord } from '../ledger/record.js';
import { type Refusal, Refused } from '../ledger/recorder.js';
import { changeMode, O_ACCMODE, O_RDONLY, truncate, writeAllAt } from '../linux/files.js';
import { Errno } from '../linux/libc.js';
import type { Actor, CallingProcess } from '../sessions/callers.js';
import type { Merge } from '../text/merge-result.js';
import type { JudgeJob } from './compare-jobs.js';
import type { SaveContext } from './context.js';
import { applyDeferred } from './deferred-appends.js';
import type { FileState, Version } from './file-state.js';
import type { Judgement } from './judge.js';
import { Onlookers } from './onlookers.js';
import { SaveJournal } from './save-journal.js';
import type { Suspicion, Writer } from './suspicion.js';
import type { OpenFile } from './tree-file.js';
import { tellOfReplacedLines } from './unread-work.js';

/** Judging every write of a line-by-line writer is quadratic. Past this much time, only growth by a quarter is judged. */
const JUDGING_BUDGET_SECONDS = 2;
const PAGE_SIZE = 4096;

export interface SavePlan {
  /** The version that it replaces, which has been kept. */
  readonly old: Version | undefined;
  readonly suspicion: Suspicion | undefined;
  /** False where the ledger already shows the old version removed. */
  readonly replacesOld: boolean;
  readonly truncated: boolean;
}

/**
 * One rewrite of a file through open handles. It is written through, with the old content kept,
 * and put back if the save is refused or the daemon dies.
 */
export class Save {
  readonly session: string;
  readonly record: LedgerRecord;
  readonly handles = new Set<OpenFile>();
  /** A new file holds nothing until it is written, so that it can serve as a lock. */
  holding: boolean;
  outcome: 'finished' | 'merged' | 'refused' | undefined;
  /** The version that it made, where it was finished before its new file had been written. */
  leftEmpty: Version | undefined;
  onlookers: Onlookers | undefined;
  private readonly actor: Actor;
  private readonly blob: number;
  private suspicion: Suspicion | undefined;
  private truncated: boolean;
  /** How far it has written. */
  private extent = 0;
  private writer: Writer | undefined;
  private judging = { seconds: 0, extent: 0 };
  /** The judgement of all of it, made at a close. Any change drops it. */
  private finalJudgement: Promise<Judgement> | undefined;
  private readonly journal: SaveJournal;

  constructor(
    private readonly context: SaveContext,
    readonly state: FileState,
    private handle: OpenFile,
    private readonly plan: SavePlan,
  ) {
    const { recorder, store } = context;
    this.actor = handle.actor;
    this.session = this.actor.session.name;
    this.holding = plan.old !== undefined;
    this.suspicion = plan.suspicion;
    this.truncated = plan.truncated;
    this.blob = store.newBlob();
    this.record = recorder.draft(this.actor, 'write', state.path);
    this.record.before = plan.replacesOld ? store.contentOf(plan.old) : undefined;
    this.journal = new SaveJournal(context, this.record);
    this.journal.open();
    this.handles.add(handle);
    state.save = this;
    context.openSaves.add(this);
    for (const { actor, flags, version } of handle.file.handles) {
      const { name } = actor.session;
      const reads = version !== undefined || (flags & O_ACCMODE) === O_RDONLY;
      if (reads && name !== this.session && state.findView(name)) this.watched().present(name);
    }
  }

  watched(): Onlookers {
    this.onlookers ??= new Onlookers();
    return this.onlookers;
  }

  get written(): boolean {
    return this.writer !== undefined;
  }

  get seemsClosed(): boolean {
    return this.journal.seemsClosed;
  }

  get isSuspect(): boolean {
    return this.suspicion !== undefined;
  }

  /** Whether the old content still shows behind what it has written, for an `ftruncate` to cut off. */
  get overlays(): boolean {
    return !this.truncated && this.extent < this.handle.file.size;
  }

  /** The process that wrote first. */
  get writerPid(): number | undefined {
    return this.writer?.process.pid;
  }

  /** Puts it in the ledger as it stands. */
  journalProgress(): void {
    if (this.seemsClosed) return;
    this.writeRecord(undefined, true);
  }

  /** The writer has closed the file and been told that all is well, though RELEASE is yet to come. */
  journalClosed(): void {
    if (this.seemsClosed) return;
    this.writeRecord();
    this.journal.awaitRelease();
  }

  /** The same for one that may be stale. It cannot be merged yet, because its writer may go on at the old offsets. */
  async judgeClosed(): Promise<void> {
    const judging = this.judgeAll();
    // RELEASE deals with a failure.
    const judgement = await judging.catch(() => undefined);
    if (this.finalJudgement !== judging || this.outcome || this.state.settling || this.seemsClosed) return;
    if (judgement?.kind === 'fresh') this.journalClosed();
    else if (judgement?.kind === 'merged') this.journal.awaitMerge(this.handle, judgement.content);
  }

  private judgeAll(): Promise<Judgement> {
    this.finalJudgement ??= this.judge(this.overlays ? 'overlay' : 'whole');
    return this.finalJudgement;
  }

  moved(): void {
    this.record.path = this.state.path;
    this.journal.open();
  }

  /** Call before the file is changed. Returns whether the save had seemed closed. */
  resume(): boolean {
    this.finalJudgement = undefined;
    if (!this.seemsClosed) return false;
    this.journal.open();
    return true;
  }

  /** Takes note of a write. If that needs judging, the result settles when it may be acknowledged. */
  wrote(process: CallingProcess, offset: number, length: number): Promise<void> | undefined {
    const time = this.context.clock.now();
    this.writer ??= { process, time };
    this.holding = true;
    this.onlookers?.changed();
    this.record.bytes += length;
    this.record.end = time;
    this.extent = Math.max(this.extent, offset + length);
    const { seconds, extent } = this.judging;
    if (!this.suspicion || (seconds > JUDGING_BUDGET_SECONDS && this.extent < extent * 1.25)) return undefined;
    return this.judgeSoFar(this.extent % PAGE_SIZE === 0 ? 'chunk' : 'prefix');
  }

  /** Cutting the file at the end of what was written is how some writers finish. */
  truncatedTo(size: number): Promise<void> | undefined {
    const finishes = size > 0 && (size <= this.extent || !this.written);
    this.onlookers?.changed();
    this.truncated = true;
    this.extent = size;
    this.record.end = this.context.clock.now();
    return this.suspicion && finishes ? this.judgeSoFar('whole') : undefined;
  }

  private async judgeSoFar(extent: JudgeJob['extent']): Promise<void> {
    const started = this.context.clock.now();
    const judgement = await this.judge(extent);
    this.judging = { seconds: this.judging.seconds + this.context.clock.now() - started, extent: this.extent };
    if (this.outcome === 'refused') throw new Refused(Errno.EBUSY);
    if (judgement.kind !== 'conflict' || !this.suspicion || this.outcome || this.state.settling) return;
    this.refuse(this.suspicion.refusal(judgement));
  }

  private async judge(extent: JudgeJob['extent']): Promise<Judgement> {
    const size = extent === 'whole' ? this.handle.file.size : this.extent;
    return this.suspicion?.judge({ file: this.handle.fd, size }, extent, this.writer) ?? { kind: 'fresh' };
  }

  /** Puts the old content back and throws `Refused`. Unless it `enforces` it returns, and the save goes on unjudged. */
  refuse(refusal: Refusal, enforces = this.context.recorder.enforces): void {
    const { recorder, store } = this.context;
    const { record, state } = this;
    recorder.explain(this.actor, state.path, refusal);
    record.reason = refusal.reason;
    record.outcome = enforces ? 'refused' : 'warned';
    this.suspicion = undefined;
    if (!enforces) return;
    this.end('refused', () => {
      const submitted = this.keepRefused();
      try {
        this.putBack();
      } finally {
        // Left open, it would be put back at the next mount, over whatever has been saved by then.
        Object.assign(record, {
          before: store.contentOf(this.plan.old),
          after: undefined,
          submitted,
          end: this.context.clock.now(),
        });
        recorder.write(record);
      }
    });
    throw new Refused(refusal.errno);
  }

  private keepRefused(): Content | undefined {
    const { store, recorder } = this.context;
    const { file, fd } = this.handle;
    const size = this.truncated ? file.size : this.extent;
    const submitted = store.contentOf({ blob: this.blob, size, mode: file.mode });
    try {
      store.copyIn(submitted, fd);
      return submitted;
    } catch (error) {
      recorder.stateFailure(this.actor, this.state.path, `the refused content cannot be kept (${error})`);
      return undefined;
    }
  }

  private putBack(): void {
    const { recorder, store, files } = this.context;
    const { handle, state } = this;
    const { old, replacesOld } = this.plan;
    if (!old) truncate(handle.fd, 0);
    else if (store.has(store.contentOf(old))) store.copyOut(store.contentOf(old), handle.fd);
    if (old && old.mode !== handle.file.mode) changeMode(handle.fd, old.mode & 0o7777);
    handle.changedBehindKernel();
    if (!state.current) files.replace(state, this.session, handle.file, old?.blob);
    // The ledger shows the old version removed, so it must show it back.
    if (old && !replacesOld) recorder.record(this.actor, 'write', state.path, { after: store.contentOf(old) });
  }

  /** A writer that ignores its refusal goes on writing. All that it offers is kept. */
  keepOffered(data: Buffer, offset: number): void {
    const { store, recorder } = this.context;
    const { submitted } = this.record;
    if (!submitted || !store.fits(submitted.size + data.length)) return;
    // A failed write leaves the offset where it was, so what follows is taken to come after it, unless it is a retry.
    if (offset < submitted.size && store.holds(submitted, data, offset)) return;
    store.write(submitted, data, submitted.size);
    this.record.submitted = { ...submitted, size: submitted.size + data.length };
    recorder.write(this.record);
  }

  /** One handle is closed. The last one finishes the save. */
  leave(handle: OpenFile): Promise<void> | undefined {
    this.handles.delete(handle);
    const [other] = this.handles;
    if (!other) return this.finish();
    if (!this.state.settling) this.handle = other;
    return this.state.settling;
  }

  /** Takes the content as complete. The result, if any, settles when it is merged or put back, and never rejects. */
  finish(): Promise<void> | undefined {
    const { state } = this;
    if (this.outcome || state.settling) return state.settling;
    if (!this.suspicion) return void this.end('finished', () => this.commit());
    this.journal.released();
    const settled = this.reconcile(this.suspicion).finally(() => {
      state.settling = undefined;
    });
    this.context.background(`finishing the save of ${state.path}`, settled);
    state.settling = settled.catch(() => {});
    return state.settling;
  }

  private async reconcile(suspicion: Suspicion): Promise<void> {
    try {
      const judgement = await this.judgeAll();
      if (this.outcome) return;
      if (judgement.kind === 'conflict') this.refuse(suspicion.refusal(judgement));
      if (judgement.kind !== 'merged') return this.end('finished', () => this.commit());
      const submitted = this.writeMerged(suspicion, judgement);
      this.end('merged', () => this.commit(submitted));
    } catch (error) {
      this.actor.session.lateConflicts.add(this.state.path);
      // Whatever went wrong, the other session's change comes back.
      if (!this.outcome)
        this.refuseQuietly(suspicion.refusal({ kind: 'conflict', reason: `merging failed (${error})`, lines: [] }));
    }
  }

  private refuseQuietly(refusal: Refusal): void {
    try {
      this.refuse(refusal);
      this.end('finished', () => this.commit());
    } catch (error) {
      if (!(error instanceof Refused)) throw error;
    }
  }

  private writeMerged(suspicion: Suspicion, merge: Extract<Merge, { kind: 'merged' }>): Version {
    const { handle, record } = this;
    const { store } = this.context;
    const submitted = suspicion.submittedVersion(this.blob, handle.file.size);
    record.submitted = store.contentOf(submitted);
    store.copyIn(record.submitted, handle.fd);
    this.onlookers?.changed();
    writeAllAt(handle.fd, merge.content, 0);
    truncate(handle.fd, merge.content.length);
    handle.changedBehindKernel();
    Object.assign(record, { outcome: 'merged', reason: suspicion.announce(merge), end: this.context.clock.now() });
    return submitted;
  }

  private commit(submitted?: Version): void {
    const { files, store, work } = this.context;
    const { state, actor, handle, record } = this;
    const { file, fd } = handle;
    const version = files.replace(state, this.session, file, submitted ? undefined : this.blob);
    const before = store.contentOf(this.plan.old);
    const after = store.contentOf(version);
    state.writer = this.writer;
    if (!this.holding && file.size === 0) this.leftEmpty = version;
    if (!actor.runsGit) state.viewOf(this.session).submit(submitted ?? version, this.context.clock.now());
    actor.session.lateConflicts.saved(state.path);
    if (submitted || !this.seemsClosed || record.after?.mode !== after.mode) this.writeRecord(version);
    if (before) tellOfReplacedLines(this.context, actor, state.path, before, { fd, size: file.size });
    work.note(actor.session, state.path, { before, after, tick: version.tick });
  }

  private writeRecord(version?: Version, staysOpen = false): void {
    const { size, mode } = this.handle.file;
    this.record.after = this.context.store.contentOf(version ?? { blob: this.blob, size, mode });
    this.context.recorder.write(this.record, staysOpen);
  }

  /** Whatever `conclude` does, the path is let go. */
  private end(outcome: NonNullable<Save['outcome']>, conclude: () => void): void {
    const { state, context } = this;
    this.outcome = outcome;
    if (outcome !== 'finished') state.resizedAt = this.context.clock.now();
    try {
      conclude();
    } finally {
      this.onlookers?.conclude(state, this.session, outcome === 'refused');
      this.journal.stop();
      state.save = undefined;
      context.openSaves.delete(this);
      context.queue.wake(state);
      applyDeferred(state, this.handle);
    }
  }
}
