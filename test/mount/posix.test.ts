import { createHash } from 'node:crypto';
import { mkdirSync, readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { execAsRoot } from '../support/root.js';
import { mountedTree, ScratchTree, scratchTree, succeeded } from '../support/tree.js';

const SUITE = fileURLToPath(new URL('../support/posix', import.meta.url));

const SCENARIOS = ['names', 'contents', 'attributes'].flatMap((module) =>
  Array.from(readFileSync(join(SUITE, `${module}.py`), 'utf8').matchAll(/^def scenario_(\w+)/gm), ([, name]) => ({
    module,
    name,
  })),
);

const play = (shell, module, name) =>
  shell.sh(`mkdir -p work/${name} && python3 -B '${SUITE}' ${module} ${name} work/${name}`);

async function passes(shell, module, name) {
  const result = await play(shell, module, name);
  expect(result.stderr).toBe('');
  expect(result.code).toBe(0);
}

/** Each gives something with `sh`, to run commands in the tree. */
const PLACES = {
  'a plain folder': (tree) => tree,
  'the mount, as a guest': (tree) => tree.mount().then(() => tree.guest()),
  'the mount, in a fenced session': (tree) => tree.agent('posix', '--write', 'work'),
};

describe.each(Object.entries(PLACES))('on %s', (_, enter) => {
  let tree;
  let shell;
  beforeAll(async () => {
    tree = new ScratchTree();
    shell = await enter(tree);
  });
  afterAll(async () => {
    // Node cannot remove paths deeper than PATH_MAX, which a failed scenario may leave.
    await shell?.sh('rm -rf work');
    await tree.dispose();
  });

  for (const { module, name } of SCENARIOS) test(name.replaceAll('_', ' '), () => passes(shell, module, name));

  test('a full disk', async () => {
    const small = new ScratchTree();
    const disk = join(small.base, 'disk');
    onTestFinished(async () => {
      await small.cli('unmount', '--force');
      await execAsRoot('umount', ['--lazy', disk]);
      await small.dispose();
    });
    mkdirSync(disk);
    succeeded(await execAsRoot('mount', ['-t', 'tmpfs', '-o', 'size=2m', 'small-disk', disk]));
    small.root = join(disk, 'tree');
    mkdirSync(small.root);
    await passes(await enter(small), 'small_disk', 'a_full_disk');
  });
});

test('once the tree is dropped, the daemon holds no descriptor of it', async () => {
  const tree = await mountedTree();
  const { pid } = await tree.json('mount');
  const descriptors = () =>
    readdirSync(`/proc/${pid}/fd`).flatMap((fd) => {
      try {
        return [readlinkSync(`/proc/${pid}/fd/${fd}`)];
      } catch {
        return [];
      }
    });
  const session = await tree.agent('posix', '--write', 'work');
  const before = descriptors().length;
  const quick = SCENARIOS.filter(({ name }) => !name.includes('big_folder'));
  for (const { module, name } of quick) await play(session, module, name);
  succeeded(await session.sh('rm -r work'));
  await session.end();

  const held = () => descriptors().filter((path) => path.includes('/tree/work'));
  await expect.poll(held, { timeout: 15_000 }).toEqual([]);
  // Threads and the ledger's files are opened on first use.
  expect(descriptors().length).toBeLessThan(before + 20);
});

test('a file that is partly or not at all in memory reads whole', async () => {
  const content = Array.from({ length: 700_001 }, (_, n) => `${n}\n`).join('');
  const tree = await scratchTree({ none: content, start: content, middle: content, small: 'one page\n' });
  const evict = (file, range = 'count=0') => `sync ${file}; dd if=${file} of=/dev/null iflag=nocache bs=4096 ${range}`;
  const evictions = [evict('none'), evict('small'), evict('start', 'skip=9'), evict('middle', 'count=600')];
  succeeded(await tree.sh(evictions.join('; ')));
  await tree.mount();
  const sum = createHash('sha1').update(content).digest('hex');
  for (const file of ['none', 'start', 'middle']) {
    expect(succeeded(await tree.sh(`cat ${file} | sha1sum`)).stdout, file).toContain(sum);
  }
  expect(tree.read('small')).toBe('one page\n');
});
