import { closeSync, fstatSync, openSync, readdirSync, readSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { codeOf } from '../common/errors.js';
import type { Connection } from './database.js';
import type { JournalEntry } from './record.js';
import { recordValues } from './rows.js';

export interface JournalPosition {
  segment: number;
  offset: number;
  last_seq: number;
}

export function journalPosition(db: Connection): JournalPosition {
  return db.prepare('SELECT * FROM journal_position').get() as JournalPosition;
}

export function journalSegments(journalDir: string): number[] {
  try {
    return readdirSync(journalDir)
      .map(Number)
      .filter(Number.isInteger)
      .sort((a, b) => a - b);
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return [];
    throw error;
  }
}

/**
 * Moves what the daemon has journaled into the ledger. Any process may call this at any time:
 * the position moves in the same transaction as the records.
 */
export function ingestJournal(db: Connection, journalDir: string): void {
  const segments = journalSegments(journalDir);
  const apply = entryWriter(db);
  const ingestSegment = db.transaction((segment: number) => {
    const position = journalPosition(db);
    if (segment < position.segment) return;
    const start = segment === position.segment ? position.offset : 0;
    const lines = completeLines(join(journalDir, String(segment)), start);
    if (lines.length === 0 && segment === position.segment) return;
    let lastSeq = position.last_seq;
    for (const line of lines.toString().split('\n')) {
      const entry = parseEntry(line);
      if (entry) lastSeq = Math.max(lastSeq, apply(entry));
    }
    db.prepare('UPDATE journal_position SET segment = ?, offset = ?, last_seq = ?').run(
      segment,
      start + lines.length,
      lastSeq,
    );
  });
  for (const segment of segments) ingestSegment.immediate(segment);
  if (segments.length < 2) return;
  // The journal is the only other copy, so the ledger reaches the disk before a segment goes.
  db.pragma('wal_checkpoint(PASSIVE)');
  for (const segment of segments.slice(0, -1)) rmSync(join(journalDir, String(segment)), { force: true });
}

let scratch = Buffer.alloc(0);

/** Segments are allocated ahead, so their unwritten rest is zeros. The result is good until the next call. */
function completeLines(file: string, start: number): Buffer {
  const fd = openSync(file, 'r');
  let bytes: Buffer;
  try {
    const { size } = fstatSync(fd);
    if (scratch.length < size) scratch = Buffer.allocUnsafeSlow(size);
    bytes = scratch.subarray(0, readSync(fd, scratch, 0, size, start));
  } finally {
    closeSync(fd);
  }
  const zero = bytes.indexOf(0);
  const written = zero < 0 ? bytes : bytes.subarray(0, zero);
  return written.subarray(0, written.lastIndexOf('\n') + 1);
}

function parseEntry(line: string): JournalEntry | undefined {
  try {
    return line === '' ? undefined : JSON.parse(line);
  } catch {
    // Torn by a power cut. The lines around it are good.
    return undefined;
  }
}

/** Returns a function that applies one entry and gives the `seq` it used. */
function entryWriter(db: Connection): (entry: JournalEntry) => number {
  const putRecord = db.prepare(`INSERT OR REPLACE INTO records VALUES (${Array(18).fill('?').join()})`);
  const dropRecord = db.prepare('DELETE FROM records WHERE seq = ?');
  const putSession = db.prepare('INSERT OR REPLACE INTO sessions VALUES (?, ?, ?, ?, ?, ?)');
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
    if ('closed' in entry) closeSave.run(entry.closed);
    else if ('drop' in entry) dropRecord.run(entry.drop);
    else {
      const { stamp, name, label, write, start, end } = entry.life;
      putSession.run(stamp, name, label ?? null, write ? JSON.stringify(write) : null, start, end ?? null);
    }
    return 0;
  };
}
