import { FILE_CLOCK_SLACK_SECONDS } from '../common/clock.js';
import { childPath } from '../common/paths.js';
import type { RecentRecord } from '../ledger/recent.js';
import { type Content, UNDERNEATH } from '../ledger/record.js';
import { isFile } from '../linux/stat.js';
import { CallingProcess } from '../sessions/callers.js';
import type { Session } from '../sessions/session.js';
import type { Fence } from './fence.js';

/** Gives the sessions that have outlived a daemon back what they had read, and their unfinished work. */
export function replayHistory(fence: Fence, records: readonly RecentRecord[]): void {
  const { files, store, work, sessions, gate } = fence;
  const versionOf = (content: Content | undefined) =>
    content && isFile(content.mode)
      ? { blob: store.blobOf(content), size: content.size, mode: content.mode }
      : undefined;
  const reader = new CallingProcess(0, 0, 0);

  for (const record of records) {
    const { op, before, after, session: name } = record;
    const session = sessions.live.get(name);
    if (op === 'read') {
      const state = session && files.replayed(record.path, versionOf(after));
      // It changed while no daemon ran, or as a free path.
      if (state && after && state.current?.blob !== store.blobOf(after))
        files.replace(state, UNDERNEATH, after, store.blobOf(after));
      state?.noteRead(name, record.process === 'git' ? undefined : reader);
      continue;
    }
    if (record.members) {
      replayFolderRename(fence, record, session && record.end >= session.start ? session : undefined);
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
      view.submit(submitted ? { ...submitted, tick: state.foreignChange(name).tick - 1 } : version, record.end);
    }
    work.note(session, path, { before, after, tick: version?.tick }, record.end);
    if (op === 'rename') work.note(session, record.path, { before: after, after: undefined }, record.end);
    if (op === 'write' && !before) gate.restoreAllowance(session, path, record.process);
  }
  const paths = work.sessions().flatMap((session) => [...work.pathsOf(session)]);
  fence.background('finding what is still unfinished', fence.repositories.checkCommitted(paths));
}

/** Without a `session`, whoever renamed it has ended. */
function replayFolderRename({ files, work }: Fence, record: RecentRecord, session: Session | undefined): void {
  for (const member of record.members ?? []) {
    const [from, to] = [childPath(record.path, member), childPath(record.to as string, member)];
    files.move(from, to);
    if (session) work.movedWithFolder(from, to, session, record.end);
    else work.carry(from, to);
  }
}

/** For a tree that lay bare: a file that was edited meanwhile is not the replayed version, even at the same size. */
export function noteUnseenEdits({ files, tree }: Fence, records: readonly RecentRecord[]): void {
  const lastSeen = new Map<string, number>();
  for (const { path, to = path, end, members } of records) {
    for (const seen of members?.map((member) => childPath(to, member)) ?? [to])
      lastSeen.set(seen, Math.max(end, lastSeen.get(seen) ?? 0));
  }
  for (const [path, time] of lastSeen) {
    const stat = files.find(path)?.current && tree.stat(path);
    if (
      stat &&
      isFile(stat.mode) &&
      stat.mtime.seconds + stat.mtime.nanoseconds / 1e9 > time + FILE_CLOCK_SLACK_SECONDS
    )
      files.changed(path, UNDERNEATH, stat);
  }
}
