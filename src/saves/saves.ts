import { type Attempt, Wait } from '../common/wait.js';
import type { Content, Operation } from '../ledger/record.js';
import { O_ACCMODE, O_APPEND, O_TRUNC, O_WRONLY } from '../linux/files.js';
import { isFile } from '../linux/stat.js';
import type { Actor, CallingProcess } from '../sessions/callers.js';
import type { Session } from '../sessions/session.js';
import type { SaveContext } from './context.js';
import { abandonDeferred } from './deferred-appends.js';
import type { FileState } from './file-state.js';
import { FileWriter } from './file-writer.js';
import { Gaps } from './gaps.js';
import { keepSpecial, type Occupied, Remover } from './removing.js';
import { Renamer } from './renaming.js';
import { beingSaved, keepOld } from './replacing.js';
import { INLINE_COPY_BYTES } from './store.js';
import { type OpenFile, sharesFile, type TreeFile } from './tree-file.js';

const RESIZING_SECONDS = 1;

/**
 * Whether the kernel's size may lag behind the file's. It drops the answer to GETATTR if a write ends meanwhile,
 * and a cached read then stops early: a save made from that would seem to delete the rest.
 */
function hasUnsureSize({ resizedAt }: FileState, { file, openedAt }: OpenFile): boolean {
  return resizedAt !== undefined && (openedAt - resizedAt < RESIZING_SECONDS || file.handles.some(isAppending));
}

const isAppending = ({ flags }: OpenFile): boolean => (flags & O_APPEND) !== 0;

/** The way in: everything that happens to the content of a file outside git's folders comes through here. */
export class Saves {
  readonly remover: Remover;
  readonly renamer: Renamer;
  private readonly gaps: Gaps;

  constructor(
    readonly context: SaveContext,
    private readonly processOf: (tid: number) => CallingProcess,
  ) {
    this.gaps = new Gaps(context);
    this.remover = new Remover(context, this.gaps);
    this.renamer = new Renamer(context, this.gaps, this.remover);
  }

  /** Waits until the file can be read whole. A reader that `informs` its session may take a turn. */
  awaitReadable(actor: Actor, path: string, file: TreeFile, informs: boolean, attempt: Attempt): FileState {
    const { files, queue } = this.context;
    const { session } = actor;
    const state = files.at(path, file);
    const contested = informs && queue.isContested(state);
    const takesTurn = contested && !state.hasLapsed(session.name) && this.context.mayWrite(session, path);
    const timedOut = queue.enter(state, file, actor, takesTurn ? 'turn' : 'read', attempt);
    const tentative = informs && !contested && session.write?.namesLiterally(path) === true;
    if ((takesTurn || tentative) && !timedOut) queue.takeTurn(state, session.name, tentative);
    return state;
  }

  noteRead(handle: OpenFile, state: FileState, informs: boolean): void {
    const { recorder, store } = this.context;
    const { actor } = handle;
    // What is read in the middle of a save is no version.
    const save = state.save?.holding ? state.save : undefined;
    const version = save ? undefined : state.current;
    if (save && informs && save.session !== actor.session.name)
      save.watched().opened(actor.session.name, actor.process);
    handle.version = version;
    if (!handle.writer && hasUnsureSize(state, handle)) handle.direct = true;
    actor.process.lastRead = state.path;
    const first = state.noteRead(actor.session.name, informs && version ? actor.process : undefined);
    if (!first || !recorder.hasRoom()) return;
    const record = recorder.draft(actor, 'read', state.path);
    record.bytes = handle.file.size;
    record.after = store.contentOf(version);
    recorder.write(record);
  }

  /** It opens a file that has just lost this path, and whose version is no longer known. */
  noteReadOfReplaced({ session }: Actor, path: string): void {
    const state = this.context.files.find(path);
    if (state?.lastAuthor && state.lastAuthor !== session.name) state.viewOf(session.name).tornBy = state.lastAuthor;
  }

  /** A handle whose read has been noted reads some more, perhaps of a save under way. */
  readOn({ file, actor }: OpenFile): void {
    const { files, openSaves } = this.context;
    if (openSaves.size > 0) files.find(file.path ?? '')?.save?.onlookers?.readOn(actor.session.name);
  }

  resizedBehindKernel(file: TreeFile): void {
    const state = this.context.files.find(file.path ?? '');
    if (state) state.resizedAt = this.context.clock.now();
  }

  /** A save may be waiting for this reader. */
  doneReading({ file }: OpenFile): void {
    const { files, queue } = this.context;
    const state = queue.hasWaiters ? files.find(file.path ?? '') : undefined;
    if (state) queue.wake(state);
  }

