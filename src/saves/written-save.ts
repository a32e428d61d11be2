import type { Content } from '../common/content.js';
import type { Extent } from '../judging/job-types.js';
import { refusedWhole, type Verdict } from '../judging/verdict.js';
import type { Version } from '../knowledge/file-record.js';
import { Refused } from '../ledger/recorder.js';
import { changeMode, truncate, writeAllAt } from '../linux/files.js';
import { Errno } from '../linux/libc.js';
import { MIB } from '../policy/settings.js';
import type { CallingProcess } from '../sessions/actor.js';
import { MidSaveReaders } from './mid-save-readers.js';
import { isFullBuffer, Repeats } from './repeats.js';
import type { Review } from './review.js';
import { type Accepted, type InFlight, Save } from './save.js';
import { JUDGING_BUDGET } from './time-limits.js';
import type { OpenFile, Scribe, TreeFile } from './tree-file.js';
import { describeMerge } from './verdict-text.js';

const PAGE_SIZE = 4096;

export interface SavePlan {
  readonly old: Content | undefined;
  readonly review: Review | undefined;
  /** False where the ledger already shows the old version removed. */
  readonly replacesOld: boolean;
  readonly truncated: boolean;
}

/** A save through open handles. It is written through, and the old content is put back if it is refused or the daemon dies. */
export class WrittenSave extends Save {
  readonly handles = new Set<OpenFile>();
  readers: MidSaveReaders | undefined;
  /** Who wrote last. Absent until something has been written. */
  scribe: Scribe | undefined;
  /** The version that it made, where it was finished before its new file had been written. */
  leftEmpty: Version | undefined;
  private blob: number;
  /** Whether some of its blob has been kept, which from then on may only grow. */
  private isKept = false;
  private readonly replacesOld: boolean;
  private truncated: boolean;
  /** How far it has written. */
  private extent = 0;
  /** A verdict that holds whatever else is written. */
  private final: Verdict | undefined;
  /** The judgement of all that is there now. */
  private whole: Promise<Verdict | undefined> | undefined;
  private repeats: Repeats | undefined;
  private spent = { seconds: 0, extent: 0 };
  /** What is kept only so that a new daemon can finish its merge. */
  private forRecovery: readonly Content[] | undefined;

  constructor(
    context: InFlight,
    path: string,
    private handle: OpenFile,
    plan: SavePlan,
  ) {
    super(context, handle.actor, path, plan.old, plan.review);
    this.blob = context.store.newBlob();
    this.replacesOld = plan.replacesOld;
    this.truncated = plan.truncated;
    this.record.before = plan.replacesOld ? plan.old : undefined;
    this.stillOpen();
    this.handles.add(handle);
    for (const reader of handle.file.handles) {
      if (!reader.version || reader.actor.session.name === this.session) continue;
      this.watched().present(reader.actor.session);
      reader.overtaken = this;
    }
  }

  protected get file(): TreeFile {
    return this.handle.file;
  }

  protected get appender(): OpenFile {
    return this.handle;
  }

  /** A new file holds nothing until it is written, so that it can serve as a lock. */
  get holdsPath(): boolean {
    return this.old !== undefined || this.scribe !== undefined;
  }

  /** Whether it may yet be merged or refused. */
  get isInDoubt(): boolean {
    return this.review !== undefined && this.final === undefined;
  }

  /** Whether the old content still shows behind what it has written, for an `ftruncate` to cut off. */
  get overlays(): boolean {
    return !this.truncated && this.extent < this.file.size;
  }

  watched(): MidSaveReaders {
    this.readers ??= new MidSaveReaders(this.context, this.session);
    return this.readers;
  }

  override moved(): void {
    super.moved();
    this.stillOpen();
  }

  /** Tells the journal that a new daemon should put the old content back. */
  stillOpen(): void {
    this.dropClose();
    if (this.phase === 'closed') this.phase = 'open';
    this.context.recorder.noteOpen({ record: this.record });
  }

  /** Puts it in the ledger as it stands. */
  journalProgress(): void {
    if (this.phase !== 'open') return;
    this.record.after = this.offered();
    this.context.recorder.write(this.record, true);
  }

  /** For one that stays open, as `job > results` does. Throws `Wait` while a large one is copied. */
  override keepSoFar(): void {
    if (this.phase !== 'open' || this.isInDoubt || !this.scribe) return;
    this.isKept = true;
    this.journalProgress();
    this.context.store.keep(this.offered(), this.handle.fd, true);
  }

