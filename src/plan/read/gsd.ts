import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { usageError } from '../../common/errors.js';
import { decodeName, nativeName } from '../../common/names.js';
import { describeSize, LIMITS } from '../limits.js';
import type { Plan, PlanFile, Task } from '../task.js';
import { type FrontMatterEntry, frontMatterEntries, readFrontMatter } from './front-matter.js';
import { checkTaskCount, taskId, uniqueIndex } from './ids.js';
import { doubtAboutKey, fieldOf } from './keys.js';
import { readWave } from './lists.js';
import { readFoundFile, unreadable } from './text-file.js';
import { unquoted } from './words.js';
import { dependenciesIn, type WrittenDependencies } from './written-ids.js';

const PLAN_NAME = /^(?:[^.].*-plan|plan(?:-\d[\w.]*)?)\.md$/i;
const KEYS = ['dependson', 'needs', 'filesmodified', 'wave', 'status', 'phase'];
const NUMBER = '\\d+[a-z]?(?:\\.\\d+)*';
const PHASE_AND_PLAN = new RegExp(`^(${NUMBER})-(${NUMBER})(?:-|$)`, 'i');
const PLAN_ALONE = new RegExp(`^(?:plan[- ]?)?(${NUMBER})(?:-|$)`, 'i');
const PHASE_ALONE = new RegExp(`^(?:phase[- ]?)?(${NUMBER})`, 'i');

interface Entry {
  /** Its `dependsOn` is still empty. */
  readonly task: Task;
  readonly dependencies: WrittenDependencies;
  readonly unread: readonly FrontMatterEntry[];
  readonly phase: string;
  readonly number: string | undefined;
  readonly superseded: boolean;
}

export function isGsdPlanName(name: string): boolean {
  return PLAN_NAME.test(name);
}

export function namesIn(folder: string, shown: string): string[] {
  try {
    const names = readdirSync(nativeName(folder), 'buffer').map((name) => decodeName(name));
    return names.sort(new Intl.Collator('en', { numeric: true }).compare);
  } catch (error) {
    throw unreadable(shown, error);
  }
}

/** Reads the GSD plans among a folder's `names`, in the order of their numbers. */
export function readGsdFolder(folder: string, shown: string, names: readonly string[]): Plan {
  const warnings: string[] = [];
  const planNames = names.filter(isGsdPlanName);
  checkTaskCount(planNames.length, shown);
  const present = new Set(names.map((name) => name.toLowerCase()));
  let size = 0;
  const entries = planNames.map((name): Entry => {
    const file = readFoundFile(join(folder, name), join(shown, name));
    size += file.text.length;
    if (size > LIMITS.planFolderBytes) {
      throw usageError(`the plans in ${shown} are larger than the limit of ${describeSize(LIMITS.planFolderBytes)}`);
    }
    const summaries = summaryNamesOf(name);
    const done = summaries.some((candidate) => present.has(candidate.toLowerCase()));
    return entryOf(file, idOf(name), { done, summaryFile: join(folder, summaries[0] as string) }, warnings);
  });
  return { tasks: resolveDependencies(entries, warnings), warnings };
}

/** The usual one first. */
export function summaryNamesOf(plan: string): string[] {
  return [...new Set([plan.replace(/plan(?=(-\d[\w.]*)?\.md$)/i, 'SUMMARY'), `${idOf(plan)}-SUMMARY.md`])];
}

function idOf(name: string): string {
  return name.replace(/(-plan)?\.md$/i, '');
}

/** `06.1` and `6.1` are one phase. */
function canonical(number: string): string {
  return number.toLowerCase().replace(/(^|\.)0+(?=\d)/g, '$1');
}

