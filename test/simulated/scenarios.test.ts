import { expect, inject, test } from 'vitest';
import { playScenario } from '../simulator/scenario.js';

const COUNT = Number(process.env.WRITEFENCE_SCENARIOS ?? 2000);
const FIRST = Number(process.env.WRITEFENCE_FIRST_SEED ?? 1);

const SEEDS = Array.from({ length: COUNT }, (_, n) => FIRST + n).filter(
  (seed) => seed % inject('shards') === inject('shard'),
);

test(`in ${SEEDS.length} scenarios no line is lost, doubled or invented, and a restart loses no knowledge`, {
  timeout: 60_000 + COUNT * 60,
}, async () => {
  const faults = [];
  const counts = {};
  const count = (what) => {
    counts[what] = (counts[what] ?? 0) + 1;
  };
  for (const seed of SEEDS) {
    const played = await playScenario(seed).catch((error) => void faults.push(`seed ${seed}: ${error.stack ?? error}`));
    for (const { action = 'half', outcome } of played?.edits ?? []) count(`${action} ${outcome}`);
    for (const upset of played?.upsets ?? []) count(upset);
    for (const { kind } of played?.notices ?? []) count(`${kind} notice`);
  }
  if (process.env.WRITEFENCE_SCENARIOS)
    console.log(
      counts,
      faults.map((fault) => fault.split('\n')[0]),
    );
  expect(faults.slice(0, 1).join()).toBe('');
  // A fence that refused everything would pass the oracle.
  if (COUNT < 100) return;
  expect(counts).toMatchObject({ 'merged notice': expect.any(Number), killDaemon: expect.any(Number) });
  expect(counts['write done'] / (counts['write done'] + counts['write refused'])).toBeGreaterThan(0.5);
});

test('a seed fixes the order of events', async () => {
  const outline = async (seed) =>
    (await playScenario(seed)).edits.map(({ session, adds, result }) => [session, adds, result]);
  expect(await outline(7)).toEqual(await outline(7));
  expect(await outline(7)).not.toEqual(await outline(8));
});
