import { readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { openaiChat } from '../wire-formats.mjs';

/** The `subagent` extension that it ships as an example. */
const extension = (packageDir) =>
  ['index.ts', 'agents.ts'].map((file) => [
    `.pi/agent/extensions/subagent/${file}`,
    readFileSync(join(packageDir, 'examples/extensions/subagent', file), 'utf8'),
  ]);

export const pi = {
  name: 'pi',
  package: '@earendil-works/pi-coding-agent',
  format: openaiChat,

  setUp: ({ url, packageDir }) => ({
    files: {
      '.pi/agent/models.json': {
        providers: {
          scripted: { baseUrl: `${url}/v1`, api: 'openai-completions', apiKey: 'dummy', models: [{ id: 'm' }] },
        },
      },
      '.pi/agent/agents/worker.md': '---\nname: worker\ndescription: works\n---\nWork.\n',
      ...Object.fromEntries(extension(packageDir)),
    },
    env: { PI_OFFLINE: '1' },
    // `--approve` trusts the project's extensions, as a person does once.
    args: ['--provider', 'scripted', '--model', 'm', '--approve', '-p'],
  }),

  tools: (root) => ({
    shell: (command) => ({ name: 'bash', input: { command } }),
    read: (path) => ({ name: 'read', input: { path: resolve(root, path) } }),
    edit: (path, from, to) => ({
      name: 'edit',
      input: { path: resolve(root, path), edits: [{ oldText: from, newText: to }] },
    }),
    write: (path, content) => ({ name: 'write', input: { path: resolve(root, path), content } }),
  }),

  delegate: (parent, children) =>
    parent.use({
      name: 'subagent',
      input: { tasks: children.map(({ prompt }) => ({ agent: 'worker', task: prompt })) },
    }),

  /** A sub-agent is a process: the parent of its shells. */
  async startDoomed(parent, child) {
    const done = this.delegate(parent, [child]);
    return (pid) => process.kill(pid, 'SIGKILL') && done;
  },
};
