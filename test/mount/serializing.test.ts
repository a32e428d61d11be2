import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { eventually, mountedTree, succeeded } from '../support/tree.js';

const eight = (make) => Promise.all(Array.from({ length: 8 }, (_, n) => make(n)));

/** Runs `first`, and `then` only when the returned function is called. */
async function holding(tree, agent, first, then = 'true') {
  const flag = join(tree.base, `flag-${Math.random()}`);
  const done = agent.sh(`${first}; touch ${flag}; until [ -e ${flag}.go ]; do sleep 0.01; done; ${then}`);
  await eventually(() => existsSync(flag));
  return () => {
    writeFileSync(`${flag}.go`, '');
    return done;
  };
}

const waiters = async (tree) => (await tree.json('status')).waiters;

describe('saves of one path', () => {
  test('never interleave, and readers get whole contents', async () => {
    const tree = await mountedTree({ f: 'start\n'.repeat(50) });
    const writer = (n) => tree.sh(`for r in 1 2 3 4 5; do for i in $(seq 50); do echo ${n}-$r; done > f || exit; done`);
    const reader = tree.sh('for i in $(seq 150); do uniq -c f; done');
    expect((await eight(writer)).map(({ code }) => code)).toEqual(Array(8).fill(0));
    expect((await reader).stdout).toMatch(/^( +50 \S+\n){150}$/);
    const intervals = (await tree.ledger('--format', 'intervals')).filter(({ mode }) => mode === 'write');
    intervals.sort((a, b) => a.start - b.start);
    expect(intervals.filter(({ start }, n) => n > 0 && start < intervals[n - 1].end)).toEqual([]);
  });

  test('a second writer queues and can be killed, and other paths do not wait', async () => {
    const tree = await mountedTree({ f: 'old\n' });
    const [first, second, third] = await Promise.all([tree.guest(), tree.guest(), tree.guest()]);
    const finish = await holding(tree, first, 'exec 3> f; echo first >&3');
    const killed = second.sh('echo $$ > ../pid; exec sh -c "echo killed > f"');
    await eventually(async () => (await waiters(tree)).length === 1);
    const queued = third.sh('sleep 0.1 & echo third > f');
    await eventually(async () => (await waiters(tree)).length === 2);
    succeeded(await tree.sh('echo x > other'));
    expect((await tree.sh('echo x > t; mv t f; rm f')).stderr.match(/busy/g)).toHaveLength(2);
    process.kill(Number(tree.read('../pid')), 'SIGKILL');
    await killed;
    await finish();
    succeeded(await queued);
    expect(tree.read('f')).toBe('third\n');
  });

  test.each(['SIGSTOP', 'SIGTSTP'])('an open that queues does not fail for %s', async (signal) => {
    const tree = await mountedTree({ f: 'old\n' });
    const finish = await holding(tree, await tree.guest(), 'exec 3> f; echo first >&3');
    const queued = tree.sh('echo $$ > ../pid; echo second > ../t; exec cp ../t f');
    await eventually(async () => (await waiters(tree)).length === 1);
    process.kill(Number(tree.read('../pid')), signal);
    const left = await waiters(tree);
    process.kill(Number(tree.read('../pid')), 'SIGCONT');
    await finish();
    succeeded(await queued);
    expect([left.length, tree.read('f')]).toEqual([1, 'second\n']);
  });

  test('one with O_RDWR cannot come between another’s write and ftruncate', async () => {
    const tree = await mountedTree({ f: 'a long old line\n' });
    const [first, second] = await Promise.all([tree.guest(), tree.guest()]);
    await second.sh('cat f');
    const finish = await holding(tree, first, 'exec 3<> f; echo first >&3', 'perl -e "truncate STDOUT, 6" >&3');
    expect((await second.sh('echo second 1<> f')).stderr).toContain('busy');
    succeeded(await finish());
    expect(tree.read('f')).toBe('first\n');
  });

  test('a rename cannot come between another’s removal and create', async () => {
    const tree = await mountedTree({ f: 'old\n' });
    const [first, second] = await Promise.all([tree.guest(), tree.guest()]);
    await second.sh('echo second > t');
    succeeded(await first.sh('mv f f~'));
    expect((await second.sh('mv t f')).stderr).toContain('busy');
  });

  test('a writer that waits too long gets EBUSY, and a reader sees a log grow', async () => {
    const tree = await mountedTree({ f: 'old\n', '.writefence.json': '{"limits": {"waitSeconds": 1.2}}' });
    const finish = await holding(tree, await tree.guest(), 'exec 3> f; echo logged >&3');
    const [write, read] = await Promise.all([tree.sh('echo x > f'), tree.sh('cat f')]);
    expect([write.stderr, read.stdout]).toEqual([expect.stringContaining('busy'), 'logged\n']);
    await finish();
  });

  test.each(['O_WRONLY', 'O_RDWR'])('a reader never gets half of a save with %s and ftruncate', async (flag) => {
    const tree = await mountedTree({ f: 'a'.repeat(90) });
    const loop = (body) => tree.sh(`python3 -c "import os\nfor n in range(400): ${body}"`);
    const results = await Promise.all([
      loop(
        `d = [b'a' * 90, b'b' * 9][n % 2]; fd = os.open('f', os.${flag}); os.write(fd, d); os.ftruncate(fd, len(d)); os.close(fd)`,
      ),
      loop("assert open('f').read() in ['a' * 90, 'b' * 9]"),
    ]);
    for (const result of results) succeeded(result);
  });

  test('a reader never fails or gets half while the file is replaced by renames', async () => {
    const tree = await mountedTree({ f: '0\n' });
    const loop = (body) => tree.sh(`python3 -c "import os\nfor n in range(1500): ${body}"`);
    const [writer, ...readers] = await Promise.all([
      loop("open('f.tmp', 'w').write('x' * (n % 50) + '\\\\n'); os.rename('f.tmp', 'f')"),
      loop("assert open('f').read().endswith('\\\\n')"),
      loop("assert open('f').read().endswith('\\\\n'); os.stat('f')"),
    ]);
    for (const result of [writer, ...readers]) succeeded(result);
  });
});

