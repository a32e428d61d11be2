import type { Clock } from '../common/clock.js';
import { isWithin } from '../common/paths.js';
import type { Notice } from '../control/protocol.js';
import type { NoticeEntry } from '../ledger/record.js';
import type { Session } from './session.js';

const KEPT_PER_SESSION = 200;
const KEPT_SESSIONS = 1000;
const SHOWN = 50;

export type NoticeDraft = Omit<Notice, 'id' | 'time' | 'session' | 'count'>;

export type AddressedNotice = NoticeDraft & Pick<Notice, 'session'>;

export interface StoredNotice {
  readonly notice: Notice;
  /** Whether `unseen` has returned it. */
  readonly isHeard: boolean;
}

interface Inbox {
  notices: Notice[];
  /** The last one that `unseen` has returned. */
  seen: number;
}

/** What each session has been told: its refusals, its merges, and what others did to its work. */
export class Notices {
  private readonly inboxes = new Map<string, Inbox>();
  private lastId = 0;

  constructor(
    private readonly clock: Clock,
    private readonly journal: (entry: NoticeEntry) => void,
  ) {}

  /** Takes over those of an earlier daemon. */
  restore(stored: readonly StoredNotice[]): void {
    for (const { notice, isHeard } of stored) {
      const inbox = this.add(notice);
      if (isHeard) inbox.seen = notice.id;
      this.lastId = notice.id;
    }
  }

  tell(session: string, draft: NoticeDraft): Notice {
    const notices = this.inboxes.get(session)?.notices;
    const [last, path] = [notices?.at(-1), draft.path || '.'];
    const repeated =
      last?.kind === draft.kind && last.path === path && last.reason === draft.reason ? notices?.pop() : undefined;
    const notice = {
      id: ++this.lastId,
      time: this.clock.now(),
      session,
      ...draft,
      path,
      count: (repeated?.count ?? 0) + 1,
    };
    this.add(notice);
    this.journal({ notice, replaces: repeated?.id });
    return notice;
  }

  /** For one that has turned out to be wrong. If it repeats an earlier one, it stays for that one's sake. */
  withdraw({ session, id, count }: Notice): void {
    const inbox = this.inboxes.get(session);
    if (!inbox || count > 1) return;
    inbox.notices = inbox.notices.filter((notice) => notice.id !== id);
    this.journal({ withdrawn: id });
  }

  private add(notice: Notice): Inbox {
    const { session } = notice;
    const inbox = this.inboxes.get(session) ?? { notices: [], seen: 0 };
    // Inserted anew, so that the map's first inbox is the one longest unused.
    this.inboxes.delete(session);
    this.inboxes.set(session, inbox);
    if (this.inboxes.size > KEPT_SESSIONS) this.inboxes.delete(this.inboxes.keys().next().value as string);
    if (inbox.notices.push(notice) > KEPT_PER_SESSION) inbox.notices.shift();
    return inbox;
  }

  /** A named session's own; for a guest, everyone's. Oldest first. */
  recent(caller: Session, path = ''): Notice[] {
    const inboxes = caller.traits.isUser ? [...this.inboxes.values()] : [this.inboxes.get(caller.name)];
    return inboxes
      .flatMap((inbox) => inbox?.notices ?? [])
      .filter((notice) => isWithin(notice.path, path))
      .sort((a, b) => a.id - b.id)
      .slice(-SHOWN)
      .map(this.dated);
  }

  /** The caller's own that this has not returned before. */
  unseen(caller: Session): Notice[] {
    const inbox = this.inboxes.get(caller.name);
    if (!inbox) return [];
    const fresh = inbox.notices.filter((notice) => notice.id > inbox.seen);
    inbox.seen = this.lastId;
    if (fresh.length > 0) this.journal({ heard: caller.name });
    return fresh.slice(-SHOWN).map(this.dated);
  }

  hasUnseenRefusal({ name }: Session, since: number): boolean {
    const { notices = [], seen = 0 } = this.inboxes.get(name) ?? {};
    return notices.some(({ id, kind, time }) => id > seen && kind === 'refused' && time >= since);
  }

  ofThisLife(session: Session): Notice[] {
    const { notices = [] } = this.inboxes.get(session.name) ?? {};
    return notices.filter((notice) => notice.time >= session.start).map(this.dated);
  }

  private readonly dated = (notice: Notice): Notice => ({ ...notice, time: notice.time + this.clock.skew() });
}
