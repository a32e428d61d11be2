import { createHash } from 'node:crypto';
import { type LedgerRecord, UNDERNEATH } from '../ledger/record.js';

/** The record that wrote a line. */
export type Writer = Pick<LedgerRecord, 'session' | 'seq' | 'start'>;

/**
 * Why a line has no session. `unrecorded`: it is older than the ledger, or came while the tree was not mounted.
 * `git`: git brought it in, and no session is known to have written it. `lost`: the versions that would tell are gone.
 */
export type Unknown = 'unrecorded' | 'git' | 'lost';

export type Author = Writer | Unknown;

export interface Line {
  /** With its line end, one character a byte. A line from a checkpoint has only its digest. */
  readonly text: string;
  readonly author: Author;
  /** The same for lines that came together. */
  readonly place: unknown;
}

export const isWriter = (author: Author | undefined): author is Writer => typeof author === 'object';

export const nameOf = (author: Author): string => (isWriter(author) ? author.session : `(${author})`);

/** Whose the new lines of a change are. git, `undo` and `restore` only carry lines that somebody else wrote. */
export function authorOf({ session, seq, start, process, before }: LedgerRecord): Author {
  if (/^(?:git(?:-|$)|jj$)/.test(process)) return 'git';
  if (/^(?:undo|restore)-[0-9a-f]{6}$/.test(session)) return 'lost';
  // Underneath the mount, a file that was never seen before may have been overwritten, not created.
  return session === UNDERNEATH && !before ? 'unrecorded' : { session, seq, start };
}

export const isDigest = (text: string): boolean => text.startsWith('\0');

/** Enough to know a line again. */
export function digestOf(text: string): string {
  return isDigest(text) ? text : `\0${createHash('sha256').update(text.trimEnd()).digest('base64').slice(0, 8)}`;
}
