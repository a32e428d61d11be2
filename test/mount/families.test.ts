import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { describeStatus } from '../../src/report/status-text.js';
import { plantLedger } from '../support/planted-ledger.js';
import { reportOpener } from '../support/report.js';
import { eventually, mountedTree, scratchTree, succeeded } from '../support/tree.js';

const openReport = reportOpener();
const LINES = 'one\ntwo\nthree\nfour\nfive\nsix\nseven\neight\nnine\n';

/** A command that runs the script in a session inside the caller's. */
const child = (name, script, options = '') =>
  `writefence run --name ${name} ${options} -- bash -ec '${script.replaceAll("'", `'\\''`)}'`;
const run = async (tree, name, ...steps) => succeeded(await tree.run(['--name', name], steps.join(' && ')));
const undo = async (tree, ...args) => succeeded(await tree.cli('undo', ...args));
const changesIn = async (tree, ...args) =>
  succeeded(await tree.cli('diff', ...args))
    .stdout.split('\n')
    .filter((line) => /^[-+](?![-+])/.test(line));
const isLive = async (tree, name) => (await tree.json('status')).sessions.some((session) => session.name === name);
const gitStatus = async (tree) => succeeded(await tree.sh('git status --porcelain')).stdout;

async function unfinished(tree) {
  const { sessions, ended } = await tree.json('status');
  return [...sessions, ...ended].flatMap(({ name, unfinished }) => unfinished.map((path) => `${name}: ${path}`));
}

/** A script that lasts until `release` is called, or the tree is gone. */
function hold(tree, name = 'hold') {
  const flag = join(tree.base, name);
  return {
    script: `until [ -e ${flag} ] || [ ! -e ${tree.base} ]; do sleep 0.1; done`,
    release: () => writeFileSync(flag, ''),
  };
}
const inBackground = (command) => `${command} >/dev/null 2>&1 </dev/null &`;

/** `kid` lives twice in `p`, then in `q`, then alone. `p.lookalike` is nobody's child. */
async function reusedNames() {
  const tree = await mountedTree();
  await run(tree, 'p', child('kid', `echo 1 > a; ${child('deep', 'echo 2 > b')}`), child('kid', 'echo 3 > c'));
  await run(tree, 'q', 'echo 4 > d', child('kid', `echo 5 > e; ${child('deep', 'echo 6 > f')}`));
  await run(tree, 'kid', 'echo 7 > g');
  await run(tree, 'p.lookalike', 'echo 8 > h');
  return tree;
}

describe('status and watch', () => {
  test('list each child under its parent, and name the parent of one that has outlived it', async () => {
    const tree = await mountedTree();
    const { script, release } = hold(tree);
    const p = await tree.agent('p');
    await tree.agent('p.lookalike');
    await p.sh(inBackground(child('first', child('deep', script))));
    await eventually(() => isLive(tree, 'deep'));
    await p.sh(inBackground(child('second', script)));
    await eventually(() => isLive(tree, 'second'));
    const names = (text) => text.match(/^ *[a-z.]+(?= +\d+ )|inside \w+/gm);
    const expected = ['p', '  first', '    deep', '  second', 'p.lookalike'];
    expect(names((await tree.cli('status')).stdout)).toEqual(expected);
    const watched = await tree.sh('exec 3< <(exec writefence watch); sed /^p.lookalike/q <&3; kill $!');
    expect(names(watched.stdout)).toEqual(expected);

    await p.end();
    await tree.agent('p');
    const orphans = ['p.lookalike', 'first', 'inside p', '  deep', 'second', 'inside p', 'p'];
    expect(names((await tree.cli('status')).stdout)).toEqual(orphans);
    release();
  });

  test('say which agent has sent no hook', async () => {
    const tree = await mountedTree();
    await tree.agent('codex-123');
    const status = await tree.json('status');
    expect(describeStatus(status).join('\n')).not.toContain('hook');
    status.sessions[0].unhooked = { agent: 'codex', why: 'Run `writefence init`.' };
    expect(describeStatus(status)).toContain('codex-123: codex has sent no hook. Run `writefence init`.');
  });
});

describe('the ledger', () => {
  test('gives each record the parent of its life, and a filter covers descendants', async () => {
    const tree = await reusedNames();
    const parents = { a: 'p', b: 'kid', c: 'p', d: undefined, e: 'q', f: 'kid', g: undefined, h: undefined };
    for (const format of ['jsonl', 'intervals']) {
      const records = await tree.ledger('--format', format);
      expect(records.map(({ path, parent }) => [path, parent])).toEqual(Object.entries(parents));
    }
    const [head, ...rows] = (await tree.cli('export', '--format', 'csv')).stdout.trim().split('\n');
    expect(head).toBe('seq,session,pid,process,op,path,to,start,end,bytes,outcome,reason,waited,commit,parent');
    expect(rows.map((row) => row.split(',')[14] || undefined)).toEqual(Object.values(parents));

    const paths = (records) => records.map(({ path }) => path).join('');
    expect(paths(await tree.ledger('--session', 'p'))).toBe('abc');
    expect(paths(await tree.ledger('--session', 'q'))).toBe('def');
    expect(paths(await tree.ledger('--session', 'kid'))).toBe('abcefg');
    expect(paths(await tree.json('log', '--session', 'p', '-n', '2'))).toBe('bc');

    await tree.cli('unmount');
    expect(await changesIn(tree, 'p')).toEqual(['+1', '+2', '+3']);
    await undo(tree, 'p');
    expect((await tree.sh('ls')).stdout).toBe('d\ne\nf\ng\nh\n');
  });

  test('what a process writes after its session has ended belongs to that life', async () => {
    const tree = await mountedTree();
    const { script, release } = hold(tree);
    await run(tree, 'p', child('kid', inBackground(`(${script}; echo late > late)`)));
    release();
    await eventually(async () => (await tree.ledger('--path', join(tree.root, 'late'))).length > 0);
    await run(tree, 'kid', 'echo other > other');
    expect(await tree.ledger('--session', 'p')).toMatchObject([{ session: 'kid', parent: 'p', path: 'late' }]);
  });
});

describe('the report', () => {
  const lanesOf = (page) =>
    page.$$eval('.lane', (lanes) =>
      lanes.map((lane) => '-'.repeat(lane.querySelectorAll('.guide').length) + lane.querySelector('.name').textContent),
    );

  test('nests the lanes, also under a parent that did nothing, and filters by family', async () => {
    const page = await openReport(await reusedNames());
    expect(await lanesOf(page)).toEqual(['p', '-kid', '--deep', 'q', '-kid', '--deep', 'kid', 'p.lookalike']);
    const lefts = await page.$$eval('.lane .name', (names) => names.map((name) => name.getBoundingClientRect().left));
    expect(lefts[0] < lefts[1] && lefts[1] < lefts[2]).toBe(true);
    await page.locator('.lane').first().click();
    expect(await page.locator('.row .mono').allTextContents()).toEqual(['a', 'b', 'c']);
  });

  test('keeps the lane of a quiet parent among hundreds of children', async () => {
    const tree = await scratchTree();
    const names = Array.from({ length: 300 }, (_, index) => `c${index}`);
    await plantLedger(tree, [
      { life: { stamp: 1, name: 'p', start: 1_799_999_000 } },
      ...names.map((name, index) => ({ life: { stamp: 2, name, parent: 'p', start: 1_799_999_001 + index } })),
      ...names.map((session) => ({ session, path: 'f' })),
    ]);
    expect(await lanesOf(await openReport(tree))).toEqual(['p', ...names.slice(0, 59).map((name) => `-${name}`)]);
  });
});

describe('diff and undo', () => {
  async function inTurns() {
    const tree = await mountedTree({ f: LINES, log: 'start\n', old: 'old\n' }, { git: true });
    await run(
      tree,
      'p',
      'sed -i s/two/p/ f && echo p >> log && echo p > new && mv old moved',
      child(
        'kid',
        `sed -i s/^p/kid/ f; echo kid >> log; sed -i s/p/kid/ new; mv moved again; ${child('deep', 'sed -i s/kid/deep/ f')}`,
      ),
    );
    await run(tree, 'other', 'sed -i s/nine/other/ f');
    return tree;
  }
  const onlyOther = LINES.replace('nine', 'other');

  test('a family that changed the same lines in turn is one author', async () => {
    const tree = await inTurns();
    expect(await tree.json('diff', 'p')).toMatchObject({ entangled: [], missing: [] });
    expect(await changesIn(tree, 'p', tree.path('f'))).toEqual(['-two', '+deep']);
    expect(await changesIn(tree, 'deep')).toEqual(['-kid', '+deep']);
    expect(await tree.json('undo', 'p', '--dry-run')).toMatchObject({ conflicts: [], undoneBy: null });
    await undo(tree, 'p');
    expect([tree.read('f'), await gitStatus(tree)]).toEqual([onlyOther, ' M f\n']);
  });

  // The daemon keeps the parent's mark on the name in between, which `undo` has no reason to touch.
  test('a file that parent and child renamed in turn leaves no unfinished work once undone', async () => {
    const tree = await inTurns();
    await undo(tree, 'p');
    expect(await unfinished(tree)).toEqual(['other: f']);
  });

  test('a child is undone without its parent, and the parent after it', async () => {
    const tree = await inTurns();
    const { undoneBy } = await tree.json('undo', 'kid');
    await undo(tree, undoneBy);
    expect(tree.read('f')).toBe(onlyOther.replace('two', 'deep'));
    await undo(tree, 'kid');
    expect(['f', 'log', 'new', 'moved'].map((name) => tree.read(name))).toEqual([
      onlyOther.replace('two', 'p'),
      'start\np\n',
      'p\n',
      'old\n',
    ]);
    await undo(tree, 'p');
    expect([tree.read('f'), await gitStatus(tree)]).toEqual([onlyOther, ' M f\n']);
  });

  test('undoing a parent does not bring back what an earlier undo took from outside its reach', async () => {
    const tree = await mountedTree();
    await run(tree, 'p', child('kid', 'echo 1 > a'), 'echo 2 > b', child('twin', 'echo 3 > c'));
    await run(tree, 'twin', 'echo 4 > d');
    await undo(tree, 'kid');
    await undo(tree, 'twin');
    const [{ seq }] = await tree.ledger();
    await undo(tree, 'p', `--since-seq=${seq}`);
    expect((await tree.sh('ls')).stdout).toBe('');
  });

  test('what a child made and its parent deleted is no change of the family', async () => {
    const tree = await mountedTree({ f: LINES });
    await run(tree, 'p', child('kid', 'mkdir d; echo x > d/x; sed -i s/two/kid/ f'), 'rm -r d', 'sed -i s/kid/p/ f');
    expect(await changesIn(tree, 'p')).toEqual(['-two', '+p']);
    expect((await tree.json('undo', 'kid')).conflicts).toMatchObject([{ path: 'f', sessions: ['p'] }]);
    expect((await tree.json('undo', 'p')).changes).toEqual([{ action: 'revert', path: 'f' }]);
    expect([tree.read('f'), existsSync(tree.path('d'))]).toEqual([LINES, false]);
  });

  test('output and repositories that the family shared go back whole', async () => {
    const tree = await mountedTree({ 'dist/found': 'found\n', '.gitignore': 'dist\n' }, { git: true });
    await run(
      tree,
      'p',
      'echo p > dist/found && echo p > dist/new && git init -q sub',
      child('kid', 'echo kid > dist/found; echo kid > dist/new; git -C sub commit -q --allow-empty -m kid'),
    );
    await undo(tree, 'p');
    expect((await tree.sh('ls . dist; cat dist/found')).stdout).toBe('.:\ndist\n\ndist:\nfound\nfound\n');
  });

  test.each(['a person', 'the parent'])('%s undoes a child whose work has passed to its parent', async (who) => {
    const tree = await mountedTree({ f: LINES, g: LINES, gone: 'x\n' }, { git: true });
    const p = await tree.agent('p');
    succeeded(await p.sh(`sed -i s/one/p/ f; ${child('kid', 'sed -i s/nine/kid/ f g; echo x > new; rm gone')}`));
    expect((await unfinished(tree)).sort()).toEqual(['p: f', 'p: g', 'p: gone', 'p: new']);
    succeeded(await (who === 'a person' ? tree : p).sh('writefence undo kid'));
    expect(await unfinished(tree)).toEqual(['p: f']);
    expect([tree.read('f'), await gitStatus(tree)]).toEqual([LINES.replace('one', 'p'), ' M f\n']);
    succeeded(await p.sh('writefence undo p'));
    expect([await unfinished(tree), await gitStatus(tree)]).toEqual([[], '']);
  });

  test('a live child that owns a path stops another session’s undo of its ended parent, but not a person’s', async () => {
    const tree = await mountedTree({ f: LINES, g: LINES }, { git: true });
    const { script, release } = hold(tree);
    const p = await tree.agent('p');
    await p.sh(`echo p > g; ${inBackground(child('kid', `echo kid > f; ${script}`, '--write f'))}`);
    await eventually(async () => (await unfinished(tree)).includes('kid: f'));
    await p.end();
    expect(await tree.run([], 'writefence undo p')).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('session kid'),
    });
    expect(tree.read('g')).toBe('p\n');
    await undo(tree, 'p');
    expect([await unfinished(tree), await gitStatus(tree)]).toEqual([[], '']);
    release();
    await eventually(async () => !(await isLive(tree, 'kid')));
  });
});
