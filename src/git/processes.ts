import { kill } from 'node:process';
import { baseName, parentPath } from '../common/paths.js';
import { Wait } from '../common/wait.js';
import { Refused } from '../ledger/recorder.js';
import { Errno } from '../linux/libc.js';
import { ancestorsOf, commandLineOf, ExitWatch, processName } from '../linux/processes.js';
import type { Mutation } from '../overlay/mutation.js';
import type { Viewer } from '../overlay/view.js';
import { isHookRunner, isRuntime } from '../policy/programs.js';
import type { Actor, CallingProcess } from '../sessions/actor.js';
import type { Session } from '../sessions/session.js';
import {
  type GitCommandLine,
  isGitProgram,
  type LaneName,
  parseGitCommandLine,
  restoresFromCommit,
  trustsTimes,
  usesStash,
  worksAroundOthers,
} from './command-line.js';
import type { GitContext } from './context.js';
import type { Discovery } from './discovery.js';
import type { GitProcess } from './git-process.js';
import { GIVE_UP_SECONDS } from './lane.js';
import { denyDuringOperation } from './refs/switching.js';
import { cannotBeChecked, type RefusedPath } from './refusals.js';
import type { Repositories } from './repositories.js';
import { Transaction } from './transaction.js';
import { OwnViews } from './view/own-views.js';
import { waitsForPerson } from './waiting-for-person.js';

/** The locks that stop every later command. Those of `gc` pass to a process that it detaches. */
const BLOCKING_LOCK = /\/(?:index|config|packed-refs|tables\.list|[A-Z_]+|refs\/.+)\.lock$/;

interface Ancestry {
  /** The git that started it, directly or through git's own scripts. */
  readonly parent: GitProcess | undefined;
  /** The git commands in the same repository that wait for it, as they do for a hook. */
  readonly enclosing: readonly GitProcess[];
  /** The command whose hook has started it, or else the hook runner that has. */
  readonly hookedBy: number | undefined;
}

/**
 * Meets each git process when it first opens HEAD. That comes before it reads the index or takes any lock,
 * and an open may wait, so this is where commands queue, and get their index and their view.
 */
export class GitProcesses {
  readonly views: OwnViews;
  private readonly byPid = new Map<number, GitProcess>();
  private readonly outsiders = new WeakMap<CallingProcess, GitCommandLine>();
  private readonly lockHolders = new Map<string, GitProcess>();

  constructor(
    private readonly context: GitContext,
    private readonly discovery: Discovery,
    private readonly repositories: Repositories,
  ) {
    this.views = new OwnViews(context, discovery, (tid) => this.viewerOf(tid));
  }

  of({ process }: Pick<Actor, 'process'>): GitProcess | undefined {
    return this.byPid.size > 0 ? this.byPid.get(process.pid) : undefined;
  }

  /** Filters, and children that are told their git directory, have the view of the git that started them. */
  private viewerOf(tid: number): Viewer | undefined {
    const process = this.context.callers.processOf(tid);
    const known = this.of({ process });
    if (known || !isGitProgram(process.freshName())) return known?.viewer;
    for (const ancestor of ancestorsOf(process.pid))
      if (this.byPid.has(ancestor)) return this.byPid.get(ancestor)?.viewer;
    return undefined;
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
    const { pid } = actor.process;
    const known = this.byPid.get(pid);
    if (known?.errno && !known.starting && (name === 'index' || name === '.git')) throw new Refused(known.errno);
    if (name !== 'HEAD' && name !== '.git') return;
    if (known?.starting) throw new Wait(known.starting, true);
    // `restore --source` only warns of a refused deletion. It would report success for what has been taken back.
    if (known?.transaction?.failed && restoresFromCommit(known.command)) kill(pid, 'SIGTERM');
    if (known || !isGitProgram(actor.process.freshName())) return;
    // A git directory outside the mount is met at the file that points to it.
    const repository =
      name === 'HEAD' ? this.discovery.ofGitDir(parentPath(path)) : this.discovery.ofFolder(parentPath(path));
    if (!repository || repository.isExternal === (name === 'HEAD')) return;

    this.reap();
    const process: GitProcess = {
      pid,
      session: actor.session,
      shared: this.repositories.share(repository),
      lanes: new Set(),
      watch: new ExitWatch(pid, () => this.ended(process)),
      cleanups: [() => this.removeLocks(process)],
    };
    this.byPid.set(pid, process);
    const started = this.start(process)
      .catch((error) => ({ path: repository.layout.workTree ?? '', refusal: cannotBeChecked(error) }))
      .then((refused) => refused && this.refuse(actor, process, refused))
      .finally(() => {
        process.starting = undefined;
      });
    this.context.background('starting a git command', started, false);
    process.starting = started.catch(() => {});
    throw new Wait(process.starting, true);
  }

