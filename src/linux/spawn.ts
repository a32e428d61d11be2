import { constants } from 'node:os';
import { close, readAt, readAtAsync, writeAllAt } from './files.js';
import { addressOf, bind, bindAsync, checked, SystemError } from './libc.js';
import { ExitWatch } from './processes.js';
import { statOf } from './stat.js';

// Node starts a program with `fork`, which takes milliseconds in a large process, and stalls all its threads.

const [SETSIGDEF, SETSIGMASK, SETSID] = [0x04, 0x08, 0x80];
const MFD_CLOEXEC = 1;
const SIGSET_BYTES = 128;
const MAX_READ_AT_ONCE = 1024 * 1024;
/** More than either of the opaque structures takes in any libc. */
const OPAQUE_BYTES = 512;

type N = number;
const memfd = bind<[string, N]>('int memfd_create(const char *, uint)');
const kill = bind<[N, N]>('int kill(int, int)');
const waitpid = bindAsync<[N, N, N]>('int waitpid(int, uintptr_t, int)');
const initActions = bind<[N]>('int posix_spawn_file_actions_init(uintptr_t)');
const addDup = bind<[N, N, N]>('int posix_spawn_file_actions_adddup2(uintptr_t, int, int)');
const destroyActions = bind<[N]>('int posix_spawn_file_actions_destroy(uintptr_t)');
const spawnp = bindAsync<[N, string, N, N, (string | null)[], (string | null)[]]>(
  'int posix_spawnp(uintptr_t, const char *, uintptr_t, uintptr_t, const char **, const char **)',
);

const attributes = Buffer.allocUnsafeSlow(OPAQUE_BYTES);
bind<[N]>('int posix_spawnattr_init(uintptr_t)')(addressOf(attributes));
bind<[N, N]>('int posix_spawnattr_setflags(uintptr_t, short)')(addressOf(attributes), SETSIGDEF | SETSIGMASK | SETSID);
bind<[N, Buffer]>('int posix_spawnattr_setsigdefault(uintptr_t, void *)')(
  addressOf(attributes),
  Buffer.alloc(SIGSET_BYTES, 255),
);

export interface Program {
  readonly argv: readonly [string, ...string[]];
  readonly env: Readonly<Record<string, string | undefined>>;
  readonly input: Uint8Array | undefined;
  /** Becomes its descriptor 3. */
  readonly extraFd: number;
  readonly timeoutMs: number;
}

export interface Outcome {
  readonly ok: boolean;
  readonly output: Buffer;
  readonly errors: string;
}

/** Runs it to its end in a session of its own. Its streams are files in memory, so what it leaves running holds nothing up. */
export async function runProgram({ argv, env, input, extraFd, timeoutMs }: Program): Promise<Outcome> {
  const streams: number[] = [];
  try {
    while (streams.length < 3) streams.push(checked(memfd('stream', MFD_CLOEXEC)));
    const [stdin, stdout, stderr] = streams as [N, N, N];
    if (input) writeAllAt(stdin, Buffer.from(input.buffer, input.byteOffset, input.length), 0);
    const status = await awaitEnd(await start(argv, env, [...streams, extraFd]), timeoutMs);
    return { ok: status === 0, output: await contentOf(stdout), errors: String(await contentOf(stderr)).trim() };
  } catch (error) {
    if (!(error instanceof SystemError)) throw error;
    return { ok: false, output: Buffer.alloc(0), errors: `cannot run ${argv[0]}: ${error}` };
  } finally {
    for (const fd of streams) close(fd);
  }
}

async function start(argv: Program['argv'], env: Program['env'], descriptors: readonly N[]): Promise<N> {
  const [actions, pid] = [Buffer.allocUnsafeSlow(OPAQUE_BYTES), Buffer.allocUnsafeSlow(4)];
  initActions(addressOf(actions));
  try {
    for (const [target, fd] of descriptors.entries()) addDup(addressOf(actions), fd, target);
    const variables = Object.entries(env).map(([name, value]) => `${name}=${value}`);
    const errno = await spawnp(
      addressOf(pid),
      argv[0],
      addressOf(actions),
      addressOf(attributes),
      [...argv, null],
      [...variables, null],
    );
    if (errno !== 0) throw new SystemError(errno);
    return pid.readInt32LE();
  } finally {
    destroyActions(addressOf(actions));
  }
}

/** Gives its wait status. */
async function awaitEnd(pid: N, timeoutMs: N): Promise<N> {
  const timer = setTimeout(() => kill(-pid, constants.signals.SIGTERM), timeoutMs);
  const status = Buffer.allocUnsafeSlow(4);
  // Waiting on the pool from the start would take a thread for each program.
  await new Promise<void>((resolve) => new ExitWatch(pid, resolve));
  await waitpid(pid, addressOf(status), 0).finally(() => clearTimeout(timer));
  return status.readInt32LE();
}

async function contentOf(fd: N): Promise<Buffer> {
  const bytes = Buffer.allocUnsafe(statOf(fd).size);
  const length = bytes.length > MAX_READ_AT_ONCE ? await readAtAsync(fd, bytes, bytes.length, 0) : readAt(fd, bytes, 0);
  return bytes.subarray(0, length);
}
