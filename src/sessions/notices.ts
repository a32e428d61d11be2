import type { Clock } from '../common/clock.js';
import { isWithin } from '../common/paths.js';
import type { Notice } from '../control/protocol.js';
import type { Session } from './session.js';

const KEPT_PER_SESSION = 200;
const KEPT_SESSIONS = 1000;
const SHOWN = 50;

export type NoticeDraft = Omit<Notice, 'id' | 'time' | 'session' | 'count'>;

interface Inbox {
  notices: Notice[];
  /** The last one that `unseen` has returned. */
  seen: number;
}

/** What each session has been told: its refusals, its merges, and what others did to its work. */
export class Notices {
  private readonly inboxes = new Map<string, Inbox>();
  private lastId = 0;

  constructor(private readonly clock: Clock) {}

  tell(session: string, draft: NoticeDraft): void {
    const inbox = this.inboxes.get(session) ?? { notices: [], seen: 0 };
    // Inserted anew, so that the map's first inbox is the one longest unused.
    this.inboxes.delete(session);
    this.inboxes.set(session, inbox);
    if (this.inboxes.size > KEPT_SESSIONS) this.inboxes.delete(this.inboxes.keys().next().value as string);

    const last = inbox.notices.at(-1);
    const repeats = last?.kind === draft.kind && last.path === (draft.path || '.') && last.reason === draft.reason;
    const count = repeats ? (inbox.notices.pop() as Notice).count + 1 : 1;
    inbox.notices.push({
      id: ++this.lastId,
      time: this.clock.now(),
      session,
      ...draft,
      path: draft.path || '.',
      count,
    });
    if (inbox.notices.length > KEPT_PER_SESSION) inbox.notices.shift();
  }

  /** A named session's own; for a guest, everyone's. Oldest first. */
  recent(caller: Session, path = ''): Notice[] {
    const inboxes = caller.traits.isUser ? [...this.inboxes.values()] : [this.inboxes.get(caller.name)];
    return inboxes
      .flatMap((inbox) => inbox?.notices ?? [])
      .filter((notice) => isWithin(notice.path, path))
      .sort((a, b) => a.id - b.id)
      .slice(-SHOWN);
  }

  /** The caller's own that this has not returned before. */
  unseen(caller: Session): Notice[] {
    const inbox = this.inboxes.get(caller.name);
    if (!inbox) return [];
    const fresh = inbox.notices.filter((notice) => notice.id > inbox.seen);
    inbox.seen = this.lastId;
    return fresh.slice(-SHOWN);
  }

  ofThisLife(session: Session): Notice[] {
    return this.inboxes.get(session.name)?.notices.filter((notice) => notice.time >= session.start) ?? [];
  }
}
