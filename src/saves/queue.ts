import { atMost, type Clock } from '../common/clock.js';
import { type Attempt, Memo, Signal, Wait } from '../common/wait.js';
import type { Waiter } from '../control/protocol.js';
import { O_ACCMODE, O_RDONLY } from '../linux/files.js';
import type { Settings } from '../policy/settings.js';
import type { Actor } from '../sessions/callers.js';
import type { Session } from '../sessions/session.js';
import type { FileState } from './file-state.js';
import type { OpenFile, TreeFile } from './tree-file.js';

/** A save that stays open longer is a log, and readers see it grow. */
const READER_PATIENCE_SECONDS = 1;
/** A save lets those who have just opened the file finish reading, or they would get half of it. */
const READING_SECONDS = 0.25;

/**
 * `turn` is a read that will probably lead to a save. `rewrite` is a save through a handle that did not queue
 * at its open, and that only lets readers finish.
 */
export type Want = 'read' | 'turn' | 'save' | 'rewrite';

interface Ticket {
  readonly session: string;
  readonly want: Want;
  readonly since: number;
  holder: string;
  /** When it began to wait for nothing but readers. */
  drainingSince: number | undefined;
}

interface Obstacle {
  readonly holder: string;
  readonly until: number;
}

/** Who waits for one path, first come first served, and who holds it short of saving. */
export class Line {
  tickets: Ticket[] = [];
  readonly changed = new Signal();
  /** A `tentative` one was taken while nobody else named the file. It counts as soon as somebody does. */
  turn: { session: string; until: number; tentative: boolean } | undefined;
  /** A handle that was opened to write, and has not written yet. */
  reserved: OpenFile | undefined;
}

const TICKET = new Memo<Ticket>();
const FOREVER = Number.POSITIVE_INFINITY;

/** Decides who may open a path now. */
export class Queue {
  private readonly lined = new Set<FileState>();

  constructor(
    private readonly settings: Settings,
    private readonly clock: Clock,
    private readonly owners: Iterable<Session>,
  ) {}

  get hasWaiters(): boolean {
    return this.lined.size > 0;
  }

  /** Whether readers take turns at this file. */
  isContested(state: FileState): boolean {
    if (state.collided || this.settings.shared.matches(state.path)) return true;
    let naming = 0;
    for (const owner of this.owners) if (owner.write?.namesLiterally(state.path)) naming++;
    return naming > 1;
  }

  /** Throws `Wait` until the actor may go on. Returns the holder's name if that takes too long. */
  enter(state: FileState, file: TreeFile, actor: Actor, want: Want, attempt: Attempt): string | undefined {
    if (state.settling) throw new Wait(state.settling);
    const writes = want === 'save' || want === 'rewrite';
    if (!state.line && !state.save && (!writes || file.handles.length === 0)) return undefined;
    const time = this.clock.now();
    const known = attempt.recall(TICKET);
    const ticket = known ?? { session: actor.session.name, want, since: time, holder: '', drainingSince: undefined };
    const obstacle = this.findObstacle(state, file, ticket, time);
    const deadline = ticket.since + this.settings.limits.waitSeconds;
    if (!obstacle || time >= deadline) {
      if (known) actor.waited = Math.round((time - ticket.since) * 1e6) / 1e6;
      return obstacle?.holder;
    }
    const line = this.lineOf(state);
    ticket.holder = obstacle.holder;
    if (!line.tickets.includes(ticket)) {
      line.tickets.push(attempt.remember(TICKET, ticket));
      attempt.finally(() => {
        line.tickets = line.tickets.filter((other) => other !== ticket);
        this.wake(state);
      });
    }
    throw new Wait(atMost(this.clock, Math.min(obstacle.until, deadline) - time, line.changed.next()), true);
  }

