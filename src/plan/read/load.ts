import { statSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import type { Tree } from '../../client/tree.js';
import { UserError, usageError } from '../../common/errors.js';
import { checkPatternCount } from '../../policy/patterns.js';
import { LIMITS } from '../limits.js';
import type { Plan, PlanFile, Task } from '../task.js';
import { PLAN_FORMATS } from './formats.js';
import { isGsdPlanName, namesIn, readGsdFolder } from './gsd.js';
import { checkIds } from './ids.js';
import { readJobsJson } from './jobs-json.js';
import { rootedPattern } from './paths.js';
import { withPlainPaths } from './plan-paths.js';
import { withRoles } from './roles.js';
import { readTaskMarkdown } from './task-markdown.js';
import { readFoundFile, readPlanFile, unreadable } from './text-file.js';

/** Reads a plan in any format. Its ids are unique, its dependencies known, and its patterns start at the root. */
export function loadPlan(tree: Tree, source: string): Plan {
  const path = resolve(tree.cwd, source);
  const written = isFolder(path, source) ? readFolder(path, source) : readFile(readPlanFile(path, source));
  const plan = withPlainPaths(tree, written);
  if (plan.tasks.length === 0) {
    throw usageError([`${source} has no tasks. ${PLAN_FORMATS}`, ...plan.warnings.slice(0, 1)].join('\n'));
  }
  checkIds(plan.tasks);
  checkPatternTotal(plan.tasks);
  return { ...plan, tasks: withRoles(tree, plan.tasks.map(rooter(tree))) };
}

function isFolder(path: string, shown: string): boolean {
  try {
    return statSync(path).isDirectory();
  } catch (error) {
    throw unreadable(shown, error);
  }
}

function readFolder(folder: string, shown: string): Plan {
  const names = namesIn(folder, shown);
  const list = names.find((name) => /^tasks?\.md$/i.test(name));
  if (list === undefined || names.some(isGsdPlanName)) return readGsdFolder(folder, shown, names);
  return readTaskMarkdown(readFoundFile(join(folder, list), join(shown, list)));
}

function readFile(file: PlanFile): Plan {
  if (file.text.trim() === '') return { tasks: [], warnings: [] };
  if (/\.json$/i.test(file.path) || file.text.trimStart().startsWith('{')) return readJobsJson(file);
  const plan = readTaskMarkdown(file);
  return plan.tasks.length === 0 && isGsdPlanName(basename(file.path)) ? readOneGsdPlan(file) : plan;
}

/** One plan of a phase, by itself. */
function readOneGsdPlan({ path, shown }: PlanFile): Plan {
  const [folder, shownFolder] = [dirname(path), dirname(shown)];
  const phase = readGsdFolder(folder, shownFolder, namesIn(folder, shownFolder));
  const task = phase.tasks.find(({ file }) => file === path);
  if (!task) throw usageError(`${shown} is superseded`);
  const done = new Set(phase.tasks.filter((other) => other.done).map(({ id }) => id));
  const waiting = task.dependsOn.filter((id) => !done.has(id));
  return {
    tasks: [{ ...task, dependsOn: [], declaredWave: undefined }],
    warnings: [
      ...phase.warnings.filter((warning) => warning.startsWith(task.place)),
      ...waiting.map((id) => `${task.place}: depends on ${id}, which is not done`),
    ],
  };
}

function rooter(tree: Tree): (task: Task) => Task {
  const known = new Map<string, string>();
  const root = (written: string): string => {
    if (!known.has(written)) known.set(written, rootedPattern(tree, written));
    return known.get(written) as string;
  };
  const rootAll = (patterns: readonly string[]): string[] => [...new Set(patterns.map(root))];
  return (task) => {
    try {
      return { ...task, reads: rootAll(task.reads), writes: task.writes && rootAll(task.writes) };
    } catch (error) {
      throw placed(error, task.place);
    }
  };
}

function checkPatternTotal(tasks: readonly Task[]): void {
  let place = '';
  function* patterns(): Generator<string> {
    for (const task of tasks) {
      place = task.place;
      yield* new Set(task.reads);
      yield* new Set(task.writes);
    }
  }
  try {
    checkPatternCount(patterns(), { all: LIMITS.patterns, wild: LIMITS.patterns });
  } catch (error) {
    throw placed(error, place);
  }
}

function placed(error: unknown, place: string): unknown {
  return error instanceof UserError ? usageError(`${place}: ${error.message}`) : error;
}
