import { type Content, hasSameBytes } from '../common/content.js';
import { childPath } from '../common/paths.js';
import { shellWord } from '../common/text.js';
import type { Interrupted } from '../ledger/open-saves.js';
import { type ClosedSave, type LedgerRecord, UNDERNEATH } from '../ledger/record.js';
import * as sys from '../linux/files.js';
import { birthOf, isFile, type Stat, statOf } from '../linux/stat.js';
import { asApplied } from '../saves/deferred-appends.js';
import { shapeOf } from '../saves/files.js';
import type { Fence } from './fence.js';

const INTERRUPTED = 'the daemon stopped in the middle of this save, so the old content was put back';
const REPLACED = 'the file held this when a recovery finished the merge of the save before';
const MERGED = 'the save was made from an older version; its change and those made since are all kept';

/** A file that changed this long after its save began is a log, or was edited while no daemon ran. */
const SAVE_SECONDS = 60;
/** A save that creates its file is on record a moment later, and an unlink a moment before the create that follows it. */
const BIRTH_SLACK_SECONDS = 0.25;

/** Finishes or puts back the saves that the last daemon left, and then applies the appends that waited for them. */
export function recoverSaves(fence: Fence, open: readonly Interrupted[], warn: (message: string) => void): void {
  const isAppends = ({ deferred }: Interrupted): number => Number(deferred !== undefined);
  for (const { record, deferred, waiting, closed } of [...open].sort((a, b) => isAppends(a) - isAppends(b))) {
    try {
      fence.foundations.journal.makeRoom();
      if (fence.stateKeeper.isOfEarlierTree(record.seq)) leaveAlone(fence, record, warn);
      else if (deferred === undefined) recoverSave(fence, record, closed, warn);
      else applyAppends(fence, record, deferred, waiting);
      fence.recorder.note({ closed: record.seq });
    } catch (error) {
      fence.foundations.log.failure(`recovering ${record.path}`, error);
      warn(`recovering ${record.path} failed (${error}). The next mount tries again`);
    }
  }
}

/** For a save whose file has been replaced by another. Its old content goes on record, for `history` to list. */
function leaveAlone({ recorder }: Fence, record: LedgerRecord, warn: (message: string) => void): void {
  if (record.op === 'write' && record.before)
    recorder.write({ ...record, session: UNDERNEATH, op: 'unlink', outcome: 'ok', after: undefined });
  warn(`${record.path} was being saved when the daemon stopped. It has been replaced since, and is left as it is`);
}

/** The path holds this content now, by that session's doing. */
function learnChange(fence: Fence, { session, path }: LedgerRecord, after: Content | undefined, isWork: boolean): void {
  const { files, tree, clock } = fence;
  const shape = shapeOf(tree.stat(path));
  if (shape && hasSameBytes(files.find(path).current.content, after)) return void files.restamp(path, shape);
  const work = isWork ? 'guarded' : undefined;
  files.learnAhead({ is: 'changed', path, session, time: clock.now(), after, stamp: shape?.stamp, work });
}

/** One that cannot be put back stands as it is. Trying again at a later mount would undo the saves made since. */
function recoverSave(
  fence: Fence,
  record: LedgerRecord,
  closed: ClosedSave | undefined,
  warn: (message: string) => void,
): void {
  const { tree, store, recorder } = fence;
  const { path } = record;
  try {
    if (closed && record.outcome !== 'merged') return void fence.files.learnAhead(closed.fact);
    if (isAnotherFile(fence, record)) return void leaveAlone(fence, record, warn);
    if (finishMerge(fence, record, closed) || rollBack(fence, record)) return;
    if (isBeforeReboot(fence, record) && record.before && tree.stat(path))
      warn(
        `${path} was being saved when the machine stopped. If it is incomplete, see \`writefence history ${shellWord(path)}\``,
      );
  } catch (error) {
    const reason = `an interrupted save could not be put back (${error}), so the file may be incomplete`;
    const next = `\`writefence history ${shellWord(path)}\` lists the old content`;
    recorder.tell(record.session, { kind: 'alert', path, reason, next });
    warn(`${path}: ${reason}. ${next}`);
  }
  const stat = tree.stat(path);
  const file = record.op === 'write' && stat && isFile(stat.mode) ? stat : undefined;
  const after = file && store.newContent(file);
  if (after) learnChange(fence, record, after, true);
  recorder.write({ ...record, bytes: file?.size ?? 0, after });
}

