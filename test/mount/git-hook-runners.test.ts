import { fileURLToPath } from 'node:url';
import { describe, expect, test } from 'vitest';
import {
  configured,
  FILES_OF_HEAD,
  GITS,
  hook,
  numbered,
  output,
  PAUSE,
  paused,
  repository,
  resume,
  wordsIn,
} from '../support/gits.js';
import { succeeded } from '../support/tree.js';

const LINT_STAGED = fileURLToPath(new URL('../../node_modules/.bin/lint-staged', import.meta.url));
const PRE_COMMIT_CONFIG = {
  repos: [{ repo: 'local', hooks: [{ id: 'lint', name: 'lint', entry: 'sh ../lint', language: 'system' }] }],
};

/** Each runs `../lint` on the staged files. pre-commit fails a hook that fixes them, and lint-staged stages the fix. */
const RUNNERS = {
  'pre-commit': {
    byHand: 'pre-commit run',
    setUp: `echo '${JSON.stringify(PRE_COMMIT_CONFIG)}' > .pre-commit-config.yaml`,
    install: 'pre-commit install',
  },
  'lint-staged': {
    byHand: LINT_STAGED,
    setUp: `echo '{"*": "sh ../lint"}' > .lintstagedrc.json`,
    install: hook('.git/hooks', 'pre-commit', `exec ${LINT_STAGED}`),
  },
};

describe.each(Object.keys(RUNNERS).map((name, at) => [name, GITS[at % GITS.length]]))('%s, with %s', (name, git) => {
  const { byHand, setUp, install } = RUNNERS[name];

  /** A has a staged and an unstaged line in `n`. B has a line there, and other work. Somebody has left a change in `common`. */
  async function partlyStaged(lint, config = {}) {
    const tree = await repository(
      git,
      `${setUp}; ${configured(config)}; ${numbered('n')}; ${install}; echo stray >> common; echo '${lint}' > ../lint`,
    );
    const [a, b] = await Promise.all([tree.agent('A', '--write', 'a', 'n'), tree.agent('B', '--write', 'b', 'n')]);
    succeeded(await b.sh('sed -i s/^2$/bee/ n; echo B >> b/f; echo B > b/new; rm b/g'));
    succeeded(await a.sh('sed -i s/^3$/staged/ n; git add n; sed -i s/^18$/unstaged/ n; echo A >> a/f'));
    const state = async () => ({
      head: wordsIn(await output(tree, 'git show HEAD:n')),
      index: wordsIn(await output(a, 'git show :n')),
      tree: wordsIn(tree.read('n')),
      rest: await output(a, 'git status --porcelain a b common; git stash list'),
    });
    return { tree, a, b, state };
  }
  const rest = ' M a/f\n M b/f\n D b/g\n M common\n?? b/new\n';

  test('a passing hook commits the staged lines, while another edits the file in the middle', async () => {
    const { tree, a, b, state } = await partlyStaged(`cp n ../linted; ${PAUSE}`);
    const committing = a.sh('git commit -qm A');
    await paused(tree);
    succeeded(await b.sh('sed -i s/^17$/meanwhile/ n'));
    resume(tree);
    succeeded(await committing);
    expect(wordsIn(tree.read('../linted'))).toBe('bee staged');
    expect(await state()).toEqual({ head: 'staged', index: 'staged', tree: 'bee staged meanwhile unstaged', rest });
  });

  test('a failing hook leaves everything as it was, and another’s edit from the middle', async () => {
    const { tree, a, b, state } = await partlyStaged(`${PAUSE}; exit 1`);
    const committing = a.sh('git commit -qm A');
    await paused(tree);
    succeeded(await b.sh('echo meanwhile >> n'));
    resume(tree);
    expect((await committing).code).not.toBe(0);
    expect(await state()).toEqual({ head: '', index: 'staged', tree: 'bee staged unstaged meanwhile', rest });
  });

  test('a hook that fixes both sessions’ lines commits the caller’s alone', async () => {
    const { a, b, state } = await partlyStaged('sed -i -E "s/^(staged|bee)$/&;/" n');
    const first = await a.sh('git commit -qm A');
    expect(first.code === 0, first.stdout + first.stderr).toBe(name === 'lint-staged');
    if (first.code !== 0) succeeded(await a.sh("printf 'y\\nn\\n' | git add -p n && git commit -qm A"));
    expect(await state()).toEqual({ head: 'staged;', index: 'staged;', tree: 'bee; staged; unstaged', rest });
    expect(await output(b, `git add -A; git commit -qm B; ${FILES_OF_HEAD}`)).toBe('b/f\nb/g\nb/new\nn\n');
    expect((await state()).head).toBe('bee; staged;');
  });

  test('run by hand, it gives back the unstaged lines though another commits meanwhile', async () => {
    const { tree, a, b, state } = await partlyStaged(PAUSE);
    const running = a.sh(byHand);
    await paused(tree);
    succeeded(await b.sh('git commit -qnm B n'));
    resume(tree);
    succeeded(await running);
    expect(await state()).toEqual({ head: 'bee', index: 'bee staged', tree: 'bee staged unstaged', rest });
  });

  test('a failing hook over a shared file that goes whole loses nobody’s lines, nor does a guest’s', async () => {
    const { tree, a, state } = await partlyStaged('exit 1', {
      shared: ['n'],
      guests: 'anywhere',
      limits: { activeSeconds: 0 },
    });
    expect((await a.sh('sed -i s/bee/rewritten/ n; git add n; git commit -qm A')).code).not.toBe(0);
    const whole = 'rewritten staged unstaged';
    expect(await state()).toEqual({ head: '', index: whole, tree: whole, rest });
    expect((await tree.sh('git commit -qam all')).code).not.toBe(0);
    expect(await state()).toEqual({ head: '', index: whole, tree: whole, rest });
  });
});

