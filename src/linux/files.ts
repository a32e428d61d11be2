import { constants } from 'node:fs';
import { decodeName, endOfString } from '../common/names.js';
import { nativeCName as c } from './c-string.js';
import { addressOf, bind, bindAsync, checked, Errno, lastErrno, SystemError } from './libc.js';
import { AT_EMPTY_PATH, AT_SYMLINK_NOFOLLOW, type Time } from './stat.js';

// Calls on a name take the descriptor of its folder and one path component, and follow no symbolic link.
// Every failure throws a `SystemError`.

export const { O_RDONLY, O_WRONLY, O_RDWR, O_CREAT, O_EXCL, O_TRUNC, O_APPEND } = constants;
export const { O_DIRECTORY, O_NOFOLLOW, O_NONBLOCK, O_SYNC, O_DSYNC } = constants;
export const O_ACCMODE = 3;
export const O_PATH = 0o10000000;
export const O_CLOEXEC = 0o2000000;
export const AT_FDCWD = -100;
export const RENAME_NOREPLACE = 1;
export const RENAME_EXCHANGE = 2;
export const NOW: Time = { seconds: 0, nanoseconds: 2 ** 30 - 1 };
export const UNCHANGED: Time = { seconds: 0, nanoseconds: 2 ** 30 - 2 };
const AT_REMOVEDIR = 0x200;
const RWF_NOWAIT = 0x8;
const RWF_APPEND = 0x10;
const LOCK_EX_NB = 2 | 4;

type Name = string | Buffer;
type N = number;

const libc = {
  openat: bind<[N, Name, N, N]>('int openat(int, const char *, int, uint)'),
  close: bind<[N]>('int close(int)'),
  read: bind<[N, Buffer, N]>('long read(int, void *, size_t)'),
  write: bind<[N, Buffer, N]>('long write(int, void *, size_t)'),
  pread: bind<[N, Buffer, N, N]>('long pread(int, void *, size_t, int64_t)'),
  pwrite: bind<[N, Buffer, N, N]>('long pwrite(int, void *, size_t, int64_t)'),
  preadv2: bind<[N, Buffer, N, N, N]>('long preadv2(int, void *, int, int64_t, int)'),
  pwritev2: bind<[N, Buffer, N, N, N]>('long pwritev2(int, void *, int, int64_t, int)'),
  lseek: bind<[N, N | bigint, N]>('int64_t lseek(int, int64_t, int)'),
  ftruncate: bind<[N, N]>('int ftruncate(int, int64_t)'),
  posixFallocate: bind<[N, N, N]>('int posix_fallocate(int, int64_t, int64_t)'),
  fallocate: bind<[N, N, N, N]>('int fallocate(int, int, int64_t, int64_t)'),
  mkdirat: bind<[N, Name, N]>('int mkdirat(int, const char *, uint)'),
  mknodat: bind<[N, Name, N, N]>('int mknodat(int, const char *, uint, uint64_t)'),
  symlinkat: bind<[Name, N, Name]>('int symlinkat(const char *, int, const char *)'),
  linkat: bind<[N, Name, N, Name, N]>('int linkat(int, const char *, int, const char *, int)'),
  unlinkat: bind<[N, Name, N]>('int unlinkat(int, const char *, int)'),
  renameat2: bind<[N, Name, N, Name, N]>('int renameat2(int, const char *, int, const char *, uint)'),
  readlinkat: bind<[N, Name, Buffer, N]>('long readlinkat(int, const char *, void *, size_t)'),
  chmod: bind<[Name, N]>('int chmod(const char *, uint)'),
  fchmod: bind<[N, N]>('int fchmod(int, uint)'),
  fchownat: bind<[N, Name, N, N, N]>('int fchownat(int, const char *, int, int, int)'),
  utimensat: bind<[N, Name, Buffer, N]>('int utimensat(int, const char *, void *, int)'),
  faccessat: bind<[N, Name, N, N]>('int faccessat(int, const char *, int, int)'),
  getdents: bind<[N, Buffer, N]>('long getdents64(int, void *, size_t)'),
  fstatfs: bind<[N, Buffer]>('int fstatfs(int, void *)'),
  flock: bind<[N, N]>('int flock(int, int)'),
  getxattr: bind<[Name, Name, Buffer, N]>('long getxattr(const char *, const char *, void *, size_t)'),
  fgetxattr: bind<[N, Name, Buffer, N]>('long fgetxattr(int, const char *, void *, size_t)'),
  listxattr: bind<[Name, Buffer, N]>('long listxattr(const char *, void *, size_t)'),
  setxattr: bind<[Name, Name, Buffer, N, N]>('int setxattr(const char *, const char *, void *, size_t, int)'),
  removexattr: bind<[Name, Name]>('int removexattr(const char *, const char *)'),
};

