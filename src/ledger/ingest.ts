import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { codeOf } from '../common/errors.js';
import type { Fact } from '../knowledge/facts.js';
import { type Connection, isDiskFull } from './database.js';
import type { JournalEntry } from './record.js';
import { recordValues } from './rows.js';
import { journalSegments, readSegment, setAsideDamaged } from './segments.js';
import { applyFacts } from './stored-knowledge.js';
import { noticeWriter } from './stored-notices.js';

export interface JournalPosition {
  segment: number;
  offset: number;
  last_seq: number;
}

export function journalPosition(db: Connection): JournalPosition {
  return db.prepare('SELECT * FROM journal_position').get() as JournalPosition;
}

/**
 * Moves what the daemon has journaled into the ledger. Any process may call this at any time:
 * the position moves in the same transaction as the records.
 */
export function ingestJournal(db: Connection, journalDir: string): void {
  const segments = journalSegments(journalDir);
  const facts: Fact[] = [];
  const apply = entryWriter(db, facts);
  const ingestSegment = db.transaction((segment: number) => {
    const position = journalPosition(db);
    if (segment < position.segment) return;
    const start = segment === position.segment ? position.offset : 0;
    const file = join(journalDir, String(segment));
    const { lines, isCutShort } = readSegment(file, start);
    if (lines.length === 0 && segment === position.segment && !isCutShort) return;
    let lastSeq = position.last_seq;
    let isDamaged = isCutShort;
    for (const line of lines.toString().split('\n')) {
      const seq = applyLine(line, apply);
      // The lines around it are good.
      if (seq === undefined) isDamaged = true;
      else lastSeq = Math.max(lastSeq, seq);
    }
    if (!keepFacts(db, facts.splice(0)) || isDamaged) setAsideDamaged(file);
    const next = isCutShort ? [segment + 1, 0] : [segment, start + lines.length];
    db.prepare('UPDATE journal_position SET segment = ?, offset = ?, last_seq = ?').run(...next, lastSeq);
  });
  for (const segment of segments) ingestSegment.immediate(segment);
  if (segments.length < 2 || db.inTransaction) return;
  // The journal is the only other copy, so the ledger reaches the disk before a segment goes.
  db.pragma('wal_checkpoint(PASSIVE)');
  for (const segment of segments.slice(0, -1)) rmSync(join(journalDir, String(segment)), { force: true });
}

/** The same for a reader. On a full disk they stay in memory, in a transaction that is never committed. */
export function ingestToRead(db: Connection, journalDir: string): void {
  if (db.inTransaction) db.exec('ROLLBACK');
  try {
    ingestJournal(db, journalDir);
  } catch (error) {
    if (!isDiskFull(error)) throw error;
    db.exec('PRAGMA cache_spill = OFF; PRAGMA temp_store = MEMORY; BEGIN IMMEDIATE');
    ingestJournal(db, journalDir);
  }
}

/** Says whether they made sense. Damaged ones must not keep the records out of the ledger. */
function keepFacts(db: Connection, facts: readonly Fact[]): boolean {
  try {
    if (facts.length > 0) applyFacts(db, facts);
    return true;
  } catch (error) {
    if (isLedgerFailure(error)) throw error;
    return false;
  }
}

const isLedgerFailure = (error: unknown): boolean => /^SQLITE_(?!CONSTRAINT|MISMATCH)/.test(codeOf(error) ?? '');

/** Gives the last `seq` that the line used, or `undefined` if it is damaged. */
function applyLine(line: string, apply: (entry: JournalEntry) => number): number | undefined {
  try {
    return line === '' ? 0 : Math.max(...[JSON.parse(line)].flat().map(apply));
  } catch (error) {
    if (isLedgerFailure(error)) throw error;
    return undefined;
  }
}

/** Returns a function that applies one entry and gives the `seq` it used. It only gathers the `facts`. */
function entryWriter(db: Connection, facts: Fact[]): (entry: JournalEntry) => number {
  const putNotice = noticeWriter(db);
  const putRecord = db.prepare(`INSERT OR REPLACE INTO records VALUES (${Array(19).fill('?').join()})`);
  const dropRecord = db.prepare('DELETE FROM records WHERE seq = ?');
  // A life keeps its first start. A later entry's moves when the clock is set, and the life's records do not.
  const putSession = db.prepare(
    `INSERT INTO sessions VALUES (?, ?, ?, ?, ?, ?, ?)
       ON CONFLICT DO UPDATE SET label = excluded.label, write = excluded.write, "end" = excluded."end", parent = excluded.parent`,
  );
  const openSave = db.prepare('INSERT OR REPLACE INTO open_saves VALUES (?, ?)');
  const closeSave = db.prepare('DELETE FROM open_saves WHERE seq = ?');
  return (entry) => {
    if ('seq' in entry) {
      putRecord.run(recordValues(entry));
      if (entry.op !== 'read') closeSave.run(entry.seq);
      return entry.seq;
    }
    if ('opened' in entry) {
      if (entry.recorded) putRecord.run(recordValues(entry.opened.record));
      openSave.run(entry.opened.record.seq, JSON.stringify(entry.opened));
      return entry.opened.record.seq;
    }
    if ('is' in entry) facts.push(entry);
    else if ('notice' in entry || 'heard' in entry || 'withdrawn' in entry) putNotice(entry);
    else if ('closed' in entry) closeSave.run(entry.closed);
    else if ('drop' in entry) dropRecord.run(entry.drop);
    else {
      const { stamp, name, parent, label, write, start, end } = entry.life;
      putSession.run(
        stamp,
        name,
        label ?? null,
        write ? JSON.stringify(write) : null,
        start,
        end ?? null,
        parent ?? null,
      );
    }
    return 0;
  };
}
