import { existsSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { someOf } from '../common/text.js';
import { CONFIG_FILE } from '../control/protocol.js';
import { isLockFile, LOCK_FILES } from '../policy/names.js';
import { readIfPresent, type Step } from './file-edits.js';
import { askGit } from './programs.js';

function configText(shared: readonly string[]): string {
  return `${JSON.stringify({ mode: 'enforce', guests: 'unowned', shared, roles: {} }, null, 2)}\n`;
}

/** Each by its path: a pattern for any depth would let every session write in every folder. */
function findLockFiles(root: string): string[] {
  const patterns = [...LOCK_FILES].map((name) => `:(glob)**/${name}`);
  const tracked = askGit(root, 'ls-files', '-z', '--', ...patterns)?.split('\0') ?? [];
  const found = new Set([...readdirSync(root), ...tracked].filter(isLockFile));
  return [...found].sort().map((path) => (path.startsWith('!') ? `./${path}` : path));
}

export function addConfig(root: string): Step {
  const path = join(root, CONFIG_FILE);
  if (existsSync(path)) return { path, action: 'unchanged', detail: 'the config' };
  const shared = findLockFiles(root);
  const detail = `a starting config${shared.length > 0 ? ` that shares ${someOf(shared, 3)}` : ''}`;
  return { path, action: 'created', detail, apply: () => writeFileSync(path, configText(shared)) };
}

export function removeConfig(root: string): Step {
  const path = join(root, CONFIG_FILE);
  const text = readIfPresent(path, 'utf8')?.replaceAll('\r\n', '\n');
  if (text === undefined) return { path, action: 'unchanged', detail: 'the config' };
  const shared = [...text.matchAll(/^ {4}"([^"\\]+)",?$/gm)].map((match) => match[1] as string);
  return text === configText(shared.filter(isLockFile))
    ? { path, action: 'removed', detail: 'the starting config', apply: () => rmSync(path) }
    : { path, action: 'skipped', detail: 'it holds settings of your own' };
}
