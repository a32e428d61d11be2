import { isScalar, isSeq, parseDocument } from 'yaml';
import { usageError } from '../../common/errors.js';
import { describeSize, LIMITS } from '../limits.js';
import type { PlanFile } from '../task.js';
import { fieldOf, keyOf } from './keys.js';
import { readList } from './lists.js';
import { quoted } from './words.js';

const TOP_LEVEL_KEY = /^["']?(\w[\w -]{0,60})["']?[:：](.*)$/s;

export interface FrontMatterEntry {
  readonly label: string;
  readonly value: string;
  readonly place: string;
}

/** The wanted fields of a file's front matter, by `fieldOf`, each as its items; `undefined` if it has no front matter. */
export function readFrontMatter(file: PlanFile, wanted: readonly string[]): Map<string, string[]> | undefined {
  const entries = frontMatterEntries(file);
  if (!entries) return undefined;
  const [fields, keys] = [new Map<string, string[]>(), new Set<string>()];
  for (const { label, value, place } of entries) {
    const field = fieldOf(label);
    if (!wanted.includes(field)) continue;
    if (keys.has(keyOf(label))) throw usageError(`${place}: ${label} is given twice`);
    keys.add(keyOf(label));
    fields.set(field, [...(fields.get(field) ?? []), ...itemsOf(value, place)]);
  }
  return fields;
}

/** Each key is taken alone, because the prose under the others is often not valid YAML. */
export function frontMatterEntries(file: PlanFile): FrontMatterEntry[] | undefined {
  const lines = file.text.split('\n');
  const open = lines.findIndex((line) => line.trim() !== '');
  if (lines[open]?.trim() !== '---') return undefined;
  const close = lines.findIndex((line, index) => index > open && /^(---|\.\.\.)\s*$/.test(line));
  if (close < 0) throw usageError(`${file.shown}:${open + 1}: the front matter has no closing ---`);
  if (lines.slice(open, close).join('\n').length > LIMITS.frontMatterBytes) {
    throw usageError(`${file.shown}: the front matter is larger than ${describeSize(LIMITS.frontMatterBytes)}`);
  }

  const entries: FrontMatterEntry[] = [];
  for (let at = open + 1; at < close; at++) {
    const [, label, first = ''] = TOP_LEVEL_KEY.exec(lines[at] as string) ?? [];
    if (label === undefined) continue;
    const [place, value] = [`${file.shown}:${at + 1}`, [first]];
    while (at + 1 < close && !TOP_LEVEL_KEY.test(lines[at + 1] as string)) value.push(lines[++at] as string);
    entries.push({ label, value: value.join('\n'), place });
  }
  return entries;
}

function itemsOf(value: string, place: string): string[] {
  // The failsafe schema keeps `02` and `06.10` as they are written.
  const { contents, errors, warnings } = parseDocument(value, { schema: 'failsafe', prettyErrors: false });
  const isPlainList = errors.length + warnings.length === 0 && isSeq(contents) && contents.items.every(isScalar);
  // YAML takes `*.svg` for an alias, `!gen` for a tag and `app/[id]` for a nested list; the author meant paths.
  if (!isPlainList) return readList(value, place);
  return contents.items.flatMap((item) => {
    const text = String(item).trim();
    if (text === '') return [];
    return isScalar(item) && item.type === 'PLAIN' ? text : quoted(text);
  });
}
