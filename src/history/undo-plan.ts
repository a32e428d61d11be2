import type { LedgerRecord } from '../ledger/record.js';
import { isInGitFolder, nestedGitFolderOf, unkeptFolderOf } from '../policy/names.js';
import { isRewriter } from '../policy/traits.js';
import type { Contents } from './contents.js';
import { isFolderMode, sameState, statInTree } from './disk.js';
import { type FileEvent, type Lineage, lineagesOf, namesIn } from './lineage.js';
import { obstacleAt } from './obstacles.js';
import { Inseparable, NotKept } from './own-changes.js';
import { type Reversal, reverse } from './reversal.js';
import { ownEvents, withinAny } from './selection.js';
import type { FileChange, TreeChanges } from './tree-writer.js';
import { folderChanges, reverseFolders } from './undo-folders.js';
import { repositoriesChangedByGit, traceGitFolders, usersOfGitFolders } from './undo-repositories.js';

export interface UndoConflict {
  path: string;
  /** The other sessions that changed the file after this one first did. */
  sessions: string[];
  reason: string;
  /** Nobody is in the way: a version that is needed is no longer kept. */
  notKept: boolean;
}

/** Something that cannot be put back, and that does not stop the rest. */
export interface Missing {
  path: string;
  reason: string;
}

export interface UndoPlan extends TreeChanges {
  /** Whether the session changed anything at these paths at all. */
  found: boolean;
  conflicts: UndoConflict[];
  missing: Missing[];
}

const OUTPUT_NOT_KEPT = 'its old content is not kept. If it is build output, build again';

/** Works out how to take back what `session` did in `records` at or below `paths`. Changes nothing. */
export function planUndo(
  root: string,
  contents: Contents,
  records: readonly LedgerRecord[],
  session: string,
  paths: readonly string[],
): UndoPlan {
  const isAsked = withinAny(paths);
  const all = lineagesOf(records);
  traceGitFolders(root, all, records, session);
  const files = all.filter((file) => ownEvents(file, session).length > 0 && file.events.flatMap(namesIn).some(isAsked));
  const planner = new Planner(root, contents, records, session);
  const changes = planner.changesOf(files.flatMap((file) => planner.reversalOf(file) ?? []));
  const changed = [...changes.values()].filter(({ current, wanted }) => !sameState(current, wanted));
  changed.sort((a, b) => (a.path < b.path ? -1 : 1));
  const folders = reverseFolders(root, records, session, isAsked);
  const missing = [...planner.missing, ...beyondUndo(records, session).filter(({ path }) => isAsked(path))];
  const found = files.length + folders.size + missing.length > 0;
  return { found, conflicts: planner.conflicts, missing, files: changed, ...folderChanges(root, folders, changes) };
}

function beyondUndo(records: readonly LedgerRecord[], session: string): Missing[] {
  const own = records.filter((record) => record.session === session && record.outcome !== 'refused');
  const swaps = own.filter(
    ({ op, before, after }) => op === 'exchange' && [before, after].some((end) => end && isFolderMode(end.mode)),
  );
  return [
    ...repositoriesChangedByGit(records, session).map((path) => ({
      path: `${path}/.git`,
      reason: 'what git did to its commits, branches or settings stays',
    })),
    ...swaps.map(({ path, to }) => ({ path, reason: `it was exchanged with ${to}. Exchange them again` })),
  ];
}

class Planner {
  readonly conflicts: UndoConflict[] = [];
  readonly missing: Missing[] = [];
  private readonly gitUsers: Map<string, Set<string>>;
  /** Then what this session built may be part of their build, which would not make it again. */
  private readonly othersHaveBuilt: boolean;

  constructor(
    private readonly root: string,
    private readonly contents: Contents,
    records: readonly LedgerRecord[],
    private readonly session: string,
  ) {
    this.gitUsers = usersOfGitFolders(records);
    const builds = records.filter(({ zone, after }) => zone === 'output' && after);
    const first = builds.findIndex((record) => record.session === session);
    this.othersHaveBuilt = builds.some(
      (record, at) => at > first && record.session !== session && !isRewriter(record.session),
    );
  }

