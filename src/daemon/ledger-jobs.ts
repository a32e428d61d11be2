import { readlinkSync } from 'node:fs';
import { getPriority, setPriority } from 'node:os';
import { basename } from 'node:path';
import type { StateFolder } from '../common/state-folder.js';
import { type CollectJob, collect, unshareVersions } from '../ledger/collect.js';
import { type Connection, explainLedgerError, openDatabase } from '../ledger/database.js';
import { ingestJournal, journalPosition } from '../ledger/ingest.js';
import { interruptedSaves } from '../ledger/open-saves.js';
import { packRecent } from '../ledger/recent.js';

const BACKGROUND_NICENESS = 10;

/** All that the daemon does with SQLite. They share one connection. */
export function ledgerJobs(state: StateFolder) {
  let connection: Connection | undefined;

  function withLedger<T>(use: (db: Connection) => T): T {
    try {
      if (!connection) {
        connection = openDatabase(state);
        // It only ever adds at the end.
        connection.pragma('cache_size = -2000');
      }
      ingestJournal(connection, state.journal);
      return use(connection);
    } catch (error) {
      throw explainLedgerError(error, state.ledger);
    }
  }

  return {
    ready: () => true,
    open: (replaySince: number | undefined) =>
      withLedger((db) => ({
        position: journalPosition(db),
        interrupted: interruptedSaves(db),
        recent: replaySince === undefined ? undefined : packRecent(db, replaySince),
      })),
    /** Nobody waits for the ledger: a reader takes in the journal itself. On Linux a priority is a thread's own. */
    yieldToCallers: () =>
      setPriority(Number(basename(readlinkSync('/proc/thread-self'))), Math.max(BACKGROUND_NICENESS, getPriority())),
    unshare: () => unshareVersions(state.versions),
    ingest: () => withLedger(() => {}),
    collect: (job: CollectJob) => withLedger((db) => collect(db, state.versions, job)),
    close: () => withLedger((db) => void db.close()),
  };
}

export type LedgerJobs = ReturnType<typeof ledgerJobs>;
