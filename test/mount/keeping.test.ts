import { randomBytes } from 'node:crypto';
import { existsSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { describe, expect, onTestFinished, test } from 'vitest';
import { execAsRoot } from '../support/root.js';
import { eventually, exec, mountedTree, scratchTree, succeeded } from '../support/tree.js';

const MIB = 1024 * 1024;
const limits = (values) => ({ '.writefence.json': JSON.stringify({ limits: values }) });
const shown = async (tree, path, version) => succeeded(await tree.cli('show', path, String(version))).stdout;
const kept = async (tree, path) =>
  (await tree.json('history', path)).filter(({ size }) => size).map((entry) => entry.kept);

async function storeMiB(tree) {
  const { stdout } = await tree.sh('cd ../state/writefence/* && du -skc versions packed pieces | tail -1');
  return Number.parseInt(stdout, 10) / 1024;
}

describe('the sweep', () => {
  test('leaves a file that was renamed to a scratch name, and keeps a large one that began under one', async () => {
    const tree = await mountedTree({ db: 'real\n', ...limits({ keepFileMiB: 1 }) });
    succeeded(await tree.run(['--write', 'db'], 'mv db db.orig; echo new > db; head -c 3M /dev/zero > db.tmp'));
    expect([tree.read('db.orig'), existsSync(tree.path('db.tmp'))]).toEqual(['real\n', false]);
    expect(await shown(tree, 'db.tmp', 1)).toHaveLength(3 * MIB);
  });

  test('leaves what it cannot keep', async () => {
    const tree = await mountedTree(limits({ keepFileMiB: 1, keepTotalMiB: 1 }));
    const { stderr } = await tree.run(['--write', 'db'], 'head -c 3M /dev/zero > db.tmp');
    expect([stderr, statSync(tree.path('db.tmp')).size]).toEqual([expect.stringContaining('stays'), 3 * MIB]);
  });

  test('a name that a real file could have is refused outside the write set, and kept inside it', async () => {
    const tree = await mountedTree({ Makefile: '' });
    expect((await tree.run(['--write', 'Makefile'], 'cp Makefile Makefile.release')).code).toBe(1);
    succeeded(await tree.run([], 'echo key > .env.backup; rm .env.backup'));
    expect(await shown(tree, '.env.backup', 1)).toBe('key\n');
  });
});

describe('a file over keepFileMiB', () => {
  const big = randomBytes(3 * MIB);

  test.each(['rm big', 'echo small > big', 'echo small > t; mv t big', 'exec 3< big; rm big', 'ln big l; rm big l'])(
    'comes back after: %s',
    async (script) => {
      const tree = await mountedTree({ big, ...limits({ keepFileMiB: 1 }) });
      succeeded(await tree.run(['--name', 'a'], script));
      succeeded(await tree.cli('undo', 'a'));
      expect(readFileSync(tree.path('big')).equals(big)).toBe(true);
    },
  );

  test('over the total too, is not replaced by restore, and whoever deletes it is told', async () => {
    const tree = await mountedTree({ f: 'small\n', ...limits({ keepFileMiB: 1, keepTotalMiB: 2 }) });
    succeeded(await tree.run([], 'head -c 3M /dev/zero > f'));
    expect(await tree.cli('restore', 'f', '1')).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('cannot be kept'),
    });
    expect(statSync(tree.path('f')).size).toBe(3 * MIB);
    expect((await tree.run([], 'rm f')).stderr).toContain('not kept');
  });
});

test.each([
  ['a save', 'echo work > f'],
  ['an append', 'printf "" > f; sleep 0.6; echo work >> f'],
  ['a change in place', 'printf work | dd of=f bs=1 seek=0 conv=notrunc'],
  ['a file in a renamed folder', 'mkdir d; echo work > d/f; mv d e; rm f; ln -s e/f f'],
])('%s that has been quiet survives a write underneath the mount', async (_, script) => {
  const tree = await scratchTree({ f: 'first' });
  const underneath = await exec(
    'bash',
    [
      '-c',
      `cd tree; writefence run -- bash -c '${script}' 2>/dev/null
    until grep -qrx 'work.\\?' ../state/writefence/*/versions; do sleep 0.1; done; echo lost > f`,
    ],
    { cwd: tree.base, env: tree.env },
  );
  succeeded(underneath);
  const path = script.includes('mv') ? 'e/f' : 'f';
  const { version } = (await tree.json('history', path)).findLast(({ session }) => session?.startsWith('run-'));
  expect(await shown(tree, path, version)).toMatch(/^work/);
  expect(tree.read(path)).toBe('lost\n');
});

