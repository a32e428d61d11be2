import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { eventually, mountedTree, scratchTree, succeeded } from '../support/tree.js';

function start(tree, program, ...args) {
  const child = spawn(program, args, { cwd: tree.root, env: { ...tree.env, TERM: 'xterm' } });
  const started = { child, output: '', closed: once(child, 'close') };
  child.stdout.on('data', (chunk) => {
    started.output += chunk;
  });
  onTestFinished(() => void child.kill('SIGKILL'));
  return started;
}

test('status shows write sets, unfinished files and waiters, with odd names as text', async () => {
  const tree = await mountedTree({ 'api/a': 'old\n' }, { git: true });
  const [api, other] = await Promise.all([
    tree.agent('api', '--write', 'api/**'),
    tree.agent('other', '--write', 'api/a'),
  ]);
  succeeded(await api.sh(`writefence label new routes && echo x > $'api/\\e[2J\\n'`));
  const go = join(tree.base, 'go');
  const saving = api.sh(`{ echo new; until [ -e ${go} ]; do sleep 0.05; done; } > api/a`);
  await eventually(async () => (await tree.json('who', 'api/a')).saving === 'api');
  const waiting = other.sh('echo other > api/a');
  const text = await eventually(async () => {
    const { stdout } = succeeded(await tree.cli('status'));
    return stdout.includes('WAITING') && stdout;
  });
  tree.write({ '../go': '' });
  await Promise.all([saving, waiting]);

  expect(text).toMatch(/^api +\d+ +[\d.]+ m?s +api\/\*\* +api\/.*\n {2}new routes/m);
  expect(text).toContain('api/\\x1b[2J\\x0a');
  expect(text).toMatch(/^other +api\/a +api /m);
  const status = await tree.json('status');
  expect(status).toMatchObject({ mount: 'mounted', pid: expect.any(Number), self: { kind: 'guest' } });
  expect(status.sessions.find(({ name }) => name === 'api').write).toEqual(['api/**']);
});

test('status and doctor tell an unmounted tree from a dead one', async () => {
  const tree = await scratchTree();
  expect(await tree.cli('status')).toMatchObject({ code: 1, stdout: expect.stringContaining('is not mounted') });
  await tree.mount();
  expect(await tree.json('doctor')).toMatchObject({ ok: true });
  process.kill((await tree.json('status')).pid, 'SIGKILL');
  await eventually(async () => (await tree.json('status')).mount === 'dead');
  expect(await tree.cli('status')).toMatchObject({ code: 1, stdout: expect.stringContaining('daemon is gone') });
  expect(await tree.cli('doctor')).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('Cure: Run `writefence mount'),
  });
});

test('watch prints each new state, does not hold up an unmount, and outlasts it', async () => {
  const tree = await mountedTree({ a: '' });
  const watch = start(tree, 'writefence', 'watch', '--json');
  const latest = () => JSON.parse(watch.output.split('\n').at(-2) ?? '{}');
  await tree.run(['--name', 'scout', '--read-only'], 'echo x > a');
  await eventually(() => latest().events?.length > 0);
  expect(latest().events).toMatchObject([{ session: 'scout', path: 'a', outcome: 'refused' }]);
  succeeded(await tree.cli('unmount'));
  await eventually(() => latest().mount === 'unmounted');
  watch.child.kill('SIGINT');
  expect(await watch.closed).toEqual([0, null]);
});

test('watch leaves out dependencies, caches and output unless asked, but no tracked file or refusal', async () => {
  const files = { '.gitignore': 'dist\nnode_modules\n', '.writefence.json': '{"free": ["tmp"]}', 'build/run.sh': '' };
  const tree = await mountedTree({ ...files, 'src/a': 'a\n', 'dist/kept.js': '' }, { git: true });
  succeeded(await tree.sh('git add -f dist/kept.js && git commit -qm kept'));
  const noise = `mkdir -p node_modules/p __pycache__ tmp dist/sub && touch __pycache__/a.pyc tmp/t dist/sub/a.js &&
    ln -s p node_modules/link && chmod 700 node_modules/p && mv node_modules/p node_modules/q &&
    for n in $(seq 3000); do echo x > node_modules/q/$n; done && mv node_modules/q/1 node_modules/q/2 &&
    rm -r node_modules dist/sub`;
  const watches = [[], ['--all']].map((flags) => start(tree, 'writefence', 'watch', '--json', ...flags));
  const [shown, all] = watches.map((watch) => () => {
    const { events = [] } = JSON.parse(watch.output.split('\n').at(-2) ?? '{}');
    return events.filter(({ session }) => /^(api|scout)$/.test(session)).map(({ path, to }) => to ?? path);
  });
  await tree.run(['--name', 'scout', '--read-only'], 'echo x > dist/kept.js');
  const work = 'echo x > build/run.sh; echo x > dist/kept.js; mv src/a dist/a';
  succeeded(await tree.run(['--name', 'api'], `${work}; ${noise}`));
  await eventually(() => all().at(-1) === 'dist/sub' && shown().length >= 4);
  expect(shown()).toEqual(['dist/kept.js', 'build/run.sh', 'dist/kept.js', 'dist/a']);
  expect(all()).toHaveLength(20);
});

test('watch shows a save that began before an install and ended after it', async () => {
  const tree = await mountedTree({ slow: '' });
  const watch = start(tree, 'writefence', 'watch', '--json');
  const paths = () => JSON.parse(watch.output.split('\n').at(-2) ?? '{}').events?.map(({ path }) => path) ?? [];
  const go = join(tree.base, 'go');
  const install = 'mkdir node_modules; for n in $(seq 2500); do : > node_modules/$n; done; echo x > last';
  const saving = tree.run(['--name', 'api'], `{ echo x; ${install}; until [ -e ${go} ]; do sleep 0.05; done; } > slow`);
  await eventually(() => paths().includes('last'));
  tree.write({ '../go': '' });
  succeeded(await saving);
  await eventually(() => paths().includes('slow'));
  expect(paths().sort()).toEqual(['last', 'slow']);
});

test('on a terminal, watch redraws in place and gives the screen back', async () => {
  const tree = await mountedTree();
  const watch = start(tree, 'script', '-qec', 'writefence watch', '/dev/null');
  succeeded(await tree.run(['--name', 'api'], `echo x > $'\\e]0;title\\a'`));
  await eventually(() => /api +write +ok +\\x1b]0;title\\x07/.test(watch.output));
  watch.child.stdin.write('q');
  expect(await watch.closed).toEqual([0, null]);
  expect(watch.output.endsWith('\x1b[?1049l')).toBe(true);
});
