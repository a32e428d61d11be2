import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { judgeSave } from '../../src/judging/judge.js';
import { refuseEarly } from '../../src/judging/unfinished-save.js';
import { pastOf } from '../support/pasts.js';

const UNSEEN = {
  session: 'me',
  path: 'f',
  bases: [1],
  shown: 1,
  read: 1,
  reached: 0,
  holders: [],
  unread: [],
  refused: [],
};
const GLANCED = { ...UNSEEN, read: 2 };
const SEEN = { ...GLANCED, bases: [1, 2], shown: 2 };

/** The merged text, `stands`, or the cause of the refusal. A `|` stands for a line end. */
function outcome(versions, save, evidence) {
  const text = (short) => short.replaceAll('|', '\n');
  const [first, ...changes] = versions;
  const past = pastOf(text(first), ...changes.map(([author, short]) => [author, text(short)]));
  const verdict = judgeSave(past, Buffer.from(text(save)), evidence);
  if (verdict.kind === 'merged') return Buffer.from(verdict.content).toString().replaceAll('\n', '|');
  return verdict.kind === 'refused' ? verdict.cause : verdict.kind;
}

describe('a save from memory, after another has changed the file', () => {
  const added = ['a|b|c|', ['other', 'a|b|- [ ] new task|c|']];
  test.each([
    // The save, and what becomes of it where the change is unseen, glanced at and read.
    ['lacks the change', 'A|b|c|', 'A|b|- [ ] new task|c|', 'A|b|- [ ] new task|c|', 'doubt'],
    ['has it', 'A|b|- [ ] new task|c|', 'clash', 'stands', 'stands'],
    ['has it ticked', 'a|b|- [x] new task|c|', 'clash', 'stands', 'stands'],
    ['has it reformatted', 'a|b|* [ ]  new   task;|c|', 'clash', 'stands', 'stands'],
    ['has it wrapped', 'a|b|- [ ] new|  task|c|', 'clash', 'stands', 'stands'],
    ['adds another line there', 'a|b|mine|c|', 'a|b|- [ ] new task|mine|c|', 'a|b|- [ ] new task|mine|c|', 'doubt'],
  ])('%s', (_, save, ...expected) => {
    expect([UNSEEN, GLANCED, SEEN].map((evidence) => outcome(added, save, evidence))).toEqual(expected);
  });

  test.each([
    ['node_modules|', 'node_modules|*.log|', 'node_modules|log/|'],
    ['r = 1|x|', 'r = n * 2|x|', 'r = n / 2|x|'],
  ])('does not hold the change for having its words with other signs: %s', (first, theirs, save) => {
    expect(outcome([first, ['other', theirs]], save, GLANCED)).toBe('doubt');
  });

  test.each([
    ['far apart', 'foo(1)|x|y|', 'foo(1)|x|y|foo(2)|', 'bar(1)|x|y|bar(2)|'],
    ['side by side', 'foo(1)|', 'foo(1)|foo(2)|', 'bar(1)|bar(2)|'],
  ])('may replace a name in the change as it does in older lines: %s', (_, first, theirs, save) => {
    expect(outcome([first, ['other', theirs]], save, GLANCED)).toBe('stands');
  });

  test('replaces no name by adding a line like one that another has repeated', () => {
    const versions = ['call(a)|x|y|', ['other', 'call(a)|x|call(a)|y|']];
    expect(outcome(versions, 'call(a)|x|call(b)|y|', GLANCED)).toBe('call(a)|x|call(a)|call(b)|y|');
  });

  test('that has one change from a glance may have seen the others', () => {
    const versions = ['a|b|c|', ['other', 'one|a|b|c|'], ['third', 'one|a|b|c|tow|']];
    expect(outcome(versions, 'one|a|b|c|two|', { ...UNSEEN, read: 3 })).toBe('doubt');
    expect(outcome(versions, 'a|b|c|two|', { ...UNSEEN, read: 3 })).toBe('one|a|b|c|tow|two|');
  });

  test('leaves what others added at one place in its order', () => {
    const versions = ['a|z|', ['other', 'a|b|z|'], ['third', 'a|b|  c|z|']];
    expect(outcome(versions, 'a|z|mine|', UNSEEN)).toBe('a|b|  c|z|mine|');
  });

  test('may move the change once it has been read', () => {
    expect([GLANCED, SEEN].map((known) => outcome(added, '- [ ] new task|a|b|c|', known))).toEqual([
      'stands',
      'stands',
    ]);
  });

  test('may drop one part of a change that it has read, if it is nearer to that version', () => {
    const versions = ['a|b|', ['other', 'one|two|three|a|b|debug|']];
    expect(outcome(versions, 'one|two|three|a|b|', SEEN)).toBe('stands');
    expect(outcome(versions, 'one|a|b|', SEEN)).toBe('doubt');
  });

  test('does not bring back a removed line by ticking it', () => {
    expect(outcome(['- [ ] a|b|', ['other', 'b|']], '- [x] a|b|', SEEN)).toBe('doubt');
  });

  test('that only takes back unfinished lines is refused, whatever was read', () => {
    const evidence = { ...SEEN, bases: [2], holders: ['other'] };
    expect(outcome(['a|b|', ['other', 'a|B|']], 'a|b|', evidence)).toBe('revert');
    expect(outcome(['a|b|', ['other', 'a|B|']], 'a|b|new|', evidence)).toBe('stands');
  });

  test('does not repeat own appends, whichever of them it holds', () => {
    const versions = ['head|', ['other', 'head|theirs|'], ['me', 'head|theirs|one|two|']];
    expect(outcome(versions, 'HEAD|one|two|', UNSEEN)).toBe('HEAD|theirs|one|two|');
  });
});

