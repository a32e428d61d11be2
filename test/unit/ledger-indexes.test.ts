import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { isWithin } from '../../src/common/paths.js';
import { stateFolderAt } from '../../src/common/state-folder.js';
import { lineagesOf, namesIn } from '../../src/history/lineage.js';
import { relatedChanges } from '../../src/history/related-changes.js';
import { LedgerReader } from '../../src/ledger/reader.js';
import { recordValues } from '../../src/ledger/rows.js';
import { seededRandom } from '../support/random.js';
import { records } from '../support/records.js';

const FOLDERS = ['a', 'a/deep', 'a-b', 'b\udcff'];
const NAMES = ['f', 'g', 'h', '\udcfe'];
const PATHS = FOLDERS.flatMap((folder) => NAMES.map((name) => `${folder}/${name}`));

function ledgerWith(all) {
  const state = stateFolderAt(mkdtempSync(join(tmpdir(), 'writefence-ledger-')));
  mkdirSync(state.journal);
  const ledger = new LedgerReader(state);
  onTestFinished(() => {
    ledger.close();
    rmSync(state.dir, { recursive: true });
  });
  const put = ledger.db.prepare(`INSERT INTO records VALUES (${Array(19).fill('?')})`);
  ledger.db.transaction(() => all.map((record) => put.run(recordValues(record))))();
  return ledger;
}

function randomRecords(seed, count) {
  const random = seededRandom(seed);
  const pick = (items) => items[random(items.length)];
  const content = () => ({ blob: random(1000), size: 1, mode: 0o100644 });
  const kinds = [
    () => ({ op: 'read', after: content() }),
    () => ({ before: content(), after: content() }),
    () => ({ op: 'append', after: content() }),
    () => ({ outcome: 'refused', submitted: content() }),
    () => ({ op: 'unlink', before: content() }),
    () => ({ op: 'commit', path: '.', commit: `c${random(3)}`, outcome: pick(['ok', 'refused']) }),
    () => ({
      op: pick(['rename', 'link', 'exchange']),
      to: pick(PATHS),
      before: pick([undefined, content()]),
      after: content(),
    }),
    () => ({ op: 'rename', path: pick(FOLDERS), to: pick(FOLDERS), members: [...new Set([pick(NAMES), pick(NAMES)])] }),
  ];
  const made = () => ({ session: pick(['x', 'y']), path: pick(PATHS), end: random(100), ...pick(kinds)() });
  return records(...Array.from({ length: count }, made));
}

const seqsOf = (found) => Array.from(found, ({ seq }: any) => seq);

test('the related changes give a file the past that the whole ledger gives it', () => {
  for (let seed = 0; seed < 20; seed++) {
    const ledger = ledgerWith(randomRecords(seed, 40));
    for (const path of PATHS) {
      const pastIn = (filter) =>
        lineagesOf(ledger.records(filter)).filter(({ events }) => events.flatMap(namesIn).includes(path));
      expect(pastIn({ seqs: relatedChanges(ledger, [path]) })).toEqual(pastIn({ changesOnly: true }));
    }
  }
});

test("they leave out other files' changes", () => {
  const ledger = ledgerWith(records({ path: 'f' }, { path: 'g' }, { op: 'rename', path: 'f', to: 'h' }));
  expect(relatedChanges(ledger, ['h']).sort()).toEqual([1, 3]);
});

test('a filter finds by an index what a pass over all records finds', () => {
  const all = randomRecords('filters', 300);
  const ledger = ledgerWith(all);
  const finds = (filter, matches) => expect(seqsOf(ledger.records(filter))).toEqual(seqsOf(all.filter(matches)));
  for (const path of [...FOLDERS, ...PATHS]) {
    const isThere = (record) => isWithin(record.path, path) || isWithin(record.to ?? '.', path);
    finds({ path }, isThere);
    finds({ path, changesOnly: true }, (record) => isThere(record) && record.op !== 'read');
  }
  for (const since of [0, 98, 100]) finds({ since }, ({ end }) => end >= since);
  finds({ session: 'x', changesOnly: true }, ({ session, op }) => session === 'x' && op !== 'read');
  finds({ commitsOnly: true }, ({ op, outcome }) => op === 'commit' && outcome === 'ok');
});

test('a folder with very many changes lists them all', () => {
  const ledger = ledgerWith(records(...Array(20_100).fill({ path: 'a/f' }), { path: 'b/f' }));
  expect(seqsOf(ledger.records({ path: 'a', changesOnly: true, order: 'newest', limit: 2 }))).toEqual([20_100, 20_099]);
});

test('a ledger of format 5 gets the indexes, and keeps its records', () => {
  const old = ledgerWith(randomRecords('old', 50));
  const [before, related] = [[...old.records({ since: 0 })], relatedChanges(old, PATHS)];
  for (const index of ['changes_by_session', 'moves_by_path', 'records_by_end', 'records_by_commit'])
    old.db.exec(`DROP INDEX ${index}`);
  old.db.pragma('user_version = 5');
  const ledger = new LedgerReader(old.state);
  expect([[...ledger.records({ since: 0 })], relatedChanges(ledger, PATHS)]).toEqual([before, related]);
  ledger.close();
});