  /** A handle that also writes counts as a reader only once it reads. A read `continues` where the last one ended. */
  readThrough(handle: OpenFile, continues: boolean): void {
    const { file, actor } = handle;
    if (file.path === undefined) return;
    const state = this.context.files.at(file.path, file);
    const { save } = state;
    // The program's own lock has passed to this reader, so the other's rewrite is complete.
    if (save && save.session !== actor.session.name && [...save.handles].every(sharesFile)) save.finish();
    if (state.settling) throw new Wait(state.settling);
    // Reading on, if only to find the end, shows what was appended but not what was rewritten.
    const missesStart =
      continues && handle.direct && (state.save?.holding || handle.version?.blob !== state.current?.blob);
    if (missesStart) this.readOn(handle);
    else this.noteRead(handle, state, true);
  }

  /** Waits until the file may be opened with these flags. `CREATE` holds a lock, and `mayWait` is false for it. */
  awaitWritable(
    actor: Actor,
    path: string,
    file: TreeFile,
    flags: number,
    attempt: Attempt,
    mayWait: boolean,
  ): FileState {
    const { files, queue, recorder } = this.context;
    const state = files.at(path, file);
    const rewrites = flags & O_TRUNC || (flags & (O_ACCMODE | O_APPEND)) === O_WRONLY;
    if (!rewrites || !mayWait) return state;
    const holder = queue.enter(state, file, actor, 'save', attempt);
    if (holder) recorder.refuse(actor, 'write', path, beingSaved(holder));
    return state;
  }

  writerFor(handle: OpenFile): FileWriter {
    return new FileWriter(this.context, this.gaps, handle, this.processOf);
  }

  /** Call before creating a file. Where another session is between unlink and create, its old file comes back first. */
  prepareCreate(actor: Actor, path: string): void {
    const state = this.context.files.find(path);
    if (state?.settling) throw new Wait(state.settling);
    const gap = state?.gap;
    if (state && gap?.replacing && gap.actor.session.name !== actor.session.name) this.gaps.restore(state, gap);
  }

  /** A name was made by `link`, `symlink` or `mknod`. */
  named(actor: Actor, op: Operation, place: Occupied, source?: string): void {
    const { files, recorder, store, work } = this.context;
    const { path, file, versioned } = place;
    const known = files.find(path);
    if (known) this.gaps.end(known);
    const isRegular = isFile(file.mode);
    const version =
      versioned && isRegular ? files.replace(files.at(path, undefined), actor.session.name, file) : undefined;
    const after = store.contentOf(version) ?? keepSpecial(this.context, place);
    recorder.record(actor, op, source ?? path, { to: source === undefined ? undefined : path, after });
    if (after) work.note(actor.session, path, { before: undefined, after, tick: version?.tick });
    if (known) abandonDeferred(known, `${actor.session.name} put a link or special file in its place`);
    // A change through the other name would not keep this one's content.
    if (version && file.size <= INLINE_COPY_BYTES) {
      const state = files.at(path, file);
      keepOld(this.context, actor, state, () => store.keepAt(state, place));
    }
  }

  /** Mode, owner, times or extended attributes have changed. During the session's own save, that is part of the save. */
  attributesChanged(actor: Actor, op: Operation, path: string, file: TreeFile, oldMode: number | undefined): void {
    const { files, recorder, store, work } = this.context;
    if (files.find(path)?.save?.session === actor.session.name) return;
    let contents: { before: Content | undefined; after: Content | undefined } | undefined;
    if (oldMode !== undefined && oldMode !== file.mode) {
      const after = store.contentOf(files.at(path, file).current);
      contents = { before: after && { ...after, mode: oldMode }, after };
      work.note(actor.session, path, contents);
    }
    recorder.record(actor, op, path, contents);
  }

  get anyUnderWay(): boolean {
    return this.context.openSaves.size > 0 || this.gaps.anyReplacing;
  }

  /** Settles when the session's closed saves have been merged or refused. */
  async settle(session?: Session): Promise<void> {
    const own = [...this.context.openSaves].filter((save) => !session || save.session === session.name);
    await Promise.all(own.map((save) => save.state.settling));
    this.gaps.expireNow(session);
  }

  /** An ended session holds nothing. What its leftover processes go on writing is no longer a save. */
  letGo(session: Session): void {
    this.context.queue.endTurnsOf(session.name);
    this.gaps.expireNow(session);
    for (const save of this.context.openSaves) if (save.session === session.name && !save.isSuspect) save.finish();
  }
}
