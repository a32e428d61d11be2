import { readFileSync, statSync } from 'node:fs';
import { isAbsolute, join } from 'node:path';
import { decodeName, encodeName } from '../common/names.js';
import { baseName, childPath, isWithin, parentPath, pathBelow } from '../common/paths.js';
import type { Time } from '../linux/stat.js';
import type { Looks } from '../overlay/view.js';
import { inSlices } from '../overlay/walk.js';
import { AREAS_FOLDER } from '../policy/names.js';
import { Blobs } from './blobs.js';
import type { GitContext } from './context.js';

/** The backing tree's root, as the daemon's own git sees it. Reaching it by its path would lead through the mount. */
const BACKING_ROOT = '/proc/self/fd/3';

/** Stands for the commit before the first. */
export const UNBORN = '';

const EMPTY_TREES = {
  sha1: '4b825dc642cb6eb9a060e54bf8d69288fbee4904',
  sha256: '6ef19b41225c5369f1c104d45d8d85efa9b057b53b14b4b9b939dd74decc5321',
};
export const OPERATION_MARKS = ['MERGE_HEAD', 'CHERRY_PICK_HEAD', 'REVERT_HEAD', 'rebase-merge', 'rebase-apply'];

/** Folders are paths in the tree, or absolute where they lie outside it. */
export interface Layout {
  readonly gitDir: string;
  readonly commonDir: string;
  /** `undefined` where the working tree is elsewhere, or there is none. */
  readonly workTree: string | undefined;
  /** Where the mounted tree lies in the working tree, if it is only a part of it. */
  readonly prefix: string;
}

/** One entry of a raw diff. `path` is in the repository's terms. */
export interface Difference {
  readonly path: string;
  readonly oldMode: string;
  readonly oldId: string;
  readonly newMode: string;
  readonly newId: string;
  /** In an index, where a conflict is not resolved yet. The new side is then empty. */
  readonly isUnmerged?: boolean;
}

/** A file as a commit or an index has it. */
export interface Stored {
  readonly mode: string;
  readonly id: string;
  readonly isStaged?: boolean;
  /** Where it is set, the rest is HEAD's. */
  readonly isUnmerged?: boolean;
}

/** A file as an index last saw it. The size is 0 where it has yet to look. */
export interface Seen extends Stored {
  readonly looks: Looks;
  /** Whether git takes a file that looks so for unchanged. It reads one that is as new as the index. */
  readonly isTrusted: boolean;
}

/** In `ls-files --stage --debug`, one that is merged and has no flags. */
const PLAIN_ENTRY =
  /(\d+) (\w+) 0\t([^\0]+)\0 +ctime: (\d+):(\d+)\s+mtime: (\d+):(\d+)\s+dev: \d+\s+ino: (\d+)\s+uid: (\d+)\s+gid: (\d+)\s+size: (\d+)\s+flags: 0\n/g;

export const SUBMODULE = '160000';
export const MAX_NAMED_PATHS = 200;

/** Arguments for a listing that has these paths: they themselves, or else their folders, or else none. */
export function nameable(paths: readonly string[]): readonly string[] {
  if (paths.length > MAX_NAMED_PATHS) return nameable([...new Set(paths.map(parentPath))]);
  return paths.every((path) => path !== '' && path.isWellFormed()) ? paths : [];
}

export const newSideOf = ({ newMode: mode, newId: id }: Difference): Stored | undefined =>
  Number(mode) > 0 ? { mode, id } : undefined;

export interface RunOptions {
  /** The index to work on, as a path in the tree. */
  index?: string;
  input?: Uint8Array;
  /** Lets the command see the working tree. It does that through the mount, so no request that holds a lock may wait for it. */
  throughMount?: boolean;
}

/** One git directory, read from underneath the mount. */
export class Repository {
  /** Counts the moves of HEAD through the mount, so that a slow step can tell whether one came in between. */
  headMoves = 0;
  /** A commit's differences are asked for when it is checked, and again when its work is finished. */
  private lastDiff: { range: string; differences: Difference[] } | undefined;
  /** By index. What `git add` has staged is asked for when it is checked, and again by the next command. */
  private readonly lastStaged = new Map<string, { key: string; differences: Difference[] }>();
  /** The files of one commit that have been asked for. */
  private listed = { commit: UNBORN, files: new Map<string, Stored | undefined>() };
  readonly blobs = new Blobs(this);

