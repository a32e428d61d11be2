import { encodeName } from '../common/names.js';
import { Attempt } from '../common/wait.js';
import { type FolderEntry, NOW } from '../linux/files.js';
import type { SystemError } from '../linux/libc.js';
import type { Time } from '../linux/stat.js';
import {
  type Attributes,
  ENTRY_SIZE,
  type Entry,
  type HandleId,
  MAX_WRITE,
  type NodeId,
  type Reader,
  type Writer,
} from './wire.js';

/** The header of a request. `tid` is a thread id, and 0 where the kernel names nobody. */
export class Call extends Attempt {
  constructor(
    readonly node: NodeId,
    readonly uid: number,
    readonly gid: number,
    tid: number,
  ) {
    super(tid);
  }
}

export interface Opened {
  readonly handle: HandleId;
  /** A sum of `OpenFlag`s. */
  readonly flags: number;
}

export const OpenFlag = { directIo: 1, keepCache: 2, noFlush: 32 } as const;

export interface ListedEntry extends FolderEntry {
  /** That of the folder, which `ino` belongs to. */
  readonly device: number;
  /** Counts as a lookup. */
  readonly entry: Entry | undefined;
}

export interface AttributeChange {
  readonly handle: HandleId | undefined;
  readonly mode: number | undefined;
  readonly uid: number | undefined;
  readonly gid: number | undefined;
  readonly size: number | undefined;
  readonly atime: Time | undefined;
  readonly mtime: Time | undefined;
  readonly dropsSetId: boolean;
}

interface Operation<Args, Result> {
  readonly opcode: number;
  decode(request: Reader, reply: Writer): Args;
  encode(reply: Writer, result: Result, args: Args): unknown;
}

function operation<Args, Result>(
  opcode: number,
  decode: (request: Reader, reply: Writer) => Args,
  encode: (reply: Writer, result: Result, args: Args) => unknown,
): Operation<Args, Result> {
  return { opcode, decode, encode };
}

const noArgs = (): undefined => undefined;
const named = (request: Reader): { name: string } => ({ name: request.string(0) });
const handleAt = (request: Reader, at: number): HandleId => request.i64(at) as HandleId;
const syncArgs = (r: Reader): { handle: HandleId; dataOnly: boolean } => ({
  handle: handleAt(r, 0),
  dataOnly: (r.u32(8) & 1) !== 0,
});

// biome-ignore lint/suspicious/noConfusingVoidType: it stands for the result of a handler that returns nothing
const done = (_: Writer, __: void): undefined => undefined;
const entry = (reply: Writer, result: Entry): Writer => reply.entry(result);
const attributes = (reply: Writer, result: Attributes): Writer => reply.attributes(result);
const data = (reply: Writer, result: Buffer): Writer => reply.data(result);
const opened = (reply: Writer, result: Opened): Writer => reply.i64(result.handle).u32(result.flags).u32(0);
/** With a `size` of 0 the caller asks only how much there is. */
const sized = (reply: Writer, result: Buffer, { size }: { size: number }): Writer =>
  size === 0 ? reply.u32(result.length).u32(0) : reply.data(result);

function attributeChange(request: Reader): AttributeChange {
  const has = (bit: number): boolean => (request.u32(0) & (1 << bit)) !== 0;
  const time = (nowBit: number, secondsAt: number, nanosecondsAt: number): Time =>
    has(nowBit) ? NOW : { seconds: request.i64(secondsAt), nanoseconds: request.u32(nanosecondsAt) };
  return {
    handle: has(6) ? handleAt(request, 8) : undefined,
    mode: has(0) ? request.u32(68) & 0o7777 : undefined,
    uid: has(1) ? request.u32(76) : undefined,
    gid: has(2) ? request.u32(80) : undefined,
    size: has(3) ? request.i64(16) : undefined,
    atime: has(4) ? time(7, 32, 56) : undefined,
    mtime: has(5) ? time(8, 40, 60) : undefined,
    dropsSetId: has(11),
  };
}

/** The room that a name takes in the reply to `list`. */
export function listedSize(name: string): number {
  return ENTRY_SIZE + 24 + Math.ceil((name.isWellFormed() ? Buffer.byteLength(name) : encodeName(name).length) / 8) * 8;
}

function listing(reply: Writer, entries: readonly ListedEntry[]): void {
  for (const listed of entries) {
    if (listed.entry) reply.entry(listed.entry);
    else reply.zeros(ENTRY_SIZE);
    reply
      .inode(Number(listed.ino & 0xffffffffn), Number(listed.ino >> 32n), listed.device)
      .bigint(listed.next)
      .name(listed.name, listed.type >> 12);
  }
}

function filesystemStatistics(reply: Writer, statfs: Buffer): void {
  const [blockSize, counts, nameLength, fragmentSize] = [8, 16, 64, 72];
  reply.data(statfs.subarray(counts, counts + 40));
  for (const field of [blockSize, nameLength, fragmentSize]) reply.u32(statfs.readUInt32LE(field));
  reply.zeros(28);
}

