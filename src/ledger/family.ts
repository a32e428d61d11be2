import type { Lives, Origin } from './lives.js';
import type { LedgerRecord, SessionRecord } from './record.js';

/** A session in all its lives, with its descendants. */
export class Family {
  readonly members: Set<SessionRecord>;

  constructor(
    readonly lives: Lives,
    readonly head: string,
  ) {
    this.members = lives.withDescendants(head);
  }

  /** A member's name may also have lives outside the family. A guest has no life at all. */
  get names(): string[] {
    return [...new Set([this.head, ...Array.from(this.members, ({ name }) => name)])];
  }

  made(record: Origin): boolean {
    if (record.session === this.head) return true;
    const life = this.lives.at(record);
    return life !== undefined && this.members.has(life);
  }

  /** The records, with all of the family's under the name of its head. */
  *asOneAuthor(records: Iterable<LedgerRecord>): Generator<LedgerRecord> {
    for (const record of records)
      yield record.session !== this.head && this.made(record) ? { ...record, session: this.head } : record;
  }
}
