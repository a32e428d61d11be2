import { describe, expect, test } from 'vitest';
import { configured, FILES_OF_HEAD, GITS, hook, output, PAUSE, paused, repository, resume } from '../support/gits.js';
import { eventually, exec, succeeded } from '../support/tree.js';

/** A newer git leaves a process behind after a commit, which takes a lock in the git folder. */
const NO_MAINTENANCE = 'git config --global maintenance.auto false';

describe.each(GITS.slice(-1))('%s', (git) => {
  test('a command that waits for a person is overtaken, and takes no commit back', async () => {
    const tree = await repository(git, configured({ limits: { gitWaitSeconds: 0.2 } }));
    const [a, b] = await Promise.all([tree.agent('A'), tree.agent('B', '--write', 'b')]);
    const overtaken = async (script) => {
      const slow = a.sh(script);
      await paused(tree);
      succeeded(await b.sh('git log | cat; echo B >> b/f; git add -A; git commit -qm B'));
      resume(tree);
      const { code } = await slow;
      expect(await output(a, `echo A >> a/g; git add -A; git commit -qm A; ${FILES_OF_HEAD}`), script).toBe(
        'a/f\na/g\n',
      );
      expect(await output(a, 'git status --porcelain'), script).toBe('');
      return code;
    };
    expect(await overtaken(`echo A >> a/f; git add -A; GIT_EDITOR='${PAUSE}; echo m >' git commit -q`)).not.toBe(0);
    expect(
      await overtaken(
        `echo A >> a/f; (until [ -s ../asked ]; do sleep 0.02; done; ${PAUSE}; echo y) | git add -p > ../asked`,
      ),
    ).toBe(0);
  });

  test('two commits behind a hook that outlasts that limit both land', async () => {
    const tree = await repository(
      git,
      `${configured({ limits: { gitWaitSeconds: 0.1 } })}; ${hook('.git/hooks', 'commit-msg', 'sleep 1.5')}`,
    );
    const agents = await Promise.all([tree.agent('A'), tree.agent('B')]);
    const commits = agents.map((agent, at) => agent.sh(`echo ${at} >> ${'ab'[at]}/f; git commit -qam ${at}`));
    await eventually(async () => (await tree.json('status')).waiters.length > 0);
    for (const commit of commits) succeeded(await commit);
    expect((await output(tree, 'git status --porcelain; git log -2 --format= --name-only')).split('\n').sort()).toEqual(
      ['', 'a/f', 'b/f'],
    );
  });

  test('a killed command leaves no lock behind', async () => {
    const killer = hook('../hooks', 'reference-transaction', '[ $1 != prepared ] || kill -9 $PPID');
    const tree = await repository(git, killer);
    const [a, b] = await Promise.all([tree.agent('A'), tree.agent('B')]);
    expect((await a.sh('echo A >> a/f; git -c core.hooksPath=../hooks commit -qam killed')).code).not.toBe(0);
    expect(await output(b, `echo B >> b/f; git add -A && git commit -qm B && ${FILES_OF_HEAD}`)).toBe('b/f\n');
    expect(await output(a, `git add -A && git commit -qm A && ${FILES_OF_HEAD}`)).toBe('a/f\n');
  });

  test.each(['session', 'guest'])(
    '`add -A` of a %s works while another saves and deletes files in every way',
    async (who) => {
      const tree = await repository(git);
      const [a, b] = await Promise.all([who === 'guest' ? tree.guest() : tree.agent('A'), tree.agent('B')]);
      const churn = b.sh(`set -e; until [ -e ../go ]; do
      echo a longer line > b/f; echo short > b/f; sed -i s/short/s/ b/f; rm b/g; echo new > b/new; mv b/new b/g
      mkdir -p c/d; echo x > c/d/x; mv c e; rm -r e; : > ../paused; done`);
      await paused(tree);
      const commit = who === 'guest' ? 'git commit -qm A a' : 'git commit -qm A';
      const result = await a.sh(`set -e; for i in $(seq 25); do echo $i >> a/f; git add -A; ${commit}; done`);
      resume(tree);
      expect(await churn).toMatchObject({ code: 0, stderr: '' });
      expect(result.code, result.stderr).toBe(0);
      expect(await output(a, 'git log --format= --name-only --grep A')).toBe('a/f\n'.repeat(25));
    },
  );

  test('`add -A` works when files that it has listed are gone', async () => {
    const tree = await repository(git, 'echo "a/f filter=slow" > .git/info/attributes');
    const [a, b] = await Promise.all([tree.agent('A'), tree.agent('B')]);
    succeeded(await b.sh('echo B > b/f.tmp; echo B > b/new; echo B >> b/g'));
    const adding = a.sh(
      `echo A >> a/f; git -c filter.slow.clean='[ -e ../once ] || { touch ../once; ${PAUSE}; }; cat' add -A`,
    );
    await paused(tree);
    succeeded(await b.sh('mv b/f.tmp b/f; rm b/new b/g'));
    resume(tree);
    expect(await adding).toMatchObject({ code: 0, stderr: '' });
    expect(await output(a, 'git status --porcelain')).toBe('M  a/f\n M b/f\n D b/g\n');
  });

  test('a sweep does not conclude a person’s merge with the conflict in it', async () => {
    const tree = await repository(
      git,
      'git checkout -qb other; sed -i s/1/other/ common; git commit -qam other; git checkout -q main; sed -i s/1/main/ common; git commit -qam main',
    );
    const [person, a] = await Promise.all([tree.guest(), tree.agent('A')]);
    expect((await person.sh('git merge other')).code).toBe(1);
    expect((await a.sh('echo A >> a/f; git add -A && git commit -qm own')).code).not.toBe(0);
    expect(await output(person, 'git status --porcelain')).toBe(' M a/f\nUU common\n');
    succeeded(await a.sh('cat common; echo resolved > common; git add common && git commit -qm merged'));
  });

  test('the guests’ index has followed a commit when that returns, and the git folder then stays as it is', async () => {
    const tree = await repository(git, NO_MAINTENANCE);
    const a = await tree.agent('A');
    const listing = 'find .git .git/writefence -printf "%p %i %T@\\n" | sort';
    const before = await output(a, `echo A >> a/f; git commit -qam A; ${listing}`);
    await tree.json('status');
    expect(await output(a, listing)).toBe(before);
    await tree.killDaemon();
    succeeded(await exec('fusermount3', ['-uz', tree.root]));
    expect(await output(tree, 'git status --porcelain')).toBe('');
  });

  test.each(['cp -a', 'rsync -a'])('`%s` copies a repository whole, in whatever order', async (copy) => {
    const tree = await repository(git, NO_MAINTENANCE);
    const a = await tree.agent('A', '--write', 'a');
    const commit = (text) => `echo ${text} > f; git add f; git commit -qm ${text}`;
    succeeded(await tree.sh(`git init -q ../r; cd ../r; ${commit(1)}; git gc -q; ${commit(2)}; echo 3 > f; git add f`));
    const orders = [
      'refs index packed-refs objects',
      'index packed-refs refs objects',
      'index objects refs packed-refs',
    ];
    for (const [index, order] of [...orders, 'objects packed-refs refs index'].entries()) {
      const target = `a/copy${index}`;
      const script = `set -e; mkdir -p ${target}/.git/objects ${target}/.git/refs; cp ../r/f ${target}
        for name in HEAD config ${order}; do ${copy} ../r/.git/$name ${target}/.git/; done`;
      succeeded(await a.sh(script));
      for (const party of [a, tree])
        expect(await output(party, `cd ${target}; git status --porcelain; git log --format=%s`), order).toBe(
          'M  f\n2\n1\n',
        );
    }
  });

  test('`undo` brings back a nested repository whose branch was deleted first', async () => {
    const tree = await repository(
      git,
      'git init -q -b main a/r; cd a/r; echo 1 > f; git add f; git -c maintenance.auto=false commit -qm 1',
    );
    succeeded(await tree.sh("writefence run --name A --write a -- sh -c 'rm a/r/.git/refs/heads/main; rm -rf a/r'"));
    succeeded(await tree.cli('undo', 'A'));
    expect(await output(tree, 'cd a/r; git status --porcelain; git log --format=%s')).toBe('1\n');
  });

  test('a nested repository can be copied, and removed just after a commit in it', async () => {
    const tree = await repository(git, NO_MAINTENANCE);
    const a = await tree.agent('A', '--write', 'a');
    const round = `git init -q a/r; (cd a/r; echo 1 > f; git add f; git commit -qm 1; echo 2 > f; git add f); cp -a a/r a/copy
      test "$(git -C a/copy status --porcelain)" = 'M  f'; diff -r a/r a/copy -x index; git -C a/r commit -qm 2; rm -r a/r a/copy`;
    succeeded(await a.sh(`set -e; for i in $(seq 15); do ${round}; done`));
  });
});
