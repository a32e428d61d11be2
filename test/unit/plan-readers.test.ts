import { truncateSync } from 'node:fs';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { UserError } from '../../src/common/errors.js';
import { readIntervals } from '../../src/plan/audit/read-intervals.js';
import { jobs, planFixture, planIn, planOf } from '../support/plans.js';
import { scratchTree } from '../support/tree.js';

const gsd = (frontMatter) => `---\n${frontMatter}\n---\n\n<objective>Work</objective>\n`;
const writing = (file, more = '') => gsd(`files_modified: [${file}]\n${more}`);
const phaseOf = (plans) =>
  planOf(Object.fromEntries(Object.entries(plans).map(([name, text]) => [`p/${name}`, text])), 'p');
const refused = (plan, text) =>
  expect(plan).rejects.toMatchObject({ exitCode: 3, message: expect.stringContaining(text) });

describe('GSD plans', () => {
  test('every style of file name gives its id, in the order of the numbers', async () => {
    const names = ['01-10-PLAN.md', '01-2-plan.md', 'PLAN.md', 'PLAN-01.md', 'plan-02.md', '01-03-übersicht-PLAN.md'];
    const files = Object.fromEntries(names.map((name, index) => [name, writing(`f${index}`)]));
    const plan = await phaseOf({ ...files, '01-RESEARCH.md': 'notes', '._01-10-PLAN.md': '\0' });
    expect(plan.waves).toEqual([['01-2', '01-03-übersicht', '01-10', 'PLAN-01', 'plan-02', 'PLAN']]);
  });

  test.each([
    ['an id', '["03-02"]'],
    ['a bare number', '[02]'],
    ['a bare number without its zero', '[2]'],
    ['a scalar', '03-02'],
    ['a quoted scalar', '"03-02"'],
    ['a block list with a comment', '\n  - 03-02 # the schema'],
    ['an unindented block list', '\n- "02"'],
    ['a file name in another case', '[03-02-plan.MD]'],
    ['phase and plan with a dot', '[3.2]'],
  ])('a dependency as %s', async (_, written) => {
    const plan = await phaseOf({
      '03-01-PLAN.md': writing('a', `depends_on: ${written}`),
      '03-02-PLAN.md': writing('b'),
    });
    expect(plan).toMatchObject({ waves: [['03-02'], ['03-01']], warnings: [] });
  });

  test('ids match in any letter case', async () => {
    const plan = await phaseOf({ 'PLAN-01.md': writing('a', 'depends_on: [PLAN-02]'), 'plan-02.md': writing('b') });
    expect(plan.waves).toEqual([['plan-02'], ['PLAN-01']]);
    await refused(phaseOf({ 'PLAN-01.md': writing('a'), 'plan-01.md': writing('b') }), 'duplicate id');
  });

  test('a dependency in another phase is a warning, and an unknown one in the same phase an error', async () => {
    const plan = await phaseOf({ '03-01-PLAN.md': writing('a', 'depends_on: [02-04, Phase 1]') });
    expect(plan.waves).toEqual([['03-01']]);
    expect(plan.warnings).toEqual([expect.stringMatching(/02-04, in another phase/), expect.stringMatching(/Phase 1/)]);
    for (const unknown of ['03-07', '07', 'setup']) {
      const message = `p/03-01-PLAN.md: "03-01" depends on the unknown task "${unknown}"`;
      await refused(phaseOf({ '03-01-PLAN.md': writing('a', `depends_on: [${unknown}]`) }), message);
    }
  });

  test('the phase 06.1 is not the phase 06', async () => {
    const plan = await phaseOf({
      '06.1-01-PLAN.md': writing('a', 'depends_on: [06-02]'),
      '06.1-02-PLAN.md': writing('b', 'depends_on: [01]'),
      '06.1-03-PLAN.md': writing('c', 'depends_on: [06.1-02]'),
    });
    expect(plan.waves).toEqual([['06.1-01'], ['06.1-02'], ['06.1-03']]);
    expect(plan.warnings).toEqual([expect.stringContaining('06-02, in another phase')]);
  });

  test('with a plan 00 in wave 0 the waves count from 0, and a wrong wave is a warning', async () => {
    const plan = await phaseOf({
      '01-00-PLAN.md': writing('a', 'wave: 0'),
      '01-01-PLAN.md': writing('b', 'wave: 1\ndepends_on: [00]'),
      '01-02-PLAN.md': writing('c', 'wave: 1\ndepends_on: [01]'),
    });
    expect(plan.waves).toEqual([['01-00'], ['01-01'], ['01-02']]);
    expect(plan.warnings).toEqual([expect.stringMatching(/"01-02" declares wave 1, .* give wave 2/)]);
  });

  test('a summary marks a plan done, and a superseded one is dropped', async () => {
    const plan = await phaseOf({
      '01-01-PLAN.md': writing('a', 'wave: 1'),
      '01-01-SUMMARY.md': 'done',
      '01-02-PLAN.md': writing('a', 'status: superseded'),
      '01-03-PLAN.md': writing('a', 'wave: 2\ndepends_on: [01-01, 01-02]'),
    });
    expect(plan).toMatchObject({ waves: [['01-03']], done: ['01-01'], verdict: 'SAFE' });
    expect(plan.warnings).toEqual([expect.stringContaining('01-02, which is superseded')]);
  });

  test.each([
    ['files-modified: [a.ts]', ['a.ts']],
    ['files_modified: src/a.ts', ['src/a.ts']],
    ['files_modified:', []],
    ['files_modified:\n  - src/a.ts (new)\n  - "b c.ts (moved, then edited)"', ['src/a.ts', 'b c.ts']],
    ['files_modified:\n  - *.svg\n  - !old.svg', ['*.svg', '!old.svg']],
    ['files_modified: [*.svg, "a,b.ts", src/{a,b}.ts]', ['*.svg', 'a,b.ts', 'src/{a,b}.ts']],
    ['files_modified: [(protected)/[id]/page.tsx, app/(auth)]', ['(protected)/[id]/page.tsx', 'app/(auth)']],
    ['files_modified:\n  - [id]/page.tsx', ['[id]/page.tsx']],
    ['files_modified: [id]/page.tsx', ['[id]/page.tsx']],
    ['files_modified:\n  [\n    a.ts, # first\n    "\\u00e9.ts",\n  ]', ['a.ts', 'é.ts']],
    ['files_modified: [.\\src\\a.ts, src//b/]', ['src/a.ts', 'src/b']],
    ['must_haves:\n  - "Open" says: yes: no\n  files_modified: [x]\nfiles_modified: [a]', ['a']],
  ])('the write set in %j', async (frontMatter, writes) => {
    expect((await phaseOf({ '01-01-PLAN.md': gsd(frontMatter) })).tasks['01-01'].writes).toEqual(writes);
  });

  test('a plan with no front matter is named, and runs alone', async () => {
    const plan = await phaseOf({
      '01-01-PLAN.md': writing('a'),
      '01-02-PLAN.md': writing('b'),
      '01-03-PLAN.md': '# Just prose\n',
      '01-04-PLAN.md': writing('c'),
    });
    expect(plan.waves).toEqual([['01-01', '01-02'], ['01-03'], ['01-04']]);
    expect(plan.warnings).toEqual([expect.stringMatching(/01-03-PLAN.md has no front matter.*write set is unknown/)]);
  });

  test('a pipe among the plans is refused, not waited for', async () => {
    const tree = await scratchTree({ 'p/01-01-PLAN.md': writing('a') });
    await tree.sh('mkfifo p/01-02-PLAN.md');
    expect(await tree.cli('plan', 'p')).toMatchObject({ code: 3, stderr: expect.stringContaining('is a pipe') });
  });

  test('one plan can be named by itself', async () => {
    const files = { '01-02-PLAN.md': writing('b', 'depends_on: [01]'), '01-01-PLAN.md': writing('a') };
    expect(await planOf(files)).toMatchObject({ waves: [['01-02']], warnings: [expect.stringContaining('not done')] });
  });

  test.each([
    ['---\nfiles_modified: [a]\n', 'PLAN.md:1: the front matter has no closing'],
    [gsd('wave: 1\nfiles_modified: [a, b'), 'PLAN.md:3: the list has no closing bracket'],
    [gsd('wave: 1\nwave: 2'), 'PLAN.md:3: wave is given twice'],
  ])('broken front matter is refused: %j', (text, message) => refused(phaseOf({ 'PLAN.md': text }), message));
});