/** A checkout or an editor may have put a new file there while no daemon ran. This recovery's own may be under way. */
function isAnotherFile({ tree }: Fence, { path, start, end, reason }: LedgerRecord): boolean {
  if (reason === INTERRUPTED || !tree.stat(path)) return false;
  return (sys.using(tree.open(path, sys.O_PATH), birthOf) ?? 0) > Math.max(start, end) + BIRTH_SLACK_SECONDS;
}

/** A power cut may have taken the journal's last lines, and the save may have been finished and synced. */
function isBeforeReboot({ clock, foundations }: Fence, { start }: LedgerRecord): boolean {
  return start < clock.now() - foundations.processes.uptime();
}

function changedLongAfter(time: number, { mtime, ctime }: Stat): boolean {
  return Math.max(mtime.seconds, ctime.seconds) > time + SAVE_SECONDS;
}

/** For a stale save that its writer had closed, and whose merge was ready. Says whether it was one. */
function finishMerge(fence: Fence, record: LedgerRecord, closed: ClosedSave | undefined): boolean {
  const { tree, store, recorder, files } = fence;
  const { path, after } = record;
  if (record.outcome !== 'merged' || !after || !store.has(after)) return false;
  const stat = tree.stat(path);
  if (!stat || !isFile(stat.mode) || changedLongAfter(record.end, stat)) return false;
  if (!store.fits(stat.size)) return false;
  // It may have been edited while no daemon ran.
  const found = keepPartial(fence, path, stat);
  const isKnown = [record.submitted, after].some(
    (content) => content?.size === found.size && store.has(content) && store.read(content).equals(store.read(found)),
  );
  if (isKnown) store.discard(found);
  else
    recorder.write({
      ...record,
      seq: recorder.nextSeq(),
      outcome: 'refused',
      reason: REPLACED,
      before: undefined,
      after: undefined,
      submitted: found,
    });
  restore(fence, path, after, true);
  // Format 1 left only the record.
  if (closed) files.learnAhead({ ...closed.fact, stamp: shapeOf(tree.stat(path))?.stamp });
  else learnChange(fence, record, after, true);
  recorder.write({ ...record, reason: record.reason ?? MERGED });
  for (const notice of closed?.notices ?? [{ session: record.session, kind: 'merged', path, reason: MERGED }])
    recorder.tell(notice.session, notice);
  return true;
}

/** Says whether it did. */
function rollBack(fence: Fence, record: LedgerRecord): boolean {
  const { tree, store, recorder } = fence;
  const { path, before } = record;
  const stat = tree.stat(path);
  const resumes = record.reason === INTERRUPTED;
  // A removal is on record a moment before it is made.
  if (record.op === 'unlink' && !resumes && stat && stat.size === before?.size) {
    recorder.note({ drop: record.seq });
    return true;
  }
  // Only between an unlink and a create does a save have no file.
  const movedOn = stat ? changedLongAfter(record.start, stat) : record.op === 'write';
  const losesContent = (before && !store.has(before)) || !store.fits(stat?.size ?? 0);
  if (
    ((movedOn || (stat && isBeforeReboot(fence, record))) && !resumes) ||
    losesContent ||
    (stat && !isFile(stat.mode))
  )
    return false;
  const refused: LedgerRecord = { ...record, outcome: 'refused', reason: INTERRUPTED, after: undefined };
  if (stat && !resumes) Object.assign(refused, { submitted: keepPartial(fence, path, stat), bytes: stat.size });
  // Should this daemon die too, the next one must not take the old content for the partial one.
  recorder.noteOpen({ record: refused });
  if (before) restore(fence, path, before, Boolean(stat));
  else tree.remove(path);
  if (before) learnChange(fence, record, before, false);
  recorder.write(refused);
  const next = 'save it again; `writefence history` lists the partial content';
  recorder.tell(record.session, { kind: 'alert', path, reason: INTERRUPTED, next });
  return true;
}

