import type { BlamedLine } from './blame.js';

export type BlamedRange = { from: number; to: number } & Pick<BlamedLine, 'session' | 'unknown'>;

/** What stands in the place of a session, and what it means. */
export const UNKNOWN = {
  unrecorded: { label: '-', meaning: 'older than the ledger, or written while the tree was not mounted' },
  git: { label: '(git)', meaning: 'brought in by git, and written by no session on record: see `git blame`' },
  lost: { label: '(lost)', meaning: 'the versions that would tell are no longer kept' },
} as const;

export function labelOf({ session, unknown }: Pick<BlamedLine, 'session' | 'unknown'>): string {
  return session ?? UNKNOWN[unknown ?? 'unrecorded'].label;
}

/** Joins lines in a row that are one session's. */
export function rangesOf(lines: readonly BlamedLine[]): BlamedRange[] {
  const ranges: BlamedRange[] = [];
  for (const { line, session, unknown } of lines) {
    const last = ranges.at(-1);
    if (last?.session === session && last.unknown === unknown) last.to = line;
    else ranges.push({ from: line, to: line, session, unknown });
  }
  return ranges;
}

/** A line for each kind of unknown author among them. */
export function legendOf(lines: readonly Pick<BlamedLine, 'unknown'>[]): string[] {
  return Object.entries(UNKNOWN)
    .filter(([kind]) => lines.some(({ unknown }) => unknown === kind))
    .map(([, { label, meaning }]) => `${label} means ${meaning}`);
}

export function describeRanges({ ranges }: { ranges: BlamedRange[] }): string[] {
  if (ranges.length === 0) return ['The file is empty.'];
  const describe = (range: BlamedRange): string =>
    `${range.from}${range.to > range.from ? `-${range.to}` : ''}  ${labelOf(range)}`;
  return [...ranges.map(describe), ...legendOf(ranges)];
}
