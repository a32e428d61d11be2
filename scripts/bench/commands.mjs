import { fileURLToPath } from 'node:url';
import { openShell } from '../lib/shell.mjs';
import { busyTree } from './busy-tree.mjs';
import { ASKER, COMMANDS, REMOUNTING, TOOL_CALLS } from './command-cases.mjs';
import { untilQuiet } from './daemon.mjs';
import { doDaysWork } from './days-work.mjs';
import { AGENT_TITLES, HOOKS_LIMIT_MS, installHooks, timeHooks } from './hooks.mjs';
import { interleave } from './rounds.mjs';
import { formatNumber, printTable } from './tables.mjs';

const MCP_CALLER = `node '${fileURLToPath(new URL('mcp-caller.mjs', import.meta.url))}'`;
const SMALL = 0.001;

async function requireEveryCase() {
  const { COMMAND_GROUPS } = await import('../../dist/cli/groups.js');
  const { TOOLS } = await import('../../dist/mcp/tools.js');
  const timed = ['mcp', ...Object.keys({ ...COMMANDS, ...REMOUNTING }).map((args) => args.split(' ')[0])];
  const untimed = [
    ...COMMAND_GROUPS.flatMap(({ commands }) => commands).filter((name) => !timed.includes(name)),
    ...Object.keys(TOOLS).flatMap((name) => (name in TOOL_CALLS ? [] : [`the MCP tool ${name}`])),
  ];
  if (untimed.length > 0) throw new Error(`command-cases.mjs has no case for ${untimed.join(', ')}`);
}

async function workedTree(workspace, name, scale) {
  const saves = Math.min(1500, Math.ceil(30_000 * scale));
  const tree = await busyTree(workspace, name, scale, (shells) => doDaysWork(shells, saves));
  return { ...tree, asker: tree.shells[ASKER], guest: await openShell(workspace, tree.root) };
}

function commandRow([args, { before = ':', after = ':', around = (command) => command, guest, ...row }]) {
  const time = async (tree) => {
    const shell = guest ? tree.guest : tree.asker;
    await shell.run(before);
    const taken = await shell.run(around(`writefence ${args}`));
    await shell.run(after);
    return taken;
  };
  return { ...row, name: `\`${args}\``, time };
}

function mcpRow(name, args, { before = ':', limit } = {}) {
  const time = async ({ asker }) => {
    await asker.run(`${before}; ${MCP_CALLER} ${args}`);
    return Number(asker.output());
  };
  return { name, limit, time };
}

/** Each has a `name`, and gives its `time` in a tree. */
function rowsOf(workspace, rounds) {
  return [
    ...Object.entries(COMMANDS).map(commandRow),
    mcpRow('`mcp`, until it answers', ''),
    ...Object.entries(TOOL_CALLS).map(([name, call]) =>
      mcpRow(`the MCP tool \`${name}\``, `${name} '${JSON.stringify(call.input)}'`, call),
    ),
    ...Object.entries(AGENT_TITLES).map(([program, title], index) => ({
      name: `the hooks of one tool call, ${title}`,
      limit: HOOKS_LIMIT_MS,
      whole: true,
      async time({ root }) {
        if (index === 0) await installHooks(workspace, root);
        return timeHooks(workspace, root, program, rounds * 5);
      },
    })),
    ...Object.entries(REMOUNTING).map(commandRow),
  ];
}

export async function measureCommands(workspace, { rounds, size }) {
  await requireEveryCase();
  const trees = {
    small: await workedTree(workspace, 'small', SMALL),
    large: await workedTree(workspace, 'large', Math.max(SMALL, size)),
  };
  await untilQuiet(trees.large.pid);
  const table = [];
  for (const { name, limit, whole, time } of rowsOf(workspace, rounds)) {
    const { small, large } = await interleave(whole ? 1 : rounds, Object.keys(trees), (tree) => time(trees[tree]));
    const target = limit === undefined ? ['', ''] : [`at most ${limit} ms`, large <= limit ? 'met' : '**missed**'];
    table.push([name, `${formatNumber(small)} ms`, `${formatNumber(large)} ms`, ...target]);
  }
  printTable(['', trees.small.title, trees.large.title, 'Target', ''], table);
  return [];
}
