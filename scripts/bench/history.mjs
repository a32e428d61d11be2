import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { withWorkspace } from '../lib/workspace.mjs';
import { changePairs } from './change-pairs.mjs';
import { FILESYSTEMS } from './filesystems.mjs';
import { formatNumber, printTable } from './tables.mjs';

const AGENT = fileURLToPath(new URL('replaying-agent.mjs', import.meta.url));
/** Longer than any read counts as part of a save. */
const THINKING_MS = 3500;

/** What the second session saves. It has read both versions, but for `glanced`, where it has read only the older. */
const KINDS = { fresh: 'both', stale: 'second', glanced: 'second' };
const OUTCOMES = ['stands', 'merged', 'merged otherwise', 'refused'];

export async function measureHistory(_, { repositories, pairs }) {
  const saves = [];
  for (const repository of repositories)
    saves.push(...(await withWorkspace((workspace) => replay(workspace, resolve(repository), pairs))));

  const count = (kind, ...outcomes) =>
    saves.filter((save) => save.kind === kind && outcomes.includes(save.outcome)).length;
  const share = (kind, ...outcomes) => (100 * count(kind, ...outcomes)) / (count(kind, ...OUTCOMES) || 1);
  printTable(
    ['Save', ...OUTCOMES],
    Object.keys(KINDS).map((kind) => [kind, ...OUTCOMES.map((outcome) => formatNumber(count(kind, outcome)))]),
  );
  return [
    { name: 'fresh saves that are merged', value: count('fresh', 'merged otherwise'), unit: '', limit: 0 },
    { name: 'fresh saves that are refused', value: share('fresh', 'refused'), unit: '%', limit: 8 },
    {
      name: 'stale saves that get through',
      value: share('stale', 'stands', 'merged otherwise'),
      unit: '%',
      limit: 0.3,
    },
    {
      name: 'stale saves after a mere glance that merge into the real next version',
      value: share('glanced', 'merged'),
      unit: '%',
    },
  ];
}

/** Every save has a file of its own, so that the sessions need pause only once. */
async function replay(workspace, repository, limit) {
  const [tree, firsts, offers] = ['tree', 'firsts', 'offers'].map((name) => workspace.folder(name));
  const saves = [];
  let taken = 0;
  for (const pair of changePairs(repository, workspace.folder('scratch'))) {
    for (const [kind, offer] of Object.entries(KINDS).filter(([, text]) => pair[text])) {
      const path = join(kind, String(taken), basename(pair.path));
      saves.push({ kind, path, offered: pair[offer], both: pair.both });
      put(join(tree, path), pair.before);
      put(join(firsts, path), pair.first);
      put(join(offers, path), pair[offer]);
    }
    if (++taken >= limit) break;
  }
  if (taken === 0) throw new Error(`${repository} has no file that was changed twice`);
  const list = join(workspace.base, 'list');
  put(list, JSON.stringify(saves.map(({ path }) => path)));
  put(join(tree, '.writefence.json'), JSON.stringify({ agents: [basename(AGENT, '.mjs')] }));
  for (const kind of Object.keys(KINDS)) mkdirSync(join(tree, kind), { recursive: true });

  const place = await FILESYSTEMS.writefence.serve(workspace, tree);
  const [first, second] = [await place.shell('first', ['**']), await place.shell('second', ['**'])];
  const read = (...kinds) => `find ${kinds.join(' ')} -type f -exec cat {} + > /dev/null`;
  await second.run(read(...Object.keys(KINDS)));
  await first.run('cp -r ../firsts/. .');
  await second.run(read('fresh', 'stale'));
  await sleep(THINKING_MS);
  await second.run(`node '${AGENT}' ../list ../offers`);

  const refused = new Set(JSON.parse(readFileSync(list, 'utf8')));
  return saves.map(({ kind, path, offered, both }) => {
    const result = readFileSync(join(tree, path));
    const merged = result.equals(both) ? 'merged' : 'merged otherwise';
    return { kind, outcome: refused.has(path) ? 'refused' : result.equals(offered) ? 'stands' : merged };
  });
}

function put(file, content) {
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, content);
}
