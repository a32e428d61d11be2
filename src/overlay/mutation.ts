import type { Attempt } from '../common/wait.js';
import type { Operation, UnguardedZone } from '../ledger/record.js';
import type { Actor } from '../sessions/actor.js';

/** Inside a git folder; on a free path; or anywhere else, where changes are guarded and versioned. */
export type Zone = 'git' | 'free' | 'guarded';

/** What a mutation does to one path. */
export interface Effect {
  readonly path: string;
  /** `replace` puts another file at a name that is taken. */
  readonly kind: 'create' | 'change' | 'replace' | 'remove';
  /** Of the entry that is made, changed or removed. */
  readonly mode: number;
  /** Filled in by the gate. */
  zone?: Zone;
  /** Filled in too, where it is not guarded and `undo` must still know of it. */
  unguarded?: UnguardedZone | undefined;
  /** Set by the gate where the path is outside the session's rights, and allowed so that real tools work. */
  allowance?: 'scratch' | 'parent' | 'placeholder';
}

/** What git does in its own folders is left out of the ledger. */
export const isRecorded = ({ zone, unguarded }: Effect): boolean => zone !== 'git' || unguarded !== undefined;

/** Every change to the tree takes this form, and passes the gate. */
export interface Mutation {
  readonly op: Operation;
  readonly path: string;
  readonly to?: string | undefined;
  /** The one on `path` comes first, then the one on `to`. */
  readonly effects: readonly Effect[];
  /** Set where the daemon makes it for git, and has kept others' lines in. */
  readonly sparesOthers?: boolean;
}

/** What the overlay asks of whoever looks after the repositories. Methods that take an `Attempt` may throw `Wait`. */
export interface RepositoryGuard {
  /** A file in a git folder is being opened to read. */
  opening(actor: Actor, path: string, attempt: Attempt): void;
  /** Whether the actor's reads show its session anything. Those of most git commands do not. */
  informs(actor: Actor): boolean;
  /** Whether it is a git command that changes the tree from what git has stored. */
  writesAsGit(actor: Actor): boolean;
  /** Whether it is git at work in this git folder of its own, and not one that deletes it as any program would. */
  isAtHome(actor: Actor, gitFolder: string): boolean;
  /** Refuses what the rules for git forbid. */
  admit(actor: Actor, mutation: Mutation, attempt: Attempt): void;
  /** The mutation has passed the gate and comes next. */
  admitted(actor: Actor, mutation: Mutation): void;
  applied(actor: Actor, mutation: Mutation): Promise<void> | undefined;
  /** An open file is about to change, to have `data` written to it or in some other way. */
  changing(actor: Actor, path: string, attempt: Attempt, data?: Buffer): void;
  /** Whether it is git, and may make this change whatever the session's write set. */
  mayCheckOut(actor: Actor, effect: Effect): boolean;
  /** The folder in which the caller's party keeps its own file of this name, if that is not the one given. */
  ownFolder(folder: string, name: string, attempt: Attempt): string | undefined;
  /** Something at this path has changed that may bear on what is a repository, or on what is ignored. */
  layoutChanged(path: string): void;
  isIgnored(path: string, folder: boolean): boolean;
  /** Whether some ignore rule is about files that the folder could hold. */
  couldHoldIgnored(folder: string): boolean;
  /** Whether git ignores the file, going by the tracked files as last read. It never waits. */
  ignoresFile(path: string): boolean;
  /** For a folder, whether a tracked file is below it. Throws `Wait`. */
  isTracked(path: string): boolean;
}
