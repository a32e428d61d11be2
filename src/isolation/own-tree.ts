import { Exit, UserError } from '../common/errors.js';
import { childPath, isWithin, parentPath } from '../common/paths.js';
import { shellWord } from '../common/text.js';
import type { Party } from '../git/belonging.js';
import type { GitContext } from '../git/context.js';
import { type Repository, SUBMODULE } from '../git/repository.js';
import { Entries, type Entry } from '../git/view/entries.js';
import { isFolder, S_IFREG } from '../linux/stat.js';
import type { StillTree } from '../overlay/still-tree.js';
import { bytesIn } from '../overlay/view.js';
import { isInGitFolder } from '../policy/names.js';
import { outdateCaches } from './build-caches.js';

export interface Wanted {
  readonly party: Party;
  /** Whether the changes that are no session's count as the party's, as they do for guests. */
  readonly hasStrays: boolean;
  /** The command's working directory, which stays whoever has made it. */
  readonly cwd: string;
  /** The ignored files that are open for writing. */
  readonly unfinished: ReadonlySet<string>;
  /** The repositories that have been met. */
  readonly repositories: readonly Repository[];
  /** The party's index in a repository. */
  indexIn(repository: Repository): string;
  repositoryAt(folder: string): Repository | undefined;
  couldCommit(path: string): boolean;
  /** For a folder, whether a tracked file is below it. */
  isTracked(path: string): boolean;
}

/** Makes a still tree hold HEAD, one party's unfinished work and the ignored files. */
export class OwnTree {
  private readonly own = new Set<string>();
  /** By repository, the paths that are not to show as they are. */
  private readonly foreign = new Map<Repository, Set<string>>();

  constructor(
    private readonly context: GitContext,
    private readonly still: StillTree,
    private readonly wanted: Wanted,
  ) {}

  /** Call in the turn in which the tree has begun to stand still. Returns the paths at which it now differs. */
  async arrange(): Promise<string[]> {
    const { context, still, wanted } = this;
    const around = new Set(['', wanted.cwd].flatMap((folder) => wanted.repositoryAt(folder) ?? []));
    if (around.size === 0) throw new UserError(`${context.root} is in no git repository, so it has no HEAD`);
    for (const repository of around) {
      this.foreign.set(repository, new Set());
      this.showOwnIndex(repository);
    }
    this.sortWork();
    for (const repository of wanted.repositories)
      if (this.isMovedByOthers(repository) && !this.foreign.has(repository)) this.foreign.set(repository, new Set());
    const made = await Promise.all(
      [...this.foreign].map(([repository, paths]) =>
        this.entriesOf(repository, paths, around.has(repository) && !wanted.hasStrays),
      ),
    );
    const entries = made.flatMap((each) => [...each]).filter(([path]) => !isWithin(wanted.cwd, path));
    for (const [path, { needs }] of entries) if (needs) throw tangled(path, needs);

    const hidden = entries.flatMap(([path, { node }]) => (node || !still.stat(path) ? [] : [path]));
    for (const path of hidden) still.hide(path);
    const shown = entries.flatMap(([, { node }]) => node ?? []);
    for (const { path, mode, bytes } of shown) if (this.hasRoomFor(path)) still.put(path, mode, bytes);
    const paths = [...hidden, ...shown.map(({ path }) => path)];
    const { unfinished, couldCommit } = wanted;
    outdateCaches(still, { paths, hidden, losses: this.dropFoldersOf(hidden), unfinished, couldCommit });
    return paths.sort();
  }

  private showOwnIndex(repository: Repository): void {
    const index = this.context.tree.read(this.wanted.indexIn(repository), Number.POSITIVE_INFINITY);
    if (index && !repository.isExternal) this.still.put(repository.path('index'), S_IFREG | 0o644, bytesIn(index));
  }

  private sortWork(): void {
    const { context, wanted } = this;
    const { knowledge } = context.files;
    const changes = [
      ...knowledge.workers().map((session) => ({ session, paths: [...knowledge.workOf(session)] })),
      ...[...context.overlay.saves.context.saves.values()].map(({ session, path }) => ({ session, paths: [path] })),
    ];
    for (const { session, paths } of changes) {
      for (const path of paths) {
        if (wanted.party.isOwn(session)) this.own.add(path);
        else if (wanted.couldCommit(path) && !isInGitFolder(path)) this.addForeign(path);
      }
    }
  }

  private addForeign(path: string): void {
    const repository = this.wanted.repositoryAt(parentPath(path));
    if (repository) this.foreign.set(repository, (this.foreign.get(repository) ?? new Set<string>()).add(path));
  }

