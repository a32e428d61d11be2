import type { Plan, PlanFile, Task } from '../task.js';
import { checkTaskCount, taskId, uniqueIndex } from './ids.js';
import { doubtAboutKey, fieldOf, keyOf } from './keys.js';
import { readList, readWave } from './lists.js';
import { type Entry, entriesOf, type Line } from './markdown-fields.js';
import { mentionsIn } from './words.js';
import { dependenciesIn, warnOfUnlisted } from './written-ids.js';

const TASK_HEADING = /^ {0,3}##\s*task\s*[:：](.*)$/is;
const OTHER_HEADING = /^ {0,3}##?\s/;
const CODE_FENCE = /^\s*(`{3,}|~{3,})([^`]*)$/;
const SPEAKS_OF_ORDER = /\b(?:depends? (?:up)?on|blocked by|after|requires|needs|waits? for)\b/gi;

interface Section {
  readonly name: string;
  readonly place: string;
  readonly lines: Line[];
}

/** Reads sections headed `## Task: <name>`, with the bullets `depends_on`, `files` and `wave`. */
export function readTaskMarkdown(file: PlanFile): Plan {
  const warnings: string[] = [];
  const sections = sectionsOf(file, warnings);
  checkTaskCount(sections.length, file.shown);
  const names = new Set(sections.map(({ name }) => name));
  const anyCase = uniqueIndex([...names], (name) => name.toLowerCase());
  const known = (name: string): string | undefined => (names.has(name) ? name : anyCase.get(name.toLowerCase()));

  const tasks = sections.map(({ name, place, lines }): Task => {
    const { entries, prose } = entriesOf(lines);
    const fields = fieldsOf(entries, file);
    const files = fields.get('filesmodified');
    for (const { label, value, line, isRead } of entries) {
      if (!isRead) warnings.push(...doubtAboutKey(label, value, `${file.shown}:${line.number}`, known));
    }
    if (entries.filter(({ label }) => keyOf(label) === 'files').length > 1) {
      warnings.push(
        `${place}: "${name}" lists its files twice. If another task starts there, head it "## Task: <name>"`,
      );
    }
    const dependsOn = dependenciesIn(Object.fromEntries(fields), { id: name, place }, known, warnings);
    warnOfUnlisted(prose.flatMap(awaitedIn), { id: name, place, dependsOn }, known, warnings);
    if (!files) warnings.push(`${place}: "${name}" lists no files, so its write set is unknown and it runs alone`);
    return {
      id: name,
      place,
      file: file.path,
      text: lines
        .map((line) => line.text)
        .join('\n')
        .trimEnd(),
      reads: [],
      writes: files,
      exclusive: [],
      dependsOn,
      declaredWave: readWave(fields.get('wave')?.[0], place, warnings),
    };
  });
  return { tasks, warnings };
}

function* linesOf(text: string): Generator<Line> {
  let fence: string | undefined;
  for (const [index, line] of text.split('\n').entries()) {
    const [, marks, rest] = CODE_FENCE.exec(line.slice(0, 200)) ?? [];
    yield { number: index + 1, text: line, inCode: fence !== undefined || marks !== undefined };
    if (fence === undefined) fence = marks;
    else if (marks?.startsWith(fence) && rest?.trim() === '') fence = undefined;
  }
}

function sectionsOf(file: PlanFile, warnings: string[]): Section[] {
  const sections: Section[] = [];
  let current: Section | undefined;
  for (const line of linesOf(file.text)) {
    if (!line.inCode) {
      const place = `${file.shown}:${line.number}`;
      const heading = TASK_HEADING.exec(line.text)?.[1];
      if (heading !== undefined) {
        current = { name: taskId(heading, place).replace(/^`(.+)`$/, '$1'), place, lines: [] };
        sections.push(current);
      } else if (OTHER_HEADING.test(line.text)) current = undefined;
      if (heading === undefined && /^#+ ?task(?: ?\d+\b| ?[:：—–-])/i.test(line.text)) {
        warnings.push(`${place}: this heading starts no task. Write it as "## Task: <name>"`);
      }
    }
    current?.lines.push(line);
  }
  return sections;
}

/** The items of each field. A key with nothing after it says nothing, where `[]` says "none". */
function fieldsOf(entries: readonly Entry[], file: PlanFile): Map<string, string[]> {
  const fields = new Map<string, string[]>();
  for (const { label, value, line, isRead } of entries) {
    if (!isRead || value.trim() === '') continue;
    const items = fields.get(fieldOf(label)) ?? [];
    for (const item of readList(value, `${file.shown}:${line.number}`)) items.push(item);
    fields.set(fieldOf(label), items);
  }
  return fields;
}

/** The names that may stand after `depends on` and the like in a sentence. */
function awaitedIn({ text }: Line): string[] {
  return [...text.matchAll(SPEAKS_OF_ORDER)].flatMap(({ index, 0: phrase }) => {
    const rest = text.slice(index + phrase.length, index + phrase.length + 100);
    const words = mentionsIn(rest).filter((word, at) => at > 1 || !/^(?:the|tasks?)$/i.test(word));
    // In "needs a test", `a` is no task.
    if (words[0] === 'a' && words.length > 1 && /^(?:needs|requires|after)$/i.test(phrase)) return [];
    return words.slice(0, 6).map((_, at) => words.slice(0, at + 1).join(' '));
  });
}
