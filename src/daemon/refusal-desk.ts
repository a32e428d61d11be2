import { Exit, UserError } from '../common/errors.js';
import type { WaitingRefusal } from '../control/protocol.js';
import { exactPattern } from '../policy/patterns.js';
import { denyWrite, holds, limitsOn } from '../policy/write-rights.js';
import { grantAsClaims, grantTo } from '../sessions/grants.js';
import type { Session } from '../sessions/session.js';
import { entryFor, shortened, type WaitingPath } from '../sessions/waiting-refusals.js';
import type { Fence } from './fence.js';

const GRANTED = { reason: 'you have been granted this path', next: 'try again' };
const DISMISSED = {
  reason: 'the user has seen this refusal, and does not grant the path',
  next: 'leave it as it is, and say in your report what you would have changed',
};

const idOf = ({ stamp }: Session, { path }: WaitingPath): string => `${stamp}:${path}`;

/** The refusals that wait for a person, and that person's answers. */
export class RefusalDesk {
  constructor(private readonly fence: Fence) {}

  note(session: Session, path: string): void {
    if (!session.live || !session.traits.isRegistered || path === '' || !this.needsGrant(session, path)) return;
    const before = session.waiting;
    const known = entryFor(before, path);
    if (known) return void known.count++;
    const added = [...before, { path, since: this.fence.clock.now(), count: 1 }];
    session.waiting = shortened(added, (folder) => this.needsGrant(session, folder));
    // A flood that only pushes older entries out is not worth a write for each.
    if (session.waiting.length !== before.length) this.store();
  }

  /** Takes out those that need no grant any more, however that came about. */
  review(): void {
    for (const session of this.fence.sessions.live.values())
      for (const entry of session.waiting) if (!this.needsGrant(session, entry.path)) this.close(session, entry);
  }

  /** Oldest first. */
  list(): WaitingRefusal[] {
    this.review();
    return [...this.fence.sessions.live.values()]
      .flatMap((session) => session.waiting.map((entry) => this.describe(session, entry)))
      .sort((a, b) => a.since - b.since);
  }

  answer(id: string, grants: boolean): void {
    for (const session of this.fence.sessions.live.values()) {
      const entry = session.waiting.find((each) => idOf(session, each) === id);
      if (!entry) continue;
      if (grants) this.grant(session, entry.path);
      else this.close(session, entry, DISMISSED);
      return;
    }
    throw new UserError('that refusal no longer waits', Exit.conflict);
  }

  private grant(session: Session, path: string): void {
    const { sessions, world } = this.fence;
    const pattern = exactPattern(path);
    for (const level of limitsOn(session, path, world.settings)) {
      grantTo(level, [...(level.write?.exclusionsOf(path) ?? []), pattern]);
      sessions.update(level);
    }
    // Another's claim, or its write set where this session has none, yields only to a claim.
    if (denyWrite(session, path, world)) {
      grantAsClaims(session, [pattern]);
      sessions.update(session);
    }
    this.review();
  }

  private close(session: Session, entry: WaitingPath, answer?: typeof DISMISSED): void {
    const { recorder, world } = this.fence;
    session.waiting = session.waiting.filter((other) => other !== entry);
    const { path } = entry;
    const denial = denyWrite(session, path, world);
    const news =
      answer ?? (denial ? { reason: `${GRANTED.reason}, but ${denial.reason}`, next: denial.next } : GRANTED);
    recorder.tell(session.name, { kind: 'notice', path, ...news });
    this.store();
  }

  private needsGrant(session: Session, path: string): boolean {
    return denyWrite(session, path, this.fence.world)?.grantable !== undefined;
  }

  private describe(session: Session, entry: WaitingPath): WaitingRefusal {
    const { sessions, settings, clock } = this.fence;
    const { path, isFolded = false, since, count } = entry;
    const limits = limitsOn(session, path, settings);
    const hasPart = ({ write, claimed }: Session): boolean => write?.reachesInto(path) || claimed.reachesInto(path);
    const owners = [...sessions.owners].filter(
      (other) => !session.lineage.includes(other) && (isFolded ? hasPart(other) : holds(other, path)),
    );
    return {
      id: idOf(session, entry),
      session: session.name,
      path,
      wholeFolder: isFolded,
      count,
      since: since + clock.skew(),
      owners: owners.map(({ name }) => name),
      parents: limits.flatMap((level) => (level === session ? [] : level.name)),
      lifts: [...new Set(limits.flatMap(({ write }) => write?.exclusionsOf(path) ?? []))],
    };
  }

  /** On a full disk a refusal must still be a refusal. */
  private store(): void {
    try {
      this.fence.sessions.save();
    } catch (error) {
      this.fence.foundations.log.failure('storing the refusals that wait', error);
    }
  }
}
