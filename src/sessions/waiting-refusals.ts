import { isWithin, parentPath } from '../common/paths.js';

/** More than a person will answer one by one. */
const MOST_PER_SESSION = 12;

/** A path that a session was refused, and that a grant would open. */
export interface WaitingPath {
  readonly path: string;
  /** Set where it is a folder that stands for many refused paths in it. */
  readonly isFolded?: boolean | undefined;
  /** When it was first refused. */
  readonly since: number;
  count: number;
}

export function entryFor(waiting: readonly WaitingPath[], path: string): WaitingPath | undefined {
  return waiting.find((entry) => (entry.isFolded ? isWithin(path, entry.path) : entry.path === path));
}

/**
 * The list within its limit. If most entries lie in a folder that `isClosed` to the session, they become one for the
 * deepest such folder. Otherwise the oldest goes.
 */
export function shortened(
  waiting: readonly WaitingPath[],
  isClosed: (folder: string) => boolean,
): readonly WaitingPath[] {
  if (waiting.length <= MOST_PER_SESSION) return waiting;
  const folder = crowdedFolders(waiting).find(isClosed);
  if (folder === undefined) return waiting.slice(1);
  const inside = waiting.filter(({ path }) => isWithin(path, folder));
  const folded = {
    path: folder,
    isFolded: true,
    since: Math.min(...inside.map(({ since }) => since)),
    count: inside.reduce((sum, { count }) => sum + count, 0),
  };
  return waiting.flatMap((entry) => (entry === inside[0] ? folded : inside.includes(entry) ? [] : entry));
}

/** Deepest first, and never the root. */
function crowdedFolders(waiting: readonly WaitingPath[]): string[] {
  const counts = new Map<string, number>();
  for (const { path } of waiting)
    for (let folder = parentPath(path); folder !== ''; folder = parentPath(folder))
      counts.set(folder, (counts.get(folder) ?? 0) + 1);
  return [...counts]
    .flatMap(([folder, count]) => (count > waiting.length / 2 ? [folder] : []))
    .sort((a, b) => b.length - a.length);
}
