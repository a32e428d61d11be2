import type { Attempt } from '../common/wait.js';
import type { Content, LedgerRecord } from '../ledger/record.js';
import { O_ACCMODE, O_RDONLY, readLink, unlink } from '../linux/files.js';
import { isFile, isSymlink } from '../linux/stat.js';
import type { Actor } from '../sessions/callers.js';
import type { SaveContext } from './context.js';
import type { FileState, Version } from './file-state.js';
import type { Gaps } from './gaps.js';
import { admitReplacement, clearOfSaves, keepOld } from './replacing.js';
import type { Place, TreeFile } from './tree-file.js';
import { describeUnread, findUnread, refusalForUnread, tellOfReplacedLines } from './unread-work.js';

/** Programs that save a file by unlinking it first. */
const REPLACERS = new Set(['install', 'mv', 'cp', 'tar', 'unzip']);

export type Occupied = Place & { readonly file: TreeFile };

/** The content of a symbolic link, kept. Other special files have none. */
export function keepSpecial({ store }: SaveContext, { folder, name, file, versioned }: Place): Content | undefined {
  return versioned && file && isSymlink(file.mode) ? store.keepBytes(readLink(folder, name), file.mode) : undefined;
}

/** Tells other sessions' write handles that the file they have open is no longer at its path. */
export function displaceHandles({ file, path }: Occupied, actor: Actor, replaced: boolean): void {
  const by = actor.session.name;
  for (const handle of file.handles) {
    const writes = (handle.flags & O_ACCMODE) !== O_RDONLY;
    if (writes && handle.actor.session.name !== by) handle.displaced = { path, by, replaced };
  }
}

/** Takes files out of the tree, and keeps what they held. */
export class Remover {
  constructor(
    private readonly context: SaveContext,
    private readonly gaps: Gaps,
  ) {}

  unlink(actor: Actor, place: Occupied, attempt: Attempt): void {
    const { files, recorder, store, work } = this.context;
    const { folder, name, path, file } = place;
    if (!place.versioned || !isFile(file.mode)) {
      const before = keepSpecial(this.context, place);
      unlink(folder, name);
      files.forget(path);
      if (!recorder.endScratch(actor, path)) recorder.record(actor, 'unlink', path, { before });
      if (before) work.note(actor.session, path, { before, after: undefined });
      return;
    }
    const state = files.at(path, file);
    const replacing = REPLACERS.has(actor.program);
    if (replacing) this.admitReplacing(actor, state, attempt);
    else this.admit(actor, state, false, attempt);
    const record = this.onRecord(actor, state, replacing, () => {
      if (store.adopt(state, place, 'move')) return;
      keepOld(this.context, actor, state, () => store.keepAt(state, place));
      unlink(folder, name);
    });
    attempt.finally(() => this.removed(actor, state, place, record, replacing));
  }

  /** Refuses a removal that would destroy unread work. One that is `replacing` the file is judged by what follows. */
  admit(actor: Actor, state: FileState, replacing: boolean, attempt: Attempt): void {
    clearOfSaves(this.context, actor, state, 'unlink');
    const refusal = refusalForUnread(this.context, actor, state, !replacing, attempt);
    if (refusal) this.context.recorder.refuse(actor, 'unlink', state.path, refusal);
  }

  /** The same for the first half of a save. What is too large to keep could not be put back, so it is judged now. */
  admitReplacing(actor: Actor, state: FileState, attempt: Attempt): void {
    this.admit(actor, state, true, attempt);
    if (!this.context.store.fits(state.current?.size ?? 0))
      admitReplacement(this.context, actor, state, attempt, () => true);
  }

  /**
   * Records a removal before `remove` makes it, so that the daemon's death in between leaves no file gone unaccounted for.
   * One that is `replacing` the file stays open until the new one is there.
   */
  onRecord(actor: Actor, state: FileState, replacing: boolean, remove: () => void): LedgerRecord {
    const { recorder, store } = this.context;
    const record = recorder.draft(actor, 'unlink', state.path);
    record.before = store.contentOf(state.current);
    recorder.write(record, replacing);
    try {
      remove();
    } catch (error) {
      recorder.note({ drop: record.seq });
      recorder.note({ closed: record.seq });
      throw error;
    }
    return record;
  }

  /** The file, whose content has been kept, has lost its name. None of this need come before the reply. */
  removed(actor: Actor, state: FileState, place: Occupied, record: LedgerRecord, replacing: boolean): void {
    const { context } = this;
    const { files, recorder, store, work } = context;
    const { path } = state;
    const removed = state.current as Version;
    const before = store.contentOf(removed);
    const unread = replacing ? findUnread(context, actor, state, true) : undefined;
    displaceHandles(place, actor, false);
    files.replace(state, actor.session.name, undefined);
    if (!replacing) tellOfReplacedLines(context, actor, path, before, undefined);
    work.note(actor.session, path, { before, after: undefined });
    if (recorder.endScratch(actor, path)) {
      if (replacing) recorder.note({ closed: record.seq });
      files.forget(path);
    } else {
      const refusal = unread && describeUnread(unread, path, true);
      this.gaps.begin(state, { actor, removed, record, replacing, refusal });
    }
  }
}
