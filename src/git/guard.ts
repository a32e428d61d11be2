import { kill } from 'node:process';
import { baseName, childPath, isWithin, parentPath, pathBelow } from '../common/paths.js';
import { type Attempt, Memo, Wait } from '../common/wait.js';
import type { Waiter } from '../control/protocol.js';
import type { Operation } from '../ledger/record.js';
import { Refused } from '../ledger/recorder.js';
import { Errno } from '../linux/libc.js';
import { isFolder } from '../linux/stat.js';
import type { Effect, Mutation, RepositoryGuard } from '../overlay/mutation.js';
import { isSameParty, releaseHint } from '../policy/commit-rights.js';
import { denyGitFile } from '../policy/git-files.js';
import { defaultFreedom, nestedGitFolderOf } from '../policy/names.js';
import type { Denial } from '../policy/write-rights.js';
import type { Actor, CallingProcess } from '../sessions/callers.js';
import type { Session } from '../sessions/session.js';
import { isGitProgram } from './command-line.js';
import { CommitGuard, type RefusedPath } from './commit-guard.js';
import { finishCommitted } from './committed-work.js';
import type { GitContext } from './context.js';
import { Discovery } from './discovery.js';
import { type GitProcess, GitProcesses } from './processes.js';
import { orRefuse, RefGuard } from './ref-guard.js';
import type { Repository } from './repository.js';
import { SharedRepository, type Turn } from './shared-repository.js';
import { AREAS_FOLDER, GUESTS } from './staging-area.js';
import { isGitObject } from './transaction.js';

const STAGES = /^(?:add|stage|rm|mv|update-index|apply)$/;
/** They take the index's lock only to save time later, and do without it. */
const LOCKS_IF_IT_CAN = /^(?:status|diff|describe)$/;

/** They read a file and patch it, like any other editor. */
const EDITS = /^(?:apply|merge-file)$/;

const REMOVES_FOLDERS = /^(?:clean|rm|worktree|stash|submodule.*)$/;
/** In a git folder, what holds its history and settings. */
const HISTORY = /^(?:HEAD|config|packed-refs|(?:refs|reftable)\/.+)$/s;

const FILTER = new Memo<{ value: RefusedPath | undefined }>();
const COMMITTED = new Memo<{ value: unknown }>();
const SETTLED = new Memo<{ value: unknown }>();

/** Makes plain git safe for several parties in one tree. */
export class GitGuard implements RepositoryGuard {
  private readonly commits: CommitGuard;
  private readonly discovery: Discovery;
  private readonly processes: GitProcesses;
  private readonly refs: RefGuard;
  private readonly shared = new Map<Repository, SharedRepository>();
  private readonly noted = new WeakMap<CallingProcess, string>();
  /** Set while the kernel is being told of a rollback. */
  private settling: Promise<unknown> | undefined;

  constructor(private readonly context: GitContext) {
    this.discovery = new Discovery(context);
    this.processes = new GitProcesses(context, this.discovery, (repository) => this.share(repository));
    this.commits = new CommitGuard(context);
    this.refs = new RefGuard(context, this.commits);
  }

  /** The repository of the tree as a whole. */
  get main(): SharedRepository | undefined {
    return this.sharedAt('');
  }

  opening(actor: Actor, path: string, attempt: Attempt): void {
    const { settling } = this;
    if (settling) attempt.once(SETTLED, () => settling);
    this.processes.opening(actor, path);
  }

  informs(actor: Actor): boolean {
    const command = this.processes.commandOf(actor);
    return !command || EDITS.test(command.subcommand);
  }

  writesAsGit(actor: Actor): boolean {
    const command = this.processes.commandOf(actor);
    if (!command || EDITS.test(command.subcommand)) return false;
    return command.changesTree || command.subcommand === 'clone' || this.processes.of(actor)?.transaction !== undefined;
  }

  isAtHome(actor: Actor, gitFolder: string): boolean {
    const process = this.processes.of(actor);
    if (!process) return isGitProgram(actor.process.freshName());
    const { gitDir, commonDir } = process.shared.repository.layout;
    const removes = REMOVES_FOLDERS.test(process.command?.subcommand ?? '');
    return !removes || isWithin(gitDir, gitFolder) || isWithin(commonDir, gitFolder);
  }

  admit(actor: Actor, mutation: Mutation, attempt: Attempt): void {
    const process = this.processes.of(actor);
    if (process?.isTooLate) throw new Refused(Errno.ENOTCONN);
    const transaction = process?.transaction;
    if (transaction?.failed && !mutation.effects.every(isGitObject)) {
      // Holding git here keeps the next command from seeing what the kernel had cached before the rollback.
      attempt.once(SETTLED, async () => this.settling);
      throw new Refused(Errno.EBUSY);
    }
    if (process?.sweep) this.processes.sweeps.changing(process.sweep, mutation);
    this.processes.sweeps.admit(actor.session, mutation, attempt);
    for (const effect of mutation.effects) {
      if (effect.allowance) continue;
      if (effect.zone === 'git') this.admitGitFile(actor, process, effect, mutation);
      else if (effect.zone === 'guarded' && actor.runsGit) this.admitTreeChange(actor, effect, mutation, attempt);
    }
    const turn = process?.turn;
    if (!process || !this.processes.isFenced(actor.session)) return;
    if (mutation.effects[0]?.kind === 'create') this.admitOptionalLock(actor, process, mutation.path);
    if (!turn) return;
    if (this.refs.isJudged(process, mutation)) this.refs.admit(actor, process, turn, mutation, attempt);
    if (mutation.to === turn.area.index) this.admitIndex(actor, process, turn, mutation.path, attempt);
  }