  constructor(
    private readonly context: GitContext,
    public layout: Layout,
  ) {}

  /** Whether its git directory lies outside the mount, where nothing that happens to it is seen. */
  get isExternal(): boolean {
    return isAbsolute(this.layout.gitDir);
  }

  get isLinked(): boolean {
    return this.layout.gitDir !== this.layout.commonDir;
  }

  get usesReftable(): boolean {
    return this.text(this.path('HEAD')) === 'ref: refs/heads/.invalid';
  }

  get hashName(): keyof typeof EMPTY_TREES {
    return /^\s*objectformat\s*=\s*sha256/im.test(this.text(this.commonPath('config')) ?? '') ? 'sha256' : 'sha1';
  }

  path(name: string): string {
    return childPath(this.layout.gitDir, name);
  }

  commonPath(name: string): string {
    return childPath(this.layout.commonDir, name);
  }

  /** From the repository's terms to the tree's. */
  treePath(path: string): string {
    return childPath(this.layout.workTree ?? '', pathBelow(this.layout.prefix, path));
  }

  repositoryPath(path: string): string {
    return childPath(this.layout.prefix, pathBelow(this.layout.workTree ?? '', path));
  }

  holds(path: string): boolean {
    return this.layout.workTree !== undefined && isWithin(path, this.layout.workTree);
  }

  text(path: string): string | undefined {
    return readText(this.context, path)?.trim();
  }

  /** Changes whenever the file's content does, and stays through a rename. */
  stamp(path: string): string {
    if (isAbsolute(path)) return String(statSync(path, { throwIfNoEntry: false })?.ctimeMs);
    const stat = this.context.tree.stat(path);
    return stat ? `${stat.inoLow} ${stat.size} ${stat.mtime.seconds} ${stat.mtime.nanoseconds}` : '';
  }

  /** The file whose replacement moves HEAD to another commit. */
  headRefPath(): string {
    if (this.usesReftable) return this.commonPath('reftable/tables.list');
    const ref = /^ref: (.+)/.exec(this.text(this.path('HEAD')) ?? '')?.[1];
    return ref ? this.commonPath(ref) : this.path('HEAD');
  }

  /** The name by which the daemon's git knows HEAD, or another ref that each worktree has for itself. */
  ownRef(name: string): string {
    const { gitDir, commonDir } = this.layout;
    return gitDir === commonDir ? name : `worktrees/${baseName(gitDir)}/${name}`;
  }

  /** HEAD's commit, where plain files tell it. Every git command of every session asks, so this starts no git. */
  headInFiles(): string | undefined {
    return this.commitIn(this.headRefPath());
  }

  /** The commit of the ref whose file this is, or would be if it were not packed. */
  commitIn(path: string): string | undefined {
    return asCommit(this.text(path) ?? this.packedCommit(path));
  }

  packedCommit(path: string): string | undefined {
    const packed = this.text(this.commonPath('packed-refs')) ?? '';
    const end = `${packed}\n`.indexOf(` ${pathBelow(this.layout.commonDir, path)}\n`);
    return end < 0 ? undefined : packed.slice(packed.lastIndexOf('\n', end) + 1, end);
  }

  async head(): Promise<string> {
    const known = this.headInFiles();
    if (known) return known;
    // A worktree that is being added has all zeros there.
    const found = await this.tryGit(['rev-parse', '-q', '--verify', this.ownRef('HEAD')]);
    return found?.toString().trim().replace(/^0+$/, UNBORN) ?? UNBORN;
  }

  /** Whether a merge, rebase, cherry-pick, revert or `am` waits to be continued. */
  get isInOperation(): boolean {
    return !this.isExternal && OPERATION_MARKS.some((name) => this.context.tree.stat(this.path(name)));
  }

  treeish(commit: string): string {
    return commit === UNBORN ? EMPTY_TREES[this.hashName] : commit;
  }

  async diffCommits(from: string, to: string): Promise<Difference[]> {
    const range = `${from}..${to}`;
    if (this.lastDiff?.range === range) return this.lastDiff.differences;
    const args = ['diff-tree', '-r', '-z', '--no-renames', this.treeish(from), this.treeish(to)];
    const differences = from === to ? [] : parseRawDiff(await this.git(args));
    this.lastDiff = { range, differences };
    return differences;
  }

