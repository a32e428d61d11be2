import type { Clock } from '../common/clock.js';
import { UserError, usageError } from '../common/errors.js';
import type { SessionSpec } from '../control/protocol.js';
import type { ProcessTable, ProcessWatch } from '../linux/process-table.js';
import { UNSTAMPED } from '../linux/stamp.js';
import { PatternSet } from '../policy/patterns.js';
import type { Settings } from '../policy/settings.js';
import { isGuestName } from '../policy/traits.js';
import { type Origin, Session, type StoredSession } from './session.js';
import { saveSessions } from './session-file.js';

const HIGHEST_STAMP = 2 ** 52;
const MAX_NAME_LENGTH = 100;
/** Ended sessions are looked through for ones with no process left when there are this many. */
const SWEEP_AT = 32;
/** So many sub-agents keep their rights across a restart of the daemon, in case they are resumed. */
const RESUMABLE = 128;

export interface SessionEvents {
  changed(session: Session): void;
  ended(session: Session): void;
  /** It still has its old name. */
  renaming(session: Session, name: string): void;
  /** Another agent is the lone one, or none. */
  regrouped(): void;
  logFailure(what: string, error: unknown): void;
}

/** The named sessions: which exist, which live, and who owns what. */
export class Registry {
  readonly live = new Map<string, Session>();
  /** The live sessions, guests too, that have a write set or a claim. */
  readonly owners = new Set<Session>();
  /** The agent that is one party with the guests, because every other named session is its child. */
  lone: Session | undefined;
  private readonly byStamp = new Map<number, Session>();
  private readonly watches = new Map<Session, ProcessWatch>();
  private lowestStamp = HIGHEST_STAMP;

  constructor(
    private readonly file: string,
    private readonly settings: Settings,
    private readonly table: ProcessTable,
    private readonly clock: Clock,
    private readonly events: SessionEvents,
  ) {}

  withStamp(stamp: number): Session | undefined {
    return this.byStamp.get(stamp);
  }

  /** The live session of an agent that was found to be one, by its process. */
  recognisedAt(pid: number): Session | undefined {
    for (const session of this.live.values()) if (session.pid === pid && session.kind && session.agent) return session;
    return undefined;
  }

  all(): Iterable<Session> {
    return this.byStamp.values();
  }

  /** Takes over from an earlier daemon. Parents come before their children. */
  restore(sessions: readonly StoredSession[]): void {
    for (const stored of sessions) {
      const session = Session.restore(stored, this.byStamp.get(stored.parentStamp ?? 0));
      this.byStamp.set(session.stamp, session);
      if (!session.live) continue;
      // A sub-agent's process has the stamp of the session that it is part of.
      const { stamp } = session.lineage.find(({ subAgentId }) => subAgentId === undefined) ?? session;
      const stillRuns = (this.table.stampOf(session.pid) ?? UNSTAMPED) <= stamp && this.table.isRunning(session.pid);
      this.admit(session);
      if (!stillRuns) this.end(session);
    }
  }

  /** Starts a session that lasts as long as the process `pid`, which is now in `parent` or a guest. */
  start(spec: SessionSpec, pid: number, parent: Session | undefined, origin: Origin = {}): Session {
    this.reap();
    const name = spec.name ?? this.madeUpName();
    if (!origin.kind) checkName(name);
    this.requireFree(name);
    const session = new Session(name, pid, this.clock.now(), this.nextStamp(pid), parent);
    session.starter = origin.kind ? 0 : pid;
    session.comesFrom(origin);
    applySpec(session, spec, this.settings);
    if (this.byStamp.size - this.live.size >= SWEEP_AT) this.forgetEnded();
    this.byStamp.set(session.stamp, session);
    try {
      this.save();
    } catch (error) {
      this.byStamp.delete(session.stamp);
      throw error;
    }
    this.admit(session);
    this.events.changed(session);
    return session;
  }

  /** A sub-agent that has ended goes on, with its stamp and its rights. */
  resume(session: Session): void {
    if (session.live || this.live.has(session.name)) return;
    session.end = undefined;
    for (const level of session.lineage.toReversed()) this.byStamp.set(level.stamp, level);
    this.admit(session);
    this.update(session);
  }

  /** Gives a live session other rights. */
  declare(session: Session, spec: SessionSpec): void {
    applySpec(session, spec, this.settings);
    this.rightsShrank(session);
    this.update(session);
  }

  /** An agent that was found to be one goes on as a session like any other, with this name and these rights. */
  attach(session: Session, spec: SessionSpec): void {
    const { name = session.name } = spec;
    if (name !== session.name) {
      checkName(name);
      this.requireFree(name);
    }
    applySpec(session, spec, this.settings);
    if (name !== session.name) {
      this.events.renaming(session, name);
      this.live.delete(session.name);
      session.name = name;
      this.live.set(name, session);
    }
    session.comesFrom({ agent: session.agent, label: session.label });
    this.regroup();
    this.rightsShrank(session);
    this.update(session);
  }

  /** Open handles of the session, and of those that run in it, pass the gate again. */
  rightsShrank(session: Session): void {
    for (const other of this.all()) if (other.lineage.includes(session)) other.revocations++;
  }

  /** From now on the session lasts as long as this process. */
  follow(session: Session, pid: number): void {
    session.pid = pid;
    this.watch(session);
    this.save();
  }

  /** Call after changing a session's rights or label. */
  update(session: Session): void {
    if (session.live && (session.write || session.claims.length > 0)) this.owners.add(session);
    else this.owners.delete(session);
    if (!session.traits.isRegistered) return;
    this.save();
    this.events.changed(session);
  }

