import fc from 'fast-check';
import { expect, test } from 'vitest';
import { exactPattern, PatternSet } from '../../src/policy/patterns.js';
import { RefusalChoice } from '../../src/report/refusal-choice.js';
import { shortened } from '../../src/sessions/waiting-refusals.js';

const listOf = (...ids) => ids.map((id) => ({ id })) as any;

test('an exact pattern covers its path and no other but its own text', () => {
  const name = fc.string({ unit: fc.constantFrom(...'a*?{},!\\'), minLength: 1, maxLength: 7 });
  fc.assert(
    fc.property(name, name, (path, other) => {
      const set = new PatternSet([exactPattern(path)]);
      return (
        set.namesLiterally(path) &&
        set.matches(other) === [path, exactPattern(path)].includes(other) &&
        !set.matches('b')
      );
    }),
    { seed: 1, numRuns: 2000 },
  );
  expect(['a*b.ts', 'axb.ts'].map((path) => new PatternSet(['a\\**.ts']).matches(path))).toEqual([true, false]);
});

test('the mark stays on its entry, and does not pass at once to another when that goes', () => {
  const choice = new RefusalChoice();
  choice.show(listOf('a'), 0);
  choice.show(listOf('new', 'a'), 0.5);
  expect(choice.chosen?.id).toBe('a');
  choice.show(listOf('new'), 1);
  expect(choice.chosen).toBeUndefined();
  choice.show(listOf('new'), 3);
  expect(choice.chosen?.id).toBe('new');
});

test('a key that is pressed twice does not answer what came in between', () => {
  const choice = new RefusalChoice();
  choice.show(listOf('a'), 0);
  choice.answered(0.4);
  choice.show(listOf('new'), 0.5);
  expect(choice.chosen).toBeUndefined();
  choice.move(1);
  expect(choice.chosen?.id).toBe('new');
});

test('a flood is never folded into the root, or into a folder that the session has', () => {
  for (const folder of ['', 'mine/']) {
    const flood = Array.from({ length: 13 }, (_, n) => ({ path: `${folder}${n}`, since: n, count: 1 }));
    expect(shortened(flood, (each) => each !== 'mine')).toEqual(flood.slice(1));
  }
});
