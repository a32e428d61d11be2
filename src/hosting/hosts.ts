import { adapterNamed } from '../agents/known.js';
import type { Adapter } from '../agents/protocol.js';
import type { Clock } from '../common/clock.js';
import { Wait } from '../common/wait.js';
import type { ProcessTable } from '../linux/process-table.js';
import { Actor, type CallingProcess } from '../sessions/actor.js';
import type { Registry } from '../sessions/registry.js';
import type { Session } from '../sessions/session.js';
import { tryStamp } from '../sessions/stamping.js';
import { fitOfProgram, fitOfShell } from './command-matching.js';
import { Host } from './host.js';

/** For whom a process works: a sub-agent, the file tools of a host, or nobody in particular. */
type Employer = Session | Host | undefined;

interface Placement {
  /** The process's name at the time. It may yet execute another program. */
  readonly name: string;
  readonly employer: Employer;
  /** Set where no tool's shell has started it. Then the host may have, as for a hook, at this time. */
  readonly loose?: { readonly host?: Host; readonly bornAt?: number } | undefined;
}

/** The agents' processes that send hooks. It finds the sub-agent behind a request of theirs, or of their descendants. */
export class Hosts {
  private readonly byPid = new Map<number, Host>();
  /** Of the hosts' own children, for as long as they run: an announced command fits only the first shell that has it. */
  private readonly children = new Map<number, Placement>();
  private readonly placed = new WeakMap<CallingProcess, Placement>();

  constructor(
    private readonly registry: Registry,
    private readonly table: ProcessTable,
    private readonly clock: Clock,
    private readonly lineOf: (process: CallingProcess) => Iterable<CallingProcess>,
  ) {}

  at(pid: number): Host | undefined {
    return this.byPid.get(pid);
  }

  of(session: Session): Host[] {
    return session.hosts.flatMap(({ pid }) => this.byPid.get(pid) ?? []);
  }

  add(pid: number, adapter: Adapter, session: Session): Host {
    const host = new Host(pid, adapter, session, this.clock);
    this.byPid.set(pid, host);
    this.table.watchExit(pid, () => {
      this.byPid.delete(pid);
      host.session.hosts = host.session.hosts.filter((each) => each.pid !== pid);
    });
    this.moveTo(host, session);
    return host;
  }

  /** The process has been given this session. */
  moveTo(host: Host, session: Session): void {
    const { pid, adapter, announces } = host;
    host.session.hosts = host.session.hosts.filter((each) => each.pid !== pid);
    session.hosts = [...session.hosts.filter((each) => each.pid !== pid), { pid, agent: adapter.name, announces }];
    host.session = session;
    this.registry.save();
  }

  stop(host: Host, children: readonly Session[]): void {
    for (const child of children) {
      for (const call of host.callsOf(child)) host.close(call);
      host.probes.delete(child);
      this.registry.end(child);
    }
  }

  /** Ends the sub-agents that a person has interrupted. Worth a wait before refusing anything on their account. */
  async reap(): Promise<void> {
    const probes = [...this.byPid.values()].flatMap((host) =>
      [...host.probes].map(async ([child, isInterrupted]) => (await isInterrupted()) && this.stop(host, [child])),
    );
    await Promise.all(probes);
  }

  /** If its hooks have failed, it can show no read. So its reads count as those of an agent with none, until its next call. */
  refused({ tool, process }: Actor): void {
    const host = tool?.use === 'unannounced' ? this.at(process.pid) : undefined;
    if (host?.calls.size === 0) host.announces = false;
  }

  /** Takes over those of an earlier daemon. */
  restore(): void {
    for (const session of this.registry.live.values()) {
      for (const { pid, agent, announces } of session.hosts) {
        const adapter = adapterNamed(agent);
        if (!adapter || this.table.stampOf(pid) !== session.stamp) continue;
        this.moveTo(Object.assign(this.add(pid, adapter, session), { announces }), session);
      }
    }
    for (const session of this.registry.all())
      if (session.subAgentId !== undefined) this.at(session.pid)?.subAgents.set(session.subAgentId, session);
  }

