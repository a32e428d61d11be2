import { constants } from 'node:fs';
import { nativeCName } from './c-string.js';
import { bind, checked, Errno, lastErrno, SystemError } from './libc.js';

export const { S_IFMT, S_IFREG, S_IFDIR, S_IFLNK } = constants;
export const AT_SYMLINK_NOFOLLOW = 0x100;
export const AT_EMPTY_PATH = 0x1000;
const AT_NO_AUTOMOUNT = 0x800;
const STATX_BASIC_STATS = 0x7ff;
const STATX_BTIME = 0x800;

export const isFile = (mode: number): boolean => (mode & S_IFMT) === S_IFREG;
export const isFolder = (mode: number): boolean => (mode & S_IFMT) === S_IFDIR;
export const isFifo = (mode: number): boolean => (mode & S_IFMT) === constants.S_IFIFO;
export const isSymlink = (mode: number): boolean => (mode & S_IFMT) === S_IFLNK;

export interface Time {
  readonly seconds: number;
  readonly nanoseconds: number;
}

export interface Stat {
  readonly inoLow: number;
  readonly inoHigh: number;
  readonly device: number;
  readonly mode: number;
  readonly nlink: number;
  readonly uid: number;
  readonly gid: number;
  /** In the kernel's 32-bit encoding. */
  readonly rdev: number;
  readonly size: number;
  readonly blocks: number;
  readonly blockSize: number;
  readonly atime: Time;
  readonly mtime: Time;
  readonly ctime: Time;
}

/** Enough of a time to tell that it has changed. A small integer takes no memory of its own. */
export const digestOf = ({ seconds, nanoseconds }: Time): number =>
  (Math.imul(seconds, 1_000_000_007) + nanoseconds) | 0;

export const stampOf = ({ mtime }: Stat): number => digestOf(mtime);

const statx = bind<[number, string | Buffer, number, number, Buffer]>(
  'int statx(int, const char *, int, uint, void *)',
);
/** A `struct statx`. */
const raw = Buffer.allocUnsafeSlow(256);
const view = new DataView(raw.buffer);
const FLAGS = AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH | AT_NO_AUTOMOUNT;

const u32 = (at: number): number => view.getUint32(at, true);
const i64 = (at: number): number => (u32(at + 4) === 0 ? u32(at) : view.getInt32(at + 4, true) * 2 ** 32 + u32(at));
const time = (at: number): Time => ({ seconds: i64(at), nanoseconds: u32(at + 8) });
const deviceNumber = (major: number, minor: number): number =>
  ((minor & 0xff) | (major << 8) | ((minor & ~0xff) << 12)) >>> 0;

function decodeStatx(): Stat {
  return {
    inoLow: u32(32),
    inoHigh: u32(36),
    device: deviceNumber(u32(136), u32(140)),
    mode: view.getUint16(28, true),
    nlink: u32(16),
    uid: u32(20),
    gid: u32(24),
    rdev: deviceNumber(u32(128), u32(132)),
    size: i64(40),
    blocks: i64(48),
    blockSize: u32(4),
    atime: time(64),
    mtime: time(112),
    ctime: time(96),
  };
}

/** The entry itself, never what a link points to; `undefined` if there is none. */
export function statAt(folder: number, name: string): Stat | undefined {
  if (statx(folder, nativeCName(name), FLAGS, STATX_BASIC_STATS, raw) === 0) return decodeStatx();
  const errno = lastErrno();
  if (errno === Errno.ENOENT) return undefined;
  throw new SystemError(errno);
}

/** When the file was made, in Unix seconds, if its filesystem says. */
export function birthOf(fd: number): number | undefined {
  checked(statx(fd, '', FLAGS, STATX_BTIME, raw));
  return u32(0) & STATX_BTIME ? i64(80) + u32(88) / 1e9 : undefined;
}

export function statOf(fd: number): Stat {
  checked(statx(fd, '', FLAGS, STATX_BASIC_STATS, raw));
  return decodeStatx();
}
