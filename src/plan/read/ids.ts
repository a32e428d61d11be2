import { usageError } from '../../common/errors.js';
import { LIMITS } from '../limits.js';
import type { Task } from '../task.js';

/** One spelling for names that look alike: composed, and with no no-break spaces. */
export function spellingOf(name: string): string {
  return name.normalize().replace(/[\u00a0\u202f]/g, ' ');
}

export function taskId(written: string, place: string): string {
  const id = spellingOf(written.trim());
  if (id === '') throw usageError(`${place}: the task has no id`);
  if (id.length > LIMITS.idLength) throw usageError(`${place}: the id is longer than ${LIMITS.idLength} characters`);
  if (/\p{Cc}/u.test(id)) throw usageError(`${place}: the id holds a control character`);
  return id;
}

export function checkTaskCount(count: number, shown: string): void {
  if (count > LIMITS.tasks) throw usageError(`${shown} has more than the limit of ${LIMITS.tasks} tasks`);
}

/** Refuses a duplicate id, and a dependency on a task that the plan does not have. */
export function checkIds(tasks: readonly Task[]): void {
  const places = new Map<string, string>();
  for (const { id, place } of tasks) {
    if (places.has(id)) throw usageError(`${place}: duplicate id "${id}", first used at ${places.get(id)}`);
    places.set(id, place);
  }
  for (const { id, place, dependsOn } of tasks) {
    const unknown = dependsOn.find((dependency) => !places.has(dependency));
    if (unknown !== undefined) throw usageError(`${place}: "${id}" depends on the unknown task "${unknown}"`);
  }
}

/** Finds things by a key that several may share, in which case it names none of them. */
export function uniqueIndex<Item>(items: readonly Item[], keyOf: (item: Item) => string | undefined) {
  const index = new Map<string | undefined, Item | undefined>();
  for (const item of items) {
    const key = keyOf(item);
    if (key !== undefined) index.set(key, index.has(key) ? undefined : item);
  }
  return index;
}
