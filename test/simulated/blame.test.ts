import { readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Blamer } from '../../src/blame/blame.js';
import { preserveAttribution } from '../../src/blame/preserve.js';
import { LedgerReader } from '../../src/ledger/reader.js';
import { playScenario } from '../simulator/scenario.js';

const COUNT = Number(process.env.WRITEFENCE_SCENARIOS ?? 120);
const FIRST = Number(process.env.WRITEFENCE_FIRST_SEED ?? 1);

test(`in ${COUNT} scenarios blame names each entry's session, and no other once versions are gone`, {
  timeout: 60_000 + COUNT * 200,
}, async () => {
  const counts = {};
  const inspect = (seed) => (scene) => {
    const { world, oracle, files, format, pathOf } = scene;
    const ledger = new LedgerReader(world.state);
    const faultsWhen = (when) =>
      files.flatMap((file) => {
        const text = world.read(pathOf(file)) ?? '';
        if (oracle.cutShort.has(file)) return [];
        const blamer = new Blamer({ root: world.root, cwd: world.root, mount: 'dead' }, ledger);
        const lines = blamer.linesOf(pathOf(file), Buffer.from(text));
        expect(lines.map((line) => line.text).join('')).toBe(text);
        return format.parse(text).flatMap(({ name }, index) => {
          // Who puts back a line that no version shows has, for all that can be known, written it.
          if (when === 'gaps' && oracle.edits.some(({ removes }) => removes === name)) return [];
          const { author } = lines[format.hasBlocks ? index * 7 + 3 : index] as any;
          const [named, written] = [author.session ?? null, oracle.authorOf(file, name)];
          const verdict = named === written ? 'right' : named === null ? 'unknown' : 'wrong';
          if (written || named) counts[`${when} ${verdict}`] = (counts[`${when} ${verdict}`] ?? 0) + 1;
          const isFault = verdict === 'wrong' || (verdict === 'unknown' && when === 'kept' && process.env.STRICT);
          return isFault ? [`${when}: ${file}: ${name} is blamed on ${named ?? author}`] : [];
        });
      });
    const faults = faultsWhen('kept');
    const kept = readdirSync(world.state.versions);
    const blobs = kept.map((name) => Number.parseInt(name, 10));
    // A collection notes the authors first. Versions that were never kept leave gaps.
    const isCollected = seed % 2 === 0;
    if (isCollected) preserveAttribution(ledger.db, world.state, blobs, []);
    for (const name of kept) if (isCollected || world.random(3) === 0) rmSync(join(world.state.versions, name));
    faults.push(...faultsWhen(isCollected ? 'collected' : 'gaps'));
    if (faults.length && process.env.STRICT)
      console.log(
        seed,
        faults,
        [...ledger.records({ changesOnly: true })]
          .map((r) =>
            [
              r.seq,
              r.session,
              r.op,
              r.path,
              r.to,
              r.outcome,
              ...[r.before, r.after].map((c) =>
                c
                  ? `${c.blob}:${c.size}${readdirSync(world.state.versions).some((n) => parseInt(n) === c.blob) ? '' : '!'}`
                  : '-',
              ),
              r.members,
            ].join(' '),
          )
          .join('\n'),
      ); //DBG
    ledger.close();
    return faults;
  };
  const faults = [];
  for (const seed of process.env.SEEDS?.split(',').map(Number) ?? Array.from({ length: COUNT }, (_, n) => FIRST + n))
    await playScenario(seed, inspect(seed)).catch((error) => faults.push(`seed ${seed}: ${error.stack}`));
  if (process.env.WRITEFENCE_SCENARIOS)
    console.log(
      counts,
      faults.map((fault) => fault.split('\n')[0]),
    );
  expect(faults.slice(0, 1).join()).toBe('');
  for (const when of ['kept', 'collected'])
    expect(counts[`${when} unknown`] ?? 0).toBeLessThan(counts[`${when} right`] / 100);
});
