import { z } from 'zod';
import { messageOf, usageError } from '../../common/errors.js';
import { someOf } from '../../common/text.js';
import type { Plan, PlanFile, Task } from '../task.js';
import { PLAN_FORMATS } from './formats.js';
import { checkTaskCount, spellingOf, taskId } from './ids.js';
import { fieldOf } from './keys.js';
import { quoted, splitItems } from './words.js';
import { dependenciesIn } from './written-ids.js';

const isName = (value: unknown): boolean => typeof value === 'string' || typeof value === 'number';
const listOf = (value: unknown): unknown[] => (Array.isArray(value) ? value : [value ?? '']);

const name = z.custom(isName, 'expected a string').transform(String);
// Checked as a whole, so that a huge list of wrong items makes one error and not millions.
const names = z
  .custom((value) => listOf(value).every(isName), 'expected a list of strings')
  .transform((value) => listOf(value).flatMap((item) => String(item).trim() || []))
  .default([]);

const jobSchema = z.looseObject({
  id: name,
  reads: names,
  writes: names,
  exclusive: names,
  depends_on: names,
  est_s: z.number().min(0).max(1e9).nullish(),
  role: z.string().min(1).nullish(),
  run: z
    .string()
    .regex(/^[^\0]*$/, 'a command cannot hold NUL')
    .nullish(),
  text: z.string().nullish(),
});
const planSchema = z.looseObject({ claims_parallel: z.boolean().nullish(), jobs: z.array(z.unknown()) });

/** Reads par_batch's format: `{claims_parallel?, jobs: [{id, reads?, writes?, …}]}`. */
export function readJobsJson(file: PlanFile): Plan {
  const json = parseJson(file);
  checkFormat(json, file);
  const plan = check(planSchema, json, file, []);
  checkTaskCount(plan.jobs.length, file.shown);
  // A misspelt `writes` or `depends_on` would make an unsafe plan look safe.
  const ignored = new Set(Object.keys(plan).filter((key) => !Object.hasOwn(planSchema.shape, key)));

  const jobs = plan.jobs.map((entry, index) => {
    const job = check(jobSchema, entry, file, ['jobs', index]);
    const place = `${file.shown}: jobs[${index}]`;
    return { entry, job, place, id: taskId(job.id, place) };
  });
  const ids = new Set(jobs.map(({ id }) => id));
  const find = (id: string): string | undefined => (ids.has(id) ? id : undefined);
  const itemsIn = (text: string): string[] => (ids.has(spellingOf(text)) ? [text] : splitItems(text).items);
  const warnings: string[] = [];

  const tasks = jobs.map(({ entry, job, place, id }): Task => {
    const lists = { filesmodified: job.writes, dependson: job.depends_on, needs: [] as string[] };
    for (const key of Object.keys(job).filter((each) => !Object.hasOwn(jobSchema.shape, each))) {
      const [field, items] = [fieldOf(key) as keyof typeof lists, names.safeParse(job[key]).data];
      if (items && Object.hasOwn(lists, field)) lists[field] = lists[field].concat(items);
      else ignored.add(key);
    }
    return {
      id,
      place,
      file: file.path,
      text: job.text ?? describeJob(entry, place),
      reads: job.reads.map(quoted),
      writes: lists.filesmodified.map(quoted),
      // Two spellings of one name must not pass for two things.
      exclusive: job.exclusive
        .flatMap((each) => each.normalize('NFKC').toLowerCase().split(/[,;]/))
        .flatMap((each) => each.trim() || []),
      dependsOn: dependenciesIn(
        { dependson: lists.dependson.flatMap(itemsIn), needs: lists.needs.flatMap(itemsIn) },
        { id, place },
        find,
        warnings,
      ),
      seconds: job.est_s ?? undefined,
      role: job.role ?? undefined,
      run: job.run || undefined,
    };
  });
  if (ignored.size > 0) warnings.push(`${file.shown}: unknown keys are ignored: ${someOf([...ignored])}`);
  return { tasks, claimsParallel: plan.claims_parallel ?? false, warnings };
}

/** Tells the owner of a package.json, a workflow or another tool's tasks what was found and what was expected. */
function checkFormat(json: unknown, { shown }: PlanFile): void {
  const isObject = typeof json === 'object' && json !== null && !Array.isArray(json);
  if (isObject && 'jobs' in json && Array.isArray(json.jobs)) return;
  let found = Array.isArray(json) ? 'it is a list' : 'it is a single value';
  if (isObject && 'jobs' in json) found = 'its "jobs" is not a list';
  else if (isObject)
    found = `it has no "jobs", ${someOf(Object.keys(json)).replace(/^(?=.)/, 'only ') || 'nor any other key'}`;
  throw usageError(`${shown} is not a plan: ${found}. ${PLAN_FORMATS}`);
}

function parseJson({ text, shown }: PlanFile): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    const position = /at position (\d+)/.exec(messageOf(error))?.[1];
    const line = position === undefined ? '' : `:${text.slice(0, Number(position)).split('\n').length}`;
    throw usageError(`${shown}${line}: not valid JSON: ${messageOf(error)}. ${PLAN_FORMATS}`);
  }
}

function check<Value>(schema: z.ZodType<Value>, value: unknown, file: PlanFile, at: PropertyKey[]): Value {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const [issue] = result.error.issues;
  const where = z.core.toDotPath([...at, ...(issue?.path ?? [])]);
  throw usageError(`${file.shown}: ${where}: ${issue?.message}. ${PLAN_FORMATS}`);
}

function describeJob(job: unknown, place: string): string {
  try {
    return JSON.stringify(job);
  } catch {
    throw usageError(`${place} is nested too deeply`);
  }
}
