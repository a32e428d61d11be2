import type { LedgerReader } from '../ledger/reader.js';
import type { LedgerRecord } from '../ledger/record.js';
import type { RecordTest } from './free-changes.js';

/** Finds the newest changes again and again, without sifting an install's records each time. */
export class LatestChanges {
  /** By the start of a stretch, the `seq` of its newest shown records. */
  private readonly sifted = new Map<number, { digest: string; seqs: number[] }>();

  constructor(
    private readonly limit: number,
    private readonly isLeftOut: RecordTest,
  ) {}

  /** Oldest first. */
  in(ledger: LedgerReader): LedgerRecord[] {
    const seqs: number[] = [];
    for (const { afterSeq, untilSeq, digest } of ledger.stretches()) {
      let stretch = this.sifted.get(afterSeq);
      if (stretch?.digest !== digest) {
        stretch = {
          digest,
          seqs: this.sift(ledger.records({ afterSeq, untilSeq, changesOnly: true, order: 'newest' })),
        };
        this.sifted.set(afterSeq, stretch);
      }
      if (seqs.push(...stretch.seqs) >= this.limit) break;
    }
    // A record grows while its file is being written, so the records themselves are read afresh.
    return [...ledger.records({ seqs: seqs.slice(0, this.limit) })];
  }

  private sift(records: Iterable<LedgerRecord>): number[] {
    const seqs: number[] = [];
    for (const record of records) if (!this.isLeftOut(record) && seqs.push(record.seq) === this.limit) break;
    return seqs;
  }
}