  private findObstacle(state: FileState, file: TreeFile, ticket: Ticket, time: number): Obstacle | undefined {
    const { save, line } = state;
    const { session, want } = ticket;
    if (want === 'rewrite') return findReader(file, ticket, time);
    if (save?.holding) {
      if (save.session === session) return undefined;
      const until = want === 'save' ? FOREVER : save.record.start + READER_PATIENCE_SECONDS;
      return time < until ? { holder: save.session, until } : undefined;
    }
    const others = line?.tickets.filter((other) => other.session !== session) ?? [];
    const reserver = line?.reserved?.actor.session.name;
    if (reserver && reserver !== session) {
      const until = want === 'save' ? FOREVER : (line?.reserved?.openedAt ?? 0) + READER_PATIENCE_SECONDS;
      if (time < until) return { holder: reserver, until };
    }
    if (want === 'read') {
      const draining = others.find((other) => other.drainingSince !== undefined);
      return draining && { holder: draining.session, until: FOREVER };
    }

    const turn = this.currentTurn(state, time);
    if (turn && turn.session !== session) return { holder: turn.session, until: Math.max(turn.until, time + 0.01) };
    const ahead = others.find((other) => other.since < ticket.since);
    if (ahead && !turn && reserver !== session) return { holder: ahead.session, until: FOREVER };
    return want === 'save' ? findReader(file, ticket, time) : undefined;
  }

  private currentTurn(state: FileState, time: number): Line['turn'] {
    const { line } = state;
    const turn = line?.turn;
    if (!line || !turn) return undefined;
    const aboutToSave = line.tickets.some(({ session, want }) => session === turn.session && want === 'save');
    if (time < turn.until || aboutToSave) return turn.tentative && !this.isContested(state) ? undefined : turn;
    if (!turn.tentative) state.viewOf(turn.session).lapsed = true;
    line.turn = undefined;
    return undefined;
  }

  takeTurn(state: FileState, session: string, tentative: boolean): void {
    const time = this.clock.now();
    this.currentTurn(state, time);
    if (state.line?.turn || state.save?.holding || state.hasLapsed(session)) return;
    this.lineOf(state).turn = { session, until: time + this.settings.limits.turnSeconds, tentative };
  }

  /** The session tries to save, which ends its turn whatever comes of it. */
  endTurn(state: FileState, session: string): void {
    if (state.hasLapsed(session)) state.viewOf(session).lapsed = false;
    if (state.line?.turn?.session !== session) return;
    state.line.turn = undefined;
    this.wake(state);
  }

  endTurnsOf(session: string): void {
    for (const state of this.lined) this.endTurn(state, session);
  }

  reserve(state: FileState, handle: OpenFile): void {
    this.lineOf(state).reserved ??= handle;
  }

  cancelReservation(state: FileState, handle: OpenFile): void {
    if (state.line?.reserved !== handle) return;
    state.line.reserved = undefined;
    this.wake(state);
  }

  /** Lets those who wait look again. */
  wake(state: FileState): void {
    const { line } = state;
    if (!line) return;
    line.changed.fire();
    if (line.tickets.length > 0 || line.turn || line.reserved) return;
    state.line = undefined;
    this.lined.delete(state);
  }

  waiters(): Waiter[] {
    return [...this.lined].flatMap(({ path, line }) =>
      (line?.tickets ?? []).map(({ session, holder, since }) => ({ session, path, holder, since })),
    );
  }

  private lineOf(state: FileState): Line {
    this.lined.add(state);
    state.line ??= new Line();
    return state.line;
  }
}

function findReader(file: TreeFile, ticket: Ticket, time: number): Obstacle | undefined {
  const reader = file.handles.findLast(
    ({ flags, actor }) => (flags & O_ACCMODE) === O_RDONLY && actor.session.name !== ticket.session,
  );
  if (!reader) return undefined;
  const until = Math.min(reader.openedAt, ticket.drainingSince ?? time) + READING_SECONDS;
  if (time >= until) return undefined;
  ticket.drainingSince ??= time;
  return { holder: reader.actor.session.name, until };
}
