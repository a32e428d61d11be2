import { cpus, release } from 'node:os';
import { Command, InvalidArgumentError, Option } from 'commander';
import { PROJECT, withWorkspace } from '../lib/workspace.mjs';
import { measureCommands } from './commands.mjs';
import { measureCommit, measureCommitAfterSaves, measureLoop } from './commits.mjs';
import { FILESYSTEMS } from './filesystems.mjs';
import { measureHistory } from './history.mjs';
import { measureHooks } from './hooks.mjs';
import { measureIsolatedStart, measureIsolatedTests } from './isolate.mjs';
import { LOADS, measureLoads } from './loads.mjs';
import { measureMerge } from './merge.mjs';
import { measureScale } from './scale.mjs';
import { measureStalls } from './stalls.mjs';
import { measureStartup } from './startup.mjs';
import { printFigures } from './tables.mjs';

/** Each takes a workspace and the options, and gives figures. */
const PARTS = {
  loads: ['Loads', measureLoads],
  merge: ['Merging', measureMerge],
  history: ['Real edits', measureHistory],
  commit: ['Committing', measureCommit],
  saves: ['Committing after many saves', measureCommitAfterSaves],
  loop: ['A real loop', measureLoop],
  isolate: ['Starting an isolated command', measureIsolatedStart],
  isolated: ['Isolated tests', measureIsolatedTests],
  planning: ['Planning and auditing', async () => (await import('./planning.mjs')).measurePlanning()],
  startup: ['Starting a command', measureStartup],
  hooks: ["Agents' hooks", measureHooks],
  stalls: ['Slow work beside other sessions', measureStalls],
  scale: ['Scale', measureScale],
  commands: ['Every command', measureCommands],
};

/** An option that picks some of a table's keys, by commas. They keep the table's order. */
function someOf(flags, table, preset = Object.keys(table)) {
  const known = Object.keys(table);
  return new Option(flags, known.join(','))
    .argParser((text) => {
      const picked = text.split(',');
      if (!picked.every((name) => known.includes(name))) throw new InvalidArgumentError(`Choose from ${known}.`);
      return known.filter((name) => picked.includes(name));
    })
    .default(preset, preset.length === known.length ? 'all' : 'those installed');
}

function positive(text) {
  if (!(Number(text) > 0)) throw new InvalidArgumentError('It must be a number above 0.');
  return Number(text);
}

const installed = Object.keys(FILESYSTEMS).filter((name) => FILESYSTEMS[name].installed());
const program = new Command('npm run bench --')
  .description('Measures writefence against its targets, and prints Markdown.')
  .addOption(someOf('--only <parts>', PARTS))
  .addOption(someOf('--loads <loads>', LOADS))
  .addOption(someOf('--filesystems <names>', FILESYSTEMS, installed))
  .option('--rounds <count>', 'interleaved rounds, of which the median counts', positive, 5)
  .option('--size <fraction>', 'shrink the trees, to try the benchmark itself', positive, 1)
  .option('--repositories <folders...>', 'the git repositories whose history is replayed', [PROJECT])
  .option('--pairs <count>', 'how many pairs of changes to take from each, newest first', positive, 2000)
  .parse();
const options = program.opts();
const missing = options.filesystems.filter((name) => !installed.includes(name));
if (missing.length > 0) program.error(`not installed: ${missing.join(', ')}. See docs/development.md`);

const shrunk = options.size === 1 ? '' : ` **Sizes are ${options.size} of those that the targets are for.**`;
console.log(`${cpus().length} × ${cpus()[0].model}, Linux ${release()}, Node ${process.versions.node}.`);
console.log(`Medians of ${options.rounds} rounds.${shrunk}\n`);
for (const name of options.only) {
  const [title, measure] = PARTS[name];
  console.log(`## ${title}\n`);
  try {
    printFigures(await withWorkspace((workspace) => measure(workspace, options)));
  } catch (error) {
    console.error(`${name} failed: ${error.message}\n`);
    process.exitCode = 1;
  }
}
