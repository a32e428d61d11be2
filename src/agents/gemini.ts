import { createHash } from 'node:crypto';
import { join } from 'node:path';
import { hookCommand, textIn } from './hook-command.js';
import type { Adapter, AgentEvent, Answer, Call, CommandHooks, Use } from './protocol.js';

// Its events do not say which sub-agent they come from, so those are all one session.

interface Input {
  hook_event_name: string;
  session_id?: string;
  cwd: string;
  prompt?: string;
  tool_name?: string;
  tool_input?: { file_path?: string };
  tool_response?: { llmContent?: unknown; error?: { message?: string } };
}

const USES: Record<string, Use> = { read_file: 'read', replace: 'edit', write_file: 'write' };

const group = (matcher?: string): object => ({
  matcher,
  hooks: [{ name: 'writefence', type: 'command', command: hookCommand('gemini'), timeout: 30_000 }],
});

/** Calls have no id. */
function callOf({ tool_name: tool = '', tool_input: input = {} }: Input): Call {
  const [path, use] = [input.file_path, USES[tool]];
  const id = createHash('sha256')
    .update(`${tool} ${JSON.stringify(input)}`)
    .digest('base64');
  return { id, files: path && use ? [{ path, use }] : undefined };
}

function translate(input: Input): AgentEvent | undefined {
  const { cwd, prompt, tool_response: response } = input;
  const common = { cwd, conversation: input.session_id };
  switch (input.hook_event_name) {
    case 'SessionStart':
      return { ...common, is: 'start', hears: true };
    case 'BeforeAgent':
      return { ...common, is: 'prompt', hears: true, prompt, over: 'all' };
    case 'BeforeTool':
      return { ...common, is: 'call', call: callOf(input) };
    case 'AfterTool': {
      const [output, failed] = [textIn(response?.llmContent), response?.error !== undefined];
      return { ...common, is: 'result', hears: true, call: callOf(input), output, failed };
    }
    default:
      return undefined;
  }
}

function reply({ hook_event_name: hookEventName, tool_response }: Input, { text, denies }: Answer): object | undefined {
  if (!text) return undefined;
  if (denies) return { decision: 'deny', reason: text };
  // After a failed tool it drops added context, and only a denial's reason gets through.
  const error = tool_response?.error;
  return error
    ? { decision: 'deny', reason: `${error.message}\n${text}` }
    : { hookSpecificOutput: { hookEventName, additionalContext: text } };
}

const hooks: CommandHooks<Input> = {
  file: 'settings.json',
  groups: {
    SessionStart: group(),
    BeforeAgent: group(),
    BeforeTool: group(`^(${Object.keys(USES).join('|')})$`),
    AfterTool: group(),
  },
  translate,
  reply,
};

export const gemini: Adapter = {
  name: 'gemini',
  title: 'Gemini CLI',
  folder: '.gemini',
  userFolder: (env, home) => join(env.GEMINI_CLI_HOME || home, '.gemini'),
  hooks,
  trust: "Gemini CLI runs a project's hooks only in a folder that you have trusted.",
};
