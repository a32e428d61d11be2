import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { expectEachFailsWhole, FILES_OF_HEAD, GITS, output, repository } from '../support/gits.js';
import { succeeded } from '../support/tree.js';

const BRANCH =
  'git checkout -qb other; for f in a/g b/f b/g; do echo other > $f; done; mkdir b/new; echo n > b/new/n; git add -A; git commit -qm other; git checkout -q main';

describe.each(GITS.slice(0, 1))('%s', (git) => {
  const bare = `${git} -c core.hooksPath=/dev/null`;
  const both = (tree, aOptions = [], bOptions = []) =>
    Promise.all([tree.agent('A', ...aOptions), tree.agent('B', ...bOptions)]);

  test('a commit holds only its own session’s work', async () => {
    const tree = await repository(git);
    const [a, b] = await both(tree);
    succeeded(await a.sh(`echo A >> a/f; echo A > a/new; rm a/g; ${bare} add a/f`));
    expect((await b.sh(`${bare} commit -qm nothing`)).code).toBe(1);
    succeeded(await b.sh('echo B >> b/f'));
    await expectEachFailsWhole(b, bare, ['commit -qm theirs a/f', 'add b/f a/new']);
    expect(
      await output(b, `git config alias.save '!git add -A && git commit -qm own' && git save && ${FILES_OF_HEAD}`),
    ).toBe('b/f\n');
    expect(await output(b, 'cat .writefence/why')).toMatch(
      /refused a\/f.*unfinished work of A.*left out.*a\/f.*a\/g.*a\/new/s,
    );
    // An agent's private repository may take a snapshot of everything, but not put one back over others' work.
    const own = 'git --git-dir ../private --work-tree .';
    succeeded(await b.sh(`git init -q --bare ../private; ${own} add --all; ${own} fetch -q . main`));
    expect((await b.sh(`${own} checkout FETCH_HEAD -- a/f`)).code).not.toBe(0);
    expect(await output(a, 'git status --porcelain')).toBe('M  a/f\n D a/g\n?? a/new\n');
    expect(await output(a, `git commit -qam rest && ${FILES_OF_HEAD} && git show HEAD:b/f`)).toBe('a/f\na/g\nb\nB\n');
    expect(await output(tree, 'git status --porcelain')).toBe('?? a/new\n');
    await expectEachFailsWhole(b, bare, ['reset --hard HEAD~']);
  });

  test('a declared session commits nothing outside its set, by plumbing either', async () => {
    const tree = await repository(git, 'echo stray >> common');
    const a = await tree.agent('A', '--write', 'a');
    expect(await output(a, `echo A >> a/f; git add -A && git commit -qm own && ${FILES_OF_HEAD}`)).toBe('a/f\n');
    const plumbing =
      'export GIT_INDEX_FILE=$HOME/index; git add -A; git update-ref HEAD $(git commit-tree -p HEAD -m x $(git write-tree))';
    for (const script of [
      'git commit -qm x common',
      plumbing,
      'echo x > .git/HEAD',
      'rm .git/config',
      'touch .git/hooks/pre-commit',
    ]) {
      expect((await a.sh(script)).code, script).not.toBe(0);
    }
    expect(await output(a, 'git log --format=%s; echo id > .git/opencode')).toBe('own\nstart\n');
  });

  test('a command that names or clashes with unfinished work fails whole, and so does a guest’s that would leave it', async () => {
    const tree = await repository(
      git,
      `${BRANCH}; echo x >> common; git commit -qam ahead; echo s >> a/f; git stash -q`,
    );
    const [[a, b], person] = await Promise.all([both(tree), tree.guest()]);
    succeeded(await a.sh('sed -i s/g/A/ b/g; echo A > b/untracked'));
    succeeded(await b.sh('echo B >> a/f; echo B > a/staged; git add a/staged; echo B > a/untracked'));
    const commands = [
      'reset --hard other',
      'checkout b/g',
      '-C b restore ../a/f g',
      'stash -- b/g',
      'clean -f b/untracked',
      'rm b/g',
      'mv b c',
      'checkout -f other',
      'switch --discard-changes other',
      'switch -c new',
      'rm -rf .',
      'merge --autostash other',
      'rebase --autostash other',
    ];
    await expectEachFailsWhole(b, bare, commands);
    expect(await output(b, 'git checkout a/f && git clean -fq a && git stash -q -- a && git status --porcelain')).toBe(
      ' M b/g\n?? b/untracked\n',
    );
    succeeded(await person.sh('echo P >> a/f; echo P > a/staged; git add a/staged; echo P > a/untracked'));
    await expectEachFailsWhole(person, bare, ['reset --hard other', 'stash -u', 'checkout -f other', 'clean -fd']);
    expect(await output(a, `git add -A && git commit -qm mine && ${FILES_OF_HEAD} && git fsck --no-dangling`)).toBe(
      'b/g\nb/untracked\n',
    );
  });

  test('a command that leaves the write set fails whole', async () => {
    const tree = await repository(git, `${BRANCH}; echo x >> common; echo z > z; git add -A; git commit -qm ahead`);
    const a = await tree.agent('A', '--write', 'a', 'b/f', 'common');
    const commands = ['cherry-pick other', 'switch other'];
    // The `restore` ends with a deletion, whose refusal git merely warns of.
    await expectEachFailsWhole(a, bare, [...commands, 'restore --source HEAD~ .', 'reset --soft HEAD~', 'reset HEAD~']);
    succeeded(await a.sh('echo A >> a/f; git commit -qam A && git reset --soft HEAD~'));
    // What is committed already may come in.
    succeeded(
      await a.sh('git stash -q && git pull -q --no-rebase . other && git reset -q --hard && git diff --quiet other b'),
    );
  });

  test('the branch is not switched under a session that may write', async () => {
    const tree = await repository(git, BRANCH);
    const [a, reader] = await both(tree, ['--write', 'common'], ['--read-only']);
    expect((await tree.sh('git checkout -q other')).code).not.toBe(0);
    expect(await output(a, 'echo A >> common; git commit -qam A; git branch --show-current; cat b/f')).toBe(
      'main\nb\n',
    );
    expect((await reader.sh('git commit --allow-empty -m x')).code).not.toBe(0);
    await a.end();
    succeeded(await tree.sh('git checkout -q other'));
    expect(await output(reader, 'git status --porcelain --branch')).toBe('## other\n');
  });

  test('a guest commits an idle session’s work but not a busy one’s, and can pull past an owner', async () => {
    const tree = await repository(git, `${BRANCH}; echo '{"limits": {"activeSeconds": 3600}}' > .writefence.json`);
    const a = await tree.agent('A', '--write', 'a', 'b');
    succeeded(await a.sh('echo A >> a/f'));
    succeeded(await tree.sh('git pull -q --ff-only . other && git add a/f'));
    expect((await tree.sh('git commit -qm theirs')).code).not.toBe(0);
    succeeded(await tree.sh(`echo '{"limits": {"activeSeconds": 0}}' > .writefence.json; writefence status`));
    expect(await output(tree, `git commit -qm theirs && ${FILES_OF_HEAD}`)).toBe('a/f\n');
    expect(await output(a, 'git status --porcelain -uno')).toBe('');
    expect((await tree.json('status')).sessions[0].unfinished).toEqual([]);
  });

  test('a sweep leaves a person’s work out, and naming it takes it', async () => {
    const tree = await repository(git);
    const [person, a] = [await tree.guest(), await tree.agent('A')];
    succeeded(await person.sh('echo draft >> common'));
    expect(await output(a, `echo A >> a/f; git add -A; git commit -qm own; ${FILES_OF_HEAD}`)).toBe('a/f\n');
    expect(await output(a, `git add common; git commit -qm asked; ${FILES_OF_HEAD}`)).toBe('common\n');
  });

  test('old staged content is not shipped unnoticed, and a checkout does not revert an edit', async () => {
    const tree = await repository(git);
    const [a, b] = await both(tree);
    succeeded(await b.sh('echo B >> common; git add common'));
    expect((await a.sh('git checkout HEAD -- common')).code).not.toBe(0);
    succeeded(await a.sh('sed -i s/1/A/ common'));
    succeeded(await a.sh('writefence release common'));
    succeeded(await b.sh('git commit -qm old'));
    expect((await tree.cli('verify')).code).toBe(2);
    expect((await b.end()).stderr).toContain('the commit holds an older content');
  });

  test('eight sessions add and commit at once, while guests poll the status and commit too', {
    timeout: 240_000,
  }, async () => {
    const tree = await repository(git);
    await tree.agent('idle', '--read-only');
    const rounds = 20;
    const done = join(tree.base, 'done');
    const polling = tree.sh(`until [ -e ${done} ]; do git status > /dev/null 2>&1 || exit; sleep 0.2; done`);
    const loop = (n) =>
      `mkdir s${n}; for i in $(seq ${rounds}); do echo $((10 ** (i % 3))) > s${n}/log; echo $i > s${n}/f$i; git add -A && git commit -qm s${n} || exit; done`;
    const results = await Promise.all([
      ...Array.from({ length: 8 }, (_, n) => tree.run(['--name', `s${n}`, '--write', `s${n}`], loop(n))),
      ...[8, 9].map((n) => tree.sh(`for i in 1 2 3; do git commit -qm guest${n} --allow-empty || exit; done`)),
    ]);
    writeFileSync(done, '');
    for (const result of [...results, await polling]) expect(result).toMatchObject({ code: 0, stderr: '' });
    const commits = (await output(tree, "git log --format='#%s' --name-status --grep '^s[0-9]'")).split('#').slice(1);
    expect(commits).toHaveLength(8 * rounds);
    const files = `${5 + 8 * (rounds + 1)}\n`;
    for (const commit of commits) expect(commit).toMatch(/^(s\d)\n\nA\t\1\/f\d+\n[AM]\t\1\/log\n$/);
    const health = 'git fsck --no-dangling && git diff-index HEAD && git status --porcelain && git ls-files | wc -l';
    expect(await output(tree, `git status > /dev/null; ${health}`)).toBe(files);
    succeeded(await tree.cli('unmount', '--force'));
    expect(await output(tree, health)).toBe(files);
    expect(existsSync(tree.path('.git/writefence'))).toBe(false);
  });
});
