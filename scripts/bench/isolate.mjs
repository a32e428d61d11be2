import { join } from 'node:path';
import { OTHERS_WORK, serveBoth, writeOwnProject } from './commits.mjs';
import { writeSampleTree } from './sample-tree.mjs';

const ISOLATE = '2>/dev/null writefence isolate --';

export async function measureIsolatedStart(workspace, { rounds, size }) {
  const template = workspace.folder('template');
  const files = Math.ceil(10_000 * size);
  writeSampleTree(join(template, 'src'), files, 1000);
  const time = await serveBoth(workspace, template, OTHERS_WORK);
  const { disk, writefence } = await time(rounds * 2, {
    disk: `git worktree add -q --detach ${workspace.folder('worktrees')}/$SRANDOM`,
    writefence: `echo // >> src/p0/d0/f1.ts; ${ISOLATE} true`,
  });
  const name = `\`isolate -- true\` among ${files} files, 50 of them another's unfinished work`;
  return [
    { name, value: writefence, unit: 'ms', limit: 300 },
    { name: 'against `git worktree add` on the disk', value: writefence / disk, unit: '×', limit: 0.5 },
  ];
}

export async function measureIsolatedTests(workspace, { rounds }) {
  const time = await serveBoth(workspace, await writeOwnProject(workspace), `echo '}' >> src/cli/main.ts`);
  const tests = 'npm run -s test:unit';
  const { disk, writefence } = await time(rounds, { disk: tests, writefence: `${ISOLATE} ${tests}` });
  return [
    { name: "this project's unit tests, on the disk", value: disk, unit: 'ms' },
    { name: 'the same in `isolate`, with its start', value: writefence / disk, unit: '×', limit: 1.15 },
  ];
}
