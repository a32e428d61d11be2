import { describe, expect, test } from 'vitest';
import { jobs, planOf } from '../support/plans.js';
import { scratchTree } from '../support/tree.js';

const gsd = (lines) => `---\n${lines}\n---\n`;

/** One task whose files are given by `value`, in each format. */
const WITH_FILES = {
  'task.md': (value) => ({ 'task.md': `## Task: t\n- files: ${value}\n` }),
  'task.md bullets': (value) => ({ 'task.md': `## Task: t\n- files:\n  - ${value}\n` }),
  GSD: (value) => ({ 't-PLAN.md': gsd(`files_modified: ${value}`) }),
  'GSD bullets': (value) => ({ 't-PLAN.md': gsd(`files_modified:\n  - ${value}`) }),
  JSON: (value) => ({ 'p.json': jobs({ id: 't', writes: [value] }) }),
};

describe.each(Object.entries(WITH_FILES))('files in %s', (_, withFiles) => {
  const read = async (value, disk = {}) => {
    const { tasks, warnings } = await planOf({ ...withFiles(value), ...disk });
    return { writes: tasks.t.writes, warnings };
  };

  test.each([
    ...[':10-20', ':10:5', ':1-5,9-12', '#L10', '#L10-L20', '::test_x', ' (lines 3-9)', ' lines 3-9', '(new)', '.'],
    ...[
      ' — adds x',
      ' – adds x',
      ' - why',
      ' -- why',
      ': why',
      ' [new]',
      ' (new) - why',
      ' (uses f(x), too)',
      ' # why',
    ],
  ])('a path followed by %j', async (suffix) => {
    expect(await read(`src/a.ts${suffix}`)).toEqual({ writes: ['src/a.ts'], warnings: [] });
  });

  test.each([
    'Create: src/a.ts',
    '**Modify:** `src/a.ts:10-20`',
    'create src/a.ts',
    '(new) src/a.ts',
    '**src/a.ts**',
    '`src/a.ts` for the tests',
    '[a.ts](src/a.ts)',
    '[`src/a.ts`](../src/a.ts#L3)',
    '“src/a.ts”',
  ])('a path written as %j', async (value) => {
    expect(await read(value)).toEqual({ writes: ['src/a.ts'], warnings: [] });
  });

  test.each([
    ...['; ', ';', ', ', ',', ' ', ' and ', ', and ', ' & ', ' + ', ' | ', ' / ', ' -> ', ' (new) and ', ':3-9 '].map(
      (between) => `a.ts${between}b.ts`,
    ),
    '`a.ts` and `b.ts`',
    '`a.ts` `b.ts`',
    '[a.ts](a.ts), [b.ts](b.ts)',
    'a.ts — adds x; b.ts — adds y',
    'Create: a.ts, Modify: b.ts',
  ])('two paths in %j', async (value) => {
    expect(await read(value)).toEqual({ writes: ['a.ts', 'b.ts'], warnings: [] });
  });

  test.each(['src/api src/web', 'src/api and src/web', 'src/api/ src/web/', 'src/api - why; src/web'])(
    'two folders in %j',
    async (value) => expect(await read(value)).toEqual({ writes: ['src/api', 'src/web'], warnings: [] }),
  );

  test.each([
    'docs/User Guide.md',
    'docs/Terms and Conditions.md',
    'docs/01 - Intro.md',
    'img/logo (1).png',
    'My Docs/report (final) v2.pdf',
    'New folder/a.txt',
    'app/(shop)/[id]/page.tsx',
    'app/[[...slug]]/page.tsx',
    "docs/it's.md",
    'C#/a.cs',
  ])('the real path %j', async (path) => {
    expect((await read(path)).writes).toEqual([path]);
    expect(await read(path, { [path]: '' })).toEqual({ writes: [path], warnings: [] });
    expect(await read(`${path} (lines 3-9)`, { [path]: '' })).toEqual({ writes: [path], warnings: [] });
  });

  test.each([
    'src tests',
    'src/api and b.ts',
    'a.ts tests',
    'a.ts (and b.ts)',
    'a.ts — also touches src/b.ts',
    'all the api files',
    'tweak src/a.ts',
    'Backend: src/a.ts',
    'TBD',
    '_src/a.ts_',
    '(a.ts)',
    'src/{a, b}.ts',
    'a.ts+b.ts',
    'src/.../a.ts',
    '[the router](https://example.com/a.ts)',
  ])('%j gives a warning', async (value) => {
    expect((await read(value)).warnings).toEqual([expect.stringMatching(/cannot be sure|a remark names/)]);
  });

  test.each(['a ', '(', '“', ' "', 'a.a', '[a](', '*', ': ', '1-', ' '])(
    'a long run of %j takes no time',
    async (piece) => {
      const start = performance.now();
      await read(`x${piece.repeat(50_000)}!`).catch((error) => expect(error.exitCode).toBe(3));
      expect(performance.now() - start).toBeLessThan(3000);
    },
  );
});

