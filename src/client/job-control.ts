import type { ChildProcess } from 'node:child_process';
import { isStopped } from '../linux/processes.js';
import { foregroundGroup, giveTerminalTo, groupOf } from '../linux/terminal.js';
import { answers } from './answering.js';
import { listMounts } from './mounts.js';
import { mountStateOf } from './tree.js';

/** A recovery has the sessions stopped for far less than this. */
const RECOVERY_MS = 5000;

export function isInForeground(): boolean {
  return foregroundGroup() === groupOf(0);
}

function isServed(root: string): boolean {
  return listMounts().some((mount) => mount.root === root && answers(mount)) && mountStateOf(root) === 'mounted';
}

/** A command that suspends only itself would hang the terminal, because the shell is waiting for this process. */
export function suspendWith(child: ChildProcess, pid: number, root: string): void {
  let suspended = false;
  const follow = (): void => {
    const group = groupOf(pid);
    const foreground = foregroundGroup();
    if (suspended || !isStopped(pid) || (foreground !== group && foreground !== groupOf(0))) return;
    suspended = true;
    process.once('SIGCONT', () => {
      suspended = false;
      // An interactive shell has a group of its own.
      if (foreground === group && isInForeground()) giveTerminalTo(group);
      child.kill('SIGCONT');
    });
    process.kill(process.pid, 'SIGTSTP');
  };
  const look = (): void => {
    if (!isStopped(pid)) return;
    // A mount answers only once its recovery has let the sessions go on.
    if (isServed(root)) follow();
    else setTimeout(follow, RECOVERY_MS).unref();
  };
  process.on('SIGCHLD', look);
  look();
}
