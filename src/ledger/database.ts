import { statSync } from 'node:fs';
import type Database from 'better-sqlite3';
import { codeOf, messageOf, UserError } from '../common/errors.js';
import type { StateFolder } from '../common/state-folder.js';
import { journalSegments } from './segments.js';
import { sqlite } from './sqlite.js';

export type Connection = Database.Database;

/** Entry N takes the schema from version N to N + 1. Released entries never change. */
const MIGRATIONS: readonly string[] = [
  `CREATE TABLE records (
     seq INTEGER PRIMARY KEY,
     session TEXT NOT NULL,
     pid INTEGER NOT NULL,
     process TEXT NOT NULL,
     op TEXT NOT NULL,
     path TEXT NOT NULL,
     "to" TEXT,
     start REAL NOT NULL,
     "end" REAL NOT NULL,
     bytes INTEGER NOT NULL,
     outcome TEXT NOT NULL,
     reason TEXT,
     waited REAL,
     before TEXT,
     after TEXT,
     submitted TEXT,
     members TEXT,
     "commit" TEXT
   );
   CREATE INDEX changes_by_path ON records (path) WHERE op <> 'read';
   CREATE INDEX changes_by_target ON records ("to") WHERE "to" IS NOT NULL;
   CREATE TABLE sessions (
     stamp INTEGER NOT NULL,
     name TEXT NOT NULL,
     label TEXT,
     write TEXT,
     start REAL NOT NULL,
     "end" REAL,
     PRIMARY KEY (stamp, name)
   );
   CREATE TABLE open_saves (seq INTEGER PRIMARY KEY, save TEXT NOT NULL);
   CREATE TABLE journal_position (segment INTEGER NOT NULL, offset INTEGER NOT NULL, last_seq INTEGER NOT NULL);
   INSERT INTO journal_position VALUES (0, 0, 0);`,
  `CREATE TABLE knowledge (
     folder TEXT NOT NULL,
     name TEXT NOT NULL,
     line TEXT NOT NULL,
     urgent INTEGER NOT NULL,
     time INTEGER NOT NULL,
     PRIMARY KEY (folder, name)
   ) WITHOUT ROWID;
   CREATE TABLE knowledge_header (one INTEGER PRIMARY KEY, header TEXT NOT NULL);
   CREATE TABLE notices (id INTEGER PRIMARY KEY, session TEXT NOT NULL, notice TEXT NOT NULL, heard INTEGER NOT NULL);`,
  // From here on a kept version may be packed, or share its file with another.
  'ALTER TABLE records ADD COLUMN zone TEXT',
  'ALTER TABLE sessions ADD COLUMN parent TEXT',
  'CREATE TABLE attributions (path TEXT PRIMARY KEY, seq INTEGER NOT NULL, packed BLOB NOT NULL)',
  `CREATE INDEX changes_by_session ON records (session) WHERE op <> 'read';
   CREATE INDEX moves_by_path ON records (path) WHERE "to" IS NOT NULL;
   CREATE INDEX records_by_end ON records ("end");
   CREATE INDEX records_by_commit ON records ("commit") WHERE "commit" IS NOT NULL;`,
];

export const isDiskFull = (error: unknown): boolean => /^SQLITE_(FULL|IOERR)|^ENOSPC/.test(codeOf(error) ?? '');

/** On a full disk the file by which connections share the ledger cannot be made. None is open then, so one can do without. */
function connect(file: string, isAlone = false): Connection {
  const Sqlite = sqlite();
  const db = new Sqlite(file, { timeout: 30_000 });
  try {
    if (isAlone) db.pragma('locking_mode = EXCLUSIVE');
    db.pragma('journal_mode = WAL');
    db.pragma('synchronous = NORMAL');
    migrate(db, file);
    return db;
  } catch (error) {
    db.close();
    if (isAlone || !isDiskFull(error)) throw error;
    return connect(file, true);
  }
}

/** Opens the ledger, creating or migrating it as needed. */
export function openDatabase({ ledger: file, journal }: StateFolder): Connection {
  const { SqliteError } = sqlite();
  try {
    // SQLite takes an empty file for a new database.
    if (statSync(file, { throwIfNoEntry: false })?.size === 0 && journalSegments(journal).length > 0)
      throw new SqliteError('it is empty', 'SQLITE_CORRUPT');
    return connect(file);
  } catch (error) {
    throw explainLedgerError(error, file);
  }
}

function migrate(db: Connection, file: string): void {
  const version = (): number => db.pragma('user_version', { simple: true }) as number;
  if (version() > MIGRATIONS.length) {
    throw new UserError(`the ledger ${file} has format ${version()}, which needs a newer writefence`);
  }
  if (version() === MIGRATIONS.length) return;
  db.transaction(() => {
    for (const migration of MIGRATIONS.slice(version())) db.exec(migration);
    db.pragma(`user_version = ${MIGRATIONS.length}`);
  }).immediate();
}

/** Turns what SQLite throws into a message with the cure. */
export function explainLedgerError(error: unknown, file: string): UserError {
  if (error instanceof UserError) return error;
  const [code, message] = [codeOf(error) ?? '', messageOf(error)];
  if (/^SQLITE_(CORRUPT|NOTADB)/.test(code)) {
    return new UserError(
      `the ledger ${file} is damaged (${message}). Move it aside, and the next mount starts a new one`,
    );
  }
  if (isDiskFull(error)) {
    return new UserError(`cannot write the ledger ${file} (${message}). Its disk may be full: free some space there`);
  }
  return new UserError(`cannot use the ledger ${file}: ${message}`);
}
