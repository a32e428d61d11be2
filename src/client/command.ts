import { type ChildProcess, spawn } from 'node:child_process';
import { constants } from 'node:os';
import { codeOf } from '../common/errors.js';
import { readProcessStat } from '../linux/process-stat.js';
import type { Tree } from './tree.js';

const CANNOT_EXECUTE = 126;
const NOT_FOUND = 127;

const FORWARDED = ['SIGINT', 'SIGQUIT', 'SIGTERM', 'SIGHUP', 'SIGUSR1', 'SIGUSR2', 'SIGALRM'] as const;

export type Ending = { code: number } | { signal: NodeJS.Signals };
export type Tell = (message: string) => void;

/** Runs a command with this process's terminal, and passes signals on to it. */
export async function runCommand(
  tree: Tree,
  [program, ...args]: readonly [string, ...string[]],
  tell: Tell,
  launched?: (pid: number) => void,
): Promise<Ending> {
  // It loads koffi, which takes as long as the rest.
  const jobs = readProcessStat('self')?.hasTerminal ? await import('./job-control.js') : undefined;
  // The terminal signals its whole foreground group, so forwarding Ctrl-C would deliver it twice.
  const terminalSends = (signal: string): boolean | undefined =>
    /^SIG(?:INT|QUIT)$/.test(signal) && jobs?.isInForeground();
  let child: ChildProcess | undefined;
  for (const signal of FORWARDED) process.on(signal, () => terminalSends(signal) || child?.kill(signal));
  return new Promise((resolve) => {
    const failed = (error: unknown): void => {
      const missing = codeOf(error) === 'ENOENT';
      tell(`${program}: ${missing ? 'command not found' : `cannot execute (${codeOf(error)})`}`);
      resolve({ code: missing ? NOT_FOUND : CANNOT_EXECUTE });
    };
    try {
      child = spawn(program, args, { stdio: 'inherit', env: { ...process.env, PWD: tree.cwd } });
    } catch (error) {
      return failed(error);
    }
    child.on('error', failed).on('exit', (code, signal) => resolve(signal ? { signal } : { code: code ?? 0 }));
    const { pid } = child;
    if (pid === undefined) return;
    launched?.(pid);
    jobs?.suspendWith(child, pid, tree.root);
  });
}

/** Has this process end the way that the command did. */
export function endLike(ending: Ending): void {
  // For a signal, the code stands if Node ignores that one, as it does SIGPIPE.
  process.exitCode = 'code' in ending ? ending.code : 128 + constants.signals[ending.signal];
  if ('code' in ending) return;
  process.removeAllListeners(ending.signal);
  process.kill(process.pid, ending.signal);
}
