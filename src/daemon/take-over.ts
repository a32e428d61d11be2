import { CONFIG_FILE } from '../control/protocol.js';
import type { Interrupted } from '../ledger/open-saves.js';
import { unpackRecent } from '../ledger/recent.js';
import type { StoredSession } from '../sessions/session.js';
import type { Fence } from './fence.js';
import { recoverSaves, removeGitLocks } from './recovery.js';
import { noteUnseenEdits, replayHistory } from './replay.js';

/** What the last daemon left. */
export interface Inheritance {
  readonly sessions: readonly StoredSession[];
  readonly interrupted: readonly Interrupted[];
  readonly recent: string | undefined;
  /** Whether it died, and did not end. */
  readonly died: boolean;
}

/** Goes on where the last daemon stopped. Callers are blocked meanwhile, so no failure may stop it. */
export async function takeOver(fence: Fence, left: Inheritance, warnings: string[]): Promise<void> {
  if (left.died && fence.tree.stat(CONFIG_FILE)) await fence.reloadConfig();
  const recovered = recoverSaves(fence, left.interrupted, (warning) => warnings.push(warning));
  if (left.died) attempt(fence, warnings, "removing git's locks", () => removeGitLocks(fence));
  attempt(fence, warnings, 'restoring the sessions', () => {
    fence.sessions.restore(left.sessions);
    if (left.recent === undefined) return;
    const records = unpackRecent(left.recent).concat(recovered);
    replayHistory(fence, records);
    if (!left.died) noteUnseenEdits(fence, records);
  });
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
