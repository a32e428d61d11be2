import type { Content } from '../common/content.js';
import { Grace } from '../common/grace.js';
import { type Attempt, Wait } from '../common/wait.js';
import type { Operation } from '../ledger/record.js';
import { O_ACCMODE, O_APPEND, O_EXCL, O_TRUNC, O_WRONLY } from '../linux/files.js';
import { isFile, isFolder } from '../linux/stat.js';
import { isCopier } from '../policy/programs.js';
import type { Actor, CallingProcess } from '../sessions/actor.js';
import type { Session } from '../sessions/session.js';
import type { SaveContext } from './context.js';
import { DeferredAppends } from './deferred-appends.js';
import { FileWriter } from './file-writer.js';
import { shapeOf } from './files.js';
import { keepOld } from './keeping.js';
import type { PathTable } from './path-table.js';
import { Queue } from './queue.js';
import { Reads } from './reading.js';
import { PendingRemovals } from './removals.js';
import { displaceHandles, holdsFile, Remover } from './removing.js';
import { Renamer } from './renaming.js';
import { beingSaved, clearOfSaves } from './replacing.js';
import type { InFlight, Save } from './save.js';
import { RELEASE } from './time-limits.js';
import type { Occupied, OpenFile, TreeFile } from './tree-file.js';
import { UnguardedFiles, zoneOnRecord } from './unguarded.js';
import { VanishedFiles } from './vanished.js';
import { WrittenSave } from './written-save.js';

const rewritesWith = (flags: number): boolean =>
  (flags & O_TRUNC) !== 0 || (flags & (O_ACCMODE | O_APPEND)) === O_WRONLY;

/** The way in: everything that happens to the content of a file outside git's folders comes through here. */
export class Saves {
  readonly context: InFlight;
  readonly reads: Reads;
  readonly remover: Remover;
  readonly renamer: Renamer;
  private readonly vanished: VanishedFiles;

  constructor(
    given: SaveContext,
    saves: PathTable<Save>,
    owners: Iterable<Session>,
    private readonly processOf: (tid: number) => CallingProcess,
  ) {
    const { settings, clock, files } = given;
    const deferred = new DeferredAppends(given);
    this.context = {
      ...given,
      saves,
      deferred,
      unguarded: new UnguardedFiles(given),
      removals: new PendingRemovals(given, deferred),
      queue: new Queue(settings, clock, files, owners, saves),
      awaitingRelease: new Grace(clock, RELEASE, (save) => save.stillOpen()),
    };
    this.vanished = new VanishedFiles(given);
    this.reads = new Reads(this.context);
    this.remover = new Remover(this.context);
    this.renamer = new Renamer(this.context, this.remover, this.vanished);
  }

  /** Waits until the file may be opened with these flags. `CREATE` holds a lock, and `mayWait` is false for it. */
  awaitWritable(actor: Actor, path: string, file: TreeFile, flags: number, attempt: Attempt, mayWait: boolean): void {
    const { files, queue, recorder } = this.context;
    files.at(path, file);
    const holder = rewritesWith(flags) && mayWait ? queue.enter(path, file, actor, 'save', attempt) : undefined;
    if (holder) recorder.refuse(actor, 'write', path, beingSaved(holder));
  }

  writerFor(handle: OpenFile): FileWriter {
    return new FileWriter(this.context, handle, this.processOf);
  }

  /** Call before looking for a file to create. Where another session is between unlink and create, its old file comes back. */
  prepareCreate(actor: Actor, path: string): void {
    const { saves, removals } = this.context;
    const judging = saves.get(path)?.judging;
    if (judging) throw new Wait(judging);
    const removal = removals.byPath.get(path);
    if (removal?.replacing && removal.actor.session.name !== actor.session.name) removals.restore(removal);
  }

  /** Call just before creating a guarded file. One that must not exist yet, such as a lock, is no save of an old one. */
  admitCreate(actor: Actor, path: string, flags: number): void {
    const { files, recorder } = this.context;
    files.at(path, undefined);
    const isSave = !(flags & O_APPEND) && (!(flags & O_EXCL) || isCopier(actor.program));
    const refusal = isSave ? this.vanished.refusalFor(actor, path) : undefined;
    if (refusal) recorder.refuse(actor, 'write', path, refusal);
  }

