import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { partingJobs } from '../../src/parting/jobs.js';
import { seededRandom } from '../support/random.js';

const folder = mkdtempSync(join(tmpdir(), 'writefence-parting-'));
afterAll(() => rmSync(folder, { recursive: true }));
let files = 0;

/** In these texts a bar stands for a newline. */
const bytes = (text) => Buffer.from(text.replaceAll('|', '\n'));
const shown = (content) => content && Buffer.from(content).toString().replaceAll('\n', '|');

/** The first text, then `[holder, text]` pairs. A holder of '' is nobody. */
function history(first, ...changes) {
  const versions = [['', first], ...changes].map(([holder, text, author = holder || 'A'], index) => {
    const file = join(folder, String(++files));
    writeFileSync(file, bytes(text));
    return {
      tick: index + 1,
      authors: [author],
      holders: holder ? [holder] : [],
      source: { file, size: bytes(text).length },
    };
  });
  const job = (base, path = 'f') => ({ path, versions, rest: [], base: bytes(base) });
  return {
    /** The session's view, or who must commit first. */
    of(own, base = first, path?) {
      const { content, needs } = partingJobs.ownLines({ ...job(base, path), own });
      return needs.length > 0 ? needs : shown(content);
    },
    after: (own, written, base = first) =>
      shown(partingJobs.takeIn({ ...job(base), own, written: bytes(written) }).content),
    unfinished: (base) => [...partingJobs.remainingWork(job(base)).keys()],
    heldBy: (text) => partingJobs.workHeldBy({ ...job(first), text: bytes(text) }),
    restaged: (staged, committed) =>
      shown(partingJobs.restage({ ...job(first), staged: bytes(staged), committed: bytes(committed) })),
  };
}

test('lines that only touch are parted, in either order of commits', () => {
  const file = history('1|2|3|', ['B', '1|b|3|'], ['A', 'a|b|x|3|']);
  expect([file.of('A'), file.of('B')]).toEqual(['a|2|x|3|', '1|b|3|']);
  expect([file.of('A', '1|b|3|'), file.of('B', 'a|2|x|3|')]).toEqual(['a|b|x|3|', 'a|b|x|3|']);
  expect(file.unfinished('a|2|x|3|')).toEqual(['B']);
  expect([file.heldBy('a|2|x|3|'), file.heldBy('a|b|3|').sort()]).toEqual([['A'], ['A', 'B']]);
});

test('each keeps its own braces and blank lines', () => {
  const [f, g, h] = ['f() {|}|', '|g() {|}|', '|h() {|}|'];
  const file = history(f, ['B', f + g], ['A', f + g + h]);
  expect([file.of('A'), file.of('B'), file.of('A', f + h), file.of('B', f + h)]).toEqual([
    f + h,
    f + g,
    f + h,
    f + g + h,
  ]);
  expect(file.after('A', f)).toBe(f + g);
});

test('a line stays its author’s when it is reformatted, moved or wrapped anew', () => {
  const formatted = history('x=1|y=2|', ['B', 'x=5|y=2|'], ['A', 'x = 5;|y = 2;|']);
  expect([formatted.of('A'), formatted.of('B')]).toEqual(['x=1|y = 2;|', 'x = 5;|y=2|']);
  const moved = history('p|q|r|', ['B', 'new|p|q|r|'], ['A', 'p|q|r|new|']);
  expect([moved.of('A'), moved.of('B')]).toEqual(['p|q|r|', 'p|q|r|new|']);
  const wrapped = history('p|', ['B', 'p|f(a, b)|'], ['A', 'p|f(a, b)|g(c, d)|'], ['A', 'p|f(|a, b)|g(|c, d)|']);
  expect([wrapped.of('A'), wrapped.of('B')]).toEqual(['p|g(|c, d)|', 'p|f(|a, b)|']);
});

test('reformatting a line that is committed is the formatter’s change', () => {
  const file = history('p|', ['B', 'p|x=1|'], ['B', 'top|p|x=1|'], ['A', 'top|p|x = 1|']);
  expect(file.of('A', 'p|x=1|')).toBe('p|x = 1|');
});

test('whoever rewrites another’s line, or adds inside its run, commits second', () => {
  const rewritten = history('1|2|3|', ['B', '1|bee|3|'], ['A', '1|ay|3|']);
  expect([rewritten.of('A'), rewritten.of('B'), rewritten.of('A', '1|bee|3|')]).toEqual([['B'], '1|bee|3|', '1|ay|3|']);
  expect([rewritten.after('A', '1|2|3|'), rewritten.after('B', '1|2|3|')]).toEqual([undefined, undefined]);
  const inside = history('1|', ['B', '1|b1|b2|'], ['A', '1|b1|a|b2|']);
  expect([inside.of('A'), inside.of('B')]).toEqual([['B'], '1|b1|b2|']);
});

