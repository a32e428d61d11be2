import { existsSync, mkdirSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { output } from '../support/gits.js';
import { eventually, mountedTree, scratchTree, succeeded } from '../support/tree.js';
import { sharedMachine } from '../support/users.js';

const TEN = `${Array.from({ length: 10 }, (_, n) => n + 1).join('\n')}\n`;
const FILES = { 'api/a': TEN, 'web/w': TEN, 'web/deep/d': 'd\n', both: TEN, '.gitignore': 'node_modules\nout\n.env\n' };
/** Every name, kind, mode and content but git's own. */
const LISTING = `find . -path ./.git -prune -o -printf "%p %y %m %l\\n" | sort; find . -path ./.git -prune -o -type f -print0 | sort -z | xargs -0 cksum`;
const isolated = (script, options = '') => `writefence isolate ${options} -- bash -c '${script}'`;
const awaiting = (name) => `until [ -e ~/${name} ]; do sleep .02; done`;

async function team(files = FILES) {
  const tree = await scratchTree(files, { git: true });
  tree.env.TMPDIR = join(tree.base, 'tmp');
  mkdirSync(tree.env.TMPDIR);
  await output(tree, 'mkdir -p node_modules/dep out; echo dep > node_modules/dep/i; echo o > out/o; echo k > .env');
  await tree.mount();
  const [a, b] = await Promise.all([tree.agent('a'), tree.agent('b')]);
  return { tree, a, b };
}

describe('an isolated command sees', () => {
  const MINE = 'sed -i s/^2$/a/ both api/a; mkdir api/new; echo n > api/new/n; ln -s a api/link';

  test.each([
    ['edits', 'echo b >> web/w; sed -i s/^9$/b/ both; chmod +x web/deep/d'],
    ['new files', 'mkdir -p new/er; echo n > new/er/n; echo n > "web/é n"; ln -s w web/l; echo n > api/new/b'],
    ['folders with ignored files', 'mkdir -p new/empty new/out; echo n > new/n; echo o > new/out/o; echo e > new/.env'],
    ['deletions', 'rm -r web'],
    ['renames', 'mv web site; mv both api/both'],
    ['swaps of files and folders', 'rm -r web/deep web/w; echo f > web/deep; mkdir web/w; echo f > web/w/f'],
    ['staged work', 'echo b >> web/w; echo n > web/n; git add web'],
    ['repositories', 'git init -q web/sub; echo s > web/sub/s; git worktree add -q .worktrees/b'],
  ])("none of another's %s, live or ended", async (kind, theirs) => {
    const { tree, a, b } = await team();
    await output(a, kind === 'renames' ? MINE.replace('both ', '') : MINE);
    const mine = await output(a, `${LISTING}; git status --porcelain`);
    await output(b, theirs);
    const shared = await output(tree, LISTING);
    expect(await output(a, isolated(`${LISTING}; git status --porcelain`))).toBe(mine);
    await Promise.all([a.end(), b.end()]);
    expect(await output(tree, isolated(`${LISTING}; git status --porcelain`, '--session a'))).toBe(mine);
    expect(await output(tree, LISTING)).toBe(shared);
  });

  test("changes from before the mount only if it is a guest's", async () => {
    const tree = await scratchTree(FILES, { git: true });
    await output(tree, 'echo old > web/w; echo old > web/n');
    const a = await tree.agent('a');
    await output(a, 'echo a > api/a');
    const reading = isolated('cat api/a web/w; ls web');
    expect(await a.sh(reading)).toMatchObject({
      stdout: `a\n${TEN}deep\nw\n`,
      stderr: "writefence: without others' changes to web/n, web/w\n",
    });
    expect(await output(tree, reading)).toBe(`${TEN}old\ndeep\nn\nw\n`);
  });

  test('a submodule as HEAD has it, if another has committed there', async () => {
    const { tree, a, b } = await team();
    await output(tree, 'git clone -q . ../lib; git submodule -q add ../lib lib; git commit -qm lib');
    await output(b, 'cd lib; echo b > both; echo n > n; git add .; git commit -qm b');
    expect(await output(a, isolated('cat lib/both; ls lib'))).toBe(`${TEN}api\nboth\nweb\n`);
    expect(await output(b, isolated('cat lib/both'))).toBe('b\n');
  });

  test('a tree that holds still, as does a second one', async () => {
    const { tree, a, b } = await team();
    await output(b, 'head -c 30000000 /dev/urandom > out/big; echo b >> web/w');
    await output(a, 'echo a >> api/a');
    const runs = [];
    for (const [name, who] of Object.entries({ a, b })) {
      const running = output(who, isolated(`cat both > /dev/null; touch ~/${name}; ${awaiting('go')}; ${LISTING}`));
      await eventually(() => existsSync(join(tree.env.HOME, name)));
      runs.push([running, await output(who, isolated(LISTING))]);
    }
    await output(
      b,
      'echo 1<> out/big; echo x >> both; echo x > out/new; rm out/o; mv node_modules nm; mv web/deep web/up',
    );
    await output(b, 'mkdir -p node_modules/dep; echo x > node_modules/dep/i; echo x > web/up/d; git commit -qam b');
    await output(a, 'git checkout api; git stash -uq; touch ~/go');
    for (const [running, before] of runs) expect(await running).toBe(before);
    expect(runs[0][1]).not.toBe(runs[1][1]);
  });

  test('no output that is half written, and nothing that a sandbox has covered', async () => {
    const { a, b } = await team();
    const writing = b.sh(`{ touch ~/began; ${awaiting('go')}; } > out/half`);
    const sandboxed = `bwrap --dev-bind / / --ro-bind /dev/null "$PWD/.env" ${isolated('ls -A . out')}`;
    expect(await output(a, `${awaiting('began')}; ${sandboxed}; touch ~/go`)).not.toMatch(/half|\.env/);
    await writing;
  });

  test("the work of several, where one's lines need another's", async () => {
    const { a, b } = await team();
    await output(b, 'sed -i s/^5$/b/ both');
    await output(a, 'sed -i s/^b$/ba/ both');
    const { code, stderr } = await a.sh(isolated('true'));
    expect([code, stderr]).toEqual([125, expect.stringMatching(/both cannot be parted from those of b.* --with b\n/)]);
    expect(await output(a, isolated('sed -n 5p both', '--with b'))).toBe('ba\n');
    expect(await a.sh(isolated('true', '--with c'))).toMatchObject({ code: 125, stderr: /no session c/ });
  });
});

test('its writes are thrown away, and those that git would show are named', async () => {
  const { tree, a } = await team();
  const before = [await output(tree, LISTING), await tree.ledger()];
  const writes = 'echo x >> a; touch ../both; echo n > n; rm -r ../web/deep ../out; mkdir ../out; echo x > ../out/x';
  expect(
    await a.sh(`cd api; ${isolated(`${writes}; git commit -qam x; ${isolated('cat n').replaceAll("'", '"')}; pwd`)}`),
  ).toEqual({
    code: 0,
    stdout: `n\n${tree.path('api')}\n`,
    stderr: [
      "writefence: threw away the command's changes to api/a, api/n, web/deep\n",
      'writefence: threw away what the command has done with git\n',
    ].join(''),
  });
  expect((await tree.ledger()).filter(({ op }) => op !== 'read')).toEqual(before[1].filter(({ op }) => op !== 'read'));
  expect([await output(tree, LISTING), await output(tree, 'git log --format=%s')]).toEqual([before[0], 'start\n']);
});

test("so are those to a linked worktree's repository, and to cargo's folder", async () => {
  const tree = await scratchTree(FILES, { git: true });
  await output(tree, 'git worktree add -q ../linked');
  tree.root = join(tree.base, 'linked');
  await tree.mount();
  const script = isolated('echo x > both; git commit -qam x; git tag t; touch $CARGO_TARGET_DIR/x');
  expect(await output(tree, `CARGO_TARGET_DIR=~/target ${script}; git log --all --format=%s; ls ~/target`)).toBe(
    'start\n',
  );
});

test('input, terminal, environment, signals and exit status pass through', async () => {
  const { a } = await team();
  expect(await output(a, `echo in | V=c writefence isolate -- node -p 'fs.readFileSync(0) + process.env.V'`)).toBe(
    'in\nc\n',
  );
  expect(await output(a, `script -qec "writefence isolate -- test -t 0 -a -t 1" /dev/null`)).toBe('');
  const statuses = ['sh -c "exit 7"', 'sh -c "kill -TERM \\$\\$"', 'no-such-program'].map(
    (command) => `writefence isolate -- ${command}; echo $?`,
  );
  expect((await a.sh(statuses.join('; '))).stdout).toBe('7\n143\n127\n');
  const trapping = isolated('trap "exit 9" TERM; touch ~/began; sleep 60 & wait');
  expect(await output(a, `${trapping} & ${awaiting('began')}; kill $!; wait $!; echo $?`)).toBe('9\n');
});

test.each(['ends', 'is killed'])('when it %s, nothing is left', async (how) => {
  const { tree, a } = await team();
  const script = `mkdir -p d/e; chmod 0 d; setsid sleep 600 & echo $$ $! > ~/new; mv ~/new ~/pids; ${awaiting('go')}`;
  const ending = how === 'ends' ? 'touch ~/go' : 'kill -9 $!';
  await a.sh(`${isolated(script)} > /dev/null 2>&1 & ${awaiting('pids')}; ${ending}; wait`);
  const pids = readFileSync(join(tree.env.HOME, 'pids'), 'utf8').trim().split(' ');
  await eventually(() => readdirSync(tree.env.TMPDIR).length === 0);
  expect(pids.filter((pid) => existsSync(`/proc/${pid}/cwd`))).toEqual([]);
  await eventually(() => !existsSync(tree.path('.writefence/still-1')));
});

test('it needs no root, keeps none, and names what forbids it', async () => {
  const { nobody } = await sharedMachine();
  const git = 'git -c user.name=n -c user.email=n@example.com';
  succeeded(await nobody(`mkdir ~/t; cd ~/t; mkdir d; echo 1 > d/f; git init -q; git add .; ${git} commit -qm s`));
  succeeded(await nobody(`cd ~/t; writefence run --name b -- sh -c 'echo b > d/f'`));
  const asA = (prefix, script) => nobody(`cd ~/t; writefence run --name a -- ${prefix} ${isolated(script)}`);
  const script = 'cat d/f; echo x >> d/f; rm -r d; mkdir d; ls d; id -u; grep CapEff /proc/self/status';
  expect(succeeded(await asA('', script)).stdout).toBe('1\n65534\nCapEff:\t0000000000000000\n');
  const sandbox =
    'bwrap --unshare-all --ro-bind / / --dev /dev --proc /proc --tmpfs /run --setenv TMPDIR /run --bind ~/t ~/t';
  expect(succeeded(await asA(sandbox, 'cat d/f')).stdout).toBe('1\n');
  expect(await asA(`${sandbox} --unshare-user --disable-userns`, 'true')).toMatchObject({
    code: 125,
    stderr: expect.stringMatching(/cannot isolate: unshare.*\n.*sandbox/),
  });
});

test('it says why a tree will not do', async () => {
  const tree = await scratchTree();
  expect(await tree.sh(isolated('true'))).toMatchObject({ code: 125, stderr: expect.stringContaining('not mounted') });
  await tree.mount();
  expect(await tree.sh(isolated('true'))).toMatchObject({ code: 125, stderr: expect.stringContaining('no git') });
});

test.each([[['--commit']], [[]]])('waves --verify %s judges each task by its own work', async (options) => {
  const jobs = [
    { id: 'base', writes: ['base'], run: 'echo x > base' },
    { id: 'good', writes: ['good'], depends_on: ['base'], run: `echo x > good; ${awaiting('broken')}` },
    { id: 'bad', writes: ['bad'], depends_on: ['base'], run: 'echo x > bad; touch ~/broken' },
    { id: 'last', writes: ['last'], depends_on: ['good'], run: 'true' },
  ];
  const tree = await mountedTree({ 'plan.json': JSON.stringify({ jobs }) }, { git: true });
  const verify = ['--keep-going', '--verify', 'test -e base -a ! -e bad'];
  const { tasks } = await tree.json('waves', 'plan.json', ...verify, ...options);
  expect(Object.fromEntries(tasks.map(({ id, status, detail }) => [id, detail ?? status]))).toEqual({
    base: 'ok',
    good: 'ok',
    bad: 'verify: exit 1',
    last: 'no-changes',
  });
  expect(await output(tree, 'git ls-files')).toBe(options.length > 0 ? 'base\ngood\nplan.json\n' : 'plan.json\n');
});

test('inside it, what needs the daemon fails at once, and says why', async () => {
  const { a } = await team();
  const { code, stdout, stderr } = await a.sh(isolated('writefence isolate --session b -- echo ran'));
  expect([code, stdout]).toEqual([125, '']);
  expect(stderr).toContain('isolated already');
  for (const command of ['mount', 'run -- true', 'why'])
    expect(await a.sh(isolated(`writefence ${command}`))).toMatchObject({
      stderr: expect.stringContaining('is isolated'),
    });
  expect((await a.sh(isolated('writefence status'))).stdout).toContain('is isolated');
});
