import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';

const SOURCE = fileURLToPath(new URL('../../src', import.meta.url));
const files = readdirSync(SOURCE, { recursive: true, encoding: 'utf8' }).filter((file) => file.endsWith('.ts'));
const textOf = (file) => readFileSync(join(SOURCE, file), 'utf8');
const within = (folder) => files.filter((file) => file.startsWith(`${folder}/`));

/** Those of types too. A package keeps its name. */
const importsOf = (file) =>
  [...textOf(file).matchAll(/(?:from |import\()'([^']+)'/g)].map(([, name]) =>
    name.startsWith('.') ? join(dirname(file), name).replace(/\.js$/, '.ts') : name,
  );

function reachedFrom(starts) {
  const reached = new Set<string>(starts.flatMap(importsOf));
  for (const file of reached) for (const next of files.includes(file) ? importsOf(file) : []) reached.add(next);
  return reached;
}

test.each(['saves', 'knowledge', 'judging', 'text'])('no file of %s/ is part of an import circle', (folder) => {
  expect(within(folder).length).toBeGreaterThan(3);
  expect(within(folder).filter((file) => reachedFrom([file]).has(file))).toEqual([]);
});

test('nothing below the daemon imports from it', () => {
  const below = files.filter((file) => !/^(?:daemon|cli)\//.test(file));
  expect(below.filter((file) => importsOf(file).some((name) => name.startsWith('daemon/')))).toEqual([]);
});

test('the knowledge has no I/O and no clock', () => {
  const reached = [...reachedFrom(within('knowledge'))];
  expect(reached.filter((name) => !/^(?:knowledge\/|text\/|common\/(?:content|paths)\.ts$|diff$)/.test(name))).toEqual(
    [],
  );
  expect(
    within('knowledge').filter((file) => /\b(?:Date|performance|process)\.|setTimeout/.test(textOf(file))),
  ).toEqual([]);
});

test('saves get the time only from the clock that they are handed', () => {
  expect(within('saves').filter((file) => /Date\.|performance\.|setTimeout|systemClock/.test(textOf(file)))).toEqual(
    [],
  );
});
