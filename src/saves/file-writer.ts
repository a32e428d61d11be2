import { type Attempt, Wait } from '../common/wait.js';
import { Refused } from '../ledger/recorder.js';
import { O_ACCMODE, O_APPEND, O_TRUNC, O_WRONLY } from '../linux/files.js';
import { Errno } from '../linux/libc.js';
import { type CallingProcess, isShell } from '../sessions/callers.js';
import { isBinary } from '../text/binary.js';
import type { SaveContext } from './context.js';
import { deferAppend } from './deferred-appends.js';
import type { FileState, Version } from './file-state.js';
import type { Gaps } from './gaps.js';
import { InPlaceChanges } from './in-place.js';
import { admitReplacement, beingSaved, keepOld, startsBinary } from './replacing.js';
import { Save } from './save.js';
import { Suspicion } from './suspicion.js';
import { type OpenFile, sharesFile } from './tree-file.js';
import type { HandleWriter, WriteRequest } from './writer.js';

/** Sorts the changes through one handle of a guarded file into saves, appends and changes in place. */
export class FileWriter implements HandleWriter {
  readonly wantsFlush: boolean;
  readonly records = true;
  private readonly inPlace: InPlaceChanges;
  private save: Save | undefined;
  private reservation: FileState | undefined;
  /** The empty version that it opened to rewrite. Until it writes, it holds nothing. */
  private openedEmpty: Version | undefined;
  /** What it had read when it joined its save. */
  private savedFrom: Version | undefined;
  private binary: boolean | undefined;
  private hasKept = false;
  private closes = 0;
  /** Cleared once it writes after a close: then no close says that it is done. */
  private closeFinishes = true;

  constructor(
    private readonly context: SaveContext,
    private readonly gaps: Gaps,
    private readonly handle: OpenFile,
    private readonly processOf: (tid: number) => CallingProcess,
  ) {
    this.inPlace = new InPlaceChanges(context, handle);
    this.wantsFlush = !(handle.flags & O_APPEND) || (handle.flags & O_TRUNC) !== 0;
  }

  private get sharesFile(): boolean {
    return sharesFile(this.handle);
  }

  /** For a file that exists. */
  open(state: FileState, attempt: Attempt): Promise<void> | undefined {
    const { flags, file } = this.handle;
    const truncates = (flags & O_TRUNC) !== 0;
    if (!truncates && (flags & (O_ACCMODE | O_APPEND)) !== O_WRONLY) return undefined;
    if (state.save?.holding && truncates) return this.truncate(0, attempt);
    if (file.size === 0) {
      this.openedEmpty = state.current;
      // The times change even so.
      return truncates ? this.handle.truncate(0) : undefined;
    }
    if (truncates) return this.truncate(0, attempt);
    this.context.queue.reserve(state, this.handle);
    this.reservation = state;
    return undefined;
  }

  /** For a file that it has just made. In its session's gap, that is the second half of a save. */
  create(state: FileState): void {
    const { context, handle } = this;
    const { actor } = handle;
    // A database removes and makes its journals all the time, and none is a rewrite of the last.
    const rewrites = state.gap?.actor.session.name === actor.session.name && (state.gap.replacing || !this.sharesFile);
    const gap = rewrites ? state.gap : undefined;
    context.queue.endTurn(state, actor.session.name);
    if (!gap && !this.wantsFlush && !state.deferred) {
      this.gaps.end(state);
      this.inPlace.created(state);
      return;
    }
    const replacesOld = gap?.actor.process === actor.process;
    const suspicion = this.wantsFlush ? Suspicion.of(context, actor, state, gap?.removed) : undefined;
    const usable = suspicion?.judgeAhead(() => false)?.kind === 'fresh' ? undefined : suspicion;
    this.join(new Save(context, state, handle, { old: gap?.removed, suspicion: usable, replacesOld, truncated: true }));
    if (gap && replacesOld) context.recorder.note({ drop: gap.record.seq });
    this.gaps.end(state);
    // An appender must not hold the path.
    if (!this.wantsFlush) this.save?.finish();
  }

