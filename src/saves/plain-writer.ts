import type { LedgerRecord, Operation } from '../ledger/record.js';
import type { SaveContext } from './context.js';
import type { HandleWriter, OpenFile, WriteRequest } from './tree-file.js';

/** Writes straight through: to a free path, which is only recorded, and inside a git folder, which is not even that. */
export class PlainWriter implements HandleWriter {
  readonly wantsFlush = false;
  private record: LedgerRecord | undefined;
  private behind = false;

  constructor(
    private readonly handle: OpenFile,
    private readonly context?: SaveContext,
  ) {}

  get records(): boolean {
    return this.context !== undefined;
  }

  write({ data, offset, appends }: WriteRequest): number {
    if (appends) this.handle.append(data);
    const written = appends ? data.length : this.handle.writeAt(data, offset);
    this.changed(appends ? 'append' : 'write', written);
    return written;
  }

  truncate(size: number): Promise<void> | undefined {
    const done = this.handle.truncate(size);
    this.changed('write', 0);
    return done;
  }

  alter(change: () => void): void {
    change();
    this.changed('write', 0);
  }

  flush(): undefined {}

  close(): undefined {
    this.journalProgress();
  }

  journalProgress(): void {
    if (this.behind && this.record) this.context?.recorder.write(this.record);
    this.behind = false;
  }

  changed(op: Operation, bytes: number): void {
    const { context, handle } = this;
    const path = context && handle.file.path;
    if (!context || path === undefined) return;
    const continues = this.record?.op === op && this.record.path === path;
    if (!continues) this.journalProgress();
    const record = continues && this.record ? this.record : context.recorder.draft(handle.actor, op, path);
    record.bytes += bytes;
    record.end = context.clock.now();
    this.record = record;
    this.behind = true;
    context.files.forget(path);
    if (!continues || op === 'append') this.journalProgress();
  }
}
