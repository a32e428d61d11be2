import type { Change } from '../knowledge/weave.js';
import { type LineRange, rangeOf } from '../text/line-range.js';
import type { Share } from './verdict.js';

export const rangeInFile = ({ at, lines }: Change): LineRange => rangeOf(at, lines.length);

/** Groups ranges, which are in order, by their authors. Those that touch become one. */
export function groupByAuthor(
  parts: Iterable<{ authors: Iterable<string>; range: LineRange }>,
  except: string,
): Share[] {
  const byAuthor = new Map<string, LineRange[]>();
  for (const { authors, range } of parts) {
    for (const author of authors) {
      const ranges = byAuthor.get(author) ?? [];
      const last = ranges.at(-1);
      if (last && range[0] <= last[1] + 1) ranges[ranges.length - 1] = [last[0], Math.max(last[1], range[1])];
      else ranges.push(range);
      if (author !== except) byAuthor.set(author, ranges);
    }
  }
  return [...byAuthor].map(([author, lines]) => ({ author, lines }));
}

/** Whose the changes are, and where: in the file, unless `ranges` has a place for each. */
export function sharesOf(changes: readonly Change[], session: string, ranges = changes.map(rangeInFile)): Share[] {
  const parts = changes.map(({ steps }, index) => ({
    authors: steps.flatMap(({ authors }) => authors),
    range: ranges[index] as LineRange,
  }));
  return groupByAuthor(parts, session);
}
