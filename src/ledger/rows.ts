import type { Statement } from 'better-sqlite3';
import type { Content } from '../common/content.js';
import { decodeName, nativeName } from '../common/names.js';
import type { LedgerRecord, Operation, Outcome, SessionRecord, UnguardedZone } from './record.js';

/** Text that is not UTF-8 is stored as a BLOB of its bytes. */
export type Text = string | Buffer;

export interface RecordRow {
  seq: number;
  session: string;
  pid: number;
  process: Text;
  op: Operation;
  path: Text;
  to: Text | null;
  start: number;
  end: number;
  bytes: number;
  outcome: Outcome;
  reason: Text | null;
  waited: number | null;
  before: string | null;
  after: string | null;
  submitted: string | null;
  members: string | null;
  commit: string | null;
  zone: UnguardedZone | null;
}

export interface SessionRow {
  stamp: number;
  name: string;
  label: string | null;
  write: string | null;
  start: number;
  end: number | null;
  parent: string | null;
}

export function textOf(stored: Text): string {
  return typeof stored === 'string' ? stored : decodeName(stored);
}

function formatContent(content: Content | undefined): string | null {
  return content ? `${content.blob}:${content.size}:${content.mode.toString(8)}` : null;
}

export function parseContent(stored: string | null): Content | undefined {
  if (stored === null) return undefined;
  const fields = stored.split(':');
  return { blob: Number(fields[0]), size: Number(fields[1]), mode: Number.parseInt(fields[2] ?? '0', 8) };
}

/** The record's values in the order of the table's columns. */
export function recordValues(record: LedgerRecord): unknown[] {
  return [
    record.seq,
    record.session,
    record.pid,
    nativeName(record.process),
    record.op,
    nativeName(record.path),
    record.to === undefined ? null : nativeName(record.to),
    record.start,
    record.end,
    record.bytes,
    record.outcome,
    record.reason === undefined ? null : nativeName(record.reason),
    record.waited ?? null,
    formatContent(record.before),
    formatContent(record.after),
    formatContent(record.submitted),
    record.members ? JSON.stringify(record.members) : null,
    record.commit ?? null,
    record.zone ?? null,
  ];
}

/** The rows of a `SELECT *` from the records. The binding takes much longer to name their columns itself. */
export function* rowsOf(statement: Statement, ...bound: unknown[]): Generator<RecordRow> {
  for (const values of statement.raw().iterate(...bound) as Iterable<unknown[]>) {
    const [seq, session, pid, process, op, path, to, start, end, bytes, outcome, reason, waited, ...rest] = values;
    const [before, after, submitted, members, commit, zone] = rest;
    yield {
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
      reason,
      waited,
      before,
      after,
      submitted,
      members,
      commit,
      zone,
    } as RecordRow;
  }
}

export function recordOf(row: RecordRow): LedgerRecord {
  return {
    seq: row.seq,
    session: row.session,
    pid: row.pid,
    process: textOf(row.process),
    op: row.op,
    path: textOf(row.path),
    to: row.to === null ? undefined : textOf(row.to),
    start: row.start,
    end: row.end,
    bytes: row.bytes,
    outcome: row.outcome,
    reason: row.reason === null ? undefined : textOf(row.reason),
    waited: row.waited ?? undefined,
    before: parseContent(row.before),
    after: parseContent(row.after),
    submitted: parseContent(row.submitted),
    members: row.members === null ? undefined : JSON.parse(row.members),
    commit: row.commit ?? undefined,
    zone: row.zone ?? undefined,
  };
}

export function sessionOf(row: SessionRow): SessionRecord {
  return {
    stamp: row.stamp,
    name: row.name,
    parent: row.parent ?? undefined,
    label: row.label ?? undefined,
    write: row.write === null ? undefined : JSON.parse(row.write),
    start: row.start,
    end: row.end ?? undefined,
  };
}
