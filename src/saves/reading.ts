import { type Attempt, Wait } from '../common/wait.js';
import type { Actor } from '../sessions/actor.js';
import type { SaveContext } from './context.js';
import type { InFlight } from './save.js';
import { type OpenFile, sharesFile, type TreeFile } from './tree-file.js';
import { WrittenSave } from './written-save.js';

/** Whoever has a file open may get what is appended meanwhile, and not every read reaches the daemon. */
export function noteAppendsRead({ files }: SaveContext, { version, file, actor }: OpenFile): void {
  if (!version?.content || version.content.size === file.size || file.path === undefined) return;
  const known = files.find(file.path);
  const last = known.versions.findLast(({ content }) => content?.blob === version.content?.blob);
  if (last && last.tick > Math.max(version.tick, files.viewOf(known, actor.session).reached))
    files.learn({ is: 'reached', path: file.path, session: actor.session.name, tick: last.tick });
}

/** Reads of guarded files: when they may begin, and what they show. */
export class Reads {
  constructor(private readonly context: InFlight) {}

  /** Waits until the file can be read whole. A reader that `informs` its session may take a turn. */
  awaitReadable(actor: Actor, path: string, file: TreeFile, informs: boolean, attempt: Attempt): void {
    const { queue } = this.context;
    const { session } = actor;
    const contested = informs && queue.isContested(path);
    const takesTurn = contested && !queue.hasLapsed(path, session.name) && this.context.mayWrite(session, path);
    const timedOut = queue.enter(path, file, actor, takesTurn ? 'turn' : 'read', attempt);
    const tentative = informs && !contested && session.write?.namesLiterally(path) === true;
    if ((takesTurn || tentative) && !timedOut) queue.takeTurn(path, session.name, tentative);
  }

  note(handle: OpenFile, path: string, informs: boolean): void {
    const { recorder, files, readings } = this.context;
    const { actor, file } = handle;
    const { session } = actor;
    const known = files.at(path, file);
    // What is read in the middle of a save is no version.
    const save = this.saveOf(file);
    const version = save?.holdsPath ? undefined : known.current;
    const isFirst = files.viewOf(known, session).logged !== known.current.tick || known.current.tick === 0;
    if (save?.holdsPath && informs && save.session !== session.name) save.watched().opened(actor, path);
    if (actor.tool && version?.content) readings.noteAnnounced(actor, actor.tool, path, known);
    else if (informs && version?.content) readings.note(actor, path, known);
    else if (isFirst) files.learnAhead({ is: 'read', path, session: session.name, shows: false });
    handle.version = informs ? version : undefined;
    actor.process.lastRead = path;
    if (!isFirst || !recorder.hasRoom()) return void recorder.flush();
    const record = recorder.draft(actor, 'read', path);
    record.bytes = file.size;
    record.after = version?.content;
    recorder.write(record);
  }

  /** It opens a file that has just lost this path, and whose version is no longer known. */
  noteOfReplaced({ session }: Actor, path: string): void {
    const { files } = this.context;
    const saver = files.find(path).lastAuthor;
    if (saver && saver !== session.name) files.learn({ is: 'torn', path, session: session.name, saver });
  }

  /** A handle whose read has been noted reads some more, perhaps of a save under way. */
  readOn({ file, actor }: OpenFile): void {
    this.saveOf(file)?.readers?.readOn(actor.session);
  }

  /** A handle that only reads has got some bytes. After a rewrite, they may be the end of another text than it began with. */
  gotBytes(handle: OpenFile): void {
    const { overtaken, actor } = handle;
    if (!overtaken?.isOver) return;
    handle.overtaken = undefined;
    const { path, session: saver } = overtaken;
    this.context.files.learn({ is: 'torn', path: handle.file.path ?? path, session: actor.session.name, saver });
  }

  /** A save may be waiting for this reader. */
  done(handle: OpenFile): void {
    noteAppendsRead(this.context, handle);
    if (handle.file.path !== undefined) this.context.queue.wake(handle.file.path);
  }

  /** A handle that also writes counts as a reader only once it reads. A read `continues` where the last one ended. */
  readThrough(handle: OpenFile, continues: () => boolean): void {
    const { file, actor } = handle;
    const { path } = file;
    if (path === undefined) return;
    const save = this.saveOf(file);
    // The program's own lock has passed to this reader, so the other's rewrite is complete.
    if (save && save.session !== actor.session.name && [...save.handles].every(sharesFile)) save.finish();
    const running = this.context.saves.get(path);
    if (running?.judging) throw new Wait(running.judging);
    // Reading on, if only to find the end, shows what was appended but not what was rewritten.
    const isRewritten =
      running?.holdsPath || handle.version?.content?.blob !== this.context.files.at(path, file).current.content?.blob;
    if (handle.reads !== 'cached' && isRewritten && continues()) this.readOn(handle);
    else this.note(handle, path, true);
  }

  /** The save that is being written into the file, if any. */
  saveOf({ path }: TreeFile): WrittenSave | undefined {
    const { saves } = this.context;
    const save = saves.size > 0 && path !== undefined ? saves.get(path) : undefined;
    return save instanceof WrittenSave ? save : undefined;
  }
}
