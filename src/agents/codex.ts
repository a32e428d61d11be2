import { join } from 'node:path';
import { baseName } from '../common/paths.js';
import { hookCommand, textIn } from './hook-command.js';
import { filesOfPatch } from './patch.js';
import type { Adapter, AgentEvent, Answer, Call, CommandHooks } from './protocol.js';

interface Input {
  hook_event_name: string;
  session_id?: string;
  cwd: string;
  agent_id?: string;
  agent_type?: string;
  prompt?: string;
  tool_name?: string;
  tool_use_id?: string;
  tool_input?: { command?: string; message?: string; target?: string; id?: string };
  tool_response?: unknown;
}

/** It runs hooks in the user's own shell, which may be fish. */
const GROUP = { hooks: [{ type: 'command', command: `sh -c '${hookCommand('codex')}'`, timeout: 30 }] };

function callOf({ tool_name: tool = '', tool_use_id: id = '', tool_input: input = {} }: Input): Call {
  const { command = '', message } = input;
  if (tool.endsWith('spawn_agent')) return { id, prompt: message };
  if (tool === 'apply_patch') return { id, files: filesOfPatch(command) };
  if (tool !== 'Bash') return { id };
  // It starts no shell for a command that is only a patch.
  const [isPatch, , folder = '.'] = /^\s*(?:cd +(["']?)([^\n&;|]+?)\1 *&& *)?apply_?patch\s/.exec(command) ?? [];
  const files = isPatch ? filesOfPatch(command) : [];
  return {
    id,
    command,
    files: files.map(({ path, use }) => ({ path: path[0] === '/' ? path : join(folder, path), use })),
  };
}

function translate(input: Input): AgentEvent | undefined {
  const {
    agent_id: id,
    agent_type: type,
    cwd,
    prompt,
    tool_name: tool = '',
    tool_input: { target, id: closed } = {},
  } = input;
  const common = { cwd, conversation: input.session_id, by: id ? { id, type } : undefined };
  switch (input.hook_event_name) {
    case 'SessionStart':
      return { ...common, is: 'start', hears: true };
    case 'UserPromptSubmit':
      return { ...common, is: 'prompt', hears: true, prompt, over: 'changes' };
    // A patch runs alone, and one that fails has no result. So its reason comes with the next call.
    case 'PreToolUse':
      return { ...common, is: 'call', hears: true, call: callOf(input), over: 'changes' };
    // It takes a refusal for its sandbox's, and asks for leave to try again without that.
    case 'PermissionRequest':
      return { ...common, is: 'asking', hears: true };
    case 'PostToolUse': {
      const output = textIn(input.tool_response);
      const started = tool.endsWith('spawn_agent') ? /"agent_id":"([^"]+)"/.exec(output)?.[1] : undefined;
      const stopped = tool.endsWith('close_agent') ? [target ?? closed ?? ''] : undefined;
      return { ...common, is: 'result', hears: true, call: callOf(input), output, started, stopped };
    }
    case 'SubagentStop':
      return id ? { ...common, is: 'stop', stopped: [id] } : undefined;
    default:
      return undefined;
  }
}

function reply({ hook_event_name: hookEventName }: Input, { text, denies }: Answer): object | undefined {
  const denial =
    hookEventName === 'PermissionRequest'
      ? { decision: { behavior: 'deny', message: text } }
      : { permissionDecision: 'deny', permissionDecisionReason: text };
  return text
    ? { hookSpecificOutput: { hookEventName, ...(denies ? denial : { additionalContext: text }) } }
    : undefined;
}

const EVENTS = ['SessionStart', 'UserPromptSubmit', 'PreToolUse', 'PermissionRequest', 'PostToolUse', 'SubagentStop'];

const hooks: CommandHooks<Input> = {
  file: 'hooks.json',
  groups: Object.fromEntries(EVENTS.map((event) => [event, GROUP])),
  translate,
  reply,
};

const isHelper = ([command = '', first = '']: readonly string[]): boolean =>
  baseName(command) === 'codex-linux-sandbox' || first.startsWith('--codex-run-as-');

export const codex: Adapter = {
  name: 'codex',
  title: 'Codex',
  isProgram: isHelper,
  isLookAlike: isHelper,
  isFileHelper: (commandLine) => commandLine.includes('--codex-run-as-fs-helper'),
  shellVariable: 'CODEX_THREAD_ID',
  folder: '.codex',
  userFolder: (env, home) => env.CODEX_HOME || join(home, '.codex'),
  hooks,
  trust: 'Codex skips hooks in silence until you have trusted them in its `/hooks`.',
};
