import { type Attempt, Memo } from '../common/wait.js';
import { CONTROL_FOLDER, MAX_REQUEST_BYTES } from '../control/protocol.js';
import { type Call, type Handlers, type ListedEntry, OpenFlag } from '../fuse/operations.js';
import { type Entry, type HandleId, type NodeId, ROOT_ID } from '../fuse/wire.js';
import { Errno, SystemError } from '../linux/libc.js';
import { S_IFDIR, S_IFLNK, S_IFREG, type Stat, statOf } from '../linux/stat.js';
import type { Actor } from '../sessions/callers.js';
import type { Overlay } from './context.js';
import { isGitIndex } from './entries.js';

// Virtual nodes are numbered above all real ones. An index link's number is that of its folder, plus the base.
export const VIRTUAL_BASE = 2 ** 40;
const [FOLDER, CONTROL, WHY] = [0, 1, 2].map((offset) => 2 * VIRTUAL_BASE + offset) as [NodeId, NodeId, NodeId];
/** An empty file, for a `git add` that has listed a name which another session has removed since. */
const STAND_IN = (WHY + 1) as NodeId;
const FILES = new Map([
  ['control', CONTROL],
  ['why', WHY],
]);

/** What answers through the virtual folder. */
export interface ControlService {
  answer(actor: Actor, request: Buffer): Promise<string>;
  explain(actor: Actor): Promise<string>;
}

interface Exchange {
  readonly actor: Actor;
  chunks: Buffer[];
  size: number;
  reply?: Buffer;
}

const REPLY = new Memo<{ value: string }>();

/** The entries that are not in the backing tree: the control folder, and the link to a party's own git index. */
export class VirtualFiles {
  private readonly exchanges = new Map<HandleId, Exchange>();
  private lastHandle = 0;

  constructor(
    private readonly overlay: Overlay,
    private readonly service: ControlService,
  ) {}

  /** The entry for a name in a real folder, if it is virtual for this caller. */
  lookup(call: Call, name: string): Entry | undefined {
    if (call.node === ROOT_ID && name === CONTROL_FOLDER) return this.entry(FOLDER);
    const { nodes, repositories } = this.overlay;
    const folder = nodes.folder(call.node);
    if (repositories.needsStandIn(folder.path ?? '', name, call.tid) && !nodes.look(folder, name))
      return this.entry(STAND_IN);
    if (name !== 'index') return undefined;
    return this.indexLink(call.node, call) === undefined ? undefined : this.entry((VIRTUAL_BASE + call.node) as NodeId);
  }

  /** Handlers for requests on virtual nodes. Any other such request is not permitted. */
  readonly handlers: Partial<Handlers> = {
    lookup: (_, { name }) => {
      const node = FILES.get(name);
      if (!node) throw new SystemError(Errno.ENOENT);
      return this.entry(node);
    },
    getattr: (call) => ({ stat: this.stat(call.node), validFor: 0 }),
    readlink: (call) => {
      const target = this.indexLink((call.node - VIRTUAL_BASE) as NodeId, call);
      if (target === undefined) throw new SystemError(Errno.ESTALE);
      return Buffer.from(target);
    },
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
      if (call.node !== CONTROL || exchange.reply) throw new SystemError(Errno.EPERM);
      exchange.size += data.length;
      if (exchange.size > MAX_REQUEST_BYTES) throw new SystemError(Errno.EFBIG);
      exchange.chunks.push(Buffer.from(data));
      return data.length;
    },
    read: (call, { handle, offset, size }) => {
      const exchange = this.exchange(handle);
      if (call.node === STAND_IN) return Buffer.alloc(0);
      exchange.reply ??= Buffer.from(this.answer(call.node, exchange, call));
      return exchange.reply.subarray(offset, offset + size);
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
      node === WHY ? service.explain(actor) : service.answer(actor, Buffer.concat(chunks)),
    );
  }

  private exchange(handle: HandleId): Exchange {
    const exchange = this.exchanges.get(handle);
    if (!exchange) throw new SystemError(Errno.EBADF);
    return exchange;
  }

  private indexLink(folderId: NodeId, call: Call): string | undefined {
    const folder = this.overlay.nodes.folder(folderId);
    return isGitIndex(folder, 'index') ? this.overlay.repositories.indexLink(folder.path ?? '', call.tid) : undefined;
  }

  /** Never cached: the index link differs by caller, and an answer for the control file shows that the daemon lives. */
  private entry(node: NodeId): Entry {
    return { node, stat: this.stat(node), nameValidFor: 0, validFor: 0 };
  }

  private stat(node: NodeId): Stat {
    const modes = {
      [FOLDER]: S_IFDIR | 0o555,
      [CONTROL]: S_IFREG | 0o666,
      [WHY]: S_IFREG | 0o444,
      [STAND_IN]: S_IFREG | 0o444,
    };
    const mode = modes[node] ?? S_IFLNK | 0o777;
    const identity = { inoLow: node % 2 ** 32, inoHigh: Math.floor(node / 2 ** 32) };
    return { ...statOf(this.overlay.nodes.root.fd), ...identity, mode, nlink: 1, size: 0, blocks: 0 };
  }
}
