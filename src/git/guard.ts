import { kill } from 'node:process';
import { isWithin, parentPath, pathBelow } from '../common/paths.js';
import { type Attempt, Memo, Wait } from '../common/wait.js';
import type { Waiter } from '../control/protocol.js';
import type { Operation } from '../ledger/record.js';
import { Refused } from '../ledger/recorder.js';
import { Errno } from '../linux/libc.js';
import { isFolder } from '../linux/stat.js';
import type { Effect, Mutation, RepositoryGuard } from '../overlay/mutation.js';
import { WORKTREE_FOLDERS } from '../policy/git-files.js';
import { defaultFreedom, nestedGitFolderOf } from '../policy/names.js';
import type { Denial } from '../policy/write-rights.js';
import type { Actor, CallingProcess } from '../sessions/actor.js';
import type { Session } from '../sessions/session.js';
import { hiddenMarks, namesOf, ownMarks } from './belonging.js';
import { bringsInCommits, edits, isGitProgram } from './command-line.js';
import { CommitGuard } from './commit-guard.js';
import { finishCommitted, finishCommittedLines } from './committed-work.js';
import type { GitContext } from './context.js';
import { GitFolders } from './git-folders.js';
import { commandsOf } from './git-process.js';
import { GitProcesses } from './processes.js';
import { wouldDestroy } from './refusals.js';
import { Repositories } from './repositories.js';
import type { SharedRepository } from './shared-repository.js';
import { isGitObject } from './transaction.js';
import type { OwnViews } from './view/own-views.js';

const REMOVES_FOLDERS = /^(?:clean|rm|worktree|stash|submodule.*)$/;
/** In a git folder, what holds its history and settings. */
const HISTORY = /^(?:HEAD|config|packed-refs|(?:refs|reftable)\/.+)$/s;

const COMMITTED = new Memo<{ value: unknown }>();
const SETTLED = new Memo<{ value: unknown }>();

/** Makes plain git safe for several parties in one tree. */
export class GitGuard implements RepositoryGuard {
  readonly views: OwnViews;
  private readonly commits: CommitGuard;
  private readonly repositories: Repositories;
  private readonly processes: GitProcesses;
  private readonly folders: GitFolders;
  private readonly noted = new WeakMap<CallingProcess, string>();
  /** The folders that have lost their `.git`. */
  private readonly dismantled = new Set<string>();
  /** Set while the kernel is being told of a rollback. */
  private settling: Promise<unknown> | undefined;

  constructor(readonly context: GitContext) {
    this.repositories = new Repositories(context);
    this.processes = new GitProcesses(context, this.repositories.discovery, this.repositories);
    this.views = this.processes.views;
    this.commits = new CommitGuard(context, this.views);
    this.folders = new GitFolders(context, this.repositories, this.processes, this.commits);
  }

  /** The repository of the tree as a whole. */
  get main(): SharedRepository | undefined {
    return this.at('');
  }

  all(): SharedRepository[] {
    return this.repositories.all();
  }

  /** The innermost one whose working tree has this folder. */
  at(folder: string): SharedRepository | undefined {
    return this.repositories.at(folder);
  }

  opening(actor: Actor, path: string, attempt: Attempt): void {
    const { settling } = this;
    if (settling) attempt.once(SETTLED, () => settling);
    this.processes.opening(actor, path);
    // After `restore --source` has deleted its last file, this is all that it does.
    if (path.endsWith('/HEAD')) this.processes.of(actor)?.viewer?.goesOn(attempt);
    this.folders.opening(actor, path, attempt);
  }

  ownFolder(folder: string, name: string, attempt: Attempt): string | undefined {
    return this.folders.ownFolder(folder, name, attempt);
  }

  informs(actor: Actor): boolean {
    if (actor.tool) return actor.tool.use !== 'unannounced';
    const command = this.processes.commandOf(actor);
    return !command || (edits(command) && !this.processes.of(actor)?.viewer);
  }

