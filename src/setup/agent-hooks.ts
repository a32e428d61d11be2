import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { PLUGIN_MARK } from '../agents/plugin.js';
import type { Adapter } from '../agents/protocol.js';
import { usageError } from '../common/errors.js';
import { planEdit, type Step } from './file-edits.js';
import { setHooks } from './hook-settings.js';
import { findProgram } from './programs.js';

/** One tree, or every tree of this user. */
export type Scope = { root: string } | 'global';

export function folderOf(adapter: Adapter, scope: Scope): string {
  return scope === 'global' ? resolve(adapter.userFolder(process.env, homedir())) : join(scope.root, adapter.folder);
}

/** An agent in an IDE may have no program on the `PATH`. */
export function isInstalled(adapter: Adapter, scope: Scope): boolean {
  return (
    findProgram(adapter.name) !== undefined ||
    [scope, 'global' as const].some((each) => existsSync(folderOf(adapter, each)))
  );
}

/** Plans to give the agent today's hooks, or none. */
export function planHooks(adapter: Adapter, scope: Scope, areWanted: boolean): Step {
  const { hooks, plugin, title } = adapter;
  const file = join(folderOf(adapter, scope), (hooks ?? plugin)?.file ?? '');
  const detail = `${title} hooks`;
  if (hooks) return setHooks(file, detail, areWanted ? hooks.groups : {});
  const edit = (text: string): string => {
    if (text === '' || text.trimStart().startsWith(PLUGIN_MARK)) return areWanted ? (plugin?.source() ?? '') : '';
    if (areWanted) throw usageError(`${file} was not written by writefence. Rename it. Nothing was changed`);
    return text;
  };
  return planEdit(file, detail, edit, { encoding: 'utf8' });
}
