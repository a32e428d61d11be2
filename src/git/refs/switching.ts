import { isWithin } from '../../common/paths.js';
import { shellWord, someOf } from '../../common/text.js';
import type { Refusal } from '../../ledger/recorder.js';
import { Errno } from '../../linux/libc.js';
import { mayWriteAtAll, worksFor } from '../../policy/write-rights.js';
import type { Session } from '../../sessions/session.js';
import { isWithGuests } from '../belonging.js';
import type { GitContext } from '../context.js';
import type { SharedRepository } from '../shared-repository.js';
import { partyOf } from '../staging-area.js';

/** Everybody works in the tree's own repository. In any other, only those who have left a trace there, or will. */
export function denySwitch(
  context: GitContext,
  session: Session,
  shared: SharedRepository,
  newBranch?: string,
): Refusal | undefined {
  const { sessions, settings, work } = context;
  const { workTree } = shared.repository.layout;
  if (workTree === undefined) return undefined;
  sessions.reap();
  if (sessions.lone && isWithGuests(context, session)) return undefined;
  const isOwnChild = (other: Session): boolean =>
    worksFor(other, session) || (session.traits.joinsGuests && other.lineage.includes(session));
  const worksHere = (other: Session): boolean =>
    workTree === '' ||
    shared.area(partyOf(other)).hasBeenUsed ||
    [...(other.write?.patterns ?? []), ...work.pathsOf(other)].some((path) => isWithin(path, workTree));
  const others = [...sessions.live.values()]
    .filter(
      (other) =>
        !session.lineage.includes(other) && !isOwnChild(other) && mayWriteAtAll(other, settings) && worksHere(other),
    )
    .map(({ name }) => name);
  if (others.length === 0) return undefined;
  const stay =
    newBranch === undefined
      ? 'stay on this branch,'
      : `commit on this branch, then put your commits alone on the new one: writefence branch ${shellWord(session.name)} ${shellWord(newBranch)}; or`;
  return {
    errno: Errno.EBUSY,
    reason: `the branch cannot be switched while other sessions work on it: ${someOf(others)}`,
    next: `${stay} wait for them to end, or work in another: git worktree add .worktrees/<name>`,
    other: others[0],
  };
}

/** git keeps one merge or rebase for all, and anyone's commit would become part of it. */
export function denyDuringOperation(session: Session, shared: SharedRepository): Refusal | undefined {
  const owner = shared.operationOwner()?.session;
  if (!owner || owner.name === session.name || session.lineage.includes(owner)) return undefined;
  const other = owner.name;
  const reason = `${other} is in the middle of a merge or rebase`;
  return { errno: Errno.EBUSY, reason, next: `run the command again when ${other} has finished it`, other };
}
