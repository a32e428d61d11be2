import { isCopier, isRuntime, isShell } from './programs.js';

// All that is known of ordinary tools. Names are patterns for regular expressions, and match at any depth.

/** Who makes a file. Python's scripts and Perl's go by their own names, so the mode that `mkstemp` gives stands for them. */
export interface Maker {
  readonly program: string;
  readonly mode: number;
}

export interface ScratchName {
  /** Its group, if any, is the name of the file that it is for. */
  readonly name: RegExp;
  /** Set where a real file could have the name. */
  readonly isMadeBy?: (maker: Maker) => boolean;
}

/** The commands that change a package root's dependencies. */
export interface Installs {
  readonly program: RegExp;
  /** Its subcommands. The empty one stands for none. */
  readonly commands: RegExp;
  /** Each reads one of these before it changes anything. */
  readonly manifests: readonly string[];
}

export interface Tool {
  /** Free folders. Those in `dependenciesIfIgnored` and `outputs` are free only where git ignores them. */
  readonly dependencies?: string;
  readonly dependenciesIfIgnored?: string;
  readonly caches?: string;
  readonly outputs?: string;
  /** Shared. These are plain names. */
  readonly locks?: string;
  /** Files and folders that it writes for itself. Any session may, unless they are tracked. */
  readonly owns?: string;
  readonly scratch?: readonly ScratchName[];
  readonly installs?: Installs;
}

const programs =
  (names: RegExp) =>
  ({ program }: Maker): boolean =>
    names.test(program);
const usesMkstemp = ({ program, mode }: Maker): boolean =>
  (mode & 0o777) === 0o600 && !isShell(program) && !isCopier(program) && !/^(?:touch|tee|dd)$/.test(program);

const PACKAGE_JSON = ['package.json'];
const NPM_INSTALLS = 'i|in|ins|inst|install|isntall|add|ci|clean-install|it|un|uninstall|remove|rm|r|up|update|upgrade';

