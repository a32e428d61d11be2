import { defineConfig } from 'vitest/config';

const SCENARIOS = 'test/simulated/scenarios.test.ts';
const SHARDS = 2;
const timeout = 60_000 * Number(process.env.WRITEFENCE_SLOWNESS ?? 1);
const timeouts = { testTimeout: timeout, hookTimeout: timeout };

export default defineConfig({
  test: {
    // Tests on a mount spend most of their time waiting for other processes.
    maxWorkers: 3,
    projects: [
      // The scenarios keep a core busy, so they are split, and run before the rest.
      ...Array.from({ length: SHARDS }, (_, shard) => ({
        test: { ...timeouts, name: `scenarios ${shard + 1}`, include: [SCENARIOS], provide: { shard, shards: SHARDS } },
      })),
      {
        test: {
          ...timeouts,
          name: 'tests',
          include: ['test/**/*.test.ts'],
          exclude: [SCENARIOS],
          sequence: { groupOrder: 1 },
        },
      },
    ],
  },
});
