import type { Attempt } from '../common/wait.js';
import type { NodeId } from '../fuse/wire.js';
import type { Stat } from '../linux/stat.js';
import type { Actor } from '../sessions/actor.js';

// A view is the tree as some callers see it: other files, or none, at a few paths.

/** The nodes of views are numbered above all others. */
export const VIEW_BASE = 2 ** 42;

export interface Bytes {
  readonly size: number;
  read(start?: number, end?: number): Buffer;
  /** For a kept content, which a collection may remove. */
  isGone?(): boolean;
}

export function bytesIn(content: Uint8Array): Bytes {
  const buffer = Buffer.from(content.buffer, content.byteOffset, content.length);
  return { size: buffer.length, read: (start, end) => buffer.subarray(start, end) };
}

export const areEqual = (a: Bytes, b: Bytes): boolean => a === b || (a.size === b.size && a.read().equals(b.read()));

export const NO_BYTES = bytesIn(Buffer.alloc(0));

/** What git compares to tell, unread, that a file is unchanged. */
export type Looks = Pick<Stat, 'inoLow' | 'uid' | 'gid' | 'size' | 'mtime' | 'ctime'>;

let lastId = VIEW_BASE;

/** A file, link or folder that only a view has. Another content is another node, which is how git notices it. */
export class ViewNode {
  readonly id = ++lastId as NodeId;
  /** How many references the kernel holds. */
  lookups = 0;

  constructor(
    readonly path: string,
    readonly mode: number,
    public bytes: Bytes,
    readonly time: number,
    /** Where it is to pass for a file that git knows. */
    readonly looks?: Looks,
  ) {}
}

/** One caller's way into its view. Methods that take an `Attempt` may throw `Wait`. */
export interface Viewer {
  /** `undefined` where it sees what everybody does. What is `veiled` is absent too, but keeps its name in the kernel. */
  find(path: string, attempt: Attempt): ViewNode | 'absent' | 'veiled' | undefined;
  /** Refuses what may not be opened. */
  opening(actor: Actor, node: ViewNode, writes: boolean): void;
  /** Call before each change of a name, with the path if it makes a file. */
  goesOn(attempt: Attempt, creating?: string): void;
  /** Whether a change to this name is made in the view. If not, the view has let go of it. */
  keeps(path: string): boolean;
  /** Says whether the view has dealt with it. */
  remove(actor: Actor, path: string): boolean;
  /** A new entry. A file is empty until it has been `written`. */
  add(actor: Actor, node: ViewNode): void;
  written(actor: Actor, node: ViewNode, attempt: Attempt): void;
}

export interface Views {
  /** While none is, every caller sees the same. */
  readonly areActive: boolean;
  /** Whether what the path holds depends on who asks, so that the kernel may not cache it. */
  differAt(path: string): boolean;
  /** Whether some view has a file below it, and so needs a folder there. */
  reachBelow(path: string): boolean;
  viewerOf(tid: number): Viewer | undefined;
}
