import { Grace } from '../common/grace.js';
import type { LedgerRecord } from '../ledger/record.js';
import type { Recorder } from '../ledger/recorder.js';

/** If RELEASE has not followed a close by then, the writer still has the file open. */
const RELEASE_MS = 15;
const unconfirmed = new Grace<SaveJournal>(RELEASE_MS, (journal) => journal.open());

/** Keeps the journal right about one save: whether a new daemon should put the old content back. */
export class SaveJournal {
  /** Set while the journal shows it finished, on the word of a close. */
  seemsClosed = false;

  constructor(
    private readonly recorder: Recorder,
    private readonly record: LedgerRecord,
  ) {}

  /** It is under way. Writing its record says the opposite. */
  open(): void {
    this.stop();
    this.recorder.note({ opened: { record: this.record } });
  }

  /** Its record has been written on the word of a close, which RELEASE has yet to confirm. */
  awaitRelease(): void {
    this.seemsClosed = true;
    unconfirmed.begin(this);
  }

  stop(): void {
    if (this.seemsClosed) unconfirmed.cancel(this);
    this.seemsClosed = false;
  }
}
