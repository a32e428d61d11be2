import { ancestryOf, type Entry, type Session } from './model.js';
import { nested } from './nesting.js';

export const MAX_LANES = 60;

export interface Lane {
  session: Session;
  /** How many ancestors it has. */
  depth: number;
  entries: Entry[];
}

/** A lane for each session and each of its ancestors: children under their parent, and otherwise in order of appearance. */
export function lanesOf(entries: readonly Entry[]): Lane[] {
  const entriesOf = new Map<Session, Entry[]>();
  for (const entry of entries) {
    if (!entriesOf.has(entry.author))
      for (const session of ancestryOf(entry.author)) entriesOf.set(session, entriesOf.get(session) ?? []);
    entriesOf.get(entry.author)?.push(entry);
  }
  const appears = (session: Session): number => session.lives[0]?.start ?? entriesOf.get(session)?.[0]?.start ?? 0;
  const sessions = [...entriesOf.keys()].sort((a, b) => appears(a) - appears(b));
  return nested(sessions, ({ parent }) => parent).map(({ item: session, depth }) => ({
    session,
    depth,
    entries: entriesOf.get(session) ?? [],
  }));
}

/** The busiest lanes that fit together with their ancestors', in their order. */
export function busiestLanes(lanes: readonly Lane[]): Lane[] {
  const drawn = new Set<Session>();
  for (const lane of lanes.toSorted((a, b) => b.entries.length - a.entries.length)) {
    const needed = ancestryOf(lane.session).filter((session) => !drawn.has(session));
    if (drawn.size + needed.length <= MAX_LANES) for (const session of needed) drawn.add(session);
  }
  return lanes.filter(({ session }) => drawn.has(session));
}

export function captionOf({ session }: Lane): string {
  const life = session.lives.at(-1);
  if (!life) return 'not a named session';
  const rights = life.write ? life.write.join('  ') || 'read-only' : 'no write set';
  return life.label ? `${life.label} · ${rights}` : rights;
}
