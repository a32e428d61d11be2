import type { Command } from 'commander';

export const HELP_SECTIONS: Readonly<Record<string, string>> = {
  'Start here:': 'init mount status run unmount',
  'See what is going on:': 'watch why who blame log report export',
  'Test, commit and publish your own work:': 'isolate commit branch check verify',
  'Get work back:': 'diff undo history show restore gc',
  'Change who may write what:': 'grant revoke claim release overwrite attach label',
  'Run many tasks:': 'plan waves audit probe',
  'Set up:': 'doctor uninstall mcp hook',
};

/** Has `--help` list the commands by job. */
export function arrangeHelp(program: Command): void {
  const order = Object.entries(HELP_SECTIONS).flatMap(([heading, names]) =>
    names.split(' ').map((name) => ({ heading, name })),
  );
  const placeOf = (command: Command): number => order.findIndex(({ name }) => name === command.name());
  for (const command of program.commands) command.helpGroup(order[placeOf(command)]?.heading ?? '');
  (program.commands as Command[]).sort((a, b) => placeOf(a) - placeOf(b));
  program.commandsGroup('Set up:').helpCommand(true);
  program.configureHelp({ subcommandTerm: (command) => command.name() });
}
