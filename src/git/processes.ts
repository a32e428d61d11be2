import { kill } from 'node:process';
import { baseName, parentPath } from '../common/paths.js';
import { Wait } from '../common/wait.js';
import { ancestorsOf, commandLineOf, ExitWatch, processName } from '../linux/processes.js';
import type { Mutation } from '../overlay/mutation.js';
import type { Actor, CallingProcess } from '../sessions/callers.js';
import type { Session } from '../sessions/session.js';
import {
  type GitCommandLine,
  isGitProgram,
  type LaneName,
  parseGitCommandLine,
  restoresFromCommit,
} from './command-line.js';
import type { GitContext } from './context.js';
import type { Discovery } from './discovery.js';
import type { Repository } from './repository.js';
import type { SharedRepository, Turn } from './shared-repository.js';
import { protectStagedObjects } from './staged-objects.js';
import { isSweep, type Sweep, Sweeps } from './sweeps.js';
import { Transaction } from './transaction.js';

/** The locks that stop every later command. Those of `gc` pass to a process that it detaches. */
const BLOCKING_LOCK = /\/(?:index|config|packed-refs|tables\.list|[A-Z_]+|refs\/.+)\.lock$/;

/** A running git program that has found its repository. */
export interface GitProcess {
  readonly session: Session;
  readonly shared: SharedRepository;
  command: GitCommandLine | undefined;
  /** Set until it may go on. */
  starting: Promise<void> | undefined;
  turn: Turn | undefined;
  transaction: Transaction | undefined;
  sweep: Sweep | undefined;
  /** Its turn came after the repository had begun to be handed back, so it may change nothing. */
  isTooLate: boolean;
  readonly lanes: Set<LaneName>;
  readonly watch: ExitWatch;
  /** Run in order when it has ended. */
  readonly cleanups: (() => unknown)[];
}

/**
 * Meets each git process when it first opens HEAD. That comes before it reads the index or takes any lock,
 * and an open may wait, so this is where commands queue and indexes are brought up to date.
 */
export class GitProcesses {
  readonly sweeps: Sweeps;
  private readonly byPid = new Map<number, GitProcess>();
  private readonly outsiders = new WeakMap<CallingProcess, GitCommandLine>();
  private readonly lockHolders = new Map<string, GitProcess>();

  constructor(
    private readonly context: GitContext,
    private readonly discovery: Discovery,
    private readonly share: (repository: Repository) => SharedRepository,
  ) {
    this.sweeps = new Sweeps(context);
  }

  of(actor: Actor): GitProcess | undefined {
    return this.byPid.size > 0 ? this.byPid.get(actor.process.pid) : undefined;
  }

  withPid(pid: number): GitProcess | undefined {
    return this.byPid.get(pid);
  }

  /**
   * The actor's command, if it is git. Throws `Wait` at the first sight of one that has opened no git directory here:
   * its repository lies around the mount, or is an agent's private one.
   */
  commandOf(actor: Actor): GitCommandLine | undefined {
    const { process, program } = actor;
    const known = this.of(actor)?.command ?? this.outsiders.get(process);
    if (known || program !== 'git' || process.isDaemons) return known;
    throw new Wait(commandLineOf(process.pid).then((argv) => this.outsiders.set(process, parseGitCommandLine(argv))));
  }

  /** With no named session live, git is left to itself. */
  isFenced(session: Session): boolean {
    return session.traits.hasOwnIndex || this.context.sessions.live.size > 0;
  }

  /** Notices the ends that the event loop has not reported yet. */
  reap(): void {
    for (const { watch } of [...this.byPid.values()]) watch.check();
  }

  /** Keeps track of who holds which lock, and of what a rollback may no longer put back. */
  applied(actor: Actor, mutation: Mutation): void {
    this.sweeps.applied(actor.session, mutation);
    if (this.byPid.size === 0) return;
    const process = this.of(actor);
    for (const { path, kind, zone } of mutation.effects) {
      if (zone !== 'git') continue;
      if (kind === 'create' || kind === 'remove') this.lockHolders.delete(path);
      if (kind === 'create' && process && BLOCKING_LOCK.test(path)) this.lockHolders.set(path, process);
      for (const { session, turn, transaction } of this.byPid.values()) {
        const overtakes = process?.turn && turn && process.turn !== turn && process.transaction !== transaction;
        if (overtakes || session !== actor.session) transaction?.giveUp(path);
      }
    }
  }

