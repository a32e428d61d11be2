import type { Content } from '../common/content.js';
import { type Attempt, Wait } from '../common/wait.js';
import type { Version } from '../knowledge/file-record.js';
import { Refused } from '../ledger/recorder.js';
import { O_ACCMODE, O_APPEND, O_TRUNC, O_WRONLY } from '../linux/files.js';
import { Errno } from '../linux/libc.js';
import { isShell } from '../policy/programs.js';
import type { CallingProcess } from '../sessions/actor.js';
import { isBinary } from '../text/binary.js';
import { InPlaceChanges } from './in-place.js';
import { keepOld } from './keeping.js';
import { endangersWork, tellOfLosses } from './losses.js';
import { refuseLaterPiece } from './pieces.js';
import { noteAppendsRead } from './reading.js';
import { admitReplacement, beingSaved, reviewAfterRemoval, startsBinary } from './replacing.js';
import type { InFlight } from './save.js';
import { type HandleWriter, type OpenFile, sharesFile, type WriteRequest } from './tree-file.js';
import { WrittenSave } from './written-save.js';

/** Sorts the changes through one handle of a guarded file into saves, appends and changes in place. */
export class FileWriter implements HandleWriter {
  readonly records = true;
  private readonly inPlace: InPlaceChanges;
  private readonly onlyAppends: boolean;
  private save: WrittenSave | undefined;
  private isReserved = false;
  /** The empty version that it opened to rewrite. Until it writes, it holds nothing. */
  private openedEmpty: Version | undefined;
  /** What it had read when it joined its save. */
  private savedFrom: Version | undefined;
  private binary: boolean | undefined;
  private hasKept = false;
  /** The version with others' unfinished lines that it has written over in place. */
  private endangered: number | undefined;
  private closes = 0;
  /** Cleared once it writes after a close: then no close says that it is done. */
  private closeFinishes = true;

  constructor(
    private readonly context: InFlight,
    private readonly handle: OpenFile,
    private readonly processOf: (tid: number) => CallingProcess,
  ) {
    this.inPlace = new InPlaceChanges(context, handle);
    this.onlyAppends = (handle.flags & (O_APPEND | O_TRUNC)) === O_APPEND;
  }

  /** What git checks out can be had again, so a crash between its close and RELEASE may take it back. */
  get wantsFlush(): boolean {
    const isCheckout = this.handle.actor.runsGit && this.save?.isInDoubt === false;
    return !this.onlyAppends && !isCheckout;
  }

  private get sharesFile(): boolean {
    return sharesFile(this.handle);
  }

  /** For a file that exists. */
  open(path: string, attempt: Attempt): Promise<void> | undefined {
    const { context, handle } = this;
    const { flags, file } = handle;
    const truncates = (flags & O_TRUNC) !== 0;
    if (!truncates && (flags & (O_ACCMODE | O_APPEND)) !== O_WRONLY) return undefined;
    if (truncates && (file.size > 0 || context.saves.get(path)?.holdsPath)) return this.truncate(0, attempt);
    if (file.size > 0) {
      context.queue.reserve(path, handle);
      this.isReserved = true;
      return undefined;
    }
    this.openedEmpty = context.files.find(path).current;
    // The times change even so.
    if (truncates) handle.truncate(0);
    context.files.restamp(path, file);
    return undefined;
  }

  /** For a file that it has just made. After its session's removal, that is the second half of a save. */
  create(path: string): void {
    const { context, handle } = this;
    const { actor } = handle;
    const pending = context.removals.byPath.get(path);
    // A database removes and makes its journals all the time, and none is a rewrite of the last.
    const rewrites = pending?.actor.session.name === actor.session.name && (pending.replacing || !this.sharesFile);
    const removal = rewrites ? pending : undefined;
    context.queue.endTurn(path, actor.session.name);
    if (!removal && this.onlyAppends && !context.deferred.byPath.has(path)) {
      context.removals.end(path);
      this.inPlace.created(path);
      return;
    }
    const replacesOld = removal?.actor.process === actor.process;
    const review = removal && !this.onlyAppends ? reviewAfterRemoval(context, actor, path) : undefined;
    this.join(new WrittenSave(context, path, handle, { old: removal?.removed, review, replacesOld, truncated: true }));
    if (removal && replacesOld) context.removals.joinSave(removal);
    context.removals.end(path);
    // An appender must not hold the path.
    if (this.onlyAppends) this.save?.finish();
  }