  private admitIndex(actor: Actor, process: GitProcess, turn: Turn, lockFile: string, attempt: Attempt): void {
    if (!actor.session.traits.hasOwnIndex || !STAGES.test(process.command?.subcommand ?? '')) return;
    const refused = attempt.once(FILTER, () =>
      orRefuse(this.context, actor, this.commits.filterIndex(process, turn, lockFile)),
    );
    if (refused) this.context.recorder.refuse(actor, 'git', refused.path, refused.refusal);
  }

  private admitGitFile(actor: Actor, process: GitProcess | undefined, { path }: Effect, { op }: Mutation): void {
    const { session } = actor;
    const { settings, sessions, recorder } = this.context;
    const isGit =
      (process !== undefined || isGitProgram(actor.process.freshName())) && process?.command?.subcommand !== 'clean';
    const denial = denyGitFile(session, path, isGit, { settings, owners: sessions.owners });
    if (!denial || (isGit && path.includes(`/${AREAS_FOLDER}/`))) return;
    // Nobody needs to hear that a read-only guest's `git status` could not refresh the index.
    if (LOCKS_IF_IT_CAN.test(process?.command?.subcommand ?? '') && recorder.enforces) throw new Refused(Errno.EACCES);
    const reason = `${op} of ${path}: ${denial.reason}`;
    recorder.refuse(actor, 'git', path.replace(/\/?\.git(?:\/.*)?$/s, ''), { ...denial, reason, errno: Errno.EACCES });
  }

  private admitTreeChange(actor: Actor, { path, mode }: Effect, { op }: Mutation, attempt: Attempt): void {
    const { work, sessions, recorder } = this.context;
    const { session } = actor;
    const findHolder = () => work.of(path, session).find((mark) => !isSameParty(mark.session, session))?.session;
    if (isFolder(mode) || !findHolder()) return;
    attempt.once(COMMITTED, () => this.checkCommitted([path]));
    sessions.reap();
    const holder = findHolder();
    if (!holder) return;
    const subcommand = (this.processes.of(actor)?.transaction?.command ?? this.processes.commandOf(actor))?.subcommand;
    recorder.refuse(actor, op, path, {
      errno: Errno.EBUSY,
      reason: `git ${subcommand} would destroy unfinished work of ${holder.name}, so all of it is refused`,
      next: `name only your own paths, wait for ${holder.name} to commit, or ask the user to run: ${releaseHint(holder, path)}`,
      other: holder.name,
    });
  }

  /** A reading command's lock must not make a writing one of the same party fail. */
  private admitOptionalLock(actor: Actor, { command, shared }: GitProcess, path: string): void {
    if (!path.endsWith('/index.lock') || !LOCKS_IF_IT_CAN.test(command?.subcommand ?? '') || !shared.isGuarded) return;
    if (shared.isInUse(shared.areaFor(actor.session))) throw new Refused(Errno.EBUSY);
  }

  admitted(actor: Actor, mutation: Mutation): void {
    const process = this.processes.of(actor);
    if (!process) return;
    const { turn, transaction, shared } = process;
    if (shared.isGuarded && this.refs.movesHead(process, mutation)) shared.movingHead(actor.session, turn);
    for (const { path, zone } of mutation.effects) if (zone === 'guarded') turn?.changed.add(path);
    if (this.processes.isFenced(actor.session) && !shared.repository.isExternal) transaction?.capture(actor, mutation);
  }

  applied(actor: Actor, mutation: Mutation): void {
    this.processes.applied(actor, mutation);
    this.noteNestedHistory(actor, mutation);
    const process = this.processes.of(actor);
    if (!process?.turn || !this.refs.movesHead(process, mutation)) return;
    process.shared.movedHead(actor.session, process.turn, process.transaction);
    this.refs.applied(actor, process);
  }

  /** `undo` takes back nothing that git has done in its folder, so it must know that there is some. One record for a command. */
  private noteNestedHistory(actor: Actor, { op, path, to = path, effects }: Mutation): void {
    const effect = effects.at(-1);
    if ((op !== 'rename' && op !== 'unlink') || effect?.zone !== 'git' || effect.unguarded || to.endsWith('.lock'))
      return;
    const folder = nestedGitFolderOf(to);
    if (!folder || defaultFreedom(folder) === 'always' || !HISTORY.test(pathBelow(folder, to))) return;
    if (this.noted.get(actor.process) !== folder)
      this.context.recorder.record(actor, 'git', parentPath(folder), { zone: 'repository' });
    this.noted.set(actor.process, folder);
  }

