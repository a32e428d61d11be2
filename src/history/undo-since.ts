import type { LedgerReader } from '../ledger/reader.js';
import type { Missing } from './undo-plan.js';

const BEGAN_EARLIER = 'it was being written at that time, and that write stays whole. Give an earlier time';

/** Where a time falls among the changes of a session and its descendants: after which record, and in the middle of which. */
export function cutAt(ledger: LedgerReader, session: string, since: number): { seq: number; divided: Missing[] } {
  const divided = new Set<string>();
  let seq = Number.MAX_SAFE_INTEGER;
  for (const record of ledger.records({ session, since, changesOnly: true })) {
    if (record.start >= since) {
      seq = record.seq - 1;
      break;
    }
    if (record.after && !record.zone && record.outcome !== 'refused') divided.add(record.to ?? record.path);
  }
  return { seq, divided: Array.from(divided, (path) => ({ path, reason: BEGAN_EARLIER })) };
}
