import { createHash } from 'node:crypto';
import { join } from 'node:path';
import type { Adapter, AgentEvent, SubAgent } from '../agents/protocol.js';
import { messageOf } from '../common/errors.js';
import type { SessionSpec } from '../control/protocol.js';
import type { HookPaths } from '../hosting/hook-paths.js';
import type { Host, Spawn } from '../hosting/host.js';
import type { Session } from '../sessions/session.js';
import { stampFamily } from '../sessions/stamping.js';
import type { Fence } from './fence.js';

const MAX_TYPE_LENGTH = 40;
const MAX_LABEL_LENGTH = 200;

/** Asks the agent's own files. */
export interface Inquiry {
  describe(): Promise<Partial<SubAgent> | undefined>;
  findPrompt(): Promise<string | undefined>;
  readonly isInterrupted: (() => Promise<boolean>) | undefined;
}

interface Rights {
  readonly spec: SessionSpec;
  /** Why its prompt's write set cannot be read. */
  readonly problem?: string;
}

const wordOf = (text: string): string => text.replace(/[^\p{L}\p{N}_-]+/gu, '-').slice(0, MAX_TYPE_LENGTH);

/** Makes a child session of each sub-agent, with the rights that its prompt or type gives it. */
export class SubAgents {
  constructor(
    private readonly fence: Fence,
    private readonly paths: HookPaths,
  ) {}

  /** For an agent's process at its first event. One that another agent has started is that one's child. */
  async host(pid: number, adapter: Adapter, session: Session, { type }: AgentEvent): Promise<Host> {
    const { callers, sessions, foundations } = this.fence;
    const { processes } = foundations;
    const teammate =
      session.pid === pid ? undefined : callers.hosts.leadOf(adapter.name, await processes.commandLineOf(pid));
    const known = callers.hosts.at(pid);
    if (known) return known;
    const outer = [...processes.ancestorsOf(pid)].map((ancestor) => callers.hosts.at(ancestor)).find(Boolean);
    const isNested = outer && (outer.session === session || outer.subAgents.get(session.subAgentId ?? '') === session);
    const parent = teammate?.lead ?? (isNested || (session.kind && session.hosts.length > 0) ? session : undefined);
    if (!parent) return callers.hosts.add(pid, adapter, session);
    const name = `${parent.name}.${wordOf(teammate?.name ?? type ?? adapter.name)}-${pid}`;
    const child = sessions.start({ name }, pid, parent, { kind: 'sub-agent', agent: adapter.name });
    stampFamily(processes, pid, child.stamp);
    return callers.hosts.add(pid, adapter, child);
  }

  /** A sub-agent begins, or goes on after its end, with its prompt or a call. Until then its events are the host's. */
  async sessionOf(host: Host, event: AgentEvent, inquiry: Inquiry): Promise<Session> {
    const { by, is } = event;
    if (!by) return host.session;
    const known = host.subAgents.get(by.id) ?? (await host.meeting.get(by.id));
    const acts = is === 'call' || is === 'prompt';
    if (known && acts && !known.live) this.resume(known);
    if (known || !acts) return known ?? host.session;
    const meeting =
      host.meeting.get(by.id) ?? this.meet(host, event, by, inquiry).finally(() => host.meeting.delete(by.id));
    host.meeting.set(by.id, meeting);
    return meeting;
  }

  /** A later prompt changes the rights of a sub-agent only if it declares some. */
  async declare(
    host: Host,
    session: Session,
    { prompt = '', type }: Pick<AgentEvent, 'prompt' | 'type'>,
  ): Promise<void> {
    if (session.kind !== 'sub-agent') return;
    const rights = await this.rightsOf(host, prompt, session.write ? undefined : type);
    if (!rights.spec.write && rights.spec.role === undefined) return;
    this.fence.sessions.declare(session, rights.spec);
    host.briefed.delete(session);
    this.tellOfProblem(session, rights);
  }

