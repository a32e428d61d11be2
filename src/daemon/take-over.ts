import { CONFIG_FILE } from '../control/protocol.js';
import type { Interrupted } from '../ledger/open-saves.js';
import { isGuestName } from '../policy/traits.js';
import { tellOfLosses } from '../saves/losses.js';
import type { StoredNotice } from '../sessions/notices.js';
import type { StoredSession } from '../sessions/session.js';
import type { Fence } from './fence.js';
import { recoverSaves, removeGitLocks } from './recovery.js';
import { passOnWork } from './session-end.js';

/** What the last daemon left, beside its knowledge. */
export interface Inheritance {
  readonly sessions: readonly StoredSession[];
  readonly notices: readonly StoredNotice[];
  readonly interrupted: readonly Interrupted[];
  /** Whether it died, and did not end. */
  readonly died: boolean;
}

/** Goes on where the last daemon stopped. Callers are blocked meanwhile, so no failure may stop it. */
export async function takeOver(fence: Fence, left: Inheritance, warnings: string[]): Promise<void> {
  const { knowledge, files, clock } = fence;
  const hasRebooted = knowledge.mountedAt < clock.now() - fence.foundations.processes.uptime();
  files.learn({ is: 'mounted', time: clock.now() });
  fence.recorder.notices.restore(left.notices);
  if (left.died && fence.tree.stat(CONFIG_FILE)) await fence.reloadConfig();
  attempt(fence, warnings, 'restoring the sessions', () => restoreSessions(fence, left.sessions, hasRebooted));
  recoverSaves(fence, left.interrupted, (warning) => warnings.push(warning));
  fence.stateKeeper.tend();
  if (left.died) attempt(fence, warnings, "removing git's locks", () => removeGitLocks(fence));
  attempt(fence, warnings, 'going through unfinished work', () => resumeWork(fence));
}

/** A guest goes on if its terminal does. After a reboot its number means another. */
function restoreSessions(fence: Fence, stored: readonly StoredSession[], hasRebooted: boolean): void {
  const { knowledge, sessions, callers, work } = fence;
  sessions.restore(stored);
  callers.hosts.restore();
  for (const session of sessions.live.values()) fence.sessionBegan(session);
  for (const name of new Set([...knowledge.sessions().map((member) => member.name), ...knowledge.workers()])) {
    const { hasEnded, isResumable } = knowledge.session(name) ?? {};
    if (sessions.live.has(name) || (hasEnded && isResumable) || (!hasRebooted && callers.restoreGuest(name))) continue;
    if (isGuestName(name)) work.sessionEnded(name, { gone: true });
    else passOnWork(fence, name);
  }
}

function resumeWork(fence: Fence): void {
  const { knowledge, work, gate, saves, repositories } = fence;
  const unfinished: string[] = [];
  for (const [path, file] of [...knowledge.filesInUse()]) {
    for (const untold of file.untold) tellOfLosses(saves.context, path, untold);
    for (const { session, time, created } of work.of(path)) {
      session.lastWriteAt = Math.max(session.lastWriteAt, time);
      fence.quietWork.changed(session.name, path);
      if (created) gate.restoreAllowance(session, path);
    }
    if (file.work.length > 0) unfinished.push(path);
  }
  fence.background('finding what is still unfinished', repositories.checkCommitted(unfinished));
}

/** Runs a step of the start whose failure is only a warning. */
export function attempt({ foundations }: Fence, warnings: string[], what: string, step: () => void): void {
  try {
    step();
  } catch (error) {
    foundations.log.failure(what, error);
    warnings.push(`${what} failed: see ${foundations.state.log}`);
  }
}
