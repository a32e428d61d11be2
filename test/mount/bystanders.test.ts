import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { fstatSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { findBystanders } from '../../src/client/bystanders.js';
import { deviceOf, holdFolder, watchedInodes } from '../../src/linux/descriptors.js';
import { scratchTree, succeeded } from '../support/tree.js';

const listen = (then) => `const server = require('net').createServer().listen(0, '127.0.0.1', () => { ${then} })`;
const READY = 'console.log("ready")';
const PROGRAMS = {
  'src/deep/a.js': '',
  '../other/a.js': '',
  '../bin/watcher': `require('fs').watch(process.argv[2], () => {}); ${READY}`,
  '../bin/server': listen(READY),
  '../bin/idler': `setInterval(() => {}, 1000); ${READY}`,
  '../bin/forker': listen(`require('child_process').spawn(process.argv[2], process.argv.slice(3),
    { stdio: ['inherit', 'inherit', 'inherit', server._handle.fd] })`),
};

/** Starts one of the programs, and gives the name that it should be known by. */
async function start(tree, cwd, name, ...args) {
  const child = spawn(process.execPath, [join(tree.base, 'bin', name), ...args], { cwd, detached: true });
  onTestFinished(() => void process.kill(-child.pid, 'SIGKILL'));
  await once(child.stdout, 'data');
  return `${name} (${child.pid})`;
}

/** Gives those that must be restarted, having started some that need not. */
async function startAll(tree) {
  await start(tree, tree.base, 'server');
  await start(tree, tree.root, 'watcher', join(tree.base, 'other'));
  await start(tree, tree.root, 'idler');
  return [
    await start(tree, tree.path('src'), 'server'),
    await start(tree, '/', 'watcher', tree.path('src/deep')),
    await start(tree, '/', 'watcher', tree.path('src/deep/a.js')),
    await start(tree, tree.root, 'forker', process.execPath, join(tree.base, 'bin/idler')),
    await start(tree, tree.root, 'forker', 'bash', '-c', 'echo ready; read'),
  ].sort();
}

const toRestart = (result) =>
  /restart these servers and watchers.*: (.*)/.exec(succeeded(result).stderr)?.[1].split(', ').sort() ?? [];

test.each([[['mount']], [['run', '--', 'true']]])(
  '%j names the servers and watchers of the bare tree',
  async (args) => {
    const tree = await scratchTree(PROGRAMS);
    const expected = await startAll(tree);
    const result = await tree.cli(...args);
    expect(toRestart(result)).toEqual(expected);
    expect(result.stderr).toMatch(/write underneath it, unguarded: .*idler \(\d+\).*bash \(\d+\)/);
    expect(toRestart(await tree.cli(...args))).toEqual([]);
  },
);

test('unmount names those of the mount, and not those that stayed underneath', async () => {
  const tree = await scratchTree(PROGRAMS);
  await start(tree, tree.root, 'server');
  await start(tree, '/', 'watcher', tree.root);
  await tree.mount();
  const expected = await startAll(tree);
  expect(toRestart(await tree.cli('unmount'))).toEqual(expected);
});

test.each(['mount', 'unmount'])('%s names those of a dead mount', async (command) => {
  const tree = await scratchTree(PROGRAMS);
  await tree.mount();
  const expected = await startAll(tree);
  await tree.killDaemon();
  const result = await tree.cli(command);
  expect(toRestart(result)).toEqual(expected);
  expect(result.stderr).not.toContain('underneath');
});

test('the daemon, which watches the bare tree, is not named', async () => {
  const tree = await scratchTree({ a: '' });
  const bare = holdFolder(tree.root);
  await tree.mount();
  const { pid } = await tree.json('status');
  expect(watchedInodes(pid, deviceOf(bare))).toContain(fstatSync(bare, { bigint: true }).ino);
  expect(findBystanders(tree.root, bare)).toEqual({ standing: [], serving: [] });
});
