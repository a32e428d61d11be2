import { existsSync, statSync } from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import { baseName, childPath, isWithin, parentPath, pathBelow } from '../common/paths.js';
import { isFolder } from '../linux/stat.js';
import type { GitContext } from './context.js';
import { type Layout, Repository, readText } from './repository.js';

/** Finds the repositories in and around the tree: its own, nested ones, submodules and linked worktrees. */
export class Discovery {
  private readonly byGitDir = new Map<string, Repository>();
  private readonly byFolder = new Map<string, Repository | undefined>();

  constructor(private readonly context: GitContext) {}

  forget(): void {
    this.byFolder.clear();
  }

  /** The innermost repository whose working tree has this folder. */
  ofFolder(folder: string): Repository | undefined {
    if (this.byFolder.has(folder)) return this.byFolder.get(folder);
    const gitDir = this.gitDirAt(childPath(folder, '.git'));
    let found = gitDir === undefined ? undefined : this.intern(this.layoutOf(gitDir, folder, ''));
    found ??= folder === '' ? this.above() : this.ofFolder(parentPath(folder));
    this.byFolder.set(folder, found);
    return found;
  }

  /** The repository of a folder in the tree, if that is a git directory. */
  ofGitDir(gitDir: string): Repository | undefined {
    const text = (name: string): string | undefined => readText(this.context, childPath(gitDir, name))?.trim();
    if (baseName(gitDir) === '.git') return this.intern(this.layoutOf(gitDir, parentPath(gitDir), ''));
    const backLink = text('gitdir');
    const config = backLink === undefined ? text('config') : '';
    if (config === undefined) return undefined;
    const named = backLink === undefined ? /^\s*worktree\s*=\s*"?(.*?)"?\s*$/m.exec(config)?.[1] : dirname(backLink);
    const workTree = named === undefined ? undefined : this.follow(gitDir, named);
    return this.intern(this.layoutOf(gitDir, workTree?.startsWith('/') ? undefined : workTree, ''));
  }

  /** The roots of its linked worktrees that lie in the tree. */
  worktreesOf(repository: Repository): string[] {
    if (repository.isExternal) return [];
    const folder = repository.commonPath('worktrees');
    const linked = this.context.tree.list(folder).map((name) => this.ofGitDir(childPath(folder, name)));
    return linked.flatMap((each) => each?.layout.workTree ?? []);
  }

  /** Those that have been met, whose working trees lie right inside its own. */
  nestedIn(repository: Repository): Repository[] {
    return [...this.byGitDir.values()].filter(
      ({ layout: { workTree } }) => !!workTree && this.ofFolder(parentPath(workTree)) === repository,
    );
  }

  /** The repository whose HEAD, index or refs the path in a git folder belongs to. */
  ofGitFile(path: string): Repository | undefined {
    const gitDir =
      /^(.*?(?:^|\/)\.git(?:\/(?:modules|worktrees)\/.+?)?)\/(?:refs\/|reftable\/|writefence\/|[^/]+$)/s.exec(
        path,
      )?.[1];
    return gitDir === undefined ? undefined : this.ofGitDir(gitDir);
  }

  /** The repository that the whole tree is only a part of. */
  private above(): Repository | undefined {
    const { root } = this.context;
    for (let folder = root; folder !== '/'; ) {
      folder = dirname(folder);
      const gitDir = existsSync(join(folder, '.git')) ? this.gitDirAt(join(folder, '.git')) : undefined;
      if (gitDir !== undefined) return this.intern(this.layoutOf(gitDir, '', relative(folder, root)));
    }
    return undefined;
  }

  /** Where a `.git` entry leads. */
  private gitDirAt(entry: string): string | undefined {
    const stat = entry.startsWith('/') ? statSync(entry) : this.context.tree.stat(entry);
    if (!stat || isFolder(stat.mode)) return stat && entry;
    const target = readText(this.context, entry)
      ?.trim()
      .replace(/^gitdir: /, '');
    return target ? this.follow(dirname(entry), target) : undefined;
  }

  private layoutOf(gitDir: string, workTree: string | undefined, prefix: string): Layout {
    const common = readText(this.context, childPath(gitDir, 'commondir'))?.trim();
    return { gitDir, commonDir: common ? this.follow(gitDir, common) : gitDir, workTree, prefix };
  }

  /** Resolves a path that a file in `folder` names: to a path in the tree, or else an absolute one. */
  private follow(folder: string, path: string): string {
    const { root } = this.context;
    const absolute = resolve(root, folder, path);
    return isWithin(absolute, root) ? pathBelow(root, absolute) : absolute;
  }

  /** One object for each git directory, since queues hang on it. */
  private intern(layout: Layout): Repository {
    const repository = this.byGitDir.get(layout.gitDir) ?? new Repository(this.context, layout);
    if (layout.workTree !== undefined) repository.layout = layout;
    this.byGitDir.set(layout.gitDir, repository);
    return repository;
  }
}
