import { childPath, parentPath } from '../../common/paths.js';
import { isFile, isFolder, isSymlink, S_IFDIR, S_IFREG } from '../../linux/stat.js';
import { areEqual, type Bytes, bytesIn, NO_BYTES, ViewNode } from '../../overlay/view.js';
import { inSlices } from '../../overlay/walk.js';
import { isInGitFolder } from '../../policy/names.js';
import type { Session } from '../../sessions/session.js';
import { gitPartyOf, hiddenMarks, isOwnParty, mayCommitPath, ownMarks, whollyDeclared } from '../belonging.js';
import { finishCommitted } from '../committed-work.js';
import type { GitContext } from '../context.js';
import { fileAt, keepLast } from '../file-history.js';
import { commitsOfOthers } from '../refs/dropped-commits.js';
import { type Repository, type Stored, SUBMODULE } from '../repository.js';
import { Entries, type Entry } from './entries.js';
import { excludesWith, isIgnoreFile } from './ignore-rules.js';

const MAX_FREE_FILE_BYTES = 1024 * 1024;
const ABSENT: Entry = { node: undefined, others: [] };

/** What a view is made for. */
export interface Outlook {
  readonly session: Session;
  /** The index's path in the tree. */
  readonly index: string;
  /** Set where it resolves a merge that another party began, whose conflicts it must see as they are. */
  readonly carriesOn: boolean;
}

interface Surroundings {
  repositoryOf(path: string): Repository | undefined;
  /** The roots of the linked worktrees in the tree. */
  worktrees(): string[];
  /** The repositories that have been met right inside this one. */
  nested(): Repository[];
}

/**
 * The working tree as one party's git sees it: without others' unfinished work, and as it stood when the view was
 * opened. One that `showsAll` has their finished saves too.
 */
export class OwnView {
  entries = new Map<string, Entry>();
  /** The folders above the entries, for where the tree has none. */
  readonly folders = new Map<string, ViewNode>();
  /** The paths that the party itself has changed since their entries were made. */
  readonly outdated = new Set<string>();
  /** Changes that are no session's, outside the party's write set. They are hidden like another's. */
  strays: Set<string> | undefined;
  head = '';
  users = 0;
  private lastJob: Promise<unknown> = Promise.resolve();
  /** The roots of the repositories in this one whose HEAD is another's commit. */
  private moved: readonly string[] = [];
  private updating = new Set<string>();
  private ticks = new Map<string, number>();

  constructor(
    private readonly context: GitContext,
    readonly repository: Repository,
    public outlook: Outlook,
    readonly showsAll: boolean,
    private readonly around: Surroundings,
  ) {}

  /** Makes all entries anew. A path that the command has `named` is neither a stray nor another's submodule. */
  renew(named: readonly string[], seeksStrays: boolean): Promise<void> {
    return this.inTurn(async () => {
      const { context, repository } = this;
      this.head = await repository.head();
      if (seeksStrays) this.strays = await this.findStrays(named);
      this.moved = this.movedByOthers().filter((path) => !named.includes(path));
      await Promise.all([...context.overlay.saves.context.saves.values()].map(({ judging }) => judging));
      // No change may come between these steps: from here on, another's keeps what it replaces.
      const [earlier, hidden] = [this.entries, this.hiddenPaths()];
      for (const [path, { node }] of earlier) if (node?.bytes.isGone?.()) earlier.delete(path);
      this.entries = new Map();
      this.folders.clear();
      this.outdated.clear();
      for (const path of this.passingFiles()) this.set(path, ABSENT);
      for (const path of this.unfinishedSaves()) if (!hidden.has(path)) this.freeze(path, true);
      await this.makeEntries(
        [...hidden].filter((path) => !this.entries.has(path)),
        earlier,
      );
      await context.caches.settled();
    });
  }

  /** Makes the outdated entries anew. */
  update(): Promise<void> {
    return this.inTurn(async () => {
      const { context, outdated, entries } = this;
      await Promise.all([...outdated].map((path) => context.overlay.saves.context.saves.get(path)?.judging));
      const [earlier, paths] = [new Map(entries), [...outdated]];
      outdated.clear();
      const hidden = paths.filter((path) => this.hides(path));
      this.updating = new Set(hidden);
      for (const path of paths) if (!this.updating.has(path)) entries.delete(path);
      await this.makeEntries(hidden, earlier).finally(() => this.updating.clear());
    });
  }

