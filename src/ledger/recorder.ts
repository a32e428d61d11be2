import type { Clock } from '../common/clock.js';
import type { Notice } from '../control/protocol.js';
import { Errno, SystemError } from '../linux/libc.js';
import type { Settings } from '../policy/settings.js';
import type { Denial } from '../policy/write-rights.js';
import type { Actor } from '../sessions/actor.js';
import { type NoticeDraft, Notices } from '../sessions/notices.js';
import type { Session } from '../sessions/session.js';
import type { LineRange } from '../text/line-range.js';
import type { Journal } from './journal.js';
import type { ClosedSave, JournalEntry, LedgerRecord, OpenSave, Operation } from './record.js';

/** After this long, a file with a scratch name is a file like any other. */
const SCRATCH_SECONDS = 60;
const MAX_SCRATCH_RECORDS = 1000;
/** So many entries fit into the room that the journal keeps free. */
const MAX_RIDING = 64;

export interface Refusal extends Denial {
  readonly errno: number;
  readonly lines?: readonly LineRange[] | undefined;
}

/** A refusal, on its way to the kernel. It has been recorded and explained. */
export class Refused extends SystemError {}

/** Writes the ledger's records, and tells sessions why they were refused. */
export class Recorder {
  /** Why changes are being refused for lack of a record, while they are. */
  problem: string | undefined;
  /** Set when the daemon is about to end, and could neither finish a change nor take it back. */
  closed = false;
  /** Hears of every refusal before its caller does. */
  onRefusal: (actor: Actor, op?: Operation) => void = () => {};
  /** Hears of each refused path that a grant would open. */
  onGrantable: (session: Session, path: string) => void = () => {};
  /** The records of files that may turn out to be the scratch files of a save. */
  private readonly scratch = new Map<string, { session: Session; born: number; seqs: Set<number> }>();

  readonly notices: Notices;
  /** Entries that wait for the next write. On a full disk they wait for room, and no change is admitted. */
  private held: JournalEntry[] = [];
  private isFlushDue = false;

  constructor(
    private readonly journal: Journal,
    private lastSeq: number,
    private readonly settings: Settings,
    private readonly stateDir: string,
    private readonly clock: Clock,
  ) {
    this.notices = new Notices(clock, (entry) => {
      this.hold(entry);
      this.flush();
    });
  }

  nextSeq(): number {
    return ++this.lastSeq;
  }

  /** A record that starts and ends now, to be filled in and written. */
  draft(actor: Actor, op: Operation, path: string): LedgerRecord {
    const time = this.clock.now();
    const { waited } = actor;
    actor.waited = undefined;
    return {
      seq: this.nextSeq(),
      session: actor.session.name,
      pid: actor.process.pid,
      process: actor.program,
      op,
      path: path || '.',
      to: undefined,
      start: time,
      end: time,
      bytes: 0,
      outcome: actor.warning === undefined ? 'ok' : 'warned',
      reason: actor.warning,
      waited,
      before: undefined,
      after: undefined,
      submitted: undefined,
      zone: undefined,
    };
  }

  /** Writing a record again replaces it. One that `staysOpen` is taken back, or finished, if the daemon dies first. */
  write(draft: LedgerRecord, staysOpen: boolean | ClosedSave = false): void {
    const record = this.dated(draft);
    if (this.scratch.size > 0 && record.outcome === 'ok') this.noteScratchRecord(record);
    const closed = typeof staysOpen === 'object' ? staysOpen : undefined;
    this.note(staysOpen ? { opened: { record, closed }, recorded: true } : record);
  }

  /** Tells a new daemon what to do, and leaves the ledger as it is. */
  noteOpen(save: OpenSave): void {
    this.note({ opened: { ...save, record: this.dated(save.record) } });
  }

  /** With the times that the machine's clock shows. */
  private dated(record: LedgerRecord): LedgerRecord {
    const skew = this.clock.skew();
    return skew === 0 ? record : { ...record, start: record.start + skew, end: record.end + skew };
  }

  record(actor: Actor, op: Operation, path: string, fields?: Partial<LedgerRecord>): LedgerRecord {
    const record = Object.assign(this.draft(actor, op, path), fields);
    this.write(record);
    return record;
  }

  note(entry: JournalEntry): void {
    const { held } = this;
    if (this.problem !== undefined && !this.journal.hasClaimedRoom) this.hold(entry);
    else if (held.length === 0 || held.length > MAX_RIDING || this.problem !== undefined) {
      this.flush();
      this.journal.write([entry]);
    } else {
      this.journal.write([...held, entry]);
      this.held = [];
    }
  }

  /** The entry is written with the next one, at the next `flush`, or at the latest when this turn ends. */
  hold(entry: JournalEntry): void {
    this.held.push(entry);
    if (this.isFlushDue) return;
    this.isFlushDue = true;
    queueMicrotask(() => {
      this.isFlushDue = false;
      this.flush();
    });
  }

