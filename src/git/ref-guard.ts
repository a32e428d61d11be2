import { messageOf } from '../common/errors.js';
import { someOf } from '../common/text.js';
import { type Attempt, Memo } from '../common/wait.js';
import type { Refusal } from '../ledger/recorder.js';
import { Errno } from '../linux/libc.js';
import type { Mutation } from '../overlay/mutation.js';
import { isDeclaredFor, mayWriteAtAll } from '../policy/write-rights.js';
import type { Actor } from '../sessions/callers.js';
import type { Session } from '../sessions/session.js';
import type { CommitGuard, RefusedPath } from './commit-guard.js';
import type { GitContext } from './context.js';
import type { GitProcess } from './processes.js';
import { type Difference, type Repository, UNBORN } from './repository.js';
import type { Turn } from './shared-repository.js';

/** These point HEAD elsewhere only in passing, or in a working tree that nobody uses yet. */
const NO_SWITCH = /^(?:rebase|pull|branch|clone|init|worktree|submodule)/;

/** What a move of HEAD was found to be. `made` is set where it adds a commit. */
interface Checked {
  readonly refused?: RefusedPath | undefined;
  readonly made?: { commit: string | undefined; differences: Difference[] };
}

const CHECK = new Memo<{ value: Checked | undefined }>();

/** What cannot be checked is refused, with the reason. */
export function orRefuse<T>({ recorder }: GitContext, actor: Actor, check: Promise<T>): Promise<T | undefined> {
  return check.catch((error) => {
    const next =
      'the daemon uses the git on the PATH of `writefence mount`, which must be able to read this repository';
    return void recorder.refuse(actor, 'git', '', { errno: Errno.EIO, reason: messageOf(error), next });
  });
}

/** Judges a move of HEAD, at the moment when git renames the ref's lock. Refusing that leaves no commit behind. */
export class RefGuard {
  private readonly checked = new WeakMap<GitProcess, Checked>();

  constructor(
    private readonly context: GitContext,
    private readonly commitGuard: CommitGuard,
  ) {}

  movesHead({ shared: { repository } }: GitProcess, { op, to }: Mutation): boolean {
    if (op !== 'rename' || to === undefined || !/HEAD$|\/refs\/heads\/|tables\.list$/.test(to)) return false;
    return to === repository.path('HEAD') || to === repository.headRefPath();
  }

  /**
   * Whether this is the moment to judge. git reads a reftable by its real path, so the daemon's git comes through the
   * mount, and would wait for the very rename that waits for it. There a process is judged once, when it takes the lock.
   */
  isJudged(process: GitProcess, mutation: Mutation): boolean {
    const { path, effects } = mutation;
    if (!path.endsWith('/reftable/tables.list.lock')) return this.movesHead(process, mutation);
    const locksRefs = effects[0]?.kind === 'create' && path === `${process.shared.repository.headRefPath()}.lock`;
    return locksRefs && !this.checked.has(process);
  }

  /** For a mutation that `isJudged`. Throws `Refused`, or `Wait`. */
  admit(actor: Actor, process: GitProcess, turn: Turn, mutation: Mutation, attempt: Attempt): void {
    const { recorder } = this.context;
    const workTree = process.shared.repository.layout.workTree ?? '';
    const refusal =
      this.denyDuringOperation(actor.session, process, turn) ?? this.denySwitch(actor.session, process, mutation);
    if (refusal) recorder.refuse(actor, 'git', workTree, refusal);
    const checked = attempt.once(CHECK, () => orRefuse(this.context, actor, this.check(process, turn, mutation.path)));
    const { refused, made } = checked ?? {};
    if (refused) recorder.refuse(actor, made ? 'commit' : 'git', refused.path, refused.refusal);
    if (checked) this.checked.set(process, checked);
  }

  /** The process has moved HEAD. */
  applied(actor: Actor, process: GitProcess): void {
    const { session } = process;
    const { repository } = process.shared;
    const { commit, differences } = this.checked.get(process)?.made ?? {};
    const { recorder } = this.context;
    if (!differences) return;
    this.checked.set(process, {});
    if (commit && session.live) this.context.files.learn({ is: 'madeCommit', session: session.name, commit });
    if (recorder.hasRoom()) recorder.record(actor, 'commit', repository.layout.workTree ?? '', { commit });
    this.commitGuard.warnOfOldContent(repository, session, differences);
  }