test('a new name with spaces needs no warning once it is quoted', async () => {
  for (const files of [
    WITH_FILES['task.md']('`a b.md`'),
    WITH_FILES['GSD bullets']('"a b.md"'),
    WITH_FILES.JSON('a b.md'),
  ]) {
    expect(await planOf(files)).toMatchObject({ tasks: { t: { writes: ['a b.md'] } }, warnings: [] });
  }
});

/** 01-02 follows 01-01 by this key and value, in each format. */
const WITH_ORDER = {
  'task.md': (key, value) =>
    planOf({
      'task.md': `## Task: 01-01\n- files: a\n## Task: 01-02\n- files: b\n- ${key}: ${value}\n## Task: 01-03\n- files: c`,
    }),
  GSD: (key, value) =>
    planOf(
      {
        'p/01-01-PLAN.md': gsd('files: a'),
        'p/01-02-PLAN.md': gsd(`files: b\n${key}: ${value}`),
        'p/01-03-PLAN.md': gsd('files: c'),
      },
      'p',
    ),
  JSON: (key, value) => planOf({ 'p.json': jobs({ id: '01-01' }, { id: '01-02', [key]: value }, { id: '01-03' }) }),
};

describe.each(Object.entries(WITH_ORDER))('dependencies in %s', (_, plan) => {
  test.each(['dependencies', 'depends', 'dependsOn', 'deps', 'needs', 'after', 'Blocked by', 'requires'])(
    'under %s',
    async (key) => {
      expect(await plan(key, '01-01')).toMatchObject({ waves: [['01-01', '01-03'], ['01-02']], warnings: [] });
    },
  );

  test.each([
    '01-01; 01-03',
    '01-01 and 01-03',
    '01-01 01-03',
    '01-01 — the table, 01-03 (why)',
    'Task 01-01, `01-03`',
  ])('as %j', async (value) => {
    const { tasks, warnings } = await plan('depends_on', value);
    expect({ named: tasks['01-02'].dependsOn, warnings }).toEqual({ named: ['01-01', '01-03'], warnings: [] });
  });

  test.each([
    ['requires', 'a database', /no task here/],
    ['depends_on', '01-01 (and 01-03)', /mentions 01-03/],
    ['depnds_on', '01-01', /depnds_on/],
    ['blocks', '01-01', /blocks/],
    ['also_edits', 'src/a.ts', /also_edits/],
    ['output_files', 'dist', /output_files/],
  ])('%s: %s gives a warning', async (key, value, message) => {
    expect((await plan(key, value)).warnings).toEqual([expect.stringMatching(message)]);
  });
});

describe('the layout of a section', () => {
  const second = (section) => planOf({ 'task.md': `## Task: api\n- files: [x]\n## Task: t\n${section}\n` });

  test.each([
    '**Files:**\n- Create: `a.ts`\n- Test: `b.ts`\n\n**Depends on:** api\n\n- Step one',
    'Files: a.ts,\nb.ts\nDependencies: api',
    '- files: a.ts\n  - b.ts\n- after: api\n- owner: me',
    '- files:\n- a.ts\n- b.ts\n- needs: api',
    '### Files\n\n1. a.ts\n2. b.ts\n\n### Dependencies\n\napi\n\n### Steps\n\nWork.',
    '- files: a.ts, line 10, b.ts\n- [ ] depends_on: api',
    '| files | a.ts, b.ts |\n| depends_on | api |',
    '- files:\n```\na.ts\nb.ts\n```\n- depends_on: api',
  ])('%j', async (section) => {
    expect(await second(section)).toMatchObject({
      tasks: { t: { writes: ['a.ts', 'b.ts'], dependsOn: ['api'] } },
      warnings: [],
    });
  });

  test.each([
    ['- files:\n- wave: 2', /write set is unknown/],
    ['- files: [a.ts]\n**Next task**\n- files: [x]', /lists its files twice/],
    ['- files: a.ts — adds x, y', /what "y" names/],
    ['- files: a.ts\n- 依赖: api', /"依赖" is not read/],
    ['- files: [a.ts] and b.ts', /remark names b.ts/],
    ['- files: [a.ts]\n- Create: b.ts', /"Create" is not read/],
    ['- files: [a.ts]\n\nThis depends on the api task.', /mentions api/],
  ])('%j gives a warning', async (section, message) => {
    expect((await second(section)).warnings).toEqual([expect.stringMatching(message)]);
  });
});