test.each(['rm results', 'echo lost > results'])(
  'a file that is still open survives, underneath: %s',
  async (command) => {
    const tree = await scratchTree();
    const job =
      'exec 5> results; echo first >&5; sleep 0.6; printf RESULT | dd of=results conv=notrunc status=none; until [ -e ../done ]; do sleep 0.1; done';
    const script = `cd tree; writefence run -- bash -c '${job}; writefence why' &
    until grep -qrs RESULT ../state/writefence/*/versions; do sleep 0.1; done; ${command}; touch ../done; wait`;
    const { stdout } = await exec('bash', ['-c', script], { cwd: tree.base, env: tree.env });
    expect([stdout, await shown(tree, 'results', 1)]).toEqual([expect.stringContaining('underneath'), 'RESULT']);
  },
);

test.each(['git clone -q ../origin v', 'cp -r ../origin v', 'mkdir v; tar cC ../origin a | tar xC v'])(
  'a folder that is deleted and made again by `%s` gets nothing back from the old one',
  async (again) => {
    const tree = await mountedTree({ 'v/a': 'first\n' }, { git: true });
    const a = await tree.agent('a');
    succeeded(await a.sh('cp -r v ../origin; cd ../origin; git init -q; git add a; git commit -qm a'));
    succeeded(await tree.run([], 'echo changed > v/a; git commit -qam changed'));
    succeeded(await a.sh(`rm -r v; ${again}`));
    expect(tree.read('v/a')).toBe('first\n');
  },
);

test('undo brings back what went through the git folder, or names it', async () => {
  const tree = await mountedTree({ gone: 'one\n', changed: 'two\n', 'd/f': 'three\n' }, { git: true });
  succeeded(await tree.run(['--name', 'a'], 'mv gone changed .git/; rm .git/gone; echo new > .git/changed'));
  succeeded(await tree.cli('undo', 'a'));
  expect([tree.read('gone'), tree.read('changed')]).toEqual(['one\n', 'two\n']);
  succeeded(await tree.run(['--name', 'b'], 'mv d .git/; rm -r .git/d'));
  expect(await tree.cli('undo', 'b')).toMatchObject({ code: 1, stderr: expect.stringContaining('d/f') });
});

test.each([
  ['a link from a cache', 'ln -s elsewhere .cache/link; mv -T .cache/link f'],
  ['output that was changed under another name', 'echo more >> out/a; mv out/b f'],
  ['a save in output that became source', 'echo more >> out/a; mv out new; sed -i s/a/b/ new/a new/b'],
])('undo brings back a file that %s has replaced', async (_, script) => {
  const tree = await scratchTree({ '.gitignore': 'out/\n', f: 'f\n', 'out/a': 'a\n', '.cache/x': '' }, { git: true });
  succeeded(await tree.sh('ln out/a out/b; git rm -q --cached .cache/x'));
  await tree.mount();
  succeeded(await tree.run(['--name', 'a'], script));
  succeeded(await tree.cli('undo', 'a'));
  expect(['f', 'out/a', 'out/b'].map((path) => tree.read(path))).toEqual(['f\n', 'a\n', 'a\n']);
});

test('restore says whose unfinished lines it has taken', async () => {
  const tree = await mountedTree({ f: '1\n' });
  succeeded(await (await tree.agent('a')).sh('sed -i s/1/a/ f'));
  expect(succeeded(await tree.cli('restore', 'f', '1')).stderr).toContain("f: you replaced a's uncommitted line 1");
});