  write(request: WriteRequest, attempt: Attempt): number | Promise<number> {
    const { data, offset, appends, fromMapping } = request;
    const { handle } = this;
    if (this.save?.outcome === 'refused') {
      this.save.keepOffered(data, offset);
      throw new Refused(Errno.EBUSY);
    }
    if (appends && this.deferInGap(data)) return data.length;
    const state = this.stateToChange(appends);
    if (!state) return handle.writeAt(data, appends ? handle.file.size : offset);
    if (appends && !this.activeSave(state)) return this.append(state, data);

    const rewrites = !fromMapping && !appends && offset === 0 && (!this.sharesFile || this.rewritesText(data));
    const save = this.saveFor(state, rewrites, attempt);
    if (!save) {
      let written = 0;
      const change = (): void => {
        written = handle.writeAt(data, offset);
      };
      this.alterInPlace(state, offset >= handle.file.size, change, attempt, data.length);
      return written;
    }
    if (save.resume()) this.closeFinishes = false;
    const at = appends ? handle.file.size : offset;
    const written = handle.writeAt(data, at);
    const process = save.written ? handle.actor.process : this.processOf(attempt.tid);
    const judging = save.wrote(process, at, written);
    // A new database stays open for good, and recovery must not take its transactions for half a save.
    if (this.sharesFile && !save.isSuspect && !save.record.before && isBinary(data)) save.finish();
    return judging?.then(() => written) ?? written;
  }

  truncate(size: number, attempt: Attempt): Promise<void> | undefined {
    const { handle } = this;
    if (this.save?.outcome === 'refused') throw new Refused(Errno.EBUSY);
    if (this.trimsOvertakenSave(size)) return undefined;
    const state = this.stateToChange(false);
    if (!state || (size === handle.file.size && !state.save)) return handle.truncate(size);
    const rewrites = size < handle.file.size && (!this.sharesFile || !this.isBinary());
    const save = this.saveFor(state, rewrites, attempt, size === 0);
    if (!save) {
      // A large file is extended in no time, and cutting one in place is rare.
      this.alterInPlace(state, size > handle.file.size, () => handle.truncateNow(size), attempt);
      return undefined;
    }
    save.resume();
    return handle.truncate(size)?.then(() => save.truncatedTo(size)) ?? save.truncatedTo(size);
  }

  alter(change: () => void, attempt: Attempt): void {
    const state = this.stateToChange(false);
    const save = state && (this.activeSave(state) ?? this.saveFor(state, false, attempt));
    save?.resume();
    if (!state || save) change();
    else this.alterInPlace(state, false, change, attempt);
  }

  flush(by: CallingProcess): Promise<void> | undefined {
    const { save, handle } = this;
    this.inPlace.journalProgress();
    if (by.pid !== handle.actor.process.pid || !save || save.outcome || save.handles.size > 1) return undefined;
    const first = ++this.closes === 1;
    // Only a program that has neither closed a copy of the descriptor nor handed one on is surely done.
    // It can still be told of a conflict.
    if (save.isSuspect && first && save.writerPid === by.pid) {
      return save.finish()?.then(() => {
        if (save.outcome !== 'refused') return;
        handle.actor.session.lateConflicts.told(save.state.path);
        throw new Refused(Errno.EBUSY);
      });
    }
    // A shell closes a descriptor right after opening a redirection, so its first close finishes nothing.
    const staysEmpty = first ? !save.holding && !isShell(handle.actor.program) : true;
    if (!this.closeFinishes || !(save.written || staysEmpty)) return undefined;
    if (!save.isSuspect) return void save.journalClosed();
    // The writer is one of the signs of what it was made from.
    if (!save.written) return undefined;
    // Judging all of it at every close would be quadratic.
    this.closeFinishes = false;
    return save.judgeClosed();
  }

  close(): Promise<void> | undefined {
    if (this.reservation) this.context.queue.cancelReservation(this.reservation, this.handle);
    this.inPlace.journalProgress();
    return this.save?.leave(this.handle);
  }

  journalProgress(): void {
    this.inPlace.journalProgress();
    if (this.save && !this.save.outcome) this.save.journalProgress();
  }

  /** The state of the handle's path, or `undefined` if the file has no name any more. */
  private stateToChange(appends: boolean): FileState | undefined {
    const { context, handle } = this;
    const { displaced, actor, file } = handle;
    if (displaced?.replaced && !appends) {
      const reason = `${displaced.by} replaced the file after it was opened, so this write would be lost`;
      const refusal = { errno: Errno.EBUSY, reason, next: 'open the file again', other: displaced.by };
      context.recorder.refuse(actor, 'write', displaced.path, refusal);
    }
    if (file.path === undefined) return undefined;
    const state = context.files.at(file.path, file);
    if (state.settling && (!appends || !state.save)) throw new Wait(state.settling);
    if (this.save?.outcome === 'merged' && !appends) {
      const reason = 'the save was merged when the file was closed, and its offsets no longer fit';
      context.recorder.refuse(actor, 'write', state.path, { errno: Errno.EBUSY, reason, next: 'open the file again' });
    }
    return state;
  }

