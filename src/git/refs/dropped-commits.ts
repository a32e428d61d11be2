import type { Session } from '../../sessions/session.js';
import { isOwnParty } from '../belonging.js';
import type { GitContext } from '../context.js';
import { type Repository, splitNul } from '../repository.js';
import { branchNameOf, type Move } from './moves.js';

const MAX_COMPARED = 1000;
const MAX_NOTED = 100;

export interface Authored {
  readonly commit: string;
  readonly session: string;
}

export interface HistoryChange {
  /** A commit of another live session's that would be lost. */
  readonly dropped?: Authored | undefined;
  /** The new commits. One that is another's in a new place stays that one's. */
  readonly made: readonly Authored[];
}

/** How a commit that leaves the branch may be made up for: not at all, by its patch, or as a rebase does. */
export type Leniency = 'none' | 'patch' | 'rebase';

const linesOf = (output: Buffer): string[] => output.toString().split('\n').slice(0, -1);

/** By commit, the live session that made it. A session's children's count as its own. */
export function commitsOfOthers(context: GitContext, session: Session): Map<string, string> {
  const members = context.files.knowledge
    .sessions()
    .filter(({ name, commits }) => commits.length > 0 && !isOwnParty(context, session, name));
  const live = members.filter(({ name }) => context.liveSession(name)?.lineage.includes(session) === false);
  return new Map(live.flatMap(({ name, commits }) => commits.map((commit) => [commit, name] as const)));
}

/** What a move does to the sessions' commits. Only the branch that is checked out must keep those that another still has. */
export async function judgeHistory(
  context: GitContext,
  repository: Repository,
  session: Session,
  move: Move,
  leniency: Leniency,
): Promise<HistoryChange> {
  const { from, to, path } = move;
  if (from === undefined) return { made: [] };
  const range = to === undefined ? [from] : [`${from}...${to}`];
  const listed = linesOf(await repository.git(['rev-list', '--left-right', '--timestamp', ...range, '--']));
  const commits = listed.map((line) => /^(\d+) ([<>])(.+)$/.exec(line) ?? []);
  const added = commits.filter(([, , side]) => to !== undefined && side === '>');
  context.sessions.reap();
  const authors = commitsOfOthers(context, session);
  let leaving = commits.flatMap(([, , side, commit = '']) =>
    (to === undefined || side === '<') && authors.has(commit) ? [commit] : [],
  );
  if (leaving.length > 0 && path !== repository.headRefPath() && leniency !== 'rebase') {
    const others = ['--not', `--exclude=${branchNameOf(repository, move)}`, '--branches', '--'];
    const onlyHere = new Set(linesOf(await repository.git(['rev-list', from, ...others])));
    leaving = leaving.filter((commit) => onlyHere.has(commit));
  }

  const fresh = added.map(([, , , commit = '']) => commit).slice(0, MAX_COMPARED);
  const patches =
    leaving.length > 0 && leniency !== 'none' ? await patchIdsOf(repository, [...leaving, ...fresh]) : undefined;
  const copies = new Map<string, string>();
  const unmatched: string[] = [];
  for (const commit of leaving) {
    const [patch, author] = [patches?.get(commit), authors.get(commit) as string];
    const copy = patch && fresh.find((each) => patches?.get(each) === patch);
    if (copy) copies.set(copy, author);
    // A rebase leaves out merges and empty commits.
    else if (patch || leniency !== 'rebase') unmatched.push(commit);
  }
  const [commit] = leniency === 'rebase' ? await notSquashed(repository, move, unmatched) : unmatched;
  if (commit) return { dropped: { commit, session: authors.get(commit) as string }, made: [] };
  const began = Math.floor(session.start + context.clock.skew());
  const own = added.flatMap(([, time, , commit = '']) =>
    Number(time) >= began && !authors.has(commit) && !copies.has(commit) ? [commit] : [],
  );
  const made = [...own.slice(0, MAX_NOTED).map((commit) => [commit, session.name] as const), ...copies];
  return { made: made.map(([commit, name]) => ({ commit, session: name })) };
}

/** A rebase also leaves out what its new base has in another form. Then that has changed the same files, and nothing is missing. */
async function notSquashed(repository: Repository, { from, to }: Move, commits: string[]): Promise<string[]> {
  const onto = repository.text(repository.path('rebase-merge/onto'))?.trim();
  if (commits.length === 0 || !onto || !from || !to) return commits;
  const merged = await repository.tryGit(['merge-tree', '--write-tree', to, from]);
  if (!merged?.equals(await repository.git(['rev-parse', `${to}^{tree}`]))) return commits;
  const names = ['--name-only', '-z', '--no-renames'];
  const arrived = new Set(splitNul(await repository.git(['diff', ...names, `${from}...${onto}`, '--'])));
  const rest: string[] = [];
  for (const commit of commits) {
    const paths = splitNul(await repository.git(['diff-tree', '-r', '--root', '--no-commit-id', ...names, commit]));
    if (!paths.some((path) => arrived.has(path))) rest.push(commit);
  }
  return rest;
}

/** Without context, which a rebase changes wherever a line nearby is new. */
async function patchIdsOf(repository: Repository, commits: readonly string[]): Promise<Map<string, string>> {
  const input = Buffer.from(`${commits.join('\n')}\n`);
  const patches = await repository.git(
    ['diff-tree', '--stdin', '--root', '-p', '-U0', '--full-index', '--no-renames'],
    { input },
  );
  const pairs = linesOf(await repository.git(['patch-id', '--stable'], { input: patches }));
  return new Map(pairs.map((line) => line.split(' ').reverse() as [string, string]));
}
