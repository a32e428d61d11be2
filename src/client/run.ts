import { type ChildProcess, spawn } from 'node:child_process';
import { constants } from 'node:os';
import { codeOf, Exit, messageOf } from '../common/errors.js';
import { formatNotice } from '../common/notice-text.js';
import type { Notice, SessionSpec } from '../control/protocol.js';
import { ask } from './control.js';
import { isInForeground, suspendWith } from './job-control.js';
import { ensureMounted } from './lifecycle.js';
import { enterSession } from './session.js';
import { standsUnderneath, type Tree } from './tree.js';

const CANNOT_EXECUTE = 126;
const NOT_FOUND = 127;
const NOTICES_SHOWN = 5;

const FORWARDED = ['SIGINT', 'SIGQUIT', 'SIGTERM', 'SIGHUP', 'SIGUSR1', 'SIGUSR2', 'SIGALRM'] as const;

type Ending = { code: number } | { signal: NodeJS.Signals };
type Tell = (message: string) => void;

/** Runs a command as a named session, then ends this process the way the command ended. */
export async function runInSession(
  tree: Tree,
  spec: SessionSpec,
  [program, ...args]: [string, ...string[]],
  tell: Tell,
): Promise<void> {
  for (const warning of (await ensureMounted(tree))?.warnings ?? []) tell(warning);
  const name = enterSession(tree.root, spec);

  let child: ChildProcess | undefined;
  for (const signal of FORWARDED) process.on(signal, () => terminalSends(signal) || child?.kill(signal));
  const ending = await new Promise<Ending>((resolve) => {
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
    whileMounted(() => ask(tree.root, 'launched', { pid }), tell);
    suspendWith(child, pid, tree.root);
  });

  const summary = whileMounted(() => ask(tree.root, 'finish', {}), tell);
  if (summary) summarize(name, summary.notices, tell);
  if (summary && process.stderr.isTTY && isShellUnderneath(tree))
    tell('this shell stands underneath the mount, and writes unguarded. Run `cd .`');
  if ('code' in ending) process.exitCode = ending.code === 0 && summary?.lateConflict ? Exit.conflict : ending.code;
  else dieOf(ending.signal);
}

/** Only the terminal that mounted has been told. */
function isShellUnderneath({ root, mount }: Tree): boolean {
  return mount === 'mounted' && standsUnderneath(process.ppid, root);
}

/** Losing the mount must not cost the command its exit status. */
function whileMounted<Reply>(request: () => Reply, tell: Tell): Reply | undefined {
  try {
    return request();
  } catch (error) {
    tell(messageOf(error));
    return undefined;
  }
}

/** The terminal signals its whole foreground group, so forwarding Ctrl-C would deliver it twice. */
function terminalSends(signal: NodeJS.Signals): boolean {
  return (signal === 'SIGINT' || signal === 'SIGQUIT') && isInForeground();
}

function summarize(name: string, notices: readonly Notice[], tell: Tell): void {
  const notable = notices.filter((notice) => notice.kind !== 'notice');
  for (const notice of notable.slice(-NOTICES_SHOWN)) tell(formatNotice(notice));
  if (notable.length > NOTICES_SHOWN) {
    tell(`${name} has ${notable.length - NOTICES_SHOWN} earlier notices: see \`writefence why\``);
  }
}

function dieOf(signal: NodeJS.Signals): void {
  // Stands if Node ignores the signal, as it does SIGPIPE.
  process.exitCode = 128 + constants.signals[signal];
  process.removeAllListeners(signal);
  process.kill(process.pid, signal);
}
