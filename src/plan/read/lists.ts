import { usageError } from '../../common/errors.js';
import { isRemark, REMARK_MARK, splitItems, unquoted } from './words.js';
import { plainPaths } from './written-paths.js';

// Lists as people and models type them. They look like YAML and often are not: `[*.svg, app/[id]/page.tsx]`.

export const BULLET = /^\s*(?:[-*+•]|\d{1,3}[.)])\s+(?=\S)/;
const BLOCK_SCALAR = /^\s*[|>][+-]?\s*$/;

/**
 * The items of a value, with their quotes: `[a, b] remark`, `a, b; c`, or lines and bullets.
 * What follows the closing bracket is the last item, marked as a remark.
 */
export function readList(value: string, place: string): string[] {
  const lines = value.split('\n').filter((line) => !/^\s*(#(?!\d)|$)/.test(line) && !BLOCK_SCALAR.test(line));
  const eachLine = (): string[] => lines.flatMap((line) => splitItems(line.replace(BULLET, '')).items);
  const text = lines.join('\n').trim();
  if (!text.startsWith('[')) return eachLine();

  const { items, rest } = splitItems(text.slice(1), true);
  if (rest === undefined) throw usageError(`${place}: the list has no closing bracket`);
  // `[id]/page.tsx` is a path and `[a.ts](src/a.ts)` a link, not a list with a remark.
  if (/^(\/(?!\/)|\.\w|\([^\s()]*[./#][^\s()]*\))/.test(rest)) return eachLine();
  return /^\s*(#.*)?$/.test(rest) ? items : [...items, REMARK_MARK + rest.trim().replaceAll('\n', ' ')];
}

/** Whether a list is a way of saying "nothing". */
export function saysNone(items: readonly string[]): boolean {
  const [only, ...others] = items.filter((item) => !isRemark(item));
  const none = /^(?:\(?(?:none|nothing|null|n\/a|read[- ]only)\)?\.?|[~—–-]|无|なし)(?:$| [(—–-])/i;
  return only !== undefined && others.length === 0 && none.test(unquoted(only));
}

/** The likeliest paths of a list, for a caller that has no way to warn. */
export function pathsOf(items: readonly string[], place: string): string[] {
  const paths = saysNone(items) ? [] : plainPaths(items, () => false).paths;
  const labelled = paths.find((path) => /:(\s|$)/.test(path));
  if (labelled) throw usageError(`${place}: "${labelled}" is not a path. List one path or pattern per item`);
  return paths;
}

export function readWave(value: string | undefined, place: string, warnings: string[]): number | undefined {
  if (value === undefined) return undefined;
  const digits = /^\d+/.exec(unquoted(value).normalize('NFKC'))?.[0];
  if (digits === undefined) warnings.push(`${place}: the wave "${value}" is not a number, and is ignored`);
  return digits === undefined ? undefined : Number(digits);
}
