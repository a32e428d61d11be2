import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { mountedTree, succeeded } from '../support/tree.js';

const LINES = Array.from({ length: 12 }, (_, n) => `line ${n + 1}\n`).join('');

/** By its text, each line that is not older than the ledger. */
async function authors(tree, path) {
  const lines = JSON.parse(succeeded(await tree.cli('blame', path, '--json')).stdout);
  return Object.fromEntries(
    lines
      .filter(({ unknown }) => unknown !== 'unrecorded')
      .map(({ text, session, unknown }) => [text, session?.replace(/^guest-.*/, 'guest') ?? `(${unknown})`]),
  );
}

const as = async (tree, name, script) => succeeded(await tree.run(['--name', name], script));

test('lines keep their session through a merge, renames, a copy in place, an undo and a remount', async () => {
  const tree = await mountedTree({ 'src/f': LINES });
  const slow = await tree.agent('slow');
  await slow.sh('cat src/f > "$HOME/read"');
  await as(tree, 'a', "sed -i 's/^line 2$/by a/' src/f");
  await slow.sh(`sed 's/^line 9$/by slow/' "$HOME/read" > "$HOME/next"; cp "$HOME/next" src/f`);
  expect((await tree.ledger()).some(({ outcome }) => outcome === 'merged')).toBe(true);
  await slow.kill();
  await as(tree, 'mover', 'mv src/f src/g && mv src lib && cp -r lib next && rm -r lib && mv next lib');
  await as(
    tree,
    'b',
    "mv lib/g lib/old && sed 's/^by a$/  by a;/' lib/old > lib/g && rm lib/old && echo by b >> lib/g",
  );
  const expected = { '  by a;': 'a', 'by slow': 'slow', 'by b': 'b' };
  expect(await authors(tree, 'lib/g')).toEqual(expected);

  await as(tree, 'vandal', 'echo nothing > lib/g');
  succeeded(await tree.cli('undo', 'vandal'));
  succeeded(await tree.cli('unmount'));
  expect(await authors(tree, 'lib/g')).toEqual(expected);
  tree.write({ 'lib/g': `unrecorded\n${tree.read('lib/g')}` });
  await tree.mount();
  await as(tree, 'c', 'echo by c >> lib/g');
  expect(await authors(tree, 'lib/g')).toEqual({ ...expected, 'by c': 'c' });
  const { stdout, stderr } = await tree.cli('blame', 'lib/g');
  expect(stdout.split('\n').slice(1, 3)).toEqual([
    expect.stringMatching(/^- +2 {2}line 1$/),
    expect.stringMatching(/^a +\d{4}-\d\d-\d\d [\d:]{8} +3 {4}by a;$/),
  ]);
  expect(stderr).toContain('- means older than the ledger');
});

test('git carries lines and writes none: commits, stashes, rebases over a rename, conflicts and worktrees', async () => {
  const tree = await mountedTree({ f: LINES, '.gitignore': '.worktrees\n' }, { git: true });
  const upstream = join(tree.base, 'upstream');
  succeeded(await tree.sh(`git clone -q . ${upstream} && git remote add origin ${upstream}`));
  await as(tree, 'a', "sed -i 's/^line 2$/by a/' f");
  await as(tree, 'b', "sed -i 's/^line 6$/by b/' f");
  const person = await tree.guest();
  const git = async (script) => succeeded(await person.sh(script));
  await git('git stash -q && git stash pop -q && git commit -qam "both"');
  await git(`(cd ${upstream} && git mv f g && sed -i 's/^line 11$/upstream/' g && git commit -qam up)`);
  await git('git pull -q --rebase origin main');
  const expected = { 'by a': 'a', 'by b': 'b', upstream: '(git)' };
  expect(await authors(tree, 'g')).toEqual(expected);

  await git('git switch -qc side');
  await as(tree, 'c', "sed -i 's/^line 4$/by c/' g && git commit -qam c");
  await git('git switch -q main');
  await as(tree, 'd', "sed -i 's/^line 4$/by d/' g && git commit -qam d");
  await git("git merge -q side; sed -i '/^[<=>]\\{7\\}/d' g && echo resolved >> g && git commit -qam merged");
  const inWorktree = "cd .worktrees/e && sed -i 's/^line 8$/by e/' g && git commit -qam e";
  await as(tree, 'e', `git worktree add -q .worktrees/e && ${inWorktree}`);
  await git('git merge -q e && git worktree remove .worktrees/e');
  expect(await authors(tree, 'g')).toEqual({ ...expected, 'by c': 'c', 'by d': 'd', 'by e': 'e', resolved: 'guest' });
});

