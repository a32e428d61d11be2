import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { UserError } from '../common/errors.js';
import type { MountOptions, StartupReport } from '../control/launch.js';
import { requireAnswer, Unanswered } from './answering.js';
import { ask } from './control.js';
import { daemonProcess } from './daemon-process.js';
import { mountStateOf, type Tree } from './tree.js';

/** Longer than all the waits of an orderly end together. */
const SHUTDOWN_MS = 45_000;

export type Mounted = Extract<StartupReport, { pid: number }>;

/** Starts a daemon for the tree and returns when it serves. Recovers a dead mount; of two starts at once, one daemon stays. */
export async function mountTree(options: MountOptions): Promise<Mounted> {
  const { DAEMON_FLAGS, daemonEnvironment } = await import('../control/launch.js');
  const script = fileURLToPath(new URL('../daemon/main.js', import.meta.url));
  const daemon = spawn(process.execPath, [...DAEMON_FLAGS, script, JSON.stringify(options)], {
    cwd: '/',
    detached: !options.foreground,
    env: daemonEnvironment(),
    stdio: ['ignore', 'ignore', options.foreground ? 'inherit' : 'ignore', 'ipc'],
  });
  const [report] = (await Promise.race([once(daemon, 'message'), once(daemon, 'disconnect')])) as [StartupReport?];
  if (!report) throw new UserError('the daemon stopped while starting. Run `writefence doctor`');
  if ('error' in report) throw new UserError(report.error, report.exitCode);
  if (options.foreground) {
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) process.on(signal, () => daemon.kill('SIGTERM'));
    daemon.on('exit', (code) => process.exit(code ?? 1));
  } else {
    if (daemon.connected) daemon.disconnect();
    daemon.unref();
  }
  return report;
}

/** Mounts the tree unless it is served already, and moves this process's working directory onto the mount. */
export async function ensureMounted(tree: Tree): Promise<Mounted | undefined> {
  const mounted = tree.mount === 'mounted' ? undefined : await mountTree({ root: tree.root });
  process.chdir(tree.cwd);
  return mounted;
}

/** Returns when the tree is an ordinary folder again and its daemon has ended. */
export async function unmountTree(tree: Tree, force: boolean): Promise<void> {
  process.chdir('/');
  // Only a daemon can put interrupted saves back.
  if (tree.mount === 'dead') await mountTree({ root: tree.root });
  const { pid } = ask(tree.root, 'unmount', { force });
  for (const start = Date.now(); daemonProcess(pid).life !== 'ended'; await sleep(5)) {
    if (daemonProcess(pid).life === 'stopped' || Date.now() - start > SHUTDOWN_MS)
      throw new Unanswered({ root: tree.root, pid, connection: '' });
    if (Date.now() - start > 500) requireAnswer(tree.root);
  }
  // The daemon could not unmount. Trying again here gives the reason.
  if (mountStateOf(tree.root) === 'dead') (await import('../fuse/fusermount.js')).unmountFuse(tree.root);
}
