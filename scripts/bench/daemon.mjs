import { readdirSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

/** The shortest time that shows the daemon to be at rest. */
export const REST_MS = 600;

/** The processor time of all its threads so far, in milliseconds. */
export function cpuTime(pid) {
  const nanoseconds = readdirSync(`/proc/${pid}/task`).map((thread) =>
    Number.parseInt(readFileSync(`/proc/${pid}/task/${thread}/schedstat`, 'latin1'), 10),
  );
  return nanoseconds.reduce((sum, each) => sum + each) / 1e6;
}

/** The most memory that it has ever had resident, in MB. */
export function peakMemory(pid) {
  return (Number(/^VmHWM:\s+(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, 'latin1'))[1]) * 1024) / 1e6;
}

export function descriptorCount(pid) {
  return readdirSync(`/proc/${pid}/fd`).length;
}

/** Waits out work that the daemon does after its replies, which would otherwise slow whatever is timed next. */
export async function untilQuiet(pid, window = REST_MS) {
  for (const deadline = Date.now() + 30_000; Date.now() < deadline; ) {
    const before = cpuTime(pid);
    await sleep(window);
    if (cpuTime(pid) - before < window / 20) return;
  }
}
