import { atMost, type Clock } from '../common/clock.js';
import { Signal } from '../common/wait.js';

export interface Place {
  readonly session: string;
  readonly since: number;
  /** When its turn began. */
  entered?: number;
}

/** git commands that take turns, first come first served. */
export class Lane {
  private places: Place[] = [];
  private readonly changed = new Signal();

  constructor(private readonly clock: Clock) {}

  join(session: string): Place {
    const place = { session, since: this.clock.now() };
    this.places.push(place);
    return place;
  }

  /** Settles when all before it have left, or have had `patience` seconds each, as a commit that waits in an editor has. */
  async awaitTurn(place: Place, patience: number): Promise<void> {
    for (let ahead = this.blocking(place, patience); ahead; ahead = this.blocking(place, patience)) {
      await atMost(this.clock, (ahead.entered ?? this.clock.now()) + patience - this.clock.now(), this.changed.next());
    }
    place.entered = this.clock.now();
  }

  leave(place: Place): void {
    this.places = this.places.filter((other) => other !== place);
    this.changed.fire();
  }

  waiting(): { place: Place; holder: string }[] {
    const holder = this.places.findLast(({ entered }) => entered !== undefined)?.session ?? '';
    return this.places.filter(({ entered }) => entered === undefined).map((place) => ({ place, holder }));
  }

  private blocking(place: Place, patience: number): Place | undefined {
    if (patience === 0) return undefined;
    const before = this.places.slice(0, Math.max(0, this.places.indexOf(place)));
    return before.find(({ entered }) => entered === undefined || this.clock.now() - entered < patience);
  }
}
