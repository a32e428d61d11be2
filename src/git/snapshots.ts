import type { Content } from '../common/content.js';
import { parentPath, pathBelow } from '../common/paths.js';
import { shellWord } from '../common/text.js';
import type { Version } from '../knowledge/file-record.js';
import { O_RDONLY, using } from '../linux/files.js';
import { isFile, isFolder, isSymlink, type Stat } from '../linux/stat.js';
import type { Effect } from '../overlay/mutation.js';
import { shapeOf } from '../saves/files.js';
import { moveFolder } from '../saves/folder-moves.js';
import type { Actor } from '../sessions/actor.js';
import type { GitContext } from './context.js';

export type Undo = () => void;

const MAX_IN_MEMORY_BYTES = 64 * 1024;
/** `git clean -x` may go through all of `node_modules`. */
const MEMORY_BUDGET_BYTES = 8 * 1024 * 1024;
const TAKEN_BACK = 'taken back, because a later step of the git command was refused';

/** Each method notes something as it is now, and returns the step that puts it back. */
export class Snapshots {
  /** Contents kept only for this. */
  private readonly temporary: Content[] = [];
  private bytesInMemory = 0;

  constructor(private readonly context: GitContext) {}

  /** A log that is only appended to needs no copy. */
  ofLength(path: string): Undo {
    const { tree } = this.context;
    const size = tree.stat(path)?.size ?? 0;
    return () => tree.truncate(path, size);
  }

  /** An entry whose content nothing else keeps. One that `staysIntact` only loses its name. */
  ofEntry(path: string, staysIntact: boolean): Undo {
    const { tree, store } = this.context;
    const stat = tree.stat(path);
    if (!stat) return () => tree.remove(path);
    if (isFolder(stat.mode)) return () => tree.makeFolder(path, stat.mode);
    if (isFile(stat.mode) && stat.size <= MAX_IN_MEMORY_BYTES && this.bytesInMemory < MEMORY_BUDGET_BYTES) {
      const bytes = tree.read(path) ?? Buffer.alloc(0);
      this.bytesInMemory += bytes.length;
      return () => tree.write(path, bytes, stat.mode, stat);
    }
    if (!isFile(stat.mode) && !isSymlink(stat.mode)) return () => {};
    const content = isSymlink(stat.mode)
      ? store.keepBytes(tree.read(path) as Buffer, stat.mode)
      : store.borrow(tree.place(path), stat, staysIntact);
    this.temporary.push(content);
    return () => tree.put(path, content, stat);
  }

  /** A path of the working tree, with its place in the ledger and whose work it is. */
  ofWork(actor: Actor, path: string, staysIntact: boolean): Undo {
    const { tree, store, files, work, recorder } = this.context;
    const stat = tree.stat(path);
    const old = stat && store.isModest(stat.size) ? this.contentAt(path, stat) : undefined;
    // Removing or replacing a file keeps it anyway.
    if (old && !staysIntact) this.keep(path, old);
    const restore = old ? () => store.has(old) && tree.put(path, old, stat) : this.ofEntry(path, staysIntact);
    const restoreMarks = work.snapshot(path);
    const { tick } = files.find(path).current;

    return () => {
      const present = tree.stat(path);
      if (present ? this.staysAsItIs(actor, path, present, old, tick) : !stat) return;
      this.context.overlay.saves.context.saves.get(path)?.finish();
      const before = this.contentAt(path, present);
      if (before) this.keep(path, before);
      if (present && stat && isFolder(present.mode) !== isFolder(stat.mode)) tree.remove(path);
      restore();
      const shape = shapeOf(tree.stat(path));
      if (before || shape)
        files.learn(
          files.change(actor.session, path, shape && (old ?? store.newContent(shape)), {
            stamp: shape?.stamp,
            work: 'guarded',
          }),
        );
      restoreMarks();
      const removal = present && isFolder(present.mode) ? 'rmdir' : 'unlink';
      const op = !stat ? removal : isFolder(stat.mode) ? 'mkdir' : 'write';
      recorder.record(actor, op, path, { before, after: old, bytes: old?.size ?? 0, reason: TAKEN_BACK });
    };
  }

  ofFolderMove(actor: Actor, from: string, to: string, effects: readonly Effect[]): Undo {
    const { tree, work, recorder } = this.context;
    const restoreMarks = effects.map(({ path }) => work.snapshot(path));
    const members = effects
      .filter(({ kind, mode }) => kind === 'remove' && !isFolder(mode))
      .map(({ path }) => pathBelow(from, path));
    return () => {
      if (!tree.stat(to) || tree.stat(from)) return;
      tree.makeFolder(parentPath(from));
      moveFolder(this.context.overlay.saves.context, actor, to, from, effects[0]?.zone === 'git' ? [] : members, () =>
        tree.rename(to, from),
      );
      for (const restore of restoreMarks) restore();
      if (effects[0]?.zone !== 'git') recorder.record(actor, 'rename', to, { to: from, members, reason: TAKEN_BACK });
    };
  }

  discard(): void {
    for (const content of this.temporary.splice(0)) this.context.store.discard(content);
  }

  private contentAt(path: string, stat: Stat | undefined): Content | undefined {
    const shape = shapeOf(stat);
    return shape && this.context.files.at(path, shape).current.content;
  }

  private keep(path: string, content: Content): void {
    const { tree, store } = this.context;
    using(tree.open(path, O_RDONLY), (fd) => store.copyIn(content, fd));
  }

  /** Whether the file has not changed after all, or another session has changed it since. */
  private staysAsItIs(
    { session }: Actor,
    path: string,
    present: Stat,
    old: Content | undefined,
    since: number,
  ): boolean {
    const { lastAuthor = session.name, current, versions } = this.context.files.find(path);
    if (this.context.isBeingSaved(path)) return false;
    if (lastAuthor !== session.name) {
      const isOwnSince = ({ authors, tick }: Version): boolean => tick > since && authors.includes(session.name);
      const reason = `the refused git command had changed it, and it is not put back, as ${lastAuthor} has changed it since`;
      const next = `check the file; \`writefence history ${shellWord(path)}\` lists the version from before`;
      if (versions.some(isOwnSince))
        this.context.recorder.tell(session.name, { kind: 'alert', path, other: lastAuthor, reason, next });
      return true;
    }
    return old !== undefined && current.content?.blob === old.blob && present.mode === old.mode;
  }
}