  leadOf(agent: string, commandLine: readonly string[]): { lead: Session; name: string } | undefined {
    const { conversation, name = '' } = adapterNamed(agent)?.leadOf?.(commandLine) ?? {};
    const host = conversation && [...this.byPid.values()].find((each) => each.conversation === conversation);
    return host ? { lead: host.session, name } : undefined;
  }

  /** For a process with the stamp of a session that has hosts. Throws `Wait`. */
  actorOf(session: Session, process: CallingProcess, path: string | undefined): Actor {
    const host = this.byPid.get(process.pid);
    const { employer, loose } = host ? { employer: host, loose: undefined } : this.place(session, process);
    if (employer instanceof Host) return employer.actorFor(process, path);
    const followed = path === undefined ? undefined : loose?.host?.followerAt(path, process, loose.bornAt ?? 0);
    return new Actor(employer ?? followed ?? session, process);
  }

  private place(session: Session, caller: CallingProcess): Placement {
    const known = this.placed.get(caller);
    if (known?.name === caller.name) return known;
    const line: CallingProcess[] = [];
    let placement: Omit<Placement, 'name'> = { employer: undefined, loose: {} };
    for (const each of this.lineOf(caller)) {
      const own = each === caller ? session : this.registry.withStamp(this.table.stampOf(each.pid) ?? 0);
      if (own !== session) {
        if (own?.subAgentId !== undefined && own.lineage.includes(session)) placement = { employer: own };
        break;
      }
      line.push(each);
      const host = this.byPid.get(each.parent);
      if (host?.session !== session) continue;
      placement = this.placementOf(host, each);
      break;
    }
    const asked = placement.loose ? this.of(session).filter(isNamedByVariable) : [];
    if (asked.length > 0) throw new Wait(this.placeByVariable(asked, caller, placement));
    return this.settle(caller, placement, line);
  }

  /** A sub-agent's processes get its stamp, up to its shell, so that those which they start need no asking. */
  private settle(caller: CallingProcess, found: Omit<Placement, 'name'>, line: readonly CallingProcess[]): Placement {
    const [placement, { employer }] = [{ ...found, name: caller.name }, found];
    this.placed.set(caller, placement);
    if (employer && !(employer instanceof Host)) for (const { pid } of line) tryStamp(this.table, pid, employer.stamp);
    return placement;
  }

  /** For one that has lost its shell, or whose shell some server has started. */
  private async placeByVariable(
    hosts: readonly Host[],
    caller: CallingProcess,
    otherwise: Omit<Placement, 'name'>,
  ): Promise<void> {
    let employer: Employer;
    for (const { adapter, subAgents } of hosts)
      employer ??= subAgents.get((await this.table.variableOf(caller.pid, adapter.shellVariable ?? '')) ?? '');
    this.settle(caller, employer ? { employer } : otherwise, [caller]);
  }

  private placementOf(host: Host, child: CallingProcess): Placement {
    const known = this.children.get(child.pid);
    if (known?.name === child.name) return known;
    throw new Wait(this.examine(host, child));
  }

  private async examine(host: Host, { pid, name }: CallingProcess): Promise<void> {
    const { shellVariable, isFileHelper, commandIn } = host.adapter;
    const [commandLine, details, id] = await Promise.all([
      this.table.commandLineOf(pid),
      this.table.detailsOf(pid),
      shellVariable && this.table.variableOf(pid, shellVariable),
    ]);
    // Several of its descendants may have asked at once.
    const known = this.children.get(pid);
    if (known?.name === name) return;
    const text = commandIn?.(commandLine);
    const fit = text ? fitOfShell(text) : shellVariable && !id ? fitOfProgram(commandLine) : undefined;
    const sender = known?.employer ?? (id ? host.subAgents.get(id) : fit && host.claim(fit));
    const employer = isFileHelper?.(commandLine) ? host : (sender !== host.session && sender) || undefined;
    const isShell = employer || sender || id || text || (known && !known.loose);
    const loose = isShell ? undefined : { host, bornAt: this.clock.now() - (details?.age ?? Infinity) };
    this.children.set(pid, { name, employer, loose });
    if (!known) this.table.watchExit(pid, () => this.children.delete(pid));
  }
}

const isNamedByVariable = ({ adapter, subAgents }: Host): boolean =>
  adapter.shellVariable !== undefined && subAgents.size > 0;
