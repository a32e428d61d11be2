import { readdirSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

export const quote = (...words) => words.map((word) => `'${word.replaceAll("'", "'\\''")}'`).join(' ');

/** Gives what `probe` gives once that is truthy, or undefined if the time runs out first. */
export async function eventually(probe, ms = 30_000) {
  for (const end = Date.now() + ms; Date.now() < end; await sleep(100)) {
    const value = await probe();
    if (value) return value;
  }
}

/** A process and its descendants. */
export function family(pid) {
  try {
    const lists = readdirSync(`/proc/${pid}/task`).map((tid) => readFileSync(`/proc/${pid}/task/${tid}/children`));
    return [pid, ...(lists.join(' ').match(/\d+/g) ?? []).map(Number).flatMap(family)];
  } catch {
    return [pid];
  }
}

/** Agents start each command in a process group of its own, so no one signal reaches them all. */
export function kill(pids) {
  for (const pid of pids) {
    try {
      process.kill(pid, 'SIGKILL');
    } catch {
      // It has ended.
    }
  }
}
