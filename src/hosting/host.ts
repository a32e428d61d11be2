import type { Adapter, AgentEvent } from '../agents/protocol.js';
import type { Clock } from '../common/clock.js';
import { Signal } from '../common/wait.js';
import type { Fact } from '../knowledge/facts.js';
import { scratchOrigins } from '../policy/names.js';
import { Actor, type CallingProcess, type ToolUse } from '../sessions/actor.js';
import type { Session } from '../sessions/session.js';
import type { ToolCall } from './tool-call.js';

/** A call that is denied may never have a result. */
const MAX_CALLS = 512;
/** The kernel counts a process's age in hundredths. */
const AGE_SLACK_SECONDS = 0.03;
const UNANNOUNCED: ToolUse = { use: 'unannounced', reads: [] };
/** Of one session's calls on one file, the first of these counts. That is the safest reading. */
const USES: readonly ToolUse['use'][] = ['write', 'edit', 'read'];

/** A call that starts a sub-agent. */
export interface Spawn {
  readonly prompt: string;
  readonly parent: Session;
  /** The sub-agent's id, once that is known. */
  child?: string | undefined;
}

/** An agent's process that sends hooks. Its sub-agents share it. */
export class Host {
  /** Whether it announces its calls. The hooks of the first release do not. */
  announces = false;
  /** Set once a call has had a result and no announcement. */
  hasMissedCall = false;
  conversation: string | undefined;
  readonly subAgents = new Map<string, Session>();
  readonly calls = new Map<string, ToolCall>();
  /** By the id of the call. */
  readonly spawns = new Map<string, Spawn>();
  /** The sessions that have been told about the fence. */
  readonly briefed = new WeakSet<Session>();
  /** The sub-agents whose sessions are being made. */
  readonly meeting = new Map<string, Promise<Session>>();
  /** What results have shown, until the model gets them. Set once the agent has said when that is. */
  undelivered: WeakMap<Session, Fact[]> | undefined;
  /** For the live sub-agents that may have been interrupted without an event, how to find out. */
  readonly probes = new Map<Session, () => Promise<boolean>>();
  /** Fires when a lease may have become free. */
  readonly changed = new Signal();
  /** By path, the call that has last changed it, until its session makes another. */
  private readonly lastChanges = new Map<string, ToolCall>();

  constructor(
    readonly pid: number,
    readonly adapter: Adapter,
    public session: Session,
    private readonly clock: Clock,
  ) {}

  open(call: ToolCall): void {
    for (const [path, earlier] of this.lastChanges)
      if (earlier.session === call.session && !this.calls.has(earlier.id)) this.lastChanges.delete(path);
    for (const [path, { use }] of call.files) if (use !== 'read') this.lastChanges.set(path, call);
    this.calls.set(call.id, call);
    for (const each of [this.calls, this.spawns])
      if (each.size > MAX_CALLS) each.delete(each.keys().next().value as string);
  }

  close(call: ToolCall): void {
    this.calls.delete(call.id);
    this.changed.fire();
  }

  callsOf(session: Session, over: AgentEvent['over'] = 'all'): ToolCall[] {
    return [...this.calls.values()].filter((call) => call.session === session && (over === 'all' || call.changes));
  }

  /** A call that is at work on one of these files, and that the session's next must wait for. */
  holderOf(session: Session, paths: readonly string[]): ToolCall | undefined {
    const now = this.clock.now();
    const isRival = (call: ToolCall) => call.session !== session || (this.adapter.overlapsEdits && call.changes);
    return [...this.calls.values()].find(
      (call) => isRival(call) && call.isActive(now) && paths.some((path) => call.files.has(path)),
    );
  }

  /** Who makes a request of the process itself, or of its file helper. */
  actorFor(process: CallingProcess, path: string | undefined): Actor {
    if (!this.announces) return new Actor(this.session, process);
    const now = this.clock.now();
    const leases = path === undefined || this.calls.size === 0 ? [] : this.leasesAt(path);
    const active = leases.filter(({ call }) => call.isActive(now));
    const [first, ...others] = active.length > 0 ? active : leases;
    if (!first) return new Actor(this.session, process, UNANNOUNCED);
    const { call, tool } = first;
    // Several that wait for a person cannot be told apart. Active ones meet only in a folder, which either may make.
    const sessions = active.length > 0 ? [] : others.map((other) => other.call.session);
    if (sessions.every((session) => session === call.session)) {
      // A scratch file shows that it has been let go on. The file itself is also read for the prompt, and by others.
      if (call.isActive(now) || !call.files.has(path ?? '')) [call.activeAt, call.waitsForPerson] = [now, false];
      return new Actor(call.session, process, tool);
    }
    const parent = call.session.lineage.find((above) => sessions.every(({ lineage }) => lineage.includes(above)));
    const keeper = parent?.live ? parent : this.session;
    for (const lease of leases) lease.call.keeper = keeper;
    return new Actor(keeper, process, tool);
  }

  /** For a process that it has started of its own accord at that time. A formatter's work on a file is part of the call. */
  followerAt(path: string, process: CallingProcess, bornAt: number): Session | undefined {
    const origins = scratchOrigins(path, { program: process.name, mode: 0o600 });
    const files = origins?.length === 0 ? [process.lastRead ?? path] : [path, ...(origins ?? [])];
    const call = files.map((file) => this.lastChanges.get(file)).find(Boolean);
    return call?.session.live && bornAt >= call.time - AGE_SLACK_SECONDS ? call.session : undefined;
  }

  private leasesAt(path: string): { call: ToolCall; tool: ToolUse }[] {
    const leases = [...this.calls.values()].flatMap((call) => {
      const tool = call.useAt(path);
      return tool ? [{ call, tool }] : [];
    });
    return leases.sort((a, b) => USES.indexOf(a.tool.use) - USES.indexOf(b.tool.use));
  }

  /** Whether a shell with this command would be taken for another session's. */
  isExpectedOfOther(session: Session, command: string): boolean {
    return [...this.calls.values()].some((call) => call.command === command && call.session !== session);
  }

  /** The session of the one announced command that a new process fits best. */
  claim(fitOf: (command: string) => number): Session | undefined {
    const fits = [...this.calls.values()].map((call) => ({ call, fit: call.command ? fitOf(call.command) : 0 }));
    const most = Math.max(0, ...fits.map(({ fit }) => fit));
    const [best, ...others] = fits.filter(({ fit }) => fit === most && fit > 0).map(({ call }) => call);
    if (!best || others.some(({ session }) => session !== best.session)) return undefined;
    best.command = undefined;
    return best.session;
  }
}
