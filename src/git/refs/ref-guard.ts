import { shellWord, someOf } from '../../common/text.js';
import { type Attempt, Memo } from '../../common/wait.js';
import type { Refusal } from '../../ledger/recorder.js';
import { Errno } from '../../linux/libc.js';
import type { Mutation } from '../../overlay/mutation.js';
import type { Actor } from '../../sessions/actor.js';
import type { Session } from '../../sessions/session.js';
import { mayCommitPath } from '../belonging.js';
import { addsCopies, amends, makesCommits, newBranchOf } from '../command-line.js';
import type { CommitGuard } from '../commit-guard.js';
import type { GitContext } from '../context.js';
import { commandsOf, type GitProcess } from '../git-process.js';
import { orRefuse, type RefusedPath } from '../refusals.js';
import { type Difference, type Repository, UNBORN } from '../repository.js';
import type { SharedRepository } from '../shared-repository.js';
import { type Authored, commitsOfOthers, type HistoryChange, judgeHistory } from './dropped-commits.js';
import { branchNameOf, type Move, movesOf } from './moves.js';
import { denyDuringOperation, denySwitch } from './switching.js';

/** These point HEAD elsewhere only in passing, or in a working tree that nobody uses yet. */
const NO_SWITCH = /^(?:rebase|pull|branch|clone|init|worktree|submodule)/;
/** These move HEAD together with the working tree, where each change has been judged as it was made. */
const CHECKS_OUT =
  /^(?:am|bisect|branch|checkout|cherry-pick|clone|merge|pull|rebase|revert|submodule.*|switch|worktree)$/;

/** Who changes a ref: a git command, or any other program. */
export interface Mover {
  readonly actor: Actor;
  readonly shared: SharedRepository;
  readonly process: GitProcess | undefined;
}

/** What a move was found to be. `added` is set where it puts a commit on HEAD. */
interface Checked {
  readonly refused?: RefusedPath | undefined;
  readonly made?: readonly Authored[];
  readonly added?: { commit: string | undefined; differences: Difference[] };
}

const CHECK = new Memo<{ value: Checked | undefined }>();

export function movesHead(repository: Repository, { op, to }: Mutation): boolean {
  return (op === 'rename' || op === 'link') && (to === repository.path('HEAD') || to === repository.headRefPath());
}

/** Judges each move of a branch by its old and new commits, just before it is made. Refusing that leaves nothing behind. */
export class RefGuard {
  private readonly checked = new WeakMap<object, Checked>();

  constructor(
    private readonly context: GitContext,
    private readonly commitGuard: CommitGuard,
  ) {}

  /** Throws `Refused`, or `Wait`. */
  admit(mover: Mover, mutation: Mutation, attempt: Attempt): void {
    const { repository } = mover.shared;
    if (repository.usesReftable) return void this.admitToReftable(mover, mutation, attempt);
    const moves = movesOf(repository, mutation);
    if (movesHead(repository, mutation)) this.admitHeadMove(mover, this.repoints(mover, mutation));
    if (moves.length > 0) this.judge(mover, attempt, () => this.checkAny(mover, moves));
  }

  /** For a program that writes a ref in place. */
  admitMove(mover: Mover, move: Move, attempt: Attempt): void {
    if (move.path === mover.shared.repository.headRefPath()) this.admitHeadMove(mover, false);
    this.judge(mover, attempt, () => this.checkAny(mover, [move]));
  }

  /** The move has been made. */
  applied({ actor, process, shared: { repository } }: Mover): void {
    const { made = [], added } = this.checked.get(actor.process) ?? {};
    const { recorder, files, liveSession } = this.context;
    this.checked.delete(actor.process);
    for (const each of made) if (liveSession(each.session)) files.learn({ is: 'madeCommit', ...each });
    if (!added) return;
    if (recorder.hasRoom()) {
      const record = recorder.record(actor, 'commit', repository.layout.workTree ?? '', { commit: added.commit });
      if (!added.commit && process?.turn) process.turn.commitRecord = record;
    }
    this.commitGuard.warnOfOldContent(repository, actor.session, added.differences);
  }

