import { constants } from 'node:fs';
import { basename, dirname } from 'node:path';
import { OpenFlag } from '../../src/fuse/operations.js';
import { ROOT_ID } from '../../src/fuse/wire.js';
import { Errno, SystemError } from '../../src/linux/libc.js';
import { UNSTAMPED } from '../../src/linux/stamp.js';

const { O_CREAT, O_EXCL, O_RDWR } = constants;
const READ_BUFFER = Buffer.allocUnsafeSlow(1 << 20);

/** The simulated processes. */
export class Processes {
  readonly running = new Map();
  private lastPid = 5_000_000;

  constructor(private readonly world) {}

  start(name, parent?) {
    const started = new Process(this.world, ++this.lastPid, name, parent);
    this.running.set(started.pid, started);
    return started;
  }

  /** What one daemon sees of them. */
  tableFor(later, ifAlive) {
    const { running, world } = this;
    return {
      all: () => [...running.keys()],
      isRunning: (pid) => running.has(pid),
      originOf: (pid) => running.get(pid) && { pid, parent: running.get(pid).parent?.pid ?? 0 },
      *ancestorsOf(pid) {
        for (let above = running.get(pid)?.parent; above; above = above.parent) yield above.pid;
      },
      nameOf: (pid) => running.get(pid)?.name,
      stampOf: (pid) => running.get(pid)?.stamp,
      sessionIdOf: (pid) => running.get(pid)?.leader ?? -1,
      async detailsOf(pid) {
        await later(0.0001);
        const found = running.get(pid);
        return found && { parent: 0, sessionId: found.leader, hasTerminal: true, age: world.clock.time - found.born };
      },
      commandLineOf: () => later(0.0001).then(() => []),
      workingFolderOf: async () => undefined,
      uptime: () => 1e6,
      watchExit(pid, onExit) {
        let isWatching = true;
        const check = () => {
          if (!isWatching || running.has(pid)) return;
          isWatching = false;
          onExit();
        };
        const soon = () => world.clock.after(0.001, ifAlive(check));
        if (running.has(pid)) running.get(pid).atExit.push(soon);
        else soon();
        return {
          check,
          cancel() {
            isWatching = false;
          },
        };
      },
    };
  }
}

/** A process, with the system calls that the kernel would turn into requests. A failure is a `SystemError`. */
export class Process {
  stamp;
  readonly leader;
  readonly born;
  readonly atExit = [];
  private readonly children = new Set<Process>();
  private readonly files = new Set<any>();

  constructor(
    readonly world,
    readonly pid,
    public name,
    readonly parent,
  ) {
    this.stamp = parent?.stamp ?? UNSTAMPED;
    this.leader = parent?.leader ?? pid;
    this.born = world.clock.time;
    parent?.children.add(this);
  }

  get isRunning() {
    return this.world.processes.running.has(this.pid);
  }

  /** Runs `script` as a child with this program name, to its end. */
  async run(name, script) {
    if (!this.isRunning) throw new SystemError(Errno.ESRCH);
    const child = this.world.processes.start(name, this);
    try {
      return await script(child);
    } finally {
      await child.exit();
    }
  }

  /** Ends it and its descendants, wherever they are. */
  async exit() {
    const ending = [...this.children].map((child) => child.exit());
    this.world.processes.running.delete(this.pid);
    this.parent?.children.delete(this);
    await Promise.all([...ending, ...[...this.files].map((file) => this.close(file).catch(() => {}))]);
    for (const tell of this.atExit.splice(0)) tell();
  }

  private async request(name, node, args, daemon?) {
    await this.world.clock.sleep(this.world.latency());
    if (!this.isRunning && name !== 'flush') throw new SystemError(Errno.ESRCH);
    return (daemon ?? this.world.daemon).request(name, node, this.pid, args);
  }

  /** Lookups are nearly always cached, so they take no time. */
  private async lookUp(path, daemon) {
    let node = ROOT_ID;
    for (const name of path === '.' ? [] : path.split('/')) {
      if (!node) throw new SystemError(Errno.ENOENT);
      node = (await daemon.request('lookup', node, this.pid, { name })).node;
    }
    return node;
  }

  private async inFolder(operation, path, args?, daemon = this.world.daemon) {
    const folder = await this.lookUp(dirname(path), daemon);
    if (!folder) throw new SystemError(Errno.ENOENT);
    return this.request(operation, folder, { name: basename(path), ...args }, daemon);
  }

  async exists(path) {
    return Boolean(await this.lookUp(path, this.world.daemon).catch(() => 0));
  }

  async open(path, flags, isRetry = false) {
    const { daemon } = this.world;
    let node = await this.lookUp(path, daemon);
    if (node ? flags & O_EXCL : !(flags & O_CREAT)) throw new SystemError(node ? Errno.EEXIST : Errno.ENOENT);
    let opened;
    try {
      if (node) opened = await this.request('open', node, { flags }, daemon);
      else {
        const created = await this.inFolder('create', path, { flags, mode: 0o644, umask: 0 }, daemon);
        [node, opened] = [created.entry.node, created.opened];
      }
    } catch (error) {
      if (error.errno === Errno.ESTALE && !isRetry) return this.open(path, flags, true);
      throw error;
    }
    const file = { daemon, node, flags, handle: opened.handle, flushes: !(opened.flags & OpenFlag.noFlush), offset: 0 };
    this.files.add(file);
    if (!this.isRunning) await this.close(file);
    return file;
  }

  /** The rest of the file. */
  async read(file) {
    const { handle, node, daemon } = file;
    const args = { handle, offset: file.offset, size: READ_BUFFER.length, into: READ_BUFFER };
    const data = await this.request('read', node, args, daemon);
    file.offset += data.length;
    return data.toString();
  }

  async write(file, text) {
    const { handle, node, daemon, flags, offset } = file;
    file.offset += await this.request('write', node, { handle, offset, flags, data: Buffer.from(text) }, daemon);
  }

  truncate({ handle, node, daemon }, size) {
    return this.request('setattr', node, { handle, size }, daemon);
  }

  /** Closes one copy of a descriptor. */
  async flush({ handle, node, daemon, flushes }) {
    if (flushes) await this.request('flush', node, { handle }, daemon);
  }

  /** Nobody waits for RELEASE, but it comes before any later request. */
  async close(file) {
    if (!this.files.delete(file)) return;
    const release = () => file.daemon.request('release', file.node, 0, { handle: file.handle }).catch(() => {});
    await this.flush(file).finally(() => this.world.clock.after(0.00005, release));
  }

  async using(path, flags, use) {
    const file = await this.open(path, flags);
    try {
      return await use(file);
    } finally {
      await this.close(file);
    }
  }

  async rename(path, to) {
    const { daemon } = this.world;
    const newFolder = await this.lookUp(dirname(to), daemon);
    if (!newFolder) throw new SystemError(Errno.ENOENT);
    await this.inFolder('rename', path, { newFolder, newName: basename(to), flags: 0 }, daemon);
  }

  unlink = (path) => this.inFolder('unlink', path);
  mkdir = (path) => this.inFolder('mkdir', path, { mode: 0o755, umask: 0 });
  rmdir = (path) => this.inFolder('rmdir', path);

  /** A control request, as the command line makes it. */
  ask(op, request = {}) {
    return this.using('.writefence/control', O_RDWR, async (file) => {
      await this.write(file, JSON.stringify({ op, ...request }));
      file.offset = 0;
      const reply = JSON.parse(await this.read(file));
      if (reply.error) throw new Error(reply.error);
      return reply.result;
    });
  }
}
