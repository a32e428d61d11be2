import { baseName, childPath, parentPath } from '../common/paths.js';
import { type Maker, ofAllTools } from './tools.js';

// What a path's name alone says about it.

/** Stands for one that is not known, and has only the names that any program may use. */
export const ANY_MAKER: Maker = { program: '', mode: 0 };

const SCRATCH_NAMES = ofAllTools('scratch').flat();

/** For a scratch name, the files that it may be derived from; none if it may be for any. Else `undefined`. */
export function scratchOrigins(path: string, maker: Maker): string[] | undefined {
  const name = baseName(path);
  let origins: string[] | undefined;
  for (const kind of SCRATCH_NAMES) {
    const match = kind.name.exec(name);
    if (!match || kind.isMadeBy?.(maker) === false) continue;
    const [, origin] = match;
    if (origin === undefined) return [];
    // Tools that prefix a dot do not always add a second one to a dotfile.
    origins = [...(origins ?? []), origin, ...(name.startsWith('.') ? [`.${origin}`] : [])];
  }
  return origins?.map((origin) => childPath(parentPath(path), origin));
}

/** The database that a journal of SQLite belongs to. Unlike a scratch file, it must outlive the session. */
export function databaseOf(path: string): string | undefined {
  return /^(.+)-(?:journal|wal|shm)$/s.exec(path)?.[1];
}

/** The file that a lock, a backup or a next version goes with. */
export function companionOf(path: string): string | undefined {
  return /^(.*[^/])\.(?:lock|bak|new)$/s.exec(path)?.[1];
}

/** pnpm finds out with such files and folders where it can make hard links, and keeps its store there. */
export function isLinkProbe(path: string): boolean {
  return /(?:^|\/)_tmp_\d+_[0-9a-f]{8,}$/.test(path) && !defaultFreedom(path);
}

const PLACEHOLDER_FOLDER = /^\.(?:agents|aws|codex|gemini|idea|vscode|claude(?:\/[^/]+)?)$/;
const PLACEHOLDER_FILE = /^\.(?:[^/]+|claude\/[^/]+|git\/config\.lock)$/;
// In a git directory, only where an empty folder or file means nothing to git.
const GIT_PLACEHOLDER_FOLDER =
  /^\.git\/(?:(?!refs$|objects$|rebase-|sequencer$)[^/.]+|(?:info|lfs|objects\/info)\/.+)$/;
const GIT_PLACEHOLDER_FILE =
  /^\.git\/(?:config\.worktree|objects\/info\/(?:http-)?alternates|(?!refs\/).*\.claude-sandbox[\w-]*)$/;

/** Whether agents' sandboxes make such an entry, to mount something over it. Outside git's folder their files are not writable. */
export function isPlaceholder(path: string, folder: boolean, mode: number): boolean {
  if (!path.startsWith('.')) return false;
  if (folder) return PLACEHOLDER_FOLDER.test(path) || GIT_PLACEHOLDER_FOLDER.test(path);
  return GIT_PLACEHOLDER_FILE.test(path) || ((mode & 0o222) === 0 && PLACEHOLDER_FILE.test(path));
}

const anyFolder = (names: string): RegExp => new RegExp(`(?:^|/)(?:${names})(?:/|$)`);

const namesOfAll = (...keys: ('dependencies' | 'dependenciesIfIgnored' | 'caches' | 'outputs' | 'owns')[]): string =>
  keys.flatMap(ofAllTools).join('|');

const ALWAYS_FREE = anyFolder(namesOfAll('dependencies', 'caches'));
const FREE_IF_IGNORED = anyFolder(namesOfAll('dependenciesIfIgnored', 'outputs'));
const IN_CACHE = anyFolder(namesOfAll('caches'));
const IN_DEPENDENCIES = anyFolder(namesOfAll('dependencies', 'dependenciesIfIgnored'));
const TOOLS_OWN = anyFolder(namesOfAll('owns'));
const HOLDS_TOOLS_OWN = new RegExp(
  `(?:^|/)(?:${namesOfAll('owns')
    .match(/\\\.\w+(?=\/)/g)
    ?.join('|')})$`,
);

export const isToolsOwn = (path: string): boolean => TOOLS_OWN.test(path);

/** Whether it is a folder such as `.husky`, of which a tool owns a part. */
export const leadsToToolsOwn = (folder: string): boolean => HOLDS_TOOLS_OWN.test(folder);

/** Whether the path is free by default, unless tracked: always, only where git ignores it, or never. */
export function defaultFreedom(path: string): 'always' | 'if ignored' | undefined {
  if (ALWAYS_FREE.test(path)) return 'always';
  return FREE_IF_IGNORED.test(path) ? 'if ignored' : undefined;
}

/** What lies at a path that is free by default. Nobody misses a cache. */
export function freeKindOf(path: string): 'dependency' | 'output' | undefined {
  if (IN_CACHE.test(path)) return undefined;
  return IN_DEPENDENCIES.test(path) ? 'dependency' : FREE_IF_IGNORED.test(path) ? 'output' : undefined;
}

/** The outermost cache or dependency folder that holds the path. */
export function unkeptFolderOf(path: string): string | undefined {
  return dependencyFolderOf(path) ?? folderOf(IN_CACHE, path);
}

export function dependencyFolderOf(path: string): string | undefined {
  return folderOf(IN_DEPENDENCIES, path);
}

function folderOf(names: RegExp, path: string): string | undefined {
  const match = names.exec(path);
  return match ? path.slice(0, match.index + match[0].length).replace(/\/$/, '') : undefined;
}

/** cargo makes its `target` folder under a random name first, and that is as free as `target` is. */
export function finalPathOf(path: string, program: string): string {
  return program === 'cargo' ? path.replace(/(?<=(?:^|\/)target)[A-Za-z0-9]{6}(?=(?:\/CACHEDIR\.TAG)?$)/, '') : path;
}

/** Secrets are ignored by git but cannot be made again. What a package ships under that name can. */
export function isEnvFile(path: string): boolean {
  return /(?:^|\/)\.env(?:\.[^/]*)?$/.test(path) && !/(?:^|\/)(?:node_modules|site-packages)\//.test(path);
}

const LOCK_FILES = new Set(ofAllTools('locks').join(' ').split(' '));

/** A package manager's. Each install builds on all that the last one wrote there. */
export function isLockFile(path: string): boolean {
  return LOCK_FILES.has(baseName(path));
}

/** In a git directory, the folder of the named sessions' indexes. */
export const AREAS_FOLDER = 'writefence';

/** Whether the path is one. A branch or a submodule may have that name too. */
export function isAreasFolder(path: string, exists: (path: string) => boolean): boolean {
  return baseName(path) === AREAS_FOLDER && isInGitFolder(path) && !path.includes('/refs/') && !exists(`${path}/HEAD`);
}

export function isInGitFolder(path: string): boolean {
  return /(?:^|\/)\.git(?:\/|$)/.test(path);
}

/** The git folder of the nested repository that the path is, or lies in. The tree's own is none. */
export function nestedGitFolderOf(path: string): string | undefined {
  return /^(?!\.git\/).+?\/\.git(?=\/|$)/s.exec(path)?.[0];
}