  write(request: WriteRequest, attempt: Attempt): number | Promise<number> {
    const { data, offset, appends, fromMapping } = request;
    const { handle } = this;
    if (this.save?.phase === 'refused') {
      this.save.keepLateWrite(data, offset);
      throw new Refused(Errno.EBUSY);
    }
    if (appends && this.deferUntilCreated(data)) return data.length;
    const path = this.pathToChange(appends);
    if (path === undefined) return handle.writeAt(data, appends ? handle.file.size : offset);
    if (appends && !this.activeSave) return this.append(path, data);

    const rewrites = !fromMapping && !appends && offset === 0 && (!this.sharesFile || this.rewritesText(data));
    const save = this.saveFor(path, rewrites, attempt);
    if (!save) {
      let written = 0;
      const change = (): void => {
        written = handle.writeAt(data, offset);
      };
      this.alterInPlace(path, offset >= handle.file.size, change, attempt, data.length);
      return written;
    }
    const at = appends ? handle.file.size : offset;
    if (save.resume(at)) this.closeFinishes = false;
    const written = handle.writeAt(data, at);
    const judging = save.wrote(save.scribe ? undefined : this.processOf(attempt.tid), at, data.subarray(0, written));
    // A new database stays open for good, and recovery must not take its transactions for half a save.
    if (this.sharesFile && !save.isInDoubt && !save.record.before && isBinary(data)) save.finish();
    return judging?.then(() => written) ?? written;
  }

  truncate(size: number, attempt: Attempt): Promise<void> | undefined {
    const { handle } = this;
    if (this.save?.phase === 'refused') throw new Refused(Errno.EBUSY);
    if (this.save?.judging) throw new Wait(this.save.judging);
    if (this.trimsOvertakenSave(size)) return undefined;
    const path = this.pathToChange(false);
    if (path === undefined || (size === handle.file.size && !this.context.saves.has(path)))
      return handle.truncate(size);
    const rewrites = size < handle.file.size && (!this.sharesFile || !this.isBinary());
    const save = this.saveFor(path, rewrites, attempt, size === 0);
    if (!save) {
      // A large file is extended in no time, and cutting one in place is rare.
      this.alterInPlace(path, size > handle.file.size, () => handle.truncateNow(size), attempt);
      return undefined;
    }
    save.resume(size);
    return handle.truncate(size)?.then(() => save.truncatedTo(size)) ?? save.truncatedTo(size);
  }

  alter(change: () => void, attempt: Attempt): void {
    const path = this.pathToChange(false);
    const save = path === undefined ? undefined : (this.activeSave ?? this.saveFor(path, false, attempt));
    save?.resume(0);
    if (path === undefined || save) change();
    else this.alterInPlace(path, false, change, attempt);
  }

  flush(by: CallingProcess): Promise<void> | undefined {
    const { save, handle } = this;
    const { actor } = handle;
    this.inPlace.journalProgress();
    if (by.pid !== actor.process.pid || !save || save.handles.size > 1) return undefined;
    const first = ++this.closes === 1;
    const wroteItself = save.isInDoubt && save.scribe?.process.pid === by.pid;
    // Only a program that has neither closed a copy of the descriptor nor handed one on is surely done.
    if (first && wroteItself && !isShell(actor.program)) return this.finishAloud(save);
    if (save.isOver) return undefined;
    // A shell closes a descriptor right after opening a redirection, so its first close finishes nothing.
    const staysEmpty = first ? !save.holdsPath && !isShell(actor.program) : true;
    if (!this.closeFinishes || !(save.scribe || staysEmpty)) return undefined;
    if (!save.isInDoubt) return save.closed(false);
    // The writer is one of the signs of what it was made from.
    if (!save.scribe) return undefined;
    // Judging all of it at every close would be quadratic.
    this.closeFinishes = false;
    // A shell may write on through another descriptor. The program that it has turned into for `cat > f` is done.
    const listens = wroteItself && !isShell(by.freshName());
    return save.closed(listens)?.catch((error) => {
      actor.session.lateConflicts.add(save.path);
      actor.session.lateConflicts.told(save.path);
      throw error;
    });
  }