  stop(host: Host, ids: NonNullable<AgentEvent['stopped']>): void {
    const children =
      ids === 'all' ? [...host.subAgents.values()].reverse() : ids.flatMap((id) => host.subAgents.get(id) ?? []);
    this.fence.callers.hosts.stop(host, children);
  }

  /** It gets back the files in which its heir holds nothing but its lines. */
  private resume(session: Session): void {
    const { sessions, knowledge, files, work, repositories } = this.fence;
    const heir = session.lineage.find(({ live }) => live);
    sessions.resume(session);
    if (!heir) return;
    const own = [...knowledge.workOf(heir.name)].filter((path) => {
      const held = files.find(path).heldBy((holder) => holder === heir.name);
      const versions = held.length > 0 ? held : [files.find(path).current];
      return versions.every(({ authors }) => authors.join() === session.name);
    });
    for (const path of own) work.handOver(path, heir.name, session);
    repositories.passStaged(heir, session, own);
  }

  private async meet(host: Host, event: AgentEvent, by: SubAgent, inquiry: Inquiry): Promise<Session> {
    const { id, type, label, call, parent: parentId } = { ...(await inquiry.describe()), ...by };
    const spawn = spawnOf(host, id, call, event.prompt);
    if (spawn) spawn.child = id;
    const prompt = event.prompt ?? spawn?.prompt ?? (await inquiry.findPrompt()) ?? '';
    const rights = await this.rightsOf(host, prompt, type);
    const parent = host.subAgents.get(parentId ?? '') ?? spawn?.parent ?? host.session;
    const name = this.freeName(`${parent.name}.${wordOf(type ?? 'agent')}-`, id);
    const origin = { kind: 'sub-agent', subAgentId: id, label: label?.slice(0, MAX_LABEL_LENGTH) } as const;
    const session = this.fence.sessions.start({ ...rights.spec, name }, host.pid, parent, origin);
    host.subAgents.set(id, session);
    this.tellOfProblem(session, rights);
    return session;
  }

  /** A name that is still remembered would give it what another had read. */
  private freeName(stem: string, id: string): string {
    const digest = createHash('sha256').update(`${id} ${this.fence.clock.now()}`).digest('hex');
    let length = 4;
    while (this.fence.knowledge.session(stem + digest.slice(0, length))) length++;
    return stem + digest.slice(0, length);
  }

  private async rightsOf(host: Host, prompt: string, type: string | undefined): Promise<Rights> {
    const { foundations, tree, settings, repositories } = this.fence;
    const { root, helper, processes } = foundations;
    const role = type !== undefined && Object.hasOwn(settings.config.roles, type) ? type : undefined;
    // The reader takes a while to load.
    if (!/write[-_ ]set|plan[\w.-]{0,40}\.md/i.test(prompt)) return { spec: { role } };
    const folder = (await this.paths.inTree((await processes.workingFolderOf(host.pid)) ?? root)) ?? '';
    const cwd = join(root, repositories.pathInWorktree(join(folder, '_'))?.slice(0, -1) ?? folder, '.');
    try {
      const brief = { prompt, type, tree: { root, cwd, mount: 'mounted' }, underneath: tree.outsidePath('') } as const;
      const write = await helper.call('readDeclaration', brief);
      return { spec: write ? { write } : { role } };
    } catch (error) {
      return { spec: { write: [] }, problem: messageOf(error) };
    }
  }

  private tellOfProblem({ name }: Session, { problem }: Rights): void {
    if (problem === undefined) return;
    const reason = `your write set cannot be read, so you may write nothing: ${problem}`;
    this.fence.recorder.tell(name, { kind: 'alert', path: '', reason, next: 'say so to the agent that started you' });
  }
}

function spawnOf(host: Host, id: string, call: string | undefined, prompt: string | undefined): Spawn | undefined {
  const spawns = [...host.spawns.values()];
  const isSame = (spawn: Spawn): boolean => spawn.child === undefined && spawn.prompt.trim() === prompt?.trim();
  return host.spawns.get(call ?? '') ?? spawns.find(({ child }) => child === id) ?? spawns.find(isSame);
}
