import { createHash } from 'node:crypto';
import { copyFileSync, lstatSync, opendirSync, renameSync, rmSync, type Stats } from 'node:fs';
import { join } from 'node:path';
import type { StateFolder } from '../common/state-folder.js';
import { keptFilesOf, piecesIn, readKept, sizeOfPiece, sizeOfPieces, unlessGone } from './kept-files.js';

const BLOCK_BYTES = 4096;
/** Larger contents are packed, and no copy of one is made on the serving thread. */
export const LARGE_BYTES = 512 * 1024;
/** Large contents whose sizes lie this close may be versions of one file. */
const SIMILAR_SIZES = 1.25;

const onDisk = (size: number): number => Math.ceil(size / BLOCK_BYTES) * BLOCK_BYTES;

/** A blob's plain file, or its list. */
export interface Stored {
  readonly blob: number;
  readonly size: number;
  readonly keptAt: number;
  /** That of the file or list. Equal small contents are links to one file. */
  readonly inode: number;
  readonly links: number;
  readonly bytes: number;
  readonly pieces: readonly string[] | undefined;
}

/** What could be stored in less space. */
export interface Redundancy {
  /** Small blobs with the same bytes as `twin`. */
  readonly equal: { blob: number; twin: number; size: number }[];
  readonly toPack: number[];
}

/** All that the store holds, and the space that it takes. */
export class Inventory {
  readonly all: Stored[] = [];
  bytes = 0;
  /** By inode or piece. */
  private readonly users = new Map<number | string, number>();

  constructor(private readonly state: StateFolder) {
    // A file that was moved here has its old modification time, and a new change time.
    forEachFile(state.versions, (blob, stat) => this.add(blob, stat, undefined));
    const names = new Map<string, string>();
    // One string for each piece, however many lists have it.
    const shared = (name: string): string => names.get(name) ?? (names.set(name, name).get(name) as string);
    forEachFile(state.packed, (blob, stat, file) => this.add(blob, stat, piecesIn(file).map(shared)));
  }

  /** Counts it as gone. */
  remove(stored: Stored): void {
    this.count(stored, -1);
  }

  findRedundancy(): Redundancy {
    const bySize = new Map<number, Stored[]>();
    const large: Stored[] = [];
    for (const stored of this.all) {
      if (stored.pieces || stored.size > LARGE_BYTES) large.push(stored);
      else if (!bySize.get(stored.size)?.push(stored)) bySize.set(stored.size, [stored]);
    }
    large.sort((a, b) => a.size - b.size);
    const isNearNext = (index: number): boolean =>
      (large[index + 1]?.size ?? Infinity) < (large[index]?.size ?? 0) * SIMILAR_SIZES;
    const toPack = large.filter(({ pieces }, index) => !pieces && (isNearNext(index - 1) || isNearNext(index)));
    return {
      equal: [...bySize.values()].flatMap((group) => this.findEqual(group)),
      toPack: toPack.map(({ blob }) => blob),
    };
  }

  /**
   * A rename keeps its target by linking it here first. If the daemon died before the rename itself,
   * the kept version is still the file in the tree, and would change with it.
   */
  unshareFromTree(): void {
    const copy = join(this.state.dir, 'unsharing');
    for (const { blob } of this.all.filter(({ inode, links }) => links > (this.users.get(inode) ?? 0))) {
      const { file } = keptFilesOf(this.state, blob);
      try {
        copyFileSync(file, copy);
        renameSync(copy, file);
      } finally {
        rmSync(copy, { force: true });
      }
    }
  }

  private findEqual(sameSize: readonly Stored[]): Redundancy['equal'] {
    if (sameSize.every(({ inode }) => inode === sameSize[0]?.inode)) return [];
    const digests = new Map<number, string | undefined>();
    const firsts = new Map<string | undefined, Stored>();
    return sameSize.flatMap((stored) => {
      const { blob, inode, size } = stored;
      if (!digests.has(inode)) digests.set(inode, this.digestOf(stored));
      const twin = firsts.get(digests.get(inode));
      if (!twin && digests.get(inode)) firsts.set(digests.get(inode), stored);
      return twin && twin.inode !== inode ? [{ blob, twin: twin.blob, size }] : [];
    });
  }

  /** None for one that is still a file of the tree too. */
  private digestOf({ blob, size, inode, links }: Stored): string | undefined {
    const bytes = links === this.users.get(inode) ? readKept(keptFilesOf(this.state, blob), size) : undefined;
    return bytes && createHash('sha256').update(bytes).digest('base64');
  }

  private add(blob: number, { size, ctimeMs, ino, nlink }: Stats, pieces: string[] | undefined): void {
    const stored = {
      blob,
      size: pieces ? sizeOfPieces(pieces) : size,
      keptAt: ctimeMs / 1000,
      inode: ino,
      links: nlink,
      bytes: onDisk(size),
      pieces,
    };
    this.all.push(stored);
    this.count(stored, 1);
  }

  private count({ inode, bytes, pieces = [] }: Stored, step: 1 | -1): void {
    const use = (unit: number | string, space: number): void => {
      const before = this.users.get(unit) ?? 0;
      this.users.set(unit, before + step);
      if (before === 0 || before + step === 0) this.bytes += step * space;
    };
    use(inode, bytes);
    for (const piece of pieces) use(piece, onDisk(sizeOfPiece(piece)));
  }
}

function forEachFile(dir: string, visit: (blob: number, stat: Stats, file: string) => void): void {
  const folder = unlessGone(() => opendirSync(dir, { bufferSize: 1024 }));
  for (let entry = folder?.readSync(); entry; entry = folder?.readSync()) {
    const file = join(dir, entry.name);
    const stat = /^\d+(?:\._+)?$/.test(entry.name) ? lstatSync(file, { throwIfNoEntry: false }) : undefined;
    if (stat) visit(Number.parseInt(entry.name, 10), stat, file);
  }
  folder?.closeSync();
}
