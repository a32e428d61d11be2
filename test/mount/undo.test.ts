import { existsSync } from 'node:fs';
import { expect, test } from 'vitest';
import { eventually, mountedTree, succeeded } from '../support/tree.js';
import { listing, VARIED_CHANGES, VARIED_FILES } from '../support/varied-changes.js';

test('every kind of change is taken back, and so is the undo', async () => {
  const tree = await mountedTree(VARIED_FILES);
  succeeded(await tree.sh('mkdir dir/hollow removed; echo secret > private; chmod 400 private; ln -s log old-link'));
  const before = await listing(tree);
  succeeded(
    await tree.run(['--name', 'a'], `${VARIED_CHANGES}; rmdir removed; rm -f private; ln -sfn edited old-link`),
  );
  const after = await listing(tree);

  const { changes } = await tree.json('undo', 'a', '--dry-run');
  expect(changes).toContainEqual({ action: 'rename', path: 'new name', to: 'renamed' });
  expect(await listing(tree)).toBe(after);
  const { undoneBy } = JSON.parse(succeeded(await tree.cli('undo', 'a', '--json')).stdout);
  expect(await listing(tree)).toBe(before);

  succeeded(await tree.cli('unmount'));
  succeeded(await tree.cli('undo', undoneBy));
  expect(await listing(tree)).toBe(after);
});

test('what others did since is kept', async () => {
  const tree = await mountedTree({ f: '1\n2\n3\n', g: '1\n2\n', log: '' });
  succeeded(await tree.run(['--name', 'a'], 'sed -i s/1/a/ f g; mv g h; echo a >> log; mkdir d; echo a > d/a'));
  succeeded(await tree.run(['--name', 'b'], 'sed -i s/2/b/ f h; mv f f2; echo b >> log; echo b > d/b'));
  succeeded(await tree.cli('undo', 'a'));
  expect((await tree.sh('grep -r . * | sort | xargs')).stdout).toBe('d/b:b f2:1 f2:3 f2:b g:1 g:b log:b\n');
});

test('a conflict changes nothing, and the other paths can be undone alone', async () => {
  const tree = await mountedTree({ clash: '1\n', fine: '1\n', moved: 'm\n' });
  succeeded(await tree.run(['--name', 'a'], 'echo a > clash; echo a > fine; echo a > new; mv moved away'));
  succeeded(await tree.run(['--name', 'b'], 'sed -i s/a/b/ clash new; echo b > moved'));
  const before = await listing(tree);
  const result = await tree.cli('undo', 'a', '--json');
  expect(result.code).toBe(2);
  expect(JSON.parse(result.stdout).conflicts).toMatchObject([
    { path: 'clash', sessions: ['b'] },
    { path: 'new', sessions: ['b'] },
    { path: 'moved', reason: 'moved is in the way' },
  ]);
  expect(await listing(tree)).toBe(before);
  succeeded(await tree.cli('undo', 'a', 'fine'));
  expect([tree.read('fine'), tree.read('clash')]).toEqual(['1\n', 'b\n']);
  expect((await tree.cli('undo', 'a', 'untouched')).code).toBe(3);
});

test("it has the caller's rights, no more and no fewer", async () => {
  const tree = await mountedTree({ 'api/f': '1\n', 'web/f': '1\n' });
  const api = await tree.agent('api', '--write', 'api');
  succeeded(await api.sh('echo api > api/f'));
  for (const options of [[], ['--write', 'web']])
    expect(await tree.run(options, 'writefence undo api')).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('api/f'),
    });
  expect(tree.read('api/f')).toBe('api\n');
  succeeded(await api.sh('writefence undo api'));
  expect(tree.read('api/f')).toBe('1\n');
  succeeded(await api.sh('echo again >> api/f'));
});

test('a guest that may write anywhere may undo anywhere', async () => {
  const tree = await mountedTree({ f: '1\n', '.writefence.json': '{"guests": "anywhere"}' });
  const api = await tree.agent('api', '--write', 'f');
  succeeded(await api.sh('echo api > f'));
  succeeded(await tree.cli('undo', 'api'));
  expect(tree.read('f')).toBe('1\n');
  succeeded(await tree.sh(`echo '{}' > .writefence.json; writefence restore .writefence.json 1`));
  expect(tree.read('.writefence.json')).toContain('anywhere');
});

test('--since-seq spares earlier work; free paths and abandoned scratch files are left alone', async () => {
  const tree = await mountedTree({ f: '1\n' });
  succeeded(await tree.run(['--name', 'a'], 'echo 2 > f'));
  const { seq } = (await tree.ledger()).at(-1);
  succeeded(
    await tree.run(
      ['--name', 'a', '--write', 'f'],
      'echo 3 > f; echo half > f.tmp; mkdir node_modules; echo m > node_modules/m',
    ),
  );
  succeeded(await tree.cli('undo', 'a', '--since-seq', String(seq)));
  expect((await tree.sh('grep -r . *')).stdout).toBe('f:2\nnode_modules/m:m\n');
});

test('if a file is refused half way, those before it are put back', async () => {
  const tree = await mountedTree({ early: '1\n', late: '1\n', '.writefence.json': '{"limits": {"waitSeconds": 0.1}}' });
  succeeded(await tree.run(['--name', 'a'], 'echo a > early; echo a > late; echo a > new'));
  const b = await tree.agent('b');
  const saving = 'cat late; exec 3> late; echo a >&3; touch ../saving; until [ -e ../done ]; do sleep 0.05; done';
  const saved = b.sh(saving);
  await eventually(() => existsSync(`${tree.base}/saving`));
  const result = await tree.sh('writefence undo a; code=$?; touch ../done; exit $code');
  await saved;
  expect(result).toMatchObject({ code: 2, stderr: expect.stringMatching(/EBUSY.*Nothing was changed/) });
  expect(['early', 'late', 'new'].map((name) => tree.read(name))).toEqual(['a\n', 'a\n', 'a\n']);
});