  /** Ends the sessions whose command has just ended. Worth a call before refusing anything on their account. */
  reap(): void {
    for (const watch of [...this.watches.values()]) watch.check();
    for (const owner of this.owners)
      if (!owner.traits.isRegistered && !this.table.isRunning(owner.pid)) this.end(owner);
  }

  end(session: Session): void {
    if (!session.live) return;
    // Those in its process end first, so that their work is its own.
    if (session.hosts.length > 0)
      for (const other of [...this.live.values()].reverse())
        if (other.subAgentId !== undefined && other.pid === session.pid) this.end(other);
    session.end = this.clock.now();
    session.ending.fire();
    session.setClaims([]);
    session.waiting = [];
    this.watches.get(session)?.cancel();
    this.watches.delete(session);
    this.live.delete(session.name);
    this.owners.delete(session);
    try {
      this.regroup();
      this.events.ended(session);
      this.update(session);
    } catch (error) {
      this.events.logFailure(`ending ${session.name}`, error);
    }
  }

  save(): void {
    saveSessions(
      this.file,
      [...this.byStamp.values()].map((session) => session.stored()),
    );
  }

  private admit(session: Session): void {
    this.live.set(session.name, session);
    if (session.write || session.claims.length > 0) this.owners.add(session);
    this.watch(session);
    this.regroup();
  }

  private regroup(): void {
    const [first, ...others] = this.live.values();
    const root = first?.lineage.at(-1);
    const isLone = root?.live && root.traits.joinsGuests && others.every(({ lineage }) => lineage.includes(root));
    const before = this.lone;
    this.lone = isLone ? root : undefined;
    if (this.lone !== before) this.events.regrouped();
  }

  private requireFree(name: string): void {
    if (this.live.has(name)) throw new UserError(`a live session is already named ${name}`);
  }

  private watch(session: Session): void {
    this.watches.get(session)?.cancel();
    const onExit = (): void => {
      // `run` may be killed between starting its command and saying so.
      const command = session.pid === session.starter && this.processesOf(session)[0];
      if (command) {
        session.pid = command;
        this.watch(session);
      } else this.end(session);
    };
    this.watches.set(session, this.table.watchExit(session.pid, onExit));
  }

  /** Counts down with the machine's clock, so that stamps of different trees and daemons differ too. */
  private nextStamp(pid: number): number {
    const own = this.table.stampOf(pid) ?? UNSTAMPED;
    if (own < HIGHEST_STAMP / 2) {
      throw new UserError(
        `the limit on file locks is lowered to ${own} (ulimit -x), and sessions are told apart by it`,
      );
    }
    const byClock = HIGHEST_STAMP - Number(process.hrtime.bigint() / 1000n);
    this.lowestStamp = Math.min(byClock, this.lowestStamp - 1, own - 1);
    return this.lowestStamp;
  }

  private madeUpName(): string {
    return `run-${Date.now().toString(36).slice(-6)}${(this.lowestStamp % 36).toString(36)}`;
  }

  private forgetEnded(): void {
    const inUse = new Set(this.table.all().map(this.table.stampOf));
    const needed = [...this.byStamp.values()].filter((session) => session.live || inUse.has(session.stamp));
    const resumable = [...this.byStamp.values()].filter(
      ({ subAgentId, pid }) => subAgentId !== undefined && this.table.isRunning(pid),
    );
    const kept = new Set([...needed, ...resumable.slice(-RESUMABLE)].flatMap((session) => session.lineage));
    for (const [stamp, session] of this.byStamp) if (!kept.has(session)) this.byStamp.delete(stamp);
  }

  private processesOf({ pid: first, stamp }: Session): number[] {
    return this.table
      .all()
      .filter((pid) => pid !== first && this.table.stampOf(pid) === stamp && this.table.isRunning(pid));
  }
}

function checkName(name: string): void {
  if (name === '' || name.length > MAX_NAME_LENGTH || /\p{Cc}|\p{Cs}/u.test(name)) {
    throw usageError(`a session's name has 1 to ${MAX_NAME_LENGTH} characters, and no control characters`);
  }
  if (isGuestName(name) || /^\(.*\)$/.test(name)) throw usageError(`the name ${name} is reserved`);
}

function applySpec(session: Session, spec: SessionSpec, { config }: Settings): void {
  if (spec.role !== undefined && !Object.hasOwn(config.roles, spec.role)) {
    const known = Object.keys(config.roles).join(', ') || 'none';
    throw usageError(`.writefence.json has no role ${spec.role} (it has: ${known})`);
  }
  const role = spec.role === undefined ? undefined : config.roles[spec.role];
  const write = [...(role?.write ?? []), ...(spec.write ?? [])];
  const mayClaim = [...(role?.mayClaim ?? []), ...(spec.mayClaim ?? [])];
  const readOnly = Boolean(spec.readOnly || role?.readOnly);
  if (readOnly && write.length + mayClaim.length > 0) {
    throw usageError('a read-only session cannot have a write set or claim paths');
  }
  const declares = readOnly || spec.write || role?.write || mayClaim.length > 0;
  const sets = { write: declares ? new PatternSet(write) : undefined, mayClaim: new PatternSet(mayClaim) };
  Object.assign(session, { role: spec.role, readOnly, amendments: undefined, ...sets });
  if (spec.restores) session.traits = { ...session.traits, savesWhatItReads: true, destroysNothing: true };
}
