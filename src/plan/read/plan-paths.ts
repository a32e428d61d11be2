import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import type { Tree } from '../../client/tree.js';
import { nativeName } from '../../common/names.js';
import type { Plan, Task } from '../task.js';
import { saysNone } from './lists.js';
import { REMARK_MARK, unquoted } from './words.js';
import { type IsKnown, plainPaths } from './written-paths.js';

/** Turns the items that a reader found into paths, and warns of each that it cannot be sure of. */
export function withPlainPaths(tree: Tree, plan: Plan): Plan {
  const isKnown = knownPaths(tree, plan.tasks);
  const warnings = [...plan.warnings];
  const tasks = plan.tasks.map((task): Task => {
    const read = (items: readonly string[]): string[] => {
      const { paths, doubts } = plainPaths(saysNone(items) ? [REMARK_MARK + items.join(' ')] : items, isKnown);
      if (!task.done) for (const doubt of doubts) warnings.push(`${task.place}: ${doubt}`);
      return paths;
    };
    return { ...task, reads: read(task.reads), writes: task.writes && read(task.writes) };
  });
  return { ...plan, tasks, warnings };
}

function knownPaths({ cwd }: Tree, tasks: readonly Task[]): IsKnown {
  const items = tasks.flatMap(({ reads, writes = [] }) => [...reads, ...writes]).map(unquoted);
  const named = new Set(items.filter((item) => /^[\w./-]*[a-zA-Z\d]$/.test(item) && !/^L?[\d-]+$|\.{3}/.test(item)));
  return (path) => path !== '' && (named.has(path) || existsSync(nativeName(resolve(cwd, path))));
}