describe('in an output folder', () => {
  const outputTree = () => mountedTree({ '.gitignore': 'out/\nnode_modules/\n', 'src/f': 'source\n' }, { git: true });

  test('what a session has built is not kept, and undo says so', async () => {
    const tree = await outputTree();
    succeeded(await tree.run([], 'mkdir out node_modules; head -c 2M /dev/urandom > out/app; echo 1 > node_modules/m'));
    succeeded(await tree.run(['--name', 'b'], 'rm -r out node_modules; echo b > src/f'));
    expect(await storeMiB(tree)).toBeLessThan(1);
    const { code, stdout } = await tree.cli('undo', 'b');
    expect([code, tree.read('src/f')]).toEqual([1, 'source\n']);
    expect(stdout.match(/^missing +[^:]+/gm)).toEqual(['missing   out/app', 'missing   node_modules']);
    succeeded(await tree.cli('undo', 'b', '--guarded-only'));
  });

  test.each([
    ['a person made', (tree) => tree.sh('mkdir out; echo result > out/r')],
    ['a write set names', (tree) => tree.run(['--write', 'out/**'], 'mkdir out; echo result > out/r')],
    ['was moved there', (tree) => tree.run([], 'mkdir d; echo result > d/r; mv d out')],
  ])('what %s is kept, also after it has been put back once', async (_, make) => {
    const tree = await outputTree();
    succeeded(await make(tree));
    for (const [name, script] of Object.entries({ a: 'rm -r out', b: 'echo junk > out/r', c: 'rm out/r' })) {
      succeeded(await tree.run(['--name', name, '--read-only'], script));
      succeeded(await tree.cli('undo', name));
      expect(tree.read('out/r')).toBe('result\n');
    }
  });

  test.each(['rm -r out', 'echo b > out/r', 'echo b > out/t; mv out/t out/r'])(
    'both are told of: %s',
    async (script) => {
      const tree = await outputTree();
      const [a, b] = await Promise.all([tree.agent('a', '--write', 'out/r'), tree.agent('b')]);
      succeeded(await a.sh('mkdir out; echo report > out/r; echo built > out/other'));
      succeeded(await b.sh(script));
      expect((await tree.json('why')).map(({ session, path }) => `${session} ${path}`)).toEqual(['a out/r', 'b out/r']);
    },
  );

  test('what a session built stays once another has built on it', async () => {
    const tree = await outputTree();
    succeeded(await tree.run(['--name', 'a'], 'mkdir out; echo a > out/a; echo a > out/both'));
    succeeded(await tree.run(['--name', 'b'], 'echo b > out/both'));
    succeeded(await tree.cli('undo', 'a'));
    expect(readdirSync(tree.path('out'))).toEqual(['a', 'both']);
  });
});

describe('a nested repository', () => {
  const NEST = 'git init -q sub && cd sub && echo 1 > f && git add f && git commit -qm only';

  test.each(['rm -rf sub', 'git clean -qffd'])('comes back with its history after: %s', async (script) => {
    const tree = await scratchTree({}, { git: true });
    succeeded(await tree.sh(NEST));
    succeeded(await tree.run(['--name', 'a'], script));
    succeeded(await tree.cli('undo', 'a'));
    expect(succeeded(await tree.sh('cd sub && git fsck && git status -s && git log --format=%s')).stdout).toBe(
      'only\n',
    );
  });

  test('that a session made is not taken from under another’s commit', async () => {
    const tree = await mountedTree({}, { git: true });
    succeeded(await tree.run(['--name', 'a'], NEST));
    succeeded(await tree.run(['--name', 'b'], 'git -C sub commit -q --allow-empty -m more'));
    expect(await tree.cli('undo', 'a')).toMatchObject({ code: 2, stderr: expect.stringMatching(/sub\/\.git: .*by b/) });
    expect(await tree.cli('undo', 'b')).toMatchObject({ code: 1, stderr: expect.stringContaining('sub/.git') });
  });
});

test('a change through one name of a file is on record for its others', async () => {
  const tree = await mountedTree({ f: 'one\n' });
  const a = await tree.agent('a');
  succeeded(await a.sh('ln f g; echo more >> f; cat g; echo two > g; echo new > t; mv t g; mv f h; echo 3 > h'));
  expect((await tree.ledger()).filter(({ session, outcome }) => session !== 'a' || outcome !== 'ok')).toEqual([]);
  expect(await Promise.all([1, 2, 3].map((n) => shown(tree, 'g', n)))).toEqual(['one\n', 'one\nmore\n', 'two\n']);
});

test.each([
  ['sed -i s/b/a/ d/f', 'd/f'],
  ['cat d/f; rm d/f', 'd/f'],
  ['rm d/link', 'd/link'],
  ['cat d/f; printf X | dd of=d/f bs=1 seek=2 conv=notrunc', 'd/f'],
  ['cat d/f; mv d/f node_modules/', 'd/f'],
  ['mv d node_modules/', 'd/f'],
])('both the loser and the taker of work are told after: %s', async (script, path) => {
  const tree = await mountedTree({ 'd/f': '1\n', 'node_modules/m': '' });
  const [a, b] = await Promise.all([tree.agent('a'), tree.agent('b')]);
  succeeded(await b.sh('echo b >> d/f; ln -s f d/link'));
  succeeded(await a.sh(script));
  const told = (await tree.json('why', path)).map(({ session, other }) => [session, other]);
  expect(told).toEqual([
    ['b', 'a'],
    ['a', 'b'],
  ]);
});