  private judge({ actor }: Mover, attempt: Attempt, check: () => Promise<Checked>): void {
    const checked = attempt.once(CHECK, () => orRefuse(this.context, actor, check())) ?? {};
    const { refused, added } = checked;
    if (refused) this.context.recorder.refuse(actor, added ? 'commit' : 'git', refused.path, refused.refusal);
    this.checked.set(actor.process, checked);
  }

  private admitHeadMove({ actor, shared, process }: Mover, repoints: boolean): void {
    const switches = repoints && !commandsOf(process).some(({ subcommand }) => NO_SWITCH.test(subcommand));
    const refusal =
      denyDuringOperation(actor.session, shared) ??
      (switches ? denySwitch(this.context, actor.session, shared, newBranchOf(process?.command)) : undefined);
    if (refusal) this.context.recorder.refuse(actor, 'git', shared.repository.layout.workTree ?? '', refusal);
  }

  private repoints({ shared: { repository }, process }: Mover, { path: lockFile, to }: Mutation): boolean {
    const [before = '', after = ''] = [repository.text(repository.path('HEAD')), repository.text(lockFile)];
    return to === repository.path('HEAD') && before !== after && (isCheckout(process) || /ref:/.test(before + after));
  }

  /**
   * git reads a reftable by its real path, so the daemon's git comes through the mount, and would wait for the very
   * rename that waits for it. There a command is judged once, when it takes the lock, and by what it is.
   */
  private admitToReftable(mover: Mover, { path, effects }: Mutation, attempt: Attempt): void {
    const { process, shared } = mover;
    const locks = effects[0]?.kind === 'create' && path === `${shared.repository.headRefPath()}.lock`;
    if (!locks || !process?.turn || process.turn.isJudged) return;
    const { turn, command } = process;
    this.admitHeadMove(mover, isCheckout(process));
    this.judge(mover, attempt, async () => {
      const overtaken = await this.denyOvertaken(mover);
      if (overtaken || command?.subcommand !== 'commit') return overtaken ?? {};
      const author = amends(command) ? commitsOfOthers(this.context, mover.actor.session).get(turn.head) : undefined;
      const workTree = shared.repository.layout.workTree ?? '';
      if (author) return { refused: { path: workTree, refusal: wouldDrop({ commit: turn.head, session: author }) } };
      const { index, isLocked } = turn.area;
      return this.checkCommit(
        mover,
        undefined,
        await shared.repository.diffIndex(isLocked ? `${index}.lock` : index, turn.head),
      );
    });
    turn.isJudged = command?.subcommand === 'commit';
  }

  /** A copy may bring a branch before its commits. That is judged like a deletion: by what the branch had. */
  private async checkAny(mover: Mover, moves: readonly Move[]): Promise<Checked> {
    const isWhole = async (...commits: (string | undefined)[]): Promise<boolean> => {
      const args = ['rev-list', '--objects', '--quiet', ...commits.flatMap((commit) => commit ?? [])];
      return (await mover.shared.repository.tryGit(args)) !== undefined;
    };
    try {
      return await this.check(mover, moves);
    } catch (error) {
      if (mover.process || (await isWhole(...moves.flatMap(({ from, to }) => [from, to])))) throw error;
      const deletions: Move[] = [];
      for (const move of moves) if (move.from && (await isWhole(move.from))) deletions.push({ ...move, to: undefined });
      return this.check(mover, deletions);
    }
  }