function entryOf(file: PlanFile, id: string, summary: Pick<Task, 'done' | 'summaryFile'>, warnings: string[]): Entry {
  const place = file.shown;
  const fields = readFrontMatter(file, KEYS);
  const files = fields?.get('filesmodified');
  const scalar = (key: string): string => unquoted(fields?.get(key)?.[0] ?? '');
  const superseded = scalar('status').toLowerCase() === 'superseded';
  if (!files && !superseded && !summary.done) {
    const lacks = fields ? 'files_modified' : 'front matter';
    warnings.push(`${place} has no ${lacks}, so its write set is unknown and it runs alone`);
  }
  const [, phase, number = PLAN_ALONE.exec(id)?.[1]] = PHASE_AND_PLAN.exec(id) ?? [];
  return {
    task: {
      id: taskId(id, place),
      place,
      file: file.path,
      text: file.text,
      reads: [],
      writes: files,
      exclusive: [],
      dependsOn: [],
      declaredWave: readWave(fields?.get('wave')?.[0], place, warnings),
      ...summary,
    },
    dependencies: { dependson: fields?.get('dependson'), needs: fields?.get('needs') },
    unread: frontMatterEntries(file)?.filter(({ label }) => ![...KEYS, 'plan'].includes(fieldOf(label))) ?? [],
    phase: canonical(phase ?? PHASE_ALONE.exec(scalar('phase'))?.[1] ?? ''),
    number: number && canonical(number),
    superseded,
  };
}

/** An unknown dependency in the plan's own phase is left as it is, for `checkIds` to refuse. */
function resolveDependencies(entries: readonly Entry[], warnings: string[]): Task[] {
  const byId = new Map<string, Entry>();
  for (const entry of entries) {
    const { id, place } = entry.task;
    const first = byId.get(id.toLowerCase());
    if (first) throw usageError(`${place}: duplicate id "${id}", first used at ${first.task.place}`);
    byId.set(id.toLowerCase(), entry);
  }
  const byNumber = uniqueIndex(entries, ({ phase, number }) => number && `${phase}-${number}`);

  const lookUp = (written: string, phase: string): Entry | undefined => {
    const target = targetOf(nameIn(written), phase);
    return byId.get(nameIn(written).toLowerCase()) ?? byNumber.get(`${target.phase ?? phase}-${target.number}`);
  };
  const resolve = (written: string, { task, phase }: Entry): string[] => {
    const [target, found] = [targetOf(nameIn(written), phase), lookUp(written, phase)];
    if (found && !found.superseded) return [found.task.id];
    if (!found && (target.phase === undefined || target.phase === phase)) return [written];
    const why = found ? 'which is superseded' : 'in another phase, which is taken to be done';
    if (!task.done) warnings.push(`${task.place}: depends on ${written}, ${why}`);
    return [];
  };
  return entries
    .filter((entry) => !entry.superseded)
    .map((entry) => {
      const { task, phase, dependencies, unread } = entry;
      const doubts = task.done ? [] : warnings;
      const byFullId = (name: string): string | undefined => (name === task.id ? undefined : byId.get(name)?.task.id);
      for (const { label, value, place } of unread) doubts.push(...doubtAboutKey(label, value, place, byFullId));
      // `03-01-PLAN.md and p/03-02-PLAN.md` is not the path of one plan.
      const find = (name: string): string | undefined =>
        /[,;]|\s\S*[\s/]|\d\s/.test(name.slice(0, LIMITS.idLength)) && !byId.has(name.toLowerCase())
          ? undefined
          : lookUp(name, phase)?.task.id;
      const written = dependenciesIn(dependencies, task, find, doubts);
      return { ...task, dependsOn: written.flatMap((name) => resolve(name, entry)) };
    });
}

/** A dependency may be given as the plan's file. */
function nameIn(written: string): string {
  return written.slice(written.lastIndexOf('/') + 1).replace(/(-plan)?(\.md)?$/i, '');
}

/** What a dependency points at: `03-02` at a plan of a phase, `02` at one of the same phase, `Phase 3` at a phase. */
function targetOf(name: string, ownPhase: string): { phase?: string; number?: string } {
  const [, phase, number] = PHASE_AND_PLAN.exec(name.replace(/^(phase|plan)[- ]?/i, '')) ?? [];
  if (phase && number) return { phase: canonical(phase), number: canonical(number) };
  const bare = /^(?:plan[- ]?)?(\d+[a-z]?)$/i.exec(name)?.[1];
  if (bare) return { number: canonical(bare) };
  const leading = PHASE_ALONE.exec(name)?.[1];
  if (leading === undefined) return {};
  const dotted = canonical(leading);
  // Within phase 3, `3.2` is its second plan.
  return dotted.startsWith(`${ownPhase}.`) ? { number: dotted.slice(ownPhase.length + 1) } : { phase: dotted };
}
