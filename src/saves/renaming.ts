import { type Content, hasSameBytes } from '../common/content.js';
import { type Attempt, Memo } from '../common/wait.js';
import type { LedgerRecord, UnguardedZone } from '../ledger/record.js';
import { isFile } from '../linux/stat.js';
import type { Actor } from '../sessions/actor.js';
import { LARGE_BYTES } from '../store/inventory.js';
import { shapeOf } from './files.js';
import { keepOld } from './keeping.js';
import { tellOfDeletion } from './losses.js';
import { holdsFile, type Remover } from './removing.js';
import { contentOf, keepSource, type Rename, RenamedSave, reading, recordRename } from './renamed-save.js';
import { admitReplacement, beingSaved, clearOfSaves, reviewAfterRemoval, startsBinary } from './replacing.js';
import type { Review } from './review.js';
import type { InFlight } from './save.js';
import { folderIn, type Occupied, type Place } from './tree-file.js';
import { hasContents, keepSpecial } from './unguarded.js';
import type { VanishedFiles } from './vanished.js';

const SAVE = new Memo<RenamedSave>();

/** Where a rename concerns no guarded path. */
export function zoneOfRename({ unguarded }: InFlight, { actor, from, to }: Rename): UnguardedZone | undefined {
  if (from.versioned || to.versioned) return undefined;
  return [from.unguarded, to.unguarded].find(hasContents) ?? unguarded.zoneOfLoss(actor, from);
}

/** vim's, and that of `sed -i` or `perl -i` with a suffix. */
function isBackup({ actor, from, to }: Rename): boolean {
  const suffix = to.path.startsWith(from.path) ? to.path.slice(from.path.length) : '';
  return suffix === '~' ? !actor.runsGit : /^[^/]+$/.test(suffix) && /^(?:g?sed|perl)$/.test(actor.program);
}

/** Renames of files. One that gives a file a guarded path is a save of that path. */
export class Renamer {
  constructor(
    private readonly context: InFlight,
    private readonly remover: Remover,
    private readonly vanished: VanishedFiles,
  ) {}

  rename(rename: Rename, attempt: Attempt): void {
    const { actor, from, to } = rename;
    if (holdsFile(from)) clearOfSaves(this.context, actor, from.path, 'rename');
    if (holdsFile(from) && isBackup(rename)) this.setAside(rename, attempt);
    else if (to.versioned && isFile(from.file.mode)) this.save(rename, attempt);
    else this.moveUnguarded(rename, attempt);
  }

  private save(rename: Rename, attempt: Attempt): void {
    const { context } = this;
    const { files, store } = context;
    const { actor, to } = rename;
    const underWay = attempt.recall(SAVE);
    if (underWay?.path === to.path) return void underWay.run(rename);
    underWay?.answered();

    const review = this.admitSave(rename, attempt);
    const old = holdsFile(to) ? files.find(to.path).current.content : undefined;
    // A link is no copy, but would change with the file if the save were refused.
    const isLinked = old !== undefined && !review && store.adopt(old, to, 'link');
    if (old && !isLinked) keepOld(context, actor, to.path, old, to);
    const save = attempt.remember(SAVE, new RenamedSave(context, rename, old ?? keepSpecial(context, to), review));
    attempt.finally(() => {
      if (isLinked && !save.isOver) store.discard(old);
      // A large file that is saved again and again would be a copy each time.
      else if (isLinked && old.size > LARGE_BYTES)
        context.background(`packing ${to.path}`, store.compact(old.blob), false);
      save.answered();
    });
    save.run(rename);
  }

  private admitSave(rename: Rename, attempt: Attempt): Review | undefined {
    const { context } = this;
    const { actor, from, to } = rename;
    const { path } = to;
    const offered = (): Partial<LedgerRecord> => ({
      bytes: from.file.size,
      submitted: keepSource(context, from, contentOf(context, from)),
    });
    clearOfSaves(context, actor, path, 'write', offered);
    context.files.at(path, holdsFile(to) ? to.file : undefined);
    if (holdsFile(to))
      return admitReplacement(context, actor, path, attempt, { isBinaryNow: () => reading(to, startsBinary), offered });

    const removal = context.removals.byPath.get(path);
    if (removal?.actor.session.name === actor.session.name)
      return hasSameBytes(removal.removed, contentOf(context, from))
        ? undefined
        : reviewAfterRemoval(context, actor, path);
    // Where another session is between its unlink and its create, there is no file to judge this save against.
    const refusal = removal?.replacing
      ? beingSaved(removal.actor.session.name)
      : this.vanished.refusalFor(actor, path, from);
    if (refusal) context.recorder.refuse(actor, 'write', path, refusal, offered());
    return undefined;
  }

