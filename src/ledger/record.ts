import type { Content } from '../common/content.js';
import type { Notice } from '../control/protocol.js';
import type { Changed, Fact } from '../knowledge/facts.js';

export type Operation =
  | 'read'
  | 'write'
  | 'append'
  | 'rename'
  | 'exchange'
  | 'unlink'
  | 'link'
  | 'symlink'
  | 'mknod'
  | 'mkdir'
  | 'rmdir'
  | 'chmod'
  | 'chown'
  | 'utimes'
  | 'xattr'
  | 'commit'
  | 'git';

export type Outcome = 'ok' | 'merged' | 'refused' | 'warned';

/**
 * Where changes are not guarded, and `undo` must still know of them: in build output and in a nested repository's git
 * folder, where contents are on record, and among dependencies, where only a change that destroys something is marked.
 */
export type UnguardedZone = 'output' | 'repository' | 'dependency';

export { UNDERNEATH } from '../knowledge/facts.js';

export interface LedgerRecord {
  seq: number;
  session: string;
  pid: number;
  process: string;
  op: Operation;
  /** From the root; `.` is the root itself. For `commit` and `git`, the repository's working tree. */
  path: string;
  /** The new name, for `rename`, `exchange` and `link`. */
  to?: string | undefined;
  /** Unix seconds between which the content was really being read or changed. */
  start: number;
  end: number;
  bytes: number;
  outcome: Outcome;
  reason?: string | undefined;
  /** Seconds spent queuing before `start`. */
  waited?: number | undefined;
  /** What the changed name (`to`, where there is one) held before. Of a folder, only the mode counts. */
  before?: Content | undefined;
  /** What it holds afterwards; for a `read`, what was read. */
  after?: Content | undefined;
  /** What the session offered, where that differs from `after`: a merged or refused save, or the source of a rename. */
  submitted?: Content | undefined;
  /** For a renamed folder, the files and symbolic links below it, relative to it. */
  members?: string[] | undefined;
  /** For `commit`, the new commit's id. */
  commit?: string | undefined;
  zone?: UnguardedZone | undefined;
  /** The parent of its session at that time. It is not stored with the record: `LedgerReader` fills it in. */
  parent?: string | undefined;
}

/** One life of a named session. A resumed name has several. */
export interface SessionRecord {
  stamp: number;
  name: string;
  /** The session in which it was started. */
  parent?: string | undefined;
  label?: string | undefined;
  /** Absent if it declared nothing; empty if it is read-only. */
  write?: string[] | undefined;
  start: number;
  end?: number | undefined;
}

/** What to put back if the daemon dies before a save is finished. */
export interface OpenSave {
  /** The save's record as it stands. Its `before` is the content to restore, or its `after` if it says `merged`. */
  record: LedgerRecord;
  /** Set where it is no save, but the appends that wait for one: their blob. `before` is then what they are being added to. */
  deferred?: number | undefined;
  /** Set where its writer has been told that it worked. Then it is finished, and this is what follows from it. */
  closed?: ClosedSave | undefined;
}

export interface ClosedSave {
  readonly fact: Changed;
  readonly notices?: readonly Omit<Notice, 'id' | 'time' | 'count'>[];
}

export type NoticeEntry =
  /** It `replaces` the one that it repeats. */
  | { notice: Notice; replaces?: number | undefined }
  /** The session has been handed all of its own. */
  | { heard: string }
  | { withdrawn: number };

/** A line of the journal is one entry or a list of them. A later entry for the same `seq` replaces an earlier one. */
export type JournalEntry =
  | LedgerRecord
  | Fact
  | NoticeEntry
  | { drop: number }
  | { life: SessionRecord }
  /** If `recorded`, its record enters the ledger too. */
  | { opened: OpenSave; recorded?: true }
  /** Ends the open save of that `seq`. So does any record with that `seq`. */
  | { closed: number };