describe('a tree that has been replaced at its path', () => {
  test.each([
    ['whole', 'rm -rf tree; git clone -q origin tree'],
    ['in its folder', 'cd tree; rm -rf .git ./*; git clone -q ../origin .'],
  ])('%s is left alone by a recovery, undo and restore', async (_, replace) => {
    const tree = await mountedTree({ f: 'committed\n', g: 'committed\n' }, { git: true });
    const a = await tree.agent('a');
    succeeded(await a.sh('git clone -q . ../origin; echo work > f; echo draft > new; rm new'));
    a.sh('exec 3> f; echo half >&3; touch ../saving; sleep 60');
    await eventually(() => existsSync(`${tree.base}/saving`));
    await tree.killDaemon();
    await a.kill();
    succeeded(await exec('bash', ['-ec', `fusermount3 -uz tree; ${replace}`], { cwd: tree.base, env: tree.env }));
    expect((await tree.cli('undo', 'a', '--dry-run')).code).toBe(2);
    expect((await tree.mount()).stderr).toContain('left as it is');
    for (const command of [
      ['undo', 'a'],
      ['restore', 'new', '1'],
    ])
      expect(await tree.cli(...command)).toMatchObject({ code: 2, stderr: expect.stringContaining('another tree') });
    expect([await shown(tree, 'f', 2), (await tree.sh('git status -s')).stdout]).toEqual(['work\n', '']);
    succeeded(await tree.run(['--name', 'a'], 'echo again > g'));
    succeeded(await tree.cli('undo', 'a'));
    expect((await tree.sh('git status -s')).stdout).toBe('');
  });

  test('is known in a state folder of format 1 too, which has no note of its tree', async () => {
    const tree = await mountedTree({ f: 'one\n' }, { git: true });
    succeeded(await tree.run(['--name', 'a'], 'echo a > f; git commit -qam a'));
    succeeded(await tree.cli('unmount'));
    succeeded(await tree.sh('cd ..; rm state/writefence/*/tree.json; mv tree old; git clone -q old tree'));
    expect([(await tree.cli('undo', 'a')).code, tree.read('f')]).toEqual([2, 'a\n']);
  });

  test('is not one whose repository was made anew under the mount', async () => {
    const tree = await mountedTree({ f: 'one\n' }, { git: true });
    succeeded(await tree.run(['--name', 'a'], 'echo a > f'));
    succeeded(await tree.sh('rm -rf .git; git init -q; writefence unmount'));
    succeeded(await tree.cli('undo', 'a'));
    expect(tree.read('f')).toBe('one\n');
  });
});