  /** The old content goes to a backup such as `f~`, and a new `f` follows. */
  private setAside({ actor, from, to, apply }: Rename, attempt: Attempt): void {
    const { files, recorder } = this.context;
    const content = this.remover.admit(actor, from, true, attempt);
    const backup = this.keepAt(actor, to, attempt, true);
    keepOld(this.context, actor, from.path, content, from);
    this.remover.remove(actor, from, content, true, apply);
    from.file.isSetAside = true;
    if (backup) recorder.record(actor, 'unlink', to.path, { before: backup });
    recorder.beginScratch(actor, to.path);
    files.learnAhead(files.change(actor.session, to.path, content, { stamp: from.file.stamp }));
    recorder.record(actor, 'write', to.path, { after: content });
    this.context.removals.supersede(to.path, actor);
  }

  /** Keeps whatever is at a name that a rename takes or vacates, where that is no save of it. */
  private keepAt(actor: Actor, place: Place, attempt: Attempt, isDestroyed: boolean): Content | undefined {
    const { context } = this;
    const { path, file, unguarded } = place;
    const content = holdsFile(place)
      ? this.remover.admit(actor, place, false, attempt)
      : context.unguarded.contentAt(place);
    const isWorthIt = (): boolean =>
      place.versioned ||
      (isDestroyed && file !== undefined && context.unguarded.isWorthKeeping(actor, { path, file, unguarded }));
    if (content && isFile(content.mode) && isWorthIt()) keepOld(context, actor, path, content, place);
    return content;
  }

  /** What had no content on record, as in a cache, may get one where it goes. */
  private arriving(from: Place, { versioned, unguarded }: Place): Content | undefined {
    return this.context.unguarded.contentAt({ ...from, versioned, unguarded });
  }

  /** A link or special file moves, or a file goes to a free path, which for its work is like a deletion. */
  private moveUnguarded(rename: Rename, attempt: Attempt): void {
    const { files, recorder, unguarded, work } = this.context;
    const { actor, from, to, apply } = rename;
    const before = this.keepAt(actor, to, attempt, true);
    const after = this.keepAt(actor, from, attempt, false) ?? this.arriving(from, to);
    const [zone, wasWork] = [zoneOfRename(this.context, rename), from.versioned || work.has(from.path)];
    const isUnkept = to.file && !to.versioned && !hasContents(to.unguarded);
    const loss = isUnkept && unguarded.zoneOfLoss(actor, to as Occupied);
    apply();
    if (to.file) unguarded.tellOfLoss(actor, to as Occupied, 'replaced');
    // The rename's own record cannot say that something was replaced which has no content.
    if (loss || (isUnkept && after)) recorder.record(actor, 'unlink', to.path, { zone: loss || undefined });
    if (!to.versioned) files.forget(to.path);
    if (!from.versioned) files.forget(from.path);
    recordRename(this.context, rename, Object.assign(recorder.draft(actor, 'write', to.path), { before, after, zone }));
    this.nowHolds(actor, from, after, undefined, `moved the file with your uncommitted change to ${to.path}`);
    this.nowHolds(actor, to, before, after);
    if (!after || !wasWork || to.versioned) return;
    // With that mark it is kept even in a cache.
    work.touched(actor.session, to.path, undefined, after);
    unguarded.movedIn(from.file, after);
  }

  exchange(rename: Rename, attempt: Attempt): void {
    const { actor, from, to, apply } = rename;
    const { files, recorder } = this.context;
    const [before, after] = [to, from].map((place) => this.keepAt(actor, place, attempt, false) ?? folderIn(place));
    apply();
    recorder.record(actor, 'exchange', from.path, {
      to: to.path,
      before,
      after,
      zone: zoneOfRename(this.context, rename),
    });
    for (const { path, versioned } of [from, to]) if (!versioned) files.forget(path);
    this.nowHolds(actor, from, after, before);
    this.nowHolds(actor, to, before, after);
  }

  /** A name has another content, or none, without a save. */
  private nowHolds(
    actor: Actor,
    { path, versioned }: Place,
    held: Content | undefined,
    holds: Content | undefined,
    how?: string,
  ): void {
    const { files, work, tree, removals } = this.context;
    const { session } = actor;
    if (!versioned) return;
    const [wasFile, file] = [held && isFile(held.mode), holds && isFile(holds.mode) ? holds : undefined];
    if (held) tellOfDeletion(this.context, session, path, how);
    if (wasFile || file)
      files.learn(files.change(session, path, file, { stamp: shapeOf(tree.stat(path))?.stamp, work: 'open' }));
    if (!file && (holds || (held && !wasFile))) work.touched(session, path, held, holds);
    if (holds) removals.supersede(path, actor);
  }
}
