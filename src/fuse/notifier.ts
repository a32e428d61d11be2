import { atMost, systemClock } from '../common/clock.js';
import { encodeName } from '../common/names.js';
import { readCachedAt, tryWrite, writeAsync } from '../linux/files.js';
import { type NodeId, ROOT_ID } from './wire.js';

const INVALIDATE_INODE = 2;
const INVALIDATE_ENTRY = 3;
const STORE = 4;
const ATTRIBUTES_ONLY = -1;
/** Each may block a pool thread behind a lock in the kernel. */
const MAX_IN_FLIGHT = 4;
/** They share the pool with all other slow calls. */
const MAX_PARKED_READS = 16;
const SETTLE_SECONDS = 0.25;
const STORE_HEADER = 40;
/** As much as the kernel reads ahead by itself. */
const MAX_PRELOAD = 128 * 1024;

function notification(code: number, node: NodeId, bodyLength: number): Buffer {
  const message = Buffer.alloc(24 + bodyLength);
  message.writeUInt32LE(message.length, 0);
  message.writeInt32LE(code, 4);
  message.writeBigUInt64LE(BigInt(node), 16);
  return message;
}

/** A `length` of 0 means to the end. */
function inodeNotification(node: NodeId, offset: number, length = 0): Buffer {
  const message = notification(INVALIDATE_INODE, node, 16);
  message.writeBigInt64LE(BigInt(offset), 24);
  message.writeBigInt64LE(BigInt(length), 32);
  return message;
}

interface Queued {
  readonly message: Buffer;
  readonly onSent: (() => void) | undefined;
}

/** Tells the kernel that what it has cached is out of date. */
export class Notifier {
  private device = -1;
  private readonly preloading = notification(STORE, ROOT_ID, 16 + MAX_PRELOAD + 1);
  private readonly preloaded = this.preloading.subarray(STORE_HEADER);
  private queue: Queued[] = [];
  private next = 0;
  private readonly senders = new Set<Promise<void>>();
  private readonly parkedReads = new Set<Promise<unknown>>();

  connect(device: number): void {
    this.device = device;
  }

  /** Takes effect at once. It is the one notification that takes no lock, and so is safe from the serving thread. */
  attributesChanged(node: NodeId): void {
    const message = inodeNotification(node, ATTRIBUTES_ONLY);
    tryWrite(this.device, message, message.length);
  }

  /** Has the kernel write these pages back, and drop them. */
  dropPages(node: NodeId, offset = 0, length = 0): Promise<void> {
    return this.sendAndWait(inodeNotification(node, offset, length));
  }

  /** Puts bytes into the kernel's cache, which raises its size of the file to their end. */
  store(node: NodeId, offset: number, data: Buffer): Promise<void> {
    const message = notification(STORE, node, 16 + data.length);
    message.writeBigInt64LE(BigInt(offset), 24);
    message.writeUInt32LE(data.length, 32);
    data.copy(message, STORE_HEADER);
    return this.sendAndWait(message);
  }

  /**
   * Gives the kernel all of a small file that is in memory, at once. Says whether it did. This locks the pages, so call
   * it only for a node that nobody has open: then no request holds them.
   */
  preload(node: NodeId, fd: number, size: number): boolean {
    const { preloading: message, preloaded } = this;
    if (size === 0 || size > MAX_PRELOAD || readCachedAt(fd, preloaded, 0, size + 1) !== size) return false;
    message.writeUInt32LE(STORE_HEADER + size, 0);
    message.writeUIntLE(node, 16, 6);
    message.writeUInt32LE(size, 32);
    return tryWrite(this.device, message, STORE_HEADER + size) > 0;
  }

  /** A file's pages, or a folder's listing. */
  contentChanged(node: NodeId): void {
    this.attributesChanged(node);
    this.sendLater(inodeNotification(node, 0));
  }

  nameChanged(folder: NodeId, name: string): void {
    const bytes = encodeName(name);
    const message = notification(INVALIDATE_ENTRY, folder, 8 + bytes.length + 1);
    message.writeUInt32LE(bytes.length, 24);
    bytes.copy(message, 32);
    this.sendLater(message);
  }

  /** Settles when all that was queued has reached the kernel, or soon: a waiter may hold the lock that one needs. */
  settled(): Promise<unknown> {
    return atMost(systemClock, SETTLE_SECONDS, Promise.all(this.senders));
  }

  /** Calls back in a turn in which no thread is sending, and so none can be waiting for a reply. */
  async whenIdle(step: () => void): Promise<void> {
    while (this.senders.size > 0) await Promise.all(this.senders);
    step();
  }

  /**
   * A READ keeps its pages locked, and a thread that waits for those to invalidate them cannot be killed.
   * So reads are parked only while nothing is being sent, and sending begins only when they are over.
   */
  get mayParkRead(): boolean {
    return this.senders.size === 0 && this.parkedReads.size < MAX_PARKED_READS;
  }

  /** `wait` must not reject. */
  parkRead(wait: Promise<unknown>): Promise<unknown> {
    this.parkedReads.add(wait);
    return wait.finally(() => this.parkedReads.delete(wait));
  }

  /** Not for long: the waiter may hold a lock that the message needs. */
  private sendAndWait(message: Buffer): Promise<void> {
    return atMost(systemClock, SETTLE_SECONDS, new Promise<void>((resolve) => this.sendLater(message, resolve)));
  }

  private sendLater(message: Buffer, onSent?: () => void): void {
    this.queue.push({ message, onSent });
    if (this.senders.size >= MAX_IN_FLIGHT) return;
    const sender = this.sendQueued(() => this.senders.delete(sender));
    this.senders.add(sender);
  }

  private async sendQueued(whenEmpty: () => void): Promise<void> {
    if (this.parkedReads.size > 0) await Promise.all(this.parkedReads);
    while (this.next < this.queue.length) {
      const { message, onSent } = this.queue[this.next++] as Queued;
      // It fails where the kernel has nothing cached.
      await writeAsync(this.device, message, message.length).catch(() => {});
      onSent?.();
    }
    [this.queue, this.next] = [[], 0];
    whenEmpty();
  }
}