  close(): Promise<void> | undefined {
    this.cancelReservation();
    this.inPlace.journalProgress();
    if (this.endangered !== undefined) this.tellOfOverwritten(this.endangered);
    return this.save?.leave(this.handle);
  }

  /** A save, its own or a later one, tells of lost lines itself. */
  private tellOfOverwritten(since: number): void {
    const { context, handle } = this;
    const { path } = handle.file;
    if (path === undefined || this.save || context.saves.has(path)) return;
    const { tick, authors } = context.files.find(path).current;
    if (authors.includes(handle.actor.session.name)) tellOfLosses(context, path, { tick, since });
  }

  journalProgress(): void {
    this.inPlace.journalProgress();
    this.save?.journalProgress();
  }

  /** Fails if the save is refused, and no write has said so. Another session's read may have finished it already. */
  private async finishAloud(save: WrittenSave): Promise<void> {
    await save.finish();
    if (save.phase === 'refused' && this.handle.actor.session.lateConflicts.told(save.path))
      throw new Refused(Errno.EBUSY);
  }

  /** The handle's path, or `undefined` if the file has no name any more. */
  private pathToChange(appends: boolean): string | undefined {
    const { context, handle } = this;
    const { displaced, actor, file } = handle;
    if (displaced?.replaced && !appends) {
      const reason = `${displaced.by} replaced the file after it was opened, so this write would be lost`;
      const refusal = { errno: Errno.EBUSY, reason, next: 'open the file again', other: displaced.by };
      context.recorder.refuse(actor, 'write', displaced.path, refusal);
    }
    const { path } = file;
    if (path === undefined) return undefined;
    const running = context.saves.get(path);
    const isPutOff = appends && running instanceof WrittenSave && running.session !== actor.session.name;
    if (running?.judging && !isPutOff) throw new Wait(running.judging);
    if (!running) context.files.at(path, file);
    if (this.save?.phase === 'merged' && !appends) {
      const reason = 'the save was merged when the file was closed, and its offsets no longer fit';
      context.recorder.refuse(actor, 'write', path, { errno: Errno.EBUSY, reason, next: 'open the file again' });
    }
    return path;
  }

  /** Another's read ended its save, at this very size. The `ftruncate` that was meant to end it must not cut their work. */
  private trimsOvertakenSave(size: number): boolean {
    const { save, handle, context } = this;
    if (save?.phase === 'merged') return save.record.submitted?.size === size;
    if (save?.phase !== 'saved' || save.record.after?.size !== size) return false;
    const last = context.saves.get(save.path)?.session ?? context.files.find(save.path).lastAuthor;
    return last !== save.session && this.sharesFile && handle.reads !== 'cached' && handle.version === this.savedFrom;
  }

  private get activeSave(): WrittenSave | undefined {
    return this.save?.phase === 'open' || this.save?.phase === 'closed' ? this.save : undefined;
  }

  private cancelReservation(): void {
    if (this.isReserved) this.context.queue.cancelReservation(this.handle);
  }

  private join(save: WrittenSave): WrittenSave {
    save.handles.add(this.handle);
    this.cancelReservation();
    this.openedEmpty = undefined;
    this.savedFrom = this.handle.version;
    this.save = save;
    return save;
  }