export const closeAsync = bindAsync<[N]>('int close(int)');
export const fsyncAsync = bindAsync<[N]>('int fsync(int)');
export const fdatasyncAsync = bindAsync<[N]>('int fdatasync(int)');
export const truncateAsync = bindAsync<[N, N]>('int ftruncate(int, int64_t)');
export const readAtAsync = bindAsync<[N, Buffer, N, N]>('long pread(int, void *, size_t, int64_t)');
export const writeAsync = bindAsync<[N, Buffer, N]>('long write(int, void *, size_t)');

/** These return -1 and leave the errno, for loops in which failure is the common case. */
export const { read: tryRead, write: tryWrite } = libc;

/** A path that leads to exactly the open file, wherever it is by now. */
export const pathOfDescriptor = (fd: N): string => `/proc/self/fd/${fd}`;

export function openAt(folder: N, name: string, flags: N, mode = 0): N {
  return checked(libc.openat(folder, c(name), flags | O_NOFOLLOW | O_CLOEXEC, mode));
}

export function reopen(fd: N, flags: N): N {
  return checked(libc.openat(AT_FDCWD, pathOfDescriptor(fd), flags | O_CLOEXEC, 0));
}

export function close(fd: N): void {
  libc.close(fd);
}

/** Runs `use` on the descriptor, then closes it. */
export function using<T>(fd: N, use: (fd: N) => T): T {
  try {
    return use(fd);
  } finally {
    close(fd);
  }
}

/** Fills as much of the buffer as the file has, and returns that length. */
export function readAt(fd: N, into: Buffer, offset: N, length = into.length): N {
  return checked(libc.pread(fd, into, length, offset));
}

export function readStart(fd: N, length: N): Buffer {
  const bytes = Buffer.allocUnsafe(length);
  return bytes.subarray(0, readAt(fd, bytes, 0));
}

/** May write less than all, as when the disk fills up. */
export function writeAt(fd: N, data: Buffer, offset: N, length = data.length): N {
  return checked(libc.pwrite(fd, data, length, offset));
}

export function writeAllAt(fd: N, data: Buffer, offset: N): void {
  for (let done = 0; done < data.length; ) done += writeAt(fd, done === 0 ? data : data.subarray(done), offset + done);
}

const scratch = Buffer.allocUnsafeSlow(64 * 1024);
const view = new DataView(scratch.buffer);

function put64(at: N, value: N): void {
  view.setUint32(at, value, true);
  view.setInt32(at + 4, Math.floor(value / 2 ** 32), true);
}

function vectorOf(data: Buffer, length: N): Buffer {
  put64(0, addressOf(data));
  put64(8, length);
  return scratch;
}

/** One `O_APPEND` write on a descriptor that was opened without that flag. Writes nothing where the system lacks that. */
export function writeAtEnd(fd: N, data: Buffer): N {
  const written = libc.pwritev2(fd, vectorOf(data, data.length), 1, 0, RWF_APPEND);
  return written < 0 && (lastErrno() === Errno.ENOSYS || lastErrno() === Errno.EOPNOTSUPP) ? 0 : checked(written);
}

/** As `readAt`, but stops where it would wait for the disk. A filesystem that cannot tell is read as usual. */
export function readCachedAt(fd: N, into: Buffer, offset: N, length: N): N {
  const read = libc.preadv2(fd, vectorOf(into, length), 1, offset, RWF_NOWAIT);
  if (read >= 0) return read;
  return lastErrno() === Errno.EAGAIN ? 0 : readAt(fd, into, offset, length);
}

export const seek = (fd: N, offset: N | bigint, whence: N): N => checked(libc.lseek(fd, offset, whence));
export const truncate = (fd: N, size: N): N => checked(libc.ftruncate(fd, size));
export const allocate = (fd: N, mode: N, offset: N, length: N): N => checked(libc.fallocate(fd, mode, offset, length));

/** Claims disk space for the file, on any filesystem. */
export function reserve(fd: N, length: N): void {
  const errno = libc.posixFallocate(fd, 0, length);
  if (errno !== 0) throw new SystemError(errno);
}

export const makeFolder = (folder: N, name: string, mode: N): N => checked(libc.mkdirat(folder, c(name), mode));
export const removeFolder = (folder: N, name: string): N => checked(libc.unlinkat(folder, c(name), AT_REMOVEDIR));
export const unlink = (folder: N, name: string): N => checked(libc.unlinkat(folder, c(name), 0));

