import type { Clock } from '../common/clock.js';
import type { Content } from '../common/content.js';
import type { Mark } from '../knowledge/facts.js';
import type { Session } from '../sessions/session.js';
import type { Files } from './files.js';

/** Looking for files that nobody remembers takes a pass over all of them. */
const ENDS_PER_PASS = 64;

export type LiveMark = Omit<Mark, 'session'> & { readonly session: Session };

/** Which live session has changed which path, until that is committed or released. The knowledge has it by name. */
export class UnfinishedWork {
  private ends = 0;

  constructor(
    private readonly files: Files,
    private readonly clock: Clock,
    /** A guest's terminal may have closed unnoticed, so this looks. */
    private readonly findLive: (name: string) => Session | undefined,
  ) {}

  of(path: string, asking?: Session): LiveMark[] {
    return this.files.find(path).work.flatMap((mark) => {
      const session = mark.session === asking?.name ? asking : this.findLive(mark.session);
      return session ? [{ ...mark, session }] : [];
    });
  }

  has(path: string): boolean {
    return this.files.find(path).work.length > 0;
  }

  get exists(): boolean {
    return this.files.knowledge.workers().length > 0;
  }

  pathsOf(session: Session): ReadonlySet<string> {
    return session.live ? this.files.knowledge.workOf(session.name) : new Set();
  }

  sessions(): Session[] {
    return this.files.knowledge.workers().flatMap((name) => this.findLive(name) ?? []);
  }

  /** For a change that makes no version: of a mode, or of a symbolic link. */
  touched(session: Session, path: string, before: Content | undefined, after: Content | undefined): void {
    if (!session.live) return;
    session.lastWriteAt = this.clock.now();
    this.files.learn({ is: 'touched', path, session: session.name, time: session.lastWriteAt, before, after });
  }

  release(session: string, paths: readonly string[]): void {
    this.files.learnOfMany(paths, (some) => ({ is: 'released', paths: some, session }));
  }

  /** All work in the path becomes the heir's. */
  handOver(path: string, heir: Session): void {
    for (const { session } of this.files.find(path).work) {
      if (session !== heir.name)
        this.files.learn({ is: 'released', paths: [path], session, heir: heir.live ? heir.name : undefined });
    }
  }

  /** The last commit has the session's work in the path, or without one, the path as it is. */
  committed(path: string, session?: string): void {
    this.files.learn({ is: 'committed', paths: [path], session });
  }

  /** Returns a function that puts the path's marks back as they are now. */
  snapshot(path: string): () => void {
    const marks = this.files.find(path).work;
    return () => {
      const work = marks.filter(({ session }) => this.findLive(session));
      if (work.length > 0 || this.has(path)) this.files.learn({ is: 'reinstated', path, work });
    };
  }

  /** An ended session holds nothing. One that is `gone` is not remembered either. */
  sessionEnded(session: string, gone = false): void {
    const { files } = this;
    this.release(session, [...files.knowledge.workOf(session)]);
    if (!files.knowledge.session(session)) return;
    files.learn({ is: 'ended', session, gone });
    if (++this.ends % ENDS_PER_PASS === 0)
      files.learnOfMany(files.knowledge.abandoned(), (paths) => ({ is: 'forgot', paths }));
  }
}
