import { existsSync } from 'node:fs';
import { usageError } from '../common/errors.js';
import { stateFolderAt, stateFolderOf } from '../common/state-folder.js';
import type { RequestOf } from '../control/protocol.js';
import { LedgerReader } from '../ledger/reader.js';
import { ask } from './control.js';
import type { Tree } from './tree.js';

/** The tree's ledger, with everything that was acknowledged before this call. */
export function openLedger(tree: Tree, request: RequestOf<'flush'> = {}): LedgerReader {
  const state =
    tree.mount === 'mounted' ? stateFolderAt(ask(tree.root, 'flush', request).stateDir) : stateFolderOf(tree.root);
  if (!existsSync(state.ledger))
    throw usageError(`${tree.root} has no ledger yet. Run \`writefence mount\` there first`);
  return new LedgerReader(state);
}
