import type { Content } from '../common/content.js';
import type { LedgerRecord } from '../ledger/record.js';
import { S_IFREG } from '../linux/stat.js';
import type { Actor } from '../sessions/actor.js';
import type { SaveContext } from './context.js';
import { PathTable } from './path-table.js';
import type { OpenFile } from './tree-file.js';

interface Waiting {
  path: string;
  /** All of them so far. */
  content: Content;
  readonly runs: { actor: Actor; record: LedgerRecord }[];
  /** Stands for them among what a new daemon has to recover. It never enters the ledger. */
  readonly ticket: LedgerRecord;
}

/**
 * Appends that came during another session's save. A write cannot wait for another process,
 * so they are acknowledged from the state folder and applied when the save is over.
 */
export class DeferredAppends {
  readonly byPath = new PathTable<Waiting>();

  constructor(private readonly context: SaveContext) {}

  add(path: string, actor: Actor, data: Buffer): void {
    const { store, recorder } = this.context;
    const waiting = this.byPath.get(path) ?? this.begin(path, actor);
    try {
      store.write(waiting.content, data, waiting.content.size);
    } catch (error) {
      throw recorder.stateFailure(actor, path, `an append cannot be put aside during a save (${error})`);
    }
    waiting.content = { ...waiting.content, size: waiting.content.size + data.length };
    let run = waiting.runs.at(-1);
    if (run?.actor !== actor) {
      run = { actor, record: recorder.draft(actor, 'append', path) };
      waiting.runs.push(run);
    }
    run.record.bytes += data.length;
    run.record.submitted = waiting.content;
    recorder.write(run.record);
  }

  /** Appends what waits for the path, if anything. Without a `handle` on its file, the actor opens one. */
  apply(path: string, actor: Actor, handle?: OpenFile): void {
    const waiting = this.byPath.size > 0 ? this.byPath.get(path) : undefined;
    if (!waiting) return;
    try {
      if (handle) this.append(waiting, handle);
      else this.context.tree.appending(path, actor, (lent) => this.append(waiting, lent));
      this.byPath.delete(path);
    } catch (error) {
      this.abandon(path, `they could not be written (${error})`);
    }
  }

  /** There is no file to append them to. */
  abandon(path: string, why: string): void {
    const { recorder } = this.context;
    const waiting = this.byPath.get(path);
    if (!waiting) return;
    this.byPath.delete(path);
    recorder.note({ closed: waiting.ticket.seq });
    const [reason, next] = [
      `your appends are not in the file: ${why}`,
      '`writefence history` lists the appended bytes',
    ];
    for (const name of new Set(waiting.runs.map(({ actor }) => actor.session.name)))
      recorder.tell(name, { kind: 'alert', path, reason, next });
  }

  moveFolder(from: string, to: string): void {
    for (const waiting of this.byPath.moveFolder(from, to)) this.journal(waiting);
  }

  private begin(path: string, first: Actor): Waiting {
    const { store, recorder } = this.context;
    const content = store.newContent({ size: 0, mode: S_IFREG | 0o644 });
    const waiting = { path, content, runs: [], ticket: recorder.draft(first, 'append', path) };
    this.journal(waiting);
    this.byPath.set(path, waiting);
    return waiting;
  }

  /** Says how to recover should the daemon die now. `before` is the content that they are being added to. */
  private journal({ ticket, path, content }: Waiting, before?: Content): void {
    this.context.recorder.noteOpen({ record: { ...ticket, path, before }, deferred: content.blob });
  }

  private append(waiting: Waiting, handle: OpenFile): void {
    const { store, recorder, files, clock } = this.context;
    const { path } = waiting;
    const { file } = handle;
    const bytes = store.read(waiting.content);
    this.journal(waiting, files.at(path, file).current.content);
    let offset = 0;
    for (const { actor, record } of waiting.runs) {
      const before = files.find(path).current.content;
      const start = clock.now();
      handle.append(bytes.subarray(offset, offset + record.bytes));
      offset += record.bytes;
      const after = store.extended(before, file);
      files.learnAhead(files.change(actor.session, path, after, { stamp: file.stamp, work: 'guarded' }));
      recorder.write(asApplied(record, { path, start, end: clock.now(), before, after }));
    }
    recorder.note({ closed: waiting.ticket.seq });
    handle.changedBehindKernel();
  }
}

/** The record of appends that waited, now that they are in the file. */
export function asApplied(
  waiting: LedgerRecord,
  applied: Pick<LedgerRecord, 'path' | 'start' | 'end' | 'before' | 'after'>,
): LedgerRecord {
  const waited = Math.round((applied.start - waiting.start) * 1e6) / 1e6;
  return { ...waiting, ...applied, waited, submitted: undefined };
}
