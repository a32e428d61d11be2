import { performance } from 'node:perf_hooks';

const MAX_LAG_MS = 50;

/** How far a file's time may be from that of `now`, which can lag. The kernel's clock for files is coarse too. */
export const FILE_CLOCK_SLACK_SECONDS = MAX_LAG_MS / 1000;

let origin = performance.timeOrigin;
let comparedAt = Number.NEGATIVE_INFINITY;

/** Milliseconds since the process began. The global `performance` is a getter, which is slow. */
export const elapsedMs = (): number => performance.now();

export interface Timer {
  cancel(): void;
}

/** The fence is handed its time, so that a simulation can set it. */
export interface Clock {
  /** Unix seconds, to the microsecond. Never runs backwards within a process, so intervals keep their order. */
  now(): number;
  after(seconds: number, callback: () => void): Timer;
}

export const systemClock: Clock = {
  now,
  after(seconds, callback) {
    const timer = setTimeout(callback, Math.ceil(seconds * 1000));
    return { cancel: () => clearTimeout(timer) };
  },
};

export function sleep(clock: Clock, seconds: number): Promise<void> {
  return new Promise((resolve) => clock.after(seconds, resolve));
}

/** Settles with the promise, or after this many seconds. */
export function atMost(clock: Clock, seconds: number, promise: Promise<unknown>): Promise<void> {
  return new Promise((resolve) => {
    const timer = clock.after(seconds, resolve);
    const settle = (): void => resolve(timer.cancel());
    promise.then(settle, settle);
  });
}

function now(): number {
  const elapsed = elapsedMs();
  if (elapsed - comparedAt > 1) {
    comparedAt = elapsed;
    // The monotonic clock stands still while the machine sleeps.
    const lag = Date.now() - (origin + elapsed);
    if (lag > MAX_LAG_MS) origin += lag;
  }
  return Math.round((origin + elapsed) * 1000) / 1e6;
}
