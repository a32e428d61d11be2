import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { eventually, mountedTree, succeeded } from '../support/tree.js';

/** Starts a script that stands still at each `pause`. `step` lets it run to the next one, and `finish` to its end. */
async function stepping(tree, agent, script) {
  const flag = join(tree.base, `flag-${Math.random()}`);
  const pause = `pause() { touch ${flag}.$((++step)); until [ -e ${flag}.$step.go ]; do sleep 0.01; done; }`;
  const done = agent.sh(`${pause}; ${script}`);
  let at = 1;
  const paused = () => eventually(() => existsSync(`${flag}.${at}`));
  const resume = () => writeFileSync(`${flag}.${at++}.go`, '');
  await paused();
  return {
    step() {
      resume();
      return paused();
    },
    finish() {
      resume();
      return done;
    },
  };
}

const RAISE = 'n=$(cat f); echo $((n + 1)) > f';

describe('a save made from half of another', () => {
  test.each([
    ['opens the file after waiting in vain', 'pause; n=$(cat f)'],
    ['had opened the file before', 'exec 3< f; pause; read n <&3; exec 3<&-'],
  ])('that is then refused is not fresh, where the reader %s', async (_, read) => {
    const tree = await mountedTree({ f: '0\n' });
    const [a, b] = await Promise.all([tree.agent('a'), tree.agent('b')]);
    await b.sh('cat f');
    succeeded(await a.sh(RAISE));
    const reader = await stepping(tree, a, `${read}; pause; echo $((n + 1)) > f`);
    const stale = await stepping(tree, b, 'exec 3> f; pause; echo 1 >&3');
    await reader.step();
    expect((await stale.finish()).stderr).toContain('busy');
    expect((await reader.finish()).stderr).toContain('busy');
    expect((await a.sh('cat .writefence/why')).stdout).toContain('while b was saving it');
    succeeded(await a.sh(RAISE));
    expect(tree.read('f')).toBe('2\n');
  });

  test.each([
    ['a first read', 'n=$(cat f); pause; echo $((n + 1)) > f'],
    ['a first read, and saved by a rename', 'n=$(cat f); pause; echo $((n + 1)) > t; mv t f'],
    ['a first read, and saved by install', 'n=$(cat f); pause; echo $((n + 1)) > ../t; install -m 644 ../t f'],
    ['a read with O_RDWR', 'exec 3<> f; read n <&3; pause; echo $((n + 1)) >&3'],
  ])('is refused after %s', async (_, script) => {
    const tree = await mountedTree({ f: '5\n' });
    const [a, b] = await Promise.all([tree.guest(), tree.guest()]);
    const writer = await stepping(tree, b, 'exec 3> f; pause; echo 6 >&3');
    const reader = await stepping(tree, a, script);
    succeeded(await writer.finish());
    expect((await reader.finish()).stderr).toContain('busy');
    expect(tree.read('f')).toBe('6\n');
  });

  test('is not merged as a deletion of what the reader missed', async () => {
    const tree = await mountedTree({ f: 'one\ntwo\n' });
    const [a, b] = await Promise.all([tree.guest(), tree.guest()]);
    const reader = await stepping(tree, a, 'exec 3< f; pause; t=$(cat <&3); pause; echo "$t by a" > f');
    const writer = await stepping(tree, b, "exec 3> f; stat f; pause; printf 'one\\ntwo\\nby b\\n' >&3");
    await reader.step();
    succeeded(await writer.finish());
    expect((await reader.finish()).stderr).toContain('busy');
    expect(tree.read('f')).toBe('one\ntwo\nby b\n');
  });
});