  /** Fails the whole git command that the actor is part of, if any. */
  refused(actor: Actor, op: Operation | undefined): void {
    const process = this.processes.of(actor);
    const transaction = process?.transaction;
    // `apply` only warns of a refused deletion, and would report success.
    if (op === 'unlink' && process?.command?.subcommand === 'apply') kill(actor.process.pid, 'SIGTERM');
    // Only `clean` minds if a folder stays. Any other command would be taken back and still report success.
    if (
      !transaction ||
      process.shared.repository.isExternal ||
      (op === 'rmdir' && transaction.command.subcommand !== 'clean')
    )
      return;
    if (!this.processes.isFenced(actor.session)) return;
    transaction.rollBack();
    const settling = this.context.caches.settled().then(() => {
      if (this.settling === settling) this.settling = undefined;
    });
    this.settling = settling;
  }

  indexLink(folder: string, tid: number): string | undefined {
    const repository = this.discovery.ofGitDir(folder);
    const shared = repository && this.share(repository);
    const area = shared?.isGuarded ? shared.areaFor(this.context.callers.namedSessionOf(tid)) : undefined;
    if (!area || area.party === GUESTS || area.base === undefined) return undefined;
    return `${AREAS_FOLDER}/${area.party}/index`;
  }

  needsStandIn(folder: string, name: string, tid: number): boolean {
    const { callers, recorder } = this.context;
    if (!this.processes.sweeps.hasRemovals || !recorder.enforces) return false;
    const { sweep, turn, command } = this.processes.withPid(callers.processOf(tid).pid) ?? {};
    const path = childPath(folder, name);
    if (!sweep?.removed.has(path) || sweep.shared.repository.isInOperation) return false;
    // Only where the index will be filtered, which takes the stand-in out again.
    if (!sweep.session.traits.hasOwnIndex || !STAGES.test(command?.subcommand ?? '') || !turn?.area.isLocked)
      return false;
    sweep.stoodIn.add(path);
    return true;
  }

  layoutChanged(path: string): void {
    if (!path.endsWith('.git') && !path.endsWith('.gitignore') && !path.endsWith('/info/exclude')) return;
    if (baseName(path) === '.git') this.discovery.forget();
    for (const { listing } of this.shared.values()) listing.forgetRules();
  }

  isIgnored(path: string, folder: boolean): boolean {
    return this.sharedAt(parentPath(path))?.listing.matchesIgnoreRules(path, folder) ?? false;
  }

  isTracked(path: string): boolean {
    const listing = this.sharedAt(parentPath(path))?.listing;
    const loading = listing?.refresh();
    if (loading) throw new Wait(loading);
    return listing?.isTracked(path) ?? false;
  }

  ignoresFile(path: string): boolean {
    const listing = this.sharedAt(parentPath(path))?.listing;
    if (!listing?.matchesIgnoreRules(path, false)) return false;
    listing.refresh();
    return !listing.isTracked(path);
  }

  /** Finishes the work in those of the paths that are as HEAD has them. */
  async checkCommitted(paths: readonly string[]): Promise<void> {
    const checks = Promise.all(
      [...this.byRepository(paths)].map(([repository, own]) => finishCommitted(this.context, repository, own)),
    );
    this.context.background('comparing unfinished work with HEAD', checks);
    // Work that cannot be compared stays unfinished.
    await checks.catch(() => {});
  }

  /** Why the session may not commit each of these paths, for those where it may not. */
  async commitDenials(session: Session, paths: readonly string[]): Promise<Map<string, Denial>> {
    await this.checkCommitted(paths.filter((path) => this.context.work.has(path)));
    const denials = new Map<string, Denial>();
    for (const [repository, own] of this.byRepository(paths)) {
      const entries = own.map((path) => ({ path: repository.repositoryPath(path) }));
      for (const { path, denial } of await this.commits.findDenied(repository, session, entries))
        denials.set(path, denial);
    }
    return denials;
  }

  private byRepository(paths: readonly string[]): Map<Repository, string[]> {
    const groups = new Map<Repository, string[]>();
    for (const path of paths) {
      const repository = this.discovery.ofFolder(parentPath(path));
      if (repository && !groups.get(repository)?.push(path)) groups.set(repository, [path]);
    }
    return groups;
  }

  /** Notices the git commands that have just ended, so that what follows from them is under way. */
  reap(): void {
    this.processes.reap();
  }

  async tidy(): Promise<void> {
    for (const shared of this.shared.values()) await shared.tidy();
  }

  async catchUp(): Promise<void> {
    for (const shared of this.shared.values()) await shared.catchUp();
    await this.context.showOwnWrites();
  }

  async handOver(): Promise<void> {
    this.reap();
    for (const shared of this.shared.values()) await shared.handOver();
  }

  waiters(): Waiter[] {
    return [...this.shared.values()].flatMap((shared) => shared.waiters());
  }

  private sharedAt(folder: string): SharedRepository | undefined {
    const repository = this.discovery.ofFolder(folder);
    return repository && this.share(repository);
  }

  private share(repository: Repository): SharedRepository {
    const shared = this.shared.get(repository) ?? new SharedRepository(this.context, repository);
    this.shared.set(repository, shared);
    return shared;
  }
}