  /** The save that a change belongs to, if any: the one under way, or a new one if the change `rewrites` the file. */
  private saveFor(path: string, rewrites: boolean, attempt: Attempt, truncates = false): WrittenSave | undefined {
    const { context, handle } = this;
    const { actor } = handle;
    const running = context.saves.get(path);
    if (running instanceof WrittenSave) {
      const own = running.session === actor.session.name;
      if (own && (running.holdsPath || rewrites || !this.sharesFile)) return this.join(running);
      // An editor that had got the program's own lock would have read since, and that ends the other's rewrite.
      const lockless =
        rewrites && running.overlays && context.files.viewOf(context.files.find(path), actor.session).read > 0;
      if (running.holdsPath && !own && (lockless || ![...running.handles].every(sharesFile)))
        context.recorder.refuse(actor, 'write', path, beingSaved(running.session));
      const judging = running.finish();
      if (judging) throw new Wait(judging);
    }
    const openedEmpty = this.openedEmpty ?? (this.sharesFile ? undefined : this.save?.leftEmpty);
    return rewrites || openedEmpty ? this.beginSave(path, openedEmpty, truncates, attempt) : undefined;
  }

  private beginSave(path: string, empty: Version | undefined, truncates: boolean, attempt: Attempt): WrittenSave {
    const { context, handle } = this;
    const { actor, file } = handle;
    if (this.sharesFile) context.queue.enter(path, file, actor, 'rewrite', attempt);
    const known = context.files.at(path, file);
    const old = known.current.content as Content;
    const filledSince = empty && file.size > 0 && known.changesByOthers(actor.session.name, empty.tick).length > 0;
    // It never saw what was appended since, so that is kept like any other change that a save has missed.
    const openedEmpty = filledSince && empty.content?.blob === old.blob ? empty : undefined;
    if (this.sharesFile && handle.reads === 'cached') context.readings.note(actor, path, known);
    for (const other of file.handles)
      if (other.actor.session === actor.session && !other.writer) noteAppendsRead(context, other);

    const review = admitReplacement(context, actor, path, attempt, { isBinaryNow: () => this.isBinary(), openedEmpty });
    keepOld(context, actor, path, old, handle.fd);
    const truncated = truncates || file.size === 0 || Boolean(filledSince);
    const save = this.join(new WrittenSave(context, path, handle, { old, review, replacesOld: true, truncated }));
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

  private alterInPlace(path: string, extendsFile: boolean, change: () => void, attempt: Attempt, bytes = 0): void {
    const { context, handle, inPlace } = this;
    const guarded = !this.isBinary();
    // A database changes all the time, so what it held is kept only when a handle first overwrites some of it.
    const keeps = !extendsFile && (!this.hasKept || (guarded && !inPlace.continues(path, 'write')));
    const { content, tick } = context.files.find(path).current;
    if (!extendsFile) context.store.awaitPacked(content);
    if (keeps) {
      if (!this.sharesFile) admitReplacement(context, handle.actor, path, attempt, {});
      if (content && context.store.isModest(content.size)) keepOld(context, handle.actor, path, content, handle.fd);
      if ((guarded || !this.sharesFile) && endangersWork(context, handle.actor.session, path)) this.endangered ??= tick;
      this.hasKept = true;
    }
    this.cancelReservation();
    inPlace.alter(path, { extends: extendsFile, guarded, bytes }, change);
  }

  private append(path: string, data: Buffer): number {
    const { saves, deferred } = this.context;
    const { actor } = this.handle;
    refuseLaterPiece(this.context, this.handle, path, data);
    const save = saves.get(path);
    // The session's own append is not put off: it may read the file next.
    if (save instanceof WrittenSave && (!save.holdsPath || (save.session === actor.session.name && !save.isInDoubt)))
      save.finish();
    if (saves.has(path)) deferred.add(path, actor, data);
    else this.inPlace.append(path, data);
    return data.length;
  }

  /** An append that follows its path finds no file between another session's unlink and create. */
  private deferUntilCreated(data: Buffer): boolean {
    const { actor, displaced } = this.handle;
    if (!displaced || !this.context.removals.byPath.has(displaced.path)) return false;
    this.context.deferred.add(displaced.path, actor, data);
    return true;
  }
}