describe('appends and saves', () => {
  test('an append during a save comes after it', async () => {
    const tree = await mountedTree({ log: 'old\n' });
    const finish = await holding(tree, await tree.guest(), 'exec 3> log; echo one >&3', 'echo two >&3');
    succeeded(await tree.sh('echo appended >> log'));
    await finish();
    expect(tree.read('log')).toBe('one\ntwo\nappended\n');
  });

  test.each(['cat ../edited > log', 'install -m 644 ../edited log', 'cp ../edited log.tmp; mv log.tmp log'])(
    'under a stream of appends, none is lost or repeated by: %s',
    async (save) => {
      const tree = await mountedTree({ log: 'head\n' });
      const append = (name, reopen) =>
        tree.sh(
          `exec 3>> log; for i in $(seq 250); do echo ${name}$i ${reopen} || exit; sleep 0.001; done; touch ../${name}`,
        );
      const edit = `until [ -e ../a -a -e ../b ] || [ $SECONDS = 30 ]; do sed "1s/.*/head $((++n))/" log > ../edited && ${save}; done`;
      const [a, b] = await Promise.all([append('a', '>&3'), append('b', '>> log'), tree.sh(edit)]);
      for (const result of [a, b]) succeeded(result);
      const expected = Array.from({ length: 500 }, (_, n) => `${'ab'[n % 2]}${(n >> 1) + 1}`);
      expect(tree.read('log').split('\n').slice(1, -1).sort()).toEqual(expected.sort());
    },
  );

  test('a session sees its own append to a log that it is still writing', async () => {
    const tree = await mountedTree();
    const { stdout } = await tree.sh('exec 3> log; echo one >&3; echo two >> log; cat log');
    expect(stdout).toBe('one\ntwo\n');
  });

  test('an append to a new file that is not yet written is kept whole', async () => {
    const tree = await mountedTree();
    const finish = await holding(tree, await tree.guest(), 'exec 3> log', 'echo one >&3');
    succeeded(await tree.sh('echo appended >> log'));
    succeeded(await finish());
    await eventually(() => tree.read('log') === 'appended\none\n');
  });

  test('appends that wait for a file which is then put back count as their session’s change', async () => {
    const tree = await mountedTree({ log: 'old\n' });
    const [appender, editor] = await Promise.all([tree.guest(), tree.guest()]);
    const append = await holding(tree, appender, 'exec 3>> log', 'echo one >&3; echo two >> log');
    succeeded(await editor.sh('cat log; mv log log~'));
    succeeded(await append());
    const appends = (await tree.ledger('--path', 'log')).filter(({ op }) => op === 'append');
    expect(appends.map(({ bytes }) => bytes)).toEqual([4, 4]);
    succeeded(await editor.sh('echo new > log'));
    await eventually(() => tree.read('log') === 'new\none\ntwo\n');
  });

  test.each(['sed -i s/old/new/ log', 'sed s/old/new/ log > ../t; install -m 644 ../t log'])(
    'an open append handle follows its path through: %s',
    async (replace) => {
      const tree = await mountedTree({ log: 'old\n' });
      const finish = await holding(tree, await tree.guest(), 'exec 3>> log; echo one >&3', 'echo two >&3');
      succeeded(await tree.sh(replace));
      succeeded(await finish());
      expect(tree.read('log')).toBe('new\none\ntwo\n');
    },
  );

  test('a save neither removes an append that it missed, nor repeats one that it got after its open', async () => {
    const tree = await mountedTree({ log: 'head\n' });
    const editor = await tree.guest();
    const read = await holding(tree, editor, 'exec 3< log', 'sed s/head/HEAD/ <&3 > ../edited');
    await tree.sh('echo got >> log');
    await read();
    await tree.sh('echo missed >> log');
    succeeded(await editor.sh('cp ../edited log'));
    expect(tree.read('log')).toBe('HEAD\ngot\nmissed\n');
  });
});

