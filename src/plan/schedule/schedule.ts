import { usageError } from '../../common/errors.js';
import { MAX_LISTED } from '../limits.js';
import type { Task } from '../task.js';
import { type Clash, findConflicts, type Rivals } from './conflicts.js';
import { Precedence } from './precedence.js';
import type { Surroundings } from './regions.js';

export interface Conflict extends Clash {
  /** Ids. `a` runs before `b`. */
  readonly a: string;
  readonly b: string;
  /** Whether `depends_on` already keeps the two apart. */
  readonly ordered: boolean;
}

/** Tasks are known by their index in `tasks`. */
export interface Schedule {
  readonly tasks: readonly Task[];
  readonly precedence: Precedence;
  /** The first `MAX_LISTED`, those that `depends_on` does not order first. */
  readonly conflicts: readonly Conflict[];
  readonly conflictCount: number;
  readonly unorderedCount: number;
  /** The tasks that one names in `depends_on`, and those before it that write what it reads. */
  dependenciesOf(task: number): number[];
}

/** Orders tasks by `depends_on`, then producers before consumers, then the other conflicts as they were declared. */
export function schedule(tasks: readonly Task[], tree: Surroundings): Schedule {
  const indexOf = new Map(tasks.map(({ id }, index) => [id, index]));
  const named = (task: number): number[] => (tasks[task] as Task).dependsOn.flatMap((id) => indexOf.get(id) ?? []);
  const declared = new Precedence(tasks.length).with(named, (chain) => refuseCycle(tasks, chain));

  const open = { count: 0, listed: [] as [number, number, Clash][] };
  const settled = { count: 0, listed: [] as [number, number, Clash][] };
  const rivals = findConflicts(tasks, tree, (earlier, later, describe) => {
    const kind = declared.precedes(earlier, later) || declared.precedes(later, earlier) ? settled : open;
    if (kind.count++ < MAX_LISTED) kind.listed.push([earlier, later, describe()]);
  });
  const rivalsOf = (task: number): Rivals => rivals[task] as Rivals;
  const precedence = keepUnknownAlone(
    tasks,
    declared.with((task) => rivalsOf(task).producers).with((task) => rivalsOf(task).all),
  );

  const conflicts = [open, settled].flatMap((kind) =>
    kind.listed
      .sort((x, y) => x[1] - y[1] || x[0] - y[0])
      .map(([earlier, later, clash]): Conflict => {
        const [a, b] = precedence.precedes(earlier, later) ? [earlier, later] : [later, earlier];
        return { a: (tasks[a] as Task).id, b: (tasks[b] as Task).id, ...clash, ordered: kind === settled };
      }),
  );
  return {
    tasks,
    precedence,
    conflicts: conflicts.slice(0, MAX_LISTED),
    conflictCount: open.count + settled.count,
    unorderedCount: open.count,
    dependenciesOf: (task) =>
      [...new Set([...named(task), ...rivalsOf(task).producers])].filter((other) => precedence.precedes(other, task)),
  };
}

/** A task with an unknown write set could clash with any other: it follows all before it, and all after it follow it. */
function keepUnknownAlone(tasks: readonly Task[], precedence: Precedence): Precedence {
  const wishes = new Map<number, number[]>();
  let sinceLast: number[] = [];
  let last: number[] = [];
  for (const task of precedence.order) {
    if (tasks[task]?.writes === undefined) {
      wishes.set(task, [...last, ...sinceLast]);
      [last, sinceLast] = [[task], []];
    } else {
      wishes.set(task, last);
      sinceLast.push(task);
    }
  }
  return last.length === 0 ? precedence : precedence.with((task) => wishes.get(task) ?? []);
}

function refuseCycle(tasks: readonly Task[], chain: readonly number[]): never {
  const cycle = chain.slice(chain.indexOf(chain.at(-1) as number)).map((index) => tasks[index] as Task);
  const ids = cycle.map(({ id }) => id);
  const shown = ids.length > 20 ? [...ids.slice(0, 18), '…', ...ids.slice(-2)] : ids;
  throw usageError(`${cycle[0]?.place}: depends_on makes a cycle: ${shown.join(' -> ')}`);
}

/** Each task in the first wave that has room and comes after all that it must follow. */
export function wavesOf({ precedence }: Schedule, maxParallel = Infinity): number[][] {
  const waves: number[][] = [];
  const waveOf = new Int32Array(precedence.size);
  for (const task of precedence.order) {
    let wave = 0;
    for (const parent of precedence.parents[task] ?? []) wave = Math.max(wave, (waveOf[parent] as number) + 1);
    while ((waves[wave]?.length ?? 0) >= maxParallel) wave++;
    if (wave === waves.length) waves.push([]);
    waves[wave]?.push(task);
    waveOf[task] = wave;
  }
  return waves.map((wave) => wave.sort((a, b) => a - b));
}

/** The chain of tasks whose weights add up to the most. */
export function criticalPath({ precedence }: Schedule, weightOf: (task: number) => number): number[] {
  interface Chain {
    task: number;
    weight: number;
    before: Chain | undefined;
  }
  const chains: Chain[] = [];
  const heavier = (a: Chain | undefined, b: Chain | undefined): Chain | undefined =>
    a && b && a.weight > b.weight ? a : b;
  let heaviest: Chain | undefined;
  for (const task of precedence.order) {
    const before = precedence.parents[task]?.map((parent) => chains[parent]).reduce(heavier, undefined);
    chains[task] = { task, weight: weightOf(task) + (before?.weight ?? 0), before };
    heaviest = heavier(heaviest, chains[task]);
  }
  const path: number[] = [];
  for (let link = heaviest; link; link = link.before) path.push(link.task);
  return path.reverse();
}
