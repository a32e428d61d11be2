import { expect, test } from 'vitest';
import { plantLedger } from '../support/planted-ledger.js';
import { reportOpener } from '../support/report.js';
import { eventually, mountedTree, scratchTree, succeeded } from '../support/tree.js';

const openReport = reportOpener();
const texts = (page, selector) => page.locator(selector).allTextContents();
const content = (blob, text) => ({ blob, size: Buffer.byteLength(text), mode: 0o100644 });

async function smallTree() {
  const tree = await scratchTree();
  await plantLedger(tree, [
    { session: 'api', op: 'read', path: 'src/a.ts' },
    { session: 'api', path: 'src/a.ts' },
    { session: 'web', path: 'src/a.ts', outcome: 'merged', waited: 0.5 },
    { session: 'web', path: 'src/a.tsx' },
    { session: 'docs', path: 'Readme.md', outcome: 'refused', reason: 'not yours' },
  ]);
  return tree;
}

test('a real run shows its lanes, its refusal and the diff of a change, but no secret', async () => {
  const tree = await mountedTree({ 'api/a.txt': 'one\ntwo\n', '.gitignore': 'key\n' }, { git: true });
  succeeded(await tree.run(['--name', 'api', '--write', 'api'], 'sed -i s/two/2/ api/a.txt; echo hush > api/key'));
  await tree.run(['--name', 'web', '--write', 'web'], 'echo x >> api/a.txt');
  const page = await openReport(tree);

  expect(await texts(page, '.lane .name')).toEqual(['api', 'web']);
  expect(await page.textContent('#detail .reason')).toContain('write set');
  expect(await texts(page, '.file .mono')).toEqual(['api/a.txt']);
  await page.locator('.row:has(.mark.change)', { hasText: 'api/a.txt' }).click();
  expect(await texts(page, '.diff .code')).toEqual(['@@ -1,2 +1,2 @@', ' one', '-two', '+2']);
  expect(await page.content()).not.toContain('hush');
  expect(succeeded(await tree.cli('report', '--no-diffs')).stdout).not.toContain('-two');
});

test('filters by session, path, kind and contended file', async () => {
  const page = await openReport(await smallTree());
  const paths = () => texts(page, '.row .mono');
  expect(await texts(page, '.total b')).toEqual(['3', '0', '1', '1', '1']);
  expect(await texts(page, '.file .mono')).toEqual(['src/a.ts', 'Readme.md']);

  await page.selectOption('#session', 'web');
  expect(await paths()).toEqual(['src/a.ts', 'src/a.tsx']);
  await page.click('.file');
  expect(await paths()).toEqual(['src/a.ts']);
  await page.click('#clear');
  await page.fill('#path', 'README');
  expect(await texts(page, '.lane .name')).toEqual(['docs']);
  await page.fill('#path', 'nothing');
  expect(await page.textContent('#lanes-note')).toBe('No records match.');
  await page.click('#clear');
  await page.click('.total.waited');
  expect(await texts(page, '.row .badge')).toEqual(['waited 500 ms', 'merged']);
  await page.click('#clear');
  await page.uncheck('#reads');
  expect(await paths()).toHaveLength(4);
});

test('dependencies, caches and output are contended only with --all, unlike a tracked file or a refusal', async () => {
  const tree = await scratchTree();
  const changes = [
    { path: 'node_modules/p/index.js' },
    { path: 'src/__pycache__/a.pyc' },
    { path: 'dist/app.js', zone: 'output', after: content(1, 'x') },
    { path: 'build/tracked.sh', after: content(1, 'x') },
  ];
  const refusal = { session: 'web', path: 'node_modules/tracked.js', outcome: 'refused', reason: 'not yours' };
  const byBoth = ['api', 'web'].flatMap((session) => changes.map((change) => ({ session, ...change })));
  await plantLedger(tree, [...byBoth, refusal], ['x']);
  const contended = async (...flags) => texts(await openReport(tree, ...flags), '.file .mono');
  expect(await contended()).toEqual(['build/tracked.sh', refusal.path]);
  expect(await contended('--all')).toEqual([...changes.map(({ path }) => path), refusal.path]);
});