  /** Of the files that are just as the index has them, by their paths in the repository's terms. */
  sizesOfStored(): Map<string, number> {
    const { entries, repository } = this;
    return new Map(
      [...entries].flatMap(([path, { id, node }]) =>
        id && node ? [[repository.repositoryPath(path), node.bytes.size]] : [],
      ),
    );
  }

  isUpdating(path: string): boolean {
    return this.updating.has(path);
  }

  /** Settles when no entry is being made. */
  get ready(): Promise<unknown> {
    return this.lastJob;
  }

  /** Whether the path has changes that this party's git must leave alone. */
  hides(path: string): boolean {
    const { context } = this;
    const { session } = this.outlook;
    const saver = context.overlay.saves.context.saves.get(path)?.session;
    if (saver !== undefined && !isOwnParty(context, session, saver)) return true;
    if (this.showsAll) return false;
    return hiddenMarks(context, session, path).length > 0 || this.isStray(path);
  }

  isStray(path: string): boolean {
    return this.strays?.has(path) === true && ownMarks(this.context, this.outlook.session, path).length === 0;
  }

  /** Another party is about to change the path. Throws `Wait` while a large file is being kept. */
  freeze(path: string, isGuarded: boolean): void {
    const { context } = this;
    if (this.entries.has(path) || !this.holds(path)) return;
    const stat = context.tree.stat(path);
    const known = isGuarded && (!stat || isFile(stat.mode)) ? fileAt(context, path).current : undefined;
    if (known ? !known.content : !stat) return void this.set(path, ABSENT);
    const isSmall = stat && (isSymlink(stat.mode) || (isFile(stat.mode) && stat.size <= MAX_FREE_FILE_BYTES));
    const read = isSmall && !known ? context.tree.read(path) : undefined;
    const bytes = known ? keepLast(context, path) : read && bytesIn(read);
    if (bytes) this.set(path, { node: this.newNode(path, known?.content?.mode ?? stat?.mode ?? 0, bytes), others: [] });
  }

  set(path: string, entry: Entry): void {
    this.entries.set(path, entry);
    for (
      let above = parentPath(path);
      entry.node && above !== '' && !this.folders.has(above);
      above = parentPath(above)
    )
      this.folders.set(above, this.newNode(above, S_IFDIR | 0o755, NO_BYTES));
    this.context.tree.uncache(path, !entry.node);
  }

  newNode(path: string, mode: number, bytes: Bytes): ViewNode {
    const { clock } = this.context;
    return new ViewNode(path, mode, bytes, clock.now() + clock.skew());
  }

  private inTurn(job: () => Promise<void>): Promise<void> {
    const result = this.lastJob.then(job);
    this.lastJob = result.catch(() => {});
    return result;
  }

  private holds(path: string): boolean {
    return this.around.repositoryOf(parentPath(path)) === this.repository && !isInGitFolder(path);
  }

  private unfinishedSaves(): string[] {
    const saves = [...this.context.overlay.saves.context.saves.values()];
    return saves.flatMap(({ session, path }) =>
      isOwnParty(this.context, this.outlook.session, session) ? [] : [path],
    );
  }

  /** Scratch files, placeholders, and repositories of others that this one does not track. */
  private passingFiles(): string[] {
    const { context, showsAll, around } = this;
    const scratch = showsAll ? context.recorder.scratchOfOthers(this.outlook.session) : [];
    const files = [...context.overlay.gate.transients(), ...scratch].filter(
      (path) => !isFolder(context.tree.stat(path)?.mode ?? S_IFDIR),
    );
    return [...files, ...(showsAll ? [] : around.worktrees())].filter((path) => this.holds(path));
  }

  private movedByOthers(): string[] {
    const nested = this.around.nested();
    const commits = nested.length > 0 ? commitsOfOthers(this.context, this.outlook.session) : undefined;
    return nested.flatMap((each) => (commits?.has(each.headInFiles() ?? '') ? (each.layout.workTree ?? []) : []));
  }

