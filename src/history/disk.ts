import { constants, lstatSync, readdirSync, readFileSync, readlinkSync, type Stats } from 'node:fs';
import { codeOf } from '../common/errors.js';
import { decodeName, nativeName } from '../common/names.js';
import { childPath } from '../common/paths.js';

/** A file, symbolic link or named pipe in memory. Where a state is `undefined`, there is no file. */
export interface FileState {
  readonly bytes: Buffer;
  /** `st_mode`, with its type bits. */
  readonly mode: number;
  /** Set for a large file that is only to be deleted. It has no `bytes`. */
  readonly isUnread?: boolean;
}

export function isFolderMode(mode: number): boolean {
  return (mode & constants.S_IFMT) === constants.S_IFDIR;
}

export function isPipeMode(mode: number): boolean {
  return (mode & constants.S_IFMT) === constants.S_IFIFO;
}

export function isLinkMode(mode: number): boolean {
  return (mode & constants.S_IFMT) === constants.S_IFLNK;
}

export function sameState(a: FileState | undefined, b: FileState | undefined): boolean {
  return a && b ? a.mode === b.mode && a.isUnread === b.isUnread && a.bytes.equals(b.bytes) : a === b;
}

/** A tree path in the form that `node:fs` takes. */
export function diskPath(root: string, path: string): string | Buffer {
  return nativeName(`${root}/${path}`);
}

export function statInTree(root: string, path: string): Stats | undefined {
  try {
    return lstatSync(diskPath(root, path), { throwIfNoEntry: false });
  } catch (error) {
    if (codeOf(error) === 'ENOTDIR') return undefined;
    throw error;
  }
}

/** What is at `path`, unless that is a folder, a socket or a device. */
export function readState(root: string, path: string): FileState | undefined {
  const stat = statInTree(root, path);
  if (stat?.isSymbolicLink()) return { bytes: readlinkSync(diskPath(root, path), 'buffer'), mode: stat.mode };
  if (stat?.isFIFO()) return { bytes: Buffer.alloc(0), mode: stat.mode };
  return stat?.isFile() ? { bytes: readFileSync(diskPath(root, path)), mode: stat.mode } : undefined;
}

export function entriesOf(root: string, folder: string): string[] {
  return readdirSync(diskPath(root, folder), 'buffer').map((name) => childPath(folder, decodeName(name)));
}

/** The path and everything below it, parents first. */
export function* walk(root: string, path: string): Generator<string> {
  const stat = statInTree(root, path);
  if (stat) yield path;
  if (stat?.isDirectory()) for (const entry of entriesOf(root, path)) yield* walk(root, entry);
}
