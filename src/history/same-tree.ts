import type { Tree } from '../client/tree.js';
import { Exit, UserError } from '../common/errors.js';
import type { LedgerReader } from '../ledger/reader.js';
import { currentIdentity, storedIdentity } from '../ledger/tree-identity.js';

/** The records up to this one are of other trees, which lay at this path before. */
export function lastSeqOfEarlierTrees({ root, mount }: Tree, { state }: LedgerReader): number {
  // A daemon has looked already, and the mount hides what it looked at.
  const identity = mount === 'mounted' ? storedIdentity(state) : currentIdentity(state, root, Number.MAX_SAFE_INTEGER);
  return identity?.afterSeq ?? 0;
}

export function ofEarlierTree(what: string, next: string): UserError {
  const message = `${what} is of another tree, which this one has replaced at the same path. Nothing was changed\nNext: ${next}`;
  return new UserError(message, Exit.conflict);
}
