import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Agent } from './agent.js';
import { CLI, mountedTree, succeeded } from './tree.js';

const SERVER = fileURLToPath(new URL('./stand-in-server.mjs', import.meta.url));
const HOOK_FILES = { claude: '.claude/settings.json', codex: '.codex/hooks.json', gemini: '.gemini/settings.json' };
const FOLDERS = ['.codex', '.gemini', '.pi/agent', '.config/opencode'];

export const LINES = Array.from({ length: 12 }, (_, n) => `line ${n + 1}\n`).join('');

/** A mounted repository, for a user who has all five agents and has run `init --global`. */
export async function hookedTree(files = {}) {
  const usual = ['src/a.txt', 'src/log.txt', 'web/w.txt', 'web/x.txt', 'shared.txt'].map((name) => [name, LINES]);
  const tree = await mountedTree({ ...Object.fromEntries(usual), ...files }, { git: true });
  for (const folder of FOLDERS) mkdirSync(join(tree.env.HOME, folder), { recursive: true });
  succeeded(await tree.cli('init', '--global'));
  return tree;
}

/** A process with an agent's name. With `run`, the options of that. */
export class StandIn extends Agent {
  private calls = 0;

  constructor(
    readonly tree,
    readonly program,
    { run = undefined, prefix = [] } = {},
  ) {
    super(run ? [process.execPath, CLI, '-C', tree.root, 'run', ...run, '--'] : prefix, tree, [
      SERVER,
      tree.root,
      program,
    ]);
    tree.keep(this);
  }

  get name() {
    return `${this.program}-${this.pid}`;
  }

  read(path, more = {}) {
    return this.ask({ operation: 'read', path, ...more });
  }

  write(path, text, more = {}) {
    return this.ask({ operation: 'write', path, text, ...more });
  }

  async edit(path, from, to, more = {}) {
    const { stdout } = await this.read(path, more);
    return stdout.includes(from) ? this.write(path, stdout.replace(from, to), more) : { code: 1, stderr: 'not found' };
  }

  /** Runs a command as the agent's shell tool does. */
  shell(command, subAgent?, more = {}) {
    if (this.program !== 'claude')
      return this.ask({ script: command, env: { CODEX_THREAD_ID: subAgent ?? 'main' }, ...more });
    const quoted = `'${command.replaceAll("'", `'"'"'`)}'`;
    return this.ask({
      script: `{ . ~/session-env; } 2>/dev/null; true && eval ${quoted} < /dev/null && pwd -P >/dev/null`,
    });
  }

  /** Runs the command that `init` has set for the event, if any, and gives what it prints. */
  async fire(event) {
    const { HOME } = this.tree.env;
    const [group] =
      JSON.parse(readFileSync(join(HOME, HOOK_FILES[this.program]), 'utf8')).hooks[event.hook_event_name] ?? [];
    if (!group || (group.matcher && !new RegExp(`^(?:${group.matcher})$`).test(event.tool_name))) return {};
    const input = JSON.stringify({
      session_id: 'run',
      transcript_path: `${HOME}/run.jsonl`,
      cwd: this.tree.root,
      ...event,
    });
    const env = { CLAUDE_ENV_FILE: `${HOME}/session-env` };
    const { stdout, stderr } = succeeded(await this.ask({ script: group.hooks[0].command, shell: 'sh', input, env }));
    if (stderr) throw new Error(stderr);
    const reply = JSON.parse(stdout || '{}');
    return { ...reply, ...reply.hookSpecificOutput };
  }

  /** Claude Code's main agent. */
  async main() {
    await this.fire({ hook_event_name: 'SessionStart' });
    return this.model();
  }

  /** Makes Claude Code's calls, as the main agent or as the sub-agent that these fields name. */
  model(fields = {} as any) {
    const fire = (name, more = {}) => this.fire({ hook_event_name: name, ...fields, ...more });
    const announce = async (tool_name, tool_input) => {
      const call = { tool_name, tool_input, tool_use_id: `call ${++this.calls}` };
      const { permissionDecisionReason: denial, updatedInput } = await fire('PreToolUse', call);
      const finish = async (result) => {
        const name = result.code === 0 ? 'PostToolUse' : 'PostToolUseFailure';
        const { additionalContext: told = '' } = await fire(name, { ...call, tool_response: result });
        return { ...result, told };
      };
      return { id: call.tool_use_id, denial, input: updatedInput ?? tool_input, finish };
    };
    const use = async (name, input, act) => {
      const { denial, input: actual, finish } = await announce(name, input);
      const result = denial ? { code: 'denied', told: denial } : await finish(await act(actual));
      await fire('PostToolBatch');
      return result;
    };
    const file = (path) => ({ file_path: this.tree.path(path) });
    return {
      fire,
      announce,
      read: (path) => use('Read', file(path), () => this.read(path)),
      edit: (path, from, to) => use('Edit', file(path), () => this.edit(path, from, to)),
      // Whole-file tools look at the file first.
      write: (path, text) => use('Write', file(path), () => this.read(path).then(() => this.write(path, text))),
      sh: (command) => use('Bash', { command }, (input) => this.shell(input.command)),
      stop: () => fire('SubagentStop'),
      /** The sub-agent's label is its `id`. */
      spawn: async (id, prompt = '', agent_type = 'worker', inForeground = false) => {
        const call = await announce('Agent', { prompt });
        const folder = join(this.tree.env.HOME, 'run', 'subagents');
        mkdirSync(folder, { recursive: true });
        const meta = { toolUseId: call.id, description: id, parentAgentId: fields.agent_id };
        writeFileSync(join(folder, `agent-${id}.meta.json`), JSON.stringify(meta));
        const message = { role: 'user', content: [{ type: 'text', text: '[Request interrupted by user]' }] };
        const interrupt = () =>
          writeFileSync(join(folder, `agent-${id}.jsonl`), `{}\n${JSON.stringify({ message })}\n`);
        if (!inForeground) await call.finish({ code: 0, agentId: id });
        return { ...this.model({ agent_id: id, agent_type }), call, interrupt };
      },
    };
  }
}

export async function sessionLabelled(tree, label) {
  return (await tree.json('status')).sessions.find((session) => session.label === label);
}