export function makeNode(folder: N, name: string, mode: N, rdev: N): void {
  checked(libc.mknodat(folder, c(name), mode, rdev));
}

export function makeSymlink(folder: N, name: string, target: string): void {
  checked(libc.symlinkat(c(target), folder, c(name)));
}

export function link(folder: N, name: string, newFolder: N, newName: string): void {
  checked(libc.linkat(folder, c(name), newFolder, c(newName), 0));
}

export function rename(folder: N, name: string, newFolder: N, newName: string, flags = 0): void {
  checked(libc.renameat2(folder, c(name), newFolder, c(newName), flags));
}

export function readLink(folder: N, name: string): Buffer {
  return Buffer.from(scratch.subarray(0, checked(libc.readlinkat(folder, c(name), scratch, scratch.length))));
}

// These take a descriptor of the file itself, which may be an `O_PATH` one.

export function changeMode(fd: N, mode: N): void {
  if (libc.fchmod(fd, mode) < 0) checked(lastErrno() === Errno.EBADF ? libc.chmod(pathOfDescriptor(fd), mode) : -1);
}

/** -1 leaves an id as it is. */
export function changeOwner(fd: N, uid: N, gid: N): void {
  checked(libc.fchownat(fd, '', uid | 0, gid | 0, AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW));
}

export function changeTimes(fd: N, atime: Time, mtime: Time): void {
  put64(0, atime.seconds);
  put64(8, atime.nanoseconds);
  put64(16, mtime.seconds);
  put64(24, mtime.nanoseconds);
  checked(libc.utimensat(fd, '', scratch, AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW));
}

export const checkAccess = (fd: N, mask: N): N => checked(libc.faccessat(AT_FDCWD, pathOfDescriptor(fd), mask, 0));

/** `undefined` if the file has no such attribute. The result is valid until the next call here. */
export function getXattr(fd: N, name: string): Buffer | undefined {
  // The kernel allocates and clears as much as it is offered, and most files have no attributes.
  const get = (size: N): N => {
    const length = libc.fgetxattr(fd, c(name), scratch, size);
    return length < 0 && lastErrno() === Errno.EBADF
      ? libc.getxattr(pathOfDescriptor(fd), c(name), scratch, size)
      : length;
  };
  if (get(0) < 0 && lastErrno() === Errno.ENODATA) return undefined;
  return scratch.subarray(0, checked(get(scratch.length)));
}

/** The result is valid until the next call here. */
export function listXattrs(fd: N): Buffer {
  return scratch.subarray(0, checked(libc.listxattr(pathOfDescriptor(fd), scratch, scratch.length)));
}

export function setXattr(fd: N, name: string, value: Buffer, flags: N): void {
  checked(libc.setxattr(pathOfDescriptor(fd), c(name), value, value.length, flags));
}

export const removeXattr = (fd: N, name: string): N => checked(libc.removexattr(pathOfDescriptor(fd), c(name)));

/** A `struct statfs`. */
export function statFilesystem(fd: N): Buffer {
  const result = Buffer.alloc(120);
  checked(libc.fstatfs(fd, result));
  return result;
}

/** Takes an exclusive `flock`, unless someone else has one. */
export function tryLock(fd: N): boolean {
  if (libc.flock(fd, LOCK_EX_NB) === 0) return true;
  if (lastErrno() === Errno.EWOULDBLOCK) return false;
  throw new SystemError(lastErrno());
}

export interface FolderEntry {
  readonly name: string;
  readonly ino: bigint;
  /** Where a listing goes on after this entry. */
  readonly next: bigint;
  /** The type bits of `st_mode`, or 0 where the filesystem does not tell. */
  readonly type: number;
}

const END_OF_HASHED_FOLDER = 2n ** 63n - 1n;

/** The entries from `position` on that fit in `bytes`, `.` and `..` too. None means the end. */
export function readFolder(fd: N, position: bigint, bytes = scratch.length): FolderEntry[] {
  // If its end is the first thing read through a descriptor, ext4 then finds the folder empty from the start too.
  if (position === END_OF_HASHED_FOLDER) return [];
  seek(fd, position, 0);
  const length = checked(libc.getdents(fd, scratch, Math.min(bytes, scratch.length)));
  const entries: FolderEntry[] = [];
  for (let at = 0; at < length; at += view.getUint16(at + 16, true)) {
    entries.push({
      name: decodeName(scratch, at + 19, endOfString(scratch, at + 19)),
      ino: view.getBigUint64(at, true),
      next: view.getBigInt64(at + 8, true),
      type: view.getUint8(at + 18) << 12,
    });
  }
  return entries;
}

export const isDotEntry = (name: string): boolean => name === '.' || name === '..';