test('a block is moved with another’s line in it, or not parted from that', () => {
  const [one, two] = ['one() {|a()|b()|c()|d()|}|', 'two() {|z = 1|return z|}|'];
  const added = two.replace('return', 'log(z)|return');
  const file = history(one + two, ['B', one + added], ['A', added + one]);
  expect([file.of('A'), file.of('B'), file.of('B', two + one)]).toEqual([two + one, one + added, added + one]);
  expect([file.after('A', one + two), file.after('A', two + one)]).toEqual([one + added, added + one]);
  for (const changed of [two.replace('1', '100'), two.replace('z = 1|', ''), two.replace('two', 'deux')]) {
    const moved = history(one + two, ['B', one + changed], ['A', changed + one]);
    expect([moved.of('A'), moved.of('B'), moved.after('A', one + two)], changed).toEqual([
      ['B'],
      one + changed,
      undefined,
    ]);
  }
});

test('where indentation is syntax, changing that of another’s line rewrites it', () => {
  const [first, b] = ['def f():|  x = 1|  y = 2|', 'def f():|  x = 1|  y = 3|'];
  const file = history(first, ['B', b], ['A', 'def f():|  with lock:|    x = 1|    y = 3|']);
  expect([file.of('A', first, 'f.py'), file.of('B', first, 'f.py'), file.of('B', first, 'f.js')]).toEqual([
    ['B'],
    b,
    b,
  ]);
});

test('lines keep their order around one that another has deleted', () => {
  const around = history('1|2|3|', ['B', '1|3|'], ['A', 'a|c|']);
  expect([around.of('A'), around.of('B')]).toEqual(['a|2|c|', '1|3|']);
  expect(history('1|2|3|', ['B', '1|3|'], ['A', 'a|b|c|']).of('A')).toEqual(['B']);
  const restored = history('3|4|5|6|7|', ['A', '3|5|6|7|'], ['B', '3|6|7|'], ['B', '3|7|'], ['B', '3|5|6|7|']);
  expect([restored.of('B'), restored.unfinished('3|4|5|6|7|')]).toEqual(['3|4|5|6|7|', ['A']]);
});

test('a line that came and went with an aborted rebase is committed like any other', () => {
  const conflict = 'b|<|up|=|ay|>|';
  const file = history('1|ay|', ['B', 'b|ay|'], ['', conflict], ['', 'b|ay|'], ['A', conflict], ['A', 'b|up|ay|']);
  expect([file.of('B', '1|up|ay|'), file.unfinished('1|up|ay|')]).toEqual(['b|up|ay|', ['B']]);
});

test('deleting a line that another had added leaves nothing to wait for', () => {
  const file = history('1|2|3|', ['B', '1|debug|2|3|'], ['A', '1|2|a|']);
  expect([file.of('A'), file.of('B')]).toEqual(['1|2|a|', '1|2|3|']);
});

test('JSON stays valid: the first to add to a list commits its own form of it', () => {
  const first = '{|"p": 1|}|';
  const b = '{|"p": 1,|"b": 2|}|';
  const file = history(first, ['B', b], ['A', '{|"p": 1,|"b": 2,|"a": 3|}|']);
  expect([file.of('A', first, 'x.json'), file.of('B', first, 'x.json')]).toEqual([['B'], b]);
});

test('what another has committed in part stays in the view', () => {
  const file = history('1|2|3|4|5|', ['B', 'b|2|3|4|5|'], ['B', 'bb|2|c|4|5|'], ['A', 'bb|2|c|4|a|']);
  expect([file.of('A', 'b|2|3|4|5|'), file.of('A', '1|2|c|4|5|')]).toEqual(['b|2|3|4|a|', '1|2|c|4|a|']);
});

test('a line that one took back and another then changed is that one’s', () => {
  const file = history('1|2|3|', ['A', '1|ay|3|'], ['A', '1|2|3|a|'], ['B', '1|bee|3|a|']);
  expect([file.of('A'), file.of('B')]).toEqual(['1|2|3|a|', '1|bee|3|']);
});

test('changes that are nobody’s are in every view, unless another has built on them', () => {
  const file = history('1|old|3|4|stray|', ['B', '1|bee|3|4|stray|'], ['A', '1|bee|3|a|stray|']);
  expect(file.of('A', '1|2|3|4|')).toBe('1|2|3|a|stray|');
});

