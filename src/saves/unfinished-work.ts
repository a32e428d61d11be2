import type { Clock } from '../common/clock.js';
import type { Content } from '../common/content.js';
import type { Ended, Mark } from '../knowledge/facts.js';
import type { Session } from '../sessions/session.js';
import type { Files } from './files.js';

/** Looking for files that nobody remembers takes a pass over all of them. */
const ENDS_PER_PASS = 64;

export type LiveMark = Omit<Mark, 'session'> & { readonly session: Session };

/** Which session has changed which path, until that is committed or released. The knowledge has it by name. */
export class UnfinishedWork {
  private ends = 0;

  constructor(
    private readonly files: Files,
    private readonly clock: Clock,
    /** A guest's terminal may have closed unnoticed, so this looks. */
    private readonly findLive: (name: string) => Session | undefined,
  ) {}

  /** The work of live sessions. */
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

  /** For a change that makes no version: of a mode, of a symbolic link, or of HEAD under the file (`holdsRest`). */
  touched(
    session: Session,
    path: string,
    before: Content | undefined,
    after: Content | undefined,
    holdsRest?: true,
  ): void {
    if (!session.leavesWork) return;
    const time = this.clock.now();
    session.lastWriteAt = time;
    this.files.learn({ is: 'touched', path, session: session.name, time, before, after, holdsRest });
  }

  release(session: string, paths: readonly string[]): void {
    this.files.learnOfMany(paths, (some) => ({ is: 'released', paths: some, session }));
  }

  handOver(path: string, session: string, heir: Session): void {
    this.files.learn({ is: 'released', paths: [path], session, heir: heir.live ? heir.name : undefined });
  }

  /** The last commit has the session's work in the path, or without one, the path as it is. */
  committed(path: string, session?: string): void {
    this.files.learn({ is: 'committed', paths: [path], session });
  }

  /** Returns a function that puts the path's marks back as they are now. */
  snapshot(path: string): () => void {
    const { work } = this.files.find(path);
    return () => {
      if (work.length > 0 || this.has(path)) this.files.learn({ is: 'reinstated', path, work });
    };
  }

  /** Its work stays under its name, unless it has an `heir`. One that is `gone` holds nothing, and is not remembered. */
  sessionEnded(session: string, { gone, heir }: Pick<Ended, 'gone' | 'heir'> = {}): void {
    const { files } = this;
    const paths = [...files.knowledge.workOf(session)];
    if (gone) this.release(session, paths);
    else if (heir)
      files.learnOfMany(paths, (some) => ({ is: 'released', paths: some, session, heir, isInherited: true }));
    if (!files.knowledge.session(session) && !files.knowledge.workOf(session).size) return;
    files.learn({ is: 'ended', session, gone, heir, time: this.clock.now() });
    if (++this.ends % ENDS_PER_PASS === 0)
      files.learnOfMany(files.knowledge.abandoned(), (paths) => ({ is: 'forgot', paths }));
  }
}
