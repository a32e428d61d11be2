import type { Connection } from './database.js';
import type { LedgerRecord, Operation } from './record.js';
import { parseContent, type Text, textOf } from './rows.js';

// The records from which sessions that outlive a daemon get their reads and unfinished work back.
// A mount waits for them, and they pass between threads several times faster as one text than as objects.

const MAX_RECORDS = 10_000;

export type RecentRecord = Pick<
  LedgerRecord,
  'session' | 'process' | 'op' | 'path' | 'to' | 'end' | 'before' | 'after' | 'submitted' | 'members'
>;

type Stored = string | null;
type Row<Name> = [string, Name, Operation, Name, Name | null, number, Stored, Stored, Stored, Stored];

/** Those that read, changed or moved a content, and ended at `since` or later. Recovery has yet to decide on open saves. */
export function packRecent(db: Connection, since: number): string {
  const recent = db.prepare(
    `SELECT session, process, op, path, "to", "end", before, after, submitted, members FROM records
     WHERE seq >= coalesce((SELECT seq FROM records ORDER BY seq DESC LIMIT 1 OFFSET ?), 0)
       AND "end" >= ? AND outcome <> 'refused' AND coalesce(before, after, members) IS NOT NULL
       AND seq NOT IN (SELECT seq FROM open_saves)
     ORDER BY seq`,
  );
  const rows = recent.raw().all(MAX_RECORDS - 1, since) as Row<Text>[];
  for (const row of rows) [row[1], row[3], row[4]] = [textOf(row[1]), textOf(row[3]), row[4] && textOf(row[4])];
  return JSON.stringify(rows);
}

export function unpackRecent(packed: string): RecentRecord[] {
  return (JSON.parse(packed) as Row<string>[]).map((row) => ({
    session: row[0],
    process: row[1],
    op: row[2],
    path: row[3],
    to: row[4] ?? undefined,
    end: row[5],
    before: parseContent(row[6]),
    after: parseContent(row[7]),
    submitted: parseContent(row[8]),
    members: row[9] === null ? undefined : JSON.parse(row[9]),
  }));
}
