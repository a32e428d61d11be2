import { expect, test } from 'vitest';
import { namedPaths, parseGitCommandLine, readsTree } from '../../src/git/command-line.js';

test.each([
  ['-C commit -c a=b log', undefined],
  ['branch --contains main', undefined],
  ['stash list', undefined],
  ['config user.name', undefined],
  ['gc --auto --quiet', undefined],
  ['gc', 'objects'],
  ['config user.name x', 'config'],
  ['push', 'remote'],
  ['-C log commit -m x', 'main'],
  ['branch -D old', 'main'],
])('git %s queues in the lane %s', (line, lane) => {
  expect(parseGitCommandLine(['git', ...line.split(' ')]).lane).toBe(lane);
});

test.each([
  ['commit -qm README', [], false],
  ['commit --amend --allow-empty -F notes', [], false],
  ['commit -qam README', [], true],
  ['commit -m x a -- -b', ['a', '-b'], true],
  ['add -A', [], true],
  ['stash push -m draft a', ['a'], true],
  ['stash -- a', ['a'], true],
  ['restore --staged a', [], true],
  ['restore --staged --worktree a', ['a'], true],
  ['apply a.patch', [], false],
  ['apply --index a.patch', [], true],
  ['diff a', [], false],
])('git %s names %j', (line, paths, reads) => {
  const command = parseGitCommandLine(['git', ...line.split(' ')]);
  expect([namedPaths(command), readsTree(command, false)]).toEqual([paths, reads]);
});
