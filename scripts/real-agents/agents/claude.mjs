import { resolve } from 'node:path';
import { anthropic } from '../wire-formats.mjs';

const KEY = 'dummy';
const SANDBOX = {
  enabled: true,
  failIfUnavailable: true,
  autoAllowBashIfSandboxed: true,
  allowUnsandboxedCommands: false,
};

function permissions(rules) {
  if (!rules) return { defaultMode: 'acceptEdits', allow: ['Read', 'Edit', 'Write', 'Bash'] };
  const lists = Object.entries(rules).map(([verdict, commands]) => [verdict, commands.map((c) => `Bash(${c})`)]);
  return { defaultMode: 'default', ...Object.fromEntries(lists) };
}

export const claude = {
  name: 'claude',
  package: '@anthropic-ai/claude-code',
  format: anthropic,
  /** Its own Write refuses a file that has changed since its Read. */
  refusesStaleWrites: true,
  preToolHook: { file: '.claude/settings.json', event: 'PreToolUse' },
  verdicts: { ask: /requires approval|requested permissions/, deny: /has been denied/ },

  /** A `team` needs its full-screen mode, which first asks about the key and the folder. */
  setUp: ({ url, root, sandbox, rules, hooks, team }) => ({
    files: {
      '.claude/settings.json': { permissions: permissions(rules), hooks, ...(sandbox && { sandbox: SANDBOX }) },
      '.claude.json': {
        hasCompletedOnboarding: true,
        customApiKeyResponses: { approved: [KEY] },
        projects: { [root]: { hasTrustDialogAccepted: true } },
      },
    },
    env: {
      ANTHROPIC_BASE_URL: url,
      ANTHROPIC_API_KEY: KEY,
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
      ...(team && { CLAUDE_CODE_EXPERIMENTAL_AGENT_TEAMS: '1' }),
    },
    args: team ? ['--teammate-mode', 'tmux'] : ['-p'],
  }),

  tools: (root) => ({
    shell: (command) => ({ name: 'Bash', input: { command } }),
    read: (path) => ({ name: 'Read', input: { file_path: resolve(root, path) } }),
    edit: (path, from, to) => ({
      name: 'Edit',
      input: { file_path: resolve(root, path), old_string: from, new_string: to },
    }),
    write: (path, content) => ({ name: 'Write', input: { file_path: resolve(root, path), content } }),
  }),

  /** `options` are further input for the Agent tool. */
  delegate: (parent, children, options) =>
    parent.use(
      ...children.map(({ name, prompt }) => ({
        name: 'Agent',
        input: {
          description: `part ${name}`,
          prompt,
          subagent_type: 'general-purpose',
          run_in_background: false,
          ...options,
        },
      })),
    ),

  async startDoomed(parent, child) {
    const { result } = await this.delegate(parent, [child], { run_in_background: true });
    await parent.use({ name: 'ToolSearch', input: { query: 'select:TaskStop' } });
    return () => parent.use({ name: 'TaskStop', input: { task_id: /agentId: (\w+)/.exec(result)[1] } });
  },
};