describe('the store', () => {
  test('takes under 60 MB for twenty inserts into a database of 20 MB, and has each version', async () => {
    const tree = await scratchTree();
    succeeded(
      await tree.sh("sqlite3 db 'create table t(x); insert into t values (randomblob(20e6)); create table u(x)'"),
    );
    succeeded(await tree.run([], "for i in $(seq 20); do sqlite3 db 'insert into u values (1)'; done"));
    expect(await storeMiB(tree)).toBeLessThan(30);
    const count = "writefence show db $n > ../v; sqlite3 ../v 'pragma quick_check; select count(*) from u'";
    expect((await tree.sh(`for n in 1 8 21; do ${count}; done | xargs`)).stdout).toBe('ok 0 ok 7 ok 20\n');
  });

  test.each([
    'sed -i "${n}i a new line" big',
    'sed "${n}i a new line" big > ../t; cat ../t > big',
    'sed "${n}i a new line" big > ../t; rm big; cat ../t > big',
  ])('shares what insertions leave of a large text: %s', async (edit) => {
    const tree = await mountedTree({
      big: randomBytes(3 * MIB)
        .toString('base64')
        .replace(/.{76}/g, '$&\n'),
    });
    succeeded(await tree.run([], `for n in $(seq 100 5000 50000); do ${edit}; done`));
    await eventually(async () => (await storeMiB(tree)) < 9);
    expect((await shown(tree, 'big', 1)).includes('a new line')).toBe(false);
    expect(new Set(await kept(tree, 'big'))).toEqual(new Set([true]));
  });

  test('has equal contents once, and each can still grow', async () => {
    const text = randomBytes(50_000).toString('hex');
    const tree = await mountedTree({ a: text });
    succeeded(await tree.run([], 'for n in $(seq 20); do cp a copy; rm copy; done; cp a c; cp a d'));
    await eventually(async () => (await tree.sh('ls ../state/writefence/*/versions | wc -l')).stdout === '22\n');
    expect((await tree.json('gc')).keptBytes).toBeLessThan(150_000);
    succeeded(await tree.run([], 'echo c >> c; echo d >> d; echo > c; echo > d'));
    expect([await shown(tree, 'c', 2), await shown(tree, 'd', 2)]).toEqual([`${text}c\n`, `${text}d\n`]);
  });

  test('keeps a packed log that goes on growing', async () => {
    const start = randomBytes(MIB).toString('hex');
    const tree = await mountedTree({ log: start });
    succeeded(await tree.run([], 'echo 1 >> log; sleep 0.8; echo 2 >> log; sleep 0.8; echo 3 >> log; : > log'));
    expect((await shown(tree, 'log', 4)) === `${start}1\n2\n3\n`).toBe(true);
    expect(await storeMiB(tree)).toBeLessThan(3);
  });

  test('gives up output first, then what is large, and a deleted small file last', async () => {
    const [small, large] = [() => randomBytes(300_000), () => randomBytes(MIB)];
    const files = { '.gitignore': 'out/\n', gone: small(), edited: small(), large: large(), 'out/o': small() };
    const tree = await scratchTree({}, { git: true });
    tree.write(files);
    succeeded(await tree.run([], 'rm gone; : > edited; rm large out/o'));
    succeeded(await tree.cli('unmount'));
    const survivors = async (keepTotalMiB) => {
      tree.write(limits({ keepTotalMiB }));
      succeeded(await tree.cli('gc'));
      const paths = ['out/o', 'large', 'edited', 'gone'];
      const states = await Promise.all(paths.map((path) => kept(tree, path)));
      return paths.filter((_, at) => states[at][0]);
    };
    expect(await survivors(1.7)).toEqual(['large', 'edited', 'gone']);
    expect(await survivors(1.4)).toEqual(['edited', 'gone']);
    expect(await survivors(0.4)).toEqual(['gone']);
  });

  test.each(['mounted', 'unmounted'])('forgets a purged file, under all its names, while %s', async (state) => {
    const tree = await mountedTree({ other: 'stays\n' });
    const a = await tree.agent('a');
    const secrets =
      'echo SECRET1 > key; sed -i s/1/2/ key; mv key .env; (seq 200000; echo SECRET3) > .env; echo SECRET4 > .env.tmp';
    succeeded(await a.sh(`${secrets}; rm .env.tmp other; echo clean > .env`));
    succeeded(await tree.run(['--write', '.env'], 'echo SECRET5 > .env.orig'));
    expect((await a.sh('writefence gc --purge .env')).stderr).toContain('Ask the user');
    if (state === 'unmounted') succeeded(await tree.cli('unmount', '--force'));
    expect((await tree.cli('gc', '--purge', 'typo')).code).toBe(3);
    succeeded(await tree.cli('gc', '--purge', '.env'));
    expect((await exec('grep', ['-rl', 'SECRET', `${tree.base}/state`])).stdout).toBe('');
    expect([await shown(tree, 'other', 1), tree.read('.env')]).toEqual(['stays\n', 'clean\n']);
  });
});

