import { closeSync, existsSync, mkdirSync, openSync, readFileSync, rmSync, writeFileSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { describe, expect, onTestFinished, test } from 'vitest';
import { sqlite } from '../../src/ledger/sqlite.js';
import { seededRandom } from '../support/random.js';
import { execAsRoot, mountWithSmallDisk } from '../support/root.js';
import { eventually, exec, mountedTree, scratchTree, succeeded } from '../support/tree.js';

const LOAD = fileURLToPath(new URL('../support/crash-load.py', import.meta.url));
const SAVED_FILES = ['in-place', 'renamed', 'unlinked-first', 'set-aside'];
const KILLS = Number(process.env.WRITEFENCE_KILLS ?? 5);

describe('after the daemon is killed', () => {
  test(`at a random moment under load, ${KILLS} times, nothing acknowledged is lost`, {
    timeout: 30_000 * KILLS,
  }, async () => {
    const names = ['s0', 's1', 's2'];
    const files = names.flatMap((name) => SAVED_FILES.map((file) => [`${name}/${file}`, '0\n'.repeat(500)]));
    const tree = await mountedTree({ ...Object.fromEntries(files), log: '', forbidden: '' });
    const notes = join(tree.base, 'notes');
    mkdirSync(notes);
    const agents = await Promise.all(names.map((name) => tree.agent(name, '--write', name, 'log')));
    const loads = agents.map((agent, n) => agent.sh(`cd /; python3 ${LOAD} ${tree.root} ${names[n]} ${notes}`));
    const noted = (name, step) =>
      [...readFileSync(join(notes, name), 'utf8').matchAll(new RegExp(`^${step.replace('-', '_')} (\\d+)`, 'gm'))].map(
        ([, n]) => Number(n),
      );
    await eventually(() => names.every((name) => existsSync(join(notes, name))));
    const random = seededRandom(1);

    for (let kill = 0; kill < KILLS; kill++) {
      const { pid } = await tree.json('status');
      rmSync(join(notes, 'pause'), { force: true });
      await sleep(5 + random(60));
      await tree.killDaemon(pid);
      for (const name of names) rmSync(join(notes, `${name}.paused`), { force: true });
      writeFileSync(join(notes, 'pause'), '');
      await eventually(() => names.every((name) => existsSync(join(notes, `${name}.paused`))));
      succeeded(await (kill % 2 ? tree.cli('mount') : tree.run(['--read-only'], 'true')));

      const log = new Set(tree.read('log').split('\n'));
      for (const name of names) {
        expect(noted(name, 'append').filter((n) => !log.has(`${name} ${n}`))).toEqual([]);
        for (const file of SAVED_FILES) {
          const content = tree.read(`${name}/${file}`);
          const round = Number.parseInt(content, 10);
          expect(content === `${round}\n`.repeat(500), `${name}/${file} is whole`).toBe(true);
          expect(round).toBeGreaterThanOrEqual(noted(name, file).at(-1) ?? 0);
        }
      }
    }

    expect((await tree.json('status')).sessions.map(({ name, write }) => [name, write]).sort()).toEqual(
      names.map((name) => [name, [name, 'log']]),
    );
    writeFileSync(join(notes, 'stop'), '');
    rmSync(join(notes, 'pause'));
    for (const load of await Promise.all(loads)) succeeded(load);
    expect(tree.read('forbidden')).toBe('');
    for (const name of names) {
      const made = [];
      for (const path of ['log', name]) made.push(...(await tree.ledger('--session', name, '--path', path)));
      const count = (path) =>
        made.filter((record) => (record.to ?? record.path) === path && record.outcome === 'ok' && record.op !== 'read')
          .length;
      expect(noted(name, 'append').length).toBeGreaterThan(0);
      expect(count('log')).toBeGreaterThanOrEqual(noted(name, 'append').length);
      for (const file of SAVED_FILES)
        expect(count(`${name}/${file}`), file).toBeGreaterThanOrEqual(noted(name, file).length);
    }
    expect(await tree.ledger('--session', '(underneath)')).toEqual([]);
  });

  // Some of these kills find a thread of the daemon waiting for a page that an unanswered read has locked.
  test('while it tells the kernel of a file that is being read, the next mount recovers', async () => {
    const tree = await scratchTree({ big: 'x\n'.repeat(8_000_000) });
    const underneath = openSync(tree.path('big'), 'a');
    const changing = setInterval(() => writeSync(underneath, 'x'), 5);
    onTestFinished(() => {
      clearInterval(changing);
      closeSync(underneath);
    });
    let { pid } = await tree.json('mount');
    for (let kill = 0; kill < 20; kill++) {
      const readers = [1, 2, 3, 4].map(() => tree.sh('while cat big > /dev/null; do :; done'));
      await sleep(150);
      process.kill(pid, 'SIGKILL');
      const mounted = await tree.json('mount');
      expect(mounted).toMatchObject({ alreadyMounted: false });
      pid = mounted.pid;
      await Promise.all(readers);
    }
  });

  test('an interrupted save is back at its old content, with the partial one kept and waiting appends applied', async () => {
    const tree = await mountedTree({ f: 'old\n' });
    const saver = await tree.agent('saver');
    saver.sh('exec 3> f 4> new; echo half >&3; echo way >&3; echo x >&4; echo y >&4; touch ../open; sleep 60');
    await eventually(() => existsSync(join(tree.base, 'open')));
    succeeded(await tree.sh('echo appended >> f'));
    await tree.killDaemon();
    expect((await tree.sh('echo x > g')).code).not.toBe(0);
    await tree.mount();
    expect([tree.read('f'), existsSync(tree.path('new'))]).toEqual(['old\nappended\n', false]);
    const { version } = (await tree.json('history', 'f')).find(({ kind }) => kind === 'refused');
    expect((await tree.cli('show', 'f', String(version))).stdout).toBe('half\nway\n');
  });

  test.for(['cat ../new > f', 'echo "$(<../new)" > f', '{ head -1 ../new; tail -n +2 ../new; } > f'])(
    'a stale save by `%s` that has just ended is merged',
    async (save) => {
      const tree = await mountedTree({ f: '1\n2\n3\n4\n5\n' });
      const { pid } = await tree.json('status');
      const stale = await tree.agent('stale');
      succeeded(await stale.sh('sed s/1/one/ f > ../new'));
      succeeded(await tree.run([], 'sed -i s/5/five/ f'));
      succeeded(await stale.sh(`${save} && kill -KILL ${pid}`));
      await tree.mount();
      expect(tree.read('f')).toBe('one\n2\n3\n4\nfive\n');
      const writes = (await tree.ledger('--session', 'stale')).filter(({ op }) => op === 'write');
      expect(writes).toMatchObject([{ path: 'f', outcome: 'merged' }]);

      // Its own text still lacks the other change.
      succeeded(await stale.sh('sed s/3/three/ ../new > f'));
      await eventually(() => tree.read('f') === 'one\n2\nthree\n4\nfive\n');
    },
  );

  test('appends that waited are on record as in the file, and can be undone', async () => {
    const tree = await mountedTree({ f: 'old\n' });
    const [saver, a, b] = await Promise.all(['saver', 'a', 'b'].map((name) => tree.agent(name)));
    saver.sh('exec 3> f; echo half >&3; echo way >&3; touch ../open; sleep 60');
    await eventually(() => existsSync(join(tree.base, 'open')));
    succeeded(await a.sh('echo a >> f'));
    succeeded(await b.sh('echo b >> f'));
    await tree.killDaemon();
    await tree.mount();
    expect(tree.read('f')).toBe('old\na\nb\n');
    const appends = (await tree.json('history', 'f')).filter(({ op }) => op === 'append');
    expect(appends).toMatchObject([
      { session: 'a', kind: 'saved', size: 6, kept: true },
      { session: 'b', kind: 'saved', size: 8, kept: true },
    ]);
    expect((await tree.json('who', 'f')).unfinished.map(({ session }) => session)).toEqual(['a', 'b']);
    succeeded(await a.sh('writefence undo a'));
    expect(tree.read('f')).toBe('old\nb\n');
  });

  test('a new database that is still open keeps its transactions, and a later edit is not rolled back', async () => {
    const tree = await mountedTree({ f: 'old\n' });
    const agent = await tree.agent('a');
    const program = `import sqlite3, time; db = sqlite3.connect('db'); db.executescript('create table t(x); insert into t values (7)'); open('../open', 'w'); time.sleep(60)`;
    agent.sh(`exec 3> f; echo half >&3; python3 -c "${program}"`);
    await eventually(() => existsSync(join(tree.base, 'open')));
    await tree.killDaemon();
    succeeded(await exec('fusermount3', ['-uz', tree.root]));
    succeeded(await tree.sh('echo edited > f; touch -d tomorrow f'));
    await tree.mount();
    expect(tree.read('f')).toBe('edited\n');
    expect((await tree.sh("sqlite3 db 'select x from t'")).stdout).toBe('7\n');
  });

  test('sessions keep what they had read, their unfinished work, and a working git', async () => {
    const tree = await mountedTree({ f: '1\n2\n3\n', g: '' }, { git: true });
    const [a, b] = await Promise.all([tree.agent('a'), tree.agent('b')]);
    await a.sh('cat f');
    succeeded(await b.sh('sed -i s/1/b/ f; echo b > g'));
    succeeded(await tree.sh('touch .git/index.lock .git/refs/heads/main.lock'));
    await tree.killDaemon();
    await tree.mount();
    succeeded(await a.sh("printf '1\\n2\\na\\n' > f"));
    expect(tree.read('f')).toBe('b\n2\na\n');
    expect((await a.sh('git checkout g')).code).not.toBe(0);
    succeeded(await b.sh('git commit -qm g g'));
  });

  test('the ledger can be exported, and the tree unmounted', async () => {
    const tree = await mountedTree();
    succeeded(await tree.sh('mkdir sub; echo x > sub/f'));
    await tree.killDaemon();
    expect(await tree.ledger('--path', 'sub/f')).toMatchObject([{ op: 'write' }]);
    succeeded(await tree.cli('-C', tree.path('sub'), 'unmount'));
    expect(tree.read('sub/f')).toBe('x\n');
  });
});

/** A file `filler` takes the rest of the disk, once the ledger has all that came before. */
async function leaveFree(tree, disk, bytes) {
  await tree.ledger();
  await tree.sh(`cat /dev/zero > ${disk}/filler; truncate -s -${bytes} ${disk}/filler`);
}

async function mountWithFullDisk(tree) {
  const disk = await mountWithSmallDisk(tree, 4);
  await leaveFree(tree, disk, 0);
  return disk;
}

describe('trouble in the state folder', () => {
  test('a full disk refuses changes with the reason, and destroys nothing', async () => {
    const precious = 'precious\n'.repeat(20_000);
    const tree = await scratchTree({ precious, log: '' });
    const disk = await mountWithFullDisk(tree);

    for (const script of ['echo x > precious', 'rm precious', 'echo x > t && mv t precious']) {
      expect((await tree.sh(script)).stderr, script).toContain('No space left');
    }
    const flood = await tree.sh("python3 -c \"\nwhile True: f = open('log', 'ab', 0); f.write(b'x'); f.close()\"");
    expect(flood.stderr).toContain('No space left');
    expect(tree.read('precious') === precious).toBe(true);
    expect(tree.read('.writefence/why')).toMatch(/cannot be kept.*ledger cannot be written/s);
    expect((await tree.json('status')).problems.join()).toContain('ledger cannot be written');

    rmSync(join(disk, 'filler'));
    succeeded(await execAsRoot('mount', ['-o', 'remount,size=32m', disk]));
    succeeded(await tree.sh('printf x >> log'));
    const recorded = (await tree.ledger('--path', 'log')).reduce(
      (sum, { op, bytes }) => sum + (op === 'append' ? bytes : 0),
      0,
    );
    expect(recorded).toBe(tree.read('log').length);
    succeeded(await tree.cli('unmount'));
  });

  test('a refusal with no room for its content is recorded, and the next mount spares later saves', async () => {
    const lines = Array.from({ length: 20_000 }, (_, n) => `${n}\n`).join('');
    const tree = await scratchTree({ f: lines });
    const disk = await mountWithSmallDisk(tree, 8);
    const stale = await tree.agent('stale');
    succeeded(await stale.sh('sed 1s/.*/stale/ f > ../new'));
    succeeded(await tree.run([], 'sed -i 1s/.*/first/ f'));
    await eventually(async () => (await tree.sh(`grep -qrx first ${disk}/writefence/*/versions`)).code === 0);
    await leaveFree(tree, disk, 20_000);
    expect((await stale.sh('cat ../new > f')).stderr).toMatch(/busy/);
    expect(tree.read('.writefence/why')).toContain('the refused content cannot be kept');

    rmSync(join(disk, 'filler'));
    succeeded(await tree.run([], 'sed -i 2s/.*/second/ f'));
    succeeded(await tree.cli('unmount', '--force'));
    await tree.mount();
    expect(tree.read('f')).toBe(lines.replace('0\n1\n', 'first\nsecond\n'));
    expect((await tree.ledger('--session', 'stale')).at(-1)).toMatchObject({ op: 'write', outcome: 'refused' });
  });

  test('a content that is too large to keep leaves the room to smaller ones', async () => {
    const tree = await scratchTree({ large: 'x\n'.repeat(200_000), small: 'old\n' });
    await leaveFree(tree, await mountWithSmallDisk(tree, 4), 200_000);
    expect((await tree.sh('echo new > large')).stderr).toContain('No space left');
    succeeded(await tree.sh('echo new > small'));
    expect([tree.read('large').length, tree.read('small')]).toEqual([400_000, 'new\n']);
  });

  test('a folder whose rename is too long to record on a full disk stays where it is', async () => {
    const members = Array.from({ length: 5000 }, (_, n) => [`big/${String(n).padEnd(250, 'x')}`, '']);
    const tree = await scratchTree(Object.fromEntries(members));
    await mountWithFullDisk(tree);
    expect((await tree.sh('mv big moved')).stderr).toContain('No space left');
    expect([existsSync(tree.path('big')), existsSync(tree.path('moved'))]).toEqual([true, false]);
    expect(tree.read('.writefence/why')).toContain('no room for a rename of 5000 files');
  });

  test.for([
    ['sessions.json', ''],
    ['sessions.json', '{"boot": "x"}'],
    ['mount.json', '{"mo'],
  ])('a %s that holds `%s` leaves the mount dead, and is named', async ([name, text]) => {
    const tree = await mountedTree({ f: 'x' });
    const file = join((await tree.json('status')).stateDir, name);
    const agent = await tree.agent('a', '--write', 'mine');
    await tree.killDaemon();
    writeFileSync(file, text);
    expect(await tree.cli('mount')).toMatchObject({ code: 1, stderr: expect.stringContaining(`${file} is damaged`) });
    await agent.kill();
    rmSync(file);
    await tree.mount();
  });

  test.for([
    ['a line that is no JSON', (text) => text.replace('"path":"first"', '"path"?"first"'), ['second']],
    ['a line that is no record', (text) => text.replace('"path":"first"', '"pxth":"first"'), ['second']],
    ['a lost end', (text) => text.slice(0, text.indexOf('"path":"second"')), ['first']],
  ] as const)('a journal with %s is reported until dismissed, and its other records stay', async ([, damage, left]) => {
    const tree = await mountedTree();
    const { pid, stateDir } = await tree.json('status');
    const ledger = new (sqlite())(join(stateDir, 'ledger.sqlite')).exec('BEGIN IMMEDIATE');
    succeeded(await tree.sh('mkdir first second'));
    await tree.killDaemon(pid).finally(() => ledger.close());
    const segment = join(stateDir, 'journal/1');
    writeFileSync(segment, damage(readFileSync(segment, 'latin1')), 'latin1');
    expect((await tree.ledger()).map(({ path }) => path)).toEqual(left);
    expect((await tree.mount()).stderr).toContain(`Delete ${segment}.damaged`);
    rmSync(`${segment}.damaged`);
    succeeded(await tree.sh('mkdir third'));
    expect((await tree.ledger()).map(({ path }) => path)).toEqual([...left, 'third']);
    expect((await tree.json('status')).problems).toEqual([]);
  });

  test.for([0, 100])('a ledger of %i lines of text mounts nothing and names the cure, which works', async (lines) => {
    const tree = await mountedTree({ f: 'x' });
    const ledger = join((await tree.json('status')).stateDir, 'ledger.sqlite');
    succeeded(await tree.cli('unmount'));
    writeFileSync(ledger, 'not a database, and long enough to be taken for one\n'.repeat(lines));
    for (const command of ['mount', 'export']) {
      expect(await tree.cli(command)).toMatchObject({
        code: 1,
        stderr: expect.stringContaining(`${ledger} is damaged`),
      });
    }
    expect(existsSync(tree.path('.writefence'))).toBe(false);
    rmSync(ledger);
    succeeded(await tree.run([], 'echo y >> f'));
  });
});
