import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { usageError } from '../common/errors.js';
import { CONFIG_FILE } from '../control/protocol.js';
import { MAX_CONFIG_BYTES } from './settings.js';

/** For a tree that is not mounted. */
export function readConfigText(root: string): string | undefined {
  const file = join(root, CONFIG_FILE);
  const stat = statSync(file, { throwIfNoEntry: false });
  if (!stat) return undefined;
  if (!stat.isFile() || stat.size > MAX_CONFIG_BYTES)
    throw usageError(`${file} must be a file of at most ${MAX_CONFIG_BYTES} bytes`);
  return readFileSync(file, 'utf8');
}
