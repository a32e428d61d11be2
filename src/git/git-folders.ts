import { baseName, childPath, isWithin, parentPath, pathBelow } from '../common/paths.js';
import { type Attempt, Memo } from '../common/wait.js';
import { Refused } from '../ledger/recorder.js';
import { Errno, SystemError } from '../linux/libc.js';
import { commandLineOf } from '../linux/processes.js';
import type { Effect, Mutation } from '../overlay/mutation.js';
import { denyGitFile, followsGitsWays } from '../policy/git-files.js';
import { AREAS_FOLDER, isAreasFolder } from '../policy/names.js';
import { installsHooks, isCopier, isRuntime } from '../policy/programs.js';
import type { Actor } from '../sessions/actor.js';
import { isGitProgram, locksIfItCan } from './command-line.js';
import type { CommitGuard } from './commit-guard.js';
import type { GitContext } from './context.js';
import type { GitProcesses } from './processes.js';
import { isBranch, mayBeRef } from './refs/moves.js';
import { type Mover, movesHead, RefGuard } from './refs/ref-guard.js';
import { denyDuringOperation } from './refs/switching.js';
import { orRefuse, type RefusedPath } from './refusals.js';
import type { Repositories } from './repositories.js';
import { asCommit, OPERATION_MARKS, type Repository } from './repository.js';
import type { SharedRepository } from './shared-repository.js';
import { GUESTS, type StagingArea } from './staging-area.js';
import { isGitObject } from './transaction.js';

const STAGES = /^(?:add|stage|rm|mv|update-index|apply)$/;

const COMMAND_LINE = new Memo<{ value: string[] }>();
const FILTER = new Memo<{ value: RefusedPath | undefined }>();
const IN_STEP = new Memo<{ value: unknown }>();

/** What happens in git folders, by git or by any other program: whose index is meant, and which changes may be made. */
export class GitFolders {
  private readonly refs: RefGuard;
  /** What is to follow a move of HEAD that has been admitted. */
  private readonly following = new WeakMap<Mutation, () => Promise<void> | undefined>();
  /** The branches that a program is writing in place, with the commits that they had. */
  private readonly rewritten = new Map<string, string | undefined>();

  constructor(
    private readonly context: GitContext,
    private readonly repositories: Repositories,
    private readonly processes: GitProcesses,
    private readonly commits: CommitGuard,
  ) {
    this.refs = new RefGuard(context, commits);
  }

  /** Throws `Wait` while the index is being brought in step for a program that is not git. */
  ownFolder(folder: string, name: string, attempt: Attempt): string | undefined {
    const { callers } = this.context;
    const caller = callers.processOf(attempt.tid);
    const process = this.processes.of({ process: caller });
    if (name === 'stash' || name === 'stash.lock') {
      const { commonDir = '' } = process?.shared.repository.layout ?? {};
      const isStash = ['refs', 'logs/refs'].some((each) => folder === childPath(commonDir, each));
      return process?.stashFolder && isStash ? childPath(process.stashFolder, pathBelow(commonDir, folder)) : undefined;
    }
    const shared = (name === 'index' || name === 'index.lock') && !caller.isDaemons ? this.sharedAt(folder) : undefined;
    if (!shared) return undefined;
    if (process?.shared === shared && process.area) return process.indexFolder ?? parentPath(process.area.index);
    const session = callers.namedSessionOf(attempt.tid);
    // `undo` and `restore` deal in the files that are there.
    if (session?.traits.destroysNothing) return undefined;
    const area = shared.areaFor(session);
    // A mere look makes no area: `rm -r` looks too.
    const isWanted = name === 'index' ? area.base !== undefined : !shared.isClosing && area.base === undefined;
    if (isWanted && area.isBehind && !area.isBusy && !shared.repository.usesReftable)
      attempt.once(IN_STEP, () => shared.bringInStep(area, true).catch(() => {}));
    return area.base === undefined ? undefined : parentPath(area.index);
  }

  /** A program that is not git opens a file there to read it. `ESTALE` makes the kernel look the index up again. */
  opening(actor: Actor, path: string, attempt: Attempt): void {
    if (path.includes('/objects/')) actor.process.readsObjects = true;
    if (baseName(path) !== 'index' || isCopier(actor.program) || actor.session.traits.destroysNothing) return;
    const shared = this.repositories.ofGitFile(path);
    if (!shared?.isGuarded || shared.isClosing || this.processes.of(actor)?.shared === shared) return;
    const area = shared.areaFor(actor.session);
    if (area.isBehind && !shared.repository.usesReftable)
      attempt.once(IN_STEP, () => shared.bringInStep(area, false).catch(() => {}));
    if (attempt.recall(IN_STEP) && !area.isBehind) throw new SystemError(Errno.ESTALE);
  }