describe('a reader that got no half', () => {
  test('is merged though it kept the file open', async () => {
    const tree = await mountedTree({ f: 'one\ntwo\n' });
    const [a, b] = await Promise.all([tree.guest(), tree.guest()]);
    const reader = await stepping(tree, a, 'exec 3< f; t=$(cat <&3); pause; echo "${t/one/ONE}" > f');
    succeeded(await b.sh("printf 'one\\nTWO\\n' > f"));
    succeeded(await reader.finish());
    expect(tree.read('f')).toBe('ONE\nTWO\n');
  });

  test('does not repeat the lines of a save that came between its open and its read', async () => {
    const tree = await mountedTree({ f: 'one\n' });
    const [a, b] = await Promise.all([tree.guest(), tree.guest()]);
    const reader = await stepping(tree, a, 'exec 3< f; pause; cat <&3 > ../t; pause; echo by a >> ../t; cp ../t f');
    succeeded(await b.sh("printf 'one\\ntwo\\n' > f"));
    await reader.step();
    succeeded(await b.sh('echo three >> f'));
    expect((await reader.finish()).stderr).toContain('busy');
    expect(tree.read('f')).toBe('one\ntwo\nthree\n');
  });

  test('has read the version of a save that had only its close to come', async () => {
    const tree = await mountedTree({ f: '5\n', g: '5\n' });
    const [a, b] = await Promise.all([tree.guest(), tree.guest()]);
    const writer = await stepping(tree, b, 'exec 3> f 4> g; echo 6 >&3; echo 6 >&4; pause');
    expect((await a.sh('cat f g')).stdout).toBe('6\n6\n');
    succeeded(await writer.finish());
    succeeded(await b.sh('echo 7 > g'));
    succeeded(await a.sh('echo 7 > f'));
    expect((await a.sh('echo 7 > g')).stderr).toContain('busy');
  });
});

test('watching a git-ignored log grow does not keep a session from replacing it', async () => {
  const tree = await mountedTree({ '.gitignore': 'log\n' }, { git: true });
  const [a, b] = await Promise.all([tree.agent('a'), tree.agent('b')]);
  const writer = await stepping(tree, b, 'exec 3> log; echo one >&3; pause; echo two >&3');
  await a.sh('cat log');
  succeeded(await writer.finish());
  succeeded(await a.sh('echo again > log'));
});

describe('a handle that reads and writes', () => {
  const editing = (between) =>
    `exec 3<> f; t=$(dd bs=99 count=1 <&3); pause; ${between}; perl -e 'sysseek STDOUT, 0, 0' >&3`;

  test('has not read a new version by looking for the end of the old one', async () => {
    const tree = await mountedTree({ f: '5\n' });
    const [a, b] = await Promise.all([tree.guest(), tree.guest()]);
    const editor = await stepping(tree, a, `${editing('cat <&3')}; echo $((t + 1)) >&3`);
    succeeded(await b.sh(RAISE));
    expect((await editor.finish()).stderr).toContain('busy');
  });

  test('is done once another has taken over, though its ftruncate is still to come', async () => {
    const tree = await mountedTree({ f: '8\n' });
    const [a, b] = await Promise.all([tree.guest(), tree.guest()]);
    const first = await stepping(tree, a, 'exec 3<> f; echo 9 >&3; pause; perl -e "truncate STDOUT, 2 or die" >&3');
    succeeded(await b.sh('read n <> f; echo $((n + 1)) > f'));
    succeeded(await first.finish());
    expect(tree.read('f')).toBe('10\n');
  });

  test('neither loses nor repeats an append that it got by reading on', async () => {
    const tree = await mountedTree({ f: 'head\n' });
    const [a, b] = await Promise.all([tree.guest(), tree.guest()]);
    const editor = await stepping(tree, a, `${editing('u=$(cat <&3); pause')}; printf 'HEAD\\n%s\\n' "$u" >&3`);
    await b.sh('echo got >> f');
    await editor.step();
    await b.sh('echo missed >> f');
    succeeded(await editor.finish());
    await eventually(() => tree.read('f') === 'HEAD\ngot\nmissed\n');
  });
});

test('a reader that queues while the file is replaced twice still opens it', async () => {
  const tree = await mountedTree({ f: '0\n', '.writefence.json': '{"shared": ["f"], "limits": {"turnSeconds": 9}}' });
  const agents = await Promise.all(['a', 'b', 'c'].map((name) => tree.agent(name)));
  const raise =
    'exec 3< f && read n <&3 && until [ -e ../go$n ]; do sleep 0.01; done && echo $((n + 1)) > t$$ && mv t$$ f';
  const results = Promise.all(agents.map((agent) => agent.sh(raise)));
  for (const n of [0, 1, 2]) {
    await eventually(async () => (await tree.json('status')).waiters.length === 2 - n);
    writeFileSync(join(tree.base, `go${n}`), '');
  }
  for (const result of await results) succeeded(result);
  expect(tree.read('f')).toBe('3\n');
});

