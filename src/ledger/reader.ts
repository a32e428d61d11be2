import type { Statement } from 'better-sqlite3';
import { nativeName } from '../common/names.js';
import type { StateFolder } from '../common/state-folder.js';
import { type Connection, explainLedgerError, openDatabase } from './database.js';
import { Family } from './family.js';
import { ingestToRead } from './ingest.js';
import { Lives } from './lives.js';
import type { LedgerRecord, SessionRecord } from './record.js';
import { type RecordRow, recordOf, rowsOf, type SessionRow, sessionOf } from './rows.js';

export interface RecordFilter {
  /** This session and its descendants. */
  session?: string | Family | undefined;
  /** Records whose `path` or `to` is this path or lies below it. */
  path?: string | undefined;
  /** Records that ended at or after this time, in Unix seconds. */
  since?: number | undefined;
  afterSeq?: number | undefined;
  untilSeq?: number | undefined;
  seqs?: readonly number[] | undefined;
  /** Leaves out the guarded writes and appends, which are most of a ledger, except these. */
  savesAmong?: readonly number[] | undefined;
  /** Leaves out reads. */
  changesOnly?: boolean | undefined;
  /** Leaves out the changes to files that have no content on record: those in caches and dependency folders. */
  versioned?: boolean | undefined;
  /** Leaves out all that has a `zone`. */
  guarded?: boolean | undefined;
  commit?: string | undefined;
  /** Leaves out all but the commits that were made. */
  commitsOnly?: boolean | undefined;
  /** By `seq`, unless told otherwise. */
  order?: 'seq' | 'newest' | 'start' | undefined;
  limit?: number | undefined;
}

/** A range of `seq`. Its digest changes when it gains or loses a record, as even an old one may: a long save is recorded late. */
export interface Stretch {
  afterSeq: number;
  untilSeq: number;
  digest: string;
}

const STRETCH_LENGTH = 2048;
/** Past so many changes in a folder, going through the ledger finds the first ones sooner than sorting them all. */
const MAX_LOOKED_UP = 20_000;
const BY_PATH = "FROM records INDEXED BY changes_by_path WHERE op <> 'read' AND";
const BY_TARGET = 'FROM records INDEXED BY changes_by_target WHERE';
const ORDER = { seq: 'seq', newest: 'seq DESC', start: 'start, seq' } as const;

/** Reads one tree's ledger, mounted or not. */
export class LedgerReader {
  readonly db: Connection;
  private readonly statements = new Map<string, Statement>();

  constructor(readonly state: StateFolder) {
    this.db = openDatabase(state);
    this.catchUp();
  }

  /** Takes in everything that the daemon has acknowledged so far. */
  catchUp(): void {
    try {
      ingestToRead(this.db, this.state.journal);
    } catch (error) {
      throw explainLedgerError(error, this.state.ledger);
    }
  }

  /** Streams the matching records. */
  *records(filter: RecordFilter = {}): Generator<LedgerRecord> {
    const conditions = ['1'];
    const values: unknown[] = [];
    const where = (condition: string, ...bound: unknown[]): void => {
      conditions.push(condition);
      values.push(...bound);
    };
    const family = typeof filter.session === 'string' ? this.familyOf(filter.session) : filter.session;
    if (family) where('session IN (SELECT value FROM json_each(?))', JSON.stringify(family.names));
    if (filter.since !== undefined) where('+"end" >= ?', filter.since);
    if (filter.since !== undefined && !filter.seqs)
      where('seq >= (SELECT min(seq) FROM records INDEXED BY records_by_end WHERE "end" >= ?)', filter.since);
    if (filter.afterSeq !== undefined) where('seq > ?', filter.afterSeq);
    if (filter.untilSeq !== undefined) where('seq <= ?', filter.untilSeq);
    if (filter.seqs) where('seq IN (SELECT value FROM json_each(?))', JSON.stringify(filter.seqs));
    if (filter.savesAmong) {
      const among = 'seq IN (SELECT value FROM json_each(?))';
      where(`(op NOT IN ('write', 'append') OR zone IS NOT NULL OR ${among})`, JSON.stringify(filter.savesAmong));
    }
    if (filter.changesOnly) where("op <> 'read'");
    if (filter.versioned) {
      where("(op NOT IN ('write', 'append', 'unlink') OR coalesce(before, after, submitted) IS NOT NULL)");
    }
    if (filter.guarded) where('zone IS NULL');
    if (filter.commit !== undefined) where('"commit" = ?', filter.commit);
    if (filter.commitsOnly) {
      where('seq IN (SELECT seq FROM records INDEXED BY records_by_commit WHERE "commit" IS NOT NULL)');
      where("op = 'commit' AND outcome <> 'refused'");
    }
    if (filter.path) {
      const [condition, bound] = this.withinPath(filter.path, filter.changesOnly);
      where(condition, ...bound);
    }
    const sql = `SELECT * FROM records WHERE ${conditions.join(' AND ')} ORDER BY ${ORDER[filter.order ?? 'seq']} LIMIT ?`;
    let [room, lives] = [filter.limit ?? Infinity, family?.lives];
    if (room === 0) return;
    try {
      // Some rows of a family's names may be of other lives, so there SQLite cannot count them.
      const rows = rowsOf(this.db.prepare(sql), ...values, family ? -1 : (filter.limit ?? -1));
      for (const row of rows) {
        if (family && !family.made(row)) continue;
        // Read while the query is open, they are as new as its rows.
        lives ??= this.lives();
        const record = recordOf(row);
        record.parent = lives.at(row)?.parent;
        yield record;
        if (--room === 0) return;
      }
    } catch (error) {
      throw explainLedgerError(error, this.state.ledger);
    }
  }

