import { fieldOf } from './keys.js';
import { BULLET } from './lists.js';

// The `key: value` entries of a task's section: as bullets, plain or bold lines, rows of a table, or subheadings.

const LABELLED = /^([\p{L}\w*`][\p{L}\w\s*`()-]{0,39})[:：=](?:\*\*(?=\s|\[|$))?(.*)$/su;
const TABLE_ROW = /^\|([\w\s*`-]{1,40})\|([^|]*)\|?$/;
const HEADING = /^(?:#{3,6} ([\w -]{1,40}):?|\*\*([\w -]{1,40})\*\*)$/;
const READ = ['filesmodified', 'dependson', 'needs', 'wave'];

export interface Line {
  readonly number: number;
  readonly text: string;
  readonly inCode: boolean;
}

export interface Entry {
  readonly line: Line;
  readonly label: string;
  readonly value: string;
  readonly isRead: boolean;
}

/** The entries, and the lines that belong to none that is read. */
export function entriesOf(lines: readonly Line[]): { entries: Entry[]; prose: Line[] } {
  const [entries, prose]: [Entry[], Line[]] = [[], []];
  for (let at = 0; at < lines.length; at++) {
    const line = lines[at] as Line;
    const entry = entryAt(line);
    if (!entry?.isRead) {
      if (!line.inCode) prose.push(line);
      // Its first bullet tells enough about a list that is not read.
      const below = lines[at + 1];
      const startsList = entry?.value.trim() === '' && below && BULLET.test(below.text) && !entryAt(below)?.isRead;
      if (entry) entries.push(startsList ? { ...entry, value: below.text.replace(BULLET, '') } : entry);
      continue;
    }
    const more = continuationOf(entry, lines, at + 1);
    at += more.length;
    const texts = more.map(({ text }) => text).filter((text) => !/^\s*(?:```|~~~)/.test(text));
    entries.push({ ...entry, value: [entry.value, ...texts].join('\n') });
  }
  return { entries, prose };
}

function entryAt(line: Line): Entry | undefined {
  if (line.inCode) return undefined;
  const text = line.text
    .replace(/^[\s>]+/, '')
    .replace(BULLET, '')
    .replace(/^\[[ x]\] /i, '')
    .trim();
  const heading = HEADING.exec(text);
  const [, label = heading?.[1] ?? heading?.[2], value = ''] = LABELLED.exec(text) ?? TABLE_ROW.exec(text) ?? [];
  return label === undefined ? undefined : { line, label, value, isRead: READ.includes(fieldOf(label)) };
}

/** A value runs on over the lines indented below it. An empty one takes the bullets or the code that come next. */
function continuationOf({ line: first, value }: Entry, lines: readonly Line[], from: number): Line[] {
  const indent = first.text.search(/\S/);
  const isEmpty = value.trim() === '';
  let [end, last, isBeside] = [from, value.trim(), false];
  for (let at = from; at < lines.length; at++) {
    const line = lines[at] as Line;
    const start = line.text.search(/\S/);
    if (start < 0) continue;
    const [isFirst, followsGap] = [end === from, at > end];
    const isBullet = BULLET.test(line.text);
    const entry = entryAt(line);
    if (entry?.isRead) break;
    // `- owner: me` beside `- files:` is the next key, and `- Create: a.ts` below `Files:` is an item.
    const isItem = isBullet && !(entry && BULLET.test(first.text));
    const isUnderHeading = isFirst && first.text.startsWith('#') && !line.text.startsWith('#');
    const startsBeside: boolean = isEmpty && isFirst && start <= indent && (isItem || line.inCode || isUnderHeading);
    const goesOn = line.inCode
      ? isEmpty && (isFirst || (lines[end - 1] as Line).inCode)
      : (isBeside && isItem) ||
        line.text[start] === ']' ||
        (!followsGap && !isBullet && /[,;[]$/.test(last)) ||
        (start > indent && (isBullet || !followsGap || isEmpty || value.trimStart().startsWith('[')));
    if (!startsBeside && !goesOn) break;
    [end, last, isBeside] = [at + 1, line.text.trim(), isBeside || startsBeside];
  }
  return lines.slice(from, end);
}