describe('copy_file_range, which stops at the size that the kernel has', () => {
  test('copies all of a file that was replaced while the reader queued', async () => {
    const config = '{"shared": ["f"], "limits": {"turnSeconds": 9}}';
    const tree = await mountedTree({ f: 'one\n', '.writefence.json': config });
    const [a, b] = await Promise.all([tree.agent('a'), tree.agent('b')]);
    const writer = await stepping(tree, a, 'cat f > t; pause; echo two >> t; mv t f');
    const copied = b.sh(
      `python3 -c "import os; os.copy_file_range(os.open('f', 0), os.open('g', os.O_WRONLY | os.O_CREAT), 99)"`,
    );
    await eventually(async () => (await tree.json('status')).waiters.length === 1);
    succeeded(await writer.finish());
    succeeded(await copied);
    expect(tree.read('g')).toBe('one\ntwo\n');
  });

  // These ask for no size first.
  const COPY = `import os
def copy(to):
    s, t = os.open('f', 0), os.open(to, os.O_RDWR | os.O_CREAT | os.O_TRUNC)
    os.copy_file_range(s, t, 9999)
    text = os.pread(t, 9999, 0); os.close(s); os.close(t); return text
`;

  test.each(['cp ../t f', 'cp ../t t; mv t f'])('never gets half of a file that was merged at: %s', async (save) => {
    const tree = await mountedTree({ f: 'one\n' });
    const [a, b] = await Promise.all([tree.guest(), tree.guest()]);
    await a.sh('cat f');
    await b.sh('echo by b >> f');
    succeeded(await a.sh(`echo ONE > ../t; ${save}; python3 -c "${COPY}copy('g')"; cat f > h; cp f i`));
    expect(['g', 'h', 'i'].map((name) => tree.read(name))).toEqual(Array(3).fill('ONE\nby b\n'));
  });

  test('never gets half of a merged file that loses its name once it is open', async () => {
    const tree = await mountedTree({ f: 'one\n' });
    const [a, b] = await Promise.all([tree.guest(), tree.guest()]);
    await a.sh('cat f');
    await b.sh('echo by b >> f');
    const copy = COPY.replace('    os.copy', "    os.unlink('f')\n    os.copy");
    succeeded(await a.sh(`echo ONE > ../t; cp ../t f; python3 -c "${copy}copy('g')"`));
    expect(tree.read('g')).toBe('ONE\nby b\n');
  });

  test('never gets half of a save that was opened through the name’s previous file', async () => {
    const config = '{"shared": ["f"], "limits": {"turnSeconds": 9}}';
    const tree = await mountedTree({ f: 'one\n', '.writefence.json': config });
    const [a, b] = await Promise.all([tree.guest(), tree.guest()]);
    const first = await stepping(tree, a, 'cat f; pause; echo two > t; mv t f');
    const second = b.sh(`echo a longer line > f; python3 -c "${COPY}copy('g')"`);
    await eventually(async () => (await tree.json('status')).waiters.length === 1);
    succeeded(await first.finish());
    succeeded(await second);
    expect(tree.read('g')).toBe('a longer line\n');
  });

  test('never gets half while a growing file is replaced by renames', async () => {
    const tree = await mountedTree({ f: '\n' });
    const loop = (body) => tree.sh(`python3 -c "${COPY}for n in range(1000): ${body}"`);
    const results = await Promise.all([
      loop("open('f.tmp', 'w').write('x' * n + chr(10)); os.rename('f.tmp', 'f')"),
      ...['g', 'h'].map((name) => loop(`assert copy('${name}')[-1] == 10`)),
    ]);
    for (const result of results) succeeded(result);
  });
});
