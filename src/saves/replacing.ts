import { type Attempt, Wait } from '../common/wait.js';
import type { Version } from '../knowledge/file-record.js';
import type { LedgerRecord, Operation } from '../ledger/record.js';
import type { Refusal } from '../ledger/recorder.js';
import { readStart } from '../linux/files.js';
import { Errno } from '../linux/libc.js';
import type { Actor } from '../sessions/actor.js';
import { BINARY_PROBE_BYTES, isBinary } from '../text/binary.js';
import type { SaveContext } from './context.js';
import { Review } from './review.js';
import type { InFlight } from './save.js';
import { refusalForUnread } from './unread-work.js';

// The steps before a file's content is replaced, whichever way that is done.

/** Keeps the content that is being refused, and gives the fields of its record. */
type Offered = () => Partial<LedgerRecord>;

export interface Replacement {
  /** Absent where the change is no save. Then only unread work is guarded. */
  readonly isBinaryNow?: () => boolean;
  readonly offered?: Offered;
  /** The version that its handle opened, where that was empty and others have appended since. */
  readonly openedEmpty?: Version | undefined;
}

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

/** Refuses a replacement that cannot work whatever its content. Returns the review that the content needs, if any. */
export function admitReplacement(
  context: InFlight,
  actor: Actor,
  path: string,
  attempt: Attempt,
  { isBinaryNow, offered, openedEmpty }: Replacement,
): Review | undefined {
  const unread = openedEmpty ? undefined : refusalForUnread(context, actor, path, false, attempt);
  const review = unread || !isBinaryNow ? undefined : Review.of(context, actor, path, openedEmpty);
  const verdict = isBinaryNow && review?.foregone(isBinaryNow);
  const refusal = verdict?.kind === 'refused' ? review?.refusal(verdict) : unread;
  // The turn lasts through any wait that is still to come.
  attempt.finally(() => context.queue.endTurn(path, actor.session.name));
  if (refusal) context.recorder.refuse(actor, 'write', path, refusal, offered?.());
  return verdict ? undefined : review;
}

/** The same for the second half of a save, after the removal. Its refusal must put the old file back, and so comes later. */
export function reviewAfterRemoval(context: SaveContext, actor: Actor, path: string): Review | undefined {
  const review = Review.of(context, actor, path);
  return review?.foregone(() => false)?.kind === 'stands' ? undefined : review;
}

/** Waits for or finishes a save of the path. Another session's cannot be waited for by a rename or unlink. */
export function clearOfSaves(context: InFlight, actor: Actor, path: string, op: Operation, offered?: Offered): void {
  const save = context.saves.get(path);
  if (save?.holdsPath && !save.judging && save.session !== actor.session.name)
    context.recorder.refuse(actor, op, path, beingSaved(save.session), offered?.());
  const judging = save?.finish();
  if (judging) throw new Wait(judging);
}
