import { type Dirent, lstatSync, readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { isWithin } from '../common/paths.js';
import { someOf } from '../common/text.js';
import {
  descriptorsOf,
  deviceOf,
  holdFolder,
  listeningSockets,
  unlessHidden,
  watchedInodes,
  withHeld,
} from '../linux/descriptors.js';
import { isShell } from '../policy/programs.js';
import { listMounts } from './mounts.js';
import { familiarName } from './process-names.js';

// A mount or an unmount leaves other processes holding what lay at the tree's path before.

const NAMES_SHOWN = 10;
/** A watch tells only an inode's number. Watchers begin at the top, so a large tree need not be searched whole. */
const MOST_FOLDERS = 500;
const MOST_FILES = 500;

/** Each as `vite (4242)`. */
export interface Bystanders {
  /** Their working directory is in the bare tree, so a mount leaves them underneath. */
  standing: string[];
  /** They watch the tree, or stand in it and listen on a port. */
  serving: string[];
}

/** `folder` holds what lay at `root` before the change: the bare tree, or a mount, live or dead. This closes it. */
export function findBystanders(root: string, folder: number | undefined): Bystanders {
  return withHeld(folder, (fd) => search(root, fd)) ?? { standing: [], serving: [] };
}

function search(root: string, folder: number): Bystanders {
  const [device, mounts] = [deviceOf(folder), listMounts()];
  const isMount = mounts.some((mount) => mount.root === root && Number(mount.connection) === device);
  const ours = [process.pid, ...mounts.map(({ pid }) => pid)];
  const others = readdirSync('/proc')
    .map(Number)
    .filter((pid) => Number.isInteger(pid) && !ours.includes(pid));

  let inodes: Set<bigint> | undefined;
  const isOfTree = (inode: bigint): boolean => {
    if (isMount) return true;
    inodes ??= topInodes(`/proc/self/fd/${folder}/.`);
    return inodes.has(inode);
  };
  const stands = (cwd: string): boolean =>
    isWithin(readlinkSync(cwd), root) && (!isMount || withHeld(holdFolder(cwd), deviceOf) === device);

  const standing = others.filter((pid) => unlessHidden(() => stands(`/proc/${pid}/cwd`)));
  const serving = others.filter(
    (pid) => watchedInodes(pid, device).some(isOfTree) || (standing.includes(pid) && listensItself(pid, standing)),
  );
  return { standing: isMount ? [] : describe(standing), serving: describe(serving, (name) => !isShell(name)) };
}

/** A server's workers inherit its socket, and are restarted with it. */
function listensItself(pid: number, standing: readonly number[]): boolean {
  const sockets = listeningSockets(pid);
  if (sockets.length === 0) return false;
  const parent = Number(/^PPid:\t(\d+)/m.exec(readProc(pid, 'status'))?.[1]);
  const isWorker = standing.includes(parent) && !isShell(nameOf(parent));
  const inherited = isWorker ? [...descriptorsOf(parent).values()] : [];
  return sockets.some((socket) => !inherited.includes(`socket:[${socket}]`));
}

/** Of the folders and files nearest to the root. */
function topInodes(root: string): Set<bigint> {
  const [folders, files] = [[root], [] as string[]];
  const entriesOf = (folder: string): Dirent[] =>
    unlessHidden(() => readdirSync(folder, { withFileTypes: true })) ?? [];
  for (const folder of folders) {
    if (folders.length >= MOST_FOLDERS) break;
    if (/\/(?:node_modules|\.git)$/.test(folder)) continue;
    for (const entry of entriesOf(folder)) (entry.isDirectory() ? folders : files).push(`${folder}/${entry.name}`);
  }
  const paths = [...folders.slice(0, MOST_FOLDERS), ...files.slice(0, MOST_FILES)];
  return new Set(paths.flatMap((path) => unlessHidden(() => lstatSync(path, { bigint: true }).ino) ?? []));
}

const readProc = (pid: number, file: string): string =>
  unlessHidden(() => readFileSync(`/proc/${pid}/${file}`, 'utf8')) ?? '';

/** Empty once it has ended. */
const nameOf = (pid: number): string => familiarName(readProc(pid, 'cmdline').split('\0'));

function describe(pids: readonly number[], isWanted = (_name: string): boolean => true): string[] {
  return pids.flatMap((pid) => {
    const name = nameOf(pid);
    return name !== '' && name !== 'writefence' && isWanted(name) ? `${name} (${pid})` : [];
  });
}

export function warnOfStanding({ standing }: Bystanders): string[] {
  if (standing.length === 0) return [];
  const names = someOf(standing, NAMES_SHOWN);
  return [
    `these stood in the tree before the mount, and write underneath it, unguarded: ${names}. In a shell, run \`cd .\``,
  ];
}

export function warnOfServing({ serving }: Bystanders): string[] {
  if (serving.length === 0) return [];
  return [
    `restart these servers and watchers, or they may miss changes and serve old code: ${someOf(serving, NAMES_SHOWN)}`,
  ];
}
