import { looksLikePath } from './path-word.js';
import { mentionsIn } from './words.js';
import type { FindId } from './written-ids.js';

// The names that people give to a task's files and dependencies, in any format.

const CHANGE = '(?:modified|changed|touched|created|added|deleted|edited|affected)';
const FIELDS: readonly [field: string, keys: RegExp][] = [
  [
    'filesmodified',
    new RegExp(
      `^(?:files?(?:${CHANGE}|to(?:modify|change|touch|create|edit|delete))?|(?:${CHANGE}|new)files|writes|writeset|touches|modifies)$`,
    ),
  ],
  ['dependson', /^dependson$/],
  ['needs', /^(?:depends|dependenc(?:y|ies)|deps|needs|requires|(?:runs?)?after|blockedby|prerequisites?|waitsfor)$/],
];
const LIKE_A_FIELD =
  /(?<!pro)file|path|write|output|depend|block|prereq|predecessor|upstream|wait|before|after|^reads$/;
/** Their values name files that the task only looks at or runs. */
const REFERENCE =
  /^(?:see|ref|spec|context|source|note|verify|run|command|example|phase|title|description|goal|subsystem)/;

/** `Depends on`, `depends-on` and `dependsOn` are one key. */
export function keyOf(label: string): string {
  return label.toLowerCase().replace(/[\s_*`"'-]|\(s\)/g, '');
}

/** `filesmodified` for any name of the write set, `dependson`, `needs` for its other names, or else the key itself. */
export function fieldOf(label: string): string {
  const key = keyOf(label);
  return FIELDS.find(([, keys]) => keys.test(key))?.[0] ?? key;
}

/** The warning for a key that is not read, if by its name or its value it may hold files or dependencies. */
export function doubtAboutKey(label: string, value: string, place: string, find: FindId): string[] {
  const key = keyOf(label);
  const words = mentionsIn(value).filter((word) => word !== '-');
  const [first] = words;
  if (first === undefined || REFERENCE.test(key)) return [];
  if (!LIKE_A_FIELD.test(key) && !looksLikePath(first) && !words.every((word) => find(word) !== undefined)) return [];
  return [`${place}: "${label.trim()}" is not read. If it lists files or dependencies, call it files or depends_on`];
}
