import type { Command } from 'commander';
import { Exit } from '../../common/errors.js';
import type { IsolateOptions } from '../../isolation/isolate.js';
import { defineCommand, folderOf } from '../define.js';

export function register(program: Command): void {
  defineCommand(
    program,
    'isolate <command...>',
    "run a command without others' unfinished work, and throw away what it writes",
    'writefence isolate -- npm test',
  )
    .usage('[options] -- <command...>')
    .option('--session <name>', "on this session's work, in place of your own")
    .option('--with <name>', "on that session's work too; may be repeated", addName)
    .passThroughOptions()
    .exitOverride((error) => process.exit(error.exitCode === 0 ? 0 : Exit.runFailed))
    .action(isolateCommand);
}

function addName(name: string, earlier: string[] = []): string[] {
  return [...earlier, name];
}

async function isolateCommand(argv: [string, ...string[]], options: IsolateOptions, command: Command): Promise<void> {
  await (await import('../run-isolated.js')).runIsolated(folderOf(command), options, argv);
}
