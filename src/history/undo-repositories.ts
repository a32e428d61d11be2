import { childPath, isWithin, parentPath, pathBelow } from '../common/paths.js';
import type { LedgerRecord } from '../ledger/record.js';
import { nestedGitFolderOf } from '../policy/names.js';
import { statInTree, walk } from './disk.js';
import { type FileEvent, type Lineage, namesIn } from './lineage.js';

// What git writes in a nested repository's folder has no records. It must still go wherever that folder goes.

/** Whether it makes a git folder, or renames a folder that may hold one. */
const placesGitFolder = ({ op, path, members, outcome }: LedgerRecord): boolean =>
  outcome !== 'refused' && (members !== undefined || (op === 'mkdir' && nestedGitFolderOf(path) === path));
const rebase = (path: string, from: string, to: string): string =>
  path === from ? to : childPath(to, pathBelow(from, path));

/** Gives the files in those git folders the renames that took them along, and their making where the session made the folder. */
export function traceGitFolders(
  root: string,
  files: Lineage[],
  records: readonly LedgerRecord[],
  session: string,
): void {
  const steps = records.filter(placesGitFolder);
  const known = new Set(files.filter(({ displaced }) => !displaced).map(({ path }) => path));
  for (const folder of gitFoldersAfter(steps, session)) {
    for (const path of walk(root, folder))
      if (!known.has(path) && !statInTree(root, path)?.isDirectory()) files.push({ path, events: [] });
  }
  for (const file of files) {
    const [first] = file.events;
    const path = first ? (namesIn(first)[0] as string) : file.path;
    if (!nestedGitFolderOf(path) || (first?.kind === 'edit' && !first.before)) continue;
    const earlier = steps.filter(({ seq }) => seq < (first?.record.seq ?? Infinity));
    file.events.unshift(...pastOf(path, earlier).reverse());
  }
}

/** Where the git folders that the session made or moved are now. */
function gitFoldersAfter(steps: readonly LedgerRecord[], session: string): Set<string> {
  let folders: string[] = [];
  for (const step of steps) {
    const { path, to = path, members } = step;
    if (members) folders = folders.map((folder) => (isWithin(folder, path) ? rebase(folder, path, to) : folder));
    if (step.session !== session) continue;
    const own = members ? members.flatMap((member) => nestedGitFolderOf(childPath(to, member)) ?? []) : [path];
    folders = [...new Set([...folders, ...own])];
  }
  return new Set(folders);
}

/** Newest first. */
function pastOf(lastPath: string, steps: readonly LedgerRecord[]): FileEvent[] {
  const events: FileEvent[] = [];
  let path = lastPath;
  for (const record of steps.toReversed()) {
    if (!isWithin(path, record.to ?? record.path)) continue;
    if (record.to === undefined)
      return [...events, { kind: 'edit', record, path, after: { blob: 0, size: 0, mode: 0 } }];
    const from = rebase(path, record.to, record.path);
    events.push({ kind: 'move', record, path, from });
    path = from;
  }
  return events;
}

/** By git folder, the sessions that have changed something in it. */
export function usersOfGitFolders(records: readonly LedgerRecord[]): Map<string, Set<string>> {
  const users = new Map<string, Set<string>>();
  for (const { op, path, zone, session } of records) {
    const folder = zone === 'repository' && (op === 'git' ? childPath(path, '.git') : nestedGitFolderOf(path));
    if (folder) users.set(folder, (users.get(folder) ?? new Set()).add(session));
  }
  return users;
}

/** The repositories that were there before the session, and whose history or settings its git has changed. */
export function repositoriesChangedByGit(records: readonly LedgerRecord[], session: string): string[] {
  const steps = records.filter(placesGitFolder);
  const paths = records
    .filter(({ op, zone, session: by }) => op === 'git' && zone === 'repository' && by === session)
    .flatMap(({ path, seq }) => {
      const past = pastOf(
        childPath(path, '.git'),
        steps.filter((step) => step.seq < seq),
      );
      const first = past.at(-1);
      if (first?.kind === 'edit' && first.record.session === session) return [];
      return [first?.kind === 'move' ? parentPath(first.from) : path];
    });
  return [...new Set(paths)];
}
