import { childPath } from '../common/paths.js';
import type { RecentRecord } from '../ledger/recent.js';
import type { Content, LedgerRecord, OpenSave } from '../ledger/record.js';
import * as sys from '../linux/files.js';
import { isFile, statOf } from '../linux/stat.js';
import { CallingProcess } from '../sessions/callers.js';
import type { Fence } from './fence.js';

const INTERRUPTED = 'the daemon stopped in the middle of this save, so the old content was put back';

/** A file that changed this long after its save began is a log, or was edited while no daemon ran. */
const SAVE_SECONDS = 60;

/** Puts back the saves that the last daemon did not finish, and then applies the appends that waited for them. */
export function recoverSaves(fence: Fence, open: readonly OpenSave[]): void {
  const isAppends = ({ deferred }: OpenSave): number => Number(deferred !== undefined);
  for (const { record, deferred } of [...open].sort((a, b) => isAppends(a) - isAppends(b))) {
    try {
      if (deferred === undefined) rollBack(fence, record);
      else applyAppends(fence, record, deferred);
      fence.recorder.note({ closed: record.seq });
    } catch (error) {
      fence.foundations.log.failure(`recovering ${record.path}`, error);
    }
  }
}

function rollBack(fence: Fence, record: LedgerRecord): void {
  const { tree, store, recorder } = fence;
  const { path, before } = record;
  const stat = tree.stat(path);
  const resumes = record.reason === INTERRUPTED;
  const movedOn = stat && !resumes && Math.max(stat.mtime.seconds, stat.ctime.seconds) > record.start + SAVE_SECONDS;
  const losesContent = before ? !store.has(before) : !store.fits(stat?.size ?? 0);
  if (movedOn || losesContent || (stat && !isFile(stat.mode))) {
    recorder.write({ ...record, bytes: stat?.size ?? 0 });
    return;
  }
  const refused: LedgerRecord = { ...record, outcome: 'refused', reason: INTERRUPTED, after: undefined };
  if (stat && !resumes) {
    const partial = store.contentOf({ blob: store.newBlob(), size: stat.size, mode: stat.mode });
    sys.using(tree.open(path, sys.O_RDONLY), (fd) => store.copyIn(partial, fd));
    Object.assign(refused, { submitted: partial, bytes: stat.size });
  }
  // On record first: should this daemon die too, the next one must not take the old content for the partial one.
  recorder.write(refused);
  recorder.note({ opened: { record: refused } });
  if (before) restore(fence, path, before, Boolean(stat));
  else tree.remove(path);
  const next = 'save it again; `writefence history` lists the partial content';
  recorder.tell(record.session, { kind: 'alert', path, reason: INTERRUPTED, next });
}

/** With a `before`, some of them may have been applied already. */
function applyAppends({ tree, store, recorder }: Fence, record: LedgerRecord, deferred: number): void {
  const { path } = record;
  const appended = store.readWhole(deferred);
  if (!tree.stat(path)) tree.write(path, Buffer.alloc(0));
  const append = (fd: number): void => {
    const { size, mode } = statOf(fd);
    const start = Math.min(record.before?.size ?? size, size);
    const present = Buffer.alloc(Math.min(size - start, appended.length));
    sys.readAt(fd, present, start, present.length);
    const at = present.equals(appended.subarray(0, present.length)) ? start : size;
    recorder.note({ opened: { record: { ...record, before: { blob: 0, size: at, mode } }, deferred } });
    sys.writeAllAt(fd, appended, at);
  };
  tree.change(path, () => sys.using(tree.open(path, sys.O_RDWR), append));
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

/** Gives the sessions that have outlived a daemon back what they had read, and their unfinished work. */
export function replayHistory(fence: Fence, records: readonly RecentRecord[]): void {
  const { files, store, work, sessions, gate } = fence;
  const versionOf = (content: Content | undefined) =>
    content && isFile(content.mode)
      ? { blob: store.blobOf(content), size: content.size, mode: content.mode }
      : undefined;
  const reader = new CallingProcess(0, 0);

  for (const record of records) {
    const { op, before, after, session: name } = record;
    const session = sessions.live.get(name);
    if (op === 'read') {
      const state = session && files.replayed(record.path, versionOf(after));
      state?.noteRead(name, record.process === 'git' ? undefined : reader);
      continue;
    }
    const path = record.to ?? record.path;
    const state = files.replayed(path, versionOf(before));
    const version =
      op === 'chmod' ? state.current : files.replace(state, name, versionOf(after), versionOf(after)?.blob);
    if (op === 'rename') files.changed(record.path, name, undefined);
    if (!session || record.end < session.start) continue;
    if (version && op === 'write') {
      const submitted = versionOf(record.submitted);
      const view = state.viewOf(name);
      view.submit(submitted ? { ...submitted, tick: state.foreignChange(name).tick - 1 } : version);
      view.savedAt = record.end;
    }
    work.note(session, path, { before, after, tick: version?.tick }, record.end);
    if (op === 'rename') work.note(session, record.path, { before: after, after: undefined }, record.end);
    if (op === 'write' && !before) gate.restoreAllowance(session, path);
  }
  const paths = work.sessions().flatMap((session) => [...work.pathsOf(session)]);
  fence.background('finding what is still unfinished', fence.repositories.checkCommitted(paths));
}
