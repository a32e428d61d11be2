import { expect, test } from 'vitest';
import { declaredWrites } from '../../src/hosting/declaration.js';

const PHASE = '.planning/phases/02-api';
const plan = (files) => `\ufeff---\r\nwave: 1\r\nfiles_modified: [${files}]\r\n---\r\n`;
const FILES = {
  [`${PHASE}/02-01-PLAN.md`]: plan('done.ts'),
  [`${PHASE}/02-01-SUMMARY.md`]: '',
  [`${PHASE}/02-02-PLAN.md`]: plan('src/a.ts (new), app/[id]/page.tsx'),
  'PLAN.md': '# Just notes\n',
};

function declared(prompt, { type = undefined, cwd = '/tree' } = {}) {
  const files = { read: (path) => FILES[path], list: (folder) => (folder === '.planning/phases' ? ['02-api'] : []) };
  return declaredWrites({ prompt, type, tree: { root: '/tree', cwd, mount: 'mounted' } }, files);
}

test.each([
  ['Fix it.\nwrite-set: src docs/a.md\nThanks', ['src', 'docs/a.md']],
  ['Write-Set: src/, ./docs; *.md.\r\n', ['src', 'docs', '*.md']],
  ['- **write-set:** `src/**`, `my notes.md` (nothing else)', ['src/**', 'my notes.md']],
  ['`write-set: src docs`', ['src', 'docs']],
  ['write-set: `src/a.ts`', ['src/a.ts']],
  ['write-set: [src, "a b"]', ['src', 'a b']],
  [
    'write-set: [id]/page.tsx app/(auth) src/*.{ts,tsx} !src/gen',
    ['[id]/page.tsx', 'app/(auth)', 'src/*.{ts,tsx}', '!src/gen'],
  ],
  ['write-set: **/*.md — and keep it short', ['**/*.md']],
  ['write-set:\n- src\n- docs (new)\n\n- Then test', ['src', 'docs']],
  ['write-set: src\n- Then test\nwrite-set: /tree/docs /tmp/out', ['src', 'docs']],
  ['## write-set: src', ['src']],
  ['Go. <write-set>\n- src\n- docs\n</write-set> Leave web.', ['src', 'docs']],
  ['2. Your write-set: src and docs only', ['src', 'docs']],
  ['Fix it. write-set: src. Then read web/x.txt', ['src']],
  ['write-set: src; do not edit web/x.txt', ['src', '!web/x.txt']],
  ['write-set: src (except src/gen)', ['src', '!src/gen']],
  ['write-set: everything but web', ['.', '!web']],
  ['write-set: do not write anything', []],
  ['write-set: .', ['.']],
  ['write-set: none', []],
  ['write-set: read-only', []],
  ['Give each a `write-set: src` line.', undefined],
  ['write-set:', undefined],
])('the prompt %j declares %j', (prompt, patterns) => {
  expect(declared(prompt)).toEqual(patterns);
});

test('patterns start where the agent was started', () => {
  expect(declared('write-set: lib ../README.md', { cwd: '/tree/pkg' })).toEqual(['pkg/lib', 'README.md']);
});

test.each([
  `- ${PHASE}/02-02-PLAN.md (Plan)`,
  `Execute @/tree/${PHASE}/02-02-PLAN.md.`,
  'Execute `02-02-PLAN.md`, which builds on 02-01-PLAN.md',
])('%j gives the files of that plan, its summary and the bookkeeping', (prompt) => {
  expect(declared(prompt, { type: 'gsd-executor' })).toEqual([
    'src/a.ts',
    'app/[id]/page.tsx',
    `${PHASE}/02-02-SUMMARY.md`,
    `${PHASE}/deferred-items.md`,
    ...['STATE.md', 'ROADMAP.md', 'REQUIREMENTS.md'].map((name) => `.planning/${name}`),
  ]);
});

test('a plan declares nothing if it is missing, lists no files, or is only being checked', () => {
  expect([
    declared('See 09-09-PLAN.md and PLAN.md'),
    declared('Check 02-02-PLAN.md', { type: 'gsd-verifier' }),
  ]).toEqual([undefined, undefined]);
});