describe('a derived save', () => {
  const evidence = { ...UNSEEN, derived: { from: 1, reached: 2 }, reached: 2 };

  test.each(['', 'one|', 'one|two|'])('neither drops nor repeats appends, of which its read got %j', (got) => {
    expect(outcome(['head|', ['other', 'head|one|two|three|']], `HEAD|${got}`, evidence)).toBe('HEAD|one|two|three|');
  });

  test('is none if it has nothing of the lines that another added, but its own in their place', () => {
    const versions = ['a|b|', ['other', 'a|b|import one|import two|']];
    const afterLook = { ...SEEN, derived: { from: 2, reached: 0 } };
    expect(outcome(versions, 'a|b|import mine|', afterLook)).toBe('doubt');
    expect(outcome(versions, 'a|b|export one|export two|', afterLook)).toBe('stands');
  });

  test('does not repeat appends that it got and rewrote', () => {
    expect(outcome(['head|', ['other', 'head|one|']], 'x head|x one|', evidence)).toBe('doubt');
  });
});

describe('the start of a save', () => {
  const early = (first, current, start, evidence = UNSEEN) =>
    refuseEarly(pastOf(first, ['other', current]), Buffer.from(start), evidence, false)?.cause;

  test('is refused as soon as a clash is written', () => {
    expect(early('5\n', '6\n', '6\n')).toBe('clash');
    expect(early('a\nb\nc\nd\n', 'a\nB\nc\nd\n', 'a\nX\nc\n')).toBe('clash');
  });

  test('is never refused where the whole merges', () => {
    const editors = fc.array(fc.constantFrom('none', 'none', 'ours', 'theirs', 'blank'), { maxLength: 16 });
    const property = fc.property(editors, fc.boolean(), (sides, glances) => {
      const text = (editor) =>
        sides.map((side, n) => (side === 'blank' ? '\n' : `${side === editor ? side : 'line'} ${n}\n`)).join('');
      const [base, ours, theirs] = [text('nobody'), `${text('ours')}more\n`, text('theirs')];
      for (let length = 1; length <= ours.length; length++)
        expect(early(base, theirs, ours.slice(0, length), glances ? GLANCED : UNSEEN)).toBeUndefined();
    });
    fc.assert(property, { seed: 7, numRuns: 100 });
  });
});

describe('whose lines are whose', () => {
  const authors = (past) => past.weave.current.map(({ origin }) => origin?.authors.join() ?? '');

  test('each line is that of the last to change its words', () => {
    const past = pastOf('a\nb\n', ['x', 'a\nby x\nb\n'], ['y', 'a\nby x\nby y\n'], ['z', 'by z\nby x\nby y\n']);
    expect(authors(past)).toEqual(['z', 'x', 'y']);
  });

  test('moving, ticking or wrapping a line does not take it over', () => {
    const start = ['x', 'a\nb\n- [ ] by x\n'];
    expect(authors(pastOf('a\nb\n', start, ['y', '- [x] by x\na\nb\n']))).toEqual(['x', '', '']);
    expect(authors(pastOf('a\nb\n', start, ['y', 'a\nb\n- [ ] by\n  x\n']))).toEqual(['', '', 'x', 'x']);
  });

  test('one session’s work can be taken out, and the others’ stays', () => {
    const past = pastOf('a\nb\nc\n', ['x', 'X\nb\nc\n'], ['y', 'X\nb\nY\n'], ['x', 'X\nY\n']);
    expect([past.without(['x']).lines.join(''), past.without(['y']).lines.join('')]).toEqual(['a\nb\nY\n', 'X\nc\n']);
  });
});
