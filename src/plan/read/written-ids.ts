import { someOf } from '../../common/text.js';
import { spellingOf } from './ids.js';
import { saysNone } from './lists.js';
import { CONNECTOR, DASH, excerpt, isRemark, linkIn, mentionsIn, unquoted, withoutBold, wordsOf } from './words.js';

// Finds the tasks that a list of dependencies names, in any format.

/** The id of the plan's task that a name stands for. */
export type FindId = (name: string) => string | undefined;

/** The items under `depends_on`, and under keys such as `requires`, which may also name what is no task. */
export interface WrittenDependencies {
  readonly dependson?: readonly string[] | undefined;
  readonly needs?: readonly string[] | undefined;
}

/** A name under `depends_on` that is no task is left as it is, for the caller to refuse. */
export function dependenciesIn(
  { dependson = [], needs = [] }: WrittenDependencies,
  task: { id: string; place: string },
  find: FindId,
  warnings: string[],
): string[] {
  const remarks: string[] = [];
  const namesOf = (items: readonly string[]): string[] => {
    const isNone = saysNone(items) && find(unquoted(items[0] as string)) === undefined;
    if (isNone) remarks.push(items.join(' '));
    return isNone ? [] : items.flatMap((item) => namesIn(spellingOf(item), find, remarks));
  };
  const needed = namesOf(needs);
  const strangers = needed.filter((name) => find(name) === undefined).map((name) => `"${excerpt(name)}"`);
  if (strangers.length > 0) {
    warnings.push(`${task.place}: "${task.id}" needs ${someOf(strangers)}, which is no task here, and orders nothing`);
  }
  const ids = new Set([
    ...namesOf(dependson).map((name) => find(name) ?? name),
    ...needed.flatMap((n) => find(n) ?? []),
  ]);
  warnOfUnlisted(remarks.flatMap(mentionsIn), { ...task, dependsOn: [...ids] }, find, warnings);
  return [...ids];
}

/** Warns of the tasks among some words of prose that the task does not depend on. */
export function warnOfUnlisted(
  words: readonly string[],
  { id, place, dependsOn }: { id: string; place: string; dependsOn: readonly string[] },
  find: FindId,
  warnings: string[],
): void {
  const listed = new Set([id, ...dependsOn]);
  const missed = [...new Set(words.flatMap((word) => find(word) ?? []))].filter((other) => !listed.has(other));
  if (missed.length > 0) {
    warnings.push(`${place}: "${id}" mentions ${someOf(missed)}, but does not wait for it. List it in depends_on`);
  }
}

/** A task's name may itself hold `and`, a dash or brackets, so the longest reading that is a task wins. */
function namesIn(item: string, find: FindId, remarks: string[]): string[] {
  const isTask = (name: string): boolean => find(name) !== undefined;
  const bare = (text: string): string => (isTask(text) ? text : withoutMarkup(text));
  if (isRemark(item)) {
    remarks.push(item);
    return [];
  }
  const whole = isTask(unquoted(item)) ? unquoted(item) : bare(item);
  if (isTask(whole)) return [whole];

  const words = wordsOf(unquoted(item));
  const startsRemark = (word: string, at: number): boolean =>
    at > 0 && (DASH.test(word) || /^[(（]/.test(word) || (words[at - 1] as string).endsWith(':'));
  const lastRemark = words.findLastIndex(startsRemark);
  const cut = isTask(bare(words.slice(0, lastRemark).join(' '))) ? lastRemark : words.findIndex(startsRemark);
  const head = cut < 0 ? words : words.slice(0, cut);
  remarks.push(words.slice(head.length).join(' '));

  const name = bare(head.join(' '));
  if (isTask(name)) return [name];
  const parts = head.filter((word) => !CONNECTOR.test(word)).flatMap((word) => word.split(/[,;]/).filter(Boolean));
  if (parts.map(bare).every(isTask) && parts.length > 0) return parts.map(bare);
  const phrases = head.map((word) => (CONNECTOR.test(word) ? '\n' : word)).join(' ');
  const names = phrases.split('\n').flatMap((phrase) => bare(phrase.trim()) || []);
  if (names.some(isTask)) return names;
  // What follows a quoted name is a remark.
  const first = unquoted(head[0] ?? '');
  if (first === head[0] || !isTask(first)) return [name];
  remarks.push(head.slice(1).join(' '));
  return [first];
}

function withoutMarkup(text: string): string {
  const plain = withoutBold(text.replace(/[.:]$/, ''));
  return unquoted((linkIn(plain)?.label ?? plain).replace(/^(?:and |task:? |#)/i, ''));
}
