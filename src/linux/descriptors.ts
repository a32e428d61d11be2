import { closeSync, openSync, readdirSync, readFileSync, readlinkSync } from 'node:fs';

// What a process holds open. Not for the serving thread, because it follows links in /proc. It needs no koffi.

const O_PATH = 0o10000000;
const MINOR_BITS = 20;
const TCP_LISTEN = '0A';

/** A process may end at any moment, or be another user's. */
export function unlessHidden<Result>(look: () => Result): Result | undefined {
  try {
    return look();
  } catch {
    return undefined;
  }
}

/** Holds on to a folder without asking its filesystem anything, so that may be a dead mount. */
export const holdFolder = (path: string): number | undefined => unlessHidden(() => openSync(path, O_PATH));

/** Closes the descriptor afterwards. */
export function withHeld<Result>(fd: number | undefined, use: (fd: number) => Result): Result | undefined {
  if (fd === undefined) return undefined;
  try {
    return use(fd);
  } finally {
    closeSync(fd);
  }
}

/** The kernel's own number for the filesystem of one of our descriptors. `stat` gives another on btrfs and overlayfs. */
export function deviceOf(fd: number): number {
  const mountId = /^mnt_id:\t(\d+)/m.exec(readFileSync(`/proc/self/fdinfo/${fd}`, 'latin1'))?.[1];
  const mounts = readFileSync('/proc/self/mountinfo', 'latin1');
  const [, major, minor] = new RegExp(`^${mountId} \\d+ (\\d+):(\\d+) `, 'm').exec(mounts) ?? [];
  return Number(major) * 2 ** MINOR_BITS + Number(minor);
}

/** Where each descriptor leads, by its number. */
export function descriptorsOf(pid: number): Map<string, string | undefined> {
  const numbers = unlessHidden(() => readdirSync(`/proc/${pid}/fd`)) ?? [];
  return new Map(numbers.map((fd) => [fd, unlessHidden(() => readlinkSync(`/proc/${pid}/fd/${fd}`))]));
}

/** The inodes on one device that the process watches with inotify. */
export function watchedInodes(pid: number, device: number): bigint[] {
  const watch = new RegExp(`^inotify wd:\\w+ ino:(\\w+) sdev:${device.toString(16)} `, 'gm');
  return [...descriptorsOf(pid)]
    .filter(([, target]) => target === 'anon_inode:inotify')
    .map(([fd]) => unlessHidden(() => readFileSync(`/proc/${pid}/fdinfo/${fd}`, 'latin1')) ?? '')
    .flatMap((info) => Array.from(info.matchAll(watch), ([, inode]) => BigInt(`0x${inode}`)));
}

/** The TCP sockets on which the process listens. */
export function listeningSockets(pid: number): string[] {
  const sockets = [...descriptorsOf(pid).values()].flatMap((target) => /^socket:\[(\d+)/.exec(target ?? '')?.[1] ?? []);
  if (sockets.length === 0) return [];
  return ['tcp', 'tcp6']
    .flatMap((table) => unlessHidden(() => readFileSync(`/proc/${pid}/net/${table}`, 'latin1').split('\n')) ?? [])
    .map((line) => line.trim().split(/ +/))
    .flatMap(([, , , state, , , , , , socket = '']) =>
      state === TCP_LISTEN && sockets.includes(socket) ? socket : [],
    );
}