  /** For an index that has just been given the commit's content. It spares the next `diffIndex`. */
  noteNothingStaged(index: string, commit: string): void {
    this.lastStaged.set(index, { key: `${commit} ${this.stamp(index)}`, differences: [] });
  }

  /** What the index has staged on top of the commit. */
  async diffIndex(index: string, commit: string): Promise<Difference[]> {
    const [name, key] = [index.replace(/\.lock$/, ''), `${commit} ${this.stamp(index)}`];
    const known = this.lastStaged.get(name);
    if (known?.key === key) return known.differences;
    const args = ['diff-index', '--cached', '-z', '--no-renames', '--ignore-submodules=none', this.treeish(commit)];
    const differences = parseRawDiff(await this.git(args, { index }));
    if (baseName(name) === 'index') this.lastStaged.set(name, { key, differences });
    return differences;
  }

  /**
   * What `git status` finds, with paths in the tree's terms. A repository that this one does not track stands as its
   * root. It looks through the mount, but not at the `skipped` paths, and writes no index.
   */
  async status(
    index: string,
    submodules: 'all' | 'dirty',
    skipped: readonly string[] = [],
  ): Promise<{ code: string; path: string }[]> {
    if (skipped.some((path) => isWithin(this.layout.workTree ?? '', path))) return [];
    const args = ['status', '--porcelain', '-z', '-uall', '--no-renames', `--ignore-submodules=${submodules}`];
    const exclusions = skipped.flatMap((path) =>
      this.holds(path) ? `:(top,literal,exclude)${this.repositoryPath(path)}` : [],
    );
    const scope = ['--', ...(this.layout.prefix ? ['.'] : []), ...exclusions];
    const listing = await this.git(['--no-optional-locks', '--no-literal-pathspecs', ...args, ...scope], {
      index,
      throughMount: true,
    });
    return splitNul(listing).map((line) => ({
      code: line.slice(0, 2),
      path: this.treePath(line.slice(3).replace(/\/$/, '')),
    }));
  }

  /** What the commit has at these paths, which are in the repository's terms. */
  async filesOf(commit: string, paths: readonly string[]): Promise<ReadonlyMap<string, Stored | undefined>> {
    const { listed, lastDiff } = this;
    if (listed.commit !== commit) {
      const follows = lastDiff?.range === `${listed.commit}..${commit}`;
      this.listed = { commit, files: new Map(follows ? listed.files : []) };
      for (const entry of follows ? lastDiff.differences : []) this.listed.files.set(entry.path, newSideOf(entry));
    }
    const { files } = this.listed;
    const unknown = new Set(paths.filter((path) => !files.has(path)));
    if (unknown.size === 0 || commit === UNBORN) return files;
    const lines = splitNul(
      await this.git(['ls-tree', '-r', '-z', '--full-tree', commit, '--', ...nameable([...unknown])]),
    );
    for (const path of unknown) files.set(path, undefined);
    for (const line of lines) {
      const [path, [mode = '', , id = '']] = [line.slice(line.indexOf('\t') + 1), line.split(/[ \t]/, 3)];
      if (unknown.has(path)) files.set(path, { mode, id });
    }
    return files;
  }

  /** What the index, which is in step with `head`, has at these paths of the tree. */
  async storedIn(index: string, head: string, paths: readonly string[]): Promise<Map<string, Stored | undefined>> {
    if (paths.length === 0) return new Map();
    const names = paths.map((path) => this.repositoryPath(path));
    const [differences, committed] = await Promise.all([this.diffIndex(index, head), this.filesOf(head, names)]);
    const staged = new Map(differences.map((difference) => [difference.path, difference]));
    const storedAt = (name: string): Stored | undefined => {
      const [difference, file] = [staged.get(name), committed.get(name)];
      if (!difference) return file;
      const stored = difference.isUnmerged ? file : newSideOf(difference);
      return stored && { ...stored, isStaged: true, isUnmerged: difference.isUnmerged === true };
    };
    return new Map(names.map((name) => [this.treePath(name), storedAt(name)]));
  }

