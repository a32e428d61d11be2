import type { Tree } from '../client/tree.js';
import { Exit, UserError } from '../common/errors.js';
import type { Family } from '../ledger/family.js';
import type { LedgerReader } from '../ledger/reader.js';
import { currentIdentity, storedIdentity } from '../ledger/tree-identity.js';

/** The records up to this one are of other trees, which lay at this path before. */
export function lastSeqOfEarlierTrees({ root, mount }: Tree, ledger: LedgerReader): number {
  // A daemon has looked already, and the mount hides what it looked at.
  if (mount !== 'unmounted') return storedIdentity(ledger.state)?.afterSeq ?? 0;
  const [last] = ledger.records({ order: 'newest', limit: 1 });
  return currentIdentity(ledger.state, root, Number.MAX_SAFE_INTEGER, last?.end).afterSeq;
}

/** Whether a member had begun when the state folder was deleted, so that some of its records may be gone. */
export function mayLackRecords(ledger: LedgerReader, { members }: Family): boolean {
  const { lostAt = 0 } = storedIdentity(ledger.state) ?? {};
  return [...members].some(({ start }) => start < lostAt);
}

export function ofEarlierTree(what: string, next: string): UserError {
  const message = `${what} is of another tree, which this one has replaced at the same path. Nothing was changed\nNext: ${next}`;
  return new UserError(message, Exit.conflict);
}
