import { extname } from 'node:path';
import { Exit, UserError } from '../common/errors.js';
import { childPath, isWithin, parentPath } from '../common/paths.js';
import { shellWord } from '../common/text.js';
import type { Party } from '../git/belonging.js';
import type { GitContext } from '../git/context.js';
import { type Repository, SUBMODULE, splitNul } from '../git/repository.js';
import { Entries, type Entry } from '../git/view/entries.js';
import { isFolder, S_IFREG } from '../linux/stat.js';
import type { StillTree } from '../overlay/still-tree.js';
import { bytesIn } from '../overlay/view.js';
import { isInGitFolder } from '../policy/names.js';

export interface Wanted {
  readonly party: Party;
  /** Whether the changes that are no session's count as the party's, as they do for guests. */
  readonly hasStrays: boolean;
  /** The command's working directory, which stays whoever has made it. */
  readonly cwd: string;
  /** The party's index in a repository. */
  indexIn(repository: Repository): string;
  repositoryAt(folder: string): Repository | undefined;
  couldCommit(path: string): boolean;
}

const STATUS = 'status --porcelain -z -uall --no-renames --ignore-submodules=all'.split(' ');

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
    this.outdateCaches(paths, hidden);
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
    const head = await repository.head();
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

  /** But for the party's own. A repository that this one does not track stands as its root. */
  private async changedIn(repository: Repository): Promise<string[]> {
    const { context, own, wanted } = this;
    const holdsOwn = (path: string): boolean =>
      own.has(path) || (isFolder(context.tree.stat(path)?.mode ?? 0) && [...own].some((each) => isWithin(each, path)));
    const scope = repository.layout.prefix ? ['--', '.'] : [];
    const args = ['--no-optional-locks', ...STATUS, ...scope];
    const listing = await repository.git(args, { index: wanted.indexIn(repository), throughMount: true });
    return splitNul(listing)
      .map((line) => repository.treePath(line.slice('XY '.length).replace(/\/$/, '')))
      .filter((path) => !holdsOwn(path));
  }

  /** A file of the party's may stand where HEAD has a folder. */
  private hasRoomFor(path: string): boolean {
    const above = this.still.stat(parentPath(path));
    return above ? isFolder(above.mode) : this.hasRoomFor(parentPath(path));
  }

  /** Returns the nearest folder that stays. */
  private dropEmptyFolders(path: string): string {
    const { still, wanted } = this;
    if (isFolder(still.stat(path)?.mode ?? 0)) {
      if (isWithin(wanted.cwd, path) || still.list(path).length > 0) return path;
      still.hide(path);
    }
    return this.dropEmptyFolders(parentPath(path));
  }

  /** A file that was put in has a new time. That is not enough to keep what was built from others' work out of use. */
  private outdateCaches(paths: readonly string[], hidden: readonly string[]): void {
    const { still, wanted } = this;
    // Python trusts what it has compiled if the size and the second agree.
    for (const folder of new Set(paths.filter((path) => path.endsWith('.py')).map(parentPath)))
      if (still.stat(childPath(folder, '__pycache__'))) still.hide(childPath(folder, '__pycache__'));

    // What was linked from `*.c` is newer than all the files that are left, unless those get a new time too.
    const kinds = new Map<string, Set<string>>();
    for (const path of hidden)
      kinds.set(parentPath(path), (kinds.get(parentPath(path)) ?? new Set<string>()).add(extname(path)));
    for (const [start, extensions] of [...kinds].sort(([a], [b]) => b.length - a.length)) {
      const folder = this.dropEmptyFolders(start);
      still.renew(folder);
      for (const name of still.list(folder)) {
        const path = childPath(folder, name);
        if (extname(name) && extensions.has(extname(name)) && wanted.couldCommit(path)) still.renew(path);
      }
    }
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