test('the last newline is a change like any other, and converted line ends are none', () => {
  const ended = history('1|2|3', ['B', '1|2|3|'], ['A', 'a|2|3|']);
  expect([ended.of('A'), ended.of('B'), ended.after('A', '1|2|3')]).toEqual(['a|2|3', '1|2|3|', '1|2|3|']);
  const converted = history('1|2|3|', ['B', '1|b|3|'], ['A', '1|b|a|']);
  const crlf = '1\r|2\r|3\r|';
  expect([converted.of('A', crlf), converted.after('A', crlf, crlf)]).toEqual(['1|2|a|', '1|b|3|']);
});

test('what git writes is merged with the others’ lines, unless it clashes', () => {
  const file = history('1|2|3|4|', ['B', '1|b|3|x|4|']);
  expect(file.after('A', 'up|2|3|4|new|')).toBe('up|b|3|x|4|new|');
  expect(file.after('A', '1|b|3|x|4|')).toBe('1|b|3|x|4|');
  expect(['1|up|3|4|', '1|3|4|', '1|2|'].map((text) => file.after('A', text))).toEqual([
    undefined,
    undefined,
    undefined,
  ]);
});

test('staged lines keep their places among those that another commits', () => {
  const file = history('1|', ['A', '1|a1|'], ['B', '1|a1|b1|'], ['A', '1|a1|b1|a2|'], ['B', '1|a1|b1|a2|b2|']);
  expect(file.restaged('1|a1|a2|', '1|b1|b2|')).toBe('1|a1|b1|a2|b2|');
  expect(file.restaged('ay|', 'bee|')).toBeUndefined();
});

test('on 1,000 seeds of edits, deletions, resets and commits of neighbouring lines, each view is the session’s own', () => {
  for (let seed = 1; seed <= 1000; seed++) {
    const random = seededRandom(seed);
    const slots = Array.from({ length: 9 }, (_, at) => ({
      owner: 'ABC'[random(3)],
      committed: `s${at}|`,
      now: `s${at}|`,
    }));
    const textOf = (takes) =>
      `top|${slots.map((slot) => (takes(slot.owner) ? slot.now : slot.committed)).join('')}end|`;
    const [first, changes] = [textOf(() => true), []];
    for (let step = 0; step < 12; step++) {
      const [at, action] = [random(slots.length), random(8)];
      const { owner: who } = slots[at];
      const own = slots.filter(({ owner }) => owner === who);
      if (action === 0) for (const slot of own) slot.now = slot.committed;
      else if (action === 1) for (const slot of own) slot.committed = slot.now;
      else if (slots[at].now !== '') slots[at].now = action < 4 ? '' : `s${at} v${random(3)}|`;
      changes.push([who, textOf(() => true), who]);
      // The daemon may or may not have finished that work before the session goes on.
      if (action < 2 && random(3) > 0) for (const change of changes) if (change[0] === who) change[0] = '';
    }
    const [file, base] = [history(first, ...changes), textOf(() => false)];
    const view = file.of('A', base);
    if (Array.isArray(view)) continue;
    expect(view, `seed ${seed}`).toBe(textOf((who) => who === 'A'));
    expect([textOf((who) => who !== 'A'), undefined], `seed ${seed}`).toContain(file.after('A', base, base));
  }
});

test('on 300 seeds, each of three sessions gets its own blocks of code, whoever has committed', () => {
  for (let seed = 1; seed <= 300; seed++) {
    const random = seededRandom(seed);
    const blocks = ['p', 'q', 'r'].map((name) => ({ name, addedBy: '', removedBy: '' }));
    const textOf = (has) =>
      blocks
        .filter(({ addedBy, removedBy }) => (!addedBy || has(addedBy)) && !(removedBy && has(removedBy)))
        .map(({ name }) => `${name}() {|  return ${name};|}||`)
        .join('');
    const first = textOf(() => true);
    const changes = [];
    for (let step = 0; step < 6; step++) {
      const [who, at] = ['ABC'[random(3)], random(blocks.length + 1)];
      if (random(4) === 0 && blocks[at]?.addedBy === '' && !blocks[at].removedBy) blocks[at].removedBy = who;
      // A new block follows the one before it at once.
      else if (!blocks[at - 1]?.removedBy) blocks.splice(at, 0, { name: `${who}${step}`, addedBy: who, removedBy: '' });
      changes.push([who, textOf(() => true)]);
    }
    const file = history(first, ...changes);
    for (const committed of ['', 'B', 'BC']) {
      const base = textOf((who) => committed.includes(who));
      expect(file.of('A', base), `seed ${seed}, ${committed}`).toBe(textOf((who) => `A${committed}`.includes(who)));
      expect(file.after('A', base, base), `seed ${seed}, ${committed}`).toBe(textOf((who) => who !== 'A'));
    }
  }
});
