import { sleep } from '../common/clock.js';
import { describeLines } from '../common/notice-text.js';
import { type Attempt, Memo, Wait } from '../common/wait.js';
import type { Content } from '../ledger/record.js';
import type { Refusal } from '../ledger/recorder.js';
import { readStart } from '../linux/files.js';
import { Errno } from '../linux/libc.js';
import { releaseHint } from '../policy/commit-rights.js';
import { databaseOf } from '../policy/names.js';
import { MIB } from '../policy/settings.js';
import type { Actor } from '../sessions/callers.js';
import type { Source } from './compare-jobs.js';
import type { SaveContext } from './context.js';
import type { FileState, View } from './file-state.js';
import type { Mark } from './unfinished-work.js';

// Other sessions' uncommitted work: it is not replaced unseen, and its authors hear when it is replaced.

/** A command that has just closed its file is often about to end, and its session with it. */
const ENDING_SECONDS = 0.15;
const COMMIT_CHECK = new Memo<{ value: unknown }>();

/** The journal of a database that is in use is nobody's work: whoever closes the database last removes it. */
function isJournal({ files }: SaveContext, { path }: FileState): boolean {
  const database = databaseOf(path);
  return database !== undefined && files.find(database)?.current !== undefined;
}

/** Whether the session's saves of this file count as edits of something it saw, and not as regenerated output. */
export function editsWhatItSaw(
  context: SaveContext,
  actor: Actor,
  state: FileState,
  view: View | undefined,
): view is View {
  if (!view || view.sightings.length === 0 || isJournal(context, state)) return false;
  return view.hasRead || (actor.session.traits.makesEdits && !context.isIgnored(state.path));
}

/** The session whose unfinished save the view's last read was of, unless that was only a look at an ignored log. */
export function tornBy(context: SaveContext, state: FileState, view: View | undefined): string | undefined {
  if (view?.tornBy === undefined || isJournal(context, state)) return undefined;
  return view.hasRead || !context.isIgnored(state.path) ? view.tornBy : undefined;
}

/** A live named session's change that the actor would destroy without having seen it. A merge keeps what a stale save missed. */
export function findUnread(context: SaveContext, actor: Actor, state: FileState, deletes: boolean): Mark | undefined {
  if (actor.runsGit || !context.work.has(state.path)) return undefined;
  const { session } = actor;
  const foreign = context.work
    .of(state.path, session)
    .filter((mark) => mark.tick > 0 && mark.session.traits.makesEdits && mark.session.name !== session.name);
  if (foreign.length === 0 || isJournal(context, state)) return undefined;
  const view = state.findView(session.name);
  if (context.isIgnored(state.path) && (deletes || !view?.hasRead)) return undefined;
  if (!editsWhatItSaw(context, actor, state, view)) return foreign[0];
  const newestSeen = Math.max(...view.sightings.map(({ version }) => version.tick));
  return deletes ? foreign.find((mark) => mark.tick > newestSeen) : undefined;
}

/** The same, once it is sure that the work is still unfinished. Throws `Wait`. */
export function refusalForUnread(
  context: SaveContext,
  actor: Actor,
  state: FileState,
  deletes: boolean,
  attempt: Attempt,
): Refusal | undefined {
  if (!findUnread(context, actor, state, deletes)) return undefined;
  attempt.once(COMMIT_CHECK, () => context.checkCommitted([state.path]));
  context.reapSessions();
  const mark = findUnread(context, actor, state, deletes);
  if (!mark) return undefined;
  if (actor.waited !== undefined && context.clock.now() - mark.time < ENDING_SECONDS)
    throw new Wait(sleep(context.clock, 0.01), true);
  return describeUnread(mark, state.path, deletes);
}

export function describeUnread({ session }: Mark, path: string, deletes: boolean): Refusal {
  return {
    errno: Errno.EBUSY,
    reason: `${session.name} has an uncommitted change here that you have not read`,
    next: `read the file, then ${deletes ? 'delete' : 'save'} it again; or ask the user to run: ${releaseHint(session, path)}`,
    other: session.name,
  };
}

/** Tells the sessions whose uncommitted lines were in `before` and are not in the open file, or in none. */
export function tellOfReplacedLines(
  context: SaveContext,
  actor: Actor,
  path: string,
  before: Content,
  after: { fd: number; size: number } | undefined,
): void {
  const { work, store, recorder, comparer } = context;
  const other = actor.session.name;
  const marks = work.of(path, actor.session).filter((mark) => mark.tick > 0 && mark.session.name !== other);
  if (marks.length === 0 || context.isIgnored(path)) return;
  const tell = (mark: Mark, what: string, lines?: [number, number][]): void => {
    const next = 'check the file; `writefence history` lists the version with your lines';
    recorder.tell(mark.session.name, { kind: 'notice', path, other, lines, reason: `${other} ${what}`, next });
  };
  if (!after || Math.max(before.size, after.size) > context.settings.limits.mergeMiB * MIB) {
    for (const mark of marks) tell(mark, `${after ? 'replaced' : 'deleted'} the file with your uncommitted change`);
    return;
  }
  const source = (content: Content): Source => ({ file: store.fileOf(content), size: content.size });
  const content = readStart(after.fd, after.size);
  for (const mark of marks) {
    const changes = mark.changes.map((c) => [c.before && source(c.before), c.after && source(c.after)] as const);
    const job = comparer.replaced({ changes, before: source(before), after: content }).then((lines) => {
      if (lines.length > 0) tell(mark, `replaced your uncommitted ${describeLines(lines)}`, lines);
    });
    context.background('looking for replaced lines', job);
  }
}