  /** A name was made by `link`, `symlink` or `mknod`. */
  named(actor: Actor, op: Operation, place: Occupied, source?: string): void {
    const { files, recorder, store, work, removals, deferred, unguarded } = this.context;
    const { path, file, versioned } = place;
    const content = versioned && isFile(file.mode) ? store.newContent(file) : undefined;
    const after = content ?? unguarded.contentAt(place);
    const zone = zoneOnRecord(place.unguarded);
    if (place.unguarded === 'dependency' && op !== 'link') unguarded.built(actor, place);
    if (content) files.learnAhead(files.change(actor.session, path, content, { stamp: file.stamp, work: 'guarded' }));
    recorder.record(actor, op, source ?? path, { to: source === undefined ? undefined : path, after, zone });
    if (after && !content && versioned) work.touched(actor.session, path, undefined, after);
    deferred.abandon(path, `${actor.session.name} put a link or special file in its place`);
    removals.end(path);
    // A file in a folder that is made anew is no save of the one that went with the old folder.
    if (op === 'mkdir' && removals.byPath.size > 0) removals.expireBelow(path);
  }

  /** Mode, owner, times or extended attributes have changed. During the session's own save, that is part of the save. */
  attributesChanged(actor: Actor, op: Operation, place: Omit<Occupied, 'folder' | 'name'>, oldMode: number): void {
    const { files, recorder, work, saves, unguarded } = this.context;
    const { path, file, versioned } = place;
    if (saves.get(path)?.session === actor.session.name) return;
    if (op === 'utimes') {
      files.restamp(path, file);
      unguarded.changed(file);
    }
    const zone = zoneOnRecord(place.unguarded);
    let after: Content | undefined;
    if (oldMode !== file.mode && (versioned || zone || isFolder(file.mode))) {
      if (!isFile(file.mode)) after = { blob: 0, size: 0, mode: file.mode };
      else after = versioned ? files.at(path, file).current.content : unguarded.contentOf(place);
    }
    const before = after && { ...after, mode: oldMode };
    if (after && versioned && isFile(file.mode)) work.touched(actor.session, path, before, after);
    recorder.record(actor, op, path, { before, after, zone });
  }

  /** Waits until `replace` may follow, as a save would. Throws `Refused`. */
  awaitReplaceable(actor: Actor, path: string, attempt: Attempt): void {
    const { context } = this;
    const place = context.tree.stat(path) && context.tree.place(path);
    if (place && holdsFile(place)) this.awaitWritable(actor, path, place.file, O_TRUNC, attempt, true);
    clearOfSaves(context, actor, path, 'write');
    const { content } = context.files.at(path, place && holdsFile(place) ? place.file : undefined).current;
    if (place && content) keepOld(context, actor, path, content, place);
  }

  /** Gives a file a content that the daemon has made for the actor, in one step. */
  replace(actor: Actor, path: string, bytes: Buffer, mode: number): void {
    const { files, recorder, store, tree, removals } = this.context;
    const [before, after] = [files.find(path).current.content, store.keepBytes(bytes, mode)];
    const place = before && tree.place(path);
    recorder.record(actor, 'write', path, { before, after, bytes: after.size });
    if (place && holdsFile(place)) displaceHandles(place, actor, true);
    tree.put(path, after);
    files.learn(files.change(actor.session, path, after, { stamp: shapeOf(tree.stat(path))?.stamp, work: 'guarded' }));
    removals.supersede(path, actor);
  }

  /** The file has been changed underneath. A save that stays open ends with what it had written. */
  cutShort(path: string): void {
    const save = this.context.saves.get(path);
    if (save instanceof WrittenSave && !save.isInDoubt) save.finish();
  }

  get anyUnderWay(): boolean {
    return this.context.saves.size > 0 || this.context.removals.anyReplacing;
  }

  /** Settles when the session's closed saves have been merged or refused. */
  async judged(session?: Session): Promise<void> {
    const own = [...this.context.saves.values()].filter((save) => !session || save.session === session.name);
    await Promise.all(own.map((save) => save.judging));
  }

  /** The same, for a session that will make no file anew that it has just removed. */
  async settle(session?: Session): Promise<void> {
    await this.judged(session);
    this.context.removals.expireNow(session);
  }

  /** An ended session holds nothing. What its leftover processes go on writing is no longer a save. */
  letGo(session: Session): void {
    const { removals, saves } = this.context;
    removals.expireNow(session);
    for (const save of [...saves.values()]) {
      if (save.session === session.name && save instanceof WrittenSave && !save.isInDoubt) save.finish();
    }
  }
}
