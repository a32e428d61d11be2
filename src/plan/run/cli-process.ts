import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync, readdirSync } from 'node:fs';
import { constants } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { type ProcessStat, readProcessStat } from '../../linux/process-stat.js';

const CLI = fileURLToPath(new URL('../../cli/main.js', import.meta.url));
const GRACE_MS = 5000;

export interface CliCall {
  cwd: string;
  log: string;
  env?: NodeJS.ProcessEnv | undefined;
  /** Asks it and all that it started to end, and kills them after a grace period. */
  stop?: AbortSignal | undefined;
  /** Cuts the grace period short. */
  kill?: AbortSignal | undefined;
}

/** Runs writefence itself with its output in a log, and gives its exit code as a shell would. */
export async function runCli(args: readonly string[], { cwd, log, env, stop, kill }: CliCall): Promise<number> {
  const fd = openSync(log, 'a');
  try {
    // In a process group of its own, so that Ctrl-C reaches it only through us.
    const child = spawn(process.execPath, [CLI, ...args], { cwd, env, detached: true, stdio: ['ignore', fd, fd] });
    let stopping: Promise<void> | undefined;
    const onStop = (): void => {
      if (child.pid !== undefined) stopping = endFamily(child.pid, kill);
    };
    stop?.addEventListener('abort', onStop);
    const [code, signal] = (await once(child, 'exit')) as [number | null, NodeJS.Signals];
    stop?.removeEventListener('abort', onStop);
    await stopping;
    return code ?? 128 + constants.signals[signal];
  } finally {
    closeSync(fd);
  }
}

/** Agents start their shell commands with `setsid`, so signalling the process group would leave those running. */
async function endFamily(leader: number, hurry: AbortSignal | undefined): Promise<void> {
  const family = new Family(leader);
  // `run` passes the signal on to its command, which must not get it twice.
  for (const { pid, parent } of family.living()) if (parent !== leader) signalProcess(pid, 'SIGTERM');
  const deadline = Date.now() + GRACE_MS;
  for (let living = family.living(); living.length > 0; living = family.living()) {
    if (Date.now() > deadline || hurry?.aborted) for (const { pid } of living) signalProcess(pid, 'SIGKILL');
    if (Date.now() > deadline + GRACE_MS) return;
    await sleep(50);
  }
}

function signalProcess(pid: number, signal: NodeJS.Signals): void {
  try {
    process.kill(pid, signal);
  } catch {
    // It has ended, or runs as another user.
  }
}

interface Process extends ProcessStat {
  pid: number;
}

/** A session leader's descendants. Their POSIX sessions are remembered, so that they are known once orphaned. */
class Family {
  private readonly sessions: Set<number>;

  constructor(leader: number) {
    this.sessions = new Set([leader]);
  }

  living(): Process[] {
    const all = readdirSync('/proc').flatMap((name) => (/^\d+$/.test(name) ? (processOf(Number(name)) ?? []) : []));
    const members = new Map<number, Process>();
    for (let size = -1; size !== members.size; ) {
      size = members.size;
      for (const each of all) {
        if (!this.sessions.has(each.sessionId) && !members.has(each.parent)) continue;
        members.set(each.pid, each);
        this.sessions.add(each.sessionId);
      }
    }
    return [...members.values()];
  }
}

function processOf(pid: number): Process | undefined {
  const stat = readProcessStat(pid);
  return stat && !stat.isZombie ? { pid, ...stat } : undefined;
}
