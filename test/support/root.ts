import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { exec, succeeded } from './tree.js';

/** A command line that runs as root: for the few fixtures that mount a disk or change users. */
export function asRoot(program, args): [string, string[]] {
  return process.getuid() === 0 ? [program, args] : ['sudo', ['-n', program, ...args]];
}

export function execAsRoot(program, args) {
  return exec(...asRoot(program, args));
}

/** Mounts the tree with its state on a disk of its own, and gives that disk's folder. */
export async function mountWithSmallDisk(tree, mebibytes) {
  const disk = join(tree.base, 'small');
  mkdirSync(disk);
  succeeded(await execAsRoot('mount', ['-t', 'tmpfs', '-o', `size=${mebibytes}m,mode=777`, 'tmpfs', disk]));
  onTestFinished(() => execAsRoot('umount', ['-l', disk]));
  tree.env.XDG_STATE_HOME = disk;
  await tree.mount();
  return disk;
}
