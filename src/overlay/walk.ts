import { setImmediate as yieldToRequests } from 'node:timers/promises';
import { elapsedMs } from '../common/clock.js';
import { type FolderEntry, isDotEntry, readFolder } from '../linux/files.js';
import { SystemError } from '../linux/libc.js';
import { S_IFDIR, S_IFMT, statAt } from '../linux/stat.js';
import { Folder } from './node.js';
import type { NodeTable } from './node-table.js';

const SLICE_MS = 1;
/** Enough to keep another thread busy, and few enough that other jobs soon get their turn there. */
const AT_ONCE = 8;

export interface Visited {
  readonly folder: Folder;
  readonly name: string;
  readonly ino: bigint;
  /** The type bits of its mode. */
  readonly type: number;
}

/** Everything below a folder, parents first. `enters` says which folders to go into. What cannot be read is passed over. */
export function* walk(
  nodes: NodeTable,
  top: Folder,
  enters: (folder: Folder) => boolean = () => true,
): Generator<Visited> {
  const pending = [top];
  for (let folder = pending.pop(); folder; folder = pending.pop()) {
    nodes.closeOldFolders();
    try {
      for (const { name, ino, type: listedType } of entriesOf(nodes, folder)) {
        const type = listedType || (statAt(nodes.fdOf(folder), name)?.mode ?? 0) & S_IFMT;
        yield { folder, name, ino, type };
        const child = type === S_IFDIR ? nodes.look(folder, name)?.node : undefined;
        if (child instanceof Folder && enters(child)) pending.push(child);
      }
    } catch (error) {
      if (!(error instanceof SystemError)) throw error;
    }
  }
}

function* entriesOf(nodes: NodeTable, folder: Folder): Generator<FolderEntry> {
  for (let position: bigint | undefined = 0n; position !== undefined; ) {
    const batch = readFolder(nodes.fdOf(folder), position);
    position = batch.at(-1)?.next;
    yield* batch.filter(({ name }) => !isDotEntry(name));
  }
}

/** Goes through the items in slices, with requests served while it `rests` in between. */
export async function inSlices<T>(
  items: Iterable<T>,
  visit: (item: T) => void,
  rests: () => Promise<unknown> = yieldToRequests,
): Promise<void> {
  let sliceEnd = elapsedMs() + SLICE_MS;
  for (const item of items) {
    visit(item);
    if (elapsedMs() < sliceEnd) continue;
    await rests();
    sliceEnd = elapsedMs() + SLICE_MS;
  }
}

/** The same for steps that may wait, of which a few are under way at once. Gives their results. */
export async function mapInSlices<T, Result>(
  items: readonly T[],
  step: (item: T) => Promise<Result>,
): Promise<Result[]> {
  const [results, pending] = [[] as Result[], items.entries()];
  const work = async (): Promise<void> => {
    let sliceEnd = elapsedMs() + SLICE_MS;
    for (const [index, item] of pending) {
      results[index] = await step(item);
      if (elapsedMs() < sliceEnd) continue;
      await yieldToRequests();
      sliceEnd = elapsedMs() + SLICE_MS / AT_ONCE;
    }
  };
  await Promise.all(items.slice(0, AT_ONCE).map(work));
  return results;
}
