/** What must be installed. Each answers `--version`, unless it has a probe. */
export const NEEDS = {
  node: { install: 'apt-get install nodejs' },
  npm: { install: 'apt-get install npm' },
  python3: { probe: 'python3 -c "import ensurepip" && python3 -V', install: 'apt-get install python3-venv' },
  setuptools: {
    probe: 'python3 -c "import setuptools, wheel; print(setuptools.__version__)"',
    install: 'python3 -m pip install setuptools wheel',
  },
  pytest: { probe: 'python3 -m pytest --version', install: 'python3 -m pip install pytest' },
  ruff: { install: 'python3 -m pip install ruff' },
  uv: { install: 'python3 -m pip install uv' },
  'pre-commit': { install: 'apt-get install pre-commit' },
  cargo: { install: 'rustup default stable' },
  clippy: { probe: 'cargo clippy --version', install: 'rustup component add clippy' },
  rustfmt: { install: 'rustup component add rustfmt' },
  go: { probe: 'go version', install: 'apt-get install golang-go' },
  make: { install: 'apt-get install make' },
  cc: { install: 'apt-get install gcc' },
};

const json = (value) => `${JSON.stringify(value, null, 2)}\n`;

/** The session works in `src`, and the other one in `docs`. */
const LAYOUT = { folder: 'src', theirFolder: 'docs', theirs: 'docs/guide.txt' };

// JavaScript

const JAVASCRIPT = {
  ...LAYOUT,
  needs: ['node', 'npm'],
  manifest: 'package.json',
  dependencies: ['is-odd', 'left-pad', 'dayjs'],
  untidy: (name) => `export const ${name}=[1,2]`,
  tidy: (name) => `export const ${name} = [1, 2];`,
};

/** Adds husky, lint-staged, prettier and vitest to the package.json in `app`, even if that names another package manager. */
const WITH_HOOKS = `cd app; npm pkg set --force scripts.prepare=husky scripts.test='vitest run' 'lint-staged[*.{js,ts,tsx}]=prettier --write' \
  devDependencies.{husky=^9,lint-staged=^16,prettier=^3,vitest=^4}`;
const TEST = 'import { expect, test } from "vitest";\n\ntest("adds", () => expect(1 + 1).toBe(2));\n';

/** What differs from one package manager to the next. Those with a `spec` are fetched from the registry. */
function managedBy(name, { spec, lock, add = 'add', exec = name, install = `${name} install` }) {
  return {
    ...JAVASCRIPT,
    ...(spec && { fetches: [name], prepare: `npm install -g --prefix "$SCRATCH" --allow-scripts=${name} ${spec}` }),
    lock,
    exec,
    install,
    add: (dependency) => `${name} ${add} ${dependency}`,
    build: `${name} run build`,
    test: `${name} run test`,
    lint: `${name} run lint`,
  };
}
const NPM = managedBy('npm', { lock: 'package-lock.json', add: 'install', exec: 'npx' });
const pnpm = (spec) => managedBy('pnpm', { spec, lock: 'pnpm-lock.yaml', exec: 'pnpm exec' });

/** A TypeScript library. With `packages`, it is one of two in a workspace, and the other session owns its sibling. */
function library(manager, { init, packages, add = manager.add, ignore = 'node_modules/\ndist/\n*.log\n' }) {
  const at = packages ? 'packages/mine/' : '';
  const build = packages ? 'tsc -b packages/mine packages/theirs' : 'tsc -b';
  const tsconfig = json({
    compilerOptions: { module: 'nodenext', rootDir: 'src', outDir: 'dist', allowJs: true, composite: true, types: [] },
    include: ['src'],
    exclude: ['**/*.test.*'],
  });
  return {
    ...manager,
    add,
    folder: `${at}src`,
    source: `${at}src/index.ts`,
    manifest: `${at}package.json`,
    ...(packages && { theirFolder: 'packages/theirs', theirs: 'packages/theirs/src/index.ts' }),
    scaffold: `mkdir app; (cd app; ${init}); ${WITH_HOOKS} type=module devDependencies.{typescript=^5,eslint=^9} \
      scripts.build='${build}' scripts.lint='eslint --cache --fix . && prettier --write "**/src/**/*.ts"'`,
    files: {
      '.gitignore': `${ignore}*.tsbuildinfo\n.eslintcache\n`,
      '.husky/pre-commit': `${manager.exec} lint-staged\n`,
      'eslint.config.js': 'export default [{ ignores: ["**/dist", ".*"] }, { rules: { "prefer-const": "error" } }];\n',
      [`${at}tsconfig.json`]: tsconfig,
      [`${at}src/index.ts`]: 'export const one = 1;\n',
      [`${at}src/index.test.ts`]: TEST,
      ...(packages && {
        ...packages,
        'packages/mine/package.json': json({ name: 'mine', version: '1.0.0', type: 'module' }),
        'packages/theirs/package.json': json({ name: 'theirs', version: '1.0.0', dependencies: { ms: '^2' } }),
        'packages/theirs/tsconfig.json': tsconfig,
      }),
    },
  };
}

