import { describe, expect, test } from 'vitest';
import { EVERYTHING, expectEachFailsWhole, GITS, numbered, output, repository } from '../support/gits.js';
import { succeeded } from '../support/tree.js';

const REMOTE =
  'git init -q --bare ../remote; git remote add origin ../remote; git push -qu origin main; git clone -q ../remote ../hub';
const edit = (line, word, file = 'n') => `sed -i '${line}s/.*/${word}/' ${file}; git commit -qam ${word}`;
/** What a maintainer does in another clone. */
const atHub = (script) => `(set -e; cd ../hub; git pull -q; ${script}; git push -q) >/dev/null && git fetch -q`;
const subjects = (who, branch) =>
  output(who, `git log --reverse --first-parent --format=%s origin/main..${branch} | xargs`);
const words = (who, branch) => output(who, `git show ${branch}:n | grep '[a-z]' | xargs`);

describe.each(GITS.slice(0, 1))('%s', (git) => {
  async function team(setUp = REMOTE) {
    const tree = await repository(git, `${numbered('n')}; ${setUp}`);
    const [a, b] = await Promise.all([tree.agent('A'), tree.agent('B')]);
    const branch = async (...args) => JSON.parse(succeeded(await tree.cli('branch', ...args, '--json')).stdout);
    return { tree, a, b, branch };
  }

  test('three sessions’ branches push, merge into what HEAD holds, and are pulled back', async () => {
    const { tree, a, b, branch } = await team();
    const c = await tree.agent('C');
    await output(a, edit(2, 'a1'));
    await output(b, edit(10, 'b1'));
    await output(c, `git mv b/g b/h; chmod +x b/f; printf '\\0\\1' > bin; ln -s n link; git add -A; git commit -qm c1`);
    await output(
      a,
      `sed -i s/a1/a2/ n; printf 'a2\\n\\n# caf\\351  \\n\\n' | git -c i18n.commitEncoding=latin1 commit -qaF - --cleanup=verbatim --author 'Zoë <z@x>' --date '2001-02-03 04:05:06 +0545'`,
    );
    await output(c, edit(18, 'c2'));
    await output(
      b,
      `${edit(11, 'b2')}; git revert --no-edit HEAD; echo unfinished >> n; echo staged >> b/f; git add b/f`,
    );
    const state = `{ ${EVERYTHING}; } | grep -v refs/.*writefence/`;
    const before = await output(b, state);
    await Promise.all([branch('A'), output(b, 'writefence branch'), branch('C')]);
    expect(await output(b, state)).toBe(before);
    expect(await Promise.all(['A', 'B', 'C'].map((name) => words(tree, `writefence/${name}`)))).toEqual([
      'a2\n',
      'b1\n',
      'c2\n',
    ]);
    expect(await subjects(tree, 'writefence/B')).toBe('b1 b2 Revert b2\n');
    const raw = (rev) => output(tree, `git cat-file commit ${rev} | tail -n +3 | od -c`);
    expect(await raw('writefence/A')).toBe(await raw('HEAD~3'));

    const push = 'git push -q origin writefence/A writefence/B writefence/C';
    await output(tree, push);
    await output(a, edit(4, 'a3'));
    expect((await branch('A')).added.map(({ subject }) => subject)).toEqual(['a3']);
    expect((await branch('A')).outcome).toBe('unchanged');
    await output(tree, `${push} && ${atHub('for s in A B C; do git merge --no-edit origin/writefence/$s; done')}`);
    expect(await output(tree, 'git diff HEAD origin/main')).toBe('');
    expect(await output(a, 'git pull -q --rebase && git rev-list HEAD...origin/main && git diff --numstat')).toBe(
      '1\t0\tb/f\n1\t0\tn\n',
    );
    await output(b, 'git commit -qam b3');
    await branch('B');
    expect(await output(tree, `${push}; git log --format=%s origin/main..writefence/B`)).toBe('b3\n');
  });

  test('commits stay their session’s under new dates, and a person can rebuild without one that it has dropped', async () => {
    const { tree, a, branch } = await team();
    await output(a, `export GIT_AUTHOR_DATE='2001-02-03 04:05'; ${edit(2, 'a1')}; ${edit(9, 'a2')}; ${edit(15, 'a3')}`);
    await branch('A');
    await output(a, 'git reset -q --hard HEAD~; unset GIT_AUTHOR_DATE');
    await branch('A', '--rebuild');
    await output(a, 'git rebase -q --ignore-date origin/main');
    await branch('A', 'redated');
    expect([await subjects(tree, 'writefence/A'), await subjects(tree, 'redated')]).toEqual(['a1 a2\n', 'a1 a2\n']);
  });

  test('a branch only grows, through amends, rebases, others’ commits and a squash', async () => {
    const { tree, a, b, branch } = await team();
    const publish = async () => {
      const result = JSON.parse(await output(a, 'writefence branch A feat --json'));
      await output(tree, 'git push -q origin feat');
      return result;
    };
    await output(b, edit(10, 'b1'));
    await output(a, edit(2, 'a1'));
    await publish();
    await output(
      tree,
      atHub('git switch -q feat; echo fix > fix; git add fix; git commit -qm fix; git push -q; git switch -q main'),
    );
    await output(a, 'sed -i s/a1/amended/ n; git commit -qa --amend -m amended');
    expect((await publish()).kept).toMatchObject([{ subject: 'fix' }]);
    await output(b, `${atHub(edit(20, 'up'))} && git pull -q --rebase`);
    expect((await publish()).outcome).toBe('unchanged');
    await output(a, edit(4, 'a2'));
    await publish();
    expect(await subjects(tree, 'feat')).toBe('a1 fix amended a2\n');
    expect(await words(tree, 'feat')).toBe('amended a2\n');

    await output(tree, atHub('git merge --squash origin/feat; git commit -qm squash'));
    await output(a, edit(4, 'a3'));
    expect(await publish()).toMatchObject({ added: [{ subject: 'a3' }], merge: expect.any(String), kept: [] });
    expect(await output(tree, 'git diff --numstat origin/main...feat')).toBe('1\t1\tn\n');
    await expectEachFailsWhole(b, git, ['rebase -q --onto origin/main HEAD']);
    await output(b, 'git pull -q --rebase');
    expect(await subjects(tree, 'HEAD')).toBe('b1 a3\n');
    expect((await publish()).outcome).toBe('unchanged');
    expect((await branch('A', 'feat', '--rebuild')).outcome).toBe('rebuilt');
    expect(await subjects(tree, 'feat')).toBe('a3\n');
  });

  test('what a rebuild dropped does not come back from the remote, and a name that git would confuse is refused', async () => {
    const { tree, a, b, branch } = await team();
    await output(b, edit(10, 'b1'));
    await output(a, `${edit(2, 'a1')}; ${edit(4, 'secret')}`);
    await branch('A', 'feat');
    await output(a, 'git push -q origin feat; git reset -q --hard HEAD~1');
    expect((await branch('A', 'feat', '--rebuild')).outcome).toBe('rebuilt');
    expect((await branch('A', 'feat')).outcome).toBe('unchanged');
    expect(await subjects(tree, 'feat')).toBe('a1\n');
    expect(await tree.cli('branch', 'A', 'origin/main')).toMatchObject({
      code: 3,
      stderr: expect.stringMatching(/--onto origin.main/),
    });
    expect(await tree.cli('branch', 'A', 'feat/x')).toMatchObject({
      code: 3,
      stderr: expect.stringMatching(/beside the branch feat/),
    });
  });

  test('commits that need another’s are named, and the next step works', async () => {
    const { tree, a, b } = await team();
    await output(a, `${edit(18, 'apart')}; sed -i '2a a1' n; git commit -qam a1`);
    await output(b, 'sed -i /a1/d n; git commit -qam deletes');
    const { code, stdout } = await tree.cli('branch', 'B');
    expect([code, stdout.match(/needs \w{12} .*/g)]).toEqual([2, [expect.stringMatching(/a1 \(A\)$/)]]);
    expect(await output(tree, 'git branch --list writefence/*')).toBe('');
    await output(b, /branch: ([^;]*)/.exec(stdout)[1]);
    expect(await subjects(tree, 'writefence/B')).toBe('apart a1 deletes\n');
  });

  test('a commit stays its maker’s when another resolves its conflict', async () => {
    const { tree, a, b, branch } = await team();
    await output(a, edit(2, 'a1'));
    await branch('A', 'feat');
    await output(tree, atHub(edit(2, 'up')));
    expect(await tree.json('branch', 'A', 'late')).toMatchObject({ obstacle: { clashesWith: [{ subject: 'up' }] } });
    await a.end();
    await output(b, 'git pull -q --rebase; seq 20 | sed 2s/.*/both/ > n; git add n');
    expect((await tree.cli('branch', 'A')).stderr).toMatch(/rebase is under way/);
    await output(b, 'git rebase --continue');
    expect((await branch('A', 'feat')).outcome).toBe('updated');
    expect(await output(tree, 'git diff HEAD feat; git log --format=%s feat..origin/main')).toBe('');
    expect((await tree.cli('branch', 'B')).code).toBe(3);
    await output(b, `${atHub('echo new >> b/f; git commit -qam new')} && git pull -q --rebase`);
    succeeded(await tree.run(['--name', 'A'], 'sed -i /new/d b/f; git commit -qam deletes'));
    await branch('A', 'feat');
    expect(await output(tree, 'git diff --numstat origin/main...feat b')).toBe('0\t1\tb/f\n');
  });

  test('a refused switch offers it, with no upstream, for children too, signed and unmounted', async () => {
    const { tree, a, b, branch } = await team(
      `ssh-keygen -qt ed25519 -N '' -f ../key; git config gpg.format ssh; git config user.signingKey "$PWD/../key"`,
    );
    await output(b, edit(10, 'b1'));
    await output(a, `${edit(2, 'a1')}; writefence run --name kid -- sh -c "${edit(5, 'kid')}"`);
    for (const command of ['switch -c', 'checkout -qb']) {
      const name = `feat/${command.split(' ')[0]}`;
      const why = await output(a, `! git ${command} ${name} && writefence why`);
      await output(a, why.match(/writefence branch [^;]*/g).at(-1));
      expect(await output(a, `git log --format=%s ${name} | xargs`)).toBe('kid a1 numbers start\n');
    }
    for (const [args, message] of [
      [['A', 'main'], /checked out/],
      [['B', 'feat/switch'], /branch of the session A/],
      [['A', 'a..b'], /does not allow/],
      [['A', '--onto', 'nowhere'], /names no commit/],
      [[], /no named session/],
    ] as const)
      expect(await tree.cli('branch', ...args)).toMatchObject({ code: 3, stderr: expect.stringMatching(message) });
    succeeded(await tree.cli('unmount', '--force'));
    await output(tree, 'git config commit.gpgSign true');
    await branch('A', 'signed');
    const unsigned = await output(tree, 'git cat-file commit feat/switch | tail -n +3');
    expect(await output(tree, `git cat-file commit signed | tail -n +3 | sed '/^gpgsig/s/ .*//; /^ /d'`)).toBe(
      unsigned.replace('\n\n', '\ngpgsig\n\n'),
    );
  });
});
