import { expect, test } from 'vitest';
import { isInstall } from '../../src/toolchains/install-turns.js';

const MANIFESTS = { uv: 'pyproject.toml', cargo: 'Cargo.toml', go: 'go.mod' };

test.each([
  ['npm install lef', ['npm install left-pad', '', ''], true],
  ['npm ci', ['npm ci'], true],
  ['npm run build', ['npm run build', ''], false],
  ['npm', ['npm', ''], false],
  ['node', ['node', '/usr/lib/pnpm/bin/pnpm.cjs', '--filter', 'web', 'add', 'x'], true],
  ['node', ['node', '/usr/bin/pnpm', '-w', 'add', 'x'], true],
  ['node', ['node', '/usr/bin/pnpm', '--filter', 'add', 'test'], false],
  ['node', ['node', '/usr/bin/pnpm', 'add', '-g', 'x'], false],
  ['node', ['node', '/usr/bin/yarn'], true],
  ['node', ['node', '.yarn/releases/yarn-4.9.1.cjs', 'workspace', 'web', 'add', 'x'], true],
  ['node', ['node', '/usr/bin/yarn', 'dev'], false],
  ['node', ['node', '/usr/bin/yarn', '--version'], false],
  ['node', ['node', 'install.js', 'add'], false],
  ['uv', ['uv', 'add', 'x'], true],
  ['cargo', ['cargo', '+nightly', 'add', 'x'], true],
  ['cargo', ['cargo', 'run'], false],
  ['go', ['go', 'mod', 'tidy'], true],
])('%s, as %j, is an install: %s', (program, commandLine, installs) => {
  expect(isInstall(program, commandLine, MANIFESTS[program] ?? 'package.json')).toBe(installs);
});
