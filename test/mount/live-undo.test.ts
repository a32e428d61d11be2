import { expect, test } from 'vitest';
import { mountedTree, succeeded } from '../support/tree.js';

const LINES = 'one\ntwo\nthree\nfour\nfive\n';

test('a person takes back what a live session did since a time, and can take that back', async () => {
  const tree = await mountedTree({ 'api/f': LINES }, { git: true });
  const api = await tree.agent('api', '--write', 'api');
  succeeded(await api.sh('writefence claim api/f && echo early >> api/f'));
  const since = String((Date.now() + 1) / 1000);
  succeeded(await api.sh('sleep 0.05; echo late >> api/f; mkdir api/d; echo x > api/d/new'));

  succeeded(await tree.cli('undo', 'api', '--since', since, '--dry-run'));
  const { undoneBy, taken } = await tree.json('undo', 'api', '--since', since);
  expect([taken, (await tree.sh('ls api; cat api/f')).stdout]).toEqual([[], `f\n${LINES}early\n`]);
  expect(JSON.parse((await api.sh('writefence why --json')).stdout)).toMatchObject([
    { kind: 'alert', reason: 'the user has used undo on your work, and so changed api/d/new, api/f' },
  ]);
  expect((await tree.json('status')).sessions).toMatchObject([{ name: 'api', unfinished: ['api/f'] }]);
  succeeded(await tree.cli('undo', undoneBy));
  expect(tree.read('api/f')).toBe(`${LINES}early\nlate\n`);
});

test.each([
  ['has not looked since', 'true'],
  ['has glanced at the file', 'wc -l f'],
])('the undone lines do not come back with a stale save of a session that %s', async (_, look) => {
  const tree = await mountedTree({ f: LINES }, { git: true });
  const api = await tree.agent('api', '--write', '.');
  const edited = LINES.replace('one', 'undone');
  succeeded(await api.sh(`cat f; printf '${edited}' > f; echo x > new`));
  succeeded(await tree.cli('undo', 'api'));
  await api.sh(look);
  for (const stale of [edited, `${edited}more\n`]) {
    await api.sh(`printf '${stale}' > f`);
    expect(tree.read('f')).not.toContain('undone');
  }
  expect((await api.sh('echo xy > new')).code).toBe(1);
  succeeded(await api.sh('sed -i s/three/fresh/ f'));
});

test('neither a live child nor a live parent stands in the way, but a stranger who has the path now does', async () => {
  const tree = await mountedTree({ f: LINES, g: LINES });
  const kid = await tree.agent('p', '--write', '{f,g}', '--', 'writefence', 'run', '--name', 'kid');
  for (const name of ['p', 'kid']) {
    succeeded(await kid.sh('writefence claim f && echo kid >> f && echo kid >> g'));
    expect(succeeded(await tree.cli('undo', name, ...(name === 'kid' ? ['f'] : []))).stderr).not.toContain('replaced');
    expect(tree.read('f')).toBe(LINES);
  }
  expect((await kid.sh('writefence why')).stdout).toContain('the work of p, yours included');
  succeeded(await tree.cli('revoke', 'p', 'g'));
  await tree.agent('other', '--write', 'g');
  expect(await tree.cli('undo', 'kid', 'g')).toMatchObject({ code: 2, stderr: expect.stringContaining('other') });
});

test('a write that was under way at that time is named, and stays', async () => {
  const tree = await mountedTree({ f: '' });
  const script = '{ echo early; sleep 0.05; date +%s.%N >&2; sleep 0.05; echo late; } > f';
  const { stderr } = succeeded(await tree.run(['--name', 'api'], script));
  const result = await tree.cli('undo', 'api', '--since', stderr.trim());
  expect(result).toMatchObject({ code: 1, stdout: expect.stringMatching(/missing +f: it was being written/) });
  expect(tree.read('f')).toBe('early\nlate\n');
});

test('what is left after an undo since a time can be undone too', async () => {
  const tree = await mountedTree({ f: '1\n2\n3\n4\n5\n' }, { git: true });
  const api = await tree.agent('api');
  succeeded(await api.sh('sed -i s/1/early/ f; sleep .05'));
  const since = String(Date.now() / 1000);
  succeeded(await api.sh('sleep .05; sed -i s/5/late/ f'));
  succeeded(await tree.cli('undo', 'api', '--since', since));
  succeeded(await tree.cli('undo', 'api'));
  expect(tree.read('f')).toBe('1\n2\n3\n4\n5\n');
});
