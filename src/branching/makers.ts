import type { LedgerReader } from '../ledger/reader.js';
import type { LedgerRecord } from '../ledger/record.js';
import type { Repository } from '../review/repository.js';
import { type Change, type Commit, readCommits, touches, withChanges } from './commits.js';

/** Tells from the ledger who made each commit. One that has been rebased since is known by its author's date and its patch, or by its message and its files. */
export class Makers {
  private readonly records = new Map<string, LedgerRecord>();
  /** Oldest first. */
  private readonly byAuthor = new Map<string, Commit[]>();
  private readonly byMessage = new Map<string, Commit[]>();

  constructor(
    private readonly repository: Repository,
    ledger: LedgerReader,
  ) {
    for (const record of ledger.records({ commitsOnly: true }))
      if (record.commit && !this.records.has(record.commit)) this.records.set(record.commit, record);
    for (const commit of readCommits(repository, [...this.records.keys()])) {
      if (!this.byAuthor.get(commit.author)?.push(commit)) this.byAuthor.set(commit.author, [commit]);
      if (!this.byMessage.get(commit.message)?.push(commit)) this.byMessage.set(commit.message, [commit]);
    }
  }

  get count(): number {
    return this.records.size;
  }

  /** By id, the record of each one's making. A commit that was made outside the mount has none. */
  of(commits: readonly Commit[]): Map<string, LedgerRecord> {
    const rivalsOf = ({ author, message }: Commit): Commit[] => [
      ...(this.byAuthor.get(author) ?? []),
      ...(this.byMessage.get(message) ?? []),
    ];
    const isPlain = (commit: Commit): boolean =>
      this.records.has(commit.id) && this.earlierNamesakes(commit).length === 0;
    const doubtful = commits.filter((commit) => rivalsOf(commit).length > 0 && !isPlain(commit));
    const compared = new Set([...doubtful, ...doubtful.flatMap(rivalsOf)]);
    const changes = new Map(withChanges(this.repository, [...compared]).map((change) => [change.id, change]));
    const changeOf = ({ id }: Commit): Change => changes.get(id) as Change;
    const isAlike = (one: Commit, other: Commit): boolean =>
      one.message === other.message && touches(changeOf(one), new Set(changeOf(other).paths));

    const originalOf = (commit: Commit): Commit | undefined => {
      if (this.records.has(commit.id)) {
        // Whoever resolves a conflict in a rebase commits another's work anew.
        const earlier = this.earlierNamesakes(commit).findLast((each) => isAlike(each, commit));
        return earlier && !this.repository.isAncestor(earlier.id, commit.id) ? originalOf(earlier) : commit;
      }
      const rivals = rivalsOf(commit);
      const samePatch = rivals.filter((each) => changeOf(each).patch === changeOf(commit).patch);
      const recorded =
        samePatch.find(({ message }) => message === commit.message) ??
        samePatch.find((each) => changeOf(each).patch !== '') ??
        rivals.find(
          (each) =>
            isAlike(each, commit) && (each.author === commit.author || !this.repository.isAncestor(each.id, commit.id)),
        );
      return recorded && originalOf(recorded);
    };
    return new Map(
      commits.flatMap((commit) => {
        const record = this.records.get(originalOf(commit)?.id ?? '');
        return record ? [[commit.id, record] as const] : [];
      }),
    );
  }

  /** What other sessions had committed before it, under the same date and message. */
  private earlierNamesakes({ id, author, message }: Commit): Commit[] {
    const { seq, session } = this.records.get(id) as LedgerRecord;
    return (this.byAuthor.get(author) ?? []).filter((each) => {
      const record = this.records.get(each.id) as LedgerRecord;
      return each.message === message && record.seq < seq && record.session !== session;
    });
  }
}
