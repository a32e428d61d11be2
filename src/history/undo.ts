import type { Tree } from '../client/tree.js';
import { usageError } from '../common/errors.js';
import { shellWord, someOf } from '../common/text.js';
import type { LedgerReader } from '../ledger/reader.js';
import type { LedgerRecord } from '../ledger/record.js';
import { unkeptFolderOf } from '../policy/names.js';
import { Contents } from './contents.js';
import { isFolderMode } from './disk.js';
import { namesAmong, relatedChanges } from './related-changes.js';
import { requireRights, rewriteAsSession, undoneOf } from './rewrite.js';
import { lastSeqOfEarlierTrees, mayLackRecords, ofEarlierTree } from './same-tree.js';
import { requireSession, withinAny } from './selection.js';
import { renamesAmong, type TreeChanges } from './tree-writer.js';
import { type Missing, planUndo, type UndoConflict } from './undo-plan.js';
import { cutAt } from './undo-since.js';
import { adoptEarlierUndos } from './undone-members.js';

export interface UndoRequest {
  session: string;
  /** Tree paths. None means all. */
  paths: readonly string[];
  /** Only the changes in later records. */
  sinceSeq?: number | undefined;
  /** Only the changes from this time on, in Unix seconds. */
  since?: number | undefined;
  dryRun?: boolean | undefined;
  /** Leaves build output and nested repositories' git folders as they are. */
  guardedOnly?: boolean | undefined;
}

export interface UndoStep {
  action: 'revert' | 'recreate' | 'delete' | 'rename' | 'mkdir' | 'rmdir' | 'chmod';
  path: string;
  to?: string;
}

export interface UndoResult {
  session: string;
  /** The session that made the changes; `null` if none were made. */
  undoneBy: string | null;
  changes: UndoStep[];
  conflicts: UndoConflict[];
  /** What is not back, although the rest is. */
  missing: Missing[];
  /** Caches and dependency folders that the session wrote in, and that have lost nothing which matters. */
  left: string[];
  /** The unfinished work of live sessions that it has cost, in words. */
  taken: string[];
}

const RECORDS_LOST = 'the state folder was deleted while the session ran, so its earlier changes may not be known';
const DEPENDENCIES_NOT_KEPT = 'dependencies are not kept. Install them again';

/** Takes back the changes of a session and its descendants, and keeps everyone else's. After a conflict it changes nothing. */
export function undo(tree: Tree, ledger: LedgerReader, request: UndoRequest): UndoResult {
  const { session, paths, since, dryRun, guardedOnly } = request;
  requireSession(ledger, session);
  const cut = since === undefined ? undefined : cutAt(ledger, session, since);
  const sinceSeq = cut?.seq ?? request.sinceSeq ?? 0;
  const afterSeq = Math.max(sinceSeq, lastSeqOfEarlierTrees(tree, ledger));
  const filter = { changesOnly: true, versioned: true, guarded: guardedOnly };
  const firstAfter = (seq: number): LedgerRecord | undefined =>
    [...ledger.records({ ...filter, session, afterSeq: seq, limit: 1 })][0];
  const first = firstAfter(afterSeq);
  if (!first && afterSeq > sinceSeq && firstAfter(sinceSeq))
    throw ofEarlierTree(`all that ${session} did`, `\`writefence diff ${shellWord(session)}\` prints it as a patch`);
  const family = ledger.familyOf(session);
  adoptEarlierUndos(ledger, family, afterSeq);
  const later = { ...filter, afterSeq: first ? first.seq - 1 : Number.MAX_SAFE_INTEGER };
  const changed = namesAmong(ledger.records({ ...later, session: family }));
  const records = [...family.asOneAuthor(ledger.records({ ...later, savesAmong: relatedChanges(ledger, changed) }))];
  const contents = new Contents(tree, ledger, !guardedOnly, family).around(changed);
  const plan = planUndo(tree.root, contents, records, session, paths);
  const unkept = guardedOnly ? [] : unkeptFolders(ledger.records({ session, afterSeq, changesOnly: true }), paths);
  if (!plan.found && unkept.length === 0 && paths.length > 0)
    throw usageError(`${session} has changed nothing in ${someOf(paths)}`);
  const { conflicts } = plan;
  if (conflicts.length > 0)
    return { session, undoneBy: null, changes: [], conflicts, missing: [], left: [], taken: [] };
  const changes = stepsOf(plan);
  const undone = undoneOf(ledger, session);
  if (dryRun && tree.mount === 'mounted') requireRights(tree.root, plan, undone);
  const { name: undoneBy = null, taken = [] } =
    dryRun || changes.length === 0 ? {} : rewriteAsSession(tree.root, 'undo', plan, undone);
  const lost = unkept.filter(({ hasLost }) => hasLost).map(({ path }) => ({ path, reason: DEPENDENCIES_NOT_KEPT }));
  if (sinceSeq === 0 && mayLackRecords(ledger, family)) lost.push({ path: '.', reason: RECORDS_LOST });
  lost.push(...(cut?.divided.filter(({ path }) => withinAny(paths)(path)) ?? []));
  const left = unkept.filter(({ hasLost }) => !hasLost).map(({ path }) => path);
  return { session, undoneBy, changes, conflicts, missing: [...plan.missing, ...lost], left, taken };
}

/** The cache and dependency folders that the records have changed files in. */
function unkeptFolders(
  records: Iterable<LedgerRecord>,
  paths: readonly string[],
): { path: string; hasLost: boolean }[] {
  const isAsked = withinAny(paths);
  const folders = new Map<string, boolean>();
  for (const { op, path, to = path, zone, before, after, outcome } of records) {
    const hasContent = [before, after].some((content) => content && !isFolderMode(content.mode));
    if (outcome === 'refused' || hasContent || /^(?:utimes|chown|xattr)$/.test(op)) continue;
    for (const name of op === 'link' ? [to] : [path, to]) {
      const folder = isAsked(name) && unkeptFolderOf(name);
      const hasLost = zone === 'dependency' && name === path;
      if (folder && (folder !== name || hasLost)) folders.set(folder, folders.get(folder) || hasLost);
    }
  }
  return Array.from(folders, ([path, hasLost]) => ({ path, hasLost }));
}

function stepsOf(changes: TreeChanges): UndoStep[] {
  const renames = renamesAmong(changes);
  const created = new Set(changes.createdFolders);
  const renamedTo = new Set(renames.values());
  const fileSteps = changes.files.flatMap((change): UndoStep[] => {
    const { path, current, wanted } = change;
    const to = renames.get(path)?.path;
    if (to !== undefined) return [{ action: 'rename', path, to }];
    if (renamedTo.has(change)) return [];
    return [{ action: !wanted ? 'delete' : current ? 'revert' : 'recreate', path }];
  });
  return [
    ...fileSteps,
    ...changes.removedFolders.map((path): UndoStep => ({ action: 'rmdir', path })),
    ...changes.createdFolders.map((path): UndoStep => ({ action: 'mkdir', path })),
    ...[...changes.folderModes.keys()]
      .filter((path) => !created.has(path))
      .map((path): UndoStep => ({ action: 'chmod', path })),
  ];
}
