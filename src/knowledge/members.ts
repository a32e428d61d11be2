import type { Ended } from './facts.js';

/** What ended sessions had read is remembered: a name may be resumed, and a guest's processes may outlive its terminal. */
const REMEMBERED_NAMES = 1000;
const REMEMBERED_GUESTS = 256;
const MAX_COMMITS = 1000;

/** A session's name, for as long as anything is remembered of it. */
export interface Member {
  readonly name: string;
  /** Views go by this, so that a name is forgotten without a pass over all files. */
  readonly id: number;
  readonly isResumable: boolean;
  readonly hasEnded: boolean;
  readonly endedAt?: number | undefined;
  /** The commits of its present life. */
  readonly commits: readonly string[];
  /** The stash entries that it has made or inherited. */
  readonly stashes?: readonly string[] | undefined;
}

export interface StoredMembers {
  readonly lastId: number;
  readonly members: readonly Member[];
}

export class Members {
  /** Those that have ended are in the order of their ends. */
  private readonly byName = new Map<string, Member>();
  private readonly ids = new Set<number>();
  private lastId: number;

  constructor({ lastId, members }: StoredMembers = { lastId: 0, members: [] }) {
    this.lastId = lastId;
    for (const member of members) this.put(member);
  }

  stored(): StoredMembers {
    return { lastId: this.lastId, members: this.all() };
  }

  all(): Member[] {
    return [...this.byName.values()];
  }

  find(name: string): Member | undefined {
    return this.byName.get(name);
  }

  isRemembered(id: number): boolean {
    return this.ids.has(id);
  }

  enroll(name: string): Member {
    return this.find(name) ?? this.put({ name, id: ++this.lastId, isResumable: false, hasEnded: false, commits: [] });
  }

  began(name: string): void {
    this.put({ ...this.enroll(name), isResumable: true, hasEnded: false });
  }

  madeCommit(name: string, commit: string): void {
    const member = this.enroll(name);
    this.put({ ...member, commits: [...member.commits.slice(1 - MAX_COMMITS), commit] });
  }

  releasedCommits(name: string): void {
    this.put({ ...this.enroll(name), commits: [] });
  }

  stashed(name: string, commits: readonly string[]): void {
    const member = this.enroll(name);
    this.put({ ...member, stashes: [...(member.stashes ?? []), ...commits].slice(-MAX_COMMITS) });
  }

  /** What an earlier session of that name had read is forgotten, and its stashes stay. */
  renamed(name: string, to: string): void {
    const [member, earlier] = [this.enroll(name), this.find(to)];
    this.forget(member);
    if (earlier) this.forget(earlier);
    this.put({ ...member, name: to });
    if (earlier?.stashes) this.stashed(to, earlier.stashes);
  }

  ended({ session, gone, time, heir }: Ended): void {
    const member = this.enroll(session);
    this.forget(member);
    if (gone) return;
    if (heir !== undefined && member.stashes) this.stashed(heir, member.stashes);
    const stashes = heir === undefined ? member.stashes : undefined;
    this.put({ ...member, hasEnded: true, endedAt: time, commits: [], stashes });
    const alike = this.all().filter(({ hasEnded, isResumable }) => hasEnded && isResumable === member.isResumable);
    if (alike.length > (member.isResumable ? REMEMBERED_NAMES : REMEMBERED_GUESTS)) this.forget(alike[0] as Member);
  }

  private put(member: Member): Member {
    this.byName.set(member.name, member);
    this.ids.add(member.id);
    return member;
  }

  private forget({ name, id }: Member): void {
    this.byName.delete(name);
    this.ids.delete(id);
  }
}