  /** None where the file stays as it is. */
  reversalOf(file: Lineage): Reversal | undefined {
    const [first] = ownEvents(file, this.session);
    const isNewOutput = first?.kind === 'edit' && !first.before && this.isUnguarded(file) && !isInGitFolder(file.path);
    try {
      if (isNewOutput && this.othersHaveBuilt) return undefined;
      const reversal = reverse(this.root, this.contents, file, this.session);
      const isSame = sameState(reversal.current, reversal.wanted);
      if (!isSame && this.breaksRepository(file)) return undefined;
      return isSame && (!reversal.wanted || reversal.target === file.path) ? undefined : reversal;
    } catch (error) {
      if (!(error instanceof Inseparable)) throw error;
      // Output that another has built anew is nobody's loss.
      const isRebuilt =
        first?.kind === 'edit' &&
        first.record.zone === 'output' &&
        this.laterWriters(file).length > 0 &&
        !(first.before && this.contents.has(first.before)) &&
        !file.deletion;
      if (!isRebuilt) this.fail(file, file.path, error);
      return undefined;
    }
  }

  changesOf(reversals: readonly Reversal[]): Map<string, FileChange> {
    const changes = new Map<string, FileChange>();
    for (const { file, current } of reversals) {
      if (current) changes.set(file.path, { path: file.path, current, wanted: undefined });
    }
    for (const { file, current, target, wanted } of reversals) {
      if (!wanted) continue;
      const obstacle = obstacleAt(this.root, target, changes);
      if (obstacle !== undefined && current && unkeptFolderOf(target)) {
        this.missing.push({ path: target, reason: `${obstacle} is in the way` });
        continue;
      }
      if (obstacle !== undefined)
        this.fail(file, target, new Inseparable(`${obstacle} is in the way`), current !== undefined);
      if (obstacle !== undefined && !current && this.isUnguarded(file)) continue;
      const from = current && target !== file.path ? file.path : undefined;
      const { current: occupant } = changes.get(target) ?? {};
      // Where another file has come to the name, that is the one that would be written to.
      const isShared = (!current || from !== undefined) && occupant && (statInTree(this.root, target)?.nlink ?? 1) > 1;
      const isAnotherFile = isShared || this.isAnotherFile(file);
      changes.set(target, { path: target, current: occupant, wanted, from, isAnotherFile });
    }
    return changes;
  }

  /** Whether the name may lead to a file that it did not have before, and that has other names. */
  private isAnotherFile(file: Lineage): boolean {
    const relinks = ownEvents(file, this.session).some(
      ({ kind, record }) => kind === 'edit' && /^(?:link|unlink|rename)$/.test(record.op),
    );
    return relinks && (statInTree(this.root, file.path)?.nlink ?? 1) > 1;
  }

  private isUnguarded(file: Lineage): boolean {
    // A file that was renamed out of a cache has a record of that, and no other.
    const isInCache = (event: FileEvent): boolean =>
      event.record.op === 'rename' && namesIn(event).every(unkeptFolderOf);
    return ownEvents(file, this.session).every((event) => event.record.zone || isInCache(event));
  }

  /** Taking back half of what a repository holds would wreck what others have done in it since. */
  private breaksRepository(file: Lineage): boolean {
    for (const folder of new Set(file.events.flatMap(namesIn).flatMap((name) => nestedGitFolderOf(name) ?? []))) {
      const sessions = [...(this.gitUsers.get(folder) ?? [])].filter((user) => user !== this.session);
      if (sessions.length === 0) continue;
      if (!this.conflicts.some(({ path }) => path === folder))
        this.conflicts.push({
          path: folder,
          sessions,
          reason: 'the repository has been changed since',
          notKept: false,
        });
      return true;
    }
    return false;
  }

  /** Only a guarded file stops the whole undo. */
  private fail(file: Lineage, path: string, error: Inseparable, stops = false): void {
    const notKept = error instanceof NotKept;
    if (stops || !this.isUnguarded(file))
      this.conflicts.push({ path, sessions: this.laterWriters(file), reason: error.message, notKept });
    else
      this.missing.push({
        path: namesIn(ownEvents(file, this.session)[0] as FileEvent)[0] ?? path,
        reason: notKept ? OUTPUT_NOT_KEPT : error.message,
      });
  }

  private laterWriters({ events }: Lineage): string[] {
    const writers = events.filter((event) => event.kind !== 'refusal').map((event) => event.record.session);
    return [...new Set(writers.slice(writers.indexOf(this.session)))].slice(1);
  }
}
