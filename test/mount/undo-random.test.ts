import { createHash } from 'node:crypto';
import { lstatSync, readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { expect, test } from 'vitest';
import { seededRandom } from '../support/random.js';
import { FURNISH, randomChanges } from '../support/random-changes.js';
import { scratchTree, succeeded } from '../support/tree.js';

const FIRST_SEED = Number(process.env.WRITEFENCE_FIRST_SEED ?? 1);
const SEEDS = Array.from({ length: Number(process.env.WRITEFENCE_UNDO_SEEDS ?? 20) }, (_, n) => FIRST_SEED + n);

/** The mode and content of everything below the folder, by path. */
function entriesIn(top, { inGit = true } = {}, folder = '', entries = new Map()) {
  for (const name of readdirSync(`${top}/${folder}`)) {
    const [path, file] = [folder + name, `${top}/${folder}${name}`];
    const stat = lstatSync(file);
    const content = stat.isFile() ? readFileSync(file) : stat.isSymbolicLink() ? readlinkSync(file) : '';
    entries.set(path, `${stat.mode.toString(8)} ${createHash('sha1').update(content).digest('hex')}`);
    if (stat.isDirectory() && (inGit || name !== '.git')) entriesIn(top, { inGit }, `${path}/`, entries);
  }
  return entries;
}

const differing = (a, b) => [...new Set([...a.keys(), ...b.keys()])].filter((path) => a.get(path) !== b.get(path));
const isInCache = (path) => /(?:^|\/)(?:node_modules|\.cache)\//.test(path);

test(
  'after random changes, undo brings the tree back byte for byte, or fails and names what is missing',
  async () => {
    const tree = await scratchTree({ '.gitignore': 'out/\ndist/\nnode_modules/\n' }, { git: true });
    succeeded(await tree.sh(`mkdir ../plain ../model && cd ../model && set -e && ${FURNISH}`));
    succeeded(
      await tree.sh(`for seed in ${SEEDS.join(' ')}; do cp -a ../model $seed; cp -a ../model ../plain/$seed; done`),
    );
    const before = entriesIn(`${tree.base}/model`);
    await tree.mount();
    const faults = [];
    let whole = 0;
    for (const seed of SEEDS) {
      const script = randomChanges(seededRandom(seed), 8 + (seed % 4) * 10).join('\n');
      const fault = (what) => faults.push(`seed ${seed}: ${what}\n${script}`);
      await tree.sh(`cd ../plain/${seed}; ${script}`);
      const run = await tree.run(['--name', `s${seed}`], `cd ${seed}; exec 2>/dev/null; ${script}`);
      const [plain, mounted] = ['plain', 'tree'].map((top) =>
        entriesIn(`${tree.base}/${top}/${seed}`, { inGit: false }),
      );
      const unlike = differing(plain, mounted);
      if (run.stderr || unlike.length > 0) fault(`unlike a plain disk in ${unlike}: ${run.stderr}`);

      const { code, stdout, stderr } = await tree.cli('undo', `s${seed}`, '--json');
      const { missing = [], conflicts = [], left = [] } = JSON.parse(stdout || '{}');
      const isBelow = (names) => (path) => names.some((name) => `${seed}/${path}/`.startsWith(`${name}/`));
      const isNamed = isBelow(missing.map(({ path }) => path));
      const changed = differing(before, entriesIn(tree.path(`${seed}`)));
      const unnamed = changed.filter((path) => !isNamed(path) && !(isInCache(path) && isBelow(left)(path)));
      if (conflicts.length > 0 || unnamed.length > 0 || (code === 0) !== (missing.length === 0))
        fault(`exit ${code}, and not back: ${unnamed}\n${stderr}`);
      if (changed.length === 0) whole++;
    }
    expect(faults.slice(0, 3).join('\n\n'), `${faults.length} faults`).toBe('');
    expect(
      (await tree.ledger()).filter(({ outcome, session }) => outcome !== 'ok' || session === '(underneath)'),
    ).toEqual([]);
    expect(whole).toBeGreaterThanOrEqual(Math.floor(SEEDS.length / 3));
  },
  SEEDS.length * 30_000,
);
