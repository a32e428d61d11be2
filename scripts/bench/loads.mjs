import { setTimeout as sleep } from 'node:timers/promises';
import { serveCopies } from './filesystems.mjs';
import { geometricMean, medians, turns } from './rounds.mjs';
import { writeSampleProject } from './sample-project.mjs';
import { formatNumber, printTable } from './tables.mjs';

const TEAM = ['s1', 's2', 's3', 's4', 's5', 's6', 's7', 's8'];
const WRITE_SET = ['src/**', 'vendor/**', 'NOTES.md', 'log'];
const PAUSE_MS = 200;

const INSTALL = 'npm ci --offline --ignore-scripts';
const installed = `[ -d node_modules ] || ${INSTALL}`;

/** They run in this order, and only `timed` and `team` count. `toDisk` is a limit against the plain disk. */
export const LOADS = {
  install: { title: '`npm ci`', before: 'rm -rf node_modules', timed: INSTALL, toDisk: 1.1 },
  import: {
    title: '`node` imports',
    before: installed,
    timed: `for name in lodash-es date-fns rxjs; do node -e "import('$name')"; done`,
  },
  tsc: { title: '`tsc`', before: installed, timed: 'node_modules/.bin/tsc', toDisk: 1.1 },
  search: {
    title: '`rg`',
    before: installed,
    timed: 'for word in throttle Observable locale; do rg -uuc $word node_modules; done',
  },
  remove: { title: '`rm -rf node_modules`', before: installed, timed: 'rm -rf node_modules' },
  switch: { title: '`git switch`', timed: 'git switch -q vendored; git switch -q main' },
  codemod: { title: '`sed -i`, `git restore`', timed: 'sed -i s/import/require/ $(git ls-files src); git restore src' },
  commit: {
    title: 'ten commits',
    timed: 'for n in {1..10}; do echo "note $n" >> NOTES.md; git add -A; git commit -qm "note $n"; done',
  },
  sessions: {
    title: 'eight sessions at once',
    team: (name) =>
      `cp -r src ${name}; sed -i s/import/require/ ${name}/*.ts; grep -rc Observable ${name}; rm -r ${name}`,
  },
  append: {
    title: '5,000 `echo >>`',
    before: 'rm -f log',
    timed: 'for ((n = 0; n < 5000; n++)); do echo "line $n" >> log; done; rm log',
    isSynthetic: true,
  },
};
const REAL = Object.keys(LOADS).filter((id) => !LOADS[id].isSynthetic);

export async function measureLoads(workspace, { rounds, filesystems, loads }) {
  const template = workspace.folder('template');
  await writeSampleProject(workspace, template);
  const places = await serveCopies(workspace, template, filesystems);
  const shells = {};
  for (const name of filesystems) shells[name] = await places[name].shell('bench', WRITE_SET);

  const samples = Object.fromEntries(
    loads.map((id) => [id, Object.fromEntries(filesystems.map((name) => [name, []]))]),
  );
  const warm = new Set();
  for (const name of turns(rounds + 1, filesystems)) {
    for (const id of loads) {
      const time = await timeLoad(LOADS[id], places[name], shells[name]);
      if (warm.has(name)) samples[id][name].push(time);
    }
    warm.add(name);
    await places[name].settle();
  }

  const times = Object.fromEntries(loads.map((id) => [id, medians(samples[id])]));
  if (REAL.every((id) => times[id]))
    times.mean = Object.fromEntries(
      filesystems.map((name) => [name, geometricMean(REAL.map((id) => times[id][name]))]),
    );
  printTimes(times, filesystems);
  return filesystems.includes('writefence') ? targets(times, filesystems) : [];
}

/** The team's sessions live no longer than their load, since nobody may switch branches under them. */
async function timeLoad({ before = ':', timed, team }, place, shell) {
  await shell.run(before);
  const members = await Promise.all((team ? TEAM : []).map((name) => place.shell(name, [`${name}/**`])));
  await sleep(PAUSE_MS);
  const times = await Promise.all(team ? members.map((member, n) => member.run(team(TEAM[n]))) : [shell.run(timed)]);
  await Promise.all(members.map((member) => member.end()));
  return Math.max(...times);
}

function printTimes(times, filesystems) {
  const cell = (row, name) =>
    `${formatNumber(row[name])} ms${name !== 'disk' && row.disk ? ` (${(row[name] / row.disk).toFixed(2)}×)` : ''}`;
  printTable(
    ['Load', ...filesystems],
    Object.entries(times).map(([id, row]) => [titleOf(id), ...filesystems.map((name) => cell(row, name))]),
  );
}

function titleOf(id) {
  return LOADS[id]?.title ?? 'geometric mean of the real tools';
}

function targets(times, filesystems) {
  const rivals = filesystems.filter((name) => name !== 'disk' && name !== 'writefence');
  return Object.entries(times).flatMap(([id, row]) => {
    const [fastest] = rivals.toSorted((a, b) => row[a] - row[b]);
    return [
      [fastest, id === 'mean' ? 0.75 : 1.1],
      ['disk', LOADS[id]?.toDisk],
    ]
      .filter(([other, limit]) => row[other] && limit)
      .map(([other, limit]) => ({
        name: `${titleOf(id)}, against ${other}`,
        value: row.writefence / row[other],
        unit: '×',
        limit,
      }));
  });
}
