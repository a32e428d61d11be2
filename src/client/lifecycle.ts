import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { UserError } from '../common/errors.js';
import type { MountOptions, StartupReport } from '../control/launch.js';
import { holdFolder } from '../linux/descriptors.js';
import { requireAnswer, Unanswered } from './answering.js';
import { ask } from './control.js';
import { daemonProcess } from './daemon-process.js';
import { isIsolated, notMounted } from './mounts.js';
import { mountStateOf, type Tree } from './tree.js';

/** Longer than all the waits of an orderly end together. */
const SHUTDOWN_MS = 45_000;

export type Mounted = Extract<StartupReport, { pid: number }>;

/** Starts a daemon for the tree and returns when it serves. Recovers a dead mount; of two starts at once, one daemon stays. */
export async function mountTree(options: MountOptions): Promise<Mounted> {
  if (isIsolated(options.root)) throw new UserError(notMounted(options.root));
  const { DAEMON_FLAGS, daemonEnvironment } = await import('../control/launch.js');
  const script = fileURLToPath(new URL('../daemon/main.js', import.meta.url));
  const covered = holdFolder(options.root);
  const daemon = spawn(process.execPath, [...DAEMON_FLAGS, script, JSON.stringify(options)], {
    cwd: '/',
    detached: !options.foreground,
    env: daemonEnvironment(),
    stdio: ['ignore', 'ignore', options.foreground ? 'inherit' : 'ignore', 'ipc'],
  });
  const started = Promise.race([once(daemon, 'message'), once(daemon, 'disconnect')]);
  // This process would only wait meanwhile, so looking now does not delay the mount.
  const { findBystanders, warnOfServing, warnOfStanding } = await import('./bystanders.js');
  const bystanders = findBystanders(options.root, covered);
  const [report] = (await started) as [StartupReport?];
  if (!report) throw new UserError('the daemon stopped while starting. Run `writefence doctor`');
  if ('error' in report) throw new UserError(await withCure(report.error, options.root), report.exitCode);
  if (options.foreground) {
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) process.on(signal, () => daemon.kill('SIGTERM'));
    daemon.on('exit', (code) => process.exit(code ?? 1));
  } else {
    if (daemon.connected) daemon.disconnect();
    daemon.unref();
  }
  if (report.alreadyMounted) return report;
  return { ...report, warnings: [...warnOfStanding(bystanders), ...report.warnings, ...warnOfServing(bystanders)] };
}

async function withCure(failure: string, root: string): Promise<string> {
  const denial = /fusermount3: mount failed: Permission denied/.exec(failure)?.[0];
  const cure = denial && (await import('../setup/apparmor.js')).explainDeniedMount(root);
  return cure ? `${denial}. ${cure}` : failure;
}

/** Mounts the tree unless it is served already, and moves this process's working directory onto the mount. */
export async function ensureMounted(tree: Tree): Promise<Mounted | undefined> {
  const mounted = tree.mount === 'mounted' ? undefined : await mountTree({ root: tree.root });
  process.chdir(tree.cwd);
  return mounted;
}

/** Returns when the tree is an ordinary folder again and its daemon has ended. Gives warnings. */
export async function unmountTree(tree: Tree, force: boolean): Promise<string[]> {
  process.chdir('/');
  const { findBystanders, warnOfServing } = await import('./bystanders.js');
  const bystanders = findBystanders(tree.root, holdFolder(tree.root));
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
  return warnOfServing(bystanders);
}
