import { baseName, childPath, parentPath } from '../common/paths.js';
import { isCopier, isRuntime, isShell } from './programs.js';

// What a path's name alone says about it.

/** Who makes a file. Python's scripts and Perl's go by their own names, so the mode that `mkstemp` gives stands for them. */
export interface Maker {
  readonly program: string;
  readonly mode: number;
}

/** Stands for one that is not known, and has only the names that any program may use. */
export const ANY_MAKER: Maker = { program: '', mode: 0 };

interface ScratchName {
  /** Its group, if any, is the name of the file that it is for. */
  readonly name: RegExp;
  /** Set where a real file could have the name. */
  readonly isMadeBy?: (maker: Maker) => boolean;
}

const programs =
  (names: RegExp) =>
  ({ program }: Maker): boolean =>
    names.test(program);
const usesMkstemp = ({ program, mode }: Maker): boolean =>
  (mode & 0o777) === 0o600 && !isShell(program) && !isCopier(program) && !/^(?:touch|tee|dd)$/.test(program);

const SCRATCH_NAMES: readonly ScratchName[] = [
  { name: /^(.+)\.tmp\.\d+\.[0-9a-f]+$/s }, // Claude Code
  { name: /^(.+)\.[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\.tmp$/s }, // Gemini CLI
  { name: /^(.+)(?:~|\.orig|\.rej|\.tmp(?:[.-]\d+)*)$/s },
  { name: /^\.(.+)\.(?:sw[m-p]|swp?x)$/s }, // vim
  { name: /^(.+)\.[or][A-Za-z0-9]{6}$/s, isMadeBy: programs(/^g?patch$/) },
  { name: /^\.(.+)\.[A-Za-z0-9]{6}$/s, isMadeBy: programs(/^rsync$/) },
  // Python's and write-file-atomic's, but for a date. npm puts its command into its name.
  {
    name: /^(.+)\.(?!(?:19|20)\d\d[01]\d[0-3]\d(?:\d{4}|\d{6})?$)\d{6,}$/s,
    isMadeBy: ({ program }) => isRuntime(program) || /^(?:p?npm|npx|yarn)\b/.test(program),
  },
  { name: /^(.+)\.lock$/s, isMadeBy: programs(/^git$/) },
  { name: /^sed[A-Za-z0-9]{6}$/, isMadeBy: programs(/^g?sed$/) },
  { name: /^Cu[A-Za-z0-9]{6}$/, isMadeBy: programs(/^(?:ln|cp|install)$/) },
  { name: /^/, isMadeBy: programs(/^mktemp$/) },
  // `perl -i`, and Python's `tempfile`, which may be given a suffix or a prefix.
  { name: /^XX[A-Za-z0-9]{6}$|^\.?tmp[a-z0-9_]{8}(?:\.\w+)?$|[a-z0-9_]{8}\.tmp$/, isMadeBy: usesMkstemp },
  // vim's probe counts up while the name is taken.
  { name: /^(?:4913|5036|5159)$/, isMadeBy: programs(/^(?:[gnr]?vi(?:m|ew|mdiff)?(?:\..+)?|ex|editor)$/) },
  // Linux cuts `x86_64-linux-gnu-ar` to 15 letters.
  { name: /^st(?!ripped)[A-Za-z0-9]{6}$/, isMadeBy: programs(/^(?:ar|ranlib|strip|objcopy)$|-linux-g/) },
  { name: /^zi[A-Za-z0-9]{6}$/, isMadeBy: programs(/^zip$/) },
];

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

const DEPENDENCIES = 'node_modules|bower_components|\\.venv';
const CACHES =
  '__pycache__|\\.(?:tox|nox|pytest_cache|mypy_cache|ruff_cache|hypothesis|cache|npm|pnpm-store|turbo|parcel-cache|' +
  'vite|eslintcache|gradle)';
const OUTPUTS =
  'dist|build|out|target|coverage|htmlcov|obj|_build|\\.(?:next|nuxt|svelte-kit|output|nyc_output|coverage)|' +
  '[^/]+\\.(?:tsbuildinfo|egg-info|pyc|o|class)';

const ALWAYS_FREE = anyFolder(`${DEPENDENCIES}|${CACHES}`);
const FREE_IF_IGNORED = anyFolder(`venv|${OUTPUTS}`);
const [IN_CACHE, IN_DEPENDENCIES] = [anyFolder(CACHES), anyFolder(`venv|${DEPENDENCIES}`)];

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
  const match = IN_DEPENDENCIES.exec(path) ?? IN_CACHE.exec(path);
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

export const LOCK_FILES: ReadonlySet<string> = new Set(
  `package-lock.json npm-shrinkwrap.json yarn.lock pnpm-lock.yaml bun.lock bun.lockb deno.lock Cargo.lock go.sum
   go.work.sum uv.lock poetry.lock pdm.lock Pipfile.lock pixi.lock Gemfile.lock composer.lock mix.lock pubspec.lock
   Podfile.lock Package.resolved packages.lock.json gradle.lockfile flake.lock .terraform.lock.hcl`.split(/\s+/),
);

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
