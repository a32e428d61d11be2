import { atMost, type Clock } from '../common/clock.js';
import { type Attempt, Memo, Signal, Wait } from '../common/wait.js';
import type { Waiter } from '../control/protocol.js';
import type { Settings } from '../policy/settings.js';
import type { Actor } from '../sessions/actor.js';
import type { Session } from '../sessions/session.js';
import type { Files } from './files.js';
import { PathTable } from './path-table.js';
import { READER_PATIENCE, READING } from './time-limits.js';
import { type OpenFile, onlyReads, type TreeFile } from './tree-file.js';

/**
 * `turn` is a read that will probably lead to a save. `rewrite` is a save through a handle that did not queue
 * at its open, and that only lets readers finish.
 */
export type Want = 'read' | 'turn' | 'save' | 'rewrite';

/** What the queue needs to know of a save under way. */
export interface Holder {
  readonly session: string;
  readonly start: number;
  readonly holdsPath: boolean;
  /** Set while the daemon itself works on it. Anything may wait for that. */
  readonly judging: Promise<void> | undefined;
}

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
interface WaitingList {
  path: string;
  tickets: Ticket[];
  readonly changed: Signal;
  /** A `tentative` one was taken while nobody else named the file. It counts as soon as somebody does. */
  turn: { session: string; until: number; tentative: boolean } | undefined;
  /** A handle that was opened to write, and has not written yet. */
  reserved: OpenFile | undefined;
}

const TICKET = new Memo<Ticket>();
const FOREVER = Number.POSITIVE_INFINITY;

/** Decides who may open a path now. */
export class Queue {
  private readonly lists = new PathTable<WaitingList>();
  private readonly reservations = new WeakMap<OpenFile, WaitingList>();
  /** By session, the paths at which it let a turn lapse. It takes no other there until it tries to save. */
  private readonly lapsed = new Map<string, Set<string>>();

  constructor(
    private readonly settings: Settings,
    private readonly clock: Clock,
    private readonly files: Files,
    private readonly owners: Iterable<Session>,
    private readonly saves: ReadonlyMap<string, Holder>,
  ) {}

  /** Whether readers take turns at this file. */
  isContested(path: string): boolean {
    if (this.files.find(path).collided || this.settings.isShared(path)) return true;
    let naming = 0;
    for (const owner of this.owners) if (owner.write?.namesLiterally(path)) naming++;
    return naming > 1;
  }

  hasLapsed(path: string, session: string): boolean {
    return this.lapsed.get(session)?.has(path) ?? false;
  }

  /** Throws `Wait` until the actor may go on. Returns the holder's name if that takes too long. */
  enter(path: string, file: TreeFile, actor: Actor, want: Want, attempt: Attempt): string | undefined {
    const save = this.saves.get(path);
    if (save?.judging) throw new Wait(save.judging);
    const writes = want === 'save' || want === 'rewrite';
    const known = attempt.recall(TICKET);
    if (!save && !known && !this.lists.has(path) && (!writes || file.handles.length === 0)) return undefined;
    const time = this.clock.now();
    const ticket = known ?? { session: actor.session.name, want, since: time, holder: '', drainingSince: undefined };
    const obstacle = this.findObstacle(path, file, ticket, time);
    const deadline = ticket.since + this.settings.limits.waitSeconds;
    if (!obstacle || time >= deadline) {
      if (known) actor.waited = Math.round((time - ticket.since) * 1e6) / 1e6;
      return obstacle?.holder;
    }
    const list = this.listOf(path);
    ticket.holder = obstacle.holder;
    if (!list.tickets.includes(ticket)) {
      list.tickets.push(attempt.remember(TICKET, ticket));
      attempt.finally(() => {
        list.tickets = list.tickets.filter((other) => other !== ticket);
        this.wake(list.path);
      });
    }
    throw new Wait(atMost(this.clock, Math.min(obstacle.until, deadline) - time, list.changed.next()), true);
  }

