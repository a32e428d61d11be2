import { Grace } from '../common/grace.js';
import type { Content, LedgerRecord } from '../ledger/record.js';
import type { SaveContext } from './context.js';
import type { OpenFile } from './tree-file.js';

/** If RELEASE has not followed a close by then, the writer still has the file open. */
const RELEASE_SECONDS = 0.015;
const graces = new WeakMap<SaveContext, Grace<SaveJournal>>();

/** Keeps the journal right about one save: whether a new daemon should put the old content back. */
export class SaveJournal {
  /** Set while the journal shows it finished, on the word of a close. */
  seemsClosed = false;
  /** What is kept only so that a new daemon can finish its merge. */
  private forMerge: readonly Content[] | undefined;

  constructor(
    private readonly context: SaveContext,
    private readonly record: LedgerRecord,
  ) {}

  private get unconfirmed(): Grace<SaveJournal> {
    const { context } = this;
    if (!graces.has(context))
      graces.set(context, new Grace(context.clock, RELEASE_SECONDS, (journal) => journal.open()));
    return graces.get(context) as Grace<SaveJournal>;
  }

  /** It is under way. Writing its record says the opposite. */
  open(): void {
    this.stop();
    this.context.recorder.note({ opened: { record: this.record } });
  }

  /** Its record has been written on the word of a close, which RELEASE has yet to confirm. */
  awaitRelease(): void {
    this.seemsClosed = true;
    this.unconfirmed.begin(this);
  }

  /** The same for one that RELEASE would turn into `merged`. If that cannot be kept, it stays under way. */
  awaitMerge({ fd, file }: OpenFile, merged: Buffer): void {
    const { store, recorder } = this.context;
    const newContent = (size: number): Content => store.contentOf({ blob: store.newBlob(), size, mode: file.mode });
    const [submitted, after] = [newContent(file.size), newContent(merged.length)];
    this.forMerge = [submitted, after];
    try {
      store.copyIn(submitted, fd);
      store.write(after, merged);
    } catch {
      return void this.stop();
    }
    recorder.note({ opened: { record: { ...this.record, outcome: 'merged', submitted, after } } });
    this.awaitRelease();
  }

  /** RELEASE has come, so the word of its close stands however long the rest takes. */
  released(): void {
    this.unconfirmed.cancel(this);
  }

  stop(): void {
    if (this.seemsClosed) this.unconfirmed.cancel(this);
    this.seemsClosed = false;
    if (this.forMerge) for (const content of this.forMerge) this.context.store.discard(content);
    this.forMerge = undefined;
  }
}
