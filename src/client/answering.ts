import { readlinkSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { codeOf, UserError } from '../common/errors.js';
import { isWithin } from '../common/paths.js';
import { shellWord } from '../common/text.js';
import { daemonProcess, isIdle } from './daemon-process.js';
import { childProcesses, listMounts, type Mount } from './mounts.js';

// Whatever touches the mount of a stopped or stuck daemon hangs, so a command makes sure of an answer first.

const PATIENCE_MS = 3500;
const TRUSTED_MS = 100;
const MAX_LINKS = 40;

const answeredAt = new Map<number, number>();

export class Unanswered extends UserError {
  constructor(readonly mount: Mount) {
    const { root, pid } = mount;
    const [state, cure] =
      daemonProcess(pid).life === 'stopped'
        ? ['is stopped', `Let it go on with \`kill -CONT ${pid}\`, or end`]
        : ['does not answer', 'End'];
    super(
      `the daemon of ${root} (process ${pid}) ${state}. ${cure} it with \`writefence unmount --force ${shellWord(root)}\``,
    );
  }
}

/** Throws `Unanswered` if the path leads into a mount that would hang. */
export function requireAnswer(path: string): void {
  for (const mount of listMounts()) {
    // The daemon of a mount that has just answered is still awake, and a probe would take longer than the request.
    const isRecent = performance.now() - (answeredAt.get(mount.pid) ?? -Infinity) < TRUSTED_MS;
    if (!leadsInto(path, mount.root) || (isRecent && daemonProcess(mount.pid).life !== 'stopped')) continue;
    if (!isIdle(mount.pid) && !answers(mount)) throw new Unanswered(mount);
    answeredAt.set(mount.pid, performance.now());
  }
}

/** Only another process can be given up on. `statfs` is never cached, and takes no lock that a waiting request could hold. */
export function answers({ root }: Mount): boolean {
  const options = { cwd: '/', stdio: 'ignore', timeout: PATIENCE_MS, killSignal: 'SIGKILL' } as const;
  const env = { PATH: `/usr/bin:/bin:${process.env.PATH}` };
  return codeOf(childProcesses().spawnSync('stat', ['-f', root], { ...options, env }).error) !== 'ETIMEDOUT';
}

/** Follows links only as far as the mount. */
function leadsInto(path: string, root: string, links = 0): boolean {
  if (isWithin(path, root)) return true;
  for (let end = path.indexOf('/', 1); links < MAX_LINKS; end = path.indexOf('/', end + 1)) {
    const [head, rest] = end < 0 ? [path, ''] : [path.slice(0, end), path.slice(end + 1)];
    const target = targetOf(head);
    if (target !== undefined) return leadsInto(resolve(dirname(head), target, rest), root, links + 1);
    if (end < 0) break;
  }
  return false;
}

function targetOf(link: string): string | undefined {
  try {
    return readlinkSync(link);
  } catch {
    return undefined;
  }
}