  private async entriesOf(
    repository: Repository,
    paths: Set<string>,
    seeksStrays: boolean,
  ): Promise<Map<string, Entry>> {
    const tip = await repository.head();
    const head = (await this.pinnedCommitOf(repository)) ?? tip;
    for (const { path } of head === tip ? [] : await repository.diffCommits(head, tip))
      paths.add(repository.treePath(path));
    const make = async (some: readonly string[]): Promise<Map<string, Entry>> => {
      const names = some.map((path) => repository.repositoryPath(path));
      const files = await repository.filesOf(head, names);
      const stored = names.map((name) => [repository.treePath(name), files.get(name)] as const);
      const plain = new Map(stored.filter(([, file]) => file?.mode !== SUBMODULE));
      return new Entries(this.context, repository, this.wanted.party).make(plain, new Map());
    };
    const [known, changed] = await Promise.all([make([...paths]), seeksStrays ? this.changedIn(repository) : []]);
    return new Map([...known, ...(await make(changed.filter((path) => !paths.has(path))))]);
  }

  private isMovedByOthers(repository: Repository): boolean {
    const [head = '', { party, cwd }] = [repository.headInFiles(), this.wanted];
    if (repository.holds(cwd) || repository.layout.workTree === undefined) return false;
    return this.context.files.knowledge
      .sessions()
      .some(({ name, commits }) => commits.includes(head) && !party.isOwn(name));
  }

  /** Of a submodule in which another has committed: the commit that the repository above has for it. */
  private async pinnedCommitOf(repository: Repository): Promise<string | undefined> {
    const { workTree = '' } = repository.layout;
    const above = this.isMovedByOthers(repository) && this.wanted.repositoryAt(parentPath(workTree));
    if (!above) return undefined;
    const name = above.repositoryPath(workTree);
    const stored = (await above.filesOf(await above.head(), [name])).get(name);
    return stored?.mode === SUBMODULE ? stored.id : undefined;
  }

  /** But for the party's own. */
  private async changedIn(repository: Repository): Promise<string[]> {
    const { context, own, wanted } = this;
    const holdsOwn = (path: string): boolean =>
      own.has(path) || (isFolder(context.tree.stat(path)?.mode ?? 0) && [...own].some((each) => isWithin(each, path)));
    const changes = await repository.status(wanted.indexIn(repository), 'all');
    return changes.map(({ path }) => path).filter((path) => !holdsOwn(path));
  }

  /** A file of the party's may stand where HEAD has a folder. */
  private hasRoomFor(path: string): boolean {
    const above = this.still.stat(parentPath(path));
    return above ? isFolder(above.mode) : this.hasRoomFor(parentPath(path));
  }

  /** Leaves out the folders that others have made for these files. Returns the files by the nearest folder that stays. */
  private dropFoldersOf(hidden: readonly string[]): Map<string, string[]> {
    const { still, wanted } = this;
    const nearest = new Map<string, string>();
    const stayingAbove = (path: string): string => {
      const folder = parentPath(path);
      if (nearest.has(folder)) return nearest.get(folder) as string;
      const isThere = isFolder(still.stat(folder)?.mode ?? 0);
      const stays = isThere && (isWithin(wanted.cwd, folder) || !this.isOthers(folder));
      if (isThere && !stays) still.hide(folder);
      const found = stays ? folder : stayingAbove(folder);
      nearest.set(folder, found);
      return found;
    };
    const losses = new Map<string, string[]>();
    for (const path of hidden) {
      const folder = stayingAbove(path);
      if (!losses.get(folder)?.push(path)) losses.set(folder, [path]);
    }
    return losses;
  }

  /** Whether all that is there is free, or ignored and written by others. */
  private isOthers(path: string): boolean {
    const { context, still, wanted } = this;
    const folder = isFolder(still.stat(path)?.mode ?? 0);
    if (context.overlay.gate.looksFree(path, folder) && !wanted.isTracked(path)) return true;
    if (folder) return still.list(path).every((name) => this.isOthers(childPath(path, name)));
    const { lastAuthor } = context.files.find(path);
    return !wanted.couldCommit(path) && lastAuthor !== undefined && !wanted.party.isOwn(lastAuthor);
  }
}

function tangled(path: string, others: readonly string[]): UserError {
  const options = others.map((name) => `--with ${shellWord(name)}`).join(' ');
  const next = `Wait for their commit, or take their work along with ${options}`;
  return new UserError(
    `the lines in ${path} cannot be parted from those of ${others.join(', ')}. ${next}`,
    Exit.conflict,
  );
}