function keepPartial({ tree, store }: Fence, path: string, { size, mode }: Stat): Content {
  const partial = store.newContent({ size, mode });
  sys.using(tree.open(path, sys.O_RDONLY), (fd) => store.copyIn(partial, fd));
  return partial;
}

/** With a `before` in the `ticket`, some of them may be in the file already. Bytes that no record counts were never acknowledged. */
function applyAppends(fence: Fence, ticket: LedgerRecord, deferred: number, waiting: readonly LedgerRecord[]): void {
  const { tree, store, recorder } = fence;
  const { path } = ticket;
  const acknowledged = waiting.at(-1)?.submitted;
  if (!acknowledged) return;
  const appended = store.read(acknowledged);
  const start = fence.clock.now();
  let records: LedgerRecord[] = [];
  const append = (fd: number): void => {
    const { size, mode } = statOf(fd);
    const at = startOfAppends(fd, size, ticket.before?.size ?? size, appended);
    recorder.noteOpen({ record: { ...ticket, before: { blob: 0, size: at, mode } }, deferred });
    sys.writeAllAt(fd, appended, at);

    const whole = store.newContent({ size: at + appended.length, mode });
    records = waiting.map((run) => {
      const after = { ...whole, size: at + (run.submitted?.size ?? 0) };
      return asApplied(run, {
        path,
        start,
        end: fence.clock.now(),
        before: { ...after, size: after.size - run.bytes },
        after,
      });
    });
    try {
      store.copyIn(whole, fd);
    } catch (error) {
      // They are in the file, so they must not be left for the next mount to apply again.
      fence.foundations.log.failure(`keeping ${path}`, error);
    }
  };
  if (!tree.stat(path)) tree.write(path, Buffer.alloc(0));
  tree.change(path, () => sys.using(tree.open(path, sys.O_RDWR), append));
  for (const record of records) {
    learnChange(fence, record, record.after, true);
    if (recorder.hasRoom()) recorder.write(record);
  }
}

/** Where they were being written, if what is there is their beginning. Otherwise the end of the file. */
function startOfAppends(fd: number, size: number, planned: number, appended: Buffer): number {
  const start = Math.min(planned, size);
  const present = Buffer.alloc(Math.min(size - start, appended.length));
  sys.readAt(fd, present, start, present.length);
  return present.equals(appended.subarray(0, present.length)) ? start : size;
}

/** In place where the file is there, so that its other links and its attributes stay. */
function restore({ tree, store }: Fence, path: string, content: Content, exists: boolean): void {
  const writable = exists && (tree.stat(path)?.mode ?? 0) === content.mode && content.mode & 0o200;
  if (!writable) tree.put(path, content);
  else tree.change(path, () => sys.using(tree.open(path, sys.O_WRONLY), (fd) => store.copyOut(content, fd)));
}

/** A git command that lost the mount could not remove its locks, and cannot go on. */
export function removeGitLocks({ tree, repositories }: Fence): void {
  const repository = repositories.main?.repository;
  if (!repository || repository.isExternal) return;
  const folders: [string, boolean][] = [
    [repository.layout.gitDir, false],
    [repository.commonPath('refs'), true],
    [repository.commonPath('reftable'), false],
    [repository.path('writefence'), true],
  ];
  for (const [folder, deep] of folders) {
    for (const name of tree.list(folder, deep)) if (name.endsWith('.lock')) tree.remove(childPath(folder, name));
  }
}
