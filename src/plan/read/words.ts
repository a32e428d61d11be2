// Cuts typed text into items and words, minding quotes and brackets.

const CLOSING_QUOTES: Readonly<Record<string, string>> = { '"': '"', "'": "'", '`': '`', '“': '”', '‘': '’' };
const [OPENING, CLOSING] = ['[{(（', ']})）'];
const SEPARATORS = ',;，；、\n';

export const REMARK_MARK = '— ';
export const CONNECTOR = /^(?:and|or|plus|then|&&?|[+|/]|[-=]>|→|和)$/i;
export const DASH = /^(?:--?|[—–:#]|\/\/|<-|←)$/;

export const isRemark = (item: string): boolean => item.startsWith(REMARK_MARK);

/** The text within, if one pair of quotes holds all of it. */
export function unquoted(text: string): string {
  const closing = CLOSING_QUOTES[text.charAt(0)];
  return closing && text.indexOf(closing, 1) === text.length - 1 ? text.slice(1, -1) : text;
}

/** Marks a string of JSON or YAML as one that its author has delimited. */
export function quoted(text: string): string {
  return text.includes('"') ? text : `"${text}"`;
}

/** `**a.ts**` is bold, and a pattern has a slash beside its stars. */
export function withoutBold(text: string): string {
  return /^\*\*([^*/].*[^*/]|[^*/])\*\*$/s.exec(text)?.[1] ?? text;
}

export function linkIn(text: string): { label: string; target: string } | undefined {
  const [, label, target] = /^\[(.+)\]\(([^()[\]]+)\)$/s.exec(text) ?? [];
  return label && target ? { label: unquoted(label), target } : undefined;
}

/** Each position outside quotes and brackets. The bracket that opens a pair counts, and one that closes none. */
function* outerPositions(text: string): Generator<number, void, number | undefined> {
  const unclosed = new Set<string>();
  for (let at = 0, depth = 0; at < text.length; at++) {
    const char = text.charAt(at);
    if (depth === 0) at = (yield at) ?? at;
    const closing = CLOSING_QUOTES[char];
    if (closing && depth === 0 && !unclosed.has(char) && /^[\s,;，；、:*]?$/.test(text.charAt(at - 1))) {
      const end = text.indexOf(closing, at + 1);
      if (end < 0) unclosed.add(char);
      else at = end;
    } else if (OPENING.includes(char)) depth++;
    else if (CLOSING.includes(char) && depth > 0) depth--;
  }
}

/** Splits at commas, semicolons and line ends, and drops comments. `rest` follows the closing bracket. */
export function splitItems(text: string, untilBracket = false): { items: string[]; rest: string | undefined } {
  const items: string[] = [];
  let start = 0;
  const finish = (end: number, next: number): void => {
    const item = text.slice(start, end).trim();
    if (item !== '') items.push(item);
    start = next;
  };
  const positions = outerPositions(text);
  for (let step = positions.next(); !step.done; step = positions.next(Math.max(step.value, start - 1))) {
    const [at, char] = [step.value, text.charAt(step.value)];
    if (char === ']' && untilBracket) {
      finish(at, at);
      return { items, rest: text.slice(at + 1) };
    }
    if (SEPARATORS.includes(char)) finish(at, at + 1);
    else if (char === '#' && /^\s#\D/.test(text.slice(at - 1, at + 2))) finish(at, lineEnd(text, at));
  }
  finish(text.length, text.length);
  return { items, rest: undefined };
}

function lineEnd(text: string, from: number): number {
  const end = text.indexOf('\n', from);
  return end < 0 ? text.length : end;
}

/** What is quoted or in brackets is one word. */
export function wordsOf(text: string): string[] {
  const words: string[] = [];
  let start = 0;
  for (const at of outerPositions(text)) {
    if (!/\s/.test(text.charAt(at))) continue;
    if (at > start) words.push(text.slice(start, at));
    start = at + 1;
  }
  return start < text.length ? [...words, text.slice(start)] : words;
}

/** The words of prose, without the punctuation around them. */
export function mentionsIn(prose: string): string[] {
  return prose.split(/[\s,;:，；、"'`()（）[\]]+/).flatMap((word) => word.replace(/[.!?]$/, '') || []);
}

/** For a message. */
export function excerpt(text: string): string {
  return text.length > 80 ? `${text.slice(0, 80)}…` : text;
}
