import { posix } from 'node:path';
import type { Tree } from '../client/tree.js';
import { readFrontMatter } from '../plan/read/front-matter.js';
import { isGsdPlanName, summaryNamesOf } from '../plan/read/gsd.js';
import { pathsOf } from '../plan/read/lists.js';
import { isOutsideTree, rootedPattern } from '../plan/read/paths.js';
import { patternsIn } from './write-set-line.js';

// The write set that a sub-agent's prompt gives it.

const PATH = /(?<![^\s"'`<>()[\]@,;*])[^\s"'`<>()[\]@,;*]+\.md\b/gi;
const MAX_PLANS = 64;
/** What GSD's executors keep up to date beside their plan's files. */
const BOOKKEEPING = ['STATE.md', 'ROADMAP.md', 'REQUIREMENTS.md'];

export interface Brief {
  readonly prompt: string;
  readonly type: string | undefined;
  /** Its `cwd` is where the agent was started. */
  readonly tree: Tree;
}

/** Takes paths from the root. */
export interface PlanFiles {
  read(path: string): string | undefined;
  list(folder: string): string[];
}

/** Patterns from the root, or `undefined` if it declares nothing. Throws a usage error for what cannot be read. */
export function declaredWrites(brief: Brief, files: PlanFiles): string[] | undefined {
  const written = patternsIn(brief.prompt)?.map((pattern) => rootedPattern(brief.tree, pattern));
  return (written ?? plannedWrites(brief, files))?.filter((pattern) => !isOutsideTree(pattern));
}

/** A prompt may also name plans that are done, and GSD's other agents only look at plans. */
function plannedWrites({ prompt, type = '', tree }: Brief, files: PlanFiles): string[] | undefined {
  if (/\bgsd[-:]/.test(type) && !type.includes('executor')) return undefined;
  const named = new Set(prompt.match(PATH)?.filter((path) => isGsdPlanName(posix.basename(path))));
  const paths = new Set([...named].slice(0, MAX_PLANS).flatMap((path) => placesOf(path, tree, files)));
  const plans = [...paths].flatMap((path) => readPlan(path, tree, files) ?? []);
  const open = plans.filter(({ isDone }) => !isDone);
  return plans.length > 0 ? (open.length > 0 ? open : plans).flatMap(({ writes }) => writes) : undefined;
}

/** A bare name is looked for among the phases. */
function placesOf(named: string, { root, cwd }: Tree, files: PlanFiles): string[] {
  const phases = posix.relative(root, `${cwd}/.planning/phases`);
  const folders = named.includes('/') ? [] : files.list(phases).map((phase) => `${root}/${phases}/${phase}`);
  const places = [cwd, root, ...folders].map((folder) => posix.relative(root, posix.resolve(folder, named)));
  return places.filter((path) => !path.startsWith('../') && files.read(path) !== undefined).slice(0, 1);
}

function readPlan(path: string, tree: Tree, files: PlanFiles): { writes: string[]; isDone: boolean } | undefined {
  const text = (files.read(path) ?? '').replace(/\r\n?/g, '\n');
  const modified = readFrontMatter({ path, shown: path, text }, ['filesmodified'])?.get('filesmodified');
  if (!modified) return undefined;
  const [folder, name] = [posix.dirname(path), posix.basename(path)];
  const planning = /^(?:.*\/)?\.planning(?=\/)/.exec(path)?.[0];
  const project = planning ? { ...tree, cwd: posix.join(tree.root, planning, '..') } : tree;
  const summaries = summaryNamesOf(name).map((summary) => posix.join(folder, summary));
  const own = planning ? [`${folder}/deferred-items.md`, ...BOOKKEEPING.map((file) => `${planning}/${file}`)] : [];
  return {
    writes: [...pathsOf(modified, path).map((pattern) => rootedPattern(project, pattern)), ...summaries, ...own],
    isDone: summaries.some((summary) => files.read(summary) !== undefined),
  };
}
