import { Writable } from 'node:stream';
import { expect, test, vi } from 'vitest';
import { writeText } from '../../src/cli/stream.js';
import { parseTime } from '../../src/cli/values.js';
import { exportLines } from '../../src/ledger/export.js';
import { records } from '../support/records.js';

test.each([
  ['=1+1', "'=1+1"],
  ['@x', "'@x"],
  ['-x', "'-x"],
  ['a;=1', '"a;=1"'],
  ['a,"b"\nc', '"a,""b""\nc"'],
  ['caf\udce9', 'caf\\xe9'],
])('the name %j stays text in CSV', (path, cell) => {
  const [, line] = exportLines({ records: () => records({ path }) } as any, 'csv', {});
  expect(line).toBe(`1,a,1,sh,write,${cell},,0,0,0,ok,,,,\n`);
});

test('a reader that stalls stops the export', async () => {
  let drawn = 0;
  function* lines() {
    for (; drawn < 1e6; drawn++) yield `${'x'.repeat(99)}\n`;
  }
  const stalled = new Writable({ write: () => setImmediate(() => stalled.destroy(new Error('gone'))) });
  const stdout = vi.spyOn(process, 'stdout', 'get').mockReturnValue(stalled as any);
  await expect(writeText(lines()).finally(() => stdout.mockRestore())).rejects.toThrow('gone');
  expect(drawn).toBeLessThan(1e4);
});

test('a time is Unix seconds, an age or a date', () => {
  expect(parseTime('1700000000.5')).toBe(1700000000.5);
  expect(parseTime('2023-11-14T22:13:20Z')).toBe(1700000000);
  expect(parseTime('2023-11-14')).toBe(new Date(2023, 10, 14).getTime() / 1000);
  expect(Math.round((Date.now() / 1000 - parseTime('2h')) / 600)).toBe(12);
  for (const bad of ['', 'soon', '01/02/2024', '2023-13-01']) expect(() => parseTime(bad)).toThrow('Give Unix seconds');
});
