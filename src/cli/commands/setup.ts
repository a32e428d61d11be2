import { relative } from 'node:path';
import type { Command } from 'commander';
import { Exit, UserError } from '../../common/errors.js';
import { isWithin } from '../../common/paths.js';
import type { Scope } from '../../setup/agent-hooks.js';
import { runHook } from '../../setup/hook.js';
import type { Change } from '../../setup/install.js';
import { findProgram } from '../../setup/programs.js';
import { defineCommand, defineReport, folderOf, treeOf } from '../define.js';
import { report, warn } from '../output.js';

type Options = { json?: boolean; global?: boolean };

export function register(program: Command): void {
  defineReport(program, 'doctor', 'find what is missing or broken, and name the cure', 'writefence doctor').action(
    doctor,
  );

  defineReport(program, 'init', 'add a config, a note for agents, and hooks for git and each agent', 'writefence init')
    .option('--global', "add the note and the agents' hooks to this user's own settings instead")
    .action(init);

  defineReport(program, 'uninstall', 'take back what init added', 'writefence uninstall')
    .option('--global', 'take back init --global')
    .action(uninstall);

  defineCommand(
    program,
    'hook',
    'answer a Claude Code hook event on stdin',
    `echo '{"hook_event_name":"SessionStart"}' | writefence hook`,
  ).action((_options: object, command: Command) => runHook(folderOf(command)));

  defineCommand(
    program,
    'mcp',
    'serve status, why, claim and more to an agent, over stdio',
    'claude mcp add writefence -- writefence mcp',
  ).action(mcp);
}

async function doctor(options: Options, command: Command): Promise<void> {
  const { diagnose, describeDiagnosis } = await import('../../setup/doctor.js');
  const diagnosis = await diagnose(await treeOf(command));
  report(options, diagnosis, describeDiagnosis);
  if (!diagnosis.ok) process.exitCode = Exit.failure;
}

async function mcp(_options: object, command: Command): Promise<void> {
  const { serveMcp } = await import('../../mcp/server.js');
  await serveMcp(folderOf(command));
}

async function scopeOf(options: Options, command: Command): Promise<Scope> {
  if (options.global) return 'global';
  const tree = await treeOf(command);
  if (tree.mount === 'dead') throw new UserError(`the daemon of ${tree.root} is gone. Run \`writefence mount\` first`);
  return tree;
}

async function init(options: Options, command: Command): Promise<void> {
  const scope = await scopeOf(options, command);
  const { install } = await import('../../setup/install.js');
  report(options, install(scope), (changes) => describeChanges(changes, scope));
  if (!findProgram('writefence')) warn("`writefence` is not on the PATH, where agents and git's hook look for it");
}

async function uninstall(options: Options, command: Command): Promise<void> {
  const scope = await scopeOf(options, command);
  const changes = (await import('../../setup/install.js')).uninstall(scope);
  report(options, changes, () => (changes.length > 0 ? describeChanges(changes, scope) : ['Nothing to take back.']));
}

function describeChanges(changes: readonly Change[], scope: Scope): string[] {
  const shown = (path: string): string =>
    scope !== 'global' && isWithin(path, scope.root) ? relative(scope.root, path) : path;
  return changes.map(({ action, path, detail }) => `${action.padEnd(9)} ${shown(path)}: ${detail}`);
}
