import { spawnSync } from 'node:child_process';
import { realpathSync, statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import type { Tree } from '../client/tree.js';
import { isWithin } from '../common/paths.js';

/** Folders outside the tree in which a command's writes would reach everyone: its git directory, and cargo's output. */
export function outsideFoldersOf({ root, cwd }: Tree): string[] {
  const { CARGO_TARGET_DIR } = process.env;
  // The tree may be only a part of a repository.
  const env = { ...process.env, GIT_DISCOVERY_ACROSS_FILESYSTEM: '1' };
  const isFolder = (path: string): boolean => statSync(path, { throwIfNoEntry: false })?.isDirectory() === true;
  const gitFolder = isFolder(join(root, '.git'))
    ? undefined
    : spawnSync('git', ['rev-parse', '--git-common-dir'], { cwd, env, encoding: 'utf8' }).stdout?.trim();
  return [gitFolder, CARGO_TARGET_DIR]
    .flatMap((path) => (path ? resolve(cwd, path) : []))
    .map((path) => (isFolder(path) ? realpathSync(path) : path))
    .filter((path) => !isWithin(path, root) && !isWithin(root, path));
}