test('two live sessions in one file keep their lines through each other’s commits and stashes', async () => {
  const tree = await mountedTree({ f: LINES }, { git: true });
  const [a, b] = [await tree.agent('a'), await tree.agent('b')];
  succeeded(await a.sh("sed -i 's/^line 2$/by a/' f"));
  succeeded(await b.sh("sed -i 's/^line 9$/by b/' f && git stash -q"));
  succeeded(await a.sh('git commit -qam a'));
  succeeded(await b.sh('git stash pop -q'));
  expect(await authors(tree, 'f')).toEqual({ 'by a': 'a', 'by b': 'b' });
});

test('authors outlast the versions that gc removes, but not a purge', async () => {
  const config = JSON.stringify({ limits: { keepDays: 0.000001 } });
  const tree = await mountedTree({ 'src/f': LINES, '.writefence.json': config });
  for (const name of ['a', 'b']) await as(tree, name, `sed -i '3i by ${name}' src/f`);
  await as(tree, 'mover', 'mv src lib');
  const { stateDir } = await tree.json('status');
  succeeded(await tree.cli('unmount'));
  succeeded(await tree.cli('gc'));
  expect(readdirSync(join(stateDir, 'versions'))).toEqual([]);
  expect(await authors(tree, 'lib/f')).toEqual({ 'by a': 'a', 'by b': 'b' });

  await tree.mount();
  await as(tree, 'c', "sed -i '1i by c' lib/f");
  succeeded(await tree.cli('gc'));
  expect(await authors(tree, 'lib/f')).toEqual({ 'by a': 'a', 'by b': 'b', 'by c': 'c' });
  succeeded(await tree.cli('gc', '--purge', 'lib/f'));
  expect(new Set(Object.values(await authors(tree, 'lib/f')))).toEqual(new Set(['(lost)']));
});

test('what has no lines is refused, and control characters are spelled out', async () => {
  const tree = await mountedTree({ 'd/binary': 'a\0b', large: 'x\n'.repeat(4_200_000), odd: 'a\tb\x1b[2J\r\nend' });
  for (const [path, reason] of Object.entries({ 'd/binary': 'binary', large: '8 MiB', d: 'folder', no: 'not exist' }))
    expect(await tree.cli('blame', path)).toMatchObject({ code: 3, stderr: expect.stringContaining(reason) });
  succeeded(await tree.sh('ln -s odd link'));
  expect((await tree.cli('blame', 'link')).stdout).toMatch(/ 1 {2}a\tb\\x1b\[2J\n- +2 {2}end\n$/);
});

test('the Agent Trace export has the same lines, and names a revision only if they are its', async () => {
  const tree = await mountedTree({ f: LINES, '.gitignore': 'ignored\n' }, { git: true });
  await as(tree, 'a', "sed -i '2,3s/line/by a/' f; echo x > ignored; writefence run --name kid -- sh -c 'echo k > g'");
  succeeded(await tree.sh('echo by a person >> f'));
  const trace = async (...options) => (await tree.ledger('--format', 'agent-trace', ...options))[0];
  const conversation = (name, type, start_line, end_line) => ({
    url: expect.stringContaining(`writefence:session/${name}`),
    contributor: { type },
    ranges: [{ start_line, end_line }],
  });
  const kid = { ...conversation('kid', 'ai', 1, 1), related: [{ type: 'parent', url: 'writefence:session/a' }] };
  const files = [
    { path: 'f', conversations: [conversation('a', 'ai', 2, 3), conversation('guest-', 'human', 13, 13)] },
    { path: 'g', conversations: [kid] },
  ];
  const uncommitted = await trace();
  expect(uncommitted).toMatchObject({ files, metadata: { writefence: { uncommitted: ['f', 'g'] } } });
  expect(uncommitted).not.toHaveProperty('vcs');
  expect((await trace('--session', 'kid')).files).toEqual([files[1]]);

  const revision = succeeded(await tree.sh('git add -A && git commit -qm all && git rev-parse HEAD')).stdout.trim();
  expect(await trace()).toMatchObject({ files, vcs: { type: 'git', revision } });
});
