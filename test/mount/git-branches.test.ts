import { fileURLToPath } from 'node:url';
import { describe, expect, test } from 'vitest';
import { expectEachFailsWhole, FILES_OF_HEAD, GITS, numbered, output, repository } from '../support/gits.js';
import { succeeded } from '../support/tree.js';

const ISOMORPHIC_GIT = fileURLToPath(new URL('../../node_modules/isomorphic-git', import.meta.url));
const libgit2 = (code) =>
  `/usr/bin/python3 -c "import pygit2 as p; r = p.Repository('.'); me = r.default_signature; ${code}"`;
const isomorphic = (code) =>
  `node -e "const git = require('${ISOMORPHIC_GIT}'); const at = { fs, dir: '.', author: { name: 'T', email: 't@example.com' } }; (async () => { ${code} })()"`;
const LOG = 'git log --format=%s | xargs';

describe.each(GITS.slice(-1))('%s', (git) => {
  async function pair(setUp = 'true', aOptions = []) {
    const tree = await repository(git, `${numbered('n')}; ${setUp}`);
    const [a, b] = await Promise.all([tree.agent('A', ...aOptions), tree.agent('B', '--write', '**')]);
    return { tree, a, b };
  }

  test('no move or deletion of a branch drops another’s commit', async () => {
    const { tree, a, b } = await pair();
    succeeded(
      await b.sh(
        'echo B >> b/f; git commit -qam B; git branch side; git update-ref refs/heads/side $(git commit-tree -p side -m side side^{tree}); git pack-refs --all',
      ),
    );
    const dropping = [
      'commit --amend -m mine',
      'reset --soft HEAD~',
      'update-ref refs/heads/main HEAD~',
      'update-ref -d refs/heads/main',
      'rebase --onto HEAD~2 HEAD',
      'branch -D side',
      'branch -f side main',
    ];
    await expectEachFailsWhole(a, git, dropping);
    await expectEachFailsWhole(await tree.guest(), git, ['commit --amend -m mine', 'branch -D side']);
    for (const script of [
      libgit2("r.head.set_target(r.revparse_single('HEAD~').id)"),
      libgit2("r.branches.delete('side')"),
      isomorphic("await git.writeRef({ ...at, ref: 'refs/heads/main', value: '$(git rev-parse HEAD~)', force: true })"),
      'git fetch -f . main:side',
    ])
      expect((await a.sh(script)).code, script).not.toBe(0);
    expect(await output(a, `${LOG}; git log -1 --format=%s side; cat .writefence/why`)).toMatch(
      /^B numbers start\nside\n.*would drop the commit \w+ of B/s,
    );
    succeeded(
      await a.sh(
        'git branch -m side renamed && git branch copy renamed && git branch -D renamed && git commit -q --allow-empty -m A && git commit -q --amend --allow-empty -m again && git reset -q HEAD~',
      ),
    );
    succeeded(await tree.cli('release', '--session', 'B', '--all'));
    succeeded(await a.sh('git commit -q --amend -m allowed'));
  });

  test('a rebase carries another’s commit, which stays that one’s', async () => {
    const { a, b } = await pair('git clone -q . ../up; (cd ../up; sed -i s/^7$/up/ n; git commit -qam up)', [
      '--write',
      'a',
    ]);
    succeeded(await b.sh('sed -i s/^5$/B/ n; git commit -qam B; echo more >> n'));
    expect(await output(a, `git pull -q --rebase ../up main; ${LOG}; git diff --numstat`)).toBe(
      'B up numbers start\n1\t0\tn\n',
    );
    await expectEachFailsWhole(a, git, ['commit --amend -m mine']);
    succeeded(await b.sh('git commit -qa --amend -m whole'));
  });

  test.each([
    [
      'libgit2',
      (file) =>
        libgit2(
          `r.index.add('${file}'); r.index.write(); r.create_commit('HEAD', me, me, 'lib', r.index.write_tree(), [r.head.target])`,
        ),
    ],
    [
      'isomorphic-git',
      (file) =>
        isomorphic(`await git.add({ ...at, filepath: '${file}' }); await git.commit({ ...at, message: 'lib' })`),
    ],
  ])('%s commits a session’s own work with its own index, and no other', async (_, commit) => {
    const { tree, a, b } = await pair('echo P >> a/g; git add a/g', ['--write', 'a', 'n']);
    succeeded(await a.sh(`echo A >> a/f; ${commit('a/f')}`));
    succeeded(await b.sh('echo B >> b/f; git commit -qm B b; echo B >> n'));
    expect(await output(a, `echo A >> a/f; ${commit('a/f')}; ${FILES_OF_HEAD}; ${LOG}`)).toBe(
      'a/f\nlib B lib numbers start\n',
    );
    expect((await a.sh(`sed -i s/^1$/A/ n; ${commit('n')}`)).code).not.toBe(0);
    expect(await output(tree, `${LOG}; git status --porcelain`)).toBe('lib B lib numbers start\nM  a/g\n M n\n');
  });

  test('a merge that libgit2 begins is its session’s to conclude', async () => {
    const { tree, a, b } = await pair('git switch -qc side; echo S >> a/f; git commit -qam side; git switch -q main', [
      '--write',
      'a',
    ]);
    succeeded(await a.sh('echo A >> a/g; git commit -qam A'));
    succeeded(await a.sh(libgit2("r.merge(r.revparse_single('side').id)")));
    expect((await b.sh('echo B >> b/f; git commit -am B')).code).not.toBe(0);
    expect(await output(a, 'git commit -qm merged; git diff --name-only HEAD^ HEAD; git status --porcelain')).toBe(
      'a/f\n M b/f\n',
    );
    expect(await output(b, 'git commit -qam B; git status --porcelain; git rev-list --merges --count HEAD')).toBe(
      '1\n',
    );
    expect(await output(tree, 'git status --porcelain')).toBe('');
  });

  test('libgit2 does not reset another’s work', async () => {
    const { tree, a, b } = await pair();
    succeeded(await b.sh('sed -i s/1/B/ common'));
    expect((await a.sh(libgit2('r.status(); r.reset(r.head.target, p.GIT_RESET_HARD)'))).code).not.toBe(0);
    expect(tree.read('common')).toBe('B\n2\n3\n4\n');
  });

  test.each(['.claude/worktrees/w', '.worktrees/w', 'ignored/w'])(
    'a declared session has its write set in a worktree at %s',
    async (place) => {
      const { tree, a, b } = await pair('echo ignored > .git/info/exclude', ['--write', 'a']);
      succeeded(
        await a.sh(
          `set -e; git worktree add -q ${place}; test -f .git/worktrees/w/index -a ! -L .git/worktrees/w/index; cd ${place}; test -f b/f; sed -i s/a/A/ a/f; git commit -qam w; git switch -qc next HEAD~2; git switch -q w`,
        ),
      );
      expect((await a.sh(`echo A >> ${place}/b/f`)).code).not.toBe(0);
      expect((await a.sh('git worktree add -q elsewhere')).code).not.toBe(0);
      expect(
        await output(
          b,
          `echo B >> b/f; git add -A; git commit -qm B; git clean -fdq; ${FILES_OF_HEAD}; cat ${place}/a/f`,
        ),
      ).toBe('b/f\nA\n');
      succeeded(await b.sh(`echo B >> ${place}/n`));
      expect((await a.sh(`git -C ${place} switch -q next`)).code).not.toBe(0);
      succeeded(await b.sh(`git -C ${place} checkout -q n`));
      succeeded(await a.sh(`git worktree remove ${place}`));
      expect(await output(tree, 'git worktree list | wc -l; git status --porcelain')).toBe('1\n');
    },
  );
});
