import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { diffLines } from '../../src/text/line-diff.js';
import { mergeLines } from '../../src/text/merge.js';
import { findDamage } from '../../src/text/structure.js';

const bytes = (text) => Buffer.from(text, 'latin1');
const seeded = { seed: 7, numRuns: 300 };

function merged(base, ours, theirs) {
  const result = mergeLines(bytes(base), bytes(ours), bytes(theirs));
  return result.kind === 'merged' ? result.content.toString('latin1') : 'CONFLICT';
}

describe('mergeLines', () => {
  test.each([
    ['different lines', 'a\nb\nc\n', 'A\nb\nc\n', 'a\nb\nC\n', 'A\nb\nC\n'],
    ['neighbouring lines', 'a\nb\n', 'A\nb\n', 'a\nB\n', 'A\nB\n'],
    ['both add at the end', 'a\n', 'a\nours\n', 'a\ntheirs\n', 'a\ntheirs\nours\n'],
    ['both add after a last line with no newline', 'a', 'a\nours', 'a\ntheirs', 'a\ntheirs\nours'],
    ['CRLF with no last newline', 'a\r\nb', 'A\r\nb', 'a\r\nb\r\nc', 'A\r\nb\r\nc'],
    ['bytes that are not UTF-8', '\xe9\nb\n', '\xe9\xff\nb\n', '\xe9\nB\n', '\xe9\xff\nB\n'],
    ['one side adds the last newline', 'a\nb', 'A\nb', 'a\nb\n', 'A\nb\n'],
    ['the same line', 'a\n', 'b\n', 'c\n', 'CONFLICT'],
    ['the same change', '5\n', '6\n', '6\n', 'CONFLICT'],
    ['the same addition', 'a\n', 'a\nb\n', 'a\nb\n', 'CONFLICT'],
    ['insertions at one place in the middle', 'a\nz\n', 'a\nb\nz\n', 'a\nc\nz\n', 'a\nc\nb\nz\n'],
    ['a line that goes on a block, and a new block', 'a:\n', 'a:\n  x\n', 'a:\n\nb:\n  y\n', 'a:\n  x\n\nb:\n  y\n'],
    ['a setting, and a new section', '[a]\n', '[a]\nx = 1\n', '[a]\n[b]\ny = 1\n', '[a]\nx = 1\n[b]\ny = 1\n'],
    ['two new sections', '[a]\n', '[a]\n[c]\nx\n', '[a]\n[b]\ny\n', '[a]\n[b]\ny\n[c]\nx\n'],
    ['insertions at one place that share a line', 'a\nz\n', 'a\nb\nc\nz\n', 'a\nc\nz\n', 'CONFLICT'],
    ['an edit of a deleted line', 'a\nb\nc\n', 'a\nB\nc\n', 'a\nc\n', 'CONFLICT'],
    ['binary content', '\0\na\nb\n', '\0\nA\nb\n', '\0\na\nB\n', 'CONFLICT'],
  ])('%s', (_, base, ours, theirs, expected) => {
    expect(merged(base, ours, theirs)).toBe(expected);
  });

  test('hunks turn the old lines into the new', () => {
    const lines = fc.array(fc.constantFrom('a\n', 'b\n', 'c\n', '\n'), { maxLength: 14 });
    const property = fc.property(lines, lines, (before, after) => {
      const patched = [...before];
      for (const hunk of diffLines(before, after).toReversed()) {
        patched.splice(hunk.from, hunk.to - hunk.from, ...hunk.lines);
        expect(after.slice(hunk.at, hunk.at + hunk.lines.length)).toEqual(hunk.lines);
      }
      expect(patched).toEqual(after);
    });
    fc.assert(property, seeded);
  });

  test('edits of different lines always merge into both', () => {
    const property = fc.property(fc.array(fc.constantFrom('none', 'ours', 'theirs'), { maxLength: 30 }), (editors) => {
      const text = (...sides) => editors.map((side, n) => `${sides.includes(side) ? side : 'line'} ${n}\n`).join('');
      expect(merged(text(), text('ours'), text('theirs'))).toBe(text('ours', 'theirs'));
    });
    fc.assert(property, seeded);
  });
});

describe('a merge of two sound texts', () => {
  test.each([
    ['a.json', '{"a": 1}', '{"a": 1,\n"b": 2}', undefined],
    ['a.json', '{"a": 1}', '{"a": 1\n"b": 2}', 'invalid'],
    ['a.json', '{"a": 1}', '{"a": 1,\n}', 'invalid'],
    ['.babelrc', '\xef\xbb\xbf{"a": 1}\r\n', '\xef\xbb\xbf{"a": 1,\r\n"\\u0061": 2}\r\n', 'twice'],
    ['a.json', '[{"a": 1}]', '[{"a": 1},\n{"a": 2}]', undefined],
    ['tsconfig.json', '// why\n{"a": 1,}', '// why\n{"a": 1,\n"a": 2,}', 'twice'],
    ['a.yaml', 'a:\n  x: 1\n', 'a:\n  x: 1\nb:\n  x: 2\n', undefined],
    ['a.yaml', 'a:\n- x: 1\n', 'a:\n- x: 1\n- x: 2\n', undefined],
    ['A.YML', 'a:\r\n  x: 1\r\n', 'a:\r\n  x: 1\r\n  x: 2\r\n', 'twice'],
    ['Cargo.toml', '[a]\nx = 1\n', '[a]\nx = 1\n[b]\nx = 2\n', undefined],
    ['Cargo.toml', '[a]\nx = 1\n', '[a]\nx = 1\nx = 2\n', 'twice'],
    ['a.toml', '[a]\r\nx = 1\r\n', '[a] # mine\r\ny = 1\r\n[ a ]\r\nx = 1\r\n', 'twice'],
    ['a.toml', '[[a]]\nx = 1\n', '[[a]]\nx = 1\n[[a]]\nx = 1\n', undefined],
    ['a.yaml', '"GET /x": 1\n', '"GET /x": 1\nGET /x: 2\n', 'twice'],
    ['a.yaml', '# note: a\nx: 1\n', '# note: a\n# note: b\nx: 1\n', undefined],
    ['.env.local', 'X=1\n', 'X=1\nexport X=2\n', 'twice'],
  ])('of %s from %j to %j is damaged: %s', (path, side, result, damage) => {
    const found = findDamage(path, [bytes(side), bytes(side)], bytes(result));
    expect(found).toEqual(damage && expect.stringContaining(damage));
  });
});
