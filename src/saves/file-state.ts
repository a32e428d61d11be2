import type { CallingProcess } from '../sessions/callers.js';
import type { DeferredAppends } from './deferred-appends.js';
import type { Gap } from './gaps.js';
import type { Line } from './queue.js';
import type { Save } from './save.js';
import { NOBODY, withSession } from './session-lists.js';

/** A session that polls a file has read very many versions. The oldest and the newest ones are remembered. */
const MAX_SIGHTINGS = 24;
const MAX_RECENT_READS = 16;
const MAX_BLIND_APPEND_BYTES = 64 * 1024;

/** One content of a file. `tick` orders it among all changes; it is 0 for what was there before the mount. */
export interface Version {
  readonly blob: number;
  size: number;
  mode: number;
  readonly tick: number;
}

/** A version that a session has read or submitted, and so may make its next save from. */
export interface Sighting {
  readonly version: Version;
  /** How far appends had taken the file while the session still had it open. */
  reach: number;
  /** Another session rewrote the file while it was still open, so what was read may be newer. */
  overtaken?: boolean;
}

/** What one session knows of one file. */
export class View {
  /** Oldest first. */
  sightings: Sighting[] = [];
  recentReads: { sighting: Sighting; process: CallingProcess; time: number }[] | undefined;
  /** What it has appended to versions that it had not seen. Its next save may hold these lines, without those between. */
  blindAppends: { bytes: number; pieces: { tick: number; text: string }[] } | undefined;
  hasRead = false;
  savedAt = 0;
  /** Its last save was refused, so its next read replaces all that it knew. */
  refused = false;
  /** The session whose unfinished save it last read. That was no version, so nothing can be judged against it. */
  tornBy: string | undefined;
  /** It let a turn lapse, and takes no other until it tries to save. */
  lapsed = false;

  constructor(readonly session: string) {}

  see(version: Version): Sighting {
    const last = this.sightings.at(-1);
    if (last?.version === version) return last;
    const sighting = { version, reach: version.size };
    if (this.sightings.length >= MAX_SIGHTINGS) this.sightings.splice(MAX_SIGHTINGS / 4, 1);
    this.sightings = [...this.sightings, sighting];
    return sighting;
  }

  read(version: Version, process: CallingProcess): void {
    if (this.refused) [this.sightings, this.recentReads, this.refused] = [[], undefined, false];
    if (this.blindAppends && this.blindAppends.bytes > MAX_BLIND_APPEND_BYTES) this.blindAppends = undefined;
    this.hasRead = true;
    this.tornBy = undefined;
    const read = { sighting: this.see(version), process, time: process.lastSeen };
    this.recentReads = [...(this.recentReads?.slice(1 - MAX_RECENT_READS) ?? []), read];
  }

  /** Its own append turned `previous` into `version`. One that `continues` a run leaves no trace of the step before. */
  appended(previous: Version | undefined, version: Version, data: Buffer, continues: boolean): void {
    if (this.sightings.at(-1)?.version === previous) {
      if (continues && this.sightings.length > 1) this.sightings = this.sightings.slice(0, -1);
      this.see(version);
      return;
    }
    this.blindAppends ??= { bytes: 0, pieces: [] };
    this.blindAppends.bytes += data.length;
    if (this.blindAppends.bytes > MAX_BLIND_APPEND_BYTES) return;
    this.blindAppends.pieces.push({ tick: version.tick, text: data.toString('latin1') });
  }

  submit(version: Version, time: number): void {
    this.blindAppends = undefined;
    this.sightings = [{ version, reach: version.size }];
    this.recentReads = undefined;
    this.refused = false;
    this.tornBy = undefined;
    this.savedAt = time;
  }
}

/** The history of one path, as far as judging the next save needs it. Most files only ever have a version and readers. */
export class FileState {
  /** The sessions that have read the current version. They get a `View` only once it is replaced. */
  private readers = NOBODY;
  /** Those whose read is in the ledger but showed nobody anything, such as git's. */
  private glancers = NOBODY;
  private views: View[] | undefined;
  /** The last change, and the last one before it that someone else made. */
  private changes: { author: string; tick: number; otherAuthor: string; otherTick: number } | undefined;
  /** How many bytes of the current blob are in the state folder; -1 if it is not there. */
  kept = -1;
  copying: Promise<void> | undefined;
  /** Whether a save has been merged or refused here. From then on, readers take turns. */
  collided = false;
  /** When its size last changed in a way that the kernel may get wrong: by an append, a merge, a refusal, or through a replaced node. */
  resizedAt: number | undefined;
  /** The process that wrote the current version, and when. */
  writer: { process: CallingProcess; time: number } | undefined;
  save: Save | undefined;
  /** Set while the daemon itself works on the content. Anything may wait for that. */
  settling: Promise<void> | undefined;
  gap: Gap | undefined;
  deferred: DeferredAppends | undefined;
  line: Line | undefined;

  /** `current` is `undefined` while there is no file. */
  constructor(
    public path: string,
    public current: Version | undefined,
  ) {}

  get lastAuthor(): string | undefined {
    return this.changes?.author;
  }

  /** Whether anyone has looked at the current version. */
  get seen(): boolean {
    return this.readers.length + this.glancers.length > 0;
  }

  get isForgettable(): boolean {
    return !this.current && !this.views?.length && !this.save && !this.gap && !this.line && !this.settling;
  }

  /** The last change by anyone but this session. */
  foreignChange(session: string): { author: string; tick: number } {
    if (!this.changes) return { author: '', tick: 0 };
    const { author, tick, otherAuthor, otherTick } = this.changes;
    return author === session ? { author: otherAuthor, tick: otherTick } : { author, tick };
  }

  findView(session: string): View | undefined {
    const view = this.views?.find((candidate) => candidate.session === session);
    return view ?? (this.readers.includes(session) ? this.viewOf(session) : undefined);
  }

  viewOf(session: string): View {
    const known = this.views?.find((view) => view.session === session);
    if (known) return known;
    const view = new View(session);
    if (this.current && this.readers.includes(session)) {
      view.hasRead = true;
      view.see(this.current);
    }
    this.views = [...(this.views ?? []), view];
    return view;
  }

  hasLapsed(session: string): boolean {
    return this.views?.some((view) => view.lapsed && view.session === session) ?? false;
  }

  dropViews(isDropped: (session: string) => boolean): void {
    this.views = this.views?.filter((view) => !isDropped(view.session));
  }

  forgetSessions(isDropped: (session: string) => boolean): void {
    if (this.views) this.dropViews(isDropped);
    if (this.readers.some(isDropped)) this.readers = this.readers.filter((session) => !isDropped(session));
    if (this.glancers.some(isDropped)) this.glancers = this.glancers.filter((session) => !isDropped(session));
  }

  /** Returns whether this is the session's first read of the current version. */
  noteRead(session: string, process: CallingProcess | undefined): boolean {
    const isReader = this.readers.includes(session);
    const first = !isReader && !this.glancers.includes(session);
    if (process && this.current) {
      this.views?.find((view) => view.session === session)?.read(this.current, process);
      if (!isReader) this.readers = withSession(this.readers, session);
    } else if (first) this.glancers = withSession(this.glancers, session);
    return first;
  }

  replace(author: string, version: Version | undefined, tick: number): void {
    for (const reader of this.readers) this.viewOf(reader);
    const other = this.foreignChange(author);
    this.changes = { author, tick, otherAuthor: other.author, otherTick: other.tick };
    if (version?.blob !== this.current?.blob) this.kept = -1;
    this.current = version;
    this.readers = this.glancers = NOBODY;
    this.writer = undefined;
  }
}