/** An application as its framework's scaffolder makes it. */
function application(create, lint) {
  return {
    ...NPM,
    source: 'src/values.ts',
    scaffold: `${create}; ${WITH_HOOKS}`,
    files: { '.husky/pre-commit': 'npx lint-staged\n', 'src/values.ts': 'export {};\n', 'src/values.test.ts': TEST },
    lint: `${lint} && npx prettier --write src/values.ts`,
  };
}

// The other languages get their dependencies from the scratch folder, and need no registry.

const LOCAL = ['alpha', 'bravo', 'charlie'];
const forEachLocal = (script) => `for name in ${LOCAL.join(' ')}; do (${script}); done`;

const PYTHON = {
  ...LAYOUT,
  manifest: 'pyproject.toml',
  source: 'src/app/__init__.py',
  dependencies: LOCAL,
  prepare: forEachLocal(`mkdir -p wheels $name/$name-1.0.dist-info; cd $name; touch $name.py; info=$name-1.0.dist-info
    printf 'Metadata-Version: 2.1\\nName: %s\\nVersion: 1.0\\n' $name >$info/METADATA
    printf 'Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n' >$info/WHEEL
    printf '%s,,\\n' $name.py $info/{METADATA,WHEEL,RECORD} >$info/RECORD
    python3 -m zipfile -c ../wheels/$name-1.0-py3-none-any.whl *`),
  lint: 'ruff check --fix . && ruff format .',
  // pre-commit stops a commit in which a hook has fixed something.
  commit: 'git add -A; if git commit -m mine; then exit 1; fi; git add -A; git commit -m mine',
  untidy: (name) => `${name}=[1,2]`,
  tidy: (name) => `${name} = [1, 2]`,
};
const PYTHON_FILES = {
  'tests/test_app.py': 'import app\n\n\ndef test_app():\n    assert app\n',
  '.pre-commit-config.yaml': `repos:
  - repo: local
    hooks:
      - { id: check, name: check, entry: ruff check --fix, language: system, types: [python] }
      - { id: format, name: format, entry: ruff format, language: system, types: [python] }
`,
};

/** A hook of git's own, which formats and stages again. */
const hook = (format) => ({ '.githooks/pre-commit': `#!/bin/sh\n${format} && git add -u\n` });
const USE_HOOK = 'git init -q; git config core.hooksPath .githooks';

/**
 * `prepare` runs once in the scratch folder. `scaffold` makes `app` in the working directory, and `files` are appended
 * there. `untidy` is a line for `source`, which the lint and the hook turn into `tidy`.
 */
