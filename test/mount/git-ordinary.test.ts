import { describe, expect, test } from 'vitest';
import { FILES_OF_HEAD, GITS, hook, output, repository, treeWith } from '../support/gits.js';
import { succeeded } from '../support/tree.js';

const CONFLICTING =
  'git checkout -qb other; sed -i s/1/other/ common; echo o >> b/g; git commit -qam other; git checkout -q main; sed -i s/1/main/ common; git commit -qam main';

describe.each(GITS)('ordinary git in a named session, with %s', (git) => {
  /** A session to work in, with a bystander that has unfinished work of its own. */
  async function working(setUp?) {
    const tree = await repository(git, setUp);
    const [agent, bystander] = await Promise.all([tree.agent('A'), tree.agent('bystander', '--write', 'notes')]);
    succeeded(await bystander.sh('echo busy > notes; git add notes'));
    const sh = (script) => output(agent, `set -e; ${script}`);
    const expectTrueStatus = async (shown = '') => {
      expect(await output(bystander, 'git status --porcelain')).toBe(`A  notes\n${shown}`);
      await agent.end();
      succeeded(await tree.cli('unmount', '--force'));
      expect(await output(tree, 'git fsck --no-dangling; git status --porcelain | grep -v notes; true')).toBe(shown);
    };
    return { tree, agent, bystander, sh, expectTrueStatus };
  }

  test('partial staging, amend, mv, stash, revert and reset', async () => {
    const { sh, expectTrueStatus } = await working();
    await sh("seq 30 > n; git add n; git commit -qm n; sed -i 's/^1$/one/; s/^30$/thirty/' n");
    expect(
      await sh("printf 'y\\nn\\n' | git add -p > /dev/null; git commit -qm half; git show HEAD:n | sed -n '1p;$p'"),
    ).toBe('one\n30\n');
    await sh('git update-index --split-index; git pack-refs --all; git branch -m trunk; git branch -m main');
    await sh('git stash -q; git stash pop -q; git commit -qa --amend -m whole; git mv a c; git commit -qm moved');
    expect(
      await sh('git revert --no-edit HEAD > /dev/null; git reset -q --hard HEAD~2; git log --format=%s; ls a'),
    ).toBe('whole\nn\nstart\nf\ng\n');
    await expectTrueStatus();
  });

  test('a rebase with a conflict, during which others’ commits are refused', async () => {
    const { agent, bystander, sh, expectTrueStatus } = await working(CONFLICTING);
    expect((await agent.sh('git rebase other')).stdout).toContain('CONFLICT');
    expect((await bystander.sh('git commit -qm meanwhile')).code).not.toBe(0);
    await sh("printf 'both\\n2\\n3\\n4\\n' > common; git add -A; git rebase --continue");
    expect(await sh(`git log --format=%s; git branch --show-current; ${FILES_OF_HEAD}`)).toBe(
      'main\nother\nstart\nmain\ncommon\n',
    );
    await expectTrueStatus();
  });

  test('a rebase starts, goes on and is aborted around others’ changes', async () => {
    const tree = await repository(git, `${CONFLICTING}; echo left > a/g`);
    const [a, b] = await Promise.all([
      tree.agent('A', '--write', 'common', 'b'),
      tree.agent('B', '--write', 'a/f', 'b'),
    ]);
    const expectTheirsToShow = async () =>
      expect(await output(a, 'git status --porcelain a; cat a/f a/g; git ls-files -t a')).toBe(
        ' M a/f\n M a/g\na\nB\nleft\nH a/f\nH a/g\n',
      );
    succeeded(await b.sh('echo B >> a/f; sed -i 1iB b/g'));
    expect((await a.sh('git rebase other')).stdout).toContain('CONFLICT');
    await expectTheirsToShow();
    expect(await output(a, 'cat b/g; git rebase --abort; git log --format=%s; cat b/g')).toBe(
      'B\ng\no\nmain\nstart\nB\ng\n',
    );
    await a.sh('git pull --rebase . other');
    succeeded(await a.sh("printf 'both\\n2\\n3\\n4\\n' > common; git add -A; git rebase --continue"));
    expect(await output(a, `git log --format=%s; ${FILES_OF_HEAD}`)).toBe('main\nother\nstart\ncommon\n');
    await expectTheirsToShow();
    expect(await output(b, `git add -A; git commit -qm B; ${FILES_OF_HEAD}; git show HEAD:b/g`)).toBe(
      'a/f\nb/g\nB\ng\no\n',
    );
  });

  test('a person rebases past an agent’s change, and a crash leaves no file hidden', async () => {
    const tree = await repository(git, 'echo x >> common; git commit -qam second');
    const agent = await tree.agent('A', '--write', 'a');
    succeeded(await agent.sh('echo A >> a/f'));
    expect(await output(tree, 'git rebase -qf HEAD~ && git status --porcelain')).toBe(' M a/f\n');
    const { pid } = await tree.json('status');
    await tree.sh(`git rebase -q --exec 'kill -KILL ${pid}' HEAD~`);
    await tree.mount();
    expect(await output(tree, 'git status --porcelain')).toBe(' M a/f\n');
  });

  test('concluding a merge that a person began, and one that an ended session began', async () => {
    const tree = await repository(git, `${CONFLICTING}; git merge other || true`);
    succeeded(
      await tree.run(['--write', 'common'], 'cat common; echo resolved > common; git add -A && git commit -qm merged'),
    );
    expect(await output(tree, 'git status --porcelain; git show HEAD:b/g; git reset -q --hard HEAD~')).toBe('g\no\n');
    expect((await tree.run([], 'git merge other')).code).toBe(1);
    expect(await output(tree, 'git status --porcelain')).toBe('M  b/g\nUU common\n');
    succeeded(await tree.cli('unmount'));
    expect(await output(tree, 'git status --porcelain; git merge --abort; git status --porcelain')).toBe(
      'M  b/g\nUU common\n',
    );
  });

  test('pull, push and gc, which leaves what others have staged', async () => {
    const { bystander, sh, expectTrueStatus } = await working(
      'git clone -q --bare . ../origin; git remote add origin ../origin',
    );
    await sh('git clone -q ../origin ../peer; cd ../peer; echo p >> b/f; git commit -qam peer; git push -q');
    await sh(
      'echo A >> a/f; git commit -qam own; git pull -q --rebase origin main; git push -q origin main; git gc -q --prune=now',
    );
    expect(await sh('git -C ../origin log --format=%s')).toBe('own\npeer\nstart\n');
    expect(await output(bystander, 'git show :notes')).toBe('busy\n');
    await expectTrueStatus();
  });

  test('submodules, nested repositories and linked worktrees', async () => {
    const { tree, sh, expectTrueStatus } = await working(
      "git clone -q . ../library; printf 'inside\\nnested\\ncloned\\n' > .git/info/exclude",
    );
    await sh(
      'git submodule -q add ../library sub; git commit -qm sub; cd sub; echo s >> common; git commit -qam s; cd ..; git commit -qam bump',
    );
    await sh('git submodule -q deinit -f sub; git submodule -q update --init');
    await sh('git clone -q ../library cloned; git init -q nested; cd nested; echo n > n; git add -A; git commit -qm n');
    for (const place of ['inside', '../outside']) {
      await sh(
        `git worktree add -q ${place}; cd ${place}; echo w >> common; git commit -qam w; git switch -qc w$RANDOM`,
      );
    }
    const statuses =
      'for d in sub cloned nested inside ../outside; do git -C $d status --porcelain; git -C $d log -1 --format=%s; done';
    expect(await output(tree, statuses)).toBe('s\nstart\nn\nw\nw\n');
    await expectTrueStatus();
    expect(await output(tree, statuses)).toBe('s\nstart\nn\nw\nw\n');
  });

  test('hooks that run git', async () => {
    const preCommit = hook(
      '.git/hooks',
      'pre-commit',
      'git diff --cached --name-only > a/list; git add a/list; git status > /dev/null',
    );
    const { sh, expectTrueStatus } = await working(
      `${preCommit}; ${hook('.git/hooks', 'post-commit', 'git tag -f last')}`,
    );
    expect(await sh(`echo A >> a/f; git add -A; git commit -qm x; ${FILES_OF_HEAD}; git describe --tags`)).toBe(
      'a/f\na/list\nlast\n',
    );
    await sh('echo A >> a/g; git commit -qam y');
    await expectTrueStatus();
  });

  test('staged work survives its session, and the mount', async () => {
    const tree = await repository(git);
    succeeded(await tree.run(['--name', 'A'], 'echo staged >> a/f; git add a/f; echo more >> a/f'));
    succeeded(await tree.run(['--name', 'B'], 'echo B >> b/f; git commit -qm B b/f'));
    succeeded(await tree.cli('unmount'));
    const resumed = await tree.run(['--name', 'A'], 'git commit -qm A; git show HEAD:a/f HEAD:b/f');
    expect(resumed.stdout).toBe('a\nstaged\nb\nB\n');
  });

  test.each(git === GITS[0] ? ['', '--object-format=sha256'] : ['--ref-format=reftable'])(
    'a repository with no commit yet %s',
    async (format) => {
      const tree = await treeWith(git);
      succeeded(await tree.sh(`git init -q ${format}`));
      const [a, b] = await Promise.all([tree.agent('A', '--write', 'a'), tree.agent('B', '--write', 'b')]);
      succeeded(await a.sh('echo A > a'));
      succeeded(await b.sh(`echo B > b; git add -A`));
      succeeded(await a.sh(`git add -A; git commit -qm A; echo again >> a`));
      expect(await output(b, `git commit -qm B; git log --format=%s --name-only`)).toBe('B\n\nb\nA\n\na\n');
      expect((await b.sh(`git commit -qam all`)).code).not.toBe(0);
      expect((await a.sh('git commit -q --amend -m mine')).code).not.toBe(0);
      expect((await b.sh('git switch -c other')).code).not.toBe(0);
      expect(await output(tree, `git status --porcelain`)).toBe(' M a\n');
    },
  );
});

test.each([
  ['a linked worktree', 'linked', 'a/f'],
  ['a subfolder', 'tree/a', 'f'],
])('in %s, mount says that git’s folder lies outside, and files are still guarded', async (_, root, file) => {
  const tree = await repository(GITS[0], 'git worktree add -q ../linked');
  succeeded(await tree.cli('unmount'));
  tree.root = `${tree.base}/${root}`;
  tree.env.GIT_DISCOVERY_ACROSS_FILESYSTEM = '1';
  expect((await tree.mount()).stderr).toContain('outside the mount');
  const [a, b] = await Promise.all([tree.agent('A'), tree.agent('B')]);
  succeeded(await a.sh(`echo A >> ${file}`));
  const checkout = await b.sh(`git diff; git checkout ${file}`);
  expect([checkout.code > 0, checkout.stderr]).toEqual([true, expect.stringContaining('busy')]);
  expect(await output(a, `git commit -qam A && cat ${file}`)).toBe('a\nA\n');
  succeeded(await b.sh(`echo B > ${file}`));
});
