import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { REST_MS } from './daemon.mjs';
import { serveCopies } from './filesystems.mjs';
import { geometricMean, medians, turns } from './rounds.mjs';
import { writeSampleTree } from './sample-tree.mjs';
import { formatNumber, printTable } from './tables.mjs';

const TEAM = ['s1', 's2', 's3', 's4', 's5', 's6', 's7', 's8'];

const appends = (count, file) => `for ((n = 0; n < ${count}; n++)); do echo "line $n" >> ${file}; done`;
const unpacked = '[ -d work/src ] || tar xf ../sample.tar -C work';

/**
 * Only `timed` and `team` count. Nothing under `work` is ignored or free, so all of it is versioned.
 * A load that is over in a moment `repeats` its rounds, to steady the median.
 */
export const LOADS = {
  status: { title: 'warm `git status`', warmUp: 'git status; git status', timed: 'git status', repeats: 5 },
  grep: { title: 'warm `grep -r`', warmUp: 'grep -r needle src', timed: 'grep -r needle src' },
  tar: { title: '`tar x`', before: 'rm -rf work/src', timed: 'tar xf ../sample.tar -C work' },
  rm: { title: '`rm -r`', before: unpacked, timed: 'rm -r work/src' },
  append: { title: '5,000 `echo >>`', timed: appends(5000, 'work/log'), after: 'rm work/log' },
  dd: { title: '`dd` 256 MiB', timed: 'dd if=/dev/zero of=work/big bs=1M count=256', after: 'rm work/big' },
  sessions: {
    title: 'eight sessions at once',
    team: (name) => `
      mkdir -p team/${name}; tar xf ../sample.tar -C team/${name} --occurrence src/p0
      grep -r needle team/${name}; sed -i s/compute/derive/ team/${name}/src/p0/d1?/*
      ${appends(300, 'team/log')}; rm -r team/${name}`,
  },
};
/** `rm` removes what `tar` has just unpacked. Later, some of it would have reached the disk, which takes far longer. */
const TOGETHER = [['status'], ['grep'], ['tar', 'rm'], ['append'], ['dd'], ['sessions']];
const SIX = Object.keys(LOADS).filter((id) => !LOADS[id].team);

export async function measureLoads(workspace, { rounds, filesystems, loads, size }) {
  const template = workspace.folder('template');
  writeSampleTree(join(template, 'src'), Math.ceil(8125 * size), 6646);
  await workspace.sh('cd "$1"; mkdir work team; echo needle > src/p0/needle; tar cf ../sample.tar src', template);
  await workspace.commitAll(template);

  const places = await serveCopies(workspace, template, filesystems);
  const shells = {};
  for (const name of filesystems) shells[name] = [await places[name].shell('bench', ['src/**', 'work/**'])];
  const times = {};
  for (const ids of TOGETHER.map((group) => group.filter((id) => loads.includes(id)))) {
    const samples = Object.fromEntries(
      ids.map((id) => [id, Object.fromEntries(filesystems.map((name) => [name, []]))]),
    );
    for (const name of turns(rounds * (LOADS[ids[0]]?.repeats ?? 1), filesystems)) {
      for (const id of ids) {
        const isFirst = samples[id][name].length === 0;
        samples[id][name].push(await timeLoad(LOADS[id], places[name], shells[name], isFirst));
      }
    }
    for (const id of ids) times[id] = medians(samples[id]);
  }
  if (SIX.every((id) => times[id])) {
    times.mean = Object.fromEntries(filesystems.map((name) => [name, geometricMean(SIX.map((id) => times[id][name]))]));
  }
  printTimes(times, filesystems);
  return targets(times);
}

/** `shells` holds the place's own shell, and after it those of the team once that has been started. */
async function timeLoad({ warmUp = ':', before = ':', timed, after = ':', team }, place, shells, isFirst) {
  if (isFirst) {
    await shells[0].run(warmUp);
    for (const member of team ? TEAM : []) shells.push(await place.shell(member, [`team/${member}`, 'team/log']));
  }
  const [shell, ...members] = shells;
  await shell.run(before);
  // All rest alike, because a command that follows a pause is slower than one that follows another command.
  await Promise.all([place.settle(), sleep(REST_MS)]);
  const running = team ? members.map((member, n) => member.run(team(TEAM[n]))) : [shell.run(timed)];
  const time = Math.max(...(await Promise.all(running)));
  await shell.run(after);
  await place.settle();
  return time;
}

function printTimes(times, filesystems) {
  const cell = (row, name) =>
    `${formatNumber(row[name])} ms${name !== 'disk' && row.disk ? ` (${(row[name] / row.disk).toFixed(1)}×)` : ''}`;
  printTable(
    ['Load', ...filesystems],
    Object.entries(times).map(([id, row]) => [titleOf(id), ...filesystems.map((name) => cell(row, name))]),
  );
}

function titleOf(id) {
  return LOADS[id]?.title ?? 'geometric mean of the six';
}

function targets(times) {
  return [
    ['mean', 'bindfs', 1],
    ['mean', 'loggedfs', 0.5],
    ['mean', 'fuse-native', 0.5],
    ['status', 'disk', 1.25],
    ...Object.keys(LOADS).map((id) => [id, 'bindfs', 1.5]),
  ]
    .filter(([id, rival]) => times[id]?.writefence && times[id][rival])
    .map(([id, rival, limit]) => ({
      name: `${titleOf(id)}, against ${rival}`,
      value: times[id].writefence / times[id][rival],
      unit: '×',
      limit,
    }));
}