  writesAsGit(actor: Actor): boolean {
    const [command, process] = [this.processes.commandOf(actor), this.processes.of(actor)];
    if (!command || (edits(command) && !process?.viewer)) return false;
    return command.changesTree || command.subcommand === 'clone' || process?.transaction !== undefined;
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
    // git passes over a failed unlink, which is all that `merge --quit` does.
    if (process?.errno && mutation.op === 'unlink') kill(process.pid, 'SIGTERM');
    if (process?.errno) throw new Refused(process.errno);
    const transaction = process?.transaction;
    if (transaction?.failed && !mutation.effects.every(isGitObject)) {
      // Holding git here keeps the next command from seeing what the kernel had cached before the rollback.
      attempt.once(SETTLED, async () => this.settling);
      throw new Refused(Errno.EBUSY);
    }
    for (const effect of mutation.effects) {
      if (effect.zone === 'guarded' && actor.runsGit && !effect.allowance && !mutation.sparesOthers)
        this.admitTreeChange(actor, effect, mutation, attempt);
    }
    if (mutation.effects.some(({ zone }) => zone === 'git')) this.folders.admit(actor, mutation, attempt);
  }

  /** For git that has no view, or gets past it. */
  private admitTreeChange(actor: Actor, { path, mode }: Effect, { op }: Mutation, attempt: Attempt): void {
    const { context } = this;
    const findHolders = (): string[] => namesOf(hiddenMarks(context, actor.session, path));
    if (isFolder(mode) || findHolders().length === 0) return;
    attempt.once(COMMITTED, () => this.checkCommitted([path]));
    context.sessions.reap();
    const holders = findHolders();
    const command = this.processes.of(actor)?.transaction?.command ?? this.processes.commandOf(actor);
    if (holders.length > 0)
      context.recorder.refuse(actor, op, path, wouldDestroy(context, path, holders, command?.subcommand));
  }

  mayCheckOut(actor: Actor, { path, mode }: Effect): boolean {
    const commands = commandsOf(this.processes.of(actor));
    if (commands.length === 0) return false;
    const { repositories, context } = this;
    const isOwnWork = actor.runsGit && ownMarks(context, actor.session, path).length > 0;
    if (commands.some(bringsInCommits) || (isOwnWork && repositories.at(parentPath(path))?.repository.isInOperation))
      return true;
    const addsWorktree = commands.some(({ subcommand }) => subcommand === 'worktree');
    if (addsWorktree && isFolder(mode) && WORKTREE_FOLDERS.some((folder) => isWithin(folder, path))) return true;
    const isInPlace =
      WORKTREE_FOLDERS.some((folder) => isWithin(path, folder)) ||
      this.main?.listing.matchesIgnoreRules(path, isFolder(mode)) === true;
    return isInPlace && (addsWorktree || (actor.runsGit && this.pathInWorktree(path) !== undefined));
  }

  pathInWorktree(path: string): string | undefined {
    const { repository } = this.repositories.at(parentPath(path)) ?? {};
    const isOurs = repository?.isLinked && repository.layout.commonDir === this.main?.repository.layout.commonDir;
    return isOurs && repository.layout.workTree !== '' ? repository.repositoryPath(path) : undefined;
  }

  admitted(actor: Actor, mutation: Mutation): void {
    if (this.views.areActive) this.views.changing(actor.session, mutation.effects, (path) => this.ignoresFile(path));
    if (mutation.effects.some(({ zone }) => zone === 'git')) this.folders.admitted(actor, mutation);
    const process = this.processes.of(actor);
    if (!process) return;
    const { turn, transaction, shared } = process;
    for (const { path, zone } of mutation.effects) if (zone === 'guarded') turn?.changed.add(path);
    if (this.processes.isFenced(actor.session) && !shared.repository.isExternal) transaction?.capture(actor, mutation);
  }

  changing(actor: Actor, path: string, attempt: Attempt, data?: Buffer): void {
    if (this.views.areActive) {
      const effect = { path, mode: 0, zone: this.context.overlay.gate.placeOf(path).zone ?? 'guarded' };
      this.views.changing(actor.session, [effect], (each) => this.ignoresFile(each));
    }
    if (data) this.folders.writing(actor, path, data, attempt);
  }

  applied(actor: Actor, mutation: Mutation): Promise<void> | undefined {
    this.processes.applied(actor, mutation);
    this.noteNestedHistory(actor, mutation);
    if (mutation.op === 'rmdir' || mutation.op === 'unlink') this.noteRemoval(mutation.path);
    return mutation.effects.some(({ zone }) => zone === 'git') ? this.folders.applied(actor, mutation) : undefined;
  }

