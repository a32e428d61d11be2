import type { Content } from '../common/content.js';
import type { LedgerRecord, Operation, UnguardedZone } from '../ledger/record.js';
import { keepOld } from './keeping.js';
import type { InFlight } from './save.js';
import type { HandleWriter, OpenFile, WriteRequest } from './tree-file.js';
import { hasContents, zoneOnRecord } from './unguarded.js';

/** How much of a file's content a change destroys. */
type Loss = 'nothing' | 'some' | 'all';

/** What a change found, and how that goes on record. */
interface Found {
  readonly loss: Loss;
  readonly before?: Content | undefined;
  readonly zone?: UnguardedZone | undefined;
}

const NOTHING_FOUND: Found = { loss: 'nothing' };

/** Writes straight through: to a free path, which is recorded, and inside a git folder, where git's own writes are not. */
export class PlainWriter implements HandleWriter {
  readonly wantsFlush = false;
  private record: LedgerRecord | undefined;
  private behind = false;
  /** Whether what the file held before this handle has been seen to. */
  private hasKept = false;

  constructor(
    private readonly handle: OpenFile,
    private readonly context?: InFlight,
    private readonly unguarded?: UnguardedZone,
  ) {}

  get records(): boolean {
    return this.context !== undefined;
  }

  created(op: Operation): void {
    this.hasKept = true;
    this.changed(op, 0, { loss: 'all', zone: zoneOnRecord(this.unguarded) });
  }

  write({ data, offset, appends }: WriteRequest): number {
    const found = this.prepare(appends || offset >= this.handle.file.size ? 'nothing' : 'some');
    if (appends) this.handle.append(data);
    const written = appends ? data.length : this.handle.writeAt(data, offset);
    this.changed(appends ? 'append' : 'write', written, found);
    return written;
  }

  truncate(size: number): Promise<void> | undefined {
    const found = this.prepare(size === 0 ? 'all' : size < this.handle.file.size ? 'some' : 'nothing');
    return (
      this.handle.truncate(size)?.then(() => this.changed('write', 0, found)) ?? void this.changed('write', 0, found)
    );
  }

  alter(change: () => void): void {
    const found = this.prepare('some');
    change();
    this.changed('write', 0, found);
  }

  flush(): undefined {}

  close(): undefined {
    this.journalProgress();
  }

  journalProgress(): void {
    if (this.behind && this.record) this.context?.recorder.write(this.record);
    this.behind = false;
  }

  /** Throws `Wait` while the old content is being kept. */
  private prepare(loss: Loss): Found {
    const { context, handle, unguarded } = this;
    const { actor, file } = handle;
    const { path } = file;
    if (!context || !unguarded || path === undefined) return NOTHING_FOUND;
    const entry = { path, file, unguarded };
    const zone = context.unguarded.zoneOfLoss(actor, entry);
    if (!hasContents(unguarded)) return { loss: 'nothing', zone };
    const before = context.unguarded.contentOf(entry);
    if (loss === 'nothing') return { loss, before, zone };
    context.store.awaitPacked(before);
    const keeps = loss === 'all' || context.store.isModest(before.size);
    if (!this.hasKept && keeps && context.unguarded.isWorthKeeping(actor, entry))
      keepOld(context, actor, path, before, handle.fd);
    if (!this.hasKept) context.unguarded.tellOfLoss(actor, entry, 'replaced');
    this.hasKept = true;
    return { loss, before, zone };
  }

  private changed(op: Operation, bytes: number, { loss, before, zone }: Found): void {
    const { context, handle, unguarded } = this;
    const { actor, file } = handle;
    const path = context && file.path;
    if (!context || path === undefined) return;
    const continues = this.record?.op === op && this.record.path === path;
    if (!continues) this.journalProgress();
    const record = continues && this.record ? this.record : context.recorder.draft(actor, op, path);
    if (!continues) [record.before, record.zone] = [before, zone];
    record.bytes += bytes;
    record.end = context.clock.now();
    if (unguarded && loss === 'all') context.unguarded.built(actor, { path, file, unguarded });
    if (hasContents(unguarded))
      record.after = context.unguarded.changed(file, loss === 'some' ? context.store.newBlob() : undefined);
    this.record = record;
    this.behind = true;
    context.files.forget(path);
    if (!continues || op === 'append') this.journalProgress();
  }
}
