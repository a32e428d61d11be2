import type { Notifier } from '../fuse/notifier.js';
import type { Outcome } from '../linux/spawn.js';
import type { BackingTree } from '../overlay/backing-tree.js';
import type { Overlay } from '../overlay/context.js';
import type { PartingJobs } from '../parting/jobs.js';
import type { SaveContext } from '../saves/context.js';
import type { Callers } from '../sessions/callers.js';
import type { Registry } from '../sessions/registry.js';
import type { Session } from '../sessions/session.js';
import type { GitJob } from './run-git.js';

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
  /** These are made later than the parts of this folder. */
  readonly overlay: Pick<Overlay, 'gate' | 'saves'>;
  isBeingSaved(path: string): boolean;
  liveSession(name: string): Session | undefined;
  run(job: Omit<GitJob, 'rootFd'>): Promise<Outcome>;
  part<Name extends keyof PartingJobs>(
    name: Name,
    job: Parameters<PartingJobs[Name]>[0],
  ): Promise<ReturnType<PartingJobs[Name]>>;
}
