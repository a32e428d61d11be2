import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { judgeSave, replacedLines } from '../../src/saves/judge.js';
import { diffLines } from '../../src/text/line-diff.js';
import { mergeLines } from '../../src/text/merge.js';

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
    ['insertions at one place in the middle', 'a\nz\n', 'a\nb\nz\n', 'a\nc\nz\n', 'CONFLICT'],
    ['an edit of a deleted line', 'a\nb\nc\n', 'a\nB\nc\n', 'a\nc\n', 'CONFLICT'],
    ['binary content', '\0\na\nb\n', '\0\nA\nb\n', '\0\na\nB\n', 'CONFLICT'],
  ])('%s', (_, base, ours, theirs, expected) => {
    expect(merged(base, ours, theirs)).toBe(expected);
  });

  test('hunks turn the old lines into the new', () => {
    const lines = fc.array(fc.constantFrom('a\n', 'b\n', 'c\n', '\n'), { maxLength: 14 });
    const property = fc.property(lines, lines, (before, after) => {
      const patched = [...before];
      for (const hunk of diffLines(before, after).reverse()) {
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

describe('judgeSave', () => {
  function judge(read, current, content, extent = 'whole' as any) {
    const candidates = read.map((text) => ({ content: bytes(text), seen: text.length, stale: text !== current }));
    const result = judgeSave({ candidates, current: bytes(current), content: bytes(content), extent });
    return result.kind === 'merged' ? result.content.toString() : result.kind;
  }

  test('takes the version with the smallest diff for the base', () => {
    const [old, current] = ['a\nb\nc\n', 'a\nb\nC\n'];
    expect(judge([old, current], current, 'A\nb\nc\n')).toBe('A\nb\nC\n');
    expect(judge([old, current], current, 'A\nb\nC\n')).toBe('fresh');
    expect(judge([old, current], current, 'a\nb\nX\n')).toBe('conflict');
    expect(judge([old, current], current, old)).toBe('conflict');
  });

  test('sees a clash as soon as it is written', () => {
    expect(judge(['5\n'], '6\n', '6\n', 'prefix')).toBe('conflict');
    expect(judge(['a\nb\nc\nd\n'], 'a\nB\nc\nd\n', 'a\nX\nc\n', 'prefix')).toBe('conflict');
  });

  test('never refuses a prefix of a save that merges', () => {
    const editors = fc.array(fc.constantFrom('none', 'none', 'ours', 'theirs', 'blank'), { maxLength: 16 });
    const property = fc.property(editors, fc.boolean(), (sides, rereads) => {
      const text = (editor) =>
        sides.map((side, n) => (side === 'blank' ? '\n' : `${side === editor ? side : 'line'} ${n}\n`)).join('');
      const [base, ours, theirs] = [text('nobody'), `${text('ours')}more\n`, text('theirs')];
      for (let length = 1; length <= ours.length; length++) {
        const extent = ours[length - 1] === '\n' ? 'prefix' : 'chunk';
        expect(judge(rereads ? [base, theirs] : [base], theirs, ours.slice(0, length), extent)).toBe('fresh');
      }
    });
    fc.assert(property, seeded);
  });

  test('neither drops nor repeats appends that came while the reader had the file open', () => {
    const current = bytes('head\none\ntwo\nthree\n');
    for (const got of ['', 'one\n', 'one\ntwo\n']) {
      const candidates = [{ content: current, seen: 5, stale: true }];
      const result = judgeSave({ candidates, current, content: bytes(`HEAD\n${got}`), extent: 'whole' }) as any;
      expect(result.content.toString()).toBe('HEAD\none\ntwo\nthree\n');
    }
  });

  test('does not repeat own appends, whichever of them the save holds', () => {
    const candidates = [{ content: bytes('head\n'), seen: 5, stale: true, appended: ['one\n', 'two\n'] }];
    const current = bytes('head\ntheirs\none\ntwo\n');
    for (const held of ['', 'one\n', 'two\n', 'one\ntwo\n']) {
      const result = judgeSave({ candidates, current, content: bytes(`HEAD\n${held}`), extent: 'whole' }) as any;
      expect(result.content.toString()).toBe('HEAD\ntheirs\none\ntwo\n');
    }
  });

  test('does not repeat appends that a filter got after its open, and rewrote', () => {
    const current = bytes('head\none\n');
    const candidates = [{ content: current, seen: 5, stale: true }];
    const verdict = (content) => judgeSave({ candidates, current, content: bytes(content), extent: 'whole' }).kind;
    expect([verdict('# head\n# one\n'), verdict('head\nown\n')]).toEqual(['conflict', 'merged']);
  });
});

test('replacedLines names only the lines that the other session added', () => {
  const changes = [[bytes('a\nb\n'), bytes('a\nmine\nb\n')]] as any;
  expect(replacedLines(changes, bytes('a\nmine\nb\n'), bytes('a\nyours\nb\n'))).toEqual([[2, 2]]);
  expect(replacedLines(changes, bytes('a\nmine\nb\n'), bytes('a\nmine\nB\n'))).toEqual([]);
});
