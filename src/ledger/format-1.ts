import type { Content } from '../common/content.js';
import type { Fact } from '../knowledge/facts.js';
import type { Connection } from './database.js';
import { type LedgerRecord, UNDERNEATH } from './record.js';
import { type RecordRow, recordOf } from './rows.js';

// Format 1 stored no facts. A session that lives through the upgrade gets them from the records of its time.

const MAX_RECORDS = 100_000;
const S_IFMT = 0o170000;
const S_IFREG = 0o100000;

const fileIn = (content: Content | undefined): Content | undefined =>
  content && (content.mode & S_IFMT) === S_IFREG ? content : undefined;

/** `live` has the start of each session that has not ended. */
export function factsOfFormat1(db: Connection, live: ReadonlyMap<string, number>): Fact[] {
  if (live.size === 0) return [];
  const recent = db.prepare(
    `SELECT * FROM records WHERE "end" >= ? AND outcome <> 'refused' AND coalesce(before, after, members) IS NOT NULL
       AND seq NOT IN (SELECT seq FROM open_saves) ORDER BY seq DESC LIMIT ?`,
  );
  const records = (recent.all(Math.min(...live.values()), MAX_RECORDS) as RecordRow[]).map(recordOf).reverse();
  return records.flatMap((record) => factsOf(record, record.end >= (live.get(record.session) ?? Infinity)));
}

/** No stamp is on record. One of 0 is taken to fit any file of that size. */
function factsOf(record: LedgerRecord, isWork: boolean): Fact[] {
  const { op, path, to, session, end: time, before, after, members } = record;
  if (members && to !== undefined) return [{ is: 'moved', from: path, to, members, session, time, isWork }];
  const first = fileIn(op === 'read' ? after : op === 'rename' ? after : before);
  const found: Fact[] =
    first && op !== 'link' && op !== 'exchange' ? [{ is: 'found', path, content: first, stamp: 0 }] : [];
  if (op === 'read') return isWork ? [...found, { is: 'read', path, session, shows: record.process !== 'git' }] : [];
  const target = to ?? path;
  if (op === 'chmod' || !(fileIn(before) ?? fileIn(after)))
    return isWork ? [...found, { is: 'touched', path: target, session, time, before, after }] : [];
  const work = isWork && session !== UNDERNEATH ? (after ? 'guarded' : 'open') : undefined;
  // Whether a save was made from memory is not on record, so it shows nothing.
  const lesson = isWork && op === 'write' && record.process !== 'git' ? { knowsAll: !before } : undefined;
  const from = op === 'rename' ? path : undefined;
  return [...found, { is: 'changed', path: target, session, time, after: fileIn(after), stamp: 0, work, from, lesson }];
}
