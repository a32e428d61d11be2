import { execFileSync, spawnSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';

const MAX_BYTES = 1024 * 1024;
const MODIFIED = /:100\d+ 100\d+ (\w+) (\w+) M\0([^\0]+)\0/g;

/**
 * Each two consecutive changes to a text file, newest first: its `path`, and its contents `before`, after the `first` and
 * after `both`. Where git finds the two independent, `second` is the content with the second alone.
 */
export function* changePairs(repository, scratch) {
  const git = (...args) => execFileSync('git', ['-C', repository, ...args], { maxBuffer: 2 ** 30, stdio: 'pipe' });
  const log = git('log', '--no-merges', '--no-renames', '--raw', '--no-abbrev', '--format=', '-z').toString();
  const later = new Map();
  for (const [, from, to, path] of log.matchAll(MODIFIED)) {
    const next = later.get(`${to} ${path}`);
    later.delete(`${to} ${path}`);
    if (from !== to) later.set(`${from} ${path}`, to);
    if (!next || from === to) continue;
    const [before, first, both] = [from, to, next].map((blob) => git('cat-file', 'blob', blob));
    if ([before, first, both].some((text) => text.length > MAX_BYTES || text.includes(0))) continue;
    yield { path, before, first, both, second: secondAlone({ before, first, both }, scratch) };
  }
}

function secondAlone(texts, scratch) {
  for (const [name, text] of Object.entries(texts)) writeFileSync(join(scratch, name), text);
  const options = { cwd: scratch, maxBuffer: 4 * MAX_BYTES };
  const { status, stdout } = spawnSync('git', ['merge-file', '-p', 'both', 'first', 'before'], options);
  return status === 0 && !Object.values(texts).some((text) => text.equals(stdout)) ? stdout : undefined;
}
