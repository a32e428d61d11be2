import { setTimeout as sleep } from 'node:timers/promises';
import { busyTree } from './busy-tree.mjs';
import { cpuTime, descriptorCount, peakMemory, untilQuiet } from './daemon.mjs';
import { interleave, median } from './rounds.mjs';

const IDLE_SECONDS = 10;
const OPERATIONS = `mkdir own/s0/batch; cd own/s0/batch
  for ((n = 0; n < 1000; n++)); do echo one > $n; read -r _ < $n; echo two > $n; echo three >> $n; done
  cd ..; rm -r batch`;

async function mountTime(workspace, root, rounds) {
  const times = [];
  for (let round = 0; round < rounds; round++) {
    await workspace.sh('writefence unmount --force "$1"', root);
    const start = performance.now();
    await workspace.mount(root);
    times.push(performance.now() - start);
  }
  return median(times);
}

export async function measureScale(workspace, { rounds, size }) {
  const trees = {
    small: await busyTree(workspace, 'small', size / 10),
    large: await busyTree(workspace, 'large', size),
  };
  const { root, pid, title } = trees.large;
  const costs = await interleave(rounds, Object.keys(trees), async (name) => {
    for (const tree of Object.values(trees)) await untilQuiet(tree.pid);
    return trees[name].shells[0].run(OPERATIONS);
  });

  await untilQuiet(pid);
  // Now and then the kernel drops files from its cache, and the daemon must take note.
  const { idle } = await interleave(rounds, ['idle'], async () => {
    const busy = cpuTime(pid);
    await sleep(IDLE_SECONDS * 1000);
    return (cpuTime(pid) - busy) / IDLE_SECONDS;
  });

  const empty = workspace.folder('empty');
  await workspace.mount(empty);
  return [
    { name: `peak memory, with ${title}`, value: peakMemory(pid), unit: 'MB', limit: 300 },
    { name: 'descriptors held', value: descriptorCount(pid), unit: '', limit: 1024 },
    { name: 'processor time when idle', value: idle, unit: 'ms/s', limit: 1 },
    { name: `5,000 small operations, with ${trees.small.title}`, value: costs.small, unit: 'ms' },
    { name: 'the same with ten times as much', value: costs.large / costs.small, unit: '×', limit: 1.2 },
    { name: '`mount` of an empty folder', value: await mountTime(workspace, empty, rounds), unit: 'ms', limit: 500 },
    { name: '`mount` of the large tree', value: await mountTime(workspace, root, rounds), unit: 'ms', limit: 500 },
  ];
}
