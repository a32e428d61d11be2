import { join } from 'node:path';
import { type Kit, pluginSource } from './plugin.js';
import type { Adapter, Call, Use } from './protocol.js';

// A sub-agent is a `pi` of its own, which loads the same extension.

interface PiEvent {
  prompt?: string;
  toolName: string;
  toolCallId: string;
  input?: { path?: string };
  content?: { type: string; text?: string }[];
  isError?: boolean;
}

interface Pi {
  on(name: string, handler: (event: PiEvent, context: { cwd: string }) => Promise<object | undefined>): void;
}

function plugin({ tell }: Kit, pi: Pi): void {
  const uses: Record<string, Use> = { read: 'read', edit: 'edit', write: 'write' };
  // The `subagent` extension names a file after the agent's type, and begins the prompt with a label.
  const type = process.argv.map((arg) => /\/pi-subagent-[^/]+\/prompt-([^/]+)\.md$/.exec(arg)?.[1]).find(Boolean);
  const open = new Set<string>();

  function callOf({ toolName, toolCallId: id, input }: PiEvent): Call {
    const use = uses[toolName];
    const path = use && input?.path?.replace(/^@/, '').replace(/^~(?=\/)/, process.env.HOME ?? '');
    return { id, files: path && use ? [{ path, use }] : undefined };
  }

  pi.on('before_agent_start', async ({ prompt }, { cwd }) => {
    const { text } = await tell({ is: 'prompt', cwd, hears: true, type, prompt: prompt?.replace(/^Task: /, '') });
    return text ? { message: { customType: 'writefence', content: text, display: false } } : undefined;
  });

  pi.on('tool_call', async (event, { cwd }) => {
    open.add(event.toolCallId);
    const { denies, text } = await tell({ is: 'call', cwd, call: callOf(event) });
    return denies ? { block: true, reason: text } : undefined;
  });

  pi.on('tool_result', async (event, { cwd }) => {
    const { content = [], isError: failed } = event;
    open.delete(event.toolCallId);
    const output = content.map(({ text = '' }) => text).join('\n');
    const { text } = await tell({ is: 'result', cwd, hears: true, call: callOf(event), output, failed });
    return text ? { content: [...content, { type: 'text', text }] } : undefined;
  });

  // A call that was blocked or aborted has no result.
  pi.on('tool_execution_end', async ({ toolCallId: id }, { cwd }) => {
    if (open.delete(id)) await tell({ is: 'result', cwd, call: { id }, failed: true });
    return undefined;
  });
}

export const pi: Adapter = {
  name: 'pi',
  title: 'pi',
  isProgram: (commandLine) => commandLine.slice(0, 3).some((arg) => /\/pi-coding-agent\/dist\/.*cli\.js$/.test(arg)),
  folder: '.pi',
  userFolder: (env, home) => env.PI_CODING_AGENT_DIR || join(home, '.pi', 'agent'),
  plugin: { file: 'extensions/writefence.js', source: () => pluginSource('pi', 'export default', plugin) },
  trust: "pi loads a project's extensions only once you have trusted the project.",
};
