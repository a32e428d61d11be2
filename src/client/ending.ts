import { setTimeout as sleep } from 'node:timers/promises';
import { onlyTheUserMay, UserError } from '../common/errors.js';
import { stateFolderOf } from '../common/state-folder.js';
import { unmountFuse } from '../fuse/fusermount.js';
import { readStamp } from '../linux/stamp.js';
import { loadSessions } from '../sessions/session-file.js';
import { answers } from './answering.js';
import { daemonProcess } from './daemon-process.js';
import type { Mount } from './mounts.js';
import { abortConnection } from './stuck-mounts.js';

const DYING_MS = 3000;

/** Leaves a daemon that did not answer either serving or dead, so that its tree can be unmounted as any other. */
export async function reviveOrKill(mount: Mount): Promise<void> {
  const { root, pid } = mount;
  const own = loadSessions(stateFolderOf(root).sessions).find(({ stamp }) => stamp === readStamp(0));
  if (own) throw onlyTheUserMay('unmount the tree', own.name);
  const { name, life } = daemonProcess(pid);
  // In another PID namespace the number is some other process's.
  if (name.startsWith('writefence')) {
    if (life === 'stopped' && process.kill(pid, 'SIGCONT') && answers(mount)) return;
    process.kill(pid, 'SIGKILL');
    for (const deadline = Date.now() + DYING_MS; Date.now() < deadline; await sleep(10)) {
      if (daemonProcess(pid).life === 'ended') return;
      if (daemonProcess(pid).life === 'lingers') abortConnection(mount);
    }
  }
  abortConnection(mount);
  unmountFuse(root);
  throw new UserError(
    `${root} is unmounted, but its daemon (process ${pid}) could not be ended. Once it has ended, the next mount puts back any save that was cut off`,
  );
}