  /** Call before the file is changed from this offset on. Returns whether the save had seemed closed. Throws `Wait`. */
  resume(offset: number): boolean {
    if (this.isKept && offset < this.file.size) {
      this.context.store.awaitPacked(this.offered());
      [this.blob, this.isKept] = [this.context.store.newBlob(), false];
    }
    this.whole = undefined;
    if (this.phase !== 'closed') return false;
    this.stillOpen();
    return true;
  }

  /** Takes note of a write. If that needs judging, the result settles when it may be acknowledged. */
  wrote(process: CallingProcess | undefined, offset: number, data: Buffer): Promise<void> | undefined {
    const { record, spent } = this;
    const { length } = data;
    record.bytes += length;
    record.end = this.context.clock.now();
    this.scribe = {
      process: this.scribe?.process ?? process ?? this.actor.process,
      time: record.end,
      waited: record.waited ?? 0,
    };
    this.readers?.changed();
    this.context.quietWork.changed(this.session, this.path);
    this.extent = Math.max(this.extent, offset + length);
    if (!this.isInDoubt) return undefined;
    const isSpared = spent.seconds > JUDGING_BUDGET && this.extent < spent.extent * 1.25;
    // After a whole number of pages, more very likely follows.
    if (isSpared || this.extent % PAGE_SIZE === 0 || this.bringsNothingNew(data))
      return void this.review?.prepare(this.scribe);
    return this.judgeSoFar('start', this.judge('start'));
  }

  private bringsNothingNew(data: Buffer): boolean {
    const { old, context } = this;
    if (!old || !isFullBuffer(data) || old.size > context.settings.limits.mergeMiB * MIB) return false;
    this.repeats ??= context.store.has(old) ? new Repeats(context.store.read(old)) : undefined;
    return this.repeats?.goOnWith(data) === true;
  }

  /** Cutting the file at the end of what was written is how some writers finish. */
  truncatedTo(size: number): Promise<void> | undefined {
    const finishes = size > 0 && (size <= this.extent || !this.scribe);
    this.readers?.changed();
    this.truncated = true;
    this.extent = size;
    this.record.end = this.context.clock.now();
    return this.isInDoubt && finishes ? this.judgeSoFar('whole', this.judgeAll()) : undefined;
  }

  /**
   * Its writer has closed the file, and is about to be told that all is well. It cannot be merged yet, because the writer
   * may go on at the old offsets. One that `listens` is told of a refusal.
   */
  closed(listens: boolean): Promise<void> | undefined {
    if (this.phase !== 'open') return undefined;
    if (!this.isInDoubt) return void this.journalClosed(this.final?.kind === 'refused' ? undefined : this.final);
    const judging = this.judgeAll();
    const act = (verdict: Verdict | undefined): void => {
      if (this.whole !== judging || this.phase !== 'open' || !verdict) return;
      if (verdict.kind !== 'refused') this.journalClosed(verdict);
      else if (listens) this.actOn(verdict);
    };
    // RELEASE deals with a failure.
    return judging.then(act, () => {});
  }

  /** A writer that ignores its refusal goes on writing. All that it offers is kept. */
  keepLateWrite(data: Buffer, offset: number): void {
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
    if (!this.judging) this.handle = other;
    return this.judging;
  }

  finish(): Promise<void> | undefined {
    if (this.isOver || this.judging) return this.judging;
    if (!this.isInDoubt) return void this.conclude(this.final?.kind === 'refused' ? undefined : this.final);
    // The word of its close stands however long the rest takes.
    this.context.awaitingRelease.cancel(this);
    const judging = this.beginJudging();
    this.context.background(`finishing the save of ${this.path}`, this.reconcile());
    return judging;
  }

  private async reconcile(): Promise<void> {
    try {
      const verdict = await this.judgeAll();
      if (!this.isOver) this.conclude(verdict);
    } catch (error) {
      this.actor.session.lateConflicts.add(this.path);
      try {
        // Whatever went wrong, the other session's change comes back.
        if (!this.isOver) this.conclude(refusedWhole('clash', [], `merging failed (${error})`));
      } catch (failure) {
        if (!this.isOver) this.end('failed');
        if (!(failure instanceof Refused)) throw failure;
      }
    }
  }

