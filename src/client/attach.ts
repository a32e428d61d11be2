import { existsSync } from 'node:fs';
import { usageError } from '../common/errors.js';
import type { ReplyOf, SessionSpec } from '../control/protocol.js';
import { ask } from './control.js';
import { ensureMounted } from './lifecycle.js';
import { standsUnderneath, type Tree } from './tree.js';

/** Makes a running process a named session, mounting first if need be. */
export async function attachProcess(
  tree: Tree,
  pid: number,
  spec: SessionSpec,
  tell: (message: string) => void,
): Promise<ReplyOf<'attach'>> {
  if (!existsSync(`/proc/${pid}`)) throw usageError(`there is no process ${pid}`);
  for (const warning of (await ensureMounted(tree))?.warnings ?? []) tell(warning);
  const attached = ask(tree.root, 'attach', { ...spec, pid });
  if (standsUnderneath(pid, tree.root)) {
    tell(`process ${pid} stands underneath the mount, so its relative paths bypass the fence until it runs \`cd .\``);
  }
  return attached;
}
