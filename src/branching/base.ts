import { usageError } from '../common/errors.js';
import type { LedgerRecord } from '../ledger/record.js';
import { isGuestName } from '../policy/traits.js';
import type { Repository } from '../review/repository.js';
import type { BranchRecord } from './branch-record.js';
import { listCommits } from './commits.js';
import type { Makers } from './makers.js';

/** How many commits of no session are looked past, so that a long history is not read whole. */
const MAX_UNRECORDED = 10_000;

export interface Base {
  readonly id: string;
  /** The full name of its ref, or else its id. */
  readonly name: string;
  readonly isChosen: boolean;
}

function baseAt(repository: Repository, rev: string, isChosen: boolean): Base | undefined {
  const id = repository.commitOf(rev);
  if (id === undefined) return undefined;
  const ref = repository.answer(['rev-parse', '--verify', '--symbolic-full-name', '--end-of-options', rev]);
  return { id, name: ref || id, isChosen };
}

/** The base that is asked for, or was before, or else the nearest thing to an upstream. */
export function namedBase(repository: Repository, onto?: string, record?: BranchRecord): Base | undefined {
  if (onto !== undefined) {
    const base = baseAt(repository, onto, true);
    if (!base) throw usageError(`--onto ${onto} names no commit in ${repository.root}`);
    return base;
  }
  const current = repository.answer(['branch', '--show-current']);
  return (
    (record?.isChosen ? baseAt(repository, record.onto, true) : undefined) ??
    baseAt(repository, '@{upstream}', false) ??
    baseAt(repository, `refs/remotes/origin/${current}`, false) ??
    baseAt(repository, 'refs/remotes/origin/HEAD', false) ??
    (record && baseAt(repository, record.onto, false))
  );
}

/** With no upstream: the last commit before the session's first that no named session made. */
export function baseBeforeSessions(
  repository: Repository,
  head: string,
  makers: Makers,
  isOwn: (record: LedgerRecord | undefined) => boolean,
): Base {
  const line = listCommits(repository, '--first-parent', `--max-count=${makers.count + MAX_UNRECORDED}`, head);
  const records = makers.of(line);
  const first = line.findIndex(({ id }) => isOwn(records.get(id)));
  const before = first < 0 ? line : line.slice(0, first);
  const isPersons = (record: LedgerRecord | undefined): boolean => !record || isGuestName(record.session);
  const id = (before.findLast(({ id }) => isPersons(records.get(id))) ?? line[0])?.id ?? head;
  return { id, name: id, isChosen: false };
}
