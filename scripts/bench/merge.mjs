import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { FILESYSTEMS } from './filesystems.mjs';
import { interleave, median } from './rounds.mjs';
import { sourceLines } from './sample-tree.mjs';
import { longestPause, STALL } from './stalls.mjs';

const STYLES = {
  'in place': (from, file) => `cat ../${from} > ${file}`,
  'by rename': (from, file) => `cat ../${from} > ${file}.tmp; mv ${file}.tmp ${file}`,
};

/** Each side changes 25 lines, spread over the whole file. */
function writeVersions(folder) {
  for (const [name, changed] of Object.entries({ base: [], ours: [50], theirs: [150], both: [50, 150] })) {
    const lines = sourceLines(5000).map((line, n) => (changed.includes(n % 200) ? `// changed: ${line}` : line));
    writeFileSync(join(folder, name), lines.join(''));
  }
}

const RECORDS = "[{'id': n, 'name': f'item {n}', 'tags': ['a', 'b'], 'done': False} for n in range(4600)]";

/** A script that makes the records, changes some and saves them as JSON of 0.5 MB. It prints the time of the save. */
function dump(file, ...changed) {
  return `python3 -c "import json, time
records = ${RECORDS}
for n in [${changed}]: records[n]['name'] = f'changed {n}'
start = time.perf_counter()
with open('${file}', 'w') as file: json.dump(records, file, indent=2)
print((time.perf_counter() - start) * 1000)"`;
}

/** Python writes 8 KB at a time. Nobody else has touched the file of a `fresh` save, which therefore is not judged. */
async function measureDump({ settle }, ours, theirs, rounds) {
  const saving = { fresh: [], informed: [], stale: [] };
  let files = 0;
  const times = await interleave(rounds, Object.keys(saving), async (kind) => {
    const file = `${files++}.json`;
    await ours.run(`${dump(file)}; cat ${file}`);
    if (kind !== 'fresh') await theirs.run(`cat ${file}; ${dump(file, 1000)}`);
    if (kind === 'informed') await ours.run(`cat ${file}`);
    await settle();
    const time = await ours.run(kind === 'stale' ? dump(file, 3000) : dump(file, 1000, 3000));
    saving[kind].push(Number(ours.output()));
    await ours.run(`[[ $(grep -c changed ${file}) == 2 ]]`);
    return time;
  });
  return [
    { name: 'a script with a fresh `json.dump` of 0.5 MB', value: times.fresh, unit: 'ms' },
    { name: "one that holds another's change", value: times.informed / times.fresh, unit: '×', limit: 3 },
    { name: 'a stale one, which is merged', value: times.stale / times.fresh, unit: '×', limit: 3 },
    {
      name: 'the same from its open to its close alone',
      value: median(saving.stale) / median(saving.fresh),
      unit: '×',
      limit: 3,
    },
  ];
}

export async function measureMerge(workspace, { rounds }) {
  writeVersions(workspace.base);
  const place = await FILESYSTEMS.writefence.serve(workspace, workspace.folder('tree'));
  const write = ['*.ts*', '*.json'];
  const [ours, theirs] = [await place.shell('ours', write), await place.shell('theirs', write)];
  const bystander = await place.shell('bystander', ['bystander']);

  const figures = [];
  let files = 0;
  for (const [style, save] of Object.entries(STYLES)) {
    const pauses = { fresh: [], stale: [] };
    const times = await interleave(rounds, ['fresh', 'stale'], async (kind) => {
      const file = `${files++}.ts`;
      await theirs.run(`cat ../base > ${file}`);
      await ours.run(`cat ${file}`);
      if (kind === 'stale') await theirs.run(`cat ${file}; cat ../theirs > ${file}`);
      // A merge may finish after the writer's close, so the clock runs until the file holds both changes.
      const merged = `for _ in {1..1000}; do cmp -s ../both ${file} && exit; done; echo not merged; exit 1`;
      let time;
      const pause = await longestPause(workspace, bystander, async () => {
        time = await ours.run(`${save(kind === 'stale' ? 'ours' : 'both', file)}; ${merged}`);
      });
      pauses[kind].push(pause);
      return time;
    });
    figures.push(
      { name: `a fresh save of 5,000 lines, ${style}`, value: times.fresh, unit: 'ms' },
      { name: 'what a merge adds to it', value: times.stale - times.fresh, unit: 'ms', limit: 50 },
      { name: "another session's longest pause meanwhile", value: median(pauses.stale), unit: 'ms', limit: STALL },
    );
  }
  return [...figures, ...(await measureDump(place, ours, theirs, rounds))];
}
