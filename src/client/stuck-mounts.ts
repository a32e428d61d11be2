import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { UserError } from '../common/errors.js';
import { isWithin } from '../common/paths.js';
import { daemonProcess } from './daemon-process.js';

// A killed daemon cannot end while one of its threads is inside a notification that waits for an unanswered request.
// The connection then stays open, and whatever touches the mount hangs. Only an abort ends that.

const FUSECTL = '/sys/fs/fuse/connections';
/** In `mountinfo`: the connection's number, the mount point, and the daemon's process id. */
const OUR_MOUNT = /^\d+ \d+ 0:(\d+) \S+ (\S+) .* - fuse\.writefence writefence:(\d+) /gm;

/** Turns every stuck mount into a dead one, without touching any. Throws if the one that holds `path` stays stuck. */
export function abortStuckMounts(path: string): void {
  for (const [, connection, escaped = '', pid] of readFileSync('/proc/self/mountinfo', 'utf8').matchAll(OUR_MOUNT)) {
    if (!isStuckDaemon(Number(pid)) || abort(`${FUSECTL}/${connection}/abort`)) continue;
    const root = escaped.replace(/\\(\d{3})/g, (_, octal) => String.fromCharCode(Number.parseInt(octal, 8)));
    if (isWithin(path, root) && isStuckDaemon(Number(pid))) {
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

function abort(control: string): boolean {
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
  // Loaded only now, because every command passes through this file.
  const { execFileSync }: typeof import('node:child_process') = createRequire(import.meta.url)('node:child_process');
  const script = `mount -t fusectl none ${FUSECTL} && echo 1 > ${control}`;
  const env = { PATH: '/usr/bin:/bin:/usr/sbin:/sbin' };
  execFileSync('unshare', ['--mount', 'sh', '-c', script], { cwd: '/', env, stdio: 'ignore' });
}
