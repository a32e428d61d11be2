import { closeSync, existsSync, linkSync, openSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { blobFileName } from '../../src/common/state-folder.js';
import { sqlite } from '../../src/ledger/sqlite.js';
import { execAsRoot, mountWithSmallDisk } from '../support/root.js';
import { eventually, exec, mountedTree, scratchTree, succeeded } from '../support/tree.js';

const stateOf = (pid) => /^State:\s+(\w)/m.exec(readFileSync(`/proc/${pid}/status`, 'latin1'))[1];
const untilEnded = (pid) => eventually(() => !existsSync(`/proc/${pid}`) || stateOf(pid) === 'Z');

/** Starts a save of `f` that never ends. */
async function beginSave(tree, content = 'echo half; echo way') {
  const saver = await tree.agent('saver');
  saver.sh(`exec > f; ${content}; touch ../open; sleep 60`);
  await eventually(() => existsSync(join(tree.base, 'open')));
  return saver;
}

test('no save begins once a daemon that is stopping has finished the last ones', async () => {
  const tree = await mountedTree({ f: 'old\n' });
  const { pid, stateDir } = await tree.json('status');
  const writer = tree.sh('touch ../ready; for n in {1..200}; do echo >> log || break; sleep 0.02; done; exec 3> f');
  await eventually(() => existsSync(join(tree.base, 'ready')));
  // The daemon serves those who stand in the tree until it has closed the ledger.
  const ledger = new (sqlite())(join(stateDir, 'ledger.sqlite')).exec('BEGIN IMMEDIATE');
  process.kill(pid, 'SIGTERM');
  const { stderr } = await writer.finally(() => ledger.close());
  expect(stderr).toMatch(/ f: .*not connected/);
  await untilEnded(pid);
  expect(tree.read('f')).toBe('old\n');
});

test('the collector leaves what a live session replaces while it runs', async () => {
  const tree = await mountedTree({ '.writefence.json': '{"limits": {"keepTotalMiB": 0.01}}', f: '0' });
  const agent = await tree.agent('a');
  // On one busy processor a collection gives way, and each would have more to look at than the last.
  const saving = agent.sh('n=0; until [ -e ../stop ]; do echo $((++n)) > f; ((n < 2000)) || sleep 0.2; done');
  for (let round = 0; round < 5; round++) succeeded(await tree.cli('gc'));
  writeFileSync(join(tree.base, 'stop'), '');
  succeeded(await saving);
  expect((await tree.json('history', 'f')).filter(({ kept }) => !kept).length).toBe(0);
});

describe('a recovery', () => {
  test.for(['before', 'after'])(
    'that is killed %s it takes the dead mount away is finished by the next',
    async (when) => {
      const tree = await mountedTree({ f: '' }, { git: true, mount: ['--mode', 'warn'] });
      const agent = await tree.agent('a');
      const server = Number((await agent.sh('touch .git/index.lock; echo $PPID')).stdout);
      await tree.killDaemon();
      const fake = join(tree.base, 'bin', 'fusermount3');
      const unmount = when === 'after' ? 'fusermount3 "$@"' : '';
      writeFileSync(fake, `#!/bin/sh\nrm "$0"\n${unmount}\nkill -9 $PPID\n`, { mode: 0o755 });
      expect((await tree.cli('mount', tree.root)).code).toBe(1);
      expect(stateOf(server)).toBe('T');
      await tree.mount();
      expect(stateOf(server)).not.toBe('T');
      expect((await tree.json('status')).mode).toBe('warn');
      expect(readdirSync(tree.path('.git'))).not.toContain('index.lock');
    },
  );

  test('follows reads and unfinished work through the rename of a folder', async () => {
    const tree = await mountedTree({ 'old/f': '1\n2\n3\n', 'old/g': '' }, { git: true });
    const [a, b] = await Promise.all([tree.agent('a'), tree.agent('b')]);
    await a.sh('cat old/f');
    succeeded(await b.sh('sed -i s/1/b/ old/f; echo b > old/g'));
    succeeded(await tree.sh('mv old new'));
    await tree.killDaemon();
    await tree.mount();
    expect((await a.sh('echo a > new/g')).code).not.toBe(0);
    succeeded(await a.sh("printf '1\\n2\\na\\n' > new/f"));
    expect(tree.read('new/f')).toBe('b\n2\na\n');
  });

  test('guards the work in a folder that its own author renamed, as the daemon before it did', async () => {
    const tree = await mountedTree({ 'old/g': '' }, { git: true });
    const [a, b] = await Promise.all([tree.agent('a'), tree.agent('b')]);
    succeeded(await b.sh('echo b > old/g; mv old new'));
    expect((await a.sh('echo a > new/g')).stderr).toContain('busy');
    await tree.killDaemon();
    await tree.mount();
    expect((await a.sh('echo a > new/g')).stderr).toContain('busy');
  });

  test('parts a file from its kept version, which a rename onto it had only just linked', async () => {
    const tree = await scratchTree({ f: 'v0\n' });
    const backing = openSync(tree.root, 'r');
    onTestFinished(() => closeSync(backing));
    await tree.mount();
    succeeded(await tree.sh('echo v1 > f'));
    const { stateDir } = await tree.json('status');
    const versions = join(stateDir, 'versions');
    const [v0] = readdirSync(versions).sort();
    await tree.killDaemon();
    const v1 = join(versions, blobFileName(Number.parseInt(v0, 10) + 1));
    // By now it may have been kept as unfinished work.
    rmSync(v1, { force: true });
    linkSync(`/proc/self/fd/${backing}/f`, v1);
    await tree.mount();
    succeeded(await tree.sh('echo v2 > f'));
    const { version } = (await tree.json('history', 'f')).find(({ kind }) => kind === 'saved');
    expect((await tree.cli('show', 'f', String(version))).stdout).toBe('v1\n');
  });

  test('does not bring back a file that was deleted while no daemon ran', async () => {
    const tree = await mountedTree({ f: 'old\n' });
    await beginSave(tree);
    await tree.killDaemon();
    succeeded(await exec('fusermount3', ['-uz', tree.root]));
    rmSync(tree.path('f'));
    await tree.mount();
    expect(existsSync(tree.path('f'))).toBe(false);
  });

  test('records a save that it leaves in place with its content', async () => {
    const tree = await mountedTree({ f: 'old\n' });
    await beginSave(tree);
    await tree.killDaemon();
    succeeded(await exec('fusermount3', ['-uz', tree.root]));
    succeeded(await tree.sh('touch -d tomorrow f'));
    await tree.mount();
    expect((await tree.json('history', 'f')).at(-1)).toMatchObject({ kind: 'saved', size: 9 });
  });

  test('that has no room for the partial content says so, and spares a later save', async () => {
    const tree = await scratchTree({ f: 'old\n' });
    const disk = await mountWithSmallDisk(tree, 6);
    const saver = await beginSave(tree, 'yes | head -c 8000000');
    await tree.killDaemon();
    const { stderr } = await tree.mount();
    expect(stderr).toMatch(/ f: .*ENOSPC/);

    succeeded(await execAsRoot('mount', ['-o', 'remount,size=64m', disk]));
    succeeded(await saver.sh('echo mended > f'));
    succeeded(await tree.cli('unmount', '--force'));
    await tree.mount();
    expect(tree.read('f')).toBe('mended\n');
  });

  test('that has no room to keep the file records the appends that waited, and never repeats them', async () => {
    const tree = await scratchTree({ f: 'old\n'.repeat(1_000_000) });
    const disk = await mountWithSmallDisk(tree, 8);
    await beginSave(tree);
    const appender = await tree.agent('appender');
    succeeded(await appender.sh('echo appended >> f'));
    await tree.killDaemon();
    await tree.mount();
    expect(tree.read('f').slice(-13)).toBe('old\nappended\n');
    expect((await tree.json('history', 'f')).at(-1)).toMatchObject({ op: 'append', kind: 'saved', size: 4_000_009 });

    succeeded(await execAsRoot('mount', ['-o', 'remount,size=64m', disk]));
    succeeded(await appender.sh('cat f > /dev/null; echo rewritten > f'));
    succeeded(await tree.cli('unmount', '--force'));
    await tree.mount();
    expect(tree.read('f')).toBe('rewritten\n');
  });
});

test('an edit of the same size between two mounts does not pass for the kept version', async () => {
  const tree = await mountedTree({ f: 'v0\n' });
  const agent = await tree.agent('a');
  succeeded(await agent.sh('echo v1 > f'));
  succeeded(await tree.cli('unmount', '--force'));
  succeeded(await tree.sh('echo v2 > f'));
  await tree.mount();
  succeeded(await tree.sh('cat f; echo v3 > f'));
  const shown = [];
  for (const { version } of await tree.json('history', 'f'))
    shown.push((await tree.cli('show', 'f', `${version}`)).stdout);
  expect(shown).toEqual(['v0\n', 'v1\n', 'v2\n', 'v3\n']);
});

test('a forced unmount puts half a save back, in warn mode too', async () => {
  const tree = await mountedTree({ f: 'old\n' }, { mount: ['--mode', 'warn'] });
  await beginSave(tree);
  succeeded(await tree.cli('unmount', '--force'));
  expect(tree.read('f')).toBe('old\n');
});

test('a shutdown that puts a save back keeps every append made meanwhile', async () => {
  const tree = await mountedTree({ f: 'old\n' });
  const { pid } = await tree.json('status');
  await beginSave(tree);
  const appender = await tree.agent('appender');
  const appending = appender.sh(`for n in {1..40}; do echo $n >> ${tree.path('f')} && echo $n; sleep 0.05; done`);
  process.kill(pid, 'SIGTERM');
  const { stdout } = await appending;
  await untilEnded(pid);
  expect(stdout).not.toBe('');
  expect(tree.read('f')).toBe(`old\n${stdout}`);
});

test('a shutdown lets the commit under way finish, starts no other, and leaves the index true', async () => {
  const tree = await mountedTree({ a: '', b: '' }, { git: true });
  const { pid } = await tree.json('status');
  const [a, b] = [await tree.agent('a', '--write', 'a'), await tree.agent('b', '--write', 'b')];
  const editor = `GIT_EDITOR='touch ../editing; until [ -e ../stopping ]; do sleep 0.01; done; sleep 0.3; echo first >'`;
  const first = a.sh(`echo 1 > a; ${editor} git commit -q a`);
  await eventually(() => existsSync(join(tree.base, 'editing')));
  const second = b.sh('echo 2 > b; git commit -qm second b');
  await eventually(async () => (await tree.json('status')).waiters.length > 0);
  process.kill(pid, 'SIGTERM');
  writeFileSync(join(tree.base, 'stopping'), '');
  succeeded(await first);
  expect((await second).code).not.toBe(0);
  await untilEnded(pid);
  const { stdout } = succeeded(await tree.sh('git log -1 --format=%s; git status --short; find .git -name "*.lock"'));
  expect(stdout).toBe('first\n M b\n');
});
