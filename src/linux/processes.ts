import { readdirSync } from 'node:fs';
import { readdir, readlink } from 'node:fs/promises';
import { uptime } from 'node:os';
import { decodeName } from '../common/names.js';
import { AT_FDCWD, close, O_RDONLY, openAt, readAt, readAtAsync, using } from './files.js';
import { bind, type Watch, whenReadable } from './libc.js';
import { type ProcessStat, parseProcessStat } from './process-stat.js';

// Only `status`, `comm`, `limits` and `fdinfo` are safe to read on the serving thread. The other files under /proc take
// locks that a process may hold while it waits for our reply, so they are read on the thread pool.

const SYS_PIDFD_OPEN = 434;
const CLOCK_TICKS_PER_SECOND = 100;
const POLLIN = 1;

const syscall = bind<[number, number, number]>('long syscall(long, long, long)');
const poll = bind<[Buffer, number, number]>('int poll(void *, ulong, int)');

/** The POSIX session of a process or thread, or -1 if it is gone. */
export const sessionIdOf = bind<[number]>('int getsid(int)');

const text = Buffer.allocUnsafeSlow(4096);

function readProcFile(tid: number, name: string): number {
  try {
    return using(openAt(AT_FDCWD, `/proc/${tid}/${name}`, O_RDONLY), (fd) => readAt(fd, text, 0));
  } catch {
    return 0;
  }
}

export function processName(pid: number): string | undefined {
  const length = readProcFile(pid, 'comm');
  return length === 0 ? undefined : decodeName(text, 0, length - 1);
}

/** The fields of `/proc/PID/status`; `undefined` if the process is gone. */
export function processStatus(tid: number): ((field: string) => string) | undefined {
  const status = text.toString('latin1', 0, readProcFile(tid, 'status'));
  if (status === '') return undefined;
  return (field) => {
    const start = status.indexOf(`\n${field}:\t`);
    return start < 0 ? '' : status.slice(start + field.length + 3, status.indexOf('\n', start + 1));
  };
}

export function parentOf(pid: number): number {
  return Number(processStatus(pid)?.('PPid') ?? 0);
}

/** The process's parent, grandparent and so on. */
export function* ancestorsOf(pid: number): Generator<number> {
  for (let parent = parentOf(pid); parent > 0; parent = parentOf(parent)) yield parent;
}

export function isRunning(pid: number): boolean {
  return !(processStatus(pid)?.('State') ?? 'Z').startsWith('Z');
}

export function isStopped(pid: number): boolean {
  return processStatus(pid)?.('State').startsWith('T') ?? false;
}

/** Whether the thread has the inode open at a position past its start. Before Linux 5.14, any file that it may read and write. */
export function isPastStart(tid: number, inode: number): boolean {
  const isPast = (fd: string): boolean => {
    const info = text.toString('latin1', 0, readProcFile(tid, `fdinfo/${fd}`));
    return /^pos:\t[1-9]\d*\nflags:\t\d*2\n/.test(info) && Number(/^ino:\t(\d+)/m.exec(info)?.[1] ?? inode) === inode;
  };
  try {
    return readdirSync(`/proc/${tid}/fdinfo`).some(isPast);
  } catch {
    // It has ended, or is another user's.
    return false;
  }
}

export function allProcesses(): number[] {
  return readdirSync('/proc').map(Number).filter(Number.isInteger);
}

/** Only reading can block, so only that leaves the thread: every git command waits for this. Empty if the process is gone. */
async function readRiskyFile(pid: number, name: string): Promise<Buffer> {
  let fd = -1;
  try {
    fd = openAt(AT_FDCWD, `/proc/${pid}/${name}`, O_RDONLY);
    for (let size = 8192; ; size *= 16) {
      const bytes = Buffer.allocUnsafeSlow(size);
      const length = await readAtAsync(fd, bytes, size, 0);
      if (length < size) return bytes.subarray(0, length);
    }
  } catch {
    return Buffer.alloc(0);
  } finally {
    if (fd >= 0) close(fd);
  }
}

export interface ProcessDetails extends ProcessStat {
  /** Seconds since it was forked. */
  readonly age: number;
}

export async function processDetails(pid: number): Promise<ProcessDetails | undefined> {
  const text = (await readRiskyFile(pid, 'stat')).toString('latin1');
  if (text === '') return undefined;
  const stat = parseProcessStat(text);
  return { ...stat, age: uptime() - stat.forkedAt / CLOCK_TICKS_PER_SECOND };
}

export async function commandLineOf(pid: number): Promise<string[]> {
  const bytes = await readRiskyFile(pid, 'cmdline');
  return decodeName(bytes).split('\0').slice(0, -1);
}

export async function variableOf(pid: number, name: string): Promise<string | undefined> {
  const variables = decodeName(await readRiskyFile(pid, 'environ')).split('\0');
  return variables.find((variable) => variable.startsWith(`${name}=`))?.slice(name.length + 1);
}

/** The kernel function in which it sleeps. */
export async function waitChannelOf(pid: number): Promise<string> {
  return (await readRiskyFile(pid, 'wchan')).toString();
}

/** Where one of its links leads, such as `cwd`. */
export function linkOf(pid: number, name: string): Promise<string | undefined> {
  return readlink(`/proc/${pid}/${name}`, 'buffer').then(
    (target) => decodeName(target),
    () => undefined,
  );
}

export async function openFilesOf(pid: number): Promise<(string | undefined)[]> {
  const descriptors = await readdir(`/proc/${pid}/fd`).catch(() => []);
  return Promise.all(descriptors.map((fd) => linkOf(pid, `fd/${fd}`)));
}

/** Tells when one process ends, whoever's child it is. */
export class ExitWatch {
  private fd: number;
  private watch: Watch | undefined;

  /** `onExit` is called once, and never before this returns. */
  constructor(
    pid: number,
    private readonly onExit: () => void,
  ) {
    this.fd = syscall(SYS_PIDFD_OPEN, pid, 0);
    if (this.fd >= 0) this.watch = whenReadable(this.fd, () => this.finish());
    else {
      const soon = setImmediate(() => this.finish());
      this.watch = { close: () => clearImmediate(soon) };
    }
  }

  /** Calls `onExit` now if the process has ended and the event loop has not said so yet. */
  check(): void {
    const request = Buffer.alloc(8);
    request.writeInt32LE(this.fd, 0);
    request.writeInt16LE(POLLIN, 4);
    if (this.fd < 0 || poll(request, 1, 0) > 0) this.finish();
  }

  cancel(): void {
    this.watch?.close();
    this.watch = undefined;
    if (this.fd >= 0) close(this.fd);
    this.fd = -1;
  }

  private finish(): void {
    if (!this.watch) return;
    this.cancel();
    this.onExit();
  }
}
