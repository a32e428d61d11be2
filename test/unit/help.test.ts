import { Command } from 'commander';
import { expect, test } from 'vitest';
import { COMMAND_GROUPS } from '../../src/cli/groups.js';
import { HELP_SECTIONS } from '../../src/cli/help-sections.js';
import { CLI, exec } from '../support/tree.js';

const cli = (...args) => exec(process.execPath, [CLI, ...args]);

test.each(COMMAND_GROUPS)('the help of $commands has an example of each', async ({ commands, load }) => {
  const program = new Command('writefence').enablePositionalOptions();
  (await load()).register(program);
  expect(program.commands.map((command) => command.name()).sort()).toEqual([...commands].sort());
  for (const command of program.commands) {
    let help = '';
    command
      .configureOutput({
        writeOut: (text) => {
          help += text;
        },
      })
      .outputHelp();
    expect(help).toMatch(new RegExp(`\\nExample:\\n.*writefence ${command.name()}\\b`, 's'));
  }
});

test.each(['status', 'hook'])(
  '%s, which skips the parser, still has its help and rejects bad options',
  async (name) => {
    expect(await cli(name, '--help')).toMatchObject({ code: 0, stdout: expect.stringContaining('Example:') });
    expect(await cli(name, '--bogus')).toMatchObject({ code: 3, stderr: expect.stringContaining('--bogus') });
  },
);

test('a mistyped command or option gets a suggestion', async () => {
  expect(await cli('stauts')).toMatchObject({ code: 3, stderr: expect.stringContaining('Did you mean status?') });
  expect(await cli('status', '--jsno')).toMatchObject({ code: 3, stderr: expect.stringContaining('mean --json?') });
});

test('--help lists every command under one job, the first five first', async () => {
  const { stdout } = await cli('--help');
  const listed = [...stdout.matchAll(/^ {2}([a-z]+) /gm)].map(([, name]) => name);
  expect(listed.slice(0, 5)).toEqual(['init', 'mount', 'status', 'run', 'unmount']);
  expect(listed.toSorted()).toEqual([...COMMAND_GROUPS.flatMap(({ commands }) => commands), 'help'].sort());
  expect(stdout.match(/^\S.*:$/gm)).toEqual(['Options:', ...Object.keys(HELP_SECTIONS)]);
});
