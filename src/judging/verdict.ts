import type { Fingerprint } from '../knowledge/facts.js';
import type { LineRange } from '../text/line-range.js';

// What goes into the judgement of a save, and what comes out. Numbers that stand for versions are ticks.

/** What is known of where a save came from. */
export interface Evidence {
  readonly session: string;
  readonly path: string;
  /** Set where a program seems to have made it from what it had just read. */
  readonly derived?: Derivation | undefined;
  /** What it may be made from otherwise, oldest first. */
  readonly bases: readonly number[];
  /** The newest version that the session may have been shown. */
  readonly shown: number;
  /** The newest that it has read, if only by a glance. */
  readonly read: number;
  /** How far appends had taken the file while it still had it open. */
  readonly reached: number;
  /** The sessions whose unfinished lines it may not merely take back. */
  readonly holders: readonly string[];
  /** Those of them whose unfinished lines it has never been shown. */
  readonly unread: readonly string[];
  readonly refused: readonly Fingerprint[];
  /** Lines that clashed and have been read since. It may replace them; with the same bytes only if the writer itself read. */
  readonly reconsidered?:
    | { readonly tick: number; readonly lines: readonly LineRange[]; readonly isByWriter: boolean }
    | undefined;
}

export interface Derivation {
  readonly from: number;
  readonly reached: number;
}

/** One author's part in a verdict. */
export interface Share {
  readonly author: string;
  readonly lines: readonly LineRange[];
}

export type Cause =
  /** It and a change that it lacks cannot both be kept. */
  | 'clash'
  /** It lacks a change that the session may have seen, so it may be stale or deliberate. */
  | 'doubt'
  /** It only puts back what another's unfinished lines replaced. */
  | 'revert'
  /** It lacks unfinished lines that the session was never shown. */
  | 'unread'
  /** The same bytes were refused before. */
  | 'repeat'
  /** It may be made from half of another save. */
  | 'torn';

export interface Stands {
  readonly kind: 'stands';
  readonly isDerived: boolean;
  /** Set where it replaces others' lines, and so shows that the session knows the version that had them. */
  readonly knows?: number | undefined;
}

export interface Merged extends Omit<Stands, 'kind'> {
  readonly kind: 'merged';
  readonly content: Uint8Array;
  /** All ranges are those of the merged content. */
  readonly ownLines: readonly LineRange[];
  readonly others: readonly Share[];
}

export interface Refused {
  readonly kind: 'refused';
  readonly cause: Cause;
  /** For a clash, what kind. */
  readonly detail?: string | undefined;
  /** The ranges are those of the file. */
  readonly others: readonly Share[];
  /** Those of them that the save replaces with lines of its own. */
  readonly clashed: readonly LineRange[];
  readonly bytes?: Fingerprint | undefined;
}

export type Verdict = Stands | Merged | Refused;

/** A refusal that concerns no lines in particular. */
export function refusedWhole(cause: Cause, authors: Iterable<string>, detail?: string): Refused {
  const others = [...new Set(authors)].map((author) => ({ author, lines: [] }));
  return { kind: 'refused', cause, detail, others, clashed: [] };
}

export const TOO_LARGE = 'the file is too large to merge (`limits.mergeMiB`)';
