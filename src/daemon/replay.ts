import type { RecentRecord } from '../ledger/recent.js';
import type { Content } from '../ledger/record.js';
import { isFile } from '../linux/stat.js';
import { CallingProcess } from '../sessions/callers.js';
import type { Fence } from './fence.js';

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
