import { appendFileSync, existsSync, readFileSync, rmSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { allProcesses, ancestorsOf, isStopped, parentOf, processName, processStatus } from '../linux/processes.js';
import { readStamp } from '../linux/stamp.js';
import { isShell } from '../policy/programs.js';
import type { StoredSession } from '../sessions/session.js';

const MAX_ROUNDS = 100;

function signal(pid: number, name: NodeJS.Signals): void {
  try {
    process.kill(pid, name);
  } catch {
    // Gone, or another user's.
  }
}

/** Whether it can make no system call: stopped, ended, or waiting in the kernel with the stop pending. */
const isHalted = (pid: number): boolean => /^[TtZXD]|^$/.test(processStatus(pid)?.('State') ?? '');

function note(list: string, pids: readonly number[]): void {
  try {
    appendFileSync(list, pids.map((pid) => `${pid}\n`).join(''), { mode: 0o600 });
  } catch {
    // A full disk is no reason to leave the tree dead.
  }
}

/**
 * Runs `step` while the sessions' processes are stopped. A dead mount cannot be mounted over,
 * and between taking it away and making the new one the tree lies bare.
 * The file `list` names them meanwhile, so that the next daemon lets them go on should this one die.
 */
export async function whileFrozen<T>(sessions: readonly StoredSession[], list: string, step: () => T): Promise<T> {
  const stamps = new Set<number | undefined>(sessions.map(({ stamp }) => stamp));
  // If `run` itself stopped, the user's shell would take its terminal back.
  const seen = new Set([process.pid, process.ppid, ...sessions.map(({ starter }) => starter)]);
  // So would that of an agent which was started without it.
  const isJob = ({ starter, pid }: StoredSession): boolean =>
    starter === 0 && isShell(processName(parentOf(pid)) ?? '');
  for (const { pid } of sessions.filter(isJob)) seen.add(pid);
  const listed = existsSync(list) ? readFileSync(list, 'latin1').split('\n').map(Number) : [];
  const stopped = listed.filter((pid) => pid > 0 && stamps.has(readStamp(pid)));
  try {
    for (let round = 0; round < MAX_ROUNDS; round++) {
      const found = allProcesses().filter((pid) => !seen.has(pid) && stamps.has(readStamp(pid)));
      // Parents stop first and go on last, so that no shell sees its job stop.
      const depths = new Map(found.map((pid) => [pid, [...ancestorsOf(pid)].length]));
      found.sort((a, b) => (depths.get(a) ?? 0) - (depths.get(b) ?? 0));
      for (const pid of found) seen.add(pid);
      const running = found.filter((pid) => !isStopped(pid));
      note(list, running);
      for (const pid of running) signal(pid, 'SIGSTOP');
      stopped.push(...running);
      if (found.length === 0 && stopped.every(isHalted) && round > 0) break;
      await sleep(1);
    }
    return step();
  } finally {
    for (const pid of stopped.reverse()) signal(pid, 'SIGCONT');
    rmSync(list, { force: true });
  }
}
