import { childPath, isWithin, parentPath, pathBelow } from '../common/paths.js';
import type { LedgerRecord } from '../ledger/record.js';
import { nestedGitFolderOf, unkeptFolderOf } from '../policy/names.js';
import { entriesOf, isFolderMode, statInTree, walk } from './disk.js';
import { fileAbove, staysAt } from './obstacles.js';
import type { FileChange, TreeChanges } from './tree-writer.js';

/** Whether a folder was there before the session, and with which mode where that is known. */
type Past = { mode: number | undefined } | false;

/** The folders that the session made, removed, renamed or gave another mode. */
export function reverseFolders(
  root: string,
  records: readonly LedgerRecord[],
  session: string,
  isAsked: (path: string) => boolean,
): Map<string, Past> {
  const past = new Map<string, Past>();
  const pastOf = (folder: string): Past => {
    const stat = statInTree(root, folder);
    return past.get(folder) ?? { mode: stat?.isDirectory() ? stat.mode : undefined };
  };
  const foldersIn = (top: string): Set<string> => {
    const onDisk = [...walk(root, top)].filter((below) => statInTree(root, below)?.isDirectory());
    return new Set([top, ...onDisk, ...[...past.keys()].filter((folder) => isWithin(folder, top))]);
  };
  for (const { op, path, to, members, before, after, ...record } of records.toReversed()) {
    if (record.session !== session || record.outcome === 'refused' || !(isAsked(path) || (to && isAsked(to)))) continue;
    if (op === 'rmdir') past.set(path, { mode: before?.mode });
    // The folders that git makes in its own have no records.
    else if (op === 'mkdir')
      for (const made of nestedGitFolderOf(path) === path ? foldersIn(path) : [path]) past.set(made, false);
    else if (op === 'rename' && members && to !== undefined) {
      const gitFolders = new Set(members.map((member) => nestedGitFolderOf(childPath(to, member))));
      for (const folder of foldersIn(to)) {
        // A repository that git has made there since, as it may in a cache with no record, did not come along.
        const gitFolder = nestedGitFolderOf(folder);
        if (gitFolder && gitFolder !== to && !gitFolders.has(gitFolder) && !past.has(folder)) continue;
        past.set(folder === to ? path : childPath(path, pathBelow(to, folder)), pastOf(folder));
        past.set(folder, false);
      }
      if (before) past.set(to, { mode: before.mode });
    } else if (before && isFolderMode(before.mode) && op !== 'exchange') {
      const now = pastOf(path);
      if (now && now.mode === after?.mode) past.set(path, { mode: before.mode });
    }
  }
  // Empty folders would only make a package look installed.
  for (const [path, was] of past) if (was && (unkeptFolderOf(path) ?? path) !== path) past.delete(path);
  return past;
}

/** A folder that the session made stays if something else is in it. */
export function folderChanges(
  root: string,
  past: ReadonlyMap<string, Past>,
  changes: ReadonlyMap<string, FileChange>,
): Omit<TreeChanges, 'files'> {
  const isFolder = (path: string): boolean => statInTree(root, path)?.isDirectory() ?? false;
  const filled = [...changes.values()].filter(({ wanted }) => wanted).map(({ path }) => path);
  const needed = new Set<string>();
  for (const path of [...filled, ...[...past.keys()].filter((folder) => past.get(folder))]) {
    for (let folder = parentPath(path); folder !== ''; folder = parentPath(folder)) needed.add(folder);
  }
  const removed = new Set(filled.filter(isFolder).flatMap((path) => [...walk(root, path)].filter(isFolder)));
  const created: string[] = [];
  const folderModes = new Map<string, number>();
  for (const [path, was] of [...past].sort(([a], [b]) => b.length - a.length)) {
    if (was) {
      if (staysAt(root, path, changes) || fileAbove(root, path, changes) !== undefined) continue;
      if (!isFolder(path)) created.push(path);
      if (was.mode !== undefined && was.mode !== statInTree(root, path)?.mode) folderModes.set(path, was.mode);
    } else if (isFolder(path) && !needed.has(path)) {
      const entries = entriesOf(root, path);
      if (entries.every((entry) => removed.has(entry) || changes.has(entry))) removed.add(path);
    }
  }
  return { removedFolders: [...removed].sort().reverse(), createdFolders: created.sort(), folderModes };
}
