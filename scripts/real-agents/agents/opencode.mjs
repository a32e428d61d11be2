import { resolve } from 'node:path';
import { openaiChat } from '../wire-formats.mjs';

export const opencode = {
  name: 'opencode',
  package: 'opencode-ai',
  format: openaiChat,
  /** With nobody to ask, an `ask` rule ends the whole conversation. */
  verdicts: { deny: /rule which prevents/ },

  setUp: ({ url, rules = {} }) => ({
    files: {
      '.config/opencode/opencode.json': {
        provider: {
          scripted: {
            npm: '@ai-sdk/openai-compatible',
            options: { baseURL: `${url}/v1`, apiKey: 'dummy' },
            models: { m: {} },
          },
        },
        permission: {
          bash: Object.fromEntries(Object.entries(rules).flatMap(([verdict, all]) => all.map((c) => [c, verdict]))),
        },
      },
      // Otherwise it waits for an install of its plugin types.
      '.npmrc': 'fetch-retries=0\noffline=true\n',
    },
    env: { OPENCODE_DISABLE_MODELS_FETCH: '1', OPENCODE_DISABLE_AUTOUPDATE: '1' },
    args: ['run', '--model', 'scripted/m'],
  }),

  tools: (root) => ({
    shell: (command) => ({ name: 'bash', input: { command, description: 'a command' } }),
    read: (path) => ({ name: 'read', input: { filePath: resolve(root, path) } }),
    edit: (path, from, to) => ({
      name: 'edit',
      input: { filePath: resolve(root, path), oldString: from, newString: to },
    }),
    write: (path, content) => ({ name: 'write', input: { filePath: resolve(root, path), content } }),
  }),

  delegate: (parent, children) =>
    parent.use(
      ...children.map(({ name, prompt }) => ({
        name: 'task',
        input: { description: `part ${name}`, prompt, subagent_type: 'general' },
      })),
    ),
};
