import { messageOf } from '../common/errors.js';
import { shellWord, someOf } from '../common/text.js';
import type { Refusal } from '../ledger/recorder.js';
import { Errno } from '../linux/libc.js';
import { releaseHint } from '../policy/commit-rights.js';
import type { Actor } from '../sessions/actor.js';
import type { GitContext } from './context.js';

// What git is refused on account of others' work, in words.

/** Stands for the author of changes that are no session's, outside the caller's write set. */
export const STRAY = '(nobody)';

export const TRY_ISOLATE = 'To run a command without them: writefence isolate -- <command>';

export interface RefusedPath {
  readonly path: string;
  readonly refusal: Refusal;
}

export function whoseWork(others: readonly string[]): string {
  const names = others.filter((name) => name !== STRAY);
  return names.length > 0 ? `unfinished work of ${someOf(names)}` : 'changes outside your write set';
}

function busy(context: GitContext, path: string, others: readonly string[], reason: string, instead?: string): Refusal {
  const other = others.find((name) => name !== STRAY);
  const steps = [instead];
  if (other === undefined) steps.push('ask the user to commit or stash them');
  else if (context.liveSession(other))
    steps.push(`wait for ${other} to commit or release it`, `ask the user to run: ${releaseHint(other, path)}`);
  else steps.push(`take over what ${other} has left: git add ${shellWord(path)}`);
  return { errno: Errno.EBUSY, reason, next: steps.filter(Boolean).join('; or '), other };
}

/** Whoever clears away others' changes often wants a test run without them. */
const withIsolate = (refusal: Refusal): Refusal => ({ ...refusal, next: `${refusal.next}. ${TRY_ISOLATE}` });

export function namesOthersFile(
  context: GitContext,
  path: string,
  others: readonly string[],
  changesTree = false,
): Refusal {
  const refusal = busy(
    context,
    path,
    others,
    `all of its changes are ${whoseWork(others)}`,
    'run the command without it',
  );
  return changesTree ? withIsolate(refusal) : refusal;
}

export function cannotBeParted(context: GitContext, path: string, others: readonly string[]): Refusal {
  const reason = `your lines cannot be parted from ${whoseWork(others)}, which must be committed or released first`;
  const instead = `name only your other files; or let your lines go with theirs: writefence release ${shellWord(path)}`;
  return busy(context, path, others, reason, instead);
}

export function wouldDestroy(context: GitContext, path: string, others: readonly string[], subcommand = ''): Refusal {
  const reason = `git ${subcommand} would destroy ${whoseWork(others)}, so all of it is refused`;
  const refusal = busy(context, path, others, reason, 'name only your own paths');
  return /^(?:stash|reset|restore|clean)$/.test(subcommand) ? withIsolate(refusal) : refusal;
}

export function commitHolds(context: GitContext, path: string, others: readonly string[]): Refusal {
  const instead = `commit without it: git restore --staged ${shellWord(path)}`;
  return busy(context, path, others, `it holds ${whoseWork(others)}`, instead);
}

export function cannotBeChecked(error: unknown): Refusal {
  const next = 'the daemon uses the git on the PATH of `writefence mount`, which must be able to read this repository';
  return { errno: Errno.EIO, reason: messageOf(error), next };
}

/** What cannot be checked is refused, with the reason. */
export function orRefuse<T>({ recorder }: GitContext, actor: Actor, check: Promise<T>): Promise<T | undefined> {
  return check.catch((error) => void recorder.refuse(actor, 'git', '', cannotBeChecked(error)));
}
