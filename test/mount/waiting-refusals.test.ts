import { expect, test } from 'vitest';
import { eventually, mountedTree, succeeded } from '../support/tree.js';
import { inTerminal } from '../support/watch-terminal.js';

const FILES = { 'api/a': '', 'web/w': '', 'lib/l': '', README: '' };
const DOWN = '\x1b[B';

const waiting = async (tree) => (await tree.json('status')).refusals;
const waitingPaths = async (tree) => (await waiting(tree)).map(({ path }) => path);

test('in a terminal, one key grants the marked refusal and one dismisses it', async () => {
  const tree = await mountedTree(FILES);
  const [api] = await Promise.all([tree.agent('api', '--write', 'api'), tree.agent('web', '--write', 'web')]);
  const watch = inTerminal(tree);
  await api.sh('echo x >> web/w; sed -i s/a/b/ lib/l; echo x >> web/w; echo x >> README');
  await watch.shows(/^> api +web\/w +web +2 .*\n {2}api +lib\/l +- .*\n {2}api +README/m);

  watch.press(`\x1b[200~good\x1b[201~${DOWN}g`);
  await watch.shows(/^> api +README.*Granted for api: lib\/l/ms);
  succeeded(await api.sh('sed -i s/a/b/ lib/l && echo x >> lib/l'));
  watch.press('d');
  await watch.shows(/Dismissed for api: README/);
  expect(await waitingPaths(tree)).toEqual(['web/w']);
  expect((await api.sh('writefence why')).stdout).toMatch(/lib\/l: you have been granted.*README: .*does not grant/s);
  expect((await api.sh('echo x >> README')).code).toBe(1);
});

test('a named session can neither grant nor dismiss', async () => {
  const tree = await mountedTree(FILES);
  const watch = inTerminal(tree, `writefence run --name api --write api -- sh -c 'touch README; writefence watch'`);
  await watch.shows(/^> api +README/m);
  watch.press('dg');
  await watch.shows(/Nothing was done: the session api cannot grant or dismiss/);
  expect(await waitingPaths(tree)).toEqual(['README']);
});

test('a grant opens just what was refused, whatever stood in the way', async () => {
  const tree = await mountedTree({ ...FILES, 'api/gen/g': '', '*': '', '!{a,b}?': '', '.writefence.json': '{}' });
  const web = await tree.agent('web');
  succeeded(await web.sh('writefence claim web/w'));
  const nested = ['--write', 'api', '--write', '!api/gen', '--', 'writefence', 'run', '--name', 'kid', '--read-only'];
  const kid = await tree.agent('p', ...nested);
  const writes = ["'*'", "'!{a,b}?'", 'api/gen/g', 'web/w', '.writefence.json'].map((path) => `echo >> ${path}`);
  const attempts = [...writes, 'mv lib/l lib/m'];
  await kid.sh(attempts.join(';'));
  const watch = inTerminal(tree, 'stty rows 40; writefence watch');
  await watch.shows(/api\/gen \(excluded\), for api\/gen\/g \(to p too\).*lib\/m/s);
  watch.press('g'.repeat(7));
  await eventually(async () => (await waiting(tree)).length === 0);
  succeeded(await kid.sh(attempts.join('&&')));
  expect((await kid.sh('echo >> README')).code).toBe(1);

  const { next } = JSON.parse((await kid.sh('writefence why README --json')).stdout).at(-1);
  succeeded(await tree.sh(next.replace(/.*to run: /, '')));
  succeeded(await kid.sh('echo >> README'));
});

test('they outlast the daemon, and go with a grant, a change of the config or the session', async () => {
  const tree = await mountedTree(FILES);
  const api = await tree.agent('api', '--write', 'api', '--may-claim', 'mine');
  await api.sh('touch lib/l web/w mine; writefence claim README');
  await tree.killDaemon();
  await tree.mount();
  expect((await tree.cli('status')).stdout).toMatch(/^REFUSED.*\napi +lib\/l +- +\d.*\napi +web\/w.*\napi +README/m);
  succeeded(await tree.cli('grant', 'api', 'lib/**'));
  succeeded(await tree.sh(`echo '{"shared": ["README"]}' > .writefence.json`));
  expect(await waitingPaths(tree)).toEqual(['web/w']);
  await api.end();
  expect(await waiting(tree)).toEqual([]);
});

test('a flood is one entry, and hides no other', async () => {
  const many = Array.from({ length: 300 }, (_, n) => [`lib/old/${n % 15}/${n}`, '']);
  const tree = await mountedTree({ ...FILES, ...Object.fromEntries(many) });
  const api = await tree.agent('api', '--write', 'api');
  await api.sh('echo >> README; rm -rf lib/old');
  expect(await waiting(tree)).toMatchObject([{ path: 'README' }, { path: 'lib/old', wholeFolder: true }]);
});

test.each([
  ['Ctrl-C', (watch) => watch.press('\x03')],
  ['a signal', (watch) => process.kill(Number(/pid (\d+)/.exec(watch.output)[1]), 'SIGQUIT')],
])('the terminal is as it was after %s', async (_, end) => {
  const tree = await mountedTree();
  const watch = inTerminal(tree, `stty -g; sh -c 'echo pid $$; exec writefence watch'; stty -g`);
  await watch.shows(/q to quit/);
  end(watch);
  await watch.closed;
  const [before] = watch.output.split('\n');
  expect(watch.output.endsWith(`\x1b[?1049l${before}\n`)).toBe(true);
});
