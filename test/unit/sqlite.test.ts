import { cpSync, mkdirSync, readdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { CLI, exec, scratchTree } from '../support/tree.js';

const PROJECT = join(CLI, '../../..');

test('without a binding, mount and doctor name the script that provides one', async () => {
  const tree = await scratchTree();
  const copy = join(tree.base, 'installed');
  for (const name of ['dist', 'package.json']) cpSync(join(PROJECT, name), join(copy, name), { recursive: true });
  mkdirSync(join(copy, 'node_modules'));
  for (const name of readdirSync(join(PROJECT, 'node_modules')).filter((name) => !name.includes('sqlite')))
    symlinkSync(join(PROJECT, 'node_modules', name), join(copy, 'node_modules', name));

  for (const command of ['mount', 'doctor']) {
    const args = [join(copy, 'dist/cli/main.js'), '-C', tree.root, command];
    const { code, stdout, stderr } = await exec(process.execPath, args, { env: tree.env });
    expect(code).toBe(1);
    expect(stdout + stderr).toContain(`no SQLite binding is installed that Node ${process.version} can load`);
    expect(stdout + stderr).toContain(`Run \`sh ${copy}/scripts/provide-sqlite.sh\``);
  }
});
