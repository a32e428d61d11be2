import { type Task, writeSetOf } from '../task.js';
import { covers } from './globs.js';
import { type Region, Regions, type Surroundings } from './regions.js';

export type Reason = 'write/write' | 'read/write' | 'exclusive';

/** Why a task cannot run beside one that was declared before it. */
export interface Clash {
  readonly reason: Reason;
  /** The path, pattern or exclusive name. */
  readonly on: string;
}

/** The earlier tasks that one task conflicts with. */
export interface Rivals {
  readonly all: Uint16Array;
  /** Those of them that write what it reads. */
  readonly producers: Uint16Array;
}

type Found = (earlier: number, later: number, describe: () => Clash) => void;

/** Finds each conflicting pair once. Tasks are known by their index. */
export function findConflicts(tasks: readonly Task[], tree: Surroundings, found: Found): Rivals[] {
  const regions = new Regions(tree);
  const declared = tasks.map((task, index) => ({
    reads: regions.declare(index, 'readers', task.reads),
    writes: regions.declare(index, 'writers', writeSetOf(task) ?? []),
    exclusive: new Set(task.exclusive),
  }));
  regions.compare();

  const holders = new Map<string, number[]>();
  const [rivals, producers] = [new EarlierTasks(tasks.length), new EarlierTasks(tasks.length)];
  return declared.map(({ reads, writes, exclusive }, later) => {
    const clashWith = (others: readonly number[], describe: () => Clash): void => {
      for (const earlier of others) {
        if (earlier >= later) break;
        if (rivals.add(earlier)) found(earlier, later, describe);
      }
    };
    const compare = (own: readonly Region[], side: 'readers' | 'writers', reason: Reason): void => {
      for (const region of own) {
        for (const other of region.meets) clashWith(other[side], () => ({ reason, on: commonPart(region, other) }));
      }
    };
    compare(writes, 'writers', 'write/write');
    compare(reads, 'writers', 'read/write');
    compare(writes, 'readers', 'read/write');
    for (const name of exclusive) {
      const earlier = holders.get(name) ?? [];
      clashWith(earlier, () => ({ reason: 'exclusive', on: name }));
      earlier.push(later);
      holders.set(name, earlier);
    }
    for (const region of reads) {
      for (const { writers } of region.meets) for (const writer of writers) if (writer < later) producers.add(writer);
    }
    return { all: rivals.take(), producers: producers.take() };
  });
}

function commonPart({ glob: a }: Region, { glob: b }: Region): string {
  if (covers(a, b)) return b.text;
  return covers(b, a) ? a.text : `${b.text} and ${a.text}`;
}

/** A set of task indexes that is cheap to fill and empty, task after task. */
class EarlierTasks {
  private readonly has: Uint8Array;
  private readonly members: Uint16Array;
  private size = 0;

  constructor(capacity: number) {
    this.has = new Uint8Array(capacity);
    this.members = new Uint16Array(capacity);
  }

  add(task: number): boolean {
    if (this.has[task]) return false;
    this.has[task] = 1;
    this.members[this.size++] = task;
    return true;
  }

  take(): Uint16Array {
    const members = this.members.slice(0, this.size);
    for (const task of members) this.has[task] = 0;
    this.size = 0;
    return members;
  }
}
