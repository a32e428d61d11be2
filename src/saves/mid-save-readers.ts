import type { Actor } from '../sessions/actor.js';
import type { Session } from '../sessions/session.js';
import type { SaveContext } from './context.js';

interface Look {
  /** How many changes the save had made when the session began to read it. */
  at: number;
  /** Set where it opened the file during the save, and so got nothing of the old content. */
  readonly actor?: Actor;
}

const NOT_YET = Number.POSITIVE_INFINITY;

/**
 * The other sessions that have a file open to read while it is being saved. No wait for a stalled process is long
 * enough, so they may get half of the save, or one that is then refused. What they make from that must not be saved.
 */
export class MidSaveReaders {
  private readonly looks = new Map<string, Look>();
  private changes = 0;

  constructor(
    private readonly context: SaveContext,
    private readonly saver: string,
  ) {}

  /** It had the file open when the save began, and may be done reading. */
  present({ name }: Session): void {
    this.looks.set(name, { at: NOT_YET });
  }

  /** It counts as torn at once, since the daemon may not live to see the save end. */
  opened(actor: Actor, path: string): void {
    this.looks.set(actor.session.name, { at: this.changes, actor });
    this.tear(actor.session.name, path);
  }

  readOn({ name }: Session): void {
    const look = this.looks.get(name);
    if (look) look.at = Math.min(look.at, this.changes);
  }

  changed(): void {
    this.changes++;
  }

  /** The save is over. Not every read reaches the daemon, so a refusal, which leaves no stale version, counts for all. */
  conclude(path: string, refused: boolean): void {
    const { files, readings, recorder } = this.context;
    for (const [session, { at, actor }] of this.looks) {
      if (refused || at < this.changes) this.tear(session, path);
      else if (actor) readings.note(actor, path, files.find(path));
    }
    recorder.flush();
  }

  private tear(session: string, path: string): void {
    const { files } = this.context;
    const { tornBy } = files.knowledge.viewOf(files.find(path), session);
    if (tornBy !== this.saver) files.learn({ is: 'torn', path, session, saver: this.saver });
  }
}
