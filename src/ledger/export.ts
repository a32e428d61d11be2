import { stringify } from 'csv-stringify/sync';
import { isWithin } from '../common/paths.js';
import { printable } from '../common/text.js';
import { streamIntervals } from './intervals.js';
import type { LedgerReader, RecordFilter } from './reader.js';
import type { LedgerRecord } from './record.js';

export type ExportFormat = 'jsonl' | 'csv' | 'intervals';

const FIELDS = [
  'seq',
  'session',
  'pid',
  'process',
  'op',
  'path',
  'to',
  'start',
  'end',
  'bytes',
  'outcome',
  'reason',
  'waited',
  'commit',
  'parent',
] as const;

/** A record as users see it: without the blob numbers, which mean nothing outside the state folder. */
export type ExportedRecord = Omit<Pick<LedgerRecord, (typeof FIELDS)[number]>, 'reason'> & { reason: string | null };

export function exportedRecord(record: LedgerRecord): ExportedRecord {
  const { seq, session, pid, process, op, path, to, start, end, bytes, outcome, reason, waited, commit } = record;
  return {
    seq,
    session,
    pid,
    process,
    op,
    path,
    to,
    start,
    end,
    bytes,
    outcome,
    reason: reason ?? null,
    waited,
    commit,
    parent: record.parent,
  };
}

/** The export, line by line, each with its line end. */
export function* exportLines(
  ledger: LedgerReader,
  format: ExportFormat,
  filter: RecordFilter,
  { terminal = false } = {},
): Generator<string> {
  if (format === 'intervals') {
    for (const interval of streamIntervals(ledger.records({ ...filter, order: 'start' }))) {
      // One end of a rename may lie outside the path that was asked for.
      if (isWithin(interval.path, filter.path ?? '')) yield jsonLine(interval);
    }
  } else if (format === 'csv') yield* csvLines(ledger.records(filter), terminal);
  else for (const record of ledger.records(filter)) yield jsonLine(exportedRecord(record));
}

function jsonLine(value: object): string {
  return `${JSON.stringify(value)}\n`;
}

function* csvLines(records: Iterable<LedgerRecord>, terminal: boolean): Generator<string> {
  const cell = (value: unknown): unknown =>
    typeof value === 'string' && (terminal || !value.isWellFormed()) ? printable(value) : value;
  yield stringify([FIELDS]);
  for (const record of records) {
    yield stringify([FIELDS.map((field) => cell(record[field]))], { escape_formulas: true, quoted_match: /[\r;\t]/ });
  }
}
