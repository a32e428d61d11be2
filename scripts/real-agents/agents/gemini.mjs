import { resolve } from 'node:path';
import { google } from '../wire-formats.mjs';

export const gemini = {
  name: 'gemini',
  package: '@google/gemini-cli',
  format: google,
  preToolHook: { file: '.gemini/settings.json', event: 'BeforeTool' },

  setUp: ({ url }) => ({
    files: {
      '.gemini/settings.json': {
        security: { auth: { selectedType: 'gemini-api-key' } },
        privacy: { usageStatisticsEnabled: false },
        // Its search for loops asks a second model.
        model: { disableLoopDetection: true },
      },
    },
    env: { GEMINI_API_KEY: 'dummy', GOOGLE_GEMINI_BASE_URL: url, GEMINI_CLI_TRUST_WORKSPACE: 'true' },
    args: ['--model', 'gemini-2.5-flash', '--yolo', '-p'],
  }),

  tools: (root) => ({
    shell: (command) => ({ name: 'run_shell_command', input: { command } }),
    read: (path) => ({ name: 'read_file', input: { file_path: resolve(root, path) } }),
    edit: (path, from, to) => ({
      name: 'replace',
      input: { file_path: resolve(root, path), old_string: from, new_string: to, instruction: 'Replace it.' },
    }),
    write: (path, content) => ({ name: 'write_file', input: { file_path: resolve(root, path), content } }),
  }),
};
