import { childPath } from '../common/paths.js';
import type { Attempt } from '../common/wait.js';
import type { Content } from '../ledger/record.js';
import { isFile } from '../linux/stat.js';
import type { Actor } from '../sessions/callers.js';
import type { SaveContext } from './context.js';
import type { FileState } from './file-state.js';
import type { Gaps } from './gaps.js';
import { keepSpecial, type Remover } from './removing.js';
import { holdsFile, type Rename, RenameSaver, recordRename } from './rename-save.js';
import { clearOfSaves, keepOld } from './replacing.js';
import type { Place } from './tree-file.js';

export type { Rename };

/** Renames. One that puts a file in the place of another is a save of that path. */
export class Renamer {
  private readonly saver: RenameSaver;

  constructor(
    private readonly context: SaveContext,
    gaps: Gaps,
    private readonly remover: Remover,
  ) {
    this.saver = new RenameSaver(context, gaps);
  }

  rename(rename: Rename, attempt: Attempt): void {
    const { actor, from, to } = rename;
    const { files } = this.context;
    const source = holdsFile(from) ? files.at(from.path, from.file) : undefined;
    if (source) clearOfSaves(this.context, actor, source, 'rename');
    if (source && to.path === `${from.path}~` && !actor.runsGit) this.setAside(rename, source, attempt);
    else if (to.versioned && isFile(from.file.mode)) this.saver.save(rename, source, attempt);
    else this.moveUnguarded(rename, source, attempt);
    if (source) files.tidy(source);
  }

  /** vim's first step: the old content goes to `f~`, and a new `f` follows. */
  private setAside({ actor, from, to, apply }: Rename, source: FileState, attempt: Attempt): void {
    const { files, recorder, store } = this.context;
    this.remover.admitReplacing(actor, source, attempt);
    const backup = this.keepTarget(actor, to, attempt);
    keepOld(this.context, actor, source, () => store.keepAt(source, from));
    const record = this.remover.onRecord(actor, source, true, apply);
    if (backup) recorder.record(actor, 'unlink', to.path, { before: backup });
    const kept = source.kept;
    const state = files.at(to.path, undefined);
    const version = files.replace(state, actor.session.name, from.file, source.current?.blob);
    state.kept = kept;
    this.remover.removed(actor, source, from, record, true);
    recorder.beginScratch(actor, to.path);
    recorder.record(actor, 'write', to.path, { after: store.contentOf(version) });
  }

  /** Keeps whatever is at the target, for a rename that is no save of it. */
  private keepTarget(actor: Actor, to: Place, attempt: Attempt): Content | undefined {
    if (!holdsFile(to)) return keepSpecial(this.context, to);
    const { files, store } = this.context;
    const state = files.at(to.path, to.file);
    this.remover.admit(actor, state, false, attempt);
    keepOld(this.context, actor, state, () => store.keepAt(state, to));
    return store.contentOf(state.current);
  }

  /** A link or special file moves, or a file goes to a free path, which for its work is like a deletion. */
  private moveUnguarded({ actor, from, to, apply }: Rename, source: FileState | undefined, attempt: Attempt): void {
    const { files, work } = this.context;
    const before = this.keepTarget(actor, to, attempt);
    const after = this.keepTarget(actor, from, attempt);
    apply();
    files.changed(to.path, actor.session.name, undefined);
    if (source) files.replace(source, actor.session.name, undefined);
    else files.forget(from.path);
    recordRename(this.context, actor, from, to, { before, after });
    if (after) work.note(actor.session, from.path, { before: after, after: undefined });
    if (after && to.versioned) work.note(actor.session, to.path, { before, after });
  }

  /** `members` are the files and links below the folder, or `undefined` on free paths. */
  renameFolder({ actor, from, to, apply }: Rename, members: readonly string[] | undefined): void {
    const { files, recorder, work } = this.context;
    if (members) recorder.requireRoomToList(actor, from.path, members);
    apply();
    recorder.record(actor, 'rename', from.path, { to: to.path, members: members && [...members] });
    for (const member of members ?? []) {
      const [oldPath, newPath] = [childPath(from.path, member), childPath(to.path, member)];
      files.move(oldPath, newPath);
      work.movedWithFolder(oldPath, newPath, actor.session);
    }
  }

  exchange({ actor, from, to, apply }: Rename, attempt: Attempt): void {
    const { files, recorder, work } = this.context;
    const before = this.keepTarget(actor, to, attempt);
    const after = this.keepTarget(actor, from, attempt);
    apply();
    recorder.record(actor, 'exchange', from.path, { to: to.path, before, after });
    const swapped: [Place, Content | undefined, Content | undefined][] = [
      [from, after, before],
      [to, before, after],
    ];
    for (const [{ path, versioned }, held, holds] of swapped) {
      const state = files.find(path);
      if (state) files.replace(state, actor.session.name, holds, holds && this.context.store.blobOf(holds));
      if (versioned && (held || holds)) work.note(actor.session, path, { before: held, after: holds });
    }
  }
}
