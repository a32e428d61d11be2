import { openaiResponses } from '../wire-formats.mjs';

const DECISIONS = { allow: 'allow', ask: 'prompt', deny: 'forbidden' };

// The scratch folder may lie in /tmp, and all of it but the tree is to be read-only, as a real home is.
const config = (url, root) => `model = "gpt-5.5"
model_provider = "scripted"
[model_providers.scripted]
name = "scripted"
base_url = "${url}/v1"
wire_api = "responses"
env_key = "SCRIPTED_KEY"
[sandbox_workspace_write]
exclude_slash_tmp = true
[projects."${root}"]
trust_level = "trusted"
`;

const prefixRules = (rules) =>
  Object.entries(rules).flatMap(([verdict, commands]) =>
    commands.map((c) => `prefix_rule(pattern=${JSON.stringify(c.split(' '))}, decision="${DECISIONS[verdict]}")\n`),
  );

const patch = (...lines) => ({ name: 'apply_patch', input: ['*** Begin Patch', ...lines, '*** End Patch'].join('\n') });
const agentTool = (name, input) => ({ namespace: 'multi_agent_v1', name, input });

async function spawn(parent, children) {
  const { result } = await parent.use(...children.map(({ prompt }) => agentTool('spawn_agent', { message: prompt })));
  return [...result.matchAll(/"agent_id":"([^"]+)"/g)].map(([, id]) => id);
}

export const codex = {
  name: 'codex',
  package: '@openai/codex',
  format: openaiResponses,
  preToolHook: { file: '.codex/hooks.json', event: 'PreToolUse' },
  verdicts: { ask: /approval/i, deny: /forbid/ },

  setUp: ({ url, root, sandbox, rules = {} }) => ({
    files: { '.codex/config.toml': config(url, root), '.codex/rules/default.rules': prefixRules(rules).join('') },
    env: { SCRIPTED_KEY: 'dummy' },
    // A person trusts hooks once, in /hooks. This is Codex's switch for automation.
    args: ['exec', '--dangerously-bypass-hook-trust', '--sandbox', sandbox ? 'workspace-write' : 'danger-full-access'],
  }),

  tools(root) {
    const shell = (cmd) => ({ name: 'exec_command', input: { cmd, workdir: root, yield_time_ms: 30_000 } });
    return {
      shell,
      read: (path) => shell(`cat ${path}`),
      edit: (path, from, to) => patch(`*** Update File: ${path}`, '@@', `-${from}`, `+${to}`),
      write: (path, content) => patch(`*** Add File: ${path}`, content.trimEnd().replace(/^/gm, '+')),
    };
  },

  async delegate(parent, children) {
    for (const id of await spawn(parent, children)) {
      await parent.use(agentTool('wait_agent', { targets: [id], timeout_ms: 600_000 }));
    }
  },

  async startDoomed(parent, child) {
    const [id] = await spawn(parent, [child]);
    return () => parent.use(agentTool('close_agent', { target: id }));
  },
};