  /** Another's read ended its save, at this very size. The `ftruncate` that was meant to end it must not cut their work. */
  private trimsOvertakenSave(size: number): boolean {
    const { save, handle } = this;
    if (save?.outcome !== 'finished' || save.record.after?.size !== size) return false;
    const overtaken = (save.state.save?.session ?? save.state.lastAuthor) !== save.session;
    return overtaken && this.sharesFile && handle.direct && handle.version === this.savedFrom;
  }

  private activeSave(state: FileState): Save | undefined {
    return this.save === state.save && !state.settling ? this.save : undefined;
  }

  private join(save: Save): Save {
    save.handles.add(this.handle);
    if (this.reservation) this.context.queue.cancelReservation(this.reservation, this.handle);
    this.openedEmpty = undefined;
    this.savedFrom = this.handle.version;
    this.save = save;
    return save;
  }

  /** The save that a change belongs to, if any: the one under way, or a new one if the change `rewrites` the file. */
  private saveFor(state: FileState, rewrites: boolean, attempt: Attempt, truncates = false): Save | undefined {
    const { context, handle } = this;
    const { actor } = handle;
    const running = state.save;
    if (running) {
      const own = running.session === actor.session.name;
      if (own && (running.holding || rewrites || !this.sharesFile)) return this.join(running);
      // An editor that had got the program's own lock would have read since, and that ends the other's rewrite.
      const lockless = rewrites && running.overlays && state.findView(actor.session.name)?.hasRead;
      if (running.holding && !own && (lockless || ![...running.handles].every(sharesFile))) {
        context.recorder.refuse(actor, 'write', state.path, beingSaved(running.session));
      }
      const settling = running.finish();
      if (settling) throw new Wait(settling);
    }
    const openedEmpty = this.openedEmpty ?? (this.sharesFile ? undefined : this.save?.leftEmpty);
    if (!rewrites && !openedEmpty) return undefined;
    if (this.sharesFile) context.queue.enter(state, handle.file, actor, 'rewrite', attempt);

    const filledSince =
      openedEmpty && handle.file.size > 0 && state.foreignChange(actor.session.name).tick > openedEmpty.tick;
    // It never saw what was appended since, so that is kept like any other change that a save has missed.
    if (filledSince && openedEmpty.blob === state.current?.blob)
      state.viewOf(actor.session.name).read(openedEmpty, actor.process);
    if (this.sharesFile && !handle.direct)
      state.viewOf(actor.session.name).read(state.current as Version, actor.process);
    const suspicion = admitReplacement(context, actor, state, attempt, () => this.isBinary());
    keepOld(context, actor, state, () => context.store.keep(state, handle.fd));
    const truncated = truncates || handle.file.size === 0 || Boolean(filledSince);
    const save = this.join(
      new Save(context, state, handle, { old: state.current, suspicion, replacesOld: true, truncated }),
    );
    if (filledSince) handle.truncateNow(0);
    return save;
  }

  private isBinary(): boolean {
    this.binary ??= this.handle.file.size > 0 ? startsBinary(this.handle.fd) : undefined;
    return this.binary ?? false;
  }

  private rewritesText(data: Buffer): boolean {
    if (isBinary(data)) this.binary = true;
    return !this.isBinary();
  }

  private alterInPlace(state: FileState, extendsFile: boolean, change: () => void, attempt: Attempt, bytes = 0): void {
    const { context, handle, inPlace } = this;
    const guarded = !this.isBinary();
    // A database changes all the time, so what it held is kept only when a handle first overwrites some of it.
    const keeps = !extendsFile && (!this.hasKept || (guarded && !inPlace.continues(state, 'write')));
    if (keeps) {
      if (!this.sharesFile) admitReplacement(context, handle.actor, state, attempt, undefined);
      keepOld(context, handle.actor, state, () => context.store.keep(state, handle.fd));
      this.hasKept = true;
    }
    if (this.reservation) context.queue.cancelReservation(this.reservation, handle);
    inPlace.alter(state, { extends: extendsFile, guarded, bytes }, change);
  }

  private append(state: FileState, data: Buffer): number {
    const { actor } = this.handle;
    const { save } = state;
    // The session's own append is not put off: it may read the file next.
    if (save && (!save.holding || (save.session === actor.session.name && !save.isSuspect))) save.finish();
    if (state.save) deferAppend(this.context, state, actor, data);
    else this.inPlace.append(state, data);
    return data.length;
  }

  /** An append that follows its path finds no file between another session's unlink and create. */
  private deferInGap(data: Buffer): boolean {
    const { actor, displaced } = this.handle;
    const state = displaced && this.context.files.find(displaced.path);
    if (state?.gap) deferAppend(this.context, state, actor, data);
    return state?.gap !== undefined;
  }
}