test('the lanes are drawn in light and dark, and answer to a click and a drag', async () => {
  const page = await openReport(await smallTree());
  const ring = await page.locator('#ring').boundingBox();
  const canvas = await page.locator('#canvas').boundingBox();
  const [x, y] = [ring.x + ring.width / 2, ring.y + ring.height / 2];
  await page.locator('.row').first().click();
  await page.keyboard.press('ArrowDown');
  expect(await page.textContent('#detail')).toContain('write by api');
  await page.mouse.click(x, y);
  expect(await page.textContent('#detail .reason')).toBe('not yours');

  const colourOfRefusal = () =>
    page.evaluate(`{
      const pen = new OffscreenCanvas(1, 1).getContext('2d');
      pen.drawImage(document.getElementById('canvas'), ${Math.round(canvas.x - x)}, ${Math.round(canvas.y - y)});
      pen.getImageData(0, 0, 1, 1).data.join();
    }`);
  expect(await colourOfRefusal()).toBe('217,45,63,255');
  await page.emulateMedia({ colorScheme: 'dark' });
  await eventually(async () => (await colourOfRefusal()) === '255,107,120,255');

  await page.mouse.move(canvas.x + 2, y);
  await page.mouse.down();
  await page.mouse.move(canvas.x + canvas.width * 0.33, y);
  await page.mouse.up();
  expect(await texts(page, '.row .name')).toEqual(['api', 'api']);
  await page.click('#unzoom');
  expect(await page.textContent('#record-count')).toBe('5');
});

test('names and contents that look like HTML, formulas or terminal escapes stay text', async () => {
  const tree = await scratchTree();
  const markup = '</script><!--<img src=x onerror=console.log(1)>$&';
  const names = [markup, '=1+1', '\x1b[2J\nnext', 'a\u202eb', 'byte\udcff', '__proto__'];
  const shown = [markup, '=1+1', '\\x1b[2J\\x0anext', 'a\\u202eb', 'byte\\xff', '__proto__'];
  const change = { outcome: 'merged', after: content(1, `${markup}\n`) };
  await plantLedger(
    tree,
    [
      { life: { stamp: 1, name: markup, label: markup, write: [markup], start: 1_800_000_000 } },
      ...names.map((name) => ({ ...change, session: name.replace('\udcff', '\\xff'), path: name, reason: markup })),
    ],
    [`${markup}\n`],
  );
  const page = await openReport(tree);
  for (const place of ['.lane .name', '.row .name', '.row .mono', '.file .mono']) {
    expect(await texts(page, place)).toEqual(shown);
  }
  expect(await page.textContent('.lane .faint')).toBe(`${markup} · ${markup}`);
  expect(await texts(page, '.reason, .added .code')).toEqual([markup, `+${markup}`]);
  expect(await page.locator('img').count()).toBe(0);
});

test('a change without a diff says why', async () => {
  const tree = await scratchTree();
  await plantLedger(
    tree,
    [
      { session: 'a', path: 'binary', after: content(1, 'a\0b') },
      { session: 'a', path: 'collected', after: content(7, 'gone') },
      { session: 'a', path: 'huge', after: { ...content(8, ''), size: 2 ** 30 } },
      { session: 'a', path: 'sub/.env.local', after: content(2, 'KEY=hush') },
    ],
    ['a\0b', 'KEY=hush'],
  );
  const page = await openReport(tree);
  for (const [index, why] of ['binary file', 'no longer kept', 'too large', 'stay out'].entries()) {
    await page.locator('.row').nth(index).click();
    expect(await page.textContent('#detail .note')).toContain(why);
  }
});

test('100,000 records of 500 sessions make a small document in which the last is within reach', async () => {
  const tree = await scratchTree();
  const records = Array.from({ length: 100_000 }, (_, index) => ({
    session: `task-${index % 500}`,
    path: `src/file-${index % 9973}.ts`,
    op: index % 3 ? 'read' : 'write',
    outcome: index % 999 ? 'ok' : 'refused',
  }));
  await plantLedger(tree, records);
  const page = await openReport(tree);
  expect(await page.textContent('#record-count')).toBe('100,000');
  expect(await page.locator('*').count()).toBeLessThan(4000);
  await page.evaluate(`document.getElementById('records').scrollTop = 1e9`);
  await page.locator('.row', { hasText: records.at(-1).path }).click();
  expect(await page.textContent('#detail')).toContain('#100000');
  await page.selectOption('#session', 'task-7');
  expect(await page.textContent('#record-count')).toBe('200');
});

test('the page goes to stdout or to a file, and an empty selection is bad usage', async () => {
  const tree = await smallTree();
  expect(succeeded(await tree.cli('report')).stdout).toMatch(/^<!doctype html>/);
  expect(await tree.json('report', '--session', 'web', '-o', 'r.html')).toMatchObject({ records: 2 });
  expect(tree.read('r.html')).not.toContain('not yours');
  expect(await tree.cli('report', '--session', 'nobody')).toMatchObject({ code: 3, stdout: '' });
});
