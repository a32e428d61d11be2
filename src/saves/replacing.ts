import { type Attempt, Wait } from '../common/wait.js';
import type { LedgerRecord, Operation } from '../ledger/record.js';
import type { Refusal } from '../ledger/recorder.js';
import { readStart } from '../linux/files.js';
import { Errno, SystemError } from '../linux/libc.js';
import type { Actor } from '../sessions/callers.js';
import { BINARY_PROBE_BYTES, isBinary } from '../text/binary.js';
import type { SaveContext } from './context.js';
import type { FileState } from './file-state.js';
import { Suspicion } from './suspicion.js';
import { refusalForUnread } from './unread-work.js';

// The steps before a file's content is replaced, whichever way that is done.

export function beingSaved(holder: string): Refusal {
  return {
    errno: Errno.EBUSY,
    reason: `${holder} has the file open and is writing it`,
    next: `try again when ${holder} has closed it, after reading it again`,
    other: holder,
  };
}

export function startsBinary(fd: number): boolean {
  return isBinary(readStart(fd, BINARY_PROBE_BYTES));
}

/**
 * Refuses a replacement that cannot work whatever its content, and returns the suspicion under which the rest is judged.
 * Without `isBinaryNow` the change is no save, and only unread work is guarded. `offered` keeps the refused content.
 */
export function admitReplacement(
  context: SaveContext,
  actor: Actor,
  state: FileState,
  attempt: Attempt,
  isBinaryNow: (() => boolean) | undefined,
  offered?: () => Partial<LedgerRecord>,
): Suspicion | undefined {
  const unread = refusalForUnread(context, actor, state, false, attempt);
  const suspicion = unread || !isBinaryNow ? undefined : Suspicion.of(context, actor, state, state.current);
  const verdict = isBinaryNow && suspicion?.judgeAhead(isBinaryNow);
  const refusal = verdict?.kind === 'conflict' ? suspicion?.refusal(verdict) : unread;
  // The turn lasts through any wait that is still to come.
  attempt.finally(() => context.queue.endTurn(state, actor.session.name));
  if (refusal) context.recorder.refuse(actor, 'write', state.path, refusal, offered?.());
  return verdict ? undefined : suspicion;
}

/** Runs a step that keeps the old content. If the state folder cannot take it, the change is refused. */
export function keepOld(context: SaveContext, actor: Actor, state: FileState, keep: () => void): void {
  const explained = (error: unknown): unknown => {
    if (!(error instanceof SystemError)) return error;
    const reason = `the old content cannot be kept (${error}), so it is not replaced`;
    return context.recorder.stateFailure(actor, state.path, reason);
  };
  try {
    keep();
  } catch (error) {
    if (error instanceof Wait) throw new Wait(error.until.catch((cause) => Promise.reject(explained(cause))));
    // What its owner cannot read cannot be kept, and must still be deletable.
    const unreadable = error instanceof SystemError && (error.errno === Errno.EACCES || error.errno === Errno.EBADF);
    if (!unreadable) throw explained(error);
  }
}

/** Waits for or finishes a save of the path. Another session's cannot be waited for by a rename or unlink. */
export function clearOfSaves(
  context: SaveContext,
  actor: Actor,
  state: FileState,
  op: Operation,
  offered?: () => Partial<LedgerRecord>,
): void {
  const { save } = state;
  if (save?.holding && !state.settling && save.session !== actor.session.name) {
    context.recorder.refuse(actor, op, state.path, beingSaved(save.session), offered?.());
  }
  const settling = save?.finish() ?? state.settling;
  if (settling) throw new Wait(settling);
}
