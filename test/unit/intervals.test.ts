import fc from 'fast-check';
import { expect, test } from 'vitest';
import { streamIntervals } from '../../src/ledger/intervals.js';
import { records } from '../support/records.js';

const byStart = (a, b) => a.start - b.start;
const intervalsOf = (given) => [...streamIntervals([...given].sort(byStart))].sort(byStart);
const brief = (...partial) =>
  intervalsOf(records(...partial)).map((i) => `${i.job} ${i.mode} ${i.path} ${i.start}-${i.end}`);

test('refusals and changes that touch no content are not intervals', () => {
  expect(brief({ outcome: 'refused' }, { op: 'chmod' }, { op: 'commit' }, { outcome: 'warned' })).toEqual([
    'a write f 3-3',
  ]);
});

test('a rename changes both ends, and a hard link only the new one', () => {
  expect(brief({ op: 'rename', to: 'g' }, { op: 'link', path: 'g', to: 'h' })).toEqual([
    'a write f 0-0',
    'a write g 0-0',
    'a write h 1-1',
  ]);
});

test("a session's own overlaps are joined, and those of two sessions are kept", () => {
  expect(brief({ start: 3, end: 6 }, { start: 1, end: 4 }, { session: 'b', start: 2, end: 5 })).toEqual([
    'a write f 1-6',
    'b write f 2-5',
  ]);
});

test("a long read does not stretch its session's write", () => {
  expect(brief({ op: 'read', start: 0, end: 9 }, { start: 4, end: 5 })).toEqual([
    'a read f 0-4',
    'a write f 4-5',
    'a read f 5-9',
  ]);
});

test('every moment is covered once, and as a write exactly if it was written', () => {
  const record = fc
    .tuple(fc.constantFrom('read', 'write'), fc.nat(20), fc.nat(8))
    .map(([op, start, length]) => ({ op, start, end: start + length }));
  fc.assert(
    fc.property(fc.array(record), (given) => {
      const intervals = intervalsOf(records(...given));
      for (let time = 0.5; time < 30; time++) {
        const covers = ({ start, end }) => start < time && time < end;
        const ops = given.filter(covers).map(({ op }) => op);
        expect(intervals.filter(covers).map(({ mode }) => mode)).toEqual(
          ops.includes('write') ? ['write'] : ops.slice(0, 1),
        );
      }
    }),
    { seed: 1, numRuns: 300 },
  );
});

test('streaming gives intervals before the records end, though one stays open throughout', () => {
  const given = records({ path: 'log', end: 1e6 }, ...Array.from({ length: 5000 }, () => ({})));
  const source = given.values();
  const stream = streamIntervals(source);
  expect(stream.next().value).toMatchObject({ path: 'f', start: 1 });
  expect(source.next().value.seq).toBeLessThan(2000);
});
