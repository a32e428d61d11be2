import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { Tree } from '../../client/tree.js';
import { CONFIG_FILE } from '../../control/protocol.js';
import { parseConfig } from '../../policy/config.js';
import type { Config } from '../../policy/settings.js';
import { readFoundFile } from './text-file.js';

export function configOf({ root }: Pick<Tree, 'root'>): Config {
  const path = join(root, CONFIG_FILE);
  return parseConfig(existsSync(path) ? readFoundFile(path, CONFIG_FILE).text : '');
}