test.each([
  ['{"name": "app", "scripts": {}}', 'it has no "jobs", only name, scripts'],
  ['{"on": "push", "jobs": {"test": {}}}', 'its "jobs" is not a list'],
  ['{"master": {"tasks": [{"id": 1}]}}', 'it has no "jobs", only master'],
  ['{"jobs": [{"name": "test"}]}', 'jobs[0].id'],
  ['{ // a comment\n}', 'not valid JSON'],
])('%s is told what was expected', async (text, found) => {
  const { exitCode, message } = await planOf({ 'p.json': text }).catch((error) => error);
  expect(exitCode).toBe(3);
  expect(message).toContain(found);
  expect(message).toContain('Expected JSON such as {"jobs": [{"id"');
});

test('colour codes and no-break spaces in pasted text change nothing', async () => {
  const text = '## Task: the\u00a0api\n- files: a\n\x1b[1m## Task: web\x1b[0m\n- files: b\n- depends_on: the api\n';
  expect(await planOf({ 'task.md': text })).toMatchObject({ waves: [['the api'], ['web']], warnings: [] });
});

describe('shared files', () => {
  const config = { '.writefence.json': '{"shared": ["CHANGES.md", "docs", "!docs/api", "**/*.snap", "!old/go.sum"]}' };

  test.each([
    [{ writes: ['web/package-lock.json'] }, { writes: ['web/package-lock.json'] }, 0],
    [{ writes: ['crates/**/Cargo.lock'] }, { writes: ['crates'] }, 0],
    [{ writes: ['CHANGES.md'] }, { reads: ['*.md'] }, 0],
    [{ writes: ['docs/guide/*.md'] }, { writes: ['docs/guide'] }, 0],
    [{ writes: ['test/*.snap'] }, { writes: ['test'] }, 0],
    [{ writes: ['{CHANGES,README}.md'] }, { writes: ['*.md'] }, 1],
    [{ writes: ['docs'] }, { writes: ['docs/api/a.md'] }, 1],
    [{ writes: ['old/go.sum'] }, { writes: ['old/go.sum'] }, 1],
    [{ writes: ['/elsewhere/go.sum'] }, { writes: ['/elsewhere/go.sum'] }, 1],
    [{ writes: ['yarn.lock'], exclusive: ['yarn.lock'] }, { exclusive: ['yarn.lock'] }, 1],
  ])('%j and %j make %i conflicts', async (a, b, count) => {
    expect((await planOf({ 'p.json': jobs({ id: 'a', ...a }, { id: 'b', ...b }), ...config })).conflictCount).toBe(
      count,
    );
  });

  test('audit --plan finds no fault at a lock file with no config, and prints the warnings', async () => {
    const interval = (job, mode) => JSON.stringify({ job, path: 'web/yarn.lock', mode, start: 1, end: 2 });
    const tree = await scratchTree({
      'p.json': jobs({ id: 'a', writes: ['src tests'] }, { id: 'b' }),
      'i.jsonl': `${interval('a', 'write')}\n${interval('b', 'read')}\n`,
    });
    const { code, stdout, stderr } = await tree.cli('audit', 'i.jsonl', '--plan', 'p.json', '--json');
    expect({ code, stderr }).toEqual({ code: 0, stderr: expect.stringContaining('cannot be sure what "src tests"') });
    expect(JSON.parse(stdout).plan.tasks).toMatchObject([{ undeclaredWrites: [] }, { unorderedReads: [] }]);
    expect((await tree.cli('audit', 'i.jsonl')).code).toBe(2);
  });
});
