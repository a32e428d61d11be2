import { adapterNamed } from '../agents/known.js';
import type { Adapter, AgentEvent, Answer } from '../agents/protocol.js';
import { patiently } from '../common/wait.js';
import { briefing, describeNews } from '../hosting/briefing.js';
import { HookPaths } from '../hosting/hook-paths.js';
import type { Host } from '../hosting/host.js';
import type { ToolCall } from '../hosting/tool-call.js';
import { isShell } from '../policy/programs.js';
import { findStudied } from '../saves/shown-whole.js';
import type { Actor } from '../sessions/actor.js';
import type { Session } from '../sessions/session.js';
import type { Fence } from './fence.js';
import { describeRights } from './inquiries.js';
import { type Inquiry, SubAgents } from './sub-agents.js';
import { ToolCalls } from './tool-calls.js';

/** Answers the events that agents' hooks write to the virtual file. */
export class HookService {
  private readonly paths: HookPaths;
  private readonly subAgents: SubAgents;
  private readonly calls: ToolCalls;

  constructor(private readonly fence: Fence) {
    this.paths = new HookPaths(fence.foundations.root, fence.tree);
    this.subAgents = new SubAgents(fence, this.paths);
    this.calls = new ToolCalls(fence, this.paths);
  }

  /** The request is the agent's name on a line, and its JSON. Whatever goes wrong, the answer is none. */
  async answer(actor: Actor, request: Buffer): Promise<string> {
    try {
      const end = request.indexOf('\n');
      const adapter = adapterNamed(request.toString('utf8', 0, end));
      if (!adapter) return '';
      const { hooks } = adapter;
      const input = JSON.parse(request.toString('utf8', end)) as never;
      const event: AgentEvent | undefined = hooks ? hooks.translate(input) : input;
      const inquiry: Inquiry = {
        describe: async () => hooks?.describe?.(input, this.paths),
        findPrompt: async () => hooks?.findPrompt?.(input, this.paths),
        isInterrupted: hooks?.isInterrupted?.bind(hooks, input, this.paths),
      };
      const answer = event && (await this.handle(actor, adapter, event, inquiry));
      const reply = answer && hooks ? hooks.reply(input, answer) : answer;
      return reply ? `\n${JSON.stringify(reply)}\n` : '';
    } catch (error) {
      this.fence.foundations.log.failure('a hook', error);
      return '';
    }
  }

  private async handle(actor: Actor, adapter: Adapter, event: AgentEvent, inquiry: Inquiry): Promise<Answer> {
    const host = await this.hostOf(actor, adapter, event);
    if (!host) return { text: this.textFor(actor.session, event, event.is === 'start') };
    host.conversation = event.conversation ?? host.conversation;
    const session = await this.subAgents.sessionOf(host, event, inquiry);
    const isOwn = !event.by || session !== host.session;
    if (event.by && isOwn && session.live && inquiry.isInterrupted) host.probes.set(session, inquiry.isInterrupted);
    if (event.is === 'prompt') await this.fence.callers.hosts.reap();
    if (event.over && isOwn)
      for (const call of host.callsOf(session, event.over)) if (call.id !== event.call?.id) this.end(host, call);
    if (event.stopped) this.subAgents.stop(host, event.stopped);

    const answer = await this.step(host, session, event);
    if (answer.denies) return { ...answer, text: this.newsFor(session) };
    if (event.is === 'asking') return answer;
    const isNew = isOwn && !host.briefed.has(session) && (event.is === 'prompt' || event.by !== undefined);
    const briefs = event.is === 'start' || isNew;
    if (briefs && isOwn && event.hears) host.briefed.add(session);
    return { ...answer, text: this.textFor(session, event, briefs) };
  }

  private async step(host: Host, session: Session, event: AgentEvent): Promise<Answer> {
    const { is, call } = event;
    if (is === 'prompt') await this.subAgents.declare(host, session, event);
    if (is === 'asking') return this.asking(host, session, event);
    if (is === 'result' && call) await this.finish(host, session, event, call.id);
    if (is === 'delivered') this.delivered(host, session);
    if (is !== 'call' || !call) return {};
    const addressee = host.subAgents.get(call.to ?? '');
    if (addressee?.parent?.lineage.includes(session)) await this.subAgents.declare(host, addressee, call);
    if (!host.announces) this.fence.callers.hosts.moveTo(Object.assign(host, { announces: true }), host.session);
    return this.calls.begin(host, session, event, call);
  }

  /** The process that has sent the event, or whose shell has. A guest's has no session to share out. */
  private async hostOf({ process }: Actor, adapter: Adapter, event: AgentEvent): Promise<Host | undefined> {
    const { callers } = this.fence;
    const line = [...callers.lineOf(process)].slice(adapter.plugin ? 0 : 1);
    const pid = line.find(({ name }) => !isShell(name))?.pid;
    if (pid === undefined) return undefined;
    const { session } = await patiently(() => callers.identify(pid));
    if (!session.traits.isRegistered || !session.live) return undefined;
    return callers.hosts.at(pid) ?? this.subAgents.host(pid, adapter, session, event);
  }

  private asking(host: Host, session: Session, { hears }: AgentEvent): Answer {
    const calls = host.callsOf(session);
    const since = calls.at(-1)?.time ?? Number.POSITIVE_INFINITY;
    const isRefused = hears && this.fence.recorder.notices.hasUnseenRefusal(session, since);
    for (const call of isRefused ? calls.slice(-1) : []) host.close(call);
    for (const call of calls) call.waitsForPerson = true;
    host.changed.fire();
    return { denies: isRefused };
  }

  private async finish(host: Host, session: Session, event: AgentEvent, id: string): Promise<void> {
    const { failed, started, output, call: told } = event;
    const [call, spawn] = [host.calls.get(id), host.spawns.get(id)];
    host.hasMissedCall ||= !call && (told?.files?.length ?? 0) > 0;
    if (spawn && started) spawn.child ??= started;
    if (call && failed) this.end(host, call);
    else if (call) host.close(call);
    await this.fence.saves.judged(call?.keeper ?? session);
    if (call && !failed) this.calls.reclaim(call);
    if (!output || failed) return;
    // A write in the same turn as a read was composed before the model had that.
    const studied = findStudied(this.fence.saves.context, session, output, host.callsOf(session).length > 0);
    if (host.undelivered) host.undelivered.set(session, [...(host.undelivered.get(session) ?? []), ...studied]);
    else for (const fact of studied) this.fence.files.learn(fact);
  }

  private delivered(host: Host, session: Session): void {
    host.undelivered ??= new WeakMap();
    for (const fact of host.undelivered.get(session) ?? []) this.fence.files.learn(fact);
    host.undelivered.delete(session);
  }

  /** A call that has had no good result takes with it the sub-agent that it was waiting for. */
  private end(host: Host, call: ToolCall): void {
    const child = host.spawns.get(call.id)?.child;
    host.close(call);
    if (child !== undefined) this.subAgents.stop(host, [child]);
  }

  private textFor(session: Session, { hears }: AgentEvent, briefs: boolean): string | undefined {
    if (!hears) return undefined;
    const { sessions, foundations, settings } = this.fence;
    const others = briefs
      ? [...new Set([...sessions.live.values(), ...sessions.owners])].filter((each) => each !== session)
      : [];
    const opening =
      briefs && briefing(foundations.root, settings.mode, describeRights(session), others.map(describeRights));
    return [opening, this.newsFor(session)].filter(Boolean).join('\n') || undefined;
  }

  private newsFor(session: Session): string | undefined {
    return describeNews(this.fence.recorder.notices.unseen(session));
  }
}