  /** Throws `Refused`, or `Wait`. */
  admit(actor: Actor, mutation: Mutation, attempt: Attempt): void {
    const { effects, op, path, to } = mutation;
    for (const effect of effects)
      if (effect.zone === 'git' && !effect.allowance) this.admitRights(actor, effect, mutation, attempt);
    if (!this.processes.isFenced(actor.session) || effects.every(isGitObject) || actor.process.isDaemons) return;
    const process = this.processes.of(actor);
    if (op === 'rename') process?.viewer?.settleRemovals(actor);
    // `reset` ends by clearing away any merge, whoever's it is, and does not mind if there is none.
    const clears = op === 'unlink' && process && isOperationState(process.shared.repository, path);
    if (clears && denyDuringOperation(actor.session, process.shared)) throw new SystemError(Errno.ENOENT);
    // A reading command's lock must not make a writing one of the same party fail.
    const isOptionalLock =
      effects[0]?.kind === 'create' && path.endsWith('/index.lock') && locksIfItCan(process?.command);
    if (isOptionalLock && process?.area && process.shared.isInUse(process.area)) throw new Refused(Errno.EBUSY);
    const mover =
      mayBeRef(to ?? path) || path.endsWith('/tables.list.lock') ? this.moverOf(actor, to ?? path) : undefined;
    if (mover) this.refs.admit(mover, mutation, attempt);

    const area = process?.turn?.area;
    if (!process || !area || to !== area.index || !actor.session.traits.hasOwnIndex) return;
    if (!STAGES.test(process.command?.subcommand ?? '')) return;
    const refused = attempt.once(FILTER, () =>
      orRefuse(this.context, actor, this.commits.filterIndex(process, area, path)),
    );
    if (refused) this.context.recorder.refuse(actor, 'git', refused.path, refused.refusal);
  }

  /** The mutation comes next. */
  admitted(actor: Actor, mutation: Mutation): void {
    const { op, path, to = path, effects } = mutation;
    const { tree } = this.context;
    // Whoever empties a git folder is not shown the staging areas.
    if (
      op === 'rmdir' &&
      tree.list(path).join() === AREAS_FOLDER &&
      isAreasFolder(childPath(path, AREAS_FOLDER), (each) => !!tree.stat(each))
    )
      tree.removeAll(childPath(path, AREAS_FOLDER));
    const merging = effects.at(-1)?.kind === 'create' ? this.idleWithMark(to) : undefined;
    // A library merges in its session's index too. A copy's merge is in the index that is copied with it.
    if (merging && !isCopier(actor.program)) {
      const process = this.processes.of(actor);
      const area = (process?.shared === merging && process.area) || merging.areaFor(actor.session);
      merging.lone.lastOperator = actor.session;
      merging.noteOperation(area.base === undefined ? undefined : area, process?.transaction);
    }
    const mover = mayBeRef(to) ? this.moverOf(actor, to) : undefined;
    if (!mover) return;
    const { repository } = mover.shared;
    if (op === 'write' && isBranch(repository, path)) this.rewritten.set(path, repository.commitIn(path));
    if (mover.shared.isGuarded && movesHead(repository, mutation)) this.following.set(mutation, this.movingHead(mover));
  }

  applied(actor: Actor, mutation: Mutation): Promise<void> | undefined {
    const { op, path, to = path, effects } = mutation;
    const process = this.processes.of(actor);
    if (effects[0]?.kind === 'remove') this.idleWithMark(path)?.noteOperation(undefined, process?.transaction);
    process?.shared.stashes.applied(process, mutation);
    if (to.endsWith('/index')) return this.indexChanged(actor, to, op);
    const mover = op !== 'write' && mayBeRef(to) ? this.moverOf(actor, to) : undefined;
    if (mover) this.refs.applied(mover);
    return this.following.get(mutation)?.();
  }

  /** A branch that is written in place is empty by now. If its new commit is refused, it gets the old one back. */
  writing(actor: Actor, path: string, data: Buffer, attempt: Attempt): void {
    const mover = this.rewritten.size > 0 && this.rewritten.has(path) ? this.moverOf(actor, path) : undefined;
    if (!mover) return;
    const [from, to] = [this.rewritten.get(path), asCommit(data.toString('latin1', 0, 80).trim())];
    const { tree, background } = this.context;
    // For as long as the move is being judged, the branch stays where it was.
    if (from && !tree.stat(path)?.size) tree.writeInPlace(path, Buffer.from(`${from}\n`));
    try {
      if (to && to !== from && this.processes.isFenced(actor.session))
        this.refs.admitMove(mover, { path, from, to }, attempt);
    } catch (error) {
      if (error instanceof Refused) this.rewritten.delete(path);
      throw error;
    }
    this.rewritten.delete(path);
    const follow =
      mover.shared.isGuarded && path === mover.shared.repository.headRefPath() ? this.movingHead(mover) : undefined;
    attempt.finally(() => {
      this.refs.applied(mover);
      background('following HEAD', follow?.() ?? Promise.resolve());
    });
  }