  private judgeAll(): Promise<Verdict | undefined> {
    this.whole ??= this.judge(this.overlays ? 'overlay' : 'whole');
    return this.whole;
  }

  private async judge(extent: Extent): Promise<Verdict | undefined> {
    const { handle, scribe, extent: written } = this;
    const size = extent === 'start' ? written : handle.file.size;
    return this.review?.judge({ content: { file: handle.fd, size }, extent, written, scribe });
  }

  private async judgeSoFar(extent: Extent, judging: Promise<Verdict | undefined>): Promise<void> {
    const { clock } = this.context;
    const started = clock.now();
    const verdict = await judging;
    this.spent = { seconds: this.spent.seconds + clock.now() - started, extent: this.extent };
    if (this.phase === 'refused') throw new Refused(Errno.EBUSY);
    if (verdict && this.phase === 'open' && (extent === 'start' || verdict.kind === 'refused')) this.actOn(verdict);
  }

  /** For a verdict that no later write changes. In warn mode a refusal is one. */
  private actOn(verdict: Verdict): void {
    if (verdict.kind === 'refused' && this.review) this.refuse(this.review.refusal(verdict));
    this.final = verdict;
  }

  /** Journals all that a new daemon needs to finish it. If a merge cannot be kept for that, it stays open. */
  private journalClosed(verdict: Accepted | undefined): void {
    const { store, recorder, awaitingRelease } = this.context;
    const { record, file } = this;
    if (verdict?.kind === 'merged') {
      const [submitted, after] = [
        store.newContent(file),
        store.newContent({ size: verdict.content.length, mode: file.mode }),
      ];
      this.forRecovery = [submitted, after];
      try {
        store.copyIn(submitted, this.handle.fd);
        store.write(after, Buffer.from(verdict.content));
      } catch {
        return void this.dropClose();
      }
      const { reason, notices } = describeMerge(verdict, this.session, this.path);
      const merged = { ...record, outcome: 'merged' as const, reason, submitted, after };
      recorder.noteOpen({ record: merged, closed: { fact: this.factOf(after, verdict), notices } });
    } else {
      record.after = this.offered();
      recorder.write(record, { fact: this.factOf(record.after, verdict) });
    }
    this.phase = 'closed';
    awaitingRelease.begin(this);
  }

  private dropClose(): void {
    this.context.awaitingRelease.cancel(this);
    if (this.forRecovery) for (const content of this.forRecovery) this.context.store.discard(content);
    this.forRecovery = undefined;
  }

  protected offered(): Content {
    return { blob: this.blob, size: this.file.size, mode: this.file.mode };
  }

  protected keepOffered(): Content {
    const content = { ...this.offered(), size: this.truncated ? this.file.size : this.extent };
    this.context.store.copyIn(content, this.handle.fd);
    return content;
  }

  protected rewrite(content: Uint8Array): void {
    const { handle } = this;
    this.readers?.changed();
    writeAllAt(handle.fd, Buffer.from(content.buffer, content.byteOffset, content.length), 0);
    truncate(handle.fd, content.length);
    handle.changedBehindKernel();
  }

  protected install(): undefined {
    this.file.scribe = this.scribe;
  }

  protected withdraw(): void {
    const { recorder, store, files } = this.context;
    const { handle, file, old, path, actor } = this;
    if (!old) truncate(handle.fd, 0);
    else if (store.has(old)) store.copyOut(old, handle.fd);
    if (old && old.mode !== file.mode) changeMode(handle.fd, old.mode & 0o7777);
    handle.changedBehindKernel();
    if (!files.find(path).current.content)
      files.learn(files.change(actor.session, path, old ?? store.newContent(file), { stamp: file.stamp }));
    // The ledger shows the old version removed, so it must show it back.
    if (old && !this.replacesOld) recorder.record(actor, 'write', path, { after: old });
  }

  protected writeRecord(isInLedger: boolean): void {
    // A new daemon would finish it from what its close has journaled, so this can wait for the next write.
    if (isInLedger) this.context.recorder.hold({ closed: this.record.seq });
    else this.context.recorder.write(this.record);
  }

  protected override ended(): void {
    const refused = this.phase === 'refused';
    this.dropClose();
    this.repeats = undefined;
    if (!this.holdsPath && this.file.size === 0) this.leftEmpty = this.context.files.find(this.path).current;
    if (refused) this.context.files.restamp(this.path, this.file);
    this.readers?.conclude(this.path, refused);
  }
}
