import { decodeName, encodeName, endOfString } from '../common/names.js';
import { Errno, SystemError } from '../linux/libc.js';
import type { Stat } from '../linux/stat.js';
import type { InodeNumbers } from './inode-numbers.js';

// The structures are those of linux/fuse.h, protocol 7.31 to 7.39, little-endian.

export const MAX_WRITE = 1024 * 1024;
/** The largest message either way: a full write or read, and its headers. */
export const MAX_MESSAGE = MAX_WRITE + 4096;
export const IN_HEADER = 40;
export const OUT_HEADER = 16;

export type NodeId = number & { readonly kind: 'node' };
export type HandleId = number & { readonly kind: 'handle' };
export const ROOT_ID = 1 as NodeId;

/** Reads one request. Offsets count from the end of its header; reading past its end is `EINVAL`. */
export class Reader {
  readonly bytes = Buffer.allocUnsafeSlow(MAX_MESSAGE);
  private readonly view = new DataView(this.bytes.buffer);
  length = 0;

  u32(at: number): number {
    if (IN_HEADER + at + 4 > this.length) throw new SystemError(Errno.EINVAL);
    return this.view.getUint32(IN_HEADER + at, true);
  }

  /** Signed, and exact up to 2^53. */
  i64(at: number): number {
    const high = this.u32(at + 4) | 0;
    return high === 0 ? this.u32(at) : high * 2 ** 32 + this.u32(at);
  }

  bigint(at: number): bigint {
    this.u32(at + 4);
    return this.view.getBigInt64(IN_HEADER + at, true);
  }

  /** The offset after the string that starts at `at`. */
  after(at: number): number {
    const end = endOfString(this.bytes, IN_HEADER + at, this.length);
    if (end >= this.length) throw new SystemError(Errno.EINVAL);
    return end + 1 - IN_HEADER;
  }

  string(at: number): string {
    return decodeName(this.bytes, IN_HEADER + at, IN_HEADER + this.after(at) - 1);
  }

  /** Valid only until the next request is read. */
  data(at: number, length: number): Buffer {
    if (IN_HEADER + at + length > this.length) throw new SystemError(Errno.EINVAL);
    return this.bytes.subarray(IN_HEADER + at, IN_HEADER + at + length);
  }
}

export interface Attributes {
  readonly stat: Stat;
  /** How long the kernel may cache them, in seconds. */
  readonly validFor: number;
}

/** What a name leads to. Without a `stat`, the kernel caches that there is no such name. */
export interface Entry {
  readonly node: NodeId;
  readonly stat: Stat | undefined;
  readonly nameValidFor: number;
  readonly validFor: number;
}

export const ENTRY_SIZE = 128;

/** Builds one reply. Each call appends. */
export class Writer {
  readonly bytes = Buffer.allocUnsafeSlow(MAX_MESSAGE);
  /** Where a reply's data goes. What is read straight into it is not copied again. */
  readonly payload = this.bytes.subarray(OUT_HEADER);
  private readonly view = new DataView(this.bytes.buffer);
  length = 0;

  constructor(private readonly inodes: InodeNumbers) {}

  begin(unique: number, error: number): void {
    this.length = 4;
    this.u32(error).i64(unique);
  }

  end(): void {
    this.view.setUint32(0, this.length, true);
  }

  u32(value: number): this {
    this.view.setUint32(this.length, value, true);
    this.length += 4;
    return this;
  }

  i64(value: number): this {
    return this.u32(value).u32(Math.floor(value / 2 ** 32));
  }

  bigint(value: bigint): this {
    this.view.setBigUint64(this.length, value, true);
    this.length += 8;
    return this;
  }

  inode(low: number, high: number, device: number): this {
    return this.u32(low).u32(high + this.inodes.highBitsOf(device));
  }

  zeros(count: number): this {
    const { bytes, length } = this;
    for (let at = length; at < length + count; at++) bytes[at] = 0;
    this.length += count;
    return this;
  }

  data(data: Buffer): this {
    const inPlace = data.byteOffset === this.length && data.buffer === this.bytes.buffer;
    this.length += inPlace ? data.length : data.copy(this.bytes, this.length);
    return this;
  }

  /** A name's length, `between`, and the name, padded to eight bytes. */
  name(name: string, between: number): this {
    const start = this.length + 8;
    const length = name.isWellFormed() ? this.bytes.write(name, start) : encodeName(name).copy(this.bytes, start);
    this.u32(length).u32(between).length += length;
    return this.zeros(-length & 7);
  }

  attributes({ stat, validFor }: Attributes): this {
    return this.i64(Math.floor(validFor)).u32(nanosecondsOf(validFor)).u32(0).stat(stat);
  }

  entry({ node, stat, nameValidFor, validFor }: Entry): this {
    this.i64(node).i64(0).i64(Math.floor(nameValidFor)).i64(Math.floor(validFor));
    this.u32(nanosecondsOf(nameValidFor)).u32(nanosecondsOf(validFor));
    return stat ? this.stat(stat) : this.zeros(88);
  }

  private stat(stat: Stat): this {
    const { atime, mtime, ctime } = stat;
    this.inode(stat.inoLow, stat.inoHigh, stat.device).i64(stat.size).i64(stat.blocks);
    this.i64(atime.seconds).i64(mtime.seconds).i64(ctime.seconds);
    this.u32(atime.nanoseconds).u32(mtime.nanoseconds).u32(ctime.nanoseconds);
    return this.u32(stat.mode).u32(stat.nlink).u32(stat.uid).u32(stat.gid).u32(stat.rdev).u32(stat.blockSize).u32(0);
  }
}

function nanosecondsOf(seconds: number): number {
  return (seconds % 1) * 1e9;
}
