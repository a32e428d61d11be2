import { existsSync, writeFileSync } from 'node:fs';
import { UserError } from '../common/errors.js';
import { isWithin } from '../common/paths.js';
import { daemonProcess } from './daemon-process.js';
import { childProcesses, listMounts, type Mount } from './mounts.js';

// A killed daemon cannot end while one of its threads is inside a notification that waits for an unanswered request.
// The connection then stays open, and whatever touches the mount hangs. Only an abort ends that.

const FUSECTL = '/sys/fs/fuse/connections';

/** Turns every stuck mount into a dead one, without touching any. Throws if the one that holds `path` stays stuck. */
export function abortStuckMounts(path: string): void {
  for (const mount of listMounts()) {
    const { root, pid } = mount;
    if (!isStuckDaemon(pid) || abortConnection(mount)) continue;
    if (isWithin(path, root) && isStuckDaemon(pid)) {
      throw new UserError(
        `the daemon of ${root} was killed, and the kernel still waits for it. ` +
          `Run \`sudo mount -t fusectl none ${FUSECTL}\`, and try again as the user who mounted the tree`,
      );
    }
  }
}

function isStuckDaemon(pid: number): boolean {
  const { name, life } = daemonProcess(pid);
  // In another PID namespace the number is some other process's.
  return life === 'lingers' && name.startsWith('writefence');
}

/** Says whether it could. */
export function abortConnection({ connection }: Mount): boolean {
  const control = `${FUSECTL}/${connection}/abort`;
  try {
    if (existsSync(control)) writeFileSync(control, '1');
    else abortAsRoot(control);
    return true;
  } catch {
    return false;
  }
}

/** Containers seldom have fusectl mounted. */
function abortAsRoot(control: string): void {
  const script = `mount -t fusectl none ${FUSECTL} && echo 1 > ${control}`;
  const env = { PATH: '/usr/bin:/bin:/usr/sbin:/sbin' };
  childProcesses().execFileSync('unshare', ['--mount', 'sh', '-c', script], { cwd: '/', env, stdio: 'ignore' });
}
