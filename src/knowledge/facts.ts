import type { Content } from '../common/content.js';
import { childPath } from '../common/paths.js';
import type { LineRange } from '../text/line-range.js';

// Facts are stored, so a released one never changes its meaning.

/** The author of changes that were made underneath the mount. */
export const UNDERNEATH = '(underneath)';

/** Enough of a text to know it again, or to know another that begins with it. */
export interface Fingerprint {
  readonly size: number;
  readonly digest: string;
  readonly isByAgent?: boolean | undefined;
}

/** One session's unfinished work in one path. */
export interface Mark {
  readonly session: string;
  /** When it last changed the path. */
  readonly time: number;
  /** Whether the path was absent before its first change. */
  readonly created: boolean;
  readonly changedMode: boolean;
  /** What its last change left, where that is known. */
  readonly last?: Content | undefined;
  /** Whether it came from a child that has ended. The session's other children may take it. */
  readonly isInherited?: boolean | undefined;
  /** Whether the file's changes that are nobody else's are part of it, as after `git reset HEAD~`. */
  readonly holdsRest?: boolean | undefined;
}

/** What a save says of its session's memory. */
export interface Lesson {
  /** The session knows the whole of the new version, and needs no older one. */
  readonly knowsAll?: boolean | undefined;
  /** Versions that it read only to make this save, and so was not shown. */
  readonly unshown?: readonly number[] | undefined;
  /** It has shown that it knows this version, so no later save is from an older one. */
  readonly knows?: number | undefined;
  /** It wrote without regard to what it had just read, so it is no loop. */
  readonly ignoredRead?: boolean | undefined;
  readonly merged?: boolean | undefined;
  /** Others may have lost lines: unfinished ones, or any that came after this version. They are yet to be told. */
  readonly tellsSince?: number | undefined;
}

/** A file has a new content, or none. */
export interface Changed {
  readonly is: 'changed';
  readonly path: string;
  readonly session: string;
  readonly time: number;
  readonly after?: Content | undefined;
  readonly stamp?: number | undefined;
  /** Set where it is unfinished work. Others must have read a `guarded` change before they replace it. */
  readonly work?: 'guarded' | 'open' | undefined;
  /** The name that the file had, where it came by a rename. */
  readonly from?: string | undefined;
  /** Set for a save. */
  readonly lesson?: Lesson | undefined;
}

export type Fact =
  | { readonly is: 'mounted'; readonly time: number }
  /** The path has been looked at: for the first time, or it still holds its version, with this mode and stamp. */
  | { readonly is: 'found'; readonly path: string; readonly content: Content; readonly stamp: number }
  /** It has opened the current version. Most of git's reads show the session nothing, and no `glance` does. An edit is made from a `used` one. */
  | {
      readonly is: 'read';
      readonly path: string;
      readonly session: string;
      readonly shows: boolean;
      readonly glance?: 'used' | 'unused' | undefined;
    }
  /** A hook has shown that its model was given the whole of this version. */
  | { readonly is: 'studied'; readonly path: string; readonly session: string; readonly tick: number }
  /** It still had the file open when appends made this version. */
  | { readonly is: 'reached'; readonly path: string; readonly session: string; readonly tick: number }
  /** It may have read half of a save by `saver`. */
  | { readonly is: 'torn'; readonly path: string; readonly session: string; readonly saver: string }
  | Changed
  /** Unfinished work that makes no version: a mode, a symbolic link, or what a commit that was taken back had held. */
  | {
      readonly is: 'touched';
      readonly path: string;
      readonly session: string;
      readonly time: number;
      readonly before?: Content | undefined;
      readonly after?: Content | undefined;
      readonly holdsRest?: boolean | undefined;
    }
  /** A folder was renamed, with these files and links below it. */
  | {
      readonly is: 'moved';
      readonly from: string;
      readonly to: string;
      readonly members: readonly string[];
      readonly session: string;
      readonly time: number;
      readonly isWork: boolean;
    }
  /** A save was refused. `clashed` are lines of the current version. */
  | {
      readonly is: 'refused';
      readonly path: string;
      readonly session: string;
      readonly time: number;
      readonly clashed: readonly LineRange[];
      readonly bytes?: Fingerprint | undefined;
      readonly unshown?: readonly number[] | undefined;
    }
  /** The session's next save is to stand as written. */
  | { readonly is: 'overwrites'; readonly path: string; readonly session: string }
  /** Those who lost lines to this version have been told. */
  | { readonly is: 'told'; readonly path: string; readonly tick: number }
  /** Drops what the session knew of the paths; without one, all that is known of them. */
  | { readonly is: 'forgot'; readonly paths: readonly string[]; readonly session?: string | undefined }
  /** HEAD has the session's work in the paths; without one, everybody's. */
  | { readonly is: 'committed'; readonly paths: readonly string[]; readonly session?: string | undefined }
  | { readonly is: 'madeCommit'; readonly session: string; readonly commit: string }
  | { readonly is: 'releasedCommits'; readonly session: string }
  | { readonly is: 'stashed'; readonly session: string; readonly commit: string }
  /** The session's work in the paths is no longer its own: it is the heir's, or nobody's. */
  | {
      readonly is: 'released';
      readonly paths: readonly string[];
      readonly session: string;
      readonly heir?: string | undefined;
      readonly isInherited?: boolean | undefined;
    }
  /** A git command was taken back, and the work in the path is as it was. */
  | { readonly is: 'reinstated'; readonly path: string; readonly work: readonly Mark[] }
  /** A session with a name that can be resumed has begun, or begun again. */
  | { readonly is: 'began'; readonly session: string }
  /** The session's changes to these paths, and its unfinished work there, go by its new name. */
  | { readonly is: 'reauthored'; readonly paths: readonly string[]; readonly session: string; readonly to: string }
  /** So does all that it has read, committed and stashed. */
  | { readonly is: 'renamed'; readonly session: string; readonly to: string }
  | Ended;

/** Unless it is `gone` for good, what it had read is remembered for a while. Its stashes go to the `heir`. */
export interface Ended {
  readonly is: 'ended';
  readonly session: string;
  readonly gone?: boolean | undefined;
  readonly time?: number | undefined;
  readonly heir?: string | undefined;
}

/** The only paths whose records the fact looks at or changes. */
export function pathsOf(fact: Fact): readonly string[] {
  if (fact.is === 'moved')
    return fact.members.flatMap((name) => [childPath(fact.from, name), childPath(fact.to, name)]);
  if (fact.is === 'changed' && fact.from !== undefined) return [fact.from, fact.path];
  return 'paths' in fact ? fact.paths : 'path' in fact ? [fact.path] : [];
}
