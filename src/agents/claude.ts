import { dirname, join } from 'node:path';
import { baseName } from '../common/paths.js';
import { CONTROL_FOLDER } from '../control/protocol.js';
import { HOOK_PATH, hookCommand, textIn } from './hook-command.js';
import type { Adapter, AgentEvent, AgentFiles, Answer, Call, CommandHooks, Use } from './protocol.js';

interface Input {
  hook_event_name: string;
  session_id?: string;
  transcript_path?: string;
  cwd: string;
  agent_id?: string;
  agent_type?: string;
  prompt?: string;
  tool_name?: string;
  tool_use_id?: string;
  tool_input?: {
    file_path?: string;
    notebook_path?: string;
    command?: string;
    prompt?: string;
    to?: string;
    message?: unknown;
  };
  tool_response?: { agentId?: string; status?: string; task_id?: string };
  background_tasks?: unknown[];
}

const USES: Record<string, Use> = {
  Read: 'read',
  Edit: 'edit',
  MultiEdit: 'edit',
  NotebookEdit: 'edit',
  Write: 'write',
};
const SHELLS = ['Bash', 'Monitor'];
const SPAWNS = ['Agent', 'Task'];
/** A transcript is written out every tenth of a second. */
const TRANSCRIPT_TRIES = 20;

// Its shells run this line before their command. That shows them to the fence before they can leave a process behind.
const SHOW_SHELL = `(d=$PWD; until [ -k "$d/${HOOK_PATH}" ] || [ -z "$d" ]; do d=\${d%/*}; done; true <"$d/${CONTROL_FOLDER}/why") 2>/dev/null || true`;

function group(matcher?: string, first?: string): object {
  const find = 'here=$PWD; cd "$CLAUDE_PROJECT_DIR" 2>/dev/null; root || { cd "$here" && root; }';
  return { matcher, hooks: [{ type: 'command', command: hookCommand('claude', { find, first }), timeout: 30 }] };
}

function callOf({ tool_name: tool = '', tool_use_id: id = '', tool_input: input = {} }: Input): Call {
  if (tool === 'SendMessage') return { id, prompt: textIn(input.message), to: input.to ?? '' };
  const [path, use] = [input.file_path ?? input.notebook_path, USES[tool]];
  return {
    id,
    files: path && use ? [{ path, use }] : undefined,
    command: SHELLS.includes(tool) ? input.command : undefined,
    prompt: SPAWNS.includes(tool) ? input.prompt : undefined,
  };
}

/** A sub-agent that is killed, or runs out of turns, has no `SubagentStop`. The main agent gets a notification, as a prompt. */
function tasksEndedIn(prompt: string): string[] {
  const ended = prompt.split('<task-notification>').filter((part) => /<status>(?:killed|failed|completed)</.test(part));
  return ended.flatMap((part) => /<task-id>([^<]+)</.exec(part)?.[1] ?? []);
}

function translate(input: Input): AgentEvent | undefined {
  const { agent_id: id, agent_type: type, cwd, prompt, tool_name: tool, tool_response: response } = input;
  const common = { cwd, conversation: input.session_id, by: id ? { id, type } : undefined };
  switch (input.hook_event_name) {
    case 'SessionStart':
    case 'SubagentStart':
      return { ...common, is: 'start', hears: true };
    // It comes when a prompt is typed, even while tools run.
    case 'UserPromptSubmit':
      return { ...common, is: 'prompt', hears: true, prompt, stopped: tasksEndedIn(prompt ?? '') };
    // A tool that changes a file runs alone, and a call that is denied has no result.
    case 'PreToolUse':
      return { ...common, is: 'call', call: callOf(input), over: 'changes' };
    case 'PermissionRequest':
      return { ...common, is: 'asking' };
    case 'PostToolUse': {
      const started = response?.agentId;
      // One that runs out of turns has no `SubagentStop`.
      const ended = tool === 'TaskStop' ? response?.task_id : response?.status === 'completed' ? started : undefined;
      const stopped = ended ? [ended] : undefined;
      // An edit's response has the whole file, which the model does not get.
      const output = tool === 'Read' || tool === 'Bash' ? textIn(response) : undefined;
      return { ...common, is: 'result', hears: true, call: callOf(input), output, started, stopped };
    }
    case 'PostToolUseFailure':
      return { ...common, is: 'result', hears: true, call: callOf(input), failed: true };
    case 'PostToolBatch':
      return { ...common, is: 'delivered', over: 'all' };
    case 'SubagentStop':
      return id ? { ...common, is: 'stop', stopped: [id] } : undefined;
    case 'Stop':
      return { ...common, is: 'stop', over: 'all', stopped: input.background_tasks?.length === 0 ? 'all' : undefined };
    default:
      return undefined;
  }
}

