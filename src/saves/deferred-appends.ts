import type { Content, LedgerRecord } from '../ledger/record.js';
import { S_IFREG } from '../linux/stat.js';
import type { Actor } from '../sessions/callers.js';
import type { SaveContext } from './context.js';
import type { FileState } from './file-state.js';
import type { OpenFile } from './tree-file.js';

/**
 * Appends that came during another session's save. A write cannot wait for another process,
 * so they are acknowledged from the state folder and applied when the save is over.
 */
export class DeferredAppends {
  /** All of them so far. */
  private content: Content;
  private readonly runs: { actor: Actor; record: LedgerRecord }[] = [];
  /** Stands for them among what a new daemon has to recover. It never enters the ledger. */
  private readonly ticket: LedgerRecord;

  constructor(
    private readonly context: SaveContext,
    private readonly state: FileState,
    first: Actor,
  ) {
    this.content = context.store.contentOf({ blob: context.store.newBlob(), size: 0, mode: S_IFREG | 0o644 });
    this.ticket = context.recorder.draft(first, 'append', state.path);
    this.journal();
  }

  /** Says how to recover should the daemon die now. `before` is the content that they are being added to. */
  journal(before?: Content): void {
    const record = { ...this.ticket, path: this.state.path, before };
    this.context.recorder.note({ opened: { record, deferred: this.content.blob } });
  }

  add(actor: Actor, data: Buffer): void {
    const { store, recorder } = this.context;
    try {
      store.write(this.content, data, this.content.size);
    } catch (error) {
      throw recorder.stateFailure(actor, this.state.path, `an append cannot be put aside during a save (${error})`);
    }
    this.content = { ...this.content, size: this.content.size + data.length };
    let run = this.runs.at(-1);
    if (run?.actor !== actor) {
      run = { actor, record: recorder.draft(actor, 'append', this.state.path) };
      this.runs.push(run);
    }
    run.record.bytes += data.length;
    run.record.submitted = this.content;
    recorder.write(run.record);
  }

  /** Appends them through a handle on the file that now has the path. */
  apply(handle: OpenFile): void {
    const { store, recorder, files, work } = this.context;
    const { state } = this;
    const bytes = store.read(this.content);
    this.journal(store.contentOf(state.current));
    let offset = 0;
    for (const { actor, record } of this.runs) {
      const previous = state.current;
      const before = store.contentOf(previous);
      const start = this.context.clock.now();
      const data = bytes.subarray(offset, offset + record.bytes);
      handle.append(data);
      state.resizedAt = start;
      offset += record.bytes;
      const version = files.replace(state, actor.session.name, handle.file, state.current?.blob);
      const after = store.contentOf(version);
      recorder.write(asApplied(record, { path: state.path, start, before, after }));
      work.note(actor.session, state.path, { before, after, tick: version.tick });
      state.findView(actor.session.name)?.appended(previous, version, data, false);
    }
    recorder.note({ closed: this.ticket.seq });
    handle.changedBehindKernel();
  }

  /** There is no file to append them to. */
  abandon(reason: string): void {
    const { path } = this.state;
    this.context.recorder.note({ closed: this.ticket.seq });
    for (const name of new Set(this.runs.map(({ actor }) => actor.session.name))) {
      const next = '`writefence history` lists the appended bytes';
      this.context.recorder.tell(name, {
        kind: 'alert',
        path,
        reason: `your appends are not in the file: ${reason}`,
        next,
      });
    }
  }
}

/** The record of appends that waited, now that they are in the file. */
export function asApplied(
  waiting: LedgerRecord,
  applied: Pick<LedgerRecord, 'path' | 'start' | 'before' | 'after'>,
): LedgerRecord {
  const waited = Math.round((applied.start - waiting.start) * 1e6) / 1e6;
  return { ...waiting, ...applied, end: applied.start, waited, submitted: undefined };
}

export function deferAppend(context: SaveContext, state: FileState, actor: Actor, data: Buffer): void {
  state.deferred ??= new DeferredAppends(context, state, actor);
  state.deferred.add(actor, data);
}

export function abandonDeferred(state: FileState, reason: string): void {
  state.deferred?.abandon(reason);
  state.deferred = undefined;
}

/** Applies what has been deferred for the path, if anything. */
export function applyDeferred(state: FileState, handle: OpenFile): void {
  const { deferred } = state;
  state.deferred = undefined;
  try {
    deferred?.apply(handle);
  } catch (error) {
    deferred?.abandon(`they could not be written (${error})`);
  }
}
