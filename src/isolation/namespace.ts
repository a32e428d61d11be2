import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { OVERLAY_SOURCE } from '../client/mounts.js';
import { codeOf, UserError } from '../common/errors.js';

const CAP_SYS_ADMIN = 21n;

/**
 * The keeper of the namespace. It cleans up when its input ends, so also when its parent is killed. Whatever is still
 * running then would go on in a tree that is gone. A folder on overlayfs, as in a container, cannot take the writes.
 */
const KEEPER = `
scratch=$1 root=$2 cwd=$3
shift 3
finish() {
  cd /
  again=1
  while [ "$again" ]; do
    again=
    for process in /proc/[0-9]*; do
      [ $process != /proc/$$ ] && [ $process/ns/mnt -ef /proc/$$/ns/mnt ] && kill -9 \${process#/proc/} && again=1
    done
  done 2>/dev/null
  [ -z "$in_memory" ] || umount -l "$scratch"
  rm -rf "$scratch"
}
layer() {
  mkdir -p "$scratch/$1/upper" "$scratch/$1/work" && cd "$scratch/$1"
}
overlay() {
  mount -n -t overlay -o userxattr,volatile,lowerdir=/proc/self/fd/3,upperdir=upper,workdir=work ${OVERLAY_SOURCE} "$1"
}
in_memory=
[ /proc/self -ef /proc/$$ ] || { echo "this shell's sandbox shows another's /proc" >&2; exit; }
mkdir -m 700 "$scratch" || exit
trap finish EXIT
trap exit HUP INT PIPE TERM
layer 0 && read -r lower || exit
exec 3<"$root/$lower"
overlay "$root" 2>/dev/null ||
  { mount -n -t tmpfs ${OVERLAY_SOURCE} "$scratch" && in_memory=1 && layer 0 && overlay "$root"; } || exit
while [ $# != 0 ]; do
  mkdir -p "$1" && layer $# && overlay "$1" 3<"$1" && shift || exit
done
cd "$cwd" && echo && read -r _
`;

function mayMount(): boolean {
  const [, effective = '0'] = /^CapEff:\s*(\w+)/m.exec(readFileSync('/proc/self/status', 'latin1')) ?? [];
  return ((BigInt(`0x${effective}`) >> CAP_SYS_ADMIN) & 1n) === 1n;
}

/** A mount namespace in which the tree's path leads to a scratch layer over a still tree. */
export class Namespace {
  private readonly scratch = join(tmpdir(), `writefence-isolate-${Math.random().toString(36).slice(2)}`);
  private readonly hasOwnUsers = !mayMount();
  private readonly keeper: ChildProcessWithoutNullStreams;
  /** Settles with what the keeper has complained of. */
  private readonly ended: Promise<string>;

  constructor(
    private readonly root: string,
    cwd: string,
    /** More folders whose writes are thrown away. These do not hold still. */
    outside: readonly string[],
  ) {
    const users = this.hasOwnUsers ? ['--map-current-user', '--keep-caps'] : [];
    const script = ['sh', '-c', KEEPER, 'sh', this.scratch, root, cwd, ...outside];
    // In a session of its own, where Ctrl-C does not reach it.
    this.keeper = spawn('unshare', [...users, '--mount', '--propagation=slave', ...script], {
      cwd: '/',
      detached: true,
    });
    const errors: Buffer[] = [];
    this.keeper.stderr.on('data', (chunk) => errors.push(chunk));
    this.keeper.stdin.on('error', () => {});
    this.ended = once(this.keeper, 'close').then(
      () => Buffer.concat(errors).toString().trim(),
      (error) => `unshare: ${codeOf(error)}. Install util-linux`,
    );
  }

  /** `lower` is a folder in the tree. */
  async mount(lower: string): Promise<void> {
    this.keeper.stdin.write(`${lower}\n`);
    const failure = await Promise.race([once(this.keeper.stdout, 'data').then(() => undefined), this.ended]);
    if (failure !== undefined) throw new UserError(`cannot isolate: ${failure}\n${cureFor(failure)}`.trim());
  }

  /** What to put before a command. */
  get entrance(): [string, ...string[]] {
    const users = this.hasOwnUsers ? ['--user', '--preserve-credentials'] : [];
    return ['nsenter', `--target=${this.keeper.pid}`, ...users, '--mount', '--wd', '--'];
  }

  /** By these, a process outside reaches the tree as it began, what has been written, and both together. */
  get layers(): { lower: string; upper: string; merged: string } {
    const keeper = `/proc/${this.keeper.pid}`;
    return {
      lower: `${keeper}/fd/3`,
      upper: `${keeper}/root${this.scratch}/0/upper`,
      merged: `${keeper}/root${this.root}`,
    };
  }

  async close(): Promise<void> {
    this.keeper.stdin.end();
    await this.ended;
  }
}

function setting(name: string): string | undefined {
  const path = `/proc/sys/${name.replaceAll('.', '/')}`;
  return existsSync(path) ? readFileSync(path, 'latin1').trim() : undefined;
}

function cureFor(failure: string): string {
  if (/^mkdir:/.test(failure)) return 'Set TMPDIR to a folder that you may write, outside the tree';
  if (!/^(?:unshare|mount):/.test(failure) || failure.includes('util-linux')) return '';
  const limits: [name: string, forbids: string, allows: number][] = [
    ['kernel.apparmor_restrict_unprivileged_userns', '1', 0],
    ['kernel.unprivileged_userns_clone', '0', 1],
    ['user.max_user_namespaces', '0', 10_000],
  ];
  const isSandboxed = /^(?:NoNewPrivs|Seccomp):\s*[12]/m.test(readFileSync('/proc/self/status', 'latin1'));
  // A sandbox may have a limit of its own.
  if (isSandboxed)
    return 'This shell is in a sandbox or container that forbids namespaces or mounts. Ask to run this command outside it';
  const [name, , allows] = limits.find(([each, forbids]) => setting(each) === forbids) ?? [];
  if (name) return `This system forbids user namespaces. The user can allow them: sudo sysctl ${name}=${allows}`;
  return 'It needs user namespaces, overlayfs, Linux 5.11 and util-linux 2.35';
}
