import type { Clock } from '../common/clock.js';
import type { Comparer } from '../judging/job-types.js';
import type { Recorder } from '../ledger/recorder.js';
import type { ProcessTable } from '../linux/process-table.js';
import type { Settings } from '../policy/settings.js';
import type { Session, Undoing } from '../sessions/session.js';
import type { VersionStore } from '../store/store.js';
import type { Files } from './files.js';
import type { QuietWork } from './quiet-work.js';
import type { Readings } from './readings.js';
import type { TreeAccess } from './tree-file.js';
import type { UnfinishedWork } from './unfinished-work.js';

/** What the parts of this folder are given. */
export interface SaveContext {
  readonly settings: Settings;
  readonly clock: Clock;
  readonly processes: ProcessTable;
  readonly recorder: Recorder;
  readonly files: Files;
  readonly readings: Readings;
  readonly work: UnfinishedWork;
  readonly store: VersionStore;
  readonly comparer: Comparer;
  readonly tree: TreeAccess;
  readonly quietWork: Pick<QuietWork, 'changed'>;
  /** Makes the state folder anew if it has been deleted, and says whether it did. */
  renewsState(): boolean;
  /** Whether a live session's write set names this path in an output folder. */
  isDeclaredOutput(path: string): boolean;
  /** Work that no request waits for. A failure is logged. Reports wait for it, unless it is not `brief`. */
  background(what: string, job: Promise<unknown>, brief?: boolean): void;
  /** Ends the sessions whose command has just ended. */
  reapSessions(): void;
  isIgnored(path: string): boolean;
  /** Finishes the work in these paths that turns out to be committed. */
  checkCommitted(paths: string[]): Promise<void>;
  /** Set if this is the name of a session of `undo`, which may have ended. */
  undoingOf(name: string): Undoing | undefined;
  mayWrite(session: Session, path: string): boolean;
}