  private findObstacle(path: string, file: TreeFile, ticket: Ticket, time: number): Obstacle | undefined {
    const [save, list] = [this.saves.get(path), this.lists.get(path)];
    const { session, want } = ticket;
    if (want === 'rewrite') return findReader(file, ticket, time);
    if (save?.holdsPath) {
      if (save.session === session) return undefined;
      const until = want === 'save' ? FOREVER : save.start + READER_PATIENCE;
      return time < until ? { holder: save.session, until } : undefined;
    }
    const others = list?.tickets.filter((other) => other.session !== session) ?? [];
    const reserver = list?.reserved?.actor.session.name;
    if (reserver && reserver !== session) {
      const until = want === 'save' ? FOREVER : (list?.reserved?.openedAt ?? 0) + READER_PATIENCE;
      if (time < until) return { holder: reserver, until };
    }
    if (want === 'read') {
      const draining = others.find((other) => other.drainingSince !== undefined);
      return draining && { holder: draining.session, until: FOREVER };
    }

    const turn = list && this.currentTurn(list, time);
    // One that has run out goes on while its session queues to save, and the end of that wakes the others.
    if (turn && turn.session !== session)
      return { holder: turn.session, until: turn.until > time ? turn.until : FOREVER };
    const ahead = others.find((other) => other.since < ticket.since);
    if (ahead && !turn && reserver !== session) return { holder: ahead.session, until: FOREVER };
    return want === 'save' ? findReader(file, ticket, time) : undefined;
  }

  private currentTurn(list: WaitingList, time: number): WaitingList['turn'] {
    const { turn, path } = list;
    if (!turn) return undefined;
    const aboutToSave = list.tickets.some(({ session, want }) => session === turn.session && want === 'save');
    if (time < turn.until || aboutToSave) return turn.tentative && !this.isContested(path) ? undefined : turn;
    if (!turn.tentative) this.lapsed.set(turn.session, (this.lapsed.get(turn.session) ?? new Set()).add(path));
    list.turn = undefined;
    return undefined;
  }

  takeTurn(path: string, session: string, tentative: boolean): void {
    const [time, list] = [this.clock.now(), this.lists.get(path)];
    if (list) this.currentTurn(list, time);
    if (list?.turn || this.saves.get(path)?.holdsPath || this.hasLapsed(path, session)) return;
    this.listOf(path).turn = { session, until: time + this.settings.limits.turnSeconds, tentative };
  }

  /** The session tries to save, which ends its turn whatever comes of it. */
  endTurn(path: string, session: string): void {
    this.lapsed.get(session)?.delete(path);
    const list = this.lists.get(path);
    if (list?.turn?.session !== session) return;
    list.turn = undefined;
    this.wake(path);
  }

  endTurnsOf(session: string): void {
    this.lapsed.delete(session);
    for (const path of [...this.lists.keys()]) this.endTurn(path, session);
  }

  reserve(path: string, handle: OpenFile): void {
    const list = this.listOf(path);
    list.reserved ??= handle;
    this.reservations.set(handle, list);
  }

  cancelReservation(handle: OpenFile): void {
    const list = this.reservations.get(handle);
    if (list?.reserved !== handle) return;
    list.reserved = undefined;
    this.wake(list.path);
  }

  /** Lets those who wait look again. */
  wake(path: string): void {
    const list = this.lists.size > 0 ? this.lists.get(path) : undefined;
    if (!list) return;
    list.changed.fire();
    if (list.tickets.length === 0 && !list.turn && !list.reserved) this.lists.delete(path);
  }

  moveFolder(from: string, to: string): void {
    this.lists.moveFolder(from, to);
  }

  waiters(): Waiter[] {
    return [...this.lists.values()].flatMap(({ path, tickets }) =>
      tickets.map(({ session, holder, since }) => ({ session, path, holder, since })),
    );
  }

  private listOf(path: string): WaitingList {
    const list = this.lists.get(path) ?? {
      path,
      tickets: [],
      changed: new Signal(),
      turn: undefined,
      reserved: undefined,
    };
    this.lists.set(path, list);
    return list;
  }
}

function findReader(file: TreeFile, ticket: Ticket, time: number): Obstacle | undefined {
  const reader = file.handles.findLast((handle) => onlyReads(handle) && handle.actor.session.name !== ticket.session);
  if (!reader) return undefined;
  const until = Math.min(reader.openedAt, ticket.drainingSince ?? time) + READING;
  if (time >= until) return undefined;
  ticket.drainingSince ??= time;
  return { holder: reader.actor.session.name, until };
}