  opening(actor: Actor, path: string): void {
    const name = baseName(path);
    if (name !== 'HEAD' && name !== '.git') return;
    const { pid } = actor.process;
    const known = this.byPid.get(pid);
    if (known?.starting) throw new Wait(known.starting, true);
    // `restore --source` only warns of a refused deletion. It would report success for what has been taken back.
    if (known?.transaction?.failed && restoresFromCommit(known.command)) kill(pid, 'SIGTERM');
    if (known || !isGitProgram(actor.process.freshName())) return;
    // A git directory outside the mount is met at the file that points to it.
    const repository =
      name === 'HEAD' ? this.discovery.ofGitDir(parentPath(path)) : this.discovery.ofFolder(parentPath(path));
    if (!repository || repository.isExternal === (name === 'HEAD')) return;

    this.reap();
    const watch = new ExitWatch(pid, () => this.ended(pid, process));
    const process: GitProcess = {
      session: actor.session,
      shared: this.share(repository),
      command: undefined,
      starting: undefined,
      turn: undefined,
      transaction: undefined,
      sweep: undefined,
      isTooLate: false,
      lanes: new Set(),
      watch,
      cleanups: [() => this.removeLocks(process)],
    };
    this.byPid.set(pid, process);
    const started = this.start(process, pid).finally(() => {
      process.starting = undefined;
    });
    this.context.background('starting a git command', started, false);
    process.starting = started.catch(() => {});
    throw new Wait(process.starting, true);
  }

  private async start(process: GitProcess, pid: number): Promise<void> {
    const { session, shared } = process;
    const command = parseGitCommandLine(await commandLineOf(pid));
    const { inherited, enclosing } = this.findAncestors(pid, shared);
    process.command = command;
    process.transaction = inherited;
    if (!inherited && command.lane === 'main') {
      const transaction = new Transaction(this.context, command);
      process.transaction = transaction;
      process.cleanups.push(() => transaction.end());
    }
    if (!shared.isGuarded) return;

    const fenced = this.isFenced(session);
    const { lane } = command;
    process.turn = enclosing.find(({ turn }) => turn)?.turn;
    const nested = lane !== undefined && enclosing.some(({ lanes }) => lanes.has(lane));
    process.isTooLate = enclosing.some(({ isTooLate }) => isTooLate);
    if (!lane || nested) return process.turn || shared.isClosing ? shared.settled() : shared.prepareToRead(session);

    process.lanes.add(lane);
    const queue = shared.lane(lane);
    const place = queue.join(session.name);
    let leave = (): unknown => undefined;
    process.cleanups.push(async () => {
      await Promise.resolve(leave()).finally(() => queue.leave(place));
    });
    // Without a fence it waits for nobody, but a session that starts meanwhile waits for it.
    await queue.awaitTurn(place, fenced ? this.context.settings.limits.gitWaitSeconds : 0);
    if (shared.isClosing && !process.turn) process.isTooLate = true;
    else if (lane === 'main') {
      const turn = await shared.beginTurn(session, command, process.transaction, fenced);
      process.turn = turn;
      leave = () => shared.endTurn(turn);
      if (fenced && isSweep(command)) {
        const sweep = this.sweeps.begin(session, shared);
        process.sweep = sweep;
        process.cleanups.push(() => this.sweeps.end(sweep));
        await this.sweeps.whenSteady(sweep);
      }
    } else if (lane === 'objects') {
      await shared.prepareToRead(session);
      const restore = await protectStagedObjects(shared);
      leave = () => shared.afterwards('restoring staged objects', () => restore().then(this.context.showOwnWrites));
    }
  }

  /**
   * `inherited`: the transaction of the git that started it, directly or through git's own scripts.
   * `enclosing`: the git commands in the same repository that wait for it, as they do for a hook.
   */
  private findAncestors(
    pid: number,
    shared: SharedRepository,
  ): { inherited: Transaction | undefined; enclosing: GitProcess[] } {
    let inherited: Transaction | undefined;
    const enclosing: GitProcess[] = [];
    let direct = true;
    for (const ancestor of this.byPid.size > 1 ? ancestorsOf(pid) : []) {
      const process = this.byPid.get(ancestor);
      direct &&= isGitProgram(processName(ancestor) ?? '');
      if (direct) inherited ??= process?.transaction;
      if (process?.shared === shared) enclosing.push(process);
    }
    return { inherited, enclosing };
  }

  /** A git that was killed leaves its locks, which would stop every session, and which no named one may remove. */
  private removeLocks(process: GitProcess): void {
    // A rollback has removed them already.
    const removes = this.isFenced(process.session) && !process.transaction?.failed;
    for (const [path, holder] of this.lockHolders) {
      if (holder !== process) continue;
      this.lockHolders.delete(path);
      if (removes) this.context.tree.remove(path);
    }
  }

  private ended(pid: number, process: GitProcess): void {
    this.byPid.delete(pid);
    const cleanUp = (): Promise<unknown> => Promise.all(process.cleanups.map(async (cleanup) => cleanup()));
    this.context.background(
      'ending a git command',
      process.starting ? process.starting.then(cleanUp) : cleanUp(),
      false,
    );
  }
}
