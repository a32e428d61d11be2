import fc from 'fast-check';
import { expect, test } from 'vitest';
import { JsonLine } from '../../src/ledger/json-line.js';

const line = new JsonLine();

function expectToSurvive(entry) {
  line.encode(entry);
  const text = line.bytes.toString('utf8', 0, line.length);
  expect(text.indexOf('\n')).toBe(text.length - 1);
  expect(JSON.parse(text)).toEqual(JSON.parse(JSON.stringify(entry)));
}

test('a line reads back as JSON.stringify would have it', () => {
  const time = fc.integer({ min: 0, max: 4e15 }).map((microseconds) => microseconds / 1e6);
  const nearBillions = fc.tuple(fc.nat(9_000_000), fc.integer({ min: -2, max: 2 })).map(([n, off]) => n * 1e9 + off);
  const text = fc.string({ unit: fc.constantFrom(...'ab/"\\\n\0\x7fé😀', '\udcff') });
  const plain = fc.oneof(time, nearBillions, fc.maxSafeInteger(), fc.double(), text, fc.constant(undefined));
  const value = fc.oneof(plain, fc.dictionary(text, plain), fc.jsonValue({ maxDepth: 2 }));
  fc.assert(fc.property(fc.dictionary(text, value), expectToSurvive), { seed: 5, numRuns: 1500 });
});

test('a line of any length is whole', () => {
  for (let length = 16_250; length < 16_400; length++) {
    expectToSurvive({ path: 'x'.repeat(length), after: { blob: 2 ** 52, size: 1.000001 }, empty: {} });
  }
  expectToSurvive({ path: 'é'.repeat(100_000), members: Array(20_000).fill('name') });
  expectToSurvive({ seq: 1 });
});