export const TOOLS: Readonly<Record<string, Tool>> = {
  // Agents
  'Claude Code': {
    owns: '\\.claude/(?:settings\\.local\\.json|\\.cc-writes|scheduled_tasks\\.(?:json|lock))',
    scratch: [{ name: /^(.+)\.tmp\.\d+\.[0-9a-f]+$/s }],
  },
  'Gemini CLI': { scratch: [{ name: /^(.+)\.[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\.tmp$/s }] },
  opencode: { owns: '\\.opencode/(?:\\.gitignore|package\\.json)' },

  // JavaScript
  npm: {
    dependencies: 'node_modules|bower_components',
    caches: '\\.npm',
    locks: 'package-lock.json npm-shrinkwrap.json',
    owns: 'npm-debug\\.log',
    // write-file-atomic's and Python's, but for a date. npm puts its command into its name.
    scratch: [
      {
        name: /^(.+)\.(?!(?:19|20)\d\d[01]\d[0-3]\d(?:\d{4}|\d{6})?$)\d{6,}$/s,
        isMadeBy: ({ program }) => isRuntime(program) || /^(?:p?npm|npx|yarn)\b/.test(program),
      },
    ],
    installs: {
      program: /^npm(?:-cli)?$/,
      commands: new RegExp(`^(?:${NPM_INSTALLS}|dedupe|prune|link|rebuild)$`),
      manifests: PACKAGE_JSON,
    },
  },
  pnpm: {
    caches: '\\.pnpm-store',
    locks: 'pnpm-lock.yaml',
    // Its lock file may be saved through `tempfile`, in a folder where the session may write nothing else.
    owns: '\\.pnpm-debug\\.log|\\.tmp[A-Za-z0-9]{6}',
    scratch: [{ name: /^\.(.+)\.\d+\.\d+\.tmp$/s }],
    installs: {
      program: /^pnpm$/,
      commands: new RegExp(`^(?:${NPM_INSTALLS}|dedupe|prune|link|rebuild)$`),
      manifests: PACKAGE_JSON,
    },
  },
  Yarn: {
    locks: 'yarn.lock',
    owns: '\\.yarn/(?:cache|unplugged|install-state\\.gz|build-state\\.yml)|\\.pnp\\.(?:c?js|loader\\.mjs|data\\.json)|yarn-error\\.log',
    installs: {
      program: /^yarn(?:pkg|-[\d.]+)?$/,
      commands: /^(?:|install|add|remove|up|upgrade|dedupe)$/,
      manifests: PACKAGE_JSON,
    },
  },
  Bun: {
    locks: 'bun.lock bun.lockb',
    installs: { program: /^bun$/, commands: /^(?:i|install|a|add|remove|rm|update)$/, manifests: PACKAGE_JSON },
  },
  Deno: { locks: 'deno.lock' },
  husky: { owns: '\\.husky/_' },
  TypeScript: { outputs: '[^/]+\\.tsbuildinfo' },
  ESLint: { caches: '\\.eslintcache' },
  vite: { caches: '\\.vite', owns: 'vite(?:st)?\\.[\\w.]+\\.timestamp-[\\w-]+\\.[cm]js' },
  Next: { outputs: '\\.next', owns: 'next-env\\.d\\.ts' },
  'other frameworks': {
    caches: '\\.(?:turbo|parcel-cache)',
    outputs: '\\.(?:nuxt|svelte-kit|output|nyc_output)',
    owns: '\\.(?:astro|angular|docusaurus|swc|nx/(?:cache|workspace-data))|expo-env\\.d\\.ts',
  },

  // Python
  Python: {
    dependencies: '\\.venv',
    dependenciesIfIgnored: 'venv',
    caches: '__pycache__|\\.(?:tox|nox|pytest_cache|mypy_cache|ruff_cache|hypothesis)',
    outputs: 'htmlcov|\\.coverage|[^/]+\\.(?:egg-info|pyc)',
    locks: 'poetry.lock pdm.lock Pipfile.lock pixi.lock',
    owns: '\\.coverage(?:\\.[^/]+)?|pytest-cache-files-\\w{8}',
    // `tempfile` may be given a suffix or a prefix.
    scratch: [{ name: /^\.?tmp[a-z0-9_]{8}(?:\.\w+)?$|[a-z0-9_]{8}\.tmp$/, isMadeBy: usesMkstemp }],
    installs: {
      program: /^(?:poetry|pdm|pipenv)$/,
      commands: /^(?:install|uninstall|add|remove|update|lock|sync)$/,
      manifests: ['pyproject.toml', 'Pipfile'],
    },
  },
  uv: {
    locks: 'uv.lock',
    installs: { program: /^uv$/, commands: /^(?:add|remove|lock|sync)$/, manifests: ['pyproject.toml'] },
  },

  // Compilers
  cargo: {
    outputs: 'target',
    locks: 'Cargo.lock',
    scratch: [
      { name: /^(Cargo\.toml)[A-Za-z0-9]{6}$/, isMadeBy: programs(/^cargo$/) },
      // The `tempfile` crate's, so of any tool in Rust.
      { name: /^\.tmp[A-Za-z0-9]{6}$/ },
    ],
    installs: { program: /^cargo$/, commands: /^(?:add|remove|rm|update)$/, manifests: ['Cargo.toml'] },
  },
  Go: {
    outputs: 'cover(?:age)?\\.out',
    // It finds the umask with such a file, beside the program that it builds.
    owns: '[^/]+-go-tmp-umask',
    locks: 'go.sum go.work.sum',
    installs: { program: /^go$/, commands: /^(?:get|mod)$/, manifests: ['go.mod'] },
  },
  C: {
    // Not what lies in a folder such as `conf.d`.
    outputs: '[^/]+\\.(?:o|d$)',
    // Linux cuts `x86_64-linux-gnu-ar` to 15 letters.
    scratch: [{ name: /^st(?!ripped)[A-Za-z0-9]{6}$/, isMadeBy: programs(/^(?:ar|ranlib|strip|objcopy)$|-linux-g/) }],
  },
  Java: { caches: '\\.gradle', outputs: '[^/]+\\.class', locks: 'gradle.lockfile' },
  Bundler: {
    locks: 'Gemfile.lock',
    installs: { program: /^bundler?$/, commands: /^(?:|install|add|remove|update|lock)$/, manifests: ['Gemfile'] },
  },
  Composer: {
    locks: 'composer.lock',
    installs: {
      program: /^composer(?:\.phar)?$/,
      commands: /^(?:install|require|remove|update)$/,
      manifests: ['composer.json'],
    },
  },
  'other languages': {
    caches: '\\.cache',
    outputs: 'dist|build|out|coverage|obj|_build',
    locks: 'mix.lock pubspec.lock Podfile.lock Package.resolved packages.lock.json flake.lock .terraform.lock.hcl',
  },

  // Editors and utilities
  'any editor': { scratch: [{ name: /^(.+)(?:~|\.orig|\.rej|\.tmp(?:[.-]\d+)*)$/s }] },
  vim: {
    scratch: [
      { name: /^\.(.+)\.(?:sw[m-p]|swp?x)$/s },
      // Its probe counts up while the name is taken.
      { name: /^(?:4913|5036|5159)$/, isMadeBy: programs(/^(?:[gnr]?vi(?:m|ew|mdiff)?(?:\..+)?|ex|editor)$/) },
    ],
  },
  patch: { scratch: [{ name: /^(.+)\.[or][A-Za-z0-9]{6}$/s, isMadeBy: programs(/^g?patch$/) }] },
  rsync: { scratch: [{ name: /^\.(.+)\.[A-Za-z0-9]{6}$/s, isMadeBy: programs(/^rsync$/) }] },
  git: { scratch: [{ name: /^(.+)\.lock$/s, isMadeBy: programs(/^git$/) }] },
  sed: { scratch: [{ name: /^sed[A-Za-z0-9]{6}$/, isMadeBy: programs(/^g?sed$/) }] },
  perl: { scratch: [{ name: /^XX[A-Za-z0-9]{6}$/, isMadeBy: usesMkstemp }] },
  coreutils: {
    scratch: [
      { name: /^Cu[A-Za-z0-9]{6}$/, isMadeBy: programs(/^(?:ln|cp|install)$/) },
      { name: /^/, isMadeBy: programs(/^mktemp$/) },
    ],
  },
  zip: { scratch: [{ name: /^zi[A-Za-z0-9]{6}$/, isMadeBy: programs(/^zip$/) }] },
};

/** One column of the table. */
export function ofAllTools<Key extends keyof Tool>(key: Key): NonNullable<Tool[Key]>[] {
  return Object.values(TOOLS).flatMap((tool) => (tool[key] === undefined ? [] : [tool[key]]));
}
