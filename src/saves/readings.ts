import type { Clock, Timer } from '../common/clock.js';
import type { KnownFile } from '../knowledge/knowledge.js';
import { basesOf, isUpToDate, type View } from '../knowledge/view.js';
import type { ProcessTable } from '../linux/process-table.js';
import type { Actor, CallingProcess, ToolUse } from '../sessions/actor.js';
import type { Session } from '../sessions/session.js';
import type { Files } from './files.js';
import { JUST_BEFORE, LOOP } from './time-limits.js';

/** One process's last read of one file. */
export interface Reading {
  readonly tick: number;
  readonly time: number;
  /** Seconds that it queued. */
  readonly waited: number;
  /** Whether the process had never read the file before. */
  readonly isFirst: boolean;
  /** The first version that it has read since its session last saved the file, if that is an older one. */
  readonly firstTick: number | undefined;
  /** Set where the read has told the session something: when, and what it knew before. */
  readonly news: { readonly time: number; readonly before: View } | undefined;
}

export interface Reader {
  process: CallingProcess;
  readonly firstSeen: number;
  readonly readings: Map<KnownFile, Reading>;
}

// A search reads thousands of files that nobody has changed. No more need be known of such a read.
const FIRST_LOOK: Reading = { tick: 1, time: 0, waited: 0, isFirst: true, firstTick: undefined, news: undefined };
const LATER_LOOK: Reading = { ...FIRST_LOOK, isFirst: false };

/** Notes reads: for the knowledge by session, and by process as evidence of what a save was made from. */
export class Readings {
  private readonly bySession = new Map<string, Map<number, Reader>>();
  private tidying: Timer | undefined;

  constructor(
    private readonly files: Files,
    private readonly processes: ProcessTable,
    private readonly clock: Clock,
  ) {}

  /** The actor reads the current version, and may show it to its session. The fact waits for a record or a flush. */
  note({ session, process, waited = 0 }: Actor, path: string, file: KnownFile): void {
    const { tick, authors } = file.current;
    const view = this.files.viewOf(file, session);
    const isNews = this.show(session, path, file, view);

    const { readings } = this.readerOf(session, process);
    const last = readings.get(file);
    if (tick === 1 && authors.length === 0 && view.tornBy === undefined && !view.refusals) {
      readings.set(file, last ? LATER_LOOK : FIRST_LOOK);
      return;
    }
    const time = this.clock.now();
    const older = last && last.time >= view.savedAt ? (last.firstTick ?? last.tick) : tick;
    // Several reads in a row are one look.
    const continued = last?.tick === tick && time - last.time < JUST_BEFORE ? last : undefined;
    const news = isNews ? { time, before: view } : continued?.news;
    const isFirst = !last || continued?.isFirst === true;
    readings.set(file, { tick, time, waited, isFirst, firstTick: older < tick ? older : undefined, news });
  }

  /** The same for an agent's own process. Only a read that the model has asked for shows anything. */
  noteAnnounced({ session }: Actor, { use, reads }: ToolUse, path: string, file: KnownFile): void {
    const [{ tick }, view] = [file.current, this.files.viewOf(file, session)];
    if (use === 'read') return void this.show(session, path, file, view);
    if (use === 'edit') reads.push({ tick, time: this.clock.now() });
    if (view.read === tick && view.tornBy === undefined && basesOf(view).length > 0) return;
    const glance = use === 'edit' ? 'used' : 'unused';
    this.files.learnAhead({ is: 'read', path, session: session.name, shows: false, glance });
  }

  /** Says whether that is news to the session. */
  private show(session: Session, path: string, file: KnownFile, view: View): boolean {
    const isNews = !isUpToDate(view, file.current.tick);
    const isHooked = session.hosts.length > 0 || session.subAgentId !== undefined;
    const since = isHooked ? Math.max(view.studied, basesOf(view)[0] ?? file.current.tick) : 0;
    if (isHooked && (view.refusals || file.changesByOthers(session.name, since).length > 0)) session.rereads.add(path);
    if (isNews) this.files.learnAhead({ is: 'read', path, session: session.name, shows: true });
    return isNews;
  }

  /** The last read of the file by each of the session's processes. */
  of(session: Session, file: KnownFile): { reader: Reader; reading: Reading }[] {
    return [...(this.bySession.get(session.name)?.values() ?? [])].flatMap((reader) => {
      const reading = reader.readings.get(file);
      return reading ? [{ reader, reading }] : [];
    });
  }

  private readerOf({ name }: Session, process: CallingProcess): Reader {
    const readers = this.bySession.get(name) ?? new Map<number, Reader>();
    const known = readers.get(process.pid);
    if (known) return Object.assign(known, { process });
    const reader = { process, firstSeen: process.firstSeen, readings: new Map() };
    this.bySession.set(name, readers.set(process.pid, reader));
    this.tidying ??= this.clock.after(JUST_BEFORE, () => this.dropEnded());
    return reader;
  }

  /** A read may still have fed a scratch file or a loop when its process has ended, so one that was just active stays. */
  private dropEnded(): void {
    const time = this.clock.now();
    this.tidying = undefined;
    for (const [session, readers] of this.bySession) {
      for (const [pid, { process }] of readers) {
        if (time - process.lastSeen < LOOP) this.tidying ??= this.clock.after(JUST_BEFORE, () => this.dropEnded());
        else if (!this.processes.isRunning(pid)) readers.delete(pid);
      }
      if (readers.size === 0) this.bySession.delete(session);
    }
  }
}
