import { saysNone } from '../plan/read/lists.js';

// `write-set: …` as models write it: in Markdown, and often with some prose after it.

/** At the start of a line or a sentence. The label or all of it may be bold or code, and the list may follow as bullets. */
const DECLARATION =
  /(?:^[ \t>]*(?:[-*+] +|#+ +|\d+[.)] +)?|[.!] +)(\*\*|`|)(?:your )?write[-_ ]set(?:(?:\1:|:\1)(.*)|:(.*)\1\.?[ \t]*$)((?:\n[ \t]*[-*+] .*)*)/gim;
const TAGGED = /<write[-_]set>([^<]*)<\/write[-_]set>/gi;
const ITEM = /"([^"]+)"|'([^']+)'|`([^`]+)`|((?:\{[^}\s]*\}|[^\s,;`])+)/g;
const FILLER = /^(?:and|plus|only|for|edit|touch|change|modify|write)$/i;
const EXCEPTION = /^(?:except|excluding|without|but|not|no|never|do|don['’]t)$/i;

const asLine = (_: string, list: string): string => `\nwrite-set: ${list.replace(/\s+(?:[-*] )?/g, ' ')}\n\n`;

/** The patterns as they are written, or `undefined` if the prompt has no such line. */
export function patternsIn(prompt: string): string[] | undefined {
  const lists = [...prompt.replace(/\r\n?/g, '\n').replace(TAGGED, asLine).matchAll(DECLARATION)].flatMap(
    ([, , after, within, bullets = '']) => {
      const value = (after ?? within ?? '').trim();
      const lines = value ? [value] : bullets.split(/\n\s*[-*+] /).slice(1);
      return lines.length > 0 ? [lines.flatMap(itemsOf)] : [];
    },
  );
  return lists.length > 0 ? lists.flat() : undefined;
}

/** A path that is named after `except` or `do not` is taken out. */
function itemsOf(line: string): string[] {
  const list = line
    .replace(/(?<=[\w*/`"')\]])\.(?: +[A-Z].*| *)$/, '')
    .replace(/\s(?:(?:#|—|–|--?)\s.*|\((?!(?:except|excluding|not|but)\b)[^()]*\)\s*)$/, '')
    .replace(/\s\(([^()]*)\)\s*$/, ' $1')
    .trim()
    .replace(/^\[(?![^\]]*\]\/)(.*)\]$/, '$1');
  const items = [...list.matchAll(ITEM)].flatMap(([, ...parts]) => {
    const [text, bare = ''] = [parts.join(''), parts[3]];
    return FILLER.test(bare)
      ? []
      : [{ text: /^(?:every|any)thing$/i.test(bare) ? '.' : text, excepts: EXCEPTION.test(bare) }];
  });
  const cut = items.findIndex(({ excepts }) => excepts);
  const given = (cut < 0 ? items : items.slice(0, cut)).map(({ text }) => text);
  if (given.length === 0 || saysNone(given) || /^(?:read(?:-?only)?|nothing)$/i.test(given.join())) return [];
  const taken = cut < 0 ? [] : items.slice(cut).filter(({ text, excepts }) => !excepts && text !== '.');
  return [...given, ...taken.map(({ text }) => `!${text}`)];
}
