import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { parseGitCommandLine } from '../../src/git/command-line.js';
import { PatternSet } from '../../src/policy/patterns.js';
import { DEFAULT_CONFIG, Settings } from '../../src/policy/settings.js';
import { denyWrite, mayUseAsScratch } from '../../src/policy/write-rights.js';
import { Session } from '../../src/sessions/session.js';

function named(name, write?, parent?) {
  return Object.assign(new Session(name, 1, 0, 1, parent), { write: write && new PatternSet(write) });
}

const settings = new Settings({ ...DEFAULT_CONFIG, shared: ['lock'] });
const guest = new Session('guest-1', 1, 0);

describe('patterns', () => {
  test.each([
    [['src'], 'src/deep/.hidden', true],
    [['src'], 'src2/a', false],
    [['src/*.ts'], 'src/a/b.ts', false],
    [['**/*.{ts,tsx}'], 'a.tsx', true],
    [['a?c'], 'a😀c', true],
    [['app/(auth)/[id]/*.tsx'], 'app/(auth)/[id]/page.tsx', true],
    [['[ab]*'], 'a', false],
    [['f{1..3}'], 'f2', false],
    [['{{name}}/x'], '{{name}}/x', true],
    [['!src/gen', 'src'], 'src/gen/a', false],
    [['!docs'], 'src/a', true],
    [[], 'a', false],
  ])('%j against %s', (patterns, path, matches) => {
    expect(new PatternSet(patterns).matches(path)).toBe(matches);
  });

  test('the short cuts for a few names and for whole folders give what matching does', () => {
    const path = fc
      .array(fc.constantFrom('a', 'ab', 'b'), { minLength: 1, maxLength: 3 })
      .map((names) => names.join('/'));
    const property = fc.property(fc.array(path, { maxLength: 14 }), path, (folders, asked) => {
      const matches = (ending) => new PatternSet(folders.map((folder) => folder + ending)).matches(asked);
      expect([matches(''), matches('/**')]).toEqual([matches('/**/**'), matches('/**/**')]);
    });
    fc.assert(property, { seed: 3, numRuns: 500 });
  });
});

describe('write rights', () => {
  const parent = named('parent', ['src']);
  const world = { settings, owners: [parent] };

  test('a nested session gets what both it and its parent have', () => {
    const allowed = (session) =>
      ['src/a/x', 'src/b', 'docs/x', 'lock'].filter((path) => !denyWrite(session, path, world));
    expect(allowed(named('child', ['src/a', 'docs'], parent))).toEqual(['src/a/x', 'lock']);
    expect(allowed(named('child', undefined, parent))).toEqual(['src/a/x', 'src/b', 'lock']);
    expect(allowed(guest)).toEqual(['docs/x', 'lock']);
  });

  test.each([
    ['d/f.tmp.12.ab', true],
    ['d/.f.swp', true],
    ['d/g~', false],
    ['d/f.bak', false],
  ])('%s as a scratch name for d/f', (path, allowed) => {
    expect(mayUseAsScratch(named('s', ['d/f']), path, { program: 'sh', mode: 0o644 }, world)).toBe(allowed);
  });

  test.each([
    ['d/sedAb12Cd', 'sed', true],
    ['e/sedAb12Cd', 'sed', false],
    ['d/sediments', 'claude', false],
    ['d/tmpa1_b2c3d', 'black', true],
    ['d/tmpa1_b2c3d.json', 'python3', true],
    ['d/.f.a1_b2c3d.tmp', 'python3', true],
    ['d/f.Ab12Cd', 'mktemp', true],
    ['d/tmp_results', 'bash', false],
    ['d/tmp.Ab12Cd34Ef', 'mktemp', true],
    ['d/tmp.properties', 'node', false],
    ['d/CuAb12Cd', 'ln', true],
    ['d/Customer', 'node', false],
    ['d/f.oAb12Cd', 'patch', true],
    ['d/f.release', 'bash', false],
    ['d/.f.Ab12Cd', 'rsync', true],
    ['d/.f.secret', 'cp', false],
    ['d/f.3735928559', 'npm install', true],
    ['d/f.3735928559', 'mv', false],
    ['d/f.20270101', 'node', false],
    ['d/4913', 'vim.basic', true],
    ['d/4913', 'touch', false],
    ['d/stAb12Cd', 'ar', true],
    ['d/stAb12Cd', 'x86_64-linux-gn', true],
    ['d/ziAb12Cd', 'zip', true],
    ['d/strategy', 'node', false],
    ['d/stripped', 'strip', false],
    ['d/stAb12Cd', 'tar', false],
  ])('%s as a scratch name of %s', (path, program, allowed) => {
    expect(mayUseAsScratch(named('s', ['d/f']), path, { program, mode: 0o600 }, world)).toBe(allowed);
  });
});

test.each([
  ['git -C x -c a=b commit -m status', 'main'],
  ['git log -- add', undefined],
  ['git branch --contains HEAD', undefined],
  ['git branch -D old', 'main'],
  ['git stash list', undefined],
  ['git stash', 'main'],
  ['git config user.name', undefined],
  ['git config user.name x', 'config'],
  ['/usr/lib/git-core/git-fetch origin', 'remote'],
  ['git constructor', undefined],
])('%s queues in the lane %s', (line, lane) => {
  expect(parseGitCommandLine(line.split(' ')).lane).toBe(lane);
});
