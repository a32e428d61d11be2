import type { CallingProcess } from '../sessions/callers.js';
import type { FileState } from './file-state.js';

interface Look {
  /** How many changes the save had made when the session began to read it. */
  at: number;
  /** Set where it opened the file during the save, and so got nothing of the old content. */
  readonly process?: CallingProcess;
}

const NOT_YET = Number.POSITIVE_INFINITY;

/**
 * The other sessions that have a file open to read while it is being saved. No wait for a stalled process is long
 * enough, so they may get half of the save, or one that is then refused. What they make from that must not be saved.
 */
export class Onlookers {
  private readonly looks = new Map<string, Look>();
  private changes = 0;

  /** It had the file open when the save began, and may be done reading. */
  present(session: string): void {
    this.looks.set(session, { at: NOT_YET });
  }

  opened(session: string, process: CallingProcess): void {
    this.looks.set(session, { at: this.changes, process });
  }

  readOn(session: string): void {
    const look = this.looks.get(session);
    if (look) look.at = Math.min(look.at, this.changes);
  }

  changed(): void {
    this.changes++;
  }

  /** The save is over. Not every read reaches the daemon, so a refusal, which leaves no stale version, counts for all. */
  conclude(state: FileState, saver: string, refused: boolean): void {
    for (const [session, { at, process }] of this.looks) {
      const view = state.viewOf(session);
      if (refused || at < this.changes) view.tornBy = saver;
      else if (process && state.current) view.read(state.current, process);
      else for (const sighting of view.sightings) sighting.overtaken = true;
    }
  }
}
