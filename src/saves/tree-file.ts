import type { Content } from '../common/content.js';
import type { Attempt } from '../common/wait.js';
import type { Version } from '../knowledge/file-record.js';
import type { UnguardedZone } from '../ledger/record.js';
import { O_ACCMODE, O_RDONLY, O_RDWR, O_TRUNC } from '../linux/files.js';
import { isFolder, type Stat } from '../linux/stat.js';
import type { Actor, CallingProcess } from '../sessions/actor.js';

// What passes between this folder and the overlay.

/** How a file looks from outside. Its `stamp` changes with its modification time. */
export interface Shape {
  readonly size: number;
  readonly mode: number;
  readonly stamp: number;
}

/** The process that wrote a content, and when it did. */
export interface Scribe {
  readonly process: CallingProcess;
  readonly time: number;
  /** Seconds that it had queued. */
  readonly waited: number;
}

export interface TreeFile extends Shape {
  /** `undefined` once it has no name. */
  readonly path: string | undefined;
  readonly links: number;
  readonly handles: readonly OpenFile[];
  /** Set once a save has renamed it to its backup name. An open that was on its way is meant for the file that follows. */
  isSetAside: boolean;
  /** Who last saved it, in case it is renamed into place. */
  scribe: Scribe | undefined;
}

export interface OpenFile {
  readonly actor: Actor;
  readonly flags: number;
  readonly openedAt: number;
  readonly file: TreeFile;
  /** Readable too wherever the file's mode allows. */
  readonly fd: number;
  /** Only where it is `cached` may a read through it go unseen. Old kernels need `watched` in place of `direct`. */
  readonly reads: 'cached' | 'direct' | 'watched';
  readonly writer: HandleWriter | undefined;
  /** The version that it has read, where that may show its session anything. */
  version: Version | undefined;
  /** Set when another session took its file's name away: the path, and who did it. */
  displaced: { readonly path: string; readonly by: string; readonly replaced: boolean } | undefined;
  /** Another session's save that began to rewrite the file while this had it open to read. */
  overtaken: { readonly path: string; readonly session: string; readonly isOver: boolean } | undefined;

  /** These change the backing file and keep `file` up to date. */
  writeAt(data: Buffer, offset: number): number;
  append(data: Buffer): void;
  truncateNow(size: number): void;
  /** Leaves the serving thread where that would take long. */
  truncate(size: number): Promise<void> | undefined;
  /** Call after changing the file through `fd` in a way that the kernel knows nothing of. */
  changedBehindKernel(): void;
}

export const onlyReads = ({ flags }: OpenFile): boolean => (flags & O_ACCMODE) === O_RDONLY;

/** Whether it shares the file by the program's own locks, and so neither waits nor makes others wait. */
export function sharesFile({ flags }: OpenFile): boolean {
  return (flags & (O_ACCMODE | O_TRUNC)) === O_RDWR;
}

export interface WriteRequest {
  readonly data: Buffer;
  readonly offset: number;
  readonly appends: boolean;
  /** Written back from a shared mapping. */
  readonly fromMapping: boolean;
}

/** All changes through one handle. Methods may throw `Wait` before they change anything. */
export interface HandleWriter {
  /** Whether it needs to hear of each `close`. */
  readonly wantsFlush: boolean;
  /** Whether its changes go in the ledger. */
  readonly records: boolean;
  write(request: WriteRequest, attempt: Attempt): number | Promise<number>;
  truncate(size: number, attempt: Attempt): Promise<void> | undefined;
  /** Any other change in place. */
  alter(change: () => void, attempt: Attempt): void;
  /** One of the handle's descriptors was closed. */
  flush(by: CallingProcess): Promise<void> | undefined;
  /** The handle's descriptor must stay open until the result settles. */
  close(): Promise<void> | undefined;
  /** Brings the ledger up to date with it. */
  journalProgress(): void;
}

/** A name in a folder. */
export interface Place {
  /** The folder's descriptor, good until the request returns or waits. */
  readonly folder: number;
  readonly name: string;
  readonly path: string;
  /** What is there now. */
  readonly file: TreeFile | undefined;
  /** Whether its contents are kept and guarded, which they are not on free paths. */
  readonly versioned: boolean;
  readonly unguarded?: UnguardedZone | undefined;
}

/** The mode of the folder that is there, as a record has it. */
export function folderIn({ file }: Pick<Place, 'file'>): Content | undefined {
  return file && isFolder(file.mode) ? { blob: 0, size: 0, mode: file.mode } : undefined;
}

export type Occupied = Place & { readonly file: TreeFile };

/** What the daemon does in the tree on its own account. */
export interface TreeAccess {
  stat(path: string): Stat | undefined;
  read(path: string, limit: number): Buffer | undefined;
  place(path: string): Place;
  /** Puts a kept content at the path, in one step. */
  put(path: string, content: Content): void;
  /** Lends a handle on the file at the path. */
  appending(path: string, actor: Actor, use: (handle: OpenFile) => void): void;
}
