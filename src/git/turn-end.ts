import { someOf } from '../common/text.js';
import { isFolder } from '../linux/stat.js';
import { isOwnParty, ownMarks } from './belonging.js';
import { finishCommitted, finishCommittedLines } from './committed-work.js';
import type { GitContext } from './context.js';
import type { Difference, Repository } from './repository.js';
import type { Turn } from './shared-repository.js';

/** Brings what is known of unfinished work in line with what a git command has done. It writes nothing in the git folder. */
export async function settleWork(context: GitContext, repository: Repository, turn: Turn): Promise<void> {
  const { work, files, tree } = context;
  const { session, command, headBefore, head, changed } = turn;
  if (!tree.stat(repository.path('HEAD'))) return;
  // A reftable shows a new commit only now.
  if (repository.usesReftable && command.subcommand === 'commit' && head !== headBefore && session.live)
    files.learn({ is: 'madeCommit', session: session.name, commit: head });
  if (turn.commitRecord && head !== headBefore) context.recorder.write({ ...turn.commitRecord, commit: head });
  const takesBack = command.subcommand === 'reset' && session.traits.hasOwnIndex;
  const differences =
    head !== headBefore && (work.exists || takesBack) ? await repository.diffCommits(headBefore, head) : [];
  const moved = new Set(differences.map(({ path }) => repository.treePath(path)));
  if (takesBack) for (const difference of differences) takeBack(context, repository, turn, difference);

  // A rebase that stops at a conflict has taken back the commits whose lines the file now holds.
  const isPaused = repository.isInOperation;
  for (const path of isPaused ? changed : []) {
    const { last } = ownMarks(context, session, path).at(-1) ?? {};
    if (last) work.touched(session, path, last, last, true);
  }

  const marked = [...new Set([...changed, ...moved])].filter((path) => repository.holds(path) && work.has(path));
  const othersIn = (path: string): string[] =>
    files.find(path).work.flatMap((mark) => (isOwnParty(context, session, mark.session) ? [] : [mark.session]));
  const endangered = marked.flatMap((path) =>
    changed.has(path) && !moved.has(path) ? othersIn(path).map((name) => ({ path, name })) : [],
  );
  await finishCommitted(context, repository, marked);
  // All that a merge brings in is unfinished while it waits to be concluded.
  const lined = marked.filter((path) => !isPaused || moved.has(path) || files.find(path).work.length > 1);
  await finishCommittedLines(
    context,
    repository,
    lined,
    (path, name) => moved.has(path) && isOwnParty(context, session, name),
  );
  const lost = endangered.filter(({ path, name }) => !context.liveSession(name) && !othersIn(path).includes(name));
  for (const name of new Set(lost.map((each) => each.name)))
    tellOfLoss(
      context,
      turn,
      name,
      lost.flatMap((each) => (each.name === name ? [each.path] : [])),
    );
}

/** What `git reset` leaves in the tree of the commits that it takes back is the session's work again. */
function takeBack(
  { work, tree }: GitContext,
  repository: Repository,
  turn: Turn,
  { path: name, newMode }: Difference,
): void {
  const path = repository.treePath(name);
  const stat = tree.stat(path);
  if (turn.changed.has(path) || isFolder(stat?.mode ?? 0)) return;
  const now = { blob: 0, size: 0, mode: stat?.mode ?? 0 };
  work.touched(turn.session, path, Number(newMode) > 0 ? now : undefined, stat && now, true);
}

function tellOfLoss(
  { recorder }: GitContext,
  { session, command }: Turn,
  other: string,
  paths: readonly string[],
): void {
  const [path = ''] = paths;
  const next = '`writefence history <path>` lists the version to restore';
  const reasonFor = (whose: string): string =>
    `git ${command.subcommand} has removed ${whose} uncommitted work in ${someOf(paths, 20)}`;
  recorder.tell(session.name, { kind: 'alert', path, other, reason: reasonFor(`${other}'s`), next });
  recorder.tell(other, {
    kind: 'alert',
    path,
    other: session.name,
    reason: `${session.name}'s ${reasonFor('your')}`,
    next,
  });
}