  /** How the index last saw these files, and perhaps others. Paths are in the repository's terms. */
  async seenBy(index: string, paths: readonly string[]): Promise<Map<string, Seen>> {
    const writtenAt = (this.isExternal ? undefined : this.context.tree.stat(index))?.mtime.seconds ?? 0;
    const listing = await this.git(['ls-files', '-z', '--stage', '--debug', '--', ...nameable(paths)], { index });
    const seen = new Map<string, Seen>();
    await inSlices(decodeName(listing).matchAll(PLAIN_ENTRY), ([, mode = '', id = '', path = '', ...fields]) => {
      const at = (field: number): number => Number(fields[field]);
      const timeAt = (field: number): Time => ({ seconds: at(field), nanoseconds: at(field + 1) });
      const [ctime, mtime] = [timeAt(0), timeAt(2)];
      const looks = { ctime, mtime, inoLow: at(4), uid: at(5), gid: at(6), size: at(7) };
      seen.set(path, { mode, id, looks, isTrusted: mtime.seconds > 0 && mtime.seconds < writtenAt });
    });
    return seen;
  }

  /** Sets entries of the index to one side of these differences. */
  async setEntries(index: string, differences: readonly Difference[], side: 'old' | 'new'): Promise<void> {
    const entries = differences.map((entry) => ({
      mode: entry[`${side}Mode`],
      id: entry[`${side}Id`],
      path: entry.path,
    }));
    // Removals go first, so that a file and a folder can change places.
    entries.sort((a, b) => Number(Number(a.mode) > 0) - Number(Number(b.mode) > 0));
    const input = encodeName(entries.map(({ mode, id, path }) => `${mode} ${id}\t${path}\0`).join(''));
    await this.git(['update-index', '-z', '--index-info'], { index, input });
  }

  async git(args: string[], options?: RunOptions): Promise<Buffer> {
    const { ok, output, errors } = await this.start(args, options);
    if (!ok) throw new Error(`git ${args[0]} failed in ${this.layout.gitDir}: ${errors}`);
    return output;
  }

  async tryGit(args: string[], options?: RunOptions): Promise<Buffer | undefined> {
    return this.git(args, options).catch(() => undefined);
  }

  private start(args: string[], { index, input, throughMount }: RunOptions = {}): ReturnType<GitContext['run']> {
    const { root, tree, servesOthers } = this.context;
    const { gitDir, commonDir, workTree = '' } = this.layout;
    const reach = (path: string): string => (isAbsolute(path) ? path : `${BACKING_ROOT}/${path}`);
    const top = throughMount ? join(root, workTree) : '/';
    // From a linked worktree's own git directory, git finds the refs by their real path, which leads through the mount.
    const env = {
      GIT_DIR: reach(throughMount ? gitDir : commonDir),
      GIT_WORK_TREE: top,
      // Even `diff-tree` would read it, which takes longer than the rest.
      GIT_INDEX_FILE: reach(index ?? this.path(throughMount ? 'index' : `${AREAS_FOLDER}/none`)),
    };
    // A repository's config can name programs to run, and those must not run as root.
    const owner = servesOthers && process.geteuid?.() === 0 ? tree.stat(this.isExternal ? '' : gitDir) : undefined;
    return this.context.run({
      args: ['-C', top, ...args],
      env,
      input,
      throughMount,
      user: owner?.uid ? { uid: owner.uid, gid: owner.gid } : undefined,
    });
  }
}

/** A small file in the tree or, by an absolute path, outside it. */
export function readText({ tree }: GitContext, path: string): string | undefined {
  if (!isAbsolute(path)) return tree.read(path, Number.POSITIVE_INFINITY)?.toString();
  return statSync(path, { throwIfNoEntry: false })?.isFile() ? readFileSync(path, 'utf8') : undefined;
}

export function asCommit(text: string | undefined): string | undefined {
  return text && /^(?!0+$)[0-9a-f]{40,64}$/.test(text) ? text : undefined;
}

export function splitNul(output: Buffer): string[] {
  return decodeName(output).split('\0').slice(0, -1);
}

function parseRawDiff(output: Buffer): Difference[] {
  const fields = splitNul(output);
  const differences: Difference[] = [];
  for (let at = 0; at + 1 < fields.length; at += 2) {
    const [oldMode = '', newMode = '', oldId = '', newId = '', status] = (fields[at] as string).slice(1).split(' ');
    differences.push({ path: fields[at + 1] as string, oldMode, oldId, newMode, newId, isUnmerged: status === 'U' });
  }
  return differences;
}
