import type { Content } from '../common/content.js';
import type { Attempt } from '../common/wait.js';
import type { LedgerRecord } from '../ledger/record.js';
import { readLink, unlink } from '../linux/files.js';
import { isFile, isSymlink } from '../linux/stat.js';
import { isCopier } from '../policy/programs.js';
import type { Actor } from '../sessions/callers.js';
import type { SaveContext } from './context.js';
import { tellOfDeletion } from './losses.js';
import { admitReplacement, clearOfSaves, keepOld } from './replacing.js';
import type { InFlight } from './save.js';
import { type Occupied, onlyReads, type Place } from './tree-file.js';
import { describeUnread, findUnread, refusalForUnread } from './unread-work.js';

export const holdsFile = (place: Place): place is Occupied =>
  place.versioned && place.file !== undefined && isFile(place.file.mode);

/** The content of a symbolic link, kept. Other special files have none. */
export function keepSpecial({ store }: SaveContext, { folder, name, file, versioned }: Place): Content | undefined {
  return versioned && file && isSymlink(file.mode) ? store.keepBytes(readLink(folder, name), file.mode) : undefined;
}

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

  unlink(actor: Actor, place: Place, attempt: Attempt): void {
    const { files, recorder, store, work } = this.context;
    const { folder, name, path } = place;
    if (!holdsFile(place)) {
      const before = keepSpecial(this.context, place);
      unlink(folder, name);
      files.forget(path);
      if (!recorder.endScratch(actor, path)) recorder.record(actor, 'unlink', path, { before });
      if (before) work.touched(actor.session, path, before, undefined);
      return;
    }
    const replacing = isCopier(actor.program);
    const content = this.admit(actor, place, replacing, attempt);
    this.remove(actor, place, content, replacing, () => {
      if (store.adopt(content, place, 'move')) return;
      keepOld(this.context, actor, path, () => store.keepAt(content, place));
      unlink(folder, name);
    });
  }

  /**
   * Refuses a removal that would destroy unread work, and gives the content. One that is `replacing` the file is judged
   * by what follows, unless the file is too large to keep and so could not be put back.
   */
  admit(actor: Actor, { path, file }: Occupied, replacing: boolean, attempt: Attempt): Content {
    const { context } = this;
    clearOfSaves(context, actor, path, 'unlink');
    const content = context.files.at(path, file).current.content as Content;
    const refusal = refusalForUnread(context, actor, path, !replacing, attempt);
    if (refusal) context.recorder.refuse(actor, 'unlink', path, refusal);
    if (replacing && !context.store.fits(content.size))
      admitReplacement(context, actor, path, attempt, { isBinaryNow: () => true });
    return content;
  }

  /**
   * Records a removal before `takeAway` makes it, so that the daemon's death in between leaves no file gone unaccounted for.
   * One that is `replacing` the file stays open until the new one is there.
   */
  remove(actor: Actor, place: Occupied, content: Content, replacing: boolean, takeAway: () => void): void {
    const { recorder } = this.context;
    const record = recorder.draft(actor, 'unlink', place.path);
    record.before = content;
    recorder.write(record, replacing);
    try {
      takeAway();
    } catch (error) {
      recorder.note({ drop: record.seq });
      recorder.note({ closed: record.seq });
      throw error;
    }
    this.removed(actor, place, content, record, replacing);
  }

  private removed(actor: Actor, place: Occupied, removed: Content, record: LedgerRecord, replacing: boolean): void {
    const { context } = this;
    const { files, recorder, removals } = context;
    const { path } = place;
    const unread = replacing ? findUnread(context, actor, path, true) : undefined;
    displaceHandles(place, actor, replacing);
    const notices = replacing ? [] : tellOfDeletion(context, actor.session, path);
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
