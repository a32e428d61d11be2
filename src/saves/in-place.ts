import { type Content, hasSameBytes } from '../common/content.js';
import type { LedgerRecord } from '../ledger/record.js';
import type { SaveContext } from './context.js';
import type { OpenFile } from './tree-file.js';

interface Run {
  readonly record: LedgerRecord;
  /** The version that it has made. */
  tick: number;
  /** Whether the ledger lacks its latest state. */
  behind: boolean;
}

interface Alteration {
  /** It only adds to the end. Otherwise the caller has kept the old content. */
  readonly extends: boolean;
  /** Others must have read it before they replace it. */
  readonly guarded: boolean;
  readonly bytes: number;
}

/** One handle's changes that are no save: appends, and writes in place. Each unbroken run of them is one record. */
export class InPlaceChanges {
  private run: Run | undefined;

  constructor(
    private readonly context: SaveContext,
    private readonly handle: OpenFile,
  ) {}

  /** The handle has created the file, and its first append joins that record. */
  created(path: string): void {
    const { files, recorder, store } = this.context;
    const { actor, file } = this.handle;
    const after = store.newContent(file);
    files.learnAhead(files.change(actor.session, path, after, { stamp: file.stamp, work: 'open' }));
    const record = recorder.record(actor, 'append', path, { after });
    this.run = { record, tick: files.find(path).current.tick, behind: false };
  }

  /** Whether nobody else has read or changed the file since the handle's last change of this kind. */
  continues(path: string, op: 'append' | 'write'): boolean {
    const { run } = this;
    if (run?.record.op !== op || run.record.path !== path) return false;
    const file = this.context.files.find(path);
    return run.tick === file.current.tick && hasSameBytes(run.record.after, file.current.content) && !file.isSeen;
  }

  append(path: string, data: Buffer): void {
    const { handle } = this;
    const continued = this.continues(path, 'append');
    const start = this.context.clock.now();
    handle.append(data);
    this.note(path, 'append', start, continued, { bytes: data.length, extends: true, guarded: true });
    this.journalProgress();
  }

  alter(path: string, how: Alteration, change: () => void): void {
    const { clock, store, recorder } = this.context;
    const continued =
      this.continues(path, 'write') && (how.extends || !store.hasAnyOf(this.run?.record.after as Content));
    const start = clock.now();
    change();
    this.note(path, 'write', start, continued, how);
    if (continued) recorder.flush();
    else this.journalProgress();
  }

  journalProgress(): void {
    const { run, handle } = this;
    if (!run?.behind) return;
    run.behind = false;
    this.context.recorder.write(run.record);
    if (handle.file.path === run.record.path) this.context.files.restamp(run.record.path, handle.file);
  }

  private note(path: string, op: 'append' | 'write', start: number, continued: boolean, how: Alteration): void {
    const { files, recorder, store, clock } = this.context;
    const { actor, file } = this.handle;
    const before = files.find(path).current.content;
    if (!continued && this.run?.behind) recorder.write(this.run.record);
    // A run in place goes on changing its own blob, unless that is shared with the version it began from.
    const ownBlob = continued && this.run?.record.before?.blob !== before?.blob;
    const after = how.extends || ownBlob ? store.extended(before, file) : store.newContent(file);
    // A database writes page after page, and none of that is news.
    if (!continued || !hasSameBytes(before, after))
      files.learnAhead(
        files.change(actor.session, path, after, { stamp: file.stamp, work: how.guarded ? 'guarded' : 'open' }),
      );
    else this.context.quietWork.changed(actor.session.name, path);
    const record =
      continued && this.run ? this.run.record : Object.assign(recorder.draft(actor, op, path), { start, before });
    this.run = { record, tick: files.find(path).current.tick, behind: true };
    record.bytes += how.bytes;
    record.end = clock.now();
    record.after = after;
  }
}
