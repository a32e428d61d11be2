import { readFileSync } from 'node:fs';
import { addressOf, bind, checked, Errno, lastErrno } from './libc.js';

// A session's number is stored as the hard RLIMIT_LOCKS of its processes.
// Linux no longer enforces that limit, every descendant inherits it, and none can raise it.

const RLIMIT_LOCKS = 10;
export const UNSTAMPED = Number.POSITIVE_INFINITY;

const prlimit = bind<[number, number, number, number]>('int prlimit64(int, int, uintptr_t, uintptr_t)');
const memory = Buffer.allocUnsafeSlow(16);
const limits = new DataView(memory.buffer);
const address = addressOf(memory);

/** The stamp of a process or thread; `undefined` if it is gone. */
export function readStamp(tid: number): number | undefined {
  if (prlimit(tid, RLIMIT_LOCKS, 0, address) < 0)
    return lastErrno() === Errno.EPERM ? readForeignStamp(tid) : undefined;
  const high = limits.getUint32(12, true);
  return high === 0xffffffff ? UNSTAMPED : high * 2 ** 32 + limits.getUint32(8, true);
}

/** For another user's process `prlimit` needs a capability, and this file does not. */
function readForeignStamp(tid: number): number | undefined {
  try {
    const hard = /^Max file locks +\S+ +(\d+)/m.exec(readFileSync(`/proc/${tid}/limits`, 'latin1'))?.[1];
    return hard === undefined ? UNSTAMPED : Number(hard);
  } catch {
    return undefined;
  }
}

/** Stamps a process; 0 is this one. */
export function writeStamp(pid: number, stamp: number): void {
  limits.setBigUint64(0, BigInt(stamp), true);
  limits.setBigUint64(8, BigInt(stamp), true);
  checked(prlimit(pid, RLIMIT_LOCKS, address, 0));
}