function reply({ hook_event_name: hookEventName, tool_input }: Input, answer: Answer): object | undefined {
  const { text, denies, command } = answer;
  const output = denies
    ? { permissionDecision: 'deny', permissionDecisionReason: text }
    : command
      ? { updatedInput: { ...tool_input, command } }
      : text && { additionalContext: text };
  return output ? { hookSpecificOutput: { hookEventName, ...output } } : undefined;
}

/** A record in one of the sub-agent's files. Those of a workflow's agents lie in a folder of that workflow's. */
async function recordIn(
  input: Input,
  suffix: string,
  files: AgentFiles,
  which: 'first' | 'last' = 'first',
): Promise<Record<string, unknown> | undefined> {
  const { transcript_path: transcript = '', session_id: conversation = '', agent_id: id } = input;
  const folder = join(dirname(transcript), conversation, 'subagents');
  const workflows = (await files.list(join(folder, 'workflows'))).map((name) => join(folder, 'workflows', name));
  for (const each of [folder, ...workflows]) {
    try {
      return JSON.parse((await files.line(join(each, `agent-${id}${suffix}`), which)) ?? '');
    } catch {
      // It is not there, or not whole.
    }
  }
  return undefined;
}

const asText = (value: unknown): string | undefined => (typeof value === 'string' ? value : undefined);

const hooks: CommandHooks<Input> = {
  file: 'settings.json',
  groups: {
    SessionStart: group(undefined, `[ -z "$CLAUDE_ENV_FILE" ] || echo '${SHOW_SHELL}' >>"$CLAUDE_ENV_FILE"; `),
    UserPromptSubmit: group(),
    PreToolUse: group([...Object.keys(USES), ...SHELLS, ...SPAWNS, 'SendMessage'].join('|')),
    PermissionRequest: group(Object.keys(USES).join('|')),
    PostToolUse: group(),
    PostToolUseFailure: group(),
    PostToolBatch: group(),
    SubagentStop: group(),
    Stop: group(),
  },
  translate,
  reply,

  // No event ties a sub-agent to the call that has started it.
  async describe(input, files) {
    const { toolUseId, parentAgentId, description } = (await recordIn(input, '.meta.json', files)) ?? {};
    return { call: asText(toolUseId), parent: asText(parentAgentId), label: asText(description) };
  },

  async findPrompt(input, files) {
    for (let tries = (await recordIn(input, '.meta.json', files)) ? TRANSCRIPT_TRIES : 0; tries > 0; tries--) {
      const record = await recordIn(input, '.jsonl', files);
      if (record) return textIn(record.message);
      await new Promise((resolve) => setTimeout(resolve, 50));
    }
    return undefined;
  },

  async isInterrupted(input, files) {
    const record = await recordIn(input, '.jsonl', files, 'last');
    return /^user\ntext\n\[Request interrupted by user/.test(textIn(record?.message));
  },
};

export const claude: Adapter = {
  name: 'claude',
  title: 'Claude Code',
  // The native build is named for its version.
  isProgram: (commandLine) =>
    commandLine
      .slice(0, 3)
      .some((arg) => /\/claude\/versions\/[\d.]+$|\/claude-(?:code|agent-sdk)\/cli\.js$/.test(arg)),
  isLookAlike: ([command = '']) => /^(?:ugrep|rg|bfs|apply-seccomp)$/.test(baseName(command)),

  commandIn(commandLine) {
    const text = commandLine.join(' ');
    const [from, to] = [text.indexOf('&& eval '), text.lastIndexOf('&& pwd -P')];
    return from >= 0 && to > from ? text.slice(from + '&& eval '.length, to) : undefined;
  },

  leadOf(commandLine) {
    const option = (name: string): string | undefined =>
      commandLine.find((_, at) => commandLine[at - 1] === `--${name}`);
    const [conversation, name = 'teammate'] = [option('parent-session-id'), option('agent-name')];
    return conversation === undefined ? undefined : { conversation, name };
  },

  folder: '.claude',
  userFolder: (env, home) => env.CLAUDE_CONFIG_DIR || join(home, '.claude'),
  hooks,
  trust: "Claude Code runs a project's hooks only if it is started at the root, and you have trusted that.",
};
