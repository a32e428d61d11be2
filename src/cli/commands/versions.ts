import { isUtf8 } from 'node:buffer';
import { type Command, Option } from 'commander';
import { type Tree, treePath, treePaths } from '../../client/tree.js';
import { Exit, UserError } from '../../common/errors.js';
import { decodeName } from '../../common/names.js';
import { plural, printable, someOf } from '../../common/text.js';
import type { HistoryEntry, PathHistory } from '../../history/path-history.js';
import type { UndoRequest, UndoResult } from '../../history/undo.js';
import type { LedgerReader } from '../../ledger/reader.js';
import { defineReport, treeOf } from '../define.js';
import { rerunMounted } from '../momentary-mount.js';
import { report, warn } from '../output.js';
import { formatTime, parseTime, parseWholeNumber } from '../values.js';

type Json = { json?: boolean };

export function register(program: Command): void {
  const version = ['<version>', 'a number from `history`', parseWholeNumber] as const;

  defineReport(
    program,
    'history <path>',
    "list a file's versions, refused ones too",
    'writefence history src/app.ts',
  ).action(history);

  defineReport(program, 'show <path>', 'print one version of a file', 'writefence show src/app.ts 3')
    .argument(...version)
    .action(show);

  defineReport(program, 'restore <path>', 'put one version of a file back', 'writefence restore src/app.ts 3')
    .argument(...version)
    .action(restore);

  defineReport(
    program,
    'diff <session> [path...]',
    'print a patch of the changes of one session and its children',
    'writefence diff api > api.patch',
  ).action(diff);

  defineReport(
    program,
    'undo <session> [path...]',
    "take back the changes of one session and its children, and keep everyone else's",
    'writefence undo api --dry-run',
  )
    .option('--dry-run', 'only say what would change')
    .addOption(
      new Option('--since <time>', 'only the changes from this time on, such as 10m')
        .argParser(parseTime)
        .conflicts('sinceSeq'),
    )
    .option('--since-seq <seq>', 'only the changes after this ledger record', parseWholeNumber)
    .option('--guarded-only', "leave build output, dependencies and nested repositories' git folders as they are")
    .action(undoSession);

  defineReport(program, 'gc', 'hold the kept versions and old reads to their limits now', 'writefence gc --purge .env')
    .option('--purge <path...>', 'also forget all that these files, or those in these folders, have held')
    .action(gc);
}

async function ledgerOf(tree: Tree, toUndo = false): Promise<LedgerReader> {
  return (await import('../../client/ledger.js')).openLedger(tree, { toUndo });
}

async function historyOf(tree: Tree, path: string): Promise<PathHistory> {
  const { PathHistory } = await import('../../history/path-history.js');
  return new PathHistory(tree, await ledgerOf(tree), treePath(tree, path));
}

/** For what only a daemon can do. A tree that has never been mounted has nothing to do it to. */
async function onMomentaryMount(tree: Tree): Promise<void> {
  (await ledgerOf(tree)).close();
  await rerunMounted(tree);
}

/** A file's bytes, exactly. Only for a terminal are control characters spelled out. */
function printBytes(bytes: Buffer): void {
  process.stdout.write(process.stdout.isTTY ? decodeName(bytes).replace(/[^\t\n]+/g, withoutControls) : bytes);
}

function withoutControls(text: string): string {
  return printable(text.replace(/\r$/, ''));
}

function encoded(bytes: Buffer): { encoding: 'utf8' | 'base64'; content: string } {
  const encoding = isUtf8(bytes) ? 'utf8' : 'base64';
  return { encoding, content: bytes.toString(encoding) };
}

async function history(path: string, options: Json, command: Command): Promise<void> {
  const tree = await treeOf(command);
  const entries = (await historyOf(tree, path)).entries();
  const width = entries.reduce((widest, { session }) => Math.max(widest, session?.length ?? 1), 1);
  const asked = treePath(tree, path);
  report(options, entries, () => entries.map((entry) => describeEntry(entry, asked, width)));
}

function describeEntry(entry: HistoryEntry, asked: string, sessionWidth: number): string {
  const { version, time, session, kind, op, size, path, kept, reason } = entry;
  const notes = [
    size === null ? '' : plural(size, 'byte'),
    path === asked ? '' : `${kind === 'left' ? 'for' : 'as'} ${path}`,
    size === null || kept ? '' : '(no longer kept)',
    reason ?? '',
  ];
  const what = kind === 'saved' && op ? op : kind;
  const columns = [
    String(version).padStart(3),
    formatTime(time),
    (session ?? '-').padEnd(sessionWidth),
    what.padEnd(9),
  ];
  return [...columns, ...notes.filter(Boolean)].join('  ').trimEnd();
}

