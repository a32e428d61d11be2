import { readlinkSync, statSync } from 'node:fs';
import { getPriority, setPriority } from 'node:os';
import { basename } from 'node:path';
import type { StateFolder } from '../common/state-folder.js';
import { type CollectJob, planCollection } from '../ledger/collect.js';
import { type Connection, explainLedgerError, openDatabase } from '../ledger/database.js';
import { factsOfFormat1 } from '../ledger/format-1.js';
import { ingestJournal, ingestToRead, journalPosition } from '../ledger/ingest.js';
import { interruptedSaves } from '../ledger/open-saves.js';
import { applyFacts, hasKnowledge, loadKnowledge } from '../ledger/stored-knowledge.js';
import { loadNotices } from '../ledger/stored-notices.js';
import type { StoredSession } from '../sessions/session.js';
import { Inventory } from '../store/inventory.js';

const BACKGROUND_NICENESS = 10;
/** A mount forgets the files that nobody has read or changed for this long, and not in a live session's time. */
const REMEMBERED_SECONDS = 14 * 86_400;

/** All that the daemon does with SQLite. They share one connection. */
export function ledgerJobs(state: StateFolder) {
  const inodeOfLedger = (): number | undefined => statSync(state.ledger, { throwIfNoEntry: false })?.ino;
  let connection: Connection | undefined;
  let inode: number | undefined;

  function withLedger<T>(use: (db: Connection) => T, ingest = ingestJournal): T {
    try {
      // If the state folder was deleted, a reader may have begun a new ledger.
      if (connection && inodeOfLedger() !== inode) connection = void connection.close();
      if (!connection) {
        connection = openDatabase(state);
        inode = inodeOfLedger();
        // It only ever adds at the end.
        connection.pragma('cache_size = -2000');
      }
      ingest(connection, state.journal);
      return use(connection);
    } catch (error) {
      throw explainLedgerError(error, state.ledger);
    } finally {
      if (connection?.inTransaction) connection.exec('ROLLBACK');
    }
  }

  return {
    ready: () => true,
    /** What a daemon that starts needs of the last one. After an unmount, only sessions that still live keep their notices. */
    open: ({ sessions, died }: { sessions: readonly StoredSession[]; died: boolean }) =>
      withLedger((db) => {
        const live = new Map(sessions.flatMap(({ name, start, end }) => (end === undefined ? [[name, start]] : [])));
        if (!hasKnowledge(db)) db.transaction(() => applyFacts(db, factsOfFormat1(db, live))).immediate();
        return {
          position: journalPosition(db),
          lastRecordedAt: db.prepare('SELECT "end" FROM records ORDER BY seq DESC').pluck().get() as number | undefined,
          interrupted: interruptedSaves(db),
          snapshot: loadKnowledge(db, Math.min(Date.now() / 1000 - REMEMBERED_SECONDS, ...live.values())),
          notices: loadNotices(db, died ? undefined : [...live.keys()]),
        };
      }),
    /** Nobody waits for the ledger: a reader takes in the journal itself. On Linux a priority is a thread's own. */
    yieldToCallers: () =>
      setPriority(Number(basename(readlinkSync('/proc/thread-self'))), Math.max(BACKGROUND_NICENESS, getPriority())),
    unshare: () => new Inventory(state).unshareFromTree(),
    ingest: () => withLedger(() => {}),
    collect: (job: CollectJob) => withLedger((db) => planCollection(db, state, job), ingestToRead),
    close: () => withLedger((db) => void db.close()),
  };
}

export type LedgerJobs = ReturnType<typeof ledgerJobs>;
