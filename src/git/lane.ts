import { atMost, type Clock } from '../common/clock.js';
import { Signal } from '../common/wait.js';

export const GIVE_UP_SECONDS = 600;
/** Nothing announces that a command has begun to wait for a person. */
const LOOK_AGAIN_SECONDS = 0.5;

export interface Place {
  readonly session: string;
  readonly since: number;
  waitsForPerson(): Promise<boolean>;
  /** When its turn began. */
  entered?: number;
  isOvertaken?: boolean;
}

/** git commands that take turns, first come first served. */
export class Lane {
  private places: Place[] = [];
  private readonly changed = new Signal();

  constructor(private readonly clock: Clock) {}

  join(session: string, waitsForPerson: Place['waitsForPerson']): Place {
    const place = { session, since: this.clock.now(), waitsForPerson };
    this.places.push(place);
    return place;
  }

  /**
   * Settles when all before it have left, but for those that have had `patience` seconds and wait for a person.
   * Gives the session of one that holds it up for too long.
   */
  async awaitTurn(place: Place, patience: number): Promise<string | undefined> {
    const { clock } = this;
    for (let ahead = this.ahead(place); ahead; ahead = this.ahead(place)) {
      const changed = this.changed.next();
      const entered = ahead.entered ?? Number.POSITIVE_INFINITY;
      const [due, deadline] = [entered + patience, Math.max(entered, place.since) + GIVE_UP_SECONDS];
      if (clock.now() >= due && (await ahead.waitsForPerson())) ahead.isOvertaken = true;
      else if (clock.now() >= deadline) return ahead.session;
      else
        await atMost(
          clock,
          Math.min(GIVE_UP_SECONDS, Math.max(Math.min(due, deadline) - clock.now(), LOOK_AGAIN_SECONDS)),
          changed,
        );
    }
    this.enter(place);
    return undefined;
  }

  enter(place: Place): void {
    place.entered = this.clock.now();
    this.changed.fire();
  }

  leave(place: Place): void {
    this.places = this.places.filter((other) => other !== place);
    this.changed.fire();
  }

  waiting(): { place: Place; holder: string }[] {
    const holder = this.places.findLast(({ entered }) => entered !== undefined)?.session ?? '';
    return this.places.filter(({ entered }) => entered === undefined).map((place) => ({ place, holder }));
  }

  private ahead(place: Place): Place | undefined {
    return this.places.slice(0, Math.max(0, this.places.indexOf(place))).find(({ isOvertaken }) => !isOvertaken);
  }
}
