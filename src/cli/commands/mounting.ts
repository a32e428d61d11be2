import { type Command, Option } from 'commander';
import { Unanswered } from '../../client/answering.js';
import { mountTree, unmountTree } from '../../client/lifecycle.js';
import { findMount, findTree, kernelOptionsOf, resolveFolder } from '../../client/tree.js';
import { Exit, messageOf, UserError } from '../../common/errors.js';
import type { MountOptions } from '../../control/launch.js';
import type { SessionSpec } from '../../control/protocol.js';
import { defineCommand, defineReport, folderOf, treeOf } from '../define.js';
import { report, warn } from '../output.js';
import { addSessionOptions, sessionSpecOf } from '../session-options.js';

type Json = { json?: boolean };
type Unmounted = { root: string; warnings: string[] };

export function register(program: Command): void {
  defineReport(program, 'mount [dir]', 'mount the fence over a tree, in place', 'writefence mount')
    .option('--foreground', 'stay attached until interrupted')
    .addOption(new Option('--mode <mode>', 'with warn, refuse nothing and record it').choices(['enforce', 'warn']))
    .option('--allow-other', 'serve other users and containers too')
    .action(mount);

  defineReport(program, 'unmount [dir]', 'make the tree an ordinary folder again', 'writefence unmount')
    .option('--force', 'unmount even while sessions live, and end a daemon that does not answer')
    .action(unmount);

  addSessionOptions(
    defineCommand(
      program,
      'run <command...>',
      'run a command as a named session, mounting first if need be',
      "writefence run --name api --write 'src/api/**' -- claude",
    ),
  )
    .usage('[options] -- <command...>')
    .passThroughOptions()
    .exitOverride((error) => process.exit(error.exitCode === 0 ? 0 : Exit.runFailed))
    .action(run);
}

/** The folder that was named, as seen from `-C`. */
function namedFolder(dir: string | undefined, command: Command): string | undefined {
  const base = folderOf(command);
  return dir === undefined || base === undefined || dir.startsWith('/') ? (dir ?? base) : `${base}/${dir}`;
}

async function mount(dir: string | undefined, options: Json & MountOptions, command: Command): Promise<void> {
  const folder = namedFolder(dir, command);
  const root = findMount(folder)?.root ?? (dir === undefined ? (await findTree(folder)).root : resolveFolder(folder));
  const { mode, allowOther, foreground } = options;
  const mounted = await mountTree({ root, mode, allowOther, foreground });
  if (mounted.alreadyMounted && mode && mode !== mounted.mode) {
    throw new UserError(`${root} is already mounted in ${mounted.mode} mode. Unmount it first`);
  }
  if (mounted.alreadyMounted && allowOther && !kernelOptionsOf(root)?.includes('allow_other')) {
    throw new UserError(`${root} is already mounted without --allow-other. Unmount it first`);
  }
  warn(`${mounted.alreadyMounted ? 'already mounted' : 'mounted'} ${root}`);
  for (const warning of mounted.warnings) warn(warning);
  report(options, { root, ...mounted }, () => []);
}

async function unmount(dir: string | undefined, options: Json & { force?: boolean }, command: Command): Promise<void> {
  const { force = false } = options;
  const unmountAt = async (folder: string | undefined): Promise<Unmounted> => {
    const tree = await findTree(folder);
    if (tree.mount === 'unmounted') throw new UserError(`${tree.root} is not mounted`);
    return { root: tree.root, warnings: await unmountTree(tree, force) };
  };
  const { root, warnings } = await unmountAt(namedFolder(dir, command)).catch(async (error) => {
    if (!force || !(error instanceof Unanswered)) throw error;
    const { mount } = error;
    await (await import('../../client/ending.js')).reviveOrKill(mount);
    return kernelOptionsOf(mount.root) ? unmountAt(mount.root) : { root: mount.root, warnings: [] };
  });
  warn(`unmounted ${root}. A shell that stands in it needs \`cd .\``);
  for (const warning of warnings) warn(warning);
  report(options, { root, warnings }, () => []);
}

async function run(argv: [string, ...string[]], options: SessionSpec, command: Command): Promise<void> {
  try {
    // It loads koffi, which `mount` should not wait for.
    const { runInSession } = await import('../../client/run.js');
    const tree = await treeOf(command);
    await runInSession(tree, sessionSpecOf(tree, options), argv, warn);
  } catch (error) {
    throw new UserError(messageOf(error), Exit.runFailed);
  }
}