  /** Work in a nested repository stands as that one's root. */
  private hiddenPaths(): Set<string> {
    const { context, repository, around } = this;
    const { knowledge } = context.files;
    const { session } = this.outlook;
    if (this.showsAll) return new Set();
    const paths = new Set(this.moved);
    const others = knowledge.workers().filter((name) => !isOwnParty(context, session, name));
    for (const path of new Set([...others.flatMap((name) => [...knowledge.workOf(name)]), ...(this.strays ?? [])])) {
      if (!repository.holds(path) || !this.hides(path)) continue;
      let outermost = path;
      while (outermost !== '' && !this.holds(outermost))
        outermost = around.repositoryOf(parentPath(outermost))?.layout.workTree ?? '';
      if (outermost !== '') paths.add(outermost);
    }
    return paths;
  }

  private async makeEntries(paths: readonly string[], earlier: ReadonlyMap<string, Entry>): Promise<void> {
    const { context, repository } = this;
    const { session, index, carriesOn } = this.outlook;
    const files = new Map<string, Stored | undefined>();
    const unmet = paths.filter((path) => !earlier.has(path)).map((path) => repository.repositoryPath(path));
    const [inIndex, seen] = await Promise.all([
      repository.storedIn(index, this.head, paths),
      unmet.length > 0 ? repository.seenBy(index, unmet) : undefined,
    ]);
    for (const [path, stored] of inIndex) {
      const isNested = this.around.repositoryOf(path) !== repository;
      // To git, a submodule that is not checked out has no change.
      if (stored?.mode === SUBMODULE) this.hideSubmodule(path);
      else if (isNested && !stored) this.set(path, ABSENT);
      else if (!(stored?.isUnmerged && carriesOn)) files.set(path, stored);
    }
    const made = await new Entries(context, repository, gitPartyOf(context, session)).make(files, earlier, seen);
    // What git ignores needs no parting, and git must be able to read a `.gitignore` that ignores itself.
    const { isIgnored } = context.overlay.saves.context;
    await inSlices(made, ([path, entry]) =>
      this.set(path, entry.needs && isIgnored(path) ? { ...entry, needs: undefined } : entry),
    );
    this.showIgnoreRules();
    await finishCommitted(context, repository, this.unchangedAmong(made));
  }

  private hideSubmodule(path: string): void {
    if (this.strays?.has(path) || this.moved.includes(path)) this.set(childPath(path, '.git'), ABSENT);
  }

  /** Work that has been committed underneath, or taken back by hand, must not stand in git's way. */
  private unchangedAmong(entries: ReadonlyMap<string, Entry>): string[] {
    const { context, ticks } = this;
    this.ticks = new Map([...entries.keys()].map((path) => [path, context.files.find(path).current.tick]));
    return [...entries].flatMap(([path, { node, id }]) => {
      if (!node || !id || ticks.get(path) === this.ticks.get(path) || node.bytes.size > MAX_FREE_FILE_BYTES) return [];
      const now = context.tree.stat(path)?.size === node.bytes.size ? context.tree.read(path) : undefined;
      return now && context.work.has(path) && areEqual(bytesIn(now), node.bytes) ? [path] : [];
    });
  }

  showIgnoreRules(): void {
    const { context, repository } = this;
    const files = [...this.entries.keys()].filter(isIgnoreFile);
    const path = repository.commonPath('info/exclude');
    if (files.length > 0 && !repository.isExternal)
      this.set(path, {
        node: this.newNode(path, S_IFREG | 0o644, excludesWith(context, repository, files)),
        others: [],
      });
  }

  private async findStrays(named: readonly string[]): Promise<Set<string>> {
    const { context, repository } = this;
    const { session, index } = this.outlook;
    const changes = await repository.status(index, 'dirty', whollyDeclared(session)).catch(() => []);
    const paths = changes.filter(({ code }) => code[1] !== ' ' && !/U|AA|DD/.test(code)).map(({ path }) => path);
    return new Set(paths.filter((path) => !named.includes(path) && !mayCommitPath(context, session, repository, path)));
  }
}