/** Packages are tarballs, so that no registry is needed. All but `common` depend on that. */
const PACKAGES = `for name in common aaa second zzz; do mkdir ../$name; needs=; [ $name = common ] || needs='"common": "file:'$HOME'/common-1.0.0.tgz"'
  echo '{"name": "'$name'", "version": "1.0.0", "dependencies": {'$needs'}}' > ../$name/package.json; tar czf ~/$name-1.0.0.tgz -C .. $name; done`;
const NPM = 'npm --offline --no-audit --no-fund --silent';

test.each([
  ['shared', 'aaa', 'zzz', ['package.json', 'package-lock.json']],
  ['shared', 'second', 'zzz', ['package.json', 'package-lock.json']],
  ['nobody’s', 'aaa', 'zzz', []],
])(
  'two sessions install packages, and each commit is refused with a way on or installs cleanly: %s files, %s and %s',
  async (_, one, other, shared) => {
    const tree = await repository(
      GITS[0],
      `${PACKAGES}; echo node_modules > .gitignore; echo '{"name": "x"}' > package.json; mkdir ../plain; echo '{"name": "mmm", "version": "1.0.0"}' > ../plain/package.json; tar czf ~/mmm.tgz -C .. plain; ${NPM} install ~/mmm.tgz; ${configured({ shared })}`,
    );
    const [a, b] = await Promise.all([tree.agent('A'), tree.agent('B')]);
    succeeded(await a.sh(`${NPM} install ~/${one}-1.0.0.tgz`));
    succeeded(await b.sh(`${NPM} install ~/${other}-1.0.0.tgz`));
    const installed = () =>
      output(tree, `set -e; rm -rf ../clone; git clone -q . ../clone; cd ../clone; ${NPM} ci; ls node_modules | xargs`);
    const commit = 'git add -A && git commit -qm install';
    const early = await b.sh(commit);
    if (shared.length > 0) expect(await installed(), early.stderr).toContain(other);
    else expect(await output(b, 'cat .writefence/why')).toMatch(/cannot be parted.*wait for A to commit/s);
    expect(early.code === 0).toBe(shared.length > 0);
    succeeded(await a.sh(`git diff --quiet HEAD || { ${commit}; }`));
    expect(await installed()).toContain(one);
    if (early.code !== 0) succeeded(await b.sh(commit));
    expect(await installed()).toBe(`${['common', 'mmm', one, other].sort().join(' ')}\n`);
    expect(await output(tree, 'git status --porcelain')).toBe('');
  },
);
