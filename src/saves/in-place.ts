import type { LedgerRecord } from '../ledger/record.js';
import { O_ACCMODE, O_RDONLY } from '../linux/files.js';
import type { SaveContext } from './context.js';
import type { FileState, Version } from './file-state.js';
import type { OpenFile } from './tree-file.js';

interface Run {
  readonly record: LedgerRecord;
  version: Version;
  /** Whether the ledger lacks its latest state. */
  behind: boolean;
}

/** One handle's changes that are no save: appends, and writes in place. Each unbroken run of them is one record. */
export class InPlaceChanges {
  private run: Run | undefined;

  constructor(
    private readonly context: SaveContext,
    private readonly handle: OpenFile,
  ) {}

  /** The handle has created the file, and its first append joins that record. */
  created(state: FileState): void {
    const { files, recorder, store, work } = this.context;
    const { actor, file } = this.handle;
    const version = files.replace(state, actor.session.name, file);
    const record = recorder.record(actor, 'append', state.path, { after: store.contentOf(version) });
    work.note(actor.session, state.path, { before: undefined, after: record.after });
    this.run = { record, version, behind: false };
  }

  /** Whether nobody else has read or changed the file since the handle's last change of this kind. */
  continues(state: FileState, op: 'append' | 'write'): boolean {
    const { run } = this;
    return run?.record.op === op && run.version === state.current && !state.seen && run.record.path === state.path;
  }

  append(state: FileState, data: Buffer): void {
    const { handle } = this;
    const previous = state.current;
    const continued = this.continues(state, 'append');
    const start = this.context.clock.now();
    handle.append(data);
    state.resizedAt = start;
    const version = this.note(state, 'append', { start, bytes: data.length, continued, extends: true, guarded: true });

    state.findView(handle.actor.session.name)?.appended(previous, version, data, continued);
    // Whoever has the file open may get this append too.
    for (const { actor, flags, version: opened } of handle.file.handles) {
      if ((flags & O_ACCMODE) !== O_RDONLY || opened?.blob !== version.blob) continue;
      const sighting = state.findView(actor.session.name)?.sightings.find((seen) => seen.version === opened);
      if (sighting) sighting.reach = version.size;
    }
    this.journalProgress();
  }

  /** Makes a change in place. Unless it only `extends` the file, the caller has kept the old content. */
  alter(state: FileState, how: { extends: boolean; guarded: boolean; bytes: number }, change: () => void): void {
    const continued = this.continues(state, 'write') && (how.extends || state.kept < 0);
    const start = this.context.clock.now();
    change();
    this.note(state, 'write', { start, continued, ...how });
    if (!continued) this.journalProgress();
  }

  journalProgress(): void {
    if (!this.run?.behind) return;
    this.run.behind = false;
    this.context.recorder.write(this.run.record);
  }

  private note(
    state: FileState,
    op: 'append' | 'write',
    change: { start: number; bytes: number; continued: boolean; extends: boolean; guarded: boolean },
  ): Version {
    const { files, recorder, store, work } = this.context;
    const { actor, file } = this.handle;
    const before = store.contentOf(state.current);
    if (!change.continued) this.journalProgress();
    // A run in place goes on changing its own blob, unless that is shared with the version it began from.
    const ownBlob = change.continued && this.run?.record.before?.blob !== before?.blob;
    const version = files.replace(
      state,
      actor.session.name,
      file,
      change.extends || ownBlob ? state.current?.blob : undefined,
    );
    if (!change.continued || !this.run) {
      const record = Object.assign(recorder.draft(actor, op, state.path), { start: change.start, before });
      this.run = { record, version, behind: true };
    }
    const { record } = this.run;
    Object.assign(this.run, { version, behind: true });
    record.bytes += change.bytes;
    record.end = this.context.clock.now();
    record.after = store.contentOf(version);
    work.note(actor.session, state.path, {
      before,
      after: record.after,
      tick: change.guarded ? version.tick : undefined,
    });
    return version;
  }
}