describe.each(['tmpfs', 'ext4'])('on a full %s disk that holds the tree and its state', (type) => {
  async function fullDisk() {
    const tree = await scratchTree();
    const [disk, image] = [`${tree.base}/disk`, `${tree.base}/image`];
    succeeded(await tree.sh(`mkdir ${disk}; truncate -s 24M ${image}; /usr/sbin/mkfs.ext4 -q -m 0 ${image}`));
    const source = type === 'ext4' ? ['-o', 'loop', image] : ['-t', 'tmpfs', '-o', 'size=24m', 'full'];
    succeeded(await execAsRoot('sh', ['-c', 'mount "$@" && chmod 777 "$0"', disk, ...source, disk]));
    onTestFinished(async () => {
      await tree.cli('unmount', '--force');
      await execAsRoot('umount', ['-l', disk]);
    });
    [tree.root, tree.env.XDG_STATE_HOME] = [`${disk}/tree`, `${disk}/state`];
    tree.write({ f: 'first\n', big: randomBytes(6 * MIB), old: randomBytes(3 * MIB) });
    await tree.mount();
    succeeded(await tree.sh('rm old; echo second > f; writefence log'));
    const fill = () => exec('sh', ['-c', `cat /dev/zero >> ${disk}/filler; sync; cat /dev/zero >> ${disk}/filler`]);
    return { tree, fill };
  }

  test('history and export have all that was acknowledged, mounted or not, and gc gives up what is large', async () => {
    const { tree, fill } = await fullDisk();
    for (const step of ['mounted', 'unmounted']) {
      const { pid } = await tree.json('status');
      // The last records are only in the journal when the disk fills up.
      succeeded(await tree.sh(`for n in $(seq 300); do chmod 644 f; done; echo ${step} >> f; kill -STOP ${pid}`));
      await fill();
      process.kill(pid, 'SIGCONT');
      if (step === 'unmounted') succeeded(await tree.cli('unmount'));
      await fill();
      expect((await tree.ledger()).findLast(({ op }) => op === 'append').bytes).toBe(step.length + 1);
      expect([(await tree.json('history', 'f'))[0].kept, await shown(tree, 'f', 1)]).toEqual([true, 'first\n']);
      succeeded(await tree.cli('gc'));
      expect([await kept(tree, 'old'), (await kept(tree, 'f'))[0]]).toEqual([[false], true]);
      rmSync(`${tree.base}/disk/filler`);
    }
  });

  test('rm frees space, even once the journal has run out', async () => {
    const { tree, fill } = await fullDisk();
    succeeded(await tree.cli('gc', '--purge', 'old'));
    await fill();
    await tree.sh('python3 -c "import os\nwhile True: os.chmod(\'f\', 0o644)"');
    expect((await tree.json('status')).problems.join()).toContain('ENOSPC');
    await fill();
    succeeded(await tree.sh('rm big && head -c 2M /dev/zero > new'));
    expect((await tree.cli('why')).stdout).toContain('big: its old content is not kept, as the disk is full');
    expect((await tree.ledger('--path', 'big')).map(({ op }) => op)).toEqual(['unlink']);
  });
});

test('a state folder that is deleted while mounted shows in status, and work goes on with a new one', async () => {
  const tree = await mountedTree({ f: 'first\n' });
  const a = await tree.agent('a', '--write', 'f');
  succeeded(await a.sh('echo second > f; writefence log'));
  await eventually(async () => (await tree.sh('rm -r ../state')).code === 0);
  succeeded(await a.sh('chmod 600 f; echo third > f'));
  expect((await tree.cli('status')).stdout).toContain('was deleted while the tree was mounted');
  expect((await tree.ledger()).slice(-2).map(({ op }) => op)).toEqual(['chmod', 'write']);
  expect(await shown(tree, 'f', 3)).toBe('second\n');
  await tree.killDaemon();
  await tree.mount();
  expect((await a.sh('echo no > g')).code).toBe(1);
  expect((await a.sh('writefence undo a')).code).toBe(1);
});

test('a clock that jumps forward and back leaves neither the ledger nor a wait in the future', async () => {
  const tree = await scratchTree({ f: 'first\n', '.writefence.json': '{"shared": ["f"]}' });
  const offset = `${tree.base}/offset`;
  writeFileSync(offset, '+0');
  const library = succeeded(await tree.sh('ls /usr/lib/*/faketime/libfaketimeMT.so.1')).stdout.trim();
  const faked = {
    LD_PRELOAD: library,
    FAKETIME_TIMESTAMP_FILE: offset,
    FAKETIME_NO_CACHE: '1',
    DONT_FAKE_MONOTONIC: '1',
  };
  succeeded(await exec('writefence', ['mount', tree.root], { env: { ...tree.env, ...faked } }));
  const [a, b] = await Promise.all([tree.agent('a'), tree.agent('b')]);
  succeeded(await tree.sh('echo second > f'));
  writeFileSync(offset, '+400d');
  succeeded(await a.sh('echo a > a; cat f; writefence gc'));
  writeFileSync(offset, '+0');
  succeeded(await b.sh('sed -i s/second/b/ f'));
  const daysAhead = async (session) =>
    Math.round(((await tree.ledger('--session', session))[0].end - Date.now() / 1000) / 86_400);
  expect([await daysAhead('a'), (await daysAhead('b')) === 0]).toEqual([400, true]);
  expect(await shown(tree, 'f', 1)).toBe('first\n');
});
