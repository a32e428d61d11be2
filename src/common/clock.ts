import { uptime } from 'node:os';
import { performance } from 'node:perf_hooks';

const MAX_LAG_MS = 50;

/** How far a file's time may be from that of `now`, which can lag. The kernel's clock for files is coarse too. */
export const FILE_CLOCK_SLACK_SECONDS = MAX_LAG_MS / 1000;

let origin = performance.timeOrigin;
let skewMs = 0;
let comparedAt = Number.NEGATIVE_INFINITY;
const bootedAt = origin + performance.now() - uptime() * 1000;

/** Milliseconds since the process began. The global `performance` is a getter, which is slow. */
export const elapsedMs = (): number => performance.now();

export interface Timer {
  cancel(): void;
}

/** The fence is handed its time, so that a simulation can set it. */
export interface Clock {
  /** Unix seconds, to the microsecond. It runs on steadily when the machine's clock is set, so waits keep their length. */
  now(): number;
  /** How far the machine's clock has been set since. A time that users see has this added. */
  skew(): number;
  after(seconds: number, callback: () => void): Timer;
}

export const systemClock: Clock = {
  now,
  skew: () => skewMs / 1000,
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
    if (Math.abs(Date.now() - (origin + elapsed + skewMs)) > MAX_LAG_MS) catchUp();
  }
  return Math.round((origin + elapsed) * 1000) / 1e6;
}

/** The monotonic clock stands still while the machine sleeps, and its uptime does not. The rest is the clock being set. */
function catchUp(): void {
  const slept = bootedAt + uptime() * 1000 - (origin + elapsedMs());
  if (slept > MAX_LAG_MS) origin += slept;
  const skew = Math.round(Date.now() - (origin + elapsedMs()));
  skewMs = Math.abs(skew) > MAX_LAG_MS / 2 ? skew : 0;
}
