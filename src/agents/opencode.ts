import { join } from 'node:path';
import { type Kit, pluginSource } from './plugin.js';
import type { Adapter, AgentEvent, Answer, Call, SubAgent, Use } from './protocol.js';

interface Args {
  filePath?: string;
  patchText?: string;
  command?: string;
  prompt?: string;
}

interface ToolInput {
  tool: string;
  sessionID: string;
  callID: string;
  args?: Args;
}

interface Part extends Partial<ToolInput> {
  text?: string;
  state?: { status: string; error?: string };
}

interface BusEvent {
  type: string;
  properties: {
    sessionID?: string;
    info?: { id: string; parentID?: string; agent?: string; title?: string };
    part?: Part;
  };
}

function plugin({ tell, filesOfPatch }: Kit, { directory }: { directory: string }): object {
  const uses: Record<string, Use> = { read: 'read', edit: 'edit', multiedit: 'edit', write: 'write' };
  const subAgents = new Map<string, SubAgent>();
  const briefings = new Map<string, string>();
  const open = new Set<string>();
  const failures = new Map<string, Promise<Answer>>();
  const lastCalls = new Map<string, Promise<Answer>>();

  const send = (session: string, event: Omit<AgentEvent, 'cwd'>): Promise<Answer> =>
    tell({ ...event, cwd: directory, by: subAgents.get(session) });

  function callOf(
    { tool, sessionID, callID }: ToolInput,
    { filePath: path, patchText, command, prompt }: Args = {},
  ): Call {
    const [id, use] = [`${sessionID} ${callID}`, uses[tool]];
    if (tool === 'bash') return { id, command };
    if (tool === 'task') return { id, prompt };
    return { id, files: path && use ? [{ path, use }] : filesOfPatch(patchText ?? '') };
  }

  // A tool that fails has no `after` hook.
  function failureOf({ sessionID = '', callID, state }: Part): Promise<Answer> | undefined {
    const id = `${sessionID} ${callID}`;
    if (state?.status === 'error' && open.delete(id))
      failures.set(id, send(sessionID, { is: 'result', hears: true, call: { id }, failed: true }));
    return failures.get(id);
  }

  return {
    async event({ event: { type, properties } }: { event: BusEvent }) {
      const { info, part, sessionID = '' } = properties;
      // A sub-agent that is resumed after a restart is only ever updated.
      if (/^session\.(?:created|updated)$/.test(type) && info?.parentID) {
        const label = info.title?.replace(/ \(@.*\)$/, '');
        subAgents.set(info.id, { id: info.id, type: info.agent, label, parent: info.parentID });
      }
      if (type === 'message.part.updated' && part) await failureOf(part);
      if (type === 'permission.asked') await send(sessionID, { is: 'asking' });
      if (type === 'session.idle' && subAgents.has(sessionID))
        await send(sessionID, { is: 'stop', stopped: [sessionID] });
    },

    async 'chat.message'({ sessionID }: ToolInput, { parts }: { parts: Part[] }) {
      await send(sessionID, { is: 'prompt', prompt: parts.map(({ text = '' }) => text).join('\n') });
      const { text } = briefings.has(sessionID) ? {} : await send(sessionID, { is: 'start', hears: true });
      if (text) briefings.set(sessionID, text);
    },

    async 'experimental.chat.system.transform'({ sessionID }: ToolInput, { system }: { system: string[] }) {
      const briefing = briefings.get(sessionID);
      // Some providers take only one system message.
      if (briefing) system.push(`${system.pop() ?? ''}\n\n${briefing}`);
    },

    async 'shell.env'({ sessionID }: Partial<ToolInput>, { env }: { env: Record<string, string> }) {
      if (sessionID) env.WRITEFENCE_AGENT_ID = sessionID;
    },

    async 'tool.execute.before'(input: ToolInput, { args }: { args: Args }) {
      const call = callOf(input, args);
      const announce = (): Promise<Answer> => send(input.sessionID, { is: 'call', call });
      // One turn's calls take effect in the model's order.
      const answer = lastCalls.get(input.sessionID)?.then(announce) ?? announce();
      lastCalls.set(input.sessionID, answer);
      const { denies, text } = await answer;
      if (denies) throw new Error(text);
      open.add(call.id);
    },

    async 'tool.execute.after'(input: ToolInput, result: { output?: string; metadata?: { sessionId?: string } } = {}) {
      const [call, { output, metadata }] = [callOf(input, input.args), result];
      open.delete(call.id);
      // The result of an MCP tool has another shape.
      const event = {
        is: 'result',
        hears: typeof output === 'string',
        call,
        output,
        started: metadata?.sessionId,
      } as const;
      const { text } = await send(input.sessionID, event);
      if (text) result.output += `\n\n${text}`;
    },

    async 'experimental.chat.messages.transform'(_: unknown, { messages }: { messages: { parts: Part[] }[] }) {
      for (const part of messages.flatMap(({ parts }) => parts)) {
        const text = part.state?.status === 'error' ? (await failureOf(part))?.text : undefined;
        if (text && part.state && !part.state.error?.includes(text)) part.state.error += `\n\n${text}`;
      }
    },
  };
}

export const opencode: Adapter = {
  name: 'opencode',
  title: 'opencode',
  shellVariable: 'WRITEFENCE_AGENT_ID',
  overlapsEdits: true,
  folder: '.opencode',
  userFolder: (env, home) => join(env.XDG_CONFIG_HOME || join(home, '.config'), 'opencode'),
  plugin: {
    file: 'plugins/writefence.js',
    source: () => pluginSource('opencode', 'export const Writefence =', plugin),
  },
  trust: '',
};
