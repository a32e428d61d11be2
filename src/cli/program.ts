import { createRequire } from 'node:module';
import { Command, CommanderError } from 'commander';
import { Exit } from '../common/errors.js';
import { COMMAND_GROUPS } from './groups.js';

/** The groups that a command line needs: only its own where that is plain, because loading the rest takes time. */
function groupsFor(args: readonly string[]): typeof COMMAND_GROUPS {
  const name = args[0] === '-C' ? args[2] : args[0];
  const own = COMMAND_GROUPS.filter((group) => name !== undefined && group.commands.includes(name));
  return own.length > 0 ? own : COMMAND_GROUPS;
}

export async function runCli(args: readonly string[]): Promise<void> {
  const program = new Command('writefence')
    .description('Lets several coding agents share one checkout without losing work.')
    .option('-C <dir>', 'act as if started in this folder')
    .option('-V, --version', 'print the version')
    .enablePositionalOptions()
    .exitOverride();
  program.on('option:version', () => {
    const manifest = createRequire(import.meta.url)('../../package.json');
    process.stdout.write(`${manifest.version}\n`);
    throw new CommanderError(Exit.clean, 'version', '');
  });
  try {
    const groups = groupsFor(args);
    for (const group of groups) (await group.load()).register(program);
    if (groups === COMMAND_GROUPS) (await import('./help-sections.js')).arrangeHelp(program);
    await program.parseAsync(args, { from: 'user' });
  } catch (error) {
    if (!(error instanceof CommanderError)) throw error;
    process.exitCode = error.exitCode === 0 ? Exit.clean : Exit.usage;
  }
}