  flush(): void {
    try {
      while (this.held.length > 0 && this.hasRoom()) {
        this.journal.write(this.held.slice(0, MAX_RIDING));
        this.held = this.held.slice(MAX_RIDING);
      }
    } catch (error) {
      this.noteProblem(error);
    }
  }

  /** Whether a record can be written. Reads go on without one, and changes must not. */
  hasRoom(): boolean {
    try {
      this.journal.makeRoom();
      this.problem = undefined;
      return true;
    } catch (error) {
      this.noteProblem(error);
      return false;
    }
  }

  private noteProblem(error: unknown): void {
    this.problem = `the ledger cannot be written in ${this.stateDir} (${error}), so every change but a deletion is refused`;
  }

  /** A folder's rename lists all its members in one record, which may be of any length. */
  requireRoomToList(actor: Actor, path: string, members: readonly string[]): void {
    try {
      this.journal.makeRoom(Buffer.byteLength(JSON.stringify(members)));
    } catch (error) {
      throw this.stateFailure(actor, path, `the ledger has no room for a rename of ${members.length} files (${error})`);
    }
  }

  /** A change that `freesSpace` goes ahead without. Its record waits for the room that it makes. */
  requireRoom(actor: Actor, path: string, freesSpace = false): void {
    if (this.closed) throw new Refused(Errno.ENOTCONN);
    if (!this.hasRoom() && !freesSpace) throw this.stateFailure(actor, path, this.problem as string);
  }

  /** The error for a change that is not made because the state folder cannot take its record or the old content. */
  stateFailure(actor: Actor, path: string, reason: string): Refused {
    const next = `free some space on the disk of ${this.stateDir}: delete something there, or run \`writefence gc\``;
    return this.refusal(actor, path, { errno: Errno.ENOSPC, reason, next });
  }

  /** The error for a change that even warn mode must not make. */
  refusal(actor: Actor, path: string, { errno, reason, next }: Refusal): Refused {
    this.tell(actor.session.name, { kind: 'refused', path, reason, next });
    this.onRefusal(actor);
    return new Refused(errno);
  }

  get enforces(): boolean {
    return this.settings.mode === 'enforce';
  }

  /** Throws `Refused`. In warn mode it returns, and what the actor goes on to do is recorded as `warned`. */
  refuse(actor: Actor, op: Operation, path: string, refusal: Refusal, fields?: Partial<LedgerRecord>): void {
    this.explain(actor, fields?.to ?? path, refusal);
    if (!this.enforces) {
      actor.warning = refusal.reason;
      return;
    }
    if (this.hasRoom()) this.record(actor, op, path, { ...fields, outcome: 'refused', reason: refusal.reason });
    for (const wanted of refusal.grantable ?? []) this.onGrantable(actor.session, wanted);
    this.onRefusal(actor, op);
    throw new Refused(refusal.errno);
  }

  explain(actor: Actor, path: string, { reason, next, other, lines }: Refusal): void {
    this.tell(actor.session.name, { kind: this.enforces ? 'refused' : 'warned', path, reason, next, other, lines });
  }

  tell(session: string, notice: NoticeDraft): Notice {
    return this.notices.tell(session, notice);
  }

  /** The file was just made under a scratch name. It is recorded like any other, but its records can be taken back. */
  beginScratch({ session }: Actor, path: string): void {
    const time = this.clock.now();
    for (const [old, { born }] of this.scratch) {
      if (time - born < SCRATCH_SECONDS) break;
      this.scratch.delete(old);
    }
    this.scratch.delete(path);
    this.scratch.set(path, { session, born: time, seqs: new Set() });
  }

  /** The files of other sessions that may yet turn out to be scratch files. */
  scratchOfOthers(own: Session): string[] {
    const since = this.clock.now() - SCRATCH_SECONDS;
    return [...this.scratch].flatMap(([path, { session, born }]) => (session !== own && born > since ? [path] : []));
  }

  /** The file is to stay in the ledger after all. */
  keepScratch(path: string): void {
    this.scratch.delete(path);
  }

  /** Takes back the records of the actor's own scratch file, which is gone. Says whether the path was one. */
  endScratch({ session }: Actor, path: string): boolean {
    const scratch = this.scratch.get(path);
    if (!scratch) return false;
    this.scratch.delete(path);
    if (scratch.session !== session || this.clock.now() - scratch.born >= SCRATCH_SECONDS) return false;
    for (const seq of scratch.seqs) this.hold({ drop: seq });
    return true;
  }

  private noteScratchRecord({ path, seq, session, op }: LedgerRecord): void {
    const scratch = this.scratch.get(path);
    if (!scratch) return;
    const holdsOthersWork = op !== 'read' && session !== scratch.session.name;
    if (holdsOthersWork || scratch.seqs.add(seq).size > MAX_SCRATCH_RECORDS) this.scratch.delete(path);
  }
}
