import { existsSync, readFileSync, readlinkSync, realpathSync, statSync } from 'node:fs';
import { dirname, isAbsolute, join, relative, resolve } from 'node:path';
import { codeOf, messageOf, usageError } from '../common/errors.js';
import { isWithin } from '../common/paths.js';
import { CONFIG_FILE, CONTROL_FOLDER } from '../control/protocol.js';
import { requireAnswer } from './answering.js';
import { abortStuckMounts } from './stuck-mounts.js';

/** `dead`: still mounted, but its daemon is gone. */
export type MountState = 'mounted' | 'dead' | 'unmounted';

export interface Tree {
  readonly root: string;
  /** The absolute folder that the user's relative paths start from. */
  readonly cwd: string;
  readonly mount: MountState;
}

export function mountStateOf(dir: string): MountState {
  try {
    // The kernel never caches this entry, so the answer comes from a live daemon.
    const control = statSync(join(dir, CONTROL_FOLDER, 'control'), { throwIfNoEntry: false });
    return control ? 'mounted' : 'unmounted';
  } catch (error) {
    return isDisconnected(error) ? 'dead' : 'unmounted';
  }
}

export function isDisconnected(error: unknown): boolean {
  return codeOf(error) === 'ENOTCONN' || codeOf(error) === 'ECONNABORTED';
}

function workingDirectory(): string {
  try {
    return process.cwd();
  } catch (error) {
    // A shell that stands in a detached mount still knows its path.
    if (process.env.PWD) return process.env.PWD;
    throw usageError(`cannot tell the working directory (${messageOf(error)}). Run \`cd .\`, or pass -C`);
  }
}

/** The real, absolute path of a folder, even where a dead mount hides it. */
export function resolveFolder(dir = '.'): string {
  const path = isAbsolute(dir) ? resolve(dir) : resolve(workingDirectory(), dir);
  abortStuckMounts(path);
  requireAnswer(path);
  try {
    const real = realpathSync.native(path);
    if (!statSync(real).isDirectory()) throw usageError(`${path} is not a folder`);
    return real;
  } catch (error) {
    if (isDisconnected(error)) return join(resolveParent(path), relative(dirname(path), path));
    if (codeOf(error) === 'ENOENT') throw usageError(`the folder ${path} does not exist`);
    throw codeOf(error) ? usageError(`cannot use the folder ${path}: ${messageOf(error)}`) : error;
  }
}

function resolveParent(path: string): string {
  return path === '/' ? path : resolveFolder(dirname(path));
}

/** The folder and those above it, nearest first. */
function foldersUp(dir: string): string[] {
  return dir === '/' ? [dir] : [dir, ...foldersUp(dirname(dir))];
}

/** The mount, live or dead, that holds `dir`. */
export function findMount(dir?: string): Tree | undefined {
  const cwd = resolveFolder(dir);
  for (const root of foldersUp(cwd)) {
    const mount = mountStateOf(root);
    // Every folder in a dead mount looks dead.
    if (mount === 'mounted' || (mount === 'dead' && kernelOptionsOf(root))) return { root, cwd, mount };
  }
  return undefined;
}

/** The kernel's options for the mount on `dir`, if one of ours is there. */
export function kernelOptionsOf(dir: string): string[] | undefined {
  const escaped = dir.replace(/[ \t\n\\]/g, (char) => `\\${char.charCodeAt(0).toString(8).padStart(3, '0')}`);
  const mounts = readFileSync('/proc/self/mounts', 'utf8').split('\n');
  return mounts
    .findLast((line) => line.includes(` ${escaped} fuse.writefence `))
    ?.split(' ')[3]
    ?.split(',');
}

/**
 * The tree that `dir` (by default the working directory) belongs to: the mount that holds it, else the nearest
 * folder that was mounted before or has a config or a repository, else `dir` itself.
 */
export async function findTree(dir?: string): Promise<Tree> {
  const mounted = findMount(dir);
  if (mounted) return mounted;
  const { stateFolderOf } = await import('../common/state-folder.js');
  const cwd = resolveFolder(dir);
  const isRoot = (folder: string): boolean =>
    [stateFolderOf(folder).ledger, join(folder, CONFIG_FILE), join(folder, '.git')].some(existsSync);
  return { root: foldersUp(cwd).find(isRoot) ?? cwd, cwd, mount: 'unmounted' };
}

/** Whether the process's working directory is in the tree, and not on its mount. */
export function standsUnderneath(pid: number, root: string): boolean {
  const cwd = `/proc/${pid}/cwd`;
  try {
    return isWithin(readlinkSync(cwd), root) && statSync(cwd).dev !== statSync(root).dev;
  } catch {
    // It has ended, or hides its working directory.
    return false;
  }
}

/** A path as the user typed it, relative to the root. */
export function treePath(tree: Tree, path: string): string {
  const inside = relative(tree.root, resolve(tree.cwd, path));
  if (inside === '..' || inside.startsWith('../')) throw usageError(`${path} is outside the tree ${tree.root}`);
  return inside;
}

export function treePaths(tree: Tree, paths: readonly string[]): string[] {
  // An unset shell variable must not stand for the whole folder.
  if (paths.includes('')) throw usageError('an empty argument names no path');
  return paths.map((path) => treePath(tree, path));
}

/** A pattern as the user typed it, relative to the root. */
export function treePattern(tree: Tree, pattern: string): string {
  const excludes = pattern.startsWith('!');
  const body = excludes ? pattern.slice(1) : pattern;
  if (body === '') throw usageError(`the pattern "${pattern}" names no path`);
  const path = treePath(tree, body) || '.';
  return (excludes ? '!' : '') + (path.startsWith('!') ? `./${path}` : path);
}