export const PROJECTS = {
  npm: library(NPM, { init: 'npm init -y' }),
  'npm-workspace': library(NPM, {
    init: `npm init -y; npm pkg set 'workspaces[]=packages/*'`,
    packages: {},
    add: (name) => `npm install -w mine ${name}`,
  }),
  pnpm: library(pnpm('pnpm@latest'), { init: 'pnpm init' }),
  'pnpm-workspace': library(pnpm('pnpm@10'), {
    init: 'pnpm init',
    packages: { 'pnpm-workspace.yaml': 'packages:\n  - packages/*\n' },
    add: (name) => `pnpm --filter mine add ${name}`,
  }),
  yarn1: library(managedBy('yarn', { spec: 'yarn@1', lock: 'yarn.lock' }), { init: 'yarn init -y' }),
  // Yarn 4 runs no `prepare` script.
  yarn4: library(managedBy('yarn', { spec: '@yarnpkg/cli-dist@4', lock: 'yarn.lock', install: 'yarn; yarn husky' }), {
    init: 'yarn init',
    ignore: 'dist/\n',
  }),
  vite: application('npx -y create-vite@latest app --template react-ts --no-interactive', 'npm run lint -- --fix'),
  // The full template fetches fonts when it builds.
  next: application(
    'npx -y create-next-app@latest app --yes --empty --ts --eslint --app --src-dir --use-npm --skip-install --disable-git',
    'npm run lint -- --fix',
  ),
  pip: {
    ...PYTHON,
    needs: ['python3', 'setuptools', 'pytest', 'ruff', 'pre-commit'],
    env: (scratch) => ({ PIP_NO_INDEX: '1', PIP_FIND_LINKS: `${scratch}/wheels`, PIP_NO_BUILD_ISOLATION: '0' }),
    scaffold: 'mkdir app',
    files: {
      ...PYTHON_FILES,
      '.gitignore': '__pycache__/\n*.py[cod]\nbuild/\ndist/\n*.egg-info/\n.coverage\n.pytest_cache/\nvenv/\n',
      'src/app/__init__.py': 'one = 1\n',
      'pyproject.toml': `[build-system]
requires = ["setuptools"]
build-backend = "setuptools.build_meta"

[project]
name = "app"
version = "1.0"
dependencies = [
]
`,
    },
    install: 'python3 -m venv --system-site-packages venv; venv/bin/pip install -e .; pre-commit install',
    add: (name) => `sed -i '/^dependencies/a "${name}",' pyproject.toml; venv/bin/pip install -e .`,
    build: 'venv/bin/pip wheel --no-deps -w dist .',
    test: 'venv/bin/python -m pytest',
  },
  uv: {
    ...PYTHON,
    needs: ['python3', 'uv', 'pytest', 'ruff', 'pre-commit'],
    env: (scratch) => ({ UV_OFFLINE: '1', UV_FIND_LINKS: `${scratch}/wheels` }),
    lock: 'uv.lock',
    scaffold: 'uv init --package --python python3 app; echo -e "\\n[tool.uv]\\nno-index = true" >>app/pyproject.toml',
    files: PYTHON_FILES,
    install: 'uv venv --allow-existing --system-site-packages; uv sync; pre-commit install',
    add: (name) => `uv add ${name}`,
    build: 'uv build',
    test: 'uv run python -m pytest',
  },
  cargo: {
    ...LAYOUT,
    needs: ['cargo', 'clippy', 'rustfmt', 'cc'],
    env: () => ({ CARGO_NET_OFFLINE: 'true' }),
    manifest: 'Cargo.toml',
    lock: 'Cargo.lock',
    source: 'src/lib.rs',
    dependencies: LOCAL,
    prepare: forEachLocal('cargo new --lib --vcs none crates/$name'),
    scaffold: 'cargo new --lib app',
    files: hook('cargo fmt'),
    install: `${USE_HOOK}; cargo fetch`,
    add: (name) => `cargo add --path "$SCRATCH/crates/${name}"`,
    build: 'cargo build',
    test: 'cargo test',
    lint: 'cargo clippy --fix --allow-dirty && cargo fmt',
    untidy: (name) => `pub fn ${name}( ){}`,
    tidy: (name) => `pub fn ${name}() {}`,
  },
  go: {
    ...LAYOUT,
    needs: ['go'],
    env: (scratch) => ({ GOPROXY: `file://${scratch}/proxy`, GOSUMDB: 'off', GOFLAGS: '-modcacherw' }),
    folder: 'cmd',
    manifest: 'go.mod',
    lock: 'go.sum',
    source: 'cmd/app/main.go',
    dependencies: LOCAL,
    prepare: forEachLocal(`at=$PWD/proxy/example.com/$name/@v; mkdir -p $at $name; cd $name
      echo "module example.com/$name" | tee go.mod >$at/v1.0.0.mod; echo "package $name" >$name.go
      echo v1.0.0 >$at/list; echo '{"Version":"v1.0.0"}' >$at/v1.0.0.info
      git init -q; git add -A; git archive --prefix=example.com/$name@v1.0.0/ -o $at/v1.0.0.zip $(git write-tree)`),
    scaffold: 'mkdir app; cd app; go mod init example.com/app',
    files: {
      ...hook('gofmt -w .'),
      '.gitignore': '/app\n*.test\n*.out\n',
      'cmd/app/main.go': 'package main\n\nfunc main() {}\n',
      'cmd/app/main_test.go': 'package main\n\nimport "testing"\n\nfunc TestRuns(t *testing.T) { main() }\n',
    },
    install: `${USE_HOOK}; go mod download`,
    add: (name) => `go get example.com/${name}`,
    build: 'go build ./cmd/app',
    test: 'go test -coverprofile=cover.out ./...',
    lint: 'go vet ./... && go fmt ./...',
    untidy: (name) => `var ${name}=1`,
    tidy: (name) => `var ${name} = 1`,
  },
  make: {
    ...LAYOUT,
    needs: ['make', 'cc'],
    manifest: 'Makefile',
    source: 'src/one.c',
    scaffold: 'mkdir app',
    files: {
      ...hook('make format'),
      '.gitignore': '*.o\n*.d\n*.a\n/app\n/build\n',
      'src/one.c': 'int one(void) { return 1; }\n',
      'tests/main.c': 'int one(void);\nint main(void) { return one() - 1; }\n',
      Makefile: `CFLAGS = -MMD -Wall
app: tests/main.o libapp.a ; $(CC) -o $@ $^
libapp.a: src/one.o ; $(AR) rcs $@ $^
test: app ; mkdir -p build; ./app >build/test.log
format: ; sed -i 's/ *= */ = /' src/*.c
clean: ; rm -rf app libapp.a build */*.o */*.d
-include */*.d
`,
    },
    install: USE_HOOK,
    build: 'make -j2; make clean; make -j2',
    test: 'make test',
    lint: 'make format',
    untidy: (name) => `int ${name}=1;`,
    tidy: (name) => `int ${name} = 1;`,
  },
};