  private async check(mover: Mover, moves: readonly Move[]): Promise<Checked> {
    const { repository } = mover.shared;
    const path = repository.layout.workTree ?? '';
    const head = moves.find((move) => move.path === repository.headRefPath());
    const overtaken = head && (await this.denyOvertaken(mover));
    if (overtaken) return overtaken;
    const made: Authored[] = [];
    const isCopying = addsCopies(mover.process?.command);
    for (const move of moves) {
      const { dropped, made: some } = await this.historyOf(mover, move);
      // `branch --rebuild` leaves out only what its session has taken out of HEAD.
      if (dropped && !isCopying) return { refused: { path, refusal: wouldDrop(dropped) } };
      made.push(...some.filter(({ session }) => !isCopying || session !== mover.actor.session.name));
    }
    const subcommand = mover.process?.command?.subcommand ?? '';
    if (head?.to && makesCommits(mover.process?.command)) return { made, added: { commit: head.to, differences: [] } };
    if (!head?.to || CHECKS_OUT.test(subcommand) || repository.layout.workTree === undefined) return { made };
    // `undo` puts back a branch that was there, which commits nothing.
    if (mover.actor.session.traits.destroysNothing) return { made: [] };
    const differences = await repository.diffCommits(head.from ?? UNBORN, head.to);
    if (subcommand !== 'reset') return { made, ...(await this.checkCommit(mover, head.to, differences)) };
    const refusal = repository.isInOperation ? undefined : this.denyReset(mover.actor.session, repository, differences);
    return { made, refused: refusal && { path, refusal } };
  }

  private async checkCommit(
    { actor, shared, process }: Mover,
    commit: string | undefined,
    differences: Difference[],
  ): Promise<Checked> {
    const refused = await this.commitGuard.checkCommit(shared, actor.session, process, differences);
    return { refused, added: { commit, differences } };
  }

  private async historyOf(
    { actor: { session }, shared: { repository }, process }: Mover,
    move: Move,
  ): Promise<HistoryChange> {
    const subcommand = process?.command?.subcommand;
    const isDetached = move.path === repository.path('HEAD');
    // A rebase is judged at its end, when it moves the branch.
    if (isDetached && (repository.isInOperation || CHECKS_OUT.test(subcommand ?? ''))) return { made: [] };
    if (subcommand === 'commit' && move.to && !amends(process?.command))
      return { made: [{ commit: move.to, session: session.name }] };
    if (!move.to && (isRenamedAway(repository, move, process) || commitsOfOthers(this.context, session).size === 0))
      return { made: [] };
    const leniency = subcommand === 'commit' ? 'none' : subcommand === 'rebase' ? 'rebase' : 'patch';
    return judgeHistory(this.context, repository, session, move, leniency);
  }

  private async denyOvertaken({ shared, process }: Mover): Promise<Checked | undefined> {
    if (!process?.turn || !(await shared.isOvertaken(process.turn))) return undefined;
    const reason = `another commit came in while git ${process.command?.subcommand} ran, and going on would take it back`;
    const refusal = { errno: Errno.EBUSY, reason, next: 'run the command again' };
    return { refused: { path: shared.repository.layout.workTree ?? '', refusal } };
  }

  private denyReset(session: Session, repository: Repository, differences: readonly Difference[]): Refusal | undefined {
    const paths = differences.map(({ path }) => repository.treePath(path));
    const outside = paths.filter((path) => !mayCommitPath(this.context, session, repository, path));
    if (outside.length === 0) return undefined;
    const reason = `git reset would take back commits of files outside the write set of ${session.name}: ${someOf(outside)}`;
    return { errno: Errno.EACCES, reason, next: 'see `git log`, and take your own commit back with `git revert`' };
  }
}

const isCheckout = (process: GitProcess | undefined): boolean =>
  /^(?:checkout|switch)$/.test(process?.command?.subcommand ?? '');

/** git renames a branch by deleting it first. */
function isRenamedAway(repository: Repository, move: Move, process: GitProcess | undefined): boolean {
  const { subcommand, args = [] } = process?.command ?? {};
  if (subcommand !== 'branch' || !args.some((arg) => /^(?:-[mM]|--move)$/.test(arg))) return false;
  return branchNameOf(repository, move) !== args.findLast((arg) => !arg.startsWith('-'));
}

function wouldDrop({ commit, session: other }: Authored): Refusal {
  const release = `writefence release --session ${shellWord(other)} --all`;
  return {
    errno: Errno.EBUSY,
    reason: `it would drop the commit ${commit.slice(0, 12)} of ${other}`,
    next: `see \`git log\`: add a new commit, or take your own back with \`git revert\`; or ask the user to run: ${release}`,
    other,
  };
}
