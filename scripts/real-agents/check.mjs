// What main.mjs runs inside the network namespace.
import { readFileSync } from 'node:fs';
import { networkInterfaces } from 'node:os';
import { join } from 'node:path';
import { check, report } from './report.mjs';
import { choose } from './scenarios/index.mjs';
import { installation } from './scene.mjs';

if (Object.keys(networkInterfaces()).join() !== 'lo') {
  throw new Error('there is a network here. Start main.mjs instead');
}
const { agents, node, only, verbose } = JSON.parse(process.argv[2]);
Object.assign(installation, { agents, node });
report.verbose = verbose;

const runs = choose(only);
for (const agent of new Set(runs.map((run) => run.agent))) {
  const manifest = join(agents, agent.name, 'node_modules', agent.package, 'package.json');
  console.log(`${agent.package} ${JSON.parse(readFileSync(manifest, 'utf8')).version}`);
}
for (const { title, play } of runs) {
  report.title = title;
  console.log(`\n${title}`);
  await play().catch((error) => check('the scenario runs to its end', false, error.stack));
}

const { passed, failures } = report;
console.log(`\n${passed} passed, ${failures.length} failed, in ${Math.round(process.uptime())} s`);
for (const failure of failures) console.log(`  ${failure}`);
process.exit(failures.length === 0 ? 0 : 1);