  /** The `seq` of each change whose `path` or `to` is this very name. */
  changesNaming(name: string): number[] {
    return this.all(`SELECT seq ${BY_PATH} path = @name UNION ALL SELECT seq ${BY_TARGET} "to" = @name`, {
      name: nativeName(name),
    }).map(({ seq }) => seq);
  }

  /** Those of them that have a `to`. */
  movesNaming(name: string): LedgerRecord[] {
    const sql = `SELECT * FROM records INDEXED BY moves_by_path WHERE path = @name AND "to" IS NOT NULL
                 UNION ALL SELECT * ${BY_TARGET} "to" = @name`;
    return this.all(sql, { name: nativeName(name) }).map(recordOf);
  }

  /** The whole ledger in stretches, newest first. */
  *stretches(): Generator<Stretch> {
    try {
      const last = this.db.prepare('SELECT coalesce(max(seq), 0) FROM records').pluck().get() as number;
      const digest = this.db
        .prepare("SELECT count(*) || ' ' || total(seq) FROM records WHERE seq > ? AND seq <= ?")
        .pluck();
      for (let afterSeq = last - (last % STRETCH_LENGTH); afterSeq >= 0; afterSeq -= STRETCH_LENGTH) {
        const untilSeq = afterSeq + STRETCH_LENGTH;
        yield { afterSeq, untilSeq, digest: digest.get(afterSeq, untilSeq) as string };
      }
    } catch (error) {
      throw explainLedgerError(error, this.state.ledger);
    }
  }

  /** The lives of the named sessions, oldest first. */
  sessions(): SessionRecord[] {
    return (this.db.prepare('SELECT * FROM sessions ORDER BY start').all() as SessionRow[]).map(sessionOf);
  }

  lives(): Lives {
    return new Lives(this.sessions());
  }

  familyOf(session: string): Family {
    return new Family(this.lives(), session);
  }

  close(): void {
    this.db.close();
  }

  /** Only changes have an index by path. */
  private withinPath(path: string, changesOnly = false): [condition: string, bound: unknown[]] {
    const [ofPath, ofTarget] = [rangesOf('path'), rangesOf('"to"')];
    const bounds = boundsOf(path);
    const lookUps = [
      ...ofPath.map((range) => `SELECT seq ${BY_PATH} ${range}`),
      ...ofTarget.map((range) => `SELECT seq ${BY_TARGET} ${range}`),
    ].join(' UNION ALL ');
    const isFew =
      changesOnly && this.all(`${lookUps} LIMIT 1 OFFSET ${MAX_LOOKED_UP}`, ...bounds, ...bounds).length === 0;
    return [isFew ? `seq IN (${lookUps})` : `(${[...ofPath, ...ofTarget].join(' OR ')})`, [...bounds, ...bounds]];
  }

  private all(sql: string, ...bound: unknown[]): RecordRow[] {
    try {
      const statement = this.statements.get(sql) ?? this.db.prepare(sql);
      this.statements.set(sql, statement);
      return statement.all(...bound) as RecordRow[];
    } catch (error) {
      throw explainLedgerError(error, this.state.ledger);
    }
  }
}

/** A path and what lies below it, as ranges that an index can serve. Names below a UTF-8 folder may be stored as BLOBs. */
function rangesOf(column: string): string[] {
  const below = `${column} > ? AND ${column} < ?`;
  return [`${column} = ?`, below, below];
}

/** The values for those ranges. `0` follows `/`. */
function boundsOf(path: string): unknown[] {
  const bounds = [path, `${path}/`, `${path}0`].map(nativeName);
  return [...bounds, ...bounds.slice(1).map((bound) => Buffer.from(bound))];
}
