import type { LedgerRecord, SessionRecord } from './record.js';

/** Who made a record, and when. */
export type Origin = Pick<LedgerRecord, 'session' | 'start'>;

/** The lives of the named sessions, and which was started in which. A name alone tells neither, since it can be used again. */
export class Lives {
  private readonly byName = new Map<string, SessionRecord[]>();
  private readonly parents = new Map<SessionRecord, SessionRecord>();
  private readonly children = new Map<SessionRecord, SessionRecord[]>();

  /** Oldest first. */
  constructor(readonly all: readonly SessionRecord[]) {
    for (const life of all) addTo(this.byName, life.name, life);
    for (const life of all) {
      const parent = life.parent === undefined ? undefined : this.at({ session: life.parent, start: life.start });
      // A clock that was set back could make a circle.
      if (!parent || this.descendsFrom(parent, life)) continue;
      this.parents.set(life, parent);
      addTo(this.children, parent, life);
    }
  }

  /** The latest life that had begun by then, ended or not, since its processes may outlast it. Failing that, the first. */
  at({ session, start }: Origin): SessionRecord | undefined {
    const lives = this.byName.get(session);
    if (!lives) return undefined;
    let [low, high] = [0, lives.length - 1];
    while (low < high) {
      const middle = Math.ceil((low + high) / 2);
      if ((lives[middle] as SessionRecord).start <= start) low = middle;
      else high = middle - 1;
    }
    return lives[low];
  }

  parentOf(life: SessionRecord): SessionRecord | undefined {
    return this.parents.get(life);
  }

  /** Every life of this name, and all that were started inside those, at any depth. */
  withDescendants(name: string): Set<SessionRecord> {
    const found = new Set(this.byName.get(name));
    for (const life of found) for (const child of this.children.get(life) ?? []) found.add(child);
    return found;
  }

  private descendsFrom(life: SessionRecord | undefined, ancestor: SessionRecord): boolean {
    while (life && life !== ancestor) life = this.parents.get(life);
    return life !== undefined;
  }
}

function addTo<Key, Item>(lists: Map<Key, Item[]>, key: Key, item: Item): void {
  const list = lists.get(key);
  if (list) list.push(item);
  else lists.set(key, [item]);
}
