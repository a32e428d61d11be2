import type { Notifier } from '../fuse/notifier.js';
import type { BackingTree } from '../overlay/backing-tree.js';
import type { SaveContext } from '../saves/context.js';
import type { Actor, Callers } from '../sessions/callers.js';
import type { Registry } from '../sessions/registry.js';
import type { GitJob, GitResult } from './run-git.js';

/** What the parts of this folder share. */
export interface GitContext
  extends Pick<SaveContext, 'settings' | 'clock' | 'recorder' | 'files' | 'store' | 'work' | 'background'> {
  /** The mount's path. */
  readonly root: string;
  readonly servesOthers: boolean;
  readonly tree: BackingTree;
  readonly caches: Pick<Notifier, 'settled'>;
  /** Settles when what the daemon's own git has written underneath shows through the mount. */
  showOwnWrites(): Promise<unknown>;
  readonly sessions: Registry;
  readonly callers: Callers;
  isBeingSaved(path: string): boolean;
  /** Takes the save of the path, if any, as complete. */
  finishSave(path: string): void;
  /** Takes what is known and under way along with a folder that `apply` renames. */
  moveFolder(actor: Actor, from: string, to: string, members: readonly string[], apply: () => void): void;
  run(job: Omit<GitJob, 'rootFd'>): Promise<GitResult>;
  /** Whether the path is a scratch file or a placeholder. */
  isTransient(path: string): boolean;
}
