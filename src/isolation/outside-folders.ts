import { realpathSync, statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { childProcesses } from '../client/mounts.js';
import type { Tree } from '../client/tree.js';
import { isWithin } from '../common/paths.js';

/** Folders outside the tree in which a command's writes would reach everyone: its git directory, and cargo's output. */
export function outsideFoldersOf({ root, cwd }: Tree): string[] {
  const { CARGO_TARGET_DIR } = process.env;
  const isFolder = (path: string): boolean => statSync(path, { throwIfNoEntry: false })?.isDirectory() === true;
  const gitFolder = isFolder(join(root, '.git'))
    ? undefined
    : childProcesses().spawnSync('git', ['rev-parse', '--git-common-dir'], { cwd, encoding: 'utf8' }).stdout?.trim();
  return [gitFolder, CARGO_TARGET_DIR]
    .flatMap((path) => (path ? resolve(cwd, path) : []))
    .map((path) => (isFolder(path) ? realpathSync(path) : path))
    .filter((path) => !isWithin(path, root) && !isWithin(root, path));
}
