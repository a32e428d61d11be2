import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Command } from 'commander';
import { withWorkspace } from '../lib/workspace.mjs';
import { choose } from './scenarios/index.mjs';

const CHECK = fileURLToPath(new URL('check.mjs', import.meta.url));
/** pi asks for this. */
const OLDEST_NODE = '22.19.0';

const program = new Command('node scripts/real-agents/main.mjs')
  .description('Installs five coding agents from npm, and drives them on a mount with a scripted model.')
  .option('--agents <dir>', 'install each in a folder of its name here, or use those that are there')
  .option('--node <path>', 'the Node that the agents run on', 'node')
  .option('--only <words...>', 'the agents, scenarios and variants to run', [])
  .option('--list', 'print the chosen runs, and start none')
  .option('--verbose', 'print each tool call, and what it gave the model')
  .parse();
const options = program.opts();

const runs = choose(options.only);
if (runs.length === 0) program.error(`no run fits "${options.only.join(' ')}". --list prints them all`);
if (options.list) {
  console.log(runs.map(({ title }) => title).join('\n'));
  process.exit(0);
}

const missing = ['bwrap', 'socat', 'ip', 'rg', 'script', 'tmux'].filter(
  (name) => spawnSync('sh', ['-c', 'PATH=$PATH:/usr/sbin; command -v "$0"', name]).status !== 0,
);
if (missing.length > 0) {
  program.error(`missing ${missing.join(', ')}. Run: apt-get install bubblewrap socat iproute2 ripgrep bsdutils tmux`);
}

function findNode() {
  const { stdout } = spawnSync(options.node, ['-p', 'process.versions.node + "\\n" + process.execPath']);
  const [version, path] = String(stdout).split('\n');
  if (!path) program.error(`${options.node} is no Node. Name one with --node`);
  if (version.localeCompare(OLDEST_NODE, 'en', { numeric: true }) < 0) {
    program.error(`the agents need Node ${OLDEST_NODE} or later, and ${path} is ${version}. Name one with --node`);
  }
  return path;
}

function install(agent, folder, node) {
  if (existsSync(join(folder, 'node_modules/.bin', agent.name))) return;
  mkdirSync(folder, { recursive: true });
  const manifest = { private: true, allowScripts: { [agent.package]: true } };
  if (!existsSync(join(folder, 'package.json'))) writeFileSync(join(folder, 'package.json'), JSON.stringify(manifest));
  const env = { ...process.env, PATH: `${dirname(node)}:${process.env.PATH}` };
  const args = ['install', '--no-audit', '--no-fund', agent.package];
  if (spawnSync('npm', args, { cwd: folder, env, stdio: ['ignore', 2, 2] }).status !== 0) throw new Error('npm failed');
}

const node = findNode();
process.exitCode = await withWorkspace((workspace) => {
  const agents = resolve(options.agents ?? workspace.folder('agents'));
  for (const { agent } of runs) install(agent, join(agents, agent.name), node);

  // From here on there is no network but loopback, and nothing of the user's environment.
  const namespaces = process.getuid() === 0 ? ['--net'] : ['--net', '--mount', '--map-root-user'];
  const check = [process.execPath, CHECK, JSON.stringify({ ...options, agents, node })];
  const args = [...namespaces, 'sh', '-c', 'ip link set lo up && exec "$@"', 'sh', ...check];
  return spawnSync('unshare', args, { stdio: 'inherit', env: workspace.env }).status ?? 1;
});
