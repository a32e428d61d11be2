import { readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Blamer } from '../../src/blame/blame.js';
import { preserveAttribution } from '../../src/blame/preserve.js';
import { LedgerReader } from '../../src/ledger/reader.js';
import { playScenario } from '../simulator/scenario.js';

const COUNT = Number(process.env.WRITEFENCE_SCENARIOS ?? 100);
const FIRST = Number(process.env.WRITEFENCE_FIRST_SEED ?? 1);
/** In these, changes take effect out of the order of their records, or a stale save puts lines back. */
const RARE = [126, 307, 535, 539, 577, 656, 1451, 2173, 2178, 2186];
const SEEDS = new Set([...Array.from({ length: COUNT }, (_, n) => FIRST + n), ...RARE]);
const [BLOCK_LINES, NAME_LINE] = [7, 3];

/** Each entry of the scene's files, with the session that blame names and the one that the oracle does. */
function blamedEntries({ world, oracle, files, format, pathOf }, ledger) {
  const blamer = new Blamer({ root: world.root, cwd: world.root, mount: 'dead' }, ledger);
  return files
    .filter((file) => !oracle.cutShort.has(file))
    .flatMap((file) => {
      const text = world.read(pathOf(file)) ?? '';
      const lines: any = blamer.linesOf(pathOf(file), Buffer.from(text));
      return format.parse(text).map(({ name }, index) => ({
        name,
        blamed: lines[format.hasBlocks ? index * BLOCK_LINES + NAME_LINE : index].author.session ?? null,
        author: oracle.authorOf(file, name),
        wasRemoved: oracle.edits.some((edit) => edit.file === file && edit.removes === name),
        movers: oracle.edits.flatMap((edit) => (edit.kind === 'move' && edit.target === name ? edit.session : [])),
      }));
    });
}

test(`in ${SEEDS.size} scenarios blame names each entry's session, after a collection too, and no other over gaps`, {
  timeout: 60_000 + COUNT * 200,
}, async () => {
  const counts = { kept: 0, collected: 0, gaps: 0 };
  const inspect = (scene) => {
    const { state, random } = scene.world;
    const ledger = new LedgerReader(state);
    const faultsWhen = (when) =>
      blamedEntries(scene, ledger).flatMap(({ name, blamed, author, wasRemoved, movers }) => {
        if (blamed && blamed === author) counts[when]++;
        // Whoever puts a removed line in a new place has written it, as has one who brings it back out of a gap.
        const isWrittenAnew = wasRemoved && (when === 'gaps' || movers.includes(blamed));
        const isRight = blamed === author || isWrittenAnew || (when === 'gaps' && blamed === null);
        return isRight ? [] : [`${when}: ${name} is blamed on ${blamed}`];
      });
    const faults = faultsWhen('kept');
    const kept = readdirSync(state.versions);
    const isCollected = random(2) === 0;
    const blobs = kept.map((name) => Number.parseInt(name, 10));
    if (isCollected) preserveAttribution(ledger.db, state, blobs, []);
    for (const name of kept) if (isCollected || random(3) === 0) rmSync(join(state.versions, name));
    faults.push(...faultsWhen(isCollected ? 'collected' : 'gaps'));
    ledger.close();
    return faults;
  };
  const faults = [];
  for (const seed of SEEDS)
    await playScenario(seed, inspect).catch((error) => faults.push(`seed ${seed}: ${error.stack}`));
  if (process.env.WRITEFENCE_SCENARIOS)
    console.log(
      counts,
      faults.map((fault) => fault.split('\n')[0]),
    );
  expect(faults.slice(0, 1).join()).toBe('');
  expect(Math.min(...Object.values(counts))).toBeGreaterThan(0);
});