async function show(path: string, version: number, options: Json, command: Command): Promise<void> {
  const tree = await treeOf(command);
  const { bytes } = (await historyOf(tree, path)).read(version);
  if (options.json) report(options, { path: treePath(tree, path), version, ...encoded(bytes) }, () => []);
  else printBytes(bytes);
}

async function restore(path: string, version: number, options: Json, command: Command): Promise<void> {
  const tree = await treeOf(command);
  if (tree.mount !== 'mounted') return onMomentaryMount(tree);
  const { name: restoredBy = null, taken = [] } = (await historyOf(tree, path)).restore(version) ?? {};
  warnOfTaken(taken);
  report(options, { path: treePath(tree, path), version, restoredBy }, () => [
    restoredBy
      ? `restored version ${version} of ${path}. To take that back: writefence undo ${restoredBy}`
      : `${path} holds version ${version} already`,
  ]);
}

function warnOfTaken(taken: readonly string[]): void {
  if (taken.length > 0) warn(printable(someOf(taken)));
}

async function diff(session: string, paths: string[], options: Json, command: Command): Promise<void> {
  const tree = await treeOf(command);
  const { sessionDiff } = await import('../../history/session-diff.js');
  const within = paths.map((path) => treePath(tree, path));
  const { patch, entangled, missing } = sessionDiff(tree, await ledgerOf(tree), session, within);
  if (options.json) report(options, { session, ...encoded(patch), entangled, missing }, () => []);
  else printBytes(patch);
  if (entangled.length > 0) {
    warn(`${session} rewrote other sessions' lines in ${someOf(entangled)}. The patch has what it made of them`);
  }
  if (missing.length > 0) throw new UserError(`the patch leaves out what is no longer kept: ${someOf(missing, 20)}`);
  if (patch.length === 0) warn(`${session} has no changes`);
}

async function undoSession(
  session: string,
  paths: string[],
  {
    dryRun = false,
    since,
    sinceSeq,
    guardedOnly,
    ...options
  }: Json & Pick<UndoRequest, 'dryRun' | 'since' | 'sinceSeq' | 'guardedOnly'>,
  command: Command,
): Promise<void> {
  const tree = await treeOf(command);
  if (tree.mount === 'dead' || (tree.mount === 'unmounted' && !dryRun)) return onMomentaryMount(tree);
  const { undo } = await import('../../history/undo.js');
  const within = paths.map((path) => treePath(tree, path));
  const result = undo(tree, await ledgerOf(tree, true), {
    session,
    paths: within,
    since,
    sinceSeq,
    dryRun,
    guardedOnly,
  });
  report(options, { ...result, dryRun }, describeSteps);
  const { conflicts, changes, undoneBy, missing, left } = result;
  if (conflicts.length > 0) {
    const lines = conflicts.map(({ path, reason, sessions }) =>
      printable(`${path}: ${reason}${sessions.length > 0 ? ` (changed by ${someOf(sessions)})` : ''}`),
    );
    const next = 'Next: undo the later session first, or name only the other paths, or see `writefence history`';
    const message = [`cannot undo ${session}, so nothing was changed`, ...lines, next].join('\n');
    throw new UserError(message, conflicts.every(({ notKept }) => notKept) ? Exit.failure : Exit.conflict);
  }
  warnOfTaken(result.taken);
  if (left.length > 0) warn(`what ${session} wrote in these caches and dependency folders stays: ${someOf(left, 10)}`);
  const part = missing.length > 0 ? 'the rest of ' : '';
  if (undoneBy) warn(`undid ${part}${session}. To take that back: writefence undo ${undoneBy}`);
  else if (changes.length > 0) warn('nothing was changed');
  else if (missing.length === 0) warn(`nothing of ${session} is left to undo`);
  if (missing.length > 0)
    throw new UserError(
      `these cannot be put back: ${someOf(
        missing.map(({ path }) => path),
        10,
      )}`,
    );
}

function describeSteps({ changes, missing }: UndoResult): string[] {
  return [
    ...changes.map(({ action, path, to }) => `${action.padEnd(8)}  ${path}${to === undefined ? '' : ` -> ${to}`}`),
    ...missing.map(({ path, reason }) => `missing   ${path}: ${reason}`),
  ];
}

async function gc({ purge, ...options }: Json & { purge?: string[] }, command: Command): Promise<void> {
  const tree = await treeOf(command);
  if (tree.mount === 'dead') return onMomentaryMount(tree);
  const { collectGarbage } = await import('../../history/gc.js');
  const collected = await collectGarbage(tree, purge && treePaths(tree, purge));
  report(options, collected, ({ removedVersions, removedBytes, removedReads, keptBytes }) => [
    `removed ${plural(removedVersions, 'version')} (${plural(removedBytes, 'byte')}) and ${plural(removedReads, 'read')}`,
    `keeping ${plural(keptBytes, 'byte')}`,
  ]);
}