  /** A refusal here would make git look for another repository, so the command fails at its next step. */
  private refuse(actor: Actor, process: GitProcess, { path, refusal }: RefusedPath): void {
    try {
      this.context.recorder.refuse(actor, 'git', path, refusal);
    } catch (error) {
      if (!(error instanceof Refused)) throw error;
      process.errno = error.errno;
    }
  }

  private async start(process: GitProcess): Promise<RefusedPath | undefined> {
    const { session, shared, pid } = process;
    const command = parseGitCommandLine(await commandLineOf(pid));
    if (command.lane && !session.traits.hasOwnIndex) await this.context.callers.hosts.reap();
    const fenced = this.isFenced(session);
    const { parent, enclosing, hookedBy } = await this.findAncestors(process, fenced);
    Object.assign(process, { command, parent, transaction: parent?.transaction });
    if (!process.transaction && command.lane === 'main') {
      const transaction = new Transaction(this.context, command);
      process.transaction = transaction;
      process.cleanups.push(() => transaction.end());
    }
    if (shared.isGuarded) {
      const { lane } = command;
      process.turn = enclosing.find(({ turn }) => turn)?.turn;
      process.errno = enclosing.find(({ errno }) => errno)?.errno;
      const queues = lane !== undefined && !enclosing.some(({ lanes }) => lanes.has(lane));
      const refused = queues ? await this.queue(process, command, lane, fenced) : undefined;
      if (refused || process.errno) return refused;
      const refusal = fenced && worksAroundOthers(command) && lane ? denyDuringOperation(session, shared) : undefined;
      if (refusal) return { path: shared.repository.layout.workTree ?? '', refusal };
      await (process.turn || shared.isClosing ? shared.settled() : shared.prepareToRead(session, trustsTimes(command)));
      process.area = process.turn?.area ?? shared.areaFor(session);
      if (queues && lane === 'objects') await this.repositories.keepStagedObjects(shared, process.area);
    }
    if (!fenced || !this.context.recorder.enforces) return undefined;
    const hasStash = shared.isGuarded && !shared.repository.usesReftable && (usesStash(command) || parent?.stashFolder);
    if (hasStash) shared.stashes.show(process);
    return this.views.enter(process, hookedBy);
  }

  private async queue(
    process: GitProcess,
    command: GitCommandLine,
    name: LaneName,
    fenced: boolean,
  ): Promise<RefusedPath | undefined> {
    const { session, shared, pid } = process;
    process.lanes.add(name);
    const lane = shared.lane(name);
    const place = lane.join(session.name, () => waitsForPerson(pid));
    let leave = (): unknown => undefined;
    process.cleanups.push(async () => {
      await Promise.resolve(leave()).finally(() => lane.leave(place));
    });
    // Without a fence it waits for nobody, but a session that starts meanwhile waits for it.
    const other = fenced
      ? await lane.awaitTurn(place, this.context.settings.limits.gitWaitSeconds)
      : void lane.enter(place);
    if (other !== undefined) {
      const reason = `a git command of ${other} has held the repository for ${GIVE_UP_SECONDS / 60} minutes`;
      const next = `run the command again when that has ended, or ask the user to end it`;
      return { path: shared.repository.layout.workTree ?? '', refusal: { errno: Errno.EBUSY, reason, next, other } };
    }
    // The repository is being handed back, and the command could be cut off with the index locked, or behind HEAD.
    if (shared.isClosing && !process.turn) process.errno = Errno.ENOTCONN;
    else if (name === 'main') {
      const turn = await shared.beginTurn(session, command, process.transaction, fenced);
      process.turn = turn;
      leave = () => shared.endTurn(turn);
    }
    return undefined;
  }

  private async findAncestors({ pid, shared }: GitProcess, seeksRunner: boolean): Promise<Ancestry> {
    let [parent, hook, runner]: [GitProcess?, number?, number?] = [];
    const enclosing: GitProcess[] = [];
    let direct = true;
    for (const ancestor of seeksRunner || this.byPid.size > 1 ? [...ancestorsOf(pid)] : []) {
      const [process, name] = [this.byPid.get(ancestor), processName(ancestor) ?? ''];
      direct &&= isGitProgram(name);
      if (direct) parent ??= process;
      if (process?.shared === shared) enclosing.push(process);
      if (process?.shared === shared && process.command?.lane && !direct) hook = ancestor;
      if (seeksRunner && isHookRunner(name, isRuntime(name) ? await commandLineOf(ancestor) : [])) runner = ancestor;
    }
    return { parent, enclosing, hookedBy: hook ?? runner };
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

  private ended(process: GitProcess): void {
    this.byPid.delete(process.pid);
    const cleanUp = (): Promise<unknown> => Promise.all(process.cleanups.map(async (cleanup) => cleanup()));
    this.context.background(
      'ending a git command',
      process.starting ? process.starting.then(cleanUp) : cleanUp(),
      false,
    );
  }
}
