import { existsSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { CONFIG_FILE } from '../control/protocol.js';
import { isLockFile } from '../policy/names.js';
import { readIfPresent, type Step } from './file-edits.js';

function configText(shared: readonly string[]): string {
  return `${JSON.stringify({ mode: 'enforce', guests: 'unowned', shared, roles: {} }, null, 2)}\n`;
}

export function addConfig(root: string): Step {
  const path = join(root, CONFIG_FILE);
  if (existsSync(path)) return { path, action: 'unchanged', detail: 'the config' };
  return { path, action: 'created', detail: 'a starting config', apply: () => writeFileSync(path, configText([])) };
}

export function removeConfig(root: string): Step {
  const path = join(root, CONFIG_FILE);
  const text = readIfPresent(path, 'utf8')?.replaceAll('\r\n', '\n');
  if (text === undefined) return { path, action: 'unchanged', detail: 'the config' };
  // The first release listed the lock files.
  const shared = [...text.matchAll(/^ {4}"([^"\\]+)",?$/gm)].map((match) => match[1] as string);
  return text === configText(shared.filter(isLockFile))
    ? { path, action: 'removed', detail: 'the starting config', apply: () => rmSync(path) }
    : { path, action: 'skipped', detail: 'it holds settings of your own' };
}