/** Every request that reaches a handler. Any other is answered `ENOSYS`, and the kernel then does without it. */
export const OPERATIONS = {
  /** For a name that is not cached, and before every create. */
  lookup: operation(1, named, entry),
  getattr: operation(3, (r) => ({ handle: r.u32(0) & 1 ? handleAt(r, 8) : undefined }), attributes),
  /** chmod, chown, truncate and utimes. `O_TRUNC` comes with `open` instead. */
  setattr: operation(4, attributeChange, attributes),
  readlink: operation(5, noArgs, data),
  symlink: operation(6, (r) => ({ name: r.string(0), target: r.string(r.after(0)) }), entry),
  mknod: operation(8, (r) => ({ mode: r.u32(0), rdev: r.u32(4), umask: r.u32(8), name: r.string(16) }), entry),
  mkdir: operation(9, (r) => ({ mode: r.u32(0), umask: r.u32(4), name: r.string(8) }), entry),
  unlink: operation(10, named, done),
  rmdir: operation(11, named, done),
  /** Holds both folders locked until it is answered. */
  rename: operation(
    12,
    (r) => ({ newFolder: r.i64(0) as NodeId, flags: 0, name: r.string(8), newName: r.string(r.after(8)) }),
    done,
  ),
  renameWithFlags: operation(
    45,
    (r) => ({ newFolder: r.i64(0) as NodeId, flags: r.u32(8), name: r.string(16), newName: r.string(r.after(16)) }),
    done,
  ),
  link: operation(13, (r) => ({ source: r.i64(0) as NodeId, name: r.string(8) }), entry),
  /** The only request that holds no lock in the kernel, and so the only one that may wait for another process. */
  open: operation(14, (r) => ({ flags: r.u32(0), dropsSetId: (r.u32(4) & 1) !== 0 }), opened),
  /** For pages that are not cached, and for every read of a direct handle. `into` is the reply's own memory. */
  read: operation(
    15,
    (r, reply) => ({
      handle: handleAt(r, 0),
      offset: r.i64(8),
      size: Math.min(r.u32(16), MAX_WRITE),
      into: reply.payload,
    }),
    data,
  ),
  /** `flags` are the handle's open flags as they are now. `data` is valid only until the handler returns. */
  write: operation(
    16,
    (r) => ({
      handle: handleAt(r, 0),
      offset: r.i64(8),
      fromMapping: (r.u32(20) & 1) !== 0,
      dropsSetId: (r.u32(20) & 4) !== 0,
      flags: r.u32(32),
      data: r.data(40, r.u32(16)),
    }),
    (reply, written: number) => reply.u32(written).u32(0),
  ),
  statfs: operation(17, noArgs, filesystemStatistics),
  /** After the last `close` of a handle. Nobody waits for it, and it cannot fail. */
  release: operation(18, (r) => ({ handle: handleAt(r, 0) }), done),
  fsync: operation(20, syncArgs, done),
  setxattr: operation(
    21,
    (r) => ({ flags: r.u32(4), name: r.string(8), value: Buffer.from(r.data(r.after(8), r.u32(0))) }),
    done,
  ),
  getxattr: operation(22, (r) => ({ size: r.u32(0), name: r.string(8) }), sized),
  listxattr: operation(23, (r) => ({ size: r.u32(0) }), sized),
  removexattr: operation(24, named, done),
  /** At every `close` of a descriptor, in every process that inherited one. None is known to be the last. */
  flush: operation(25, (r) => ({ handle: handleAt(r, 0) }), done),
  fsyncFolder: operation(30, syncArgs, done),
  /** For `access` and `chdir`, unless the kernel checks permissions itself. */
  access: operation(34, (r) => ({ mask: r.u32(0) }), done),
  /** An `open` with `O_CREAT` of a name that is absent. Holds the folder locked. */
  create: operation(
    35,
    (r) => ({ flags: r.u32(0), mode: r.u32(4), umask: r.u32(8), name: r.string(16) }),
    (reply, result: { entry: Entry; opened: Opened }) => opened(reply.entry(result.entry), result.opened),
  ),
  fallocate: operation(
    43,
    (r) => ({ handle: handleAt(r, 0), offset: r.i64(8), length: r.i64(16), mode: r.u32(24) }),
    done,
  ),
  /** READDIRPLUS. There is no handle, since OPENDIR is declined to save two round trips a folder. */
  list: operation(44, (r) => ({ position: r.bigint(8), size: Math.min(r.u32(16), MAX_WRITE) }), listing),
  /** Only for `SEEK_DATA` and `SEEK_HOLE`. */
  lseek: operation(
    46,
    (r) => ({ handle: handleAt(r, 0), offset: r.i64(8), whence: r.u32(16) }),
    (reply, offset: number) => reply.i64(offset),
  ),
};

type Operations = typeof OPERATIONS;
export type OperationName = keyof Operations;
export type Args<Name extends OperationName> = ReturnType<Operations[Name]['decode']>;
export type Result<Name extends OperationName> = Parameters<Operations[Name]['encode']>[1];

/** Handlers return a result or throw a `SystemError` or a `Wait`. They never reply themselves. */
export type Handlers = {
  [Name in OperationName]: (call: Call, args: Args<Name>) => Result<Name> | Promise<Result<Name>> | Expected<Name>;
};

/** Where an error is the usual answer, it is returned: throwing would double the cost. Every `chown` asks for an attribute. */
type Expected<Name> = Name extends 'getxattr' ? SystemError : never;

export interface Filesystem extends Handlers {
  /** The device of the backing tree's root. */
  readonly device: number;
  /** The kernel drops this many of its references to a node. */
  forget(node: NodeId, count: number): void;
}
