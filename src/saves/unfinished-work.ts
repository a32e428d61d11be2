import type { Content } from '../ledger/record.js';
import type { Work } from '../policy/commit-rights.js';
import type { Session } from '../sessions/session.js';

const MAX_CHANGES = 8;
const NONE: readonly Mark[] = [];
/** Stands for a content that was moved without being looked at. */
const UNKNOWN: Content = { blob: 0, size: 0, mode: 0 };

export interface Change {
  readonly before: Content | undefined;
  readonly after: Content | undefined;
  /** The tick of the version it made. Without one, others need not have read the change to replace it. */
  readonly tick?: number | undefined;
}

/** One session's unfinished work in one path. */
export interface Mark extends Work {
  readonly session: Session;
  time: number;
  tick: number;
  /** Whether the path was absent before the session's first change. */
  readonly created: boolean;
  /** Its last few changes, for telling which lines are its own. */
  changes: readonly Change[];
}

/** Which live session has changed which path, until that is committed or released. */
export class UnfinishedWork {
  private readonly byPath = new Map<string, readonly Mark[]>();
  private readonly bySession = new Map<Session, Set<string>>();

  constructor(
    private readonly checkAlive: (session: Session) => void,
    private readonly now: () => number,
  ) {}

  /** The marks on a path. A guest's terminal may have closed unnoticed, so those of others than `asking` are checked. */
  of(path: string, asking?: Session): readonly Mark[] {
    for (const { session } of this.byPath.get(path) ?? NONE) if (session !== asking) this.checkAlive(session);
    return this.byPath.get(path) ?? NONE;
  }

  pathsOf(session: Session): ReadonlySet<string> {
    return this.bySession.get(session) ?? new Set();
  }

  sessions(): Session[] {
    for (const session of [...this.bySession.keys()]) this.checkAlive(session);
    return [...this.bySession.keys()];
  }

  get size(): number {
    return this.byPath.size;
  }

  has(path: string): boolean {
    return this.byPath.has(path);
  }

  note(session: Session, path: string, change: Change, time = this.now()): void {
    if (!session.live) return;
    session.lastWriteAt = time;
    const marks = this.byPath.get(path) ?? NONE;
    const own = marks.find((mark) => mark.session === session);
    if (!own) {
      this.add(path, { session, time, tick: change.tick ?? 0, created: !change.before, changes: [change] });
    } else if (own.created && !change.after && marks.length === 1) this.release(session, path);
    else {
      own.time = time;
      own.tick = change.tick ?? own.tick;
      own.changes = withChange(own.changes, change);
    }
  }

  /** Others' work goes along with a renamed file. The old name keeps their marks too, since its deletion needs the new one. */
  carry(from: string, to: string, mover?: Session): void {
    for (const mark of this.byPath.get(from) ?? NONE) {
      const present = this.byPath.get(to)?.some(({ session }) => session === mark.session);
      if (mark.session !== mover && !present) this.add(to, { ...mark });
    }
  }

  /** The move is the mover's work, and what it had changed in the file stays guarded. */
  movedWithFolder(from: string, to: string, mover: Session, time = this.now()): void {
    const tick = this.byPath.get(from)?.find(({ session }) => session === mover)?.tick;
    this.carry(from, to, mover);
    this.note(mover, from, { before: UNKNOWN, after: undefined }, time);
    this.note(mover, to, { before: undefined, after: UNKNOWN, tick }, time);
  }

  release(session: Session, path: string): void {
    const others = (this.byPath.get(path) ?? NONE).filter((mark) => mark.session !== session);
    if (others.length > 0) this.byPath.set(path, others);
    else this.byPath.delete(path);
    const paths = this.bySession.get(session);
    if (paths?.delete(path) && paths.size === 0) this.bySession.delete(session);
  }

  /** All work in the path becomes this session's. */
  handOver(path: string, session: Session): void {
    const [mark] = this.byPath.get(path) ?? NONE;
    this.finish(path);
    if (mark && session.live) this.add(path, { ...mark, session });
  }

  /** The path is as the last commit has it. */
  finish(path: string): void {
    for (const { session } of this.byPath.get(path) ?? NONE) this.release(session, path);
  }

  releaseAll(session: Session): void {
    for (const path of [...this.pathsOf(session)]) this.release(session, path);
  }

  /** Returns a function that puts the path's marks back as they are now. */
  snapshot(path: string): () => void {
    const marks = (this.byPath.get(path) ?? NONE).map((mark) => ({ ...mark }));
    return () => {
      this.finish(path);
      for (const mark of marks) if (mark.session.live) this.add(path, mark);
    };
  }

  private add(path: string, mark: Mark): void {
    this.byPath.set(path, [...(this.byPath.get(path) ?? NONE), mark]);
    this.bySession.set(mark.session, (this.bySession.get(mark.session) ?? new Set<string>()).add(path));
  }
}

function withChange(changes: readonly Change[], change: Change): Change[] {
  const last = changes.at(-1);
  const continues = last && last.after?.blob === change.before?.blob && last.after?.size === change.before?.size;
  if (continues) return [...changes.slice(0, -1), { before: last.before, after: change.after }];
  return [...changes.slice(1 - MAX_CHANGES), change];
}
