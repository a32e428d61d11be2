import type { Content } from '../common/content.js';
import type { Attempt } from '../common/wait.js';
import type { LedgerRecord } from '../ledger/record.js';
import { unlink } from '../linux/files.js';
import { isFile } from '../linux/stat.js';
import { isCopier } from '../policy/programs.js';
import type { Actor } from '../sessions/actor.js';
import { keepOld, notKept } from './keeping.js';
import { endangersWork, tellOfDeletion } from './losses.js';
import { admitReplacement, clearOfSaves } from './replacing.js';
import type { InFlight } from './save.js';
import { type Occupied, onlyReads, type Place } from './tree-file.js';
import { describeUnread, findUnread, refusalForUnread } from './unread-work.js';

export const holdsFile = (place: Place): place is Occupied =>
  place.versioned && place.file !== undefined && isFile(place.file.mode);

/** Tells other sessions' write handles that the file they have open is no longer at its path. */
export function displaceHandles({ file, path }: Occupied, actor: Actor, replaced: boolean): void {
  const by = actor.session.name;
  for (const handle of file.handles) {
    if (!onlyReads(handle) && handle.actor.session.name !== by) handle.displaced ??= { path, by, replaced };
  }
}

/** Takes files out of the tree, and keeps what they held. */
export class Remover {
  constructor(private readonly context: InFlight) {}

  unlink(actor: Actor, place: Occupied, attempt: Attempt): void {
    if (!holdsFile(place)) return void this.unlinkOther(actor, place);
    const replacing = isCopier(actor.program);
    const content = this.admit(actor, place, replacing, attempt);
    this.remove(actor, place, content, replacing, () => this.takeAway(actor, place, content));
  }

  /** A link, a special file, or a file that is not guarded. */
  private unlinkOther(actor: Actor, place: Occupied): void {
    const { context } = this;
    const { files, recorder, work, unguarded } = context;
    const { folder, name, path, file, versioned } = place;
    const before = unguarded.contentAt(place);
    const record = Object.assign(recorder.draft(actor, 'unlink', path), {
      before,
      zone: unguarded.zoneOfLoss(actor, place),
    });
    if (before && isFile(file.mode) && unguarded.isWorthKeeping(actor, place))
      this.onRecord(record, false, () => this.takeAway(actor, place, before));
    else {
      unlink(folder, name);
      if (!recorder.endScratch(actor, path)) recorder.write(record);
    }
    if (versioned) tellOfDeletion(context, actor.session, path);
    else unguarded.tellOfLoss(actor, place, 'deleted');
    files.forget(path);
    if (before && versioned) work.touched(actor.session, path, before, undefined);
  }

  /** On a full disk a deletion must free its space, unless that would cost another session its work. */
  private takeAway(actor: Actor, place: Occupied, content: Content): void {
    const { context } = this;
    const { store } = context;
    const { folder, name, path } = place;
    if (store.has(content)) return void unlink(folder, name);
    const mustKeep = (): boolean => actor.session.traits.destroysNothing || endangersWork(context, actor.session, path);
    if (store.sharesFullDisk(folder) && !mustKeep()) notKept(context, actor, path, 'the disk is full');
    else if (store.adopt(content, place, 'move')) return;
    else keepOld(context, actor, path, content, place);
    unlink(folder, name);
  }

  /**
   * Refuses a removal that would destroy unread work, and gives the content. One that is `replacing` the file is judged
   * by what follows, unless the file is too large for that.
   */
  admit(actor: Actor, { path, file }: Occupied, replacing: boolean, attempt: Attempt): Content {
    const { context } = this;
    clearOfSaves(context, actor, path, 'unlink');
    const content = context.files.at(path, file).current.content as Content;
    const refusal = refusalForUnread(context, actor, path, !replacing, attempt);
    if (refusal) context.recorder.refuse(actor, 'unlink', path, refusal);
    if (replacing && !context.store.isModest(content.size))
      admitReplacement(context, actor, path, attempt, { isBinaryNow: () => true });
    return content;
  }

  /**
   * Records a removal before `takeAway` makes it, so that the daemon's death in between leaves no file gone unaccounted for.
   * One that is `replacing` the file stays open until the new one is there.
   */
  remove(actor: Actor, place: Occupied, content: Content, replacing: boolean, takeAway: () => void): void {
    const record = this.context.recorder.draft(actor, 'unlink', place.path);
    record.before = content;
    this.onRecord(record, replacing, takeAway);
    this.removed(actor, place, content, record, replacing);
  }

  private onRecord(record: LedgerRecord, staysOpen: boolean, takeAway: () => void): void {
    const { recorder } = this.context;
    recorder.write(record, staysOpen);
    try {
      takeAway();
    } catch (error) {
      recorder.note({ drop: record.seq });
      recorder.note({ closed: record.seq });
      throw error;
    }
  }

  private removed(actor: Actor, place: Occupied, removed: Content, record: LedgerRecord, replacing: boolean): void {
    const { context } = this;
    const { files, recorder, removals } = context;
    const { path } = place;
    const unread = replacing ? findUnread(context, actor, path, true) : undefined;
    displaceHandles(place, actor, replacing);
    // git removes a file to check it out.
    const what = actor.runsGit ? 'had git replace or delete the file with your uncommitted change' : undefined;
    const notices = replacing ? [] : tellOfDeletion(context, actor.session, path, what);
    files.learnAhead(files.change(actor.session, path, undefined, { work: 'open' }));
    // Where that leaves nothing to know, as of a file that only its maker has seen, it can wait for the next write.
    if (files.knowledge.file(path)) recorder.flush();
    if (recorder.endScratch(actor, path)) {
      if (replacing) recorder.note({ closed: record.seq });
      files.forget(path);
    } else
      removals.begin({
        path,
        actor,
        removed,
        record,
        replacing,
        notices,
        refusal: unread && describeUnread(unread, path, true),
      });
  }
}