  private movingHead({ actor, shared, process }: Mover): () => Promise<void> | undefined {
    const area: StagingArea = process?.area ?? shared.areaFor(actor.session);
    return shared.movingHead(area, process?.turn, process?.transaction);
  }

  private indexChanged({ session }: Actor, path: string, op: Mutation['op']): Promise<void> | undefined {
    const shared = session.traits.hasOwnIndex ? this.repositories.ofGitFile(path) : undefined;
    if (!shared?.isGuarded) return undefined;
    const [area, guests] = [shared.areaFor(session), shared.area(GUESTS)];
    if (path === guests.index && (op === 'write' || op === 'rename') && area.base === undefined) {
      area.isCopied = true;
      guests.base = undefined;
    }
    if (path === guests.index && op === 'unlink') this.context.tree.remove(area.index);
    const installs = path === area.index && area !== guests && (op === 'rename' || op === 'link');
    return installs ? shared.installedIndex() : undefined;
  }

  private admitRights(actor: Actor, { path, kind }: Effect, { op }: Mutation, attempt: Attempt): void {
    const { session, program } = actor;
    const { settings, sessions, recorder, tree } = this.context;
    const process = this.processes.of(actor);
    const isGit =
      (process !== undefined || isGitProgram(actor.process.freshName())) && process?.command?.subcommand !== 'clean';
    const isLocked = (): boolean => tree.stat(`${path}.lock`) !== undefined;
    const isLibrary = !isGit && followsGitsWays({ path, kind, op, program, isLocked });
    const commandLine = (): string[] =>
      isRuntime(program) ? attempt.once(COMMAND_LINE, () => commandLineOf(actor.process.pid)) : [];
    const isInstaller = !isGit && isWithin(path, '.git/hooks') && installsHooks(program, commandLine());
    const denial = denyGitFile(session, path, isGit || isLibrary || isInstaller, { settings, owners: sessions.owners });
    if (!denial || (isGit && /\/writefence\/[^/]+\/index/.test(path))) return;
    // Nobody needs to hear that a read-only guest's `git status` could not refresh the index.
    if (locksIfItCan(process?.command) && recorder.enforces) throw new Refused(Errno.EACCES);
    const reason = `${op} of ${path}: ${denial.reason}`;
    const workTree = path.replace(/\/?\.git(?:\/.*)?$/s, '');
    const grantable = denial.grantable && [workTree];
    recorder.refuse(actor, 'git', workTree, { ...denial, reason, grantable, errno: Errno.EACCES });
  }

  /** A git command's branches are those of its own worktree, which may share them with the folder that has the file. */
  private moverOf(actor: Actor, path: string): Mover | undefined {
    const [process, owner] = [this.processes.of(actor), this.repositories.ofGitFile(path)];
    const isAtHome =
      process &&
      (owner === process.shared || owner?.repository.layout.gitDir === process.shared.repository.layout.commonDir);
    if (isAtHome) return { actor, process, shared: process.shared };
    return owner && { actor, shared: owner, process: process && { ...process, turn: undefined, area: undefined } };
  }

  /** The repository in which this path would mark a merge or rebase, if none is under way there. */
  private idleWithMark(path: string): SharedRepository | undefined {
    const shared = OPERATION_MARKS.includes(baseName(path)) ? this.sharedAt(parentPath(path)) : undefined;
    return shared?.repository.isInOperation ? undefined : shared;
  }

  private sharedAt(gitDir: string): SharedRepository | undefined {
    const repository = this.repositories.discovery.ofGitDir(gitDir);
    const shared = repository && this.repositories.share(repository);
    return shared?.isGuarded ? shared : undefined;
  }
}

function isOperationState({ layout: { gitDir } }: Repository, path: string): boolean {
  const state =
    /^(?:MERGE_\w+|(?:CHERRY_PICK|REVERT|REBASE)_HEAD|AUTO_MERGE|SQUASH_MSG|(?:sequencer|rebase-\w+)\/.+)$/s;
  return isWithin(path, gitDir) && state.test(pathBelow(gitDir, path));
}
