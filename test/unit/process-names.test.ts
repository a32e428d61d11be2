import { expect, test } from 'vitest';
import { familiarName } from '../../src/client/process-names.js';

test.each([
  ['vite', ['node', '/app/node_modules/.bin/vite', '--port', '3000']],
  ['vite', ['/usr/bin/node', '/app/node_modules/.pnpm/vite@8.0.0/node_modules/vite/bin/vite.js']],
  ['vite', ['node', '/app/node_modules/.bin/../vite/bin/vite.js']],
  ['@angular/cli', ['node', 'node_modules/@angular/cli/bin/ng.js', 'serve']],
  ['server.ts', ['node', '--import', 'tsx', '--watch', 'src/server.ts']],
  ['main.ts', ['deno', 'run', '-A', 'main.ts']],
  ['http.server', ['python3.12', '-m', 'http.server', '8000']],
  ['node', ['node', '-e', 'serve("a/b")', 'argument']],
  ['node', ['node', '']],
  ['next-server', ['next-server (v15.0.0)', '', '']],
  ['nginx', ['nginx: master process /usr/sbin/nginx']],
  ['hugo', ['/opt/my tools/hugo', 'server']],
  ['bash', ['-bash']],
])('%s is the name of %j', (name, commandLine) => {
  expect(familiarName(commandLine)).toBe(name);
});
