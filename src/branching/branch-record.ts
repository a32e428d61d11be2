import { UserError } from '../common/errors.js';
import type { Repository } from '../review/repository.js';
import { type Change, digestOf } from './commits.js';

/** Enough of a commit to know it again after a rebase, when the commit itself may be gone. */
export interface Likeness {
  readonly author: string;
  readonly patch: string;
  /** Of the message. */
  readonly digest: string;
  readonly parent: string;
  readonly tree: string;
}

/** One of the session's commits, and the commits of the branch that stand for it: its copy, and one for each amend. */
export interface Carried extends Likeness {
  readonly copies: readonly string[];
}

/** What `branch` has put on a branch, so that it can tell that from what anyone else has. */
export interface BranchRecord {
  readonly format: 1;
  readonly session: string;
  /** The ref or commit that it was made on. */
  readonly onto: string;
  /** Whether that was given, and so holds for later calls. */
  readonly isChosen: boolean;
  /** The newest commit that it has from its base. */
  readonly fork: string;
  readonly carried: readonly Carried[];
  /** Commits of the branch that need no more thought: merges of the base, and what the base has taken in. */
  readonly settled: readonly string[];
}

export function likenessOf({ author, patch, message, parents, tree }: Change): Likeness {
  return { author, patch, digest: digestOf(message), parent: parents.join(), tree };
}

/** It names a blob. Flat, so that the record of a deleted `a` is not in the way of `a/b`. */
export const recordRefOf = (branch: string): string => `refs/writefence/branches/${digestOf(encodeURI(branch))}`;

export function readRecord(repository: Repository, branch: string): BranchRecord | undefined {
  const ref = recordRefOf(branch);
  const text = repository.answer(['cat-file', 'blob', ref]);
  if (text === undefined) return undefined;
  if (text.startsWith('{"format":1,')) return JSON.parse(text);
  throw new UserError(`${ref}, the record of ${branch}, is damaged or was written by a newer writefence`);
}
