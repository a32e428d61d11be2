import { atMost } from '../common/clock.js';
import { type Attempt, Memo, Wait } from '../common/wait.js';
import { basesOf, type View } from '../knowledge/view.js';
import type { Refusal } from '../ledger/recorder.js';
import { Errno } from '../linux/libc.js';
import { releaseHint } from '../policy/commit-rights.js';
import { databaseOf } from '../policy/names.js';
import type { Actor } from '../sessions/actor.js';
import type { Session } from '../sessions/session.js';
import type { SaveContext } from './context.js';
import { ENDING } from './time-limits.js';
import type { LiveMark } from './unfinished-work.js';
import { overwriteHint } from './verdict-text.js';

// Other sessions' uncommitted work is not replaced unseen.

const COMMIT_CHECK = new Memo<{ value: unknown }>();

/** The journal of a database that is in use is nobody's work: whoever closes the database last removes it. */
export function isJournal({ files }: SaveContext, path: string): boolean {
  const database = databaseOf(path);
  return database !== undefined && files.find(database).current.content !== undefined;
}

/** Whether the session's saves of this file count as edits of something it saw, and not as regenerated output. */
export function editsWhatItSaw(context: SaveContext, session: Session, path: string, view: View): boolean {
  if (basesOf(view).length === 0 || isJournal(context, path)) return false;
  return view.read > 0 || (session.traits.makesEdits && !context.isIgnored(path));
}

/** The other live sessions' work in the file's content that came after the version `since`. */
export function othersWorkIn({ files, work }: SaveContext, session: Session, path: string, since = 0): LiveMark[] {
  const held = files.find(path).heldBy((holder) => holder !== session.name);
  if (held.length === 0) return [];
  const holders = new Set(held.flatMap(({ tick, holders }) => (tick > since ? holders : [])));
  return work.of(path, session).filter((mark) => mark.session.name !== session.name && holders.has(mark.session.name));
}

/** A change that the actor would destroy without having seen it. Where it has read the file, a save is judged by its lines. */
export function findUnread(context: SaveContext, actor: Actor, path: string, deletes: boolean): LiveMark | undefined {
  const { session } = actor;
  const findSince = (tick: number): LiveMark | undefined =>
    othersWorkIn(context, session, path, tick).find((mark) => mark.session.traits.makesEdits);
  const first = actor.runsGit ? undefined : findSince(0);
  if (!first || isJournal(context, path)) return undefined;
  const view = context.files.viewOf(context.files.find(path), session);
  if ((view.overwrites && !deletes) || (context.isIgnored(path) && (deletes || view.read === 0))) return undefined;
  if (!editsWhatItSaw(context, session, path, view)) return first;
  return deletes ? findSince(view.shown.at(-1) ?? 0) : undefined;
}

/** The same, once it is sure that the work is still unfinished. Throws `Wait`. */
export function refusalForUnread(
  context: SaveContext,
  actor: Actor,
  path: string,
  deletes: boolean,
  attempt: Attempt,
): Refusal | undefined {
  if (!findUnread(context, actor, path, deletes)) return undefined;
  attempt.once(COMMIT_CHECK, () => context.checkCommitted([path]));
  context.reapSessions();
  const mark = findUnread(context, actor, path, deletes);
  if (!mark) return undefined;
  const left = mark.time + ENDING - context.clock.now();
  if (actor.waited !== undefined && left > 0)
    throw new Wait(atMost(context.clock, left, mark.session.ending.next()), true);
  return describeUnread(mark, path, deletes);
}

export function describeUnread({ session }: LiveMark, path: string, deletes: boolean): Refusal {
  const again = deletes
    ? 'delete it again'
    : `save it again; to replace it unread, run \`${overwriteHint(path)}\` first`;
  return {
    errno: Errno.EBUSY,
    reason: `${session.name} has an uncommitted change here that you have not read`,
    next: `read the file, then ${again}; or ask the user to run: ${releaseHint(session.name, path)}`,
    other: session.name,
  };
}
