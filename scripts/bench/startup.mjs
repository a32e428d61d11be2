import { join } from 'node:path';
import { PROJECT } from '../lib/workspace.mjs';
import { FILESYSTEMS } from './filesystems.mjs';
import { interleave } from './rounds.mjs';

const CLI = `node '${join(PROJECT, 'dist/cli/main.js')}'`;
const COMMANDS = {
  bare: 'node -e 0',
  '`status`': `${CLI} status`,
  '`hook`': `${CLI} hook <<< '{"hook_event_name":"PostToolUse"}'`,
};

export async function measureStartup(workspace, { rounds }) {
  const place = await FILESYSTEMS.writefence.serve(workspace, workspace.folder('tree'));
  await (await place.shell('web', ['web'])).run('mkdir web; echo unfinished > web/page');
  const shell = await place.shell('api', ['api']);
  const { bare, ...others } = await interleave(rounds * 5, Object.keys(COMMANDS), (name) => shell.run(COMMANDS[name]));
  return [
    { name: '`node -e 0`', value: bare, unit: 'ms' },
    ...Object.entries(others).map(([name, time]) => ({ name, value: time / bare, unit: '×', limit: 2 })),
  ];
}