describe('task.md', () => {
  test('names in any script, and remarks after the bracket', async () => {
    const plan = await planOf({ 'task.md': planFixture('task.md') });
    expect(plan).toMatchObject({
      waves: [['schema'], ['接口', 'página'], ['end to end']],
      warnings: [],
      verdict: 'SAFE',
    });
    expect(plan.tasks.接口.writes).toEqual(['src/api/orders.ts', 'src/api/index.ts']);
    expect(plan.tasks.página.writes).toEqual(['app/(shop)/[id]/page.tsx', 'public/*.svg']);
    expect(plan.tasks.schema.text).toMatch(/^## Task: schema\n.*Add the orders table\.$/s);
  });

  test.each([
    '## task：B\n* Depends on: A\n* Files: x, y',
    '## Task: B\n- **depends_on:** [`a`]\n- **files**: [`x`, "y"] see [the notes]',
    '## Task: B\n\n- depends_on:\n  - A\n\n- files:\n  - x (new)\n  - `y` for the tests\n- other: z',
    '## Task: B\n- depends_on: [A]\n- files: [x，\n    y]\n```md\n## Task: C\n- files: [z]\n```',
    '## Task: B\n- depends_on: [A]\n- files: [x, y]\n## Notes\n- files: [z]',
  ])('as people type it: %j', async (section) => {
    const plan = await planOf({ 'task.md': `## Task: A\n- depends_on: none\n- files: []\n${section}\n` });
    expect(plan).toMatchObject({ waves: [['A'], ['B']], tasks: { A: { writes: [] }, B: { writes: ['x', 'y'] } } });
  });

  test('a missing list of files, a wrong wave and a heading of another level are warnings', async () => {
    const { warnings } = await planOf({ 'task.md': '## Task: a\n- wave: 2\n### Task: b\n' }, '.');
    expect(warnings.join('\n')).toMatch(/task.md:3: .*no task.*\ntask.md:1: .*unknown.*\ntask.md:1: .*declares wave 2/);
  });

  test.each([
    ['## Task: a\n\n## Task: a\n', 'task.md:3: duplicate id "a", first used at task.md:1'],
    ['## Task: a\n- depends_on: [b]\n', 'task.md:1: "a" depends on the unknown task "b"'],
    ['## Task:\n', 'task.md:1: the task has no id'],
    ['# Notes\n', 'task.md has no tasks'],
  ])('%j is refused', (text, message) => refused(planOf({ 'task.md': text }), message));
});

describe('JSON', () => {
  test('takes numbers as ids, a scalar or null for a list, and names unknown keys', async () => {
    const plan = await planOf({
      'p.json': jobs({ id: 1, writes: 'a', reads: null }, { id: 2, depends_on: 1, write: [] }),
    });
    expect(plan).toMatchObject({ waves: [['1'], ['2']], warnings: ['p.json: unknown keys are ignored: write'] });
  });

  test("a role's write set counts", async () => {
    const config = { '.writefence.json': '{"roles": {"web": {"write": ["web/**"]}, "scout": {"readOnly": true}}}' };
    const withRoles = (...list) => planOf({ 'p.json': jobs(...list), ...config });
    const plan = await withRoles(
      { id: 'a', role: 'web' },
      { id: 'b', writes: ['web/x.ts'] },
      { id: 'c', role: 'scout' },
    );
    expect(plan.waves).toEqual([['a', 'c'], ['b']]);
    await refused(withRoles({ id: 'a', role: 'toString' }), 'unknown role "toString". .writefence.json has web, scout');
    await refused(withRoles({ id: 'a', role: 'scout', writes: ['x'] }), 'is read-only');
  });

  test.each([
    ['', 'p.json has no tasks'],
    [jobs(), 'p.json has no tasks'],
    ['[]', 'p.json is not a plan: it is a list'],
    ['{\n"jobs": [],\n}', 'p.json:3: not valid JSON'],
    [jobs({ id: 'a' }, { writes: [] }), 'p.json: jobs[1].id: expected a string'],
    [jobs({ id: 'a', est_s: '3' }), 'jobs[0].est_s'],
    [jobs({ id: 'a\x1b' }), 'control character'],
    [jobs({ id: 'a', writes: ['a*b*c*d*e*f'] }), 'p.json: jobs[0]: the pattern'],
    [jobs({ id: 'a', depends_on: ['a'] }), 'cycle: a -> a'],
    [
      jobs({ id: 'x', depends_on: ['a'] }, { id: 'a', depends_on: ['b'] }, { id: 'b', depends_on: ['a'] }),
      'p.json: jobs[1]: depends_on makes a cycle: a -> b -> a',
    ],
  ])('%j is refused', (text, message) => refused(planOf({ 'p.json': text }), message));
});

const SAMPLES = {
  'p.json': planFixture('release.json'),
  'task.md': planFixture('task.md'),
  '01-01-PLAN.md': gsd('wave: 1\ndepends_on: [00-01]\nfiles_modified:\n  - "src/é.ts"\n  - *.svg'),
};

describe.each(Object.entries(SAMPLES))('%s', (name, text) => {
  test('reads the same with a BOM, CRLF and blank lines', async () => {
    const summary = async (content) => {
      const { waves, conflicts, tasks } = await planOf({ [name]: content });
      return { waves, conflicts, writes: Object.values(tasks).map((task) => task.writes) };
    };
    const saved = `\ufeff\n${text.replaceAll('\n', ' \n\n')}`.replaceAll('\n', '\r\n');
    expect(await summary(saved)).toEqual(await summary(text));
  });

  test('in UTF-16 is refused by name', () =>
    refused(planOf({ [name]: Buffer.from(`\ufeff${text}`, 'utf16le') }), `${name} is not UTF-8`));

  test('damaged at random gives a plan or a usage error', async () => {
    const tree = await scratchTree();
    fc.assert(
      fc.property(damaged(text), (content) => {
        tree.write({ [name]: content });
        expectResultOrUsageError(() => planIn(tree, name).waves.flat());
      }),
      { seed: 5, numRuns: 250 },
    );
  });
});

test('intervals damaged at random are read or refused', () => {
  fc.assert(
    fc.property(damaged(planFixture('intervals.jsonl')), (text) =>
      expectResultOrUsageError(() => readIntervals([text.slice(0, 99), text.slice(99)], 'f')),
    ),
    { seed: 5, numRuns: 1000 },
  );
});

function damaged(text) {
  const syntax = [
    ...'[]{}()"\'`,:#*!&|>-\\/\n\r\t\0',
    '**',
    '..',
    '---',
    '```',
    'null',
    '1e999',
    '\ud800',
    '__proto__',
  ];
  const insert = fc.oneof(
    fc.constantFrom('', ...syntax),
    fc.string({ unit: 'binary', maxLength: 4 }),
    fc.constantFrom(...syntax).map((piece) => piece.repeat(3000)),
  );
  const edits = fc.array(fc.tuple(fc.nat(text.length), fc.nat(6), insert), { minLength: 1, maxLength: 4 });
  return edits.map((list) =>
    list.reduce((all, [at, cut, piece]) => all.slice(0, at) + piece + all.slice(at + cut), text),
  );
}

function expectResultOrUsageError(read) {
  let items;
  try {
    items = read();
  } catch (error) {
    if (error instanceof UserError) return void expect(error.exitCode).toBe(3);
    throw error;
  }
  expect(items.length).toBeGreaterThan(0);
}

describe('input past a limit is refused', () => {
  const many = (count, make) => Array.from({ length: count }, (_, index) => make(index));

  test('a file', async () => {
    const tree = await scratchTree({ 'task.md': '' });
    truncateSync(tree.path('task.md'), 2 ** 33);
    expect(() => planIn(tree, 'task.md')).toThrow('larger than the limit of 8 MiB');
  });

  test('front matter', () => refused(phaseOf({ 'PLAN.md': gsd(`a: ${'x'.repeat(300_000)}`) }), 'larger than 256 KiB'));

  test('tasks', () => refused(planOf({ 'p.json': jobs(...many(10_001, (id) => ({ id }))) }), 'limit of 10000 tasks'));

  test('patterns', () => {
    const writes = ['{a,b}'.repeat(10)];
    return refused(planOf({ 'p.json': jobs(...many(200, (id) => ({ id, writes }))) }), 'limit of 200000 paths');
  });

  test('pairs of patterns', () =>
    refused(planOf({ 'p.json': jobs({ id: 'a', writes: many(8000, (n) => `**/f${n}`) }) }), 'pairs of patterns'));

  test('a line of intervals that never ends', () => {
    const endless = (function* () {
      for (;;) yield 'x'.repeat(10_000);
    })();
    expect(() => readIntervals(endless, 'f')).toThrow('f:1: the line is longer than 65536');
  });
});
