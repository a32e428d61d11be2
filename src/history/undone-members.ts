import type { Family } from '../ledger/family.js';
import type { LedgerReader } from '../ledger/reader.js';
import type { SessionRecord } from '../ledger/record.js';
import { sessionUndoneBy } from './rewrite.js';

/**
 * Adds to a family the `undo` sessions that have taken back a descendant's work, which would otherwise stand in the way as
 * strangers who changed the same lines. One that may have taken back more than the family did after `afterSeq` stays out:
 * undoing it would bring that back.
 */
export function adoptEarlierUndos(ledger: LedgerReader, family: Family, afterSeq: number): void {
  const { lives, members, head } = family;
  let beganEarlier: Set<SessionRecord | undefined> | undefined;
  for (const life of lives.all) {
    const undone = sessionUndoneBy(life);
    if (undone === undefined || undone === head) continue;
    const covered = [...lives.withDescendants(undone)].filter(({ start }) => start < life.start);
    if (covered.length === 0 || !covered.every((other) => members.has(other))) continue;
    beganEarlier ??= livesWithChangesUpTo(ledger, family, afterSeq);
    if (!covered.some((other) => beganEarlier?.has(other))) members.add(life);
  }
}

function livesWithChangesUpTo(ledger: LedgerReader, { lives }: Family, seq: number): Set<SessionRecord | undefined> {
  const found = new Set<SessionRecord | undefined>();
  for (const record of ledger.records({ changesOnly: true })) {
    if (record.seq > seq) break;
    found.add(lives.at(record));
  }
  return found;
}
