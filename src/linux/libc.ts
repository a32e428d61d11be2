import { constants } from 'node:os';
import { getSystemErrorName } from 'node:util';
import koffi from 'koffi';

export const Errno = constants.errno;

/** A failed system call, or a request that is to fail with this errno. Cheap to throw: it has no stack. */
export class SystemError {
  constructor(readonly errno: number) {}

  toString(): string {
    return getSystemErrorName(-this.errno);
  }
}

koffi.config({ ...koffi.config(), max_async_calls: 4096 });
const libc = koffi.load(null);

/** A C function of this process, by its prototype. */
export function bind<Args extends unknown[]>(prototype: string): (...args: Args) => number {
  return libc.func(prototype);
}

/** The same, run on the thread pool. It resolves to the result, or rejects with the errno. */
export function bindAsync<Args extends unknown[]>(prototype: string): (...args: Args) => Promise<number> {
  const func = libc.func(prototype);
  return (...args) =>
    new Promise((resolve, reject) => {
      func.async(...args, (error: unknown, result: number) => {
        if (error) reject(error);
        else if (result < 0) reject(new SystemError(lastErrno()));
        else resolve(result);
      });
    });
}

export const lastErrno: () => number = koffi.errno;

/** Passes a call's result through, or throws its errno. */
export function checked(result: number): number {
  if (result < 0) throw new SystemError(lastErrno());
  return result;
}

/** Only for buffers that stay referenced and came from `allocUnsafeSlow`, which the collector never moves. */
export function addressOf(buffer: Buffer): number {
  return Number(koffi.address(buffer));
}

export interface Watch {
  close(): void;
}

/** Calls back from the event loop for as long as the descriptor is readable or broken. Makes it non-blocking. */
export function whenReadable(fd: number, callback: () => void): Watch {
  return koffi.node.poll(fd, { readable: true }, callback);
}
