import { expect, test } from 'vitest';
import { Attribution } from '../../src/blame/attribution.js';
import { nameOf } from '../../src/blame/author.js';
import { pack, unpack } from '../../src/blame/checkpoints.js';
import { seededRandom } from '../support/random.js';

const by = (session): any => (session === 'git' ? session : { session, seq: 1, start: 1 });
const authorsIn = (file) => file.lines.map(({ author }) => nameOf(author)).join(' ');

/** Each save is `session: text`. */
function after(saves, file = new Attribution()) {
  for (const save of saves) {
    const [, session, text] = /^(\w+): (.*)$/s.exec(save);
    file.take(Buffer.from(text), by(session));
  }
  return file;
}

test.each([
  ['an indent, quotes and line ends', ["a: if (x) {\nf('y')\n}\n", 'b: if (x) {\r\n  f("y");\r\n}\r\n'], 'a a a'],
  ['a wrapping', ['a: call(one, two);\n', 'b: call(\n  one,\n  two,\n);\n'], 'a a a a'],
  ['another operator', ['a: x = n * 2\ny = n < 2\n', 'b: x = n / 2\ny = n > 2\n'], 'b b'],
  ['a last line that gets its end', ['a: {\n}', 'b: {\n}\nmore\n'], 'a a b'],
  ['a last line that gets longer', ['a: one\ntwo', 'b: one\ntwo and three\n'], 'a b'],
  ['a moved block', ['a: f {\n}\n', 'b: f {\n}\nx\ny\nz\n', 'c: x\ny\nz\nf {\n}\n'], 'b b b a a'],
  ['a cut and a later paste', ['a: cut\nx\ny\nz\n', 'b: x\ny\nz\n', 'b: x\ny\ncut\nz\n'], 'a a a a'],
  ['the same line anew, elsewhere', ['a: cut\nx\ny\nz\n', 'b: x\ny\nz\n', 'c: x\ny\ncut\nz\n'], 'a a c a'],
  ['a second copy of a line', ['a: one\ntwo\n', 'b: two\n', 'git: one\ntwo\n', 'c: one\none\ntwo\n'], 'a c a'],
  ['a like line that git brings', ['a: end\nx\ny\nz\n', 'git: x\ny\nz\n', 'git: x\ny\nend\nz\n'], 'a a (git) a'],
  ['a block above a like one', ['a: /**\n */\nf\n', 'b: /**\n */\ng\n/**\n */\nf\n'], 'b b b a a a'],
])('%s', (_, saves, expected) => {
  expect(authorsIn(after(saves))).toBe(expected);
});

test('a log that says the same again names its new writer', () => {
  const file = new Attribution();
  const save = (session, blob, text) =>
    file.advance({ blob, size: text.length, mode: 0 }, by(session), () => Buffer.from(text));
  save('a', 1, 'done\n');
  save('b', 2, '');
  save('c', 2, 'done\n');
  expect(authorsIn(file)).toBe('c');
});

test('lines from versions that are gone get a session only if it is the only one possible', () => {
  for (const [second, expected] of Object.entries({ b: 'a b b', c: 'a (lost) (lost)' })) {
    const file = after(['a: one\n']);
    file.advance({ blob: 1, size: 8, mode: 0 }, by('b'), () => undefined);
    expect(authorsIn(after([`${second}: one\ntwo\nthree\n`], file))).toBe(expected);
  }
});

test('a checkpoint has no text, and knows the lines and those that were removed', () => {
  const packed = pack(after(['a: secret\nlast\n', 'b: secret\nstashed\nlast\n', 'git: secret\nlast\n']));
  expect(JSON.stringify([unpack(packed).lines, unpack(packed).removed.runs])).not.toMatch(/secret|stashed/);
  expect(authorsIn(after(['git: secret\nstashed\nlast\nnew\n'], unpack(packed)))).toBe('a b a (git)');
});

test('the lines always make up the text, however it is cut', () => {
  const random = seededRandom('attribution');
  let [file, text] = [new Attribution(), ''];
  for (let save = 0; save < 1000; save++) {
    for (let edits = 1 + random(3); edits > 0; edits--) {
      const at = random(text.length + 1);
      const added = Array.from({ length: random(6) }, () => ['a', 'b', '}', ' ', '\n', '\n', '\r\n'][random(7)]);
      text = text.slice(0, at) + added.join('') + text.slice(at + random(text.length > 60 ? 30 : 3));
    }
    if (random(20) === 0) file = unpack(pack(file));
    file.take(Buffer.from(text), by(`s${random(3)}`));
    expect(file.lines.map((line) => line.text)).toEqual(text.match(/[^\n]*\n|[^\n]+/g) ?? []);
  }
});
