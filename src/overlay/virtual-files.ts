import { type Attempt, Memo } from '../common/wait.js';
import { CONTROL_FOLDER, HOOK_FILE, MAX_REQUEST_BYTES } from '../control/protocol.js';
import { type Call, type Handlers, type ListedEntry, OpenFlag } from '../fuse/operations.js';
import { type Entry, type HandleId, type NodeId, ROOT_ID } from '../fuse/wire.js';
import { Errno, SystemError } from '../linux/libc.js';
import { S_IFDIR, S_IFREG, type Stat, statOf } from '../linux/stat.js';
import type { Actor } from '../sessions/actor.js';
import type { Overlay } from './context.js';

// Virtual nodes are numbered above all real ones.
export const VIRTUAL_BASE = 2 ** 40;
const nodeAt = (offset: number): NodeId => (VIRTUAL_BASE + offset) as NodeId;
const [FOLDER, CONTROL, WHY, HOOK] = [nodeAt(0), nodeAt(1), nodeAt(2), nodeAt(3)];
export const CONTROL_FOLDER_ID = FOLDER;
const FILES = new Map([
  ['control', CONTROL],
  ['why', WHY],
  [HOOK_FILE, HOOK],
]);
/** Hooks know the file by its sticky bit. */
const MODES = new Map([
  [FOLDER, S_IFDIR | 0o555],
  [CONTROL, S_IFREG | 0o666],
  [WHY, S_IFREG | 0o444],
  [HOOK, S_IFREG | 0o1666],
]);
/** An event may hold a file's text several times. */
const MAX_EVENT_BYTES = 64 * 1024 * 1024;

/** What answers through the virtual folder. */
export interface ControlService {
  answer(actor: Actor, request: Buffer): Promise<string>;
  hook(actor: Actor, event: Buffer): Promise<string>;
  explain(actor: Actor): Promise<string>;
}

interface Exchange {
  readonly actor: Actor;
  chunks: Buffer[];
  size: number;
  reply?: Buffer;
  /** Where the first read began. A shell cannot go back to the start after writing. */
  start?: number;
}

const REPLY = new Memo<{ value: string }>();

/** The control folder, which is not in the backing tree. */
export class VirtualFiles {
  private readonly exchanges = new Map<HandleId, Exchange>();
  private lastHandle = 0;

  constructor(
    private readonly overlay: Overlay,
    private readonly service: ControlService,
  ) {}

  /** The entry for a name in a real folder, if it is virtual. */
  lookup(call: Call, name: string): Entry | undefined {
    return call.node === ROOT_ID && name === CONTROL_FOLDER ? this.entry(FOLDER) : undefined;
  }

  /** Handlers for requests on virtual nodes. Any other such request is not permitted. */
  readonly handlers: Partial<Handlers> = {
    lookup: (_, { name }) => {
      const node = FILES.get(name);
      const entry = node ? this.entry(node) : this.overlay.stills.rootEntry(name);
      if (!entry) throw new SystemError(Errno.ENOENT);
      return entry;
    },
    getattr: (call) => ({ stat: this.stat(call.node), validFor: 0 }),
    list: (_, { position }) => {
      const names = [...FILES.keys()];
      const listed = (name: string, index: number): ListedEntry => {
        const [ino, next] = [BigInt(FOLDER + 1 + index), BigInt(index + 1)];
        return { name, ino, device: this.stat(FOLDER).device, next, type: S_IFREG, entry: undefined };
      };
      return names.map(listed).slice(Number(position));
    },
    open: (call) => {
      const actor = this.overlay.callers.identify(call.tid);
      actor.uid = call.uid;
      const handle = ++this.lastHandle as HandleId;
      this.exchanges.set(handle, { actor, chunks: [], size: 0 });
      return { handle, flags: OpenFlag.directIo | OpenFlag.noFlush };
    },
    write: (call, { handle, data }) => {
      const exchange = this.exchange(handle);
      if (call.node === WHY || exchange.reply) throw new SystemError(Errno.EPERM);
      exchange.size += data.length;
      if (exchange.size > (call.node === HOOK ? MAX_EVENT_BYTES : MAX_REQUEST_BYTES))
        throw new SystemError(Errno.EFBIG);
      exchange.chunks.push(Buffer.from(data));
      return data.length;
    },
    read: (call, { handle, offset, size }) => {
      const exchange = this.exchange(handle);
      exchange.reply ??= Buffer.from(this.answer(call.node, exchange, call));
      exchange.start ??= call.node === HOOK ? offset : 0;
      return exchange.reply.subarray(offset - exchange.start, offset - exchange.start + size);
    },
    release: (_, { handle }) => void this.exchanges.delete(handle),
    flush: () => {},
    access: () => {},
    getxattr: () => {
      throw new SystemError(Errno.ENODATA);
    },
    listxattr: () => Buffer.alloc(0),
  };

  private answer(node: NodeId, { actor, chunks }: Exchange, attempt: Attempt): string {
    const { service } = this;
    return attempt.once(REPLY, () =>
      node === WHY ? service.explain(actor) : service[node === HOOK ? 'hook' : 'answer'](actor, Buffer.concat(chunks)),
    );
  }

  private exchange(handle: HandleId): Exchange {
    const exchange = this.exchanges.get(handle);
    if (!exchange) throw new SystemError(Errno.EBADF);
    return exchange;
  }

  /** Never cached: an answer for the control file shows that the daemon lives. */
  private entry(node: NodeId): Entry {
    return { node, stat: this.stat(node), nameValidFor: 0, validFor: 0 };
  }

  private stat(node: NodeId): Stat {
    const mode = MODES.get(node) ?? 0;
    const identity = { inoLow: node % 2 ** 32, inoHigh: Math.floor(node / 2 ** 32) };
    return { ...statOf(this.overlay.nodes.root.fd), ...identity, mode, nlink: 1, size: 0, blocks: 0 };
  }
}
