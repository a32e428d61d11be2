import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Knowledge } from '../../src/knowledge/knowledge.js';

const content = (blob) => ({ blob, size: blob, mode: 0o100644 });

function knowing(...facts) {
  const knowledge = new Knowledge();
  for (const fact of [{ is: 'found', path: 'f', content: content(1), stamp: 1 }, ...facts]) knowledge.apply(fact);
  return knowledge;
}

const read = (session) => ({ is: 'read', path: 'f', session, shows: true }) as const;
const change = (session, blob) => ({
  is: 'changed',
  path: 'f',
  session,
  time: 0,
  after: content(blob),
  work: 'guarded',
});

test('what ended sessions had read is remembered for the last thousand names, and for fewer guests', () => {
  const knowledge = knowing();
  const live = (session) => [read(session), { is: 'ended', session }];
  for (let n = 0; n < 1500; n++)
    for (const fact of [{ is: 'began', session: `s${n}` }, ...live(`s${n}`), ...live(`guest-${n}`)] as any)
      knowledge.apply(fact);
  const remembers = (session) => knowledge.viewOf(knowledge.file('f'), session).read > 0;
  const names = ['s499', 's500', 'guest-1200', 'guest-1300'];
  expect(names.map(remembers)).toEqual([false, true, false, true]);
});

test('one author’s changes are one version, unless somebody has read what lay between', () => {
  const knowledge = knowing(read('a'), change('b', 2), change('b', 3), read('a'), change('b', 4), change('b', 5));
  expect(knowledge.file('f').versions.map(({ content }) => content?.blob ?? 0)).toEqual([1, 3, 5]);
});

test('a file that two change in turn for ever has a bounded past, which keeps what a third has read', () => {
  const changes = Array.from({ length: 5000 }, (_, n) => change('ab'[n % 2], n + 2));
  const { versions } = knowing(read('c'), ...changes).file('f');
  expect(versions.length).toBeLessThan(130);
  expect([versions[0].content.blob, versions.at(-1).content.blob]).toEqual([1, 5001]);
});

test('a commit ends unfinished work, and a release can hand it on', () => {
  const released = { is: 'released', paths: ['f'], session: 'b', heir: 'c' };
  const knowledge = knowing(change('a', 2), change('b', 3), { is: 'committed', paths: ['f'], session: 'a' }, released);
  expect(knowledge.workers()).toEqual(['c']);
  expect(knowledge.file('f').versions.flatMap(({ holders }) => holders)).toEqual(['c']);
});

test('a snapshot at any point, with the facts after it, gives the same knowledge', () => {
  const [path, session] = [fc.constantFrom('d/f', 'd/g', 'e/f'), fc.constantFrom('a', 'b', 'c')];
  const [time, blob] = [fc.nat(9), fc.integer({ min: 1, max: 9 }).map(content)];
  const fact = (is, fields) => fc.record({ is: fc.constant(is), ...fields });
  const changed = { path, session, time, work: fc.constantFrom('guarded', 'open', undefined) };
  const facts = fc.oneof(
    fact('found', { path, content: blob, stamp: time }),
    fact('read', { path, session, shows: fc.boolean() }),
    fact('torn', { path, session, saver: session }),
    fact('changed', { ...changed, after: fc.option(blob, { nil: undefined }) }),
    fact('changed', { ...changed, after: blob, lesson: fc.record({ knowsAll: fc.boolean() }) }),
    fact('changed', { ...changed, path: fc.constant('d/f'), from: fc.constantFrom('d/g', 'e/f'), after: blob }),
    fact('moved', {
      from: fc.constant('d'),
      to: fc.constant('e'),
      members: fc.constant(['f', 'g']),
      session,
      time,
      isWork: fc.boolean(),
    }),
    fact('refused', { path, session, time, clashed: fc.constant([[1, 2]]) }),
    fact('overwrites', { path, session }),
    fact('committed', { paths: fc.array(path, { maxLength: 2 }), session: fc.option(session, { nil: undefined }) }),
    fact('ended', { session, gone: fc.boolean() }),
  );
  const property = fc.property(fc.array(facts, { maxLength: 30, size: 'max' }), (all: any[]) => {
    const live = new Knowledge();
    let restored = new Knowledge();
    for (const each of all) {
      live.apply(each);
      restored = Knowledge.restore(restored.snapshot());
      restored.apply(JSON.parse(JSON.stringify(each)));
    }
    expect(restored.snapshot()).toEqual(live.snapshot());
  });
  fc.assert(property, { seed: 7, numRuns: 500 });
});
