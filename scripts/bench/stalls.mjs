import { existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { openShell } from '../lib/shell.mjs';
import { serveCopies } from './filesystems.mjs';
import { interleave, median } from './rounds.mjs';

const BYSTANDER = fileURLToPath(new URL('bystander.mjs', import.meta.url));

/** A pause shorter than this, in milliseconds, is no stall. The scheduler alone can cause several. */
export const STALL = 25;
/** A virtual machine may stand still for some 30 ms at a time while it gives freed memory back to its host. */
const FREEING_MS = 6000;

/** The longest that an append to the file `bystander` in `shell` took while `action` ran. */
export async function longestPause(workspace, shell, action) {
  const flag = join(workspace.base, 'bystander-runs');
  const watching = shell.run(`node '${BYSTANDER}' bystander '${flag}'`);
  while (!existsSync(flag)) await Promise.race([watching, sleep(5)]);
  try {
    await action();
  } finally {
    rmSync(flag);
  }
  await watching;
  return Number(shell.output());
}

export async function measureStalls(workspace, { rounds, size }) {
  const fill = (file, mebibytes) => `dd if=/dev/zero of=${file} bs=1M count=${Math.ceil(mebibytes * size)}`;
  const evict = (file) => `sync ${file}; dd if=${file} iflag=nocache count=0`;
  const slowWork = [
    ['an fsync of 1 GiB', fill('work/a', 1024), 'sync work/a'],
    ['a copy of 1 GiB', fill('work/a', 1024), 'cp work/a work/b'],
    ['a copy of 1 GiB that is not in memory', fill('work/a', 1024), 'cp work/a work/b', evict('work/a')],
    ['a save that keeps 60 MiB', `${fill('work/a', 60)}; echo small > work/b`, 'cat work/b > work/a'],
  ];
  const template = workspace.folder('template');
  workspace.folder('template/work');
  // These stand in the trees before the mount, and so reach the backing files.
  const below = {};
  for (const name of ['disk', 'writefence']) below[name] = await openShell(workspace, workspace.folder(name));
  const places = await serveCopies(workspace, template);
  const shells = {};
  for (const [name, place] of Object.entries(places)) {
    shells[name] = [await place.shell('slow', ['work']), await place.shell('bystander', ['bystander'])];
  }

  const figures = [];
  for (const [title, before, timed, underneath = ':'] of slowWork) {
    const durations = { disk: [], writefence: [] };
    const pauses = await interleave(rounds, Object.keys(places), async (name) => {
      const [slow, bystander] = shells[name];
      await slow.run(before);
      await below[name].run(underneath);
      const pause = await longestPause(workspace, bystander, async () => durations[name].push(await slow.run(timed)));
      await slow.run('rm work/*');
      await Promise.all([places[name].settle(), sleep(FREEING_MS)]);
      return pause;
    });
    figures.push(
      { name: `${title}, on the mount`, value: median(durations.writefence), unit: 'ms' },
      { name: "another session's longest pause meanwhile, on the disk", value: pauses.disk, unit: 'ms' },
      { name: 'the same on the mount', value: pauses.writefence, unit: 'ms', limit: pauses.disk + STALL },
    );
  }
  return figures;
}
