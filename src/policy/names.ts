import { baseName, childPath, parentPath } from '../common/paths.js';

// What a path's name alone says about it.

const DERIVED_SCRATCH = [
  /^(.+)\.tmp\.\d+\.[0-9a-f]+$/s, // Claude Code
  /^(.+)\.[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\.tmp$/s, // Gemini CLI
  /^(.+)\.(?:[or][A-Za-z0-9]{6}|orig|rej)$/s, // patch
  /^\.(.+)\.(?:[A-Za-z0-9]{6}|sw[m-p]|swp?x)$/s, // rsync, vim
  /^(.+)~$/s, // vim and others, for the old content
  /^(.+)\.tmp(?:[.-]\d+)*$/s,
  /^(.+)\.\d{6,}$/s, // Python, write-file-atomic
];

/** `sed -i`, `perl -i`, `ln -f`, Python's `tempfile`, `mktemp`, and the probe of vim, which counts up from 4913 while the name is taken. */
const PLAIN_SCRATCH = /^(?:(?:sed|XX|Cu)[A-Za-z0-9]{6}|tmp[a-z0-9_]{8}|tmp\.[A-Za-z0-9]{10}|4913|5036|5159)$/;

/** These look like words, so they count only from their programs. Linux cuts `x86_64-linux-gnu-ar` to 15 letters. */
const PROGRAM_SCRATCH = [
  { name: /^st(?!ripped)[A-Za-z0-9]{6}$/, program: /^(?:ar|ranlib|strip|objcopy)$|-linux-g/ },
  { name: /^zi[A-Za-z0-9]{6}$/, program: /^zip$/ },
];

/** For a scratch name, the files that it may be derived from; none if any tool may use it. Else `undefined`. */
export function scratchOrigins(path: string, program: string): string[] | undefined {
  const name = baseName(path);
  if (PLAIN_SCRATCH.test(name)) return [];
  if (PROGRAM_SCRATCH.some((kind) => kind.name.test(name) && kind.program.test(program))) return [];
  const origins: string[] = [];
  for (const pattern of DERIVED_SCRATCH) {
    const origin = pattern.exec(name)?.[1];
    // Tools that prefix a dot do not always add a second one to a dotfile.
    if (origin !== undefined) origins.push(origin, ...(name.startsWith('.') ? [`.${origin}`] : []));
  }
  return origins.length === 0 ? undefined : origins.map((origin) => childPath(parentPath(path), origin));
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

const CACHES = anyFolder(
  'node_modules|bower_components|__pycache__|\\.(?:venv|tox|nox|pytest_cache|mypy_cache|ruff_cache|hypothesis|' +
    'cache|npm|pnpm-store|turbo|parcel-cache|vite|eslintcache|gradle)',
);
const BUILD_OUTPUTS = anyFolder(
  'dist|build|out|target|coverage|htmlcov|venv|obj|_build|\\.(?:next|nuxt|svelte-kit|output|nyc_output|coverage)|' +
    '[^/]+\\.(?:tsbuildinfo|egg-info|pyc|o|class)',
);

/** Whether the path is free by default, unless tracked: always, only where git ignores it, or never. */
export function defaultFreedom(path: string): 'always' | 'if ignored' | undefined {
  if (CACHES.test(path)) return 'always';
  return BUILD_OUTPUTS.test(path) ? 'if ignored' : undefined;
}

/** cargo makes its `target` folder under a random name first, and that is as free as `target` is. */
export function finalPathOf(path: string, program: string): string {
  return program === 'cargo' ? path.replace(/(?<=(?:^|\/)target)[A-Za-z0-9]{6}(?=(?:\/CACHEDIR\.TAG)?$)/, '') : path;
}

/** Secrets are ignored by git but cannot be made again. What a package ships under that name can. */
export function isEnvFile(path: string): boolean {
  return /(?:^|\/)\.env(?:\.[^/]*)?$/.test(path) && !/(?:^|\/)(?:node_modules|site-packages)\//.test(path);
}

export function isInGitFolder(path: string): boolean {
  return /(?:^|\/)\.git(?:\/|$)/.test(path);
}
