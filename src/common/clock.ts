import { performance } from 'node:perf_hooks';

const MAX_LAG_MS = 50;

/** How far a file's time may be from that of `now`, which can lag. The kernel's clock for files is coarse too. */
export const FILE_CLOCK_SLACK_SECONDS = MAX_LAG_MS / 1000;

let origin = performance.timeOrigin;
let comparedAt = Number.NEGATIVE_INFINITY;

/** Milliseconds since the process began. The global `performance` is a getter, which is slow. */
export const elapsedMs = (): number => performance.now();

/** Unix seconds, to the microsecond. Never runs backwards within a process, so intervals keep their order. */
export function now(): number {
  const elapsed = elapsedMs();
  if (elapsed - comparedAt > 1) {
    comparedAt = elapsed;
    // The monotonic clock stands still while the machine sleeps.
    const lag = Date.now() - (origin + elapsed);
    if (lag > MAX_LAG_MS) origin += lag;
  }
  return Math.round((origin + elapsed) * 1000) / 1e6;
}
