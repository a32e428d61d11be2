import { chmodSync, existsSync, lstatSync, mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { parseConfig } from '../../src/policy/config.js';
import { withBlock, withoutBlock } from '../../src/setup/marked-block.js';
import { scratchTree, succeeded } from '../support/tree.js';

const SETTINGS = '.claude/settings.json';
const HOOK = '.git/hooks/pre-commit';
const OWN_SETTINGS = {
  permissions: { allow: ['Bash(echo $&)'] },
  hooks: { PostToolUse: [{ matcher: 'Edit', hooks: [{ type: 'command', command: 'prettier' }] }], Notification: [] },
  model: 'x',
};

/** Every name, mode, link target and content outside git's objects. */
async function snapshot(tree) {
  const find = 'find . -path ./.git/objects -prune -o';
  return succeeded(await tree.sh(`${find} -printf '%p %m %l\\n' | sort; ${find} -type f -exec md5sum {} + | sort`))
    .stdout;
}

const actions = (changes) => changes.map((change) => change.action);

test('init lists what it adds, changes nothing the second time, and uninstall leaves no trace', async () => {
  const tree = await scratchTree({ 'package-lock.json': '{}', 'svc/Cargo.lock': '', 'a.txt': '' }, { git: true });
  const before = await snapshot(tree);
  const { stdout } = succeeded(await tree.cli('init'));
  for (const file of ['.writefence.json', 'AGENTS.md', HOOK, SETTINGS]) expect(stdout).toContain(`created   ${file}:`);
  expect(parseConfig(tree.read('.writefence.json')).shared).toEqual([]);

  const installed = await snapshot(tree);
  expect(actions(await tree.json('init'))).toEqual(Array(4).fill('unchanged'));
  expect(await snapshot(tree)).toBe(installed);

  expect(actions(await tree.json('uninstall'))).toEqual(Array(4).fill('removed'));
  expect(await snapshot(tree)).toBe(before);
  expect(await tree.json('uninstall')).toEqual([]);
});

test("the user's own files keep their settings, encoding, line ends, modes and links", async () => {
  const tree = await scratchTree({
    'CLAUDE.md': Buffer.from('# Caf\xe9\r\nno last line end', 'latin1'),
    [SETTINGS]: `\ufeff${JSON.stringify(OWN_SETTINGS, null, '\t').replaceAll('\n', '\r\n')}`,
    '.writefence.json': '{"shared": ["yarn.lock"]}',
  });
  symlinkSync('CLAUDE.md', tree.path('AGENTS.md'));
  chmodSync(tree.path(SETTINGS), 0o600);
  const before = await snapshot(tree);

  expect(actions(await tree.json('init'))).toEqual(['unchanged', 'updated', 'skipped', 'updated']);
  const settings = JSON.parse(tree.read(SETTINGS).trim());
  expect(settings.permissions).toEqual(OWN_SETTINGS.permissions);
  expect(settings.hooks.PostToolUse).toEqual([OWN_SETTINGS.hooks.PostToolUse[0], settings.hooks.Stop[0]]);
  expect(tree.read('CLAUDE.md')).toMatch(/no last line end\r\n.*writefence why/s);
  expect(tree.read('CLAUDE.md')).not.toMatch(/[^\r]\n/);

  succeeded(await tree.cli('uninstall'));
  expect(await snapshot(tree)).toBe(before);
});

test.each([
  [SETTINGS, '{"hooks": ', 'not valid JSON'],
  [SETTINGS, '{"hooks": {"Stop": 1}}', 'hooks.Stop'],
  [SETTINGS, Buffer.from('{"model": "caf\xe9"}', 'latin1'), 'not UTF-8'],
  ['.opencode/plugins/writefence.js', 'export const mine = 1;', 'not written by writefence'],
  ['AGENTS.md', Buffer.from('\ufeffnotes', 'utf16le'), 'not UTF-8'],
  ['AGENTS.md', '<!-- writefence:begin -->\nmy own text\n', 'writefence:end'],
])('a %s that cannot be edited safely stops init before any change (%#)', async (file, content, cause) => {
  const tree = await scratchTree({ [file]: content });
  const before = await snapshot(tree);
  const { code, stderr } = await tree.cli('init');
  expect(code).toBe(3);
  expect(stderr).toContain(file);
  expect(stderr).toContain(cause);
  expect(await snapshot(tree)).toBe(before);
});

test("--global changes the user's own settings and not the tree", async () => {
  const tree = await scratchTree();
  const home = (name) => join(tree.env.HOME, name);
  mkdirSync(home('.codex'));
  writeFileSync(home('.codex/config.toml'), '');
  expect(actions(await tree.json('init', '--global'))).toEqual(['created', 'created', 'created']);
  expect(readFileSync(home(SETTINGS), 'utf8')).toContain('.writefence/hook');
  expect(readFileSync(home('.codex/AGENTS.md'), 'utf8')).toContain('writefence why');
  expect(succeeded(await tree.sh('ls -A')).stdout).toBe('');
  succeeded(await tree.cli('uninstall', '--global'));
  expect([SETTINGS, '.codex/AGENTS.md', '.codex'].map(home).map(existsSync)).toEqual([false, false, true]);
});

test('each agent that is installed gets its hooks, in the project or for the user, and loses them again', async () => {
  const tree = await scratchTree();
  const before = await snapshot(tree);
  for (const program of ['codex', 'opencode', 'pi', 'gemini'])
    symlinkSync('/bin/true', join(tree.base, 'bin', program));
  const hookFiles = async (...args) =>
    (await tree.json(...args))
      .filter(({ detail }) => / hooks/.test(detail))
      .map(({ path }) => relative(tree.base, path));
  const inProject = [
    SETTINGS,
    '.codex/hooks.json',
    '.opencode/plugins/writefence.js',
    '.pi/extensions/writefence.js',
    '.gemini/settings.json',
  ];
  const forUser = inProject.map(
    (path) => `home/${path.replace('.opencode', '.config/opencode').replace('.pi', '.pi/agent')}`,
  );
  for (const command of ['init', 'uninstall']) {
    expect(await hookFiles(command)).toEqual(inProject.map((path) => `tree/${path}`));
    expect(await hookFiles(command, '--global')).toEqual(forUser);
  }
  expect(await snapshot(tree)).toBe(before);
  expect(forUser.filter((path) => existsSync(join(tree.base, path)))).toEqual([]);
});

test("init replaces the first release's hooks and an older plugin, and keeps Gemini CLI's comments", async () => {
  const released = { type: 'command', command: 'if command -v writefence >/dev/null; then writefence hook; fi' };
  const own = { type: 'command', command: 'notify' };
  const gemini = '// mine\n{\n  /* why */\n  "theme": "dark"\n}\n';
  const tree = await scratchTree({
    [SETTINGS]: JSON.stringify({
      hooks: { SubagentStart: [{ hooks: [released] }], PostToolUse: [{ hooks: [own, released] }] },
    }),
    '.pi/extensions/writefence.js': '// Written by `writefence init`.\nold',
    '.gemini/settings.json': gemini,
  });
  succeeded(await tree.cli('init'));
  const { hooks } = JSON.parse(tree.read(SETTINGS));
  expect([hooks.SubagentStart, hooks.PostToolUse]).toEqual([undefined, [{ hooks: [own] }, hooks.Stop[0]]]);
  expect(tree.read('.pi/extensions/writefence.js')).toContain('tool_call');
  expect(tree.read('.gemini/settings.json')).toMatch(/mine.*why.*AfterTool/s);
  succeeded(await tree.cli('uninstall'));
  expect(tree.read('.gemini/settings.json')).toBe(gemini);
});

test('a marked block comes out of any text without a trace', () => {
  const block = ['<begin>', 'body', '<end>'] as const;
  const texts = fc.array(fc.constantFrom('a', ' ', '\n', '\r\n', '\xe9')).map((parts) => parts.join(''));
  fc.assert(
    fc.property(texts, (text) => {
      const added = withBlock(text, block, 'f');
      expect(withBlock(added, block, 'f')).toBe(added);
      expect(withoutBlock(added, block, 'f')).toBe(text);
    }),
    { seed: 6 },
  );
});

describe('the pre-commit hook', () => {
  const COMMIT = 'git commit -q --allow-empty -m next';

  test('stops a commit only when check exits with 2', async () => {
    const tree = await scratchTree({}, { git: true });
    succeeded(await tree.cli('init'));
    expect(await tree.sh(`git add -A && ${COMMIT}`)).toMatchObject({ code: 0, stdout: '', stderr: '' });

    const launcher = join(tree.base, 'bin', 'writefence');
    writeFileSync(launcher, '#!/bin/sh\necho broken; exit 1\n');
    expect(await tree.sh(COMMIT)).toMatchObject({ code: 0, stderr: '' });
    writeFileSync(launcher, '#!/bin/sh\necho "held: $*"; exit 2\n');
    expect(await tree.sh(COMMIT)).toMatchObject({ code: 1, stderr: 'held: check --staged\n' });
    rmSync(launcher);
    expect(await tree.sh(COMMIT)).toMatchObject({ code: 0, stderr: '' });
  });

  test.each([
    ['a shell script, under its own name', '#!/usr/bin/env bash\nset -eu\nbasename "$0"\nexit 1\n', 'pre-commit\n'],
    ['another program', '#!/usr/bin/env node\nconsole.log("mine"); process.exit(1)\n', 'mine\n'],
  ])('chains to %s', async (_kind, script, output) => {
    const tree = await scratchTree({}, { git: true });
    writeFileSync(tree.path(HOOK), script, { mode: 0o755 });
    const before = await snapshot(tree);
    succeeded(await tree.cli('init'));
    succeeded(await tree.cli('init'));
    expect(tree.read(HOOK).match(/check --staged/g)).toHaveLength(1);
    succeeded(await tree.cli('uninstall'));
    expect(await snapshot(tree)).toBe(before);
    succeeded(await tree.cli('init'));
    expect(await tree.sh(COMMIT)).toMatchObject({ code: 1, stderr: output });
  });

  test('neither edits a linked script nor wakes a disabled hook', async () => {
    const tree = await scratchTree({ 'check.sh': '#!/bin/sh\nexit 1\n' }, { git: true });
    symlinkSync('../../check.sh', tree.path(HOOK));
    succeeded(await tree.cli('init'));
    expect(tree.read('check.sh')).toBe('#!/bin/sh\nexit 1\n');
    expect((await tree.sh(COMMIT)).code).toBe(0);
    succeeded(await tree.cli('uninstall'));
    expect(lstatSync(tree.path(HOOK)).isSymbolicLink()).toBe(true);
  });

  test("follows core.hooksPath, unless that is other repositories' too", async () => {
    const tree = await scratchTree({}, { git: true });
    succeeded(await tree.sh('git config core.hooksPath ~/hooks'));
    expect((await tree.json('init'))[2]).toMatchObject({ action: 'skipped' });
    expect(existsSync(join(tree.env.HOME, 'hooks'))).toBe(false);
    succeeded(await tree.sh('git config core.hooksPath .githooks && writefence init'));
    expect(tree.read('.githooks/pre-commit')).toContain('check --staged');
  });
});