describe('a counter that eight sessions raise ten times each', () => {
  const LOOPS = {
    shell: 'for i in $(seq 10); do n=$(cat counter); echo $((n + 1)) > counter && echo ok; done',
    Python: `python3 -c "
for i in range(10):
    with open('counter') as f: n = int(f.read())
    try:
        with open('counter', 'w') as f: f.write(str(n + 1))
        print('ok')
    except OSError: pass"`,
    'awk and mv':
      'for i in $(seq 10); do awk "{ print \\$1 + 1 }" counter > counter.tmp.$$ && mv counter.tmp.$$ counter && echo ok; done',
  };
  const successes = (results) =>
    results
      .map(({ stdout }) => stdout)
      .join('')
      .split('ok').length - 1;
  // On a busy machine a process can stand still for longer than a turn. Repeated runs are for a quiet one.
  const runs = Number(process.env.WRITEFENCE_COUNTER_RUNS ?? 1);
  const config = runs > 1 ? {} : { '.writefence.json': '{"limits": {"turnSeconds": 3}}' };

  test.each(Object.keys(LOOPS))(
    'reaches 80 where each names it, in %s',
    { timeout: 60_000 * runs },
    async (language) => {
      for (let run = 0; run < runs; run++) {
        const tree = await mountedTree({ counter: '0\n', ...config });
        const results = await eight((n) => tree.run(['--name', `s${n}`, '--write', 'counter'], LOOPS[language]));
        expect([successes(results), Number(tree.read('counter'))]).toEqual([80, 80]);
        await tree.cli('unmount');
      }
    },
  );

  test.each(Object.keys(LOOPS))('equals the saves that succeeded without write sets, in %s', async (language) => {
    const tree = await mountedTree({ counter: '0\n' });
    const agents = await eight((n) => tree.agent(`s${n}`));
    const results = await Promise.all(agents.map((agent) => agent.sh(LOOPS[language])));
    expect(Number(tree.read('counter'))).toBe(successes(results));
  });
});

describe('programs with locks of their own', () => {
  test.each(['wal', 'delete'])('SQLite works across sessions in %s mode', async (mode) => {
    const tree = await mountedTree();
    succeeded(await tree.sh(`sqlite3 db 'pragma journal_mode=${mode}; create table t(x)'`));
    const inserts = `for i in $(seq 10); do sqlite3 -cmd '.timeout 30000' db 'insert into t values (randomblob(3000))' || exit; done`;
    for (const result of await eight((n) => tree.run(['--name', `s${n}`], inserts)))
      expect(result).toMatchObject({ code: 0, stderr: '' });
    expect((await tree.sh("sqlite3 db 'select count(*) from t; pragma integrity_check'")).stdout).toBe('80\nok\n');
  });

  test.each([
    [
      'a lock file',
      'for i in $(seq 10); do ( flock 9; n=$(cat counter); echo $((n + 1)) > counter ) 9> lock || exit; done',
    ],
    [
      'a lock on the file itself',
      `python3 -c "
import fcntl
for i in range(10):
    with open('counter', 'r+') as f:
        fcntl.flock(f, fcntl.LOCK_EX); n = int(f.read()); f.seek(0); f.write(str(n + 1)); f.truncate(); f.flush(); fcntl.flock(f, fcntl.LOCK_UN)"`,
    ],
  ])('%s works across sessions', async (_, script) => {
    const tree = await mountedTree({ counter: '0' });
    const agents = await eight((n) => tree.agent(`s${n}`));
    for (const result of await Promise.all(agents.map((agent) => agent.sh(script)))) succeeded(result);
    expect(Number(tree.read('counter'))).toBe(80);
  });
});
