import { expect, test } from 'vitest';
import { lineagesOf } from '../../src/history/lineage.js';
import { VersionIndex } from '../../src/history/versions.js';

const content = (blob) => ({ blob, size: blob, mode: 0o100644 });
const record = (seq, op, path, rest) => ({
  seq,
  op,
  path,
  session: 'A',
  outcome: 'allowed',
  start: seq,
  end: seq,
  ...rest,
});

test('a save that a folder’s rename overtook is a later version of the same file', () => {
  const files = lineagesOf([
    record(1, 'write', 'p/f', { after: content(1) }),
    record(2, 'write', 'q/f', { before: content(1), after: content(2), end: 4 }),
    record(3, 'rename', 'p', { to: 'q', members: ['f'], session: 'B' }),
  ]);
  expect(files).toMatchObject([{ path: 'q/f', latest: { content: content(2) } }]);
  const versions = new VersionIndex({ files }).of('q/f');
  expect(versions.map(({ kind, content }) => `${kind} ${content.blob}`)).toEqual(['saved 1', 'renamed 1', 'saved 2']);
});
