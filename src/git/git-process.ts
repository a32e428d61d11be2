import type { ExitWatch } from '../linux/processes.js';
import type { Session } from '../sessions/session.js';
import type { GitCommandLine, LaneName } from './command-line.js';
import type { SharedRepository, Turn } from './shared-repository.js';
import type { StagingArea } from './staging-area.js';
import type { Transaction } from './transaction.js';
import type { CommandViewer } from './view/command-viewer.js';

/** A running git program that has found its repository. */
export interface GitProcess {
  readonly pid: number;
  readonly session: Session;
  readonly shared: SharedRepository;
  readonly lanes: Set<LaneName>;
  readonly watch: ExitWatch;
  /** Run in order when it has ended. */
  readonly cleanups: (() => unknown)[];
  /** Set until it may go on. */
  starting?: Promise<void> | undefined;
  command?: GitCommandLine | undefined;
  /** The git that started it, directly or through git's own scripts. */
  parent?: GitProcess | undefined;
  turn?: Turn | undefined;
  transaction?: Transaction | undefined;
  area?: StagingArea | undefined;
  viewer?: CommandViewer | undefined;
  /** The folder whose index it finds, where that is not its area's. */
  indexFolder?: string | undefined;
  /** The folder that has its party's part of the stash, where that is not all of it. */
  stashFolder?: string | undefined;
  /** Set where it was refused at its start. It may change nothing, and fails with this when it tries to begin. */
  errno?: number | undefined;
}

/** Its own command, and those of the gits that started it. An alias is the outermost. */
export function commandsOf(process: GitProcess | undefined): GitCommandLine[] {
  return process ? [...(process.command ? [process.command] : []), ...commandsOf(process.parent)] : [];
}
