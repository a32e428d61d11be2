import type { Clock } from '../common/clock.js';
import type { Recorder } from '../ledger/recorder.js';
import type { ProcessTable } from '../linux/process-table.js';
import type { Settings } from '../policy/settings.js';
import type { Session } from '../sessions/session.js';
import type { Comparer } from './compare-jobs.js';
import type { FileStates } from './file-states.js';
import type { Queue } from './queue.js';
import type { Save } from './save.js';
import type { VersionStore } from './store.js';
import type { TreeRepair } from './tree-file.js';
import type { UnfinishedWork } from './unfinished-work.js';

/** What the parts of this folder share. */
export interface SaveContext {
  readonly settings: Settings;
  readonly clock: Clock;
  readonly processes: ProcessTable;
  readonly recorder: Recorder;
  readonly files: FileStates;
  readonly store: VersionStore;
  readonly work: UnfinishedWork;
  readonly queue: Queue;
  readonly comparer: Comparer;
  readonly repair: TreeRepair;
  readonly openSaves: Set<Save>;
  /** Work that no request waits for. A failure is logged. Reports wait for it, unless it is not `brief`. */
  background(what: string, job: Promise<unknown>, brief?: boolean): void;
  /** Ends the sessions whose command has just ended. */
  reapSessions(): void;
  isIgnored(path: string): boolean;
  /** Finishes the work in these paths that turns out to be committed. */
  checkCommitted(paths: string[]): Promise<void>;
  mayWrite(session: Session, path: string): boolean;
}