  private async check({ session, shared, command }: GitProcess, turn: Turn, lockFile: string): Promise<Checked> {
    const { repository } = shared;
    const subcommand = command?.subcommand;
    const path = repository.layout.workTree ?? '';
    if (await shared.isOvertaken(turn)) {
      const reason = `another commit came in while git ${subcommand} ran, and going on would take it back`;
      return { refused: { path, refusal: { errno: Errno.EBUSY, reason, next: 'run the command again' } } };
    }
    const commit = repository.usesReftable ? undefined : repository.text(lockFile);
    if (subcommand === 'reset' && commit !== undefined && session.traits.hasOwnIndex && !repository.isInOperation) {
      const refusal = await this.denyReset(session, repository, turn.head, commit);
      return { refused: refusal && { path, refusal } };
    }
    if (subcommand !== 'commit' && subcommand !== 'update-ref') return {};
    let differences: Difference[] = [];
    if (commit !== undefined) differences = await repository.diffCommits(turn.head, commit);
    else if (subcommand === 'commit') {
      // A reftable does not show the new commit before it is installed, but the index that it was made from does.
      const { index, isLocked } = turn.area;
      differences = await repository.diffIndex(isLocked ? `${index}.lock` : index, turn.head);
    }
    const refused = await this.commitGuard.checkCommit(repository, session, turn, differences);
    return { refused, made: { commit, differences } };
  }

  /** An agent that resets to `HEAD~` takes the last commit for its own, which in a shared tree it may not be. */
  private async denyReset(
    session: Session,
    repository: Repository,
    head: string,
    to: string,
  ): Promise<Refusal | undefined> {
    const { sessions, settings, files } = this.context;
    if (head === to || head === UNBORN) return undefined;
    const next = 'see `git log`, and take your own commit back with `git revert`';
    const dropped = (await repository.git(['rev-list', head, `^${to}`])).toString().split('\n');
    sessions.reap();
    const author = [...sessions.live.values()].find(
      (other) =>
        !other.lineage.includes(session) &&
        dropped.some((commit) => files.knowledge.session(other.name)?.commits.includes(commit)),
    );
    if (author) {
      return {
        errno: Errno.EBUSY,
        reason: `git reset would drop a commit of ${author.name}`,
        next,
        other: author.name,
      };
    }
    const paths = (await repository.diffCommits(head, to)).map(({ path }) => repository.treePath(path));
    const outside = paths.filter((path) => !isDeclaredFor(session, path, settings));
    if (outside.length === 0) return undefined;
    const reason = `git reset would take back commits of files outside the write set of ${session.name}: ${someOf(outside)}`;
    return { errno: Errno.EACCES, reason, next };
  }

  /** git keeps one merge or rebase for all, and anyone's commit would become part of it. */
  private denyDuringOperation(session: Session, { shared }: GitProcess, turn: Turn): Refusal | undefined {
    const owner = shared.operationOwner();
    if (!owner?.session || owner.party === turn.area.party || session.lineage.includes(owner.session)) return undefined;
    const other = owner.session.name;
    const reason = `${other} is in the middle of a merge or rebase`;
    return { errno: Errno.EBUSY, reason, next: `run the command again when ${other} has finished it`, other };
  }

  private denySwitch(session: Session, process: GitProcess, { path: lockFile, to }: Mutation): Refusal | undefined {
    const { repository } = process.shared;
    const { sessions, settings } = this.context;
    if (NO_SWITCH.test((process.transaction?.command ?? process.command)?.subcommand ?? '')) return undefined;
    const checksOut = /^(?:checkout|switch)$/.test(process.command?.subcommand ?? '');
    const [before, after] = [repository.text(repository.path('HEAD')) ?? '', repository.text(lockFile) ?? ''];
    const repoints = to === repository.path('HEAD') && before !== after && (checksOut || /ref:/.test(before + after));
    if (!repoints && !(checksOut && repository.usesReftable)) return undefined;

    sessions.reap();
    const worksHere = (other: Session): boolean =>
      !session.lineage.includes(other) &&
      mayWriteAtAll(other, settings) &&
      (repository.layout.workTree === '' || (other.write?.reachesInto(repository.layout.workTree ?? '') ?? true));
    const others = [...sessions.live.values()].filter(worksHere).map(({ name }) => name);
    if (others.length === 0) return undefined;
    return {
      errno: Errno.EBUSY,
      reason: `the branch cannot be switched while other sessions work on it: ${someOf(others)}`,
      next: 'stay on this branch, wait for them to end, or `git worktree add` a folder outside this tree',
      other: others[0],
    };
  }
}
