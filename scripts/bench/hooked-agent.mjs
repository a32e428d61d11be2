// Stands in for an agent: prints the median time, in ms, that its hooks take for one call of its read tool.
import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { median } from './rounds.mjs';

const [program, count] = process.argv.slice(2);
const [cwd, path] = [process.cwd(), resolve('file')];
const output = readFileSync(path, 'utf8');
process.title = program;

function commands(file, shell, events, call) {
  const { hooks } = JSON.parse(readFileSync(file, 'utf8'));
  return (id) => {
    for (const [at, name] of events.entries()) {
      const event = {
        hook_event_name: name,
        cwd,
        tool_use_id: id,
        ...call,
        tool_response: at ? { output } : undefined,
      };
      spawnSync(shell, ['-c', hooks[name][0].hooks[0].command], { input: JSON.stringify(event) });
    }
  };
}

const load = (file) => import(`data:text/javascript,${encodeURIComponent(readFileSync(file, 'utf8'))}`);
const AROUND = ['PreToolUse', 'PostToolUse'];

/** Each gives a function that announces one call and its result. */
const AGENTS = {
  claude: () =>
    commands('.claude/settings.json', 'sh', [...AROUND, 'PostToolBatch'], {
      tool_name: 'Read',
      tool_input: { file_path: path },
    }),
  codex: () =>
    commands('.codex/hooks.json', 'bash', AROUND, { tool_name: 'Bash', tool_input: { command: 'cat file' } }),
  gemini: () =>
    commands('.gemini/settings.json', 'bash', ['BeforeTool', 'AfterTool'], {
      tool_name: 'read_file',
      tool_input: { file_path: path },
    }),
  async opencode() {
    const hooks = await (await load('.opencode/plugins/writefence.js')).Writefence({ directory: cwd });
    return async (callID) => {
      const call = { tool: 'read', sessionID: 'main', callID, args: { filePath: path } };
      await hooks['tool.execute.before'](call, call);
      await hooks['tool.execute.after'](call, { output });
    };
  },
  async pi() {
    const hooks = {};
    await (await load('.pi/extensions/writefence.js')).default({
      on: (name, hook) => Object.assign(hooks, { [name]: hook }),
    });
    return async (toolCallId) => {
      const call = { toolName: 'read', toolCallId, input: { path } };
      await hooks.tool_call(call, { cwd });
      await hooks.tool_result({ ...call, content: [{ type: 'text', text: output }] }, { cwd });
    };
  },
};

const announce = await AGENTS[program]();
const times = [];
for (let call = 0; call < Number(count); call++) {
  // A model's pause, in which the daemon goes to sleep.
  await new Promise((done) => setTimeout(done, 20));
  const start = performance.now();
  await announce(`call ${call}`);
  times.push(performance.now() - start);
}
const { self } = JSON.parse(spawnSync('writefence', ['status', '--json']).stdout);
if (self.kind !== 'named' || self.unhooked) throw new Error(`the hooks of ${program} did not arrive`);
console.log(median(times));
