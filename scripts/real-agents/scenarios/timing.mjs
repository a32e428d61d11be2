// What the hooks add to a tool call, as the model sees it. The figures are printed, not judged.
import { AGENTS } from '../agents/index.mjs';
import { check } from '../report.mjs';
import { withScene } from '../scene.mjs';

const WARM_UP = 5;
const CALLS = 41;

const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

export const timing = {
  name: 'timing',
  variants: AGENTS.map((agent) => ({ agent })),
  play({ agent }) {
    // Each is read once, because an agent may answer a second read from memory.
    const paths = Array.from({ length: WARM_UP + CALLS }, (_, n) => `files/${n}.txt`);
    const files = Object.fromEntries(paths.map((path) => [path, 'some content\n']));
    return withScene({ agent, files, init: 'none' }, (plain) =>
      withScene({ agent, files, init: 'global' }, async (hooked) => {
        const sides = [];
        for (const scene of [plain, hooked]) sides.push({ lane: await scene.start(), replies: [] });
        for (const [n, path] of paths.entries()) {
          for (const { lane, replies } of n % 2 ? sides : sides.toReversed()) replies.push(await lane.read(path));
        }
        const failed = sides.flatMap(({ replies }) => replies).filter(({ result }) => !result.includes('some content'));
        check('every read works', failed.length === 0, failed[0]);
        const [without, withHooks] = sides.map(({ replies }) => median(replies.slice(WARM_UP).map(({ ms }) => ms)));
        console.log(`       a read takes ${without.toFixed(1)} ms without the hooks, ${withHooks.toFixed(1)} ms with`);
        for (const { lane } of sides) await lane.end();
      }),
    );
  },
};