  /** Deleting the files of a worktree or nested repository, with all of it, leaves nothing that could be committed. */
  private noteRemoval(path: string): void {
    if (path.endsWith('/.git')) this.dismantled.add(parentPath(path));
    if (!this.dismantled.delete(path)) return;
    const { knowledge } = this.context.files;
    const paths = knowledge
      .workers()
      .flatMap((name) => [...knowledge.workOf(name)].filter((each) => isWithin(each, path)));
    void this.checkCommitted([...new Set(paths)]);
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
    // These would report success: they only warn, or have no later step here that could fail.
    const subcommand = process?.command?.subcommand;
    const isInView =
      op === 'write' && process?.viewer && (process.shared.repository.isExternal || subcommand === 'checkout-index');
    if (isInView || (op === 'unlink' && subcommand === 'apply')) kill(actor.process.pid, 'SIGTERM');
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

  layoutChanged(path: string): void {
    this.repositories.layoutChanged(path);
  }

  /** Whether some repository could take the path into a commit. */
  couldCommit(path: string): boolean {
    return this.repositories.at(parentPath(path)) !== undefined && !this.ignoresFile(path);
  }

  isIgnored(path: string, folder: boolean): boolean {
    return this.repositories.at(parentPath(path))?.listing.matchesIgnoreRules(path, folder) ?? false;
  }

  couldHoldIgnored(folder: string): boolean {
    return this.repositories.at(parentPath(folder))?.listing.couldHoldIgnored(folder) ?? false;
  }

  isTracked(path: string): boolean {
    const listing = this.repositories.at(parentPath(path))?.listing;
    const loading = listing?.refresh();
    if (loading) throw new Wait(loading);
    return listing?.isTracked(path) ?? false;
  }

  ignoresFile(path: string): boolean {
    const listing = this.repositories.at(parentPath(path))?.listing;
    if (!listing?.matchesIgnoreRules(path, false)) return false;
    listing.refresh();
    return !listing.isTracked(path);
  }

  /** Finishes the work in those of the paths that are as HEAD has them. No request may wait while that goes by lines. */
  async checkCommitted(paths: readonly string[], how: 'whole' | 'by lines' = 'whole'): Promise<void> {
    const finish = how === 'whole' ? finishCommitted : finishCommittedLines;
    const checks = Promise.all(
      [...this.repositories.group(paths)].map(([{ repository }, own]) => finish(this.context, repository, own)),
    );
    this.context.background('comparing unfinished work with HEAD', checks);
    // Work that cannot be compared stays unfinished.
    await checks.catch(() => {});
  }

  /** Why the session may not commit each of these paths, for those where it may not. */
  async commitDenials(session: Session, paths: readonly string[]): Promise<Map<string, Denial>> {
    await this.checkCommitted(paths.filter((path) => this.context.work.has(path)));
    const denials = new Map<string, Denial>();
    for (const [shared, own] of this.repositories.group(paths))
      for (const [path, denial] of await this.commits.denials(shared, session, own)) denials.set(path, denial);
    return denials;
  }

  /** Notices the git commands that have just ended, so that what follows from them is under way. */
  reap(): void {
    this.processes.reap();
  }

  /** The work in these paths has passed between a sub-agent and its parent, and what is staged of it follows. */
  passStaged(from: Session, to: Session, paths: readonly string[]): void {
    for (const [shared, own] of this.repositories.group(paths)) void shared.passStaged(from, to, new Set(own));
  }

  /** Another agent is the lone one, or none. */
  regroup(): void {
    for (const shared of this.repositories.all()) void shared.regroup();
  }

  async tidy(): Promise<void> {
    for (const shared of this.repositories.all()) {
      this.views.tidy(shared.repository);
      await shared.tidy();
    }
  }

  async handOver(): Promise<void> {
    this.reap();
    for (const shared of this.repositories.all()) await shared.handOver();
  }

  waiters(): Waiter[] {
    return this.repositories.all().flatMap((shared) => shared.waiters());
  }
}
