import { openLedger } from '../client/ledger.js';
import type { Tree } from '../client/tree.js';
import { usageError } from '../common/errors.js';
import { printable } from '../common/text.js';
import { Contents } from '../history/contents.js';
import { namesAmong } from '../history/related-changes.js';
import type { RecordFilter } from '../ledger/reader.js';
import type { LedgerRecord } from '../ledger/record.js';
import { changesOf } from './changes.js';
import { freeChangeTest } from './free-changes.js';
import type { PackedRecord, ReportData } from './page/data.js';
import { Roster } from './roster.js';

const MAX_RECORDS = 250_000;

/** What the page shows of the tree's ledger: the newest records that match. */
export function collectReport(
  tree: Tree,
  filter: RecordFilter,
  { diffs, all }: { diffs: boolean; all?: boolean | undefined },
): { data: ReportData; stateDir: string } {
  const ledger = openLedger(tree);
  try {
    const records = [...ledger.records({ ...filter, order: 'newest', limit: MAX_RECORDS + 1 })];
    if (records.length === 0) throw usageError('no records match, so there is nothing to report');
    const truncated = records.splice(MAX_RECORDS).length > 0;
    records.sort((a, b) => a.start - b.start || a.seq - b.seq);
    const contents = new Contents(tree, ledger).around(namesAmong(records.filter(({ op }) => op !== 'read')));
    const changes = diffs ? changesOf(tree, contents, records) : new Map();
    const uncontended = all ? [] : records.filter(freeChangeTest(tree)).map(({ seq }) => seq);
    const data = {
      root: printable(tree.root),
      truncated,
      uncontended,
      ...pack(records, changes, new Roster(ledger.lives())),
    };
    return { data, stateDir: ledger.state.dir };
  } finally {
    ledger.close();
  }
}

function pack(
  records: readonly LedgerRecord[],
  changes: ReadonlyMap<number, string>,
  roster: Roster,
): Pick<ReportData, 'origin' | 'sessions' | 'texts' | 'records'> {
  const origin = records[0]?.start ?? 0;
  const positions = new Map([['', 0]]);
  const place = (text = ''): number => {
    if (!positions.has(text)) positions.set(text, positions.size);
    return positions.get(text) as number;
  };
  const name = (text = ''): number => place(printable(text));
  const seconds = (value = 0): number => Math.round(value * 1e6) / 1e6;
  const packed = records.map(
    (record): PackedRecord => [
      record.seq,
      roster.add(record),
      place(record.op),
      name(record.path),
      name(record.to),
      place(record.outcome),
      name(record.reason ?? (record.commit && `Commit ${record.commit.slice(0, 12)}`)),
      name(record.process),
      seconds(record.start - origin),
      seconds(record.end - record.start),
      seconds(record.waited),
      record.bytes,
      place(changes.get(record.seq)),
    ],
  );
  return { origin, sessions: roster.sessions(), texts: [...positions.keys()], records: packed };
}
