import type { Clock, Timer } from '../common/clock.js';
import { Wait } from '../common/wait.js';
import { Hosts } from '../hosting/hosts.js';
import type { ProcessTable } from '../linux/process-table.js';
import { UNSTAMPED } from '../linux/stamp.js';
import { Actor, CallingProcess } from './actor.js';
import { Recognition, type RecognitionContext } from './recognition.js';
import type { Registry } from './registry.js';
import { Session } from './session.js';

/** A process id is not used again this soon. */
const PROCESS_CACHE_SECONDS = 2;
const GUEST_SWEEP_AT = 256;
/** A number that has been used again could make a circle of ancestors. */
const MAX_DEPTH = 128;

const leaderOf = (guest: string): number => Number(/^guest-(\d+)$/.exec(guest)?.[1]);

/** Finds the session and the process behind a thread id. */
export class Callers {
  private readonly processes = new Map<number, CallingProcess>();
  private readonly guestsBySessionId = new Map<number, Session>();
  /** Stamps that another tree's daemon gave out inside one of our sessions. */
  private readonly adopted = new Map<number, Session>();
  /** Processes with a foreign stamp that descend from none of our sessions. */
  private readonly strangers = new WeakSet<CallingProcess>();
  private sweeper: Timer | undefined;
  private ownJobs = 0;
  readonly hosts: Hosts;
  private readonly recognition: Recognition;
  private readonly registry: Registry;
  private readonly table: ProcessTable;
  private readonly clock: Clock;

  constructor(context: Omit<RecognitionContext, 'lineOf' | 'leadOf'>) {
    ({ registry: this.registry, table: this.table, clock: this.clock } = context);
    const lineOf = this.lineOf.bind(this);
    this.hosts = new Hosts(this.registry, this.table, this.clock, lineOf);
    this.recognition = new Recognition({ ...context, lineOf, leadOf: this.hosts.leadOf.bind(this.hosts) });
  }

  /** Throws `Wait` at the first sight of some processes. Within an agent's own process, the `path` tells its sub-agents apart. */
  identify(tid: number, path?: string): Actor {
    const [process, stamped] = [this.processOf(tid), this.namedSessionOf(tid)];
    // What an agent has left behind, such as a tmux server, may start another.
    const isLoose = !stamped || (stamped.kind === 'agent' && !stamped.live);
    const agent = isLoose && tid > 0 ? this.recognition.sessionOf(process) : undefined;
    const session = agent ?? stamped ?? this.guestOf(tid);
    if (session.hosts.length > 0) return this.hosts.actorOf(session, process, path);
    if (session === stamped && !session.kind && !session.agent) this.recognition.noteAgentIn(session, process);
    return new Actor(session, process);
  }

  /** The process and its ancestors, as they were when each was first seen. */
  *lineOf(process: CallingProcess): Generator<CallingProcess> {
    yield process;
    for (let each = process, depth = 0; each.parent > 0 && depth < MAX_DEPTH; depth++) {
      each = this.processOf(each.parent);
      yield each;
    }
  }

  /** `undefined` for a guest. It never waits. */
  namedSessionOf(tid: number): Session | undefined {
    const stamp = tid === 0 ? UNSTAMPED : (this.table.stampOf(tid) ?? UNSTAMPED);
    return stamp === UNSTAMPED ? undefined : (this.registry.withStamp(stamp) ?? this.adopt(tid, stamp));
  }

  processOf(tid: number): CallingProcess {
    const time = this.clock.now();
    const known = this.processes.get(tid);
    if (known && time - known.lastSeen < PROCESS_CACHE_SECONDS) return known.touch(time);
    const { pid, parent } = this.table.originOf(tid) ?? { pid: tid, parent: 0 };
    const found = pid === tid ? new CallingProcess(pid, parent, time, this.table).touch(time) : this.processOf(pid);
    if (this.ownJobs > 0 && pid === tid) found.isDaemons = [...this.table.ancestorsOf(pid)].includes(process.pid);
    this.processes.set(tid, found);
    this.sweeper ??= this.clock.after(PROCESS_CACHE_SECONDS, () => this.sweepProcesses());
    return found;
  }

  /** Runs a job whose processes may come through the mount: git starts filters, and those start git. */
  async duringOwnJob<T>(job: () => Promise<T>): Promise<T> {
    this.ownJobs++;
    try {
      return await job();
    } finally {
      this.ownJobs--;
    }
  }

  guests(): Set<Session> {
    return new Set(this.guestsBySessionId.values());
  }

  /** Looks whether its terminal is still there, which may have closed unnoticed. */
  liveGuest(name: string): Session | undefined {
    const guest = this.guestsBySessionId.get(leaderOf(name));
    if (guest) this.checkGuest(guest);
    return guest?.live && guest.name === name ? guest : undefined;
  }

  /** For a guest that an earlier daemon knew. Says whether it is still there. */
  restoreGuest(name: string): boolean {
    const leader = leaderOf(name);
    if (!(leader > 0) || this.table.sessionIdOf(leader) !== leader) return false;
    this.guestsBySessionId.set(leader, new Session(name, leader, this.clock.now()));
    return true;
  }

  /** Ends a guest whose session leader is gone. */
  private checkGuest(session: Session): void {
    if (!session.traits.isRegistered && session.live && session.pid > 0 && !this.table.isRunning(session.pid))
      this.registry.end(session);
  }

  /** A lowered limit is no way out of a session: the nearest ancestor with a stamp of ours decides. */
  private adopt(tid: number, stamp: number): Session | undefined {
    const process = this.processOf(tid);
    if (this.adopted.has(stamp) || this.strangers.has(process)) return this.adopted.get(stamp);
    for (const ancestor of this.table.ancestorsOf(process.pid)) {
      const session = this.registry.withStamp(this.table.stampOf(ancestor) ?? UNSTAMPED);
      if (!session) continue;
      // Only a daemon's stamps are unique; anyone's `ulimit -x` may give the same small number.
      if (stamp > 2 ** 32) this.adopted.set(stamp, session);
      return session;
    }
    this.strangers.add(process);
    return undefined;
  }

  private guestOf(tid: number): Session {
    const sessionId = tid === 0 ? 0 : Math.max(0, this.table.sessionIdOf(tid));
    const known = this.guestsBySessionId.get(sessionId);
    // An ended guest whose leader runs is a new one with the same number.
    if (known && (known.live || !this.table.isRunning(known.pid))) return known;
    throw new Wait(this.meetGuest(tid, sessionId));
  }

  private async meetGuest(tid: number, sessionId: number): Promise<void> {
    let details = await this.table.detailsOf(tid);
    while (details && !details.hasTerminal) details = await this.table.detailsOf(details.parent);
    const leader = details?.sessionId ?? sessionId;
    if (this.guestsBySessionId.size >= GUEST_SWEEP_AT) this.sweepGuests();
    const known = this.guestsBySessionId.get(leader);
    const guest = known?.live ? known : new Session(`guest-${leader}`, leader, this.clock.now());
    this.guestsBySessionId.set(leader, guest).set(sessionId, guest);
  }

  private sweepGuests(): void {
    for (const [sessionId, guest] of this.guestsBySessionId) {
      this.checkGuest(guest);
      if (sessionId > 0 && !this.table.isRunning(sessionId)) this.guestsBySessionId.delete(sessionId);
    }
  }

  private sweepProcesses(): void {
    this.sweeper = undefined;
    const time = this.clock.now();
    for (const [tid, { lastSeen }] of this.processes) {
      if (time - lastSeen >= PROCESS_CACHE_SECONDS) this.processes.delete(tid);
    }
  }
}
