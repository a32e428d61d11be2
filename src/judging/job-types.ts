import type { Step } from '../knowledge/weave.js';
import type { Evidence, Share, Verdict } from './verdict.js';

/** The first `size` bytes of a kept blob or of an open descriptor. */
export interface Source {
  readonly file: string | number;
  /** Where a blob is if it has been packed. */
  readonly list?: string | undefined;
  readonly size: number;
}

/** A version in which there was a file, or the first one, which may have had none. */
export interface KeptVersion extends Step {
  readonly source: Source;
}

/**
 * `whole`: the content is complete. `overlay`: it is complete too, but only its first `written` bytes are new,
 * because it was written over the old one without truncating. `start`: more may follow.
 */
export type Extent = 'whole' | 'overlay' | 'start';

export interface JudgeJob {
  /** Oldest first. The last is the one that the save replaces. */
  readonly versions: readonly KeptVersion[];
  readonly content: Source;
  readonly extent: Extent;
  readonly written: number;
  readonly evidence: Evidence;
  readonly isRetry: boolean;
  /** The largest content that is compared by lines. */
  readonly maxBytes: number;
}

export interface LossesJob {
  /** The last is the one that the save replaced. */
  readonly versions: readonly KeptVersion[];
  readonly after: Source | Uint8Array;
  readonly session: string;
  /** Lines count if they are unfinished work, or came after this version. */
  readonly since: number;
}

/** Lines that a save has taken from one author, as ranges of the version before it. */
export interface Loss extends Share {
  /** Whether their words are all still there. */
  readonly isReformed: boolean;
}

/** The comparisons of contents, which run on the helper thread. */
export interface Comparer {
  /** For the start of a save, any verdict is final, and none means that it is too early to tell. */
  judge(job: JudgeJob): Promise<Verdict | undefined>;
  losses(job: LossesJob): Promise<Loss[]>;
}
