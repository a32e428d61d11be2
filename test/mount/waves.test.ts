import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { jobs } from '../support/plans.js';
import { CLI, eventually, scratchTree, succeeded } from '../support/tree.js';

/** Runs `waves`, and gives its exit code, its verdict, and each task's result and status by id. */
async function waves(tree, ...args) {
  return outcomeOf(await tree.cli('waves', ...args, '--json'));
}

function outcomeOf({ code, stdout, stderr }) {
  if (stdout === '') throw new Error(`exit ${code}: ${stderr}`);
  const { verdict, tasks } = JSON.parse(stdout);
  const byId = (pick) => Object.fromEntries(tasks.map((task) => [task.id, pick(task)]));
  return { code, verdict, stderr, tasks: byId((task) => task), statuses: byId((task) => task.status) };
}

// Tasks signal each other and the test through files in HOME, which is outside the tree.
const signal = (name) => `echo x >> "$HOME/${name}"`;
const awaitSignal = (name) => `until [ -e "$HOME/${name}" ]; do sleep 0.02; done`;
const home = (tree, name) => join(tree.env.HOME, name);
const isRunning = (pid) => existsSync(`/proc/${pid}/cwd`);

/** base, then left, middle and right, then join. `runs` replaces commands. */
function diamond(runs = {}) {
  const arm = (id) => ({ id, depends_on: ['base'], writes: [`${id}.txt`], run: `cat base.txt > ${id}.txt` });
  const list = [
    { id: 'base', writes: ['base.txt'], run: `${signal('base')}; echo base > base.txt` },
    ...['left', 'middle', 'right'].map(arm),
    { id: 'join', depends_on: ['left', 'middle', 'right'], writes: ['out/'] },
  ];
  const join = 'mkdir out && echo "$WRITEFENCE_CHANGED_FILES" > out/inputs.txt';
  return jobs(...list.map((job) => ({ ...job, run: runs[job.id] ?? job.run ?? join })));
}

test('a diamond runs end to end, its arms at once, with one commit per task', async () => {
  const together = (own, other) => `${signal(own)}; ${awaitSignal(other)}; cat base.txt > ${own}.txt`;
  const plan = diamond({ left: together('left', 'right'), right: together('right', 'left') });
  const tree = await scratchTree({ 'plan.json': plan }, { git: true });
  tree.write({ 'mine.txt': 'not part of the plan' });

  const run = await waves(tree, 'plan.json', '--commit', '--timeout', '40');
  expect(run).toMatchObject({ code: 0, verdict: 'OK', tasks: { left: { changed: ['left.txt'], untouched: [] } } });
  expect(tree.read('right.txt')).toBe('base\n');
  expect(tree.read('out/inputs.txt')).toBe('left.txt\nmiddle.txt\nright.txt\n');
  expect((await tree.sh('git rev-list --count HEAD; git status --porcelain')).stdout).toBe('6\n?? mine.txt\n');
  for (const { id, commits, changed } of Object.values(run.tasks)) {
    expect(commits).toHaveLength(1);
    expect((await tree.sh(`git show --name-only --format=%s ${commits}`)).stdout).toBe(`Task ${id}\n\n${changed}\n`);
  }
  expect(await tree.json('audit', '--plan', 'plan.json')).toMatchObject({
    verdict: 'NO_OVERLAP',
    plan: { verdict: 'AS_DECLARED', tasks: Array(5).fill({ seen: true, untouched: [], unorderedReads: [] }) },
  });
});

test('a task starts when what it follows has finished, not when its wave has', async () => {
  const tree = await scratchTree({
    'plan.json': jobs(
      { id: 'slow', run: awaitSignal('second') },
      { id: 'first', writes: ['f'], run: 'echo 1 > f' },
      { id: 'second', reads: ['f'], run: `test "$WRITEFENCE_CHANGED_FILES" = f && ${signal('second')}` },
    ),
  });
  expect((await waves(tree, 'plan.json', '--timeout', '40')).verdict).toBe('OK');
});

test('a diamond with a failing task resumes, and commits the work of both attempts', async () => {
  const flaky = 'if [ -e "$HOME/fixed" ]; then echo second try; else echo half > left.txt; echo broke; exit 7; fi';
  const tree = await scratchTree({ 'plan.json': diamond({ left: flaky }) }, { git: true });

  const failed = await waves(tree, 'plan.json', '--commit', '--max-parallel', '1');
  expect(failed).toMatchObject({ code: 1, tasks: { left: { exitCode: 7, changed: ['left.txt'], commits: [] } } });
  expect(failed.statuses).toEqual({ base: 'ok', left: 'failed', middle: 'skipped', right: 'skipped', join: 'skipped' });

  await tree.sh(signal('fixed'));
  const resumed = await waves(tree, 'plan.json', '--commit', '--resume');
  expect(resumed).toMatchObject({ code: 0, tasks: { base: { earlier: true, changed: ['base.txt'] } } });
  expect(readFileSync(home(tree, 'base'), 'utf8')).toBe('x\n');
  expect(readFileSync(resumed.tasks.left.log, 'utf8')).toMatch(/broke.*second try/s);
  expect(tree.read('out/inputs.txt')).toBe('left.txt\nmiddle.txt\nright.txt\n');
  expect((await tree.sh('git rev-list --count HEAD; git status --porcelain')).stdout).toBe('6\n');
});

test('--rollback undoes the failed task alone, and --keep-going runs what need not follow it', async () => {
  const plan = diamond({ left: 'echo half >> left.txt; test -e "$HOME/fixed"' });
  const tree = await scratchTree({ 'plan.json': plan, 'left.txt': 'old\n' });

  const run = await waves(tree, 'plan.json', '--rollback', '--keep-going', '--max-parallel', '1');
  expect(run.statuses).toEqual({ base: 'ok', left: 'failed', middle: 'ok', right: 'ok', join: 'skipped' });
  expect(run).toMatchObject({ code: 1, tasks: { left: { rolledBack: true }, join: { detail: 'it follows left' } } });
  expect([tree.read('left.txt'), tree.read('right.txt')]).toEqual(['old\n', 'base\n']);

  await waves(tree, 'plan.json', '--resume');
  expect(tree.read('left.txt')).toBe('old\nhalf\n');
  await tree.sh(signal('fixed'));
  expect((await waves(tree, 'plan.json', '--resume', '--rollback')).verdict).toBe('OK');
  expect(tree.read('left.txt')).toBe('old\nhalf\n');
});

test('the summary is what the ledger saw, whatever the tasks say', async () => {
  const tree = await scratchTree({
    'old.txt': 'old',
    'plan.json': jobs(
      { id: 'strays', writes: ['a.txt', 'b.txt'], run: 'echo 1 > a.txt; echo 2 > secret.txt; true' },
      { id: 'idle', writes: ['c.txt'], run: 'echo x > c.txt; rm c.txt; echo wrote c.txt' },
      {
        id: 'moves',
        writes: ['old.txt', 'new.txt'],
        run: 'mv old.txt new.txt; mkdir __pycache__; echo > __pycache__/m',
      },
      { id: 'builds', writes: ['node_modules/made'], run: 'mkdir node_modules; echo > node_modules/made' },
    ),
  });
  expect(await waves(tree, 'plan.json')).toMatchObject({
    code: 2,
    verdict: 'ATTENTION',
    tasks: {
      strays: { status: 'refused', changed: ['a.txt'], refused: [{ path: 'secret.txt' }], untouched: ['b.txt'] },
      idle: { status: 'no-changes', changed: [], untouched: ['c.txt'] },
      moves: { status: 'ok', changed: ['new.txt', 'old.txt'] },
      builds: { status: 'ok', changed: ['node_modules/made'] },
    },
  });
  expect(existsSync(tree.path('secret.txt'))).toBe(false);
  const { stdout } = await tree.cli('waves', 'plan.json', '--resume');
  expect(stdout).toMatch(/strays: finished, but a write was refused.*refused: secret.txt.*never touched: b.txt/s);
  const audited = await tree.cli('audit', '--plan', 'plan.json');
  expect(audited).toMatchObject({ code: 2, stdout: expect.stringMatching(/refused: secret.txt.*NOT_AS_DECLARED/s) });
});

test('ids and texts reach --exec as they are, and a GSD plan may write its summary', async () => {
  const ids = ['$(touch pwned) "é"; -x', 'guest-1', '--help', 'long'.repeat(40)];
  const sections = ids.map((id, index) => `## Task: ${id}\n- files: [${index}.txt]\n\`touch pwned\` ${index}`);
  const tree = await scratchTree({
    'task.md': sections.join('\n'),
    'p/01-01-PLAN.md': '---\nfiles_modified: a\n---\n',
  });
  const record = 'printf "%s|" "$WRITEFENCE_TASK_ID" "$WRITEFENCE_TASK_FILE" "$WRITEFENCE_TASK_TEXT"';

  expect((await tree.cli('waves', 'task.md')).code).toBe(3);
  expect((await waves(tree, 'task.md', '--exec', `${record} > "\${WRITEFENCE_TASK_TEXT##* }.txt"`)).code).toBe(0);
  for (const [index, id] of ids.entries()) {
    expect(tree.read(`${index}.txt`)).toBe(`${id}|${tree.path('task.md')}|${sections[index]}|`);
  }

  expect((await waves(tree, 'p', '--exec', 'echo > a && echo > p/01-01-SUMMARY.md')).statuses).toEqual({
    '01-01': 'ok',
  });
  expect(await tree.json('plan', 'p')).toMatchObject({ waves: [], done: ['01-01'] });
});

const LINGER = `setsid sleep 300 & echo $! > "$HOME/next"; mv "$HOME/next" "$HOME/pid"; wait`;
const lingering = (tree) => readFileSync(home(tree, 'pid'), 'utf8').trim();

test('--timeout ends a task with all that it started', async () => {
  const tree = await scratchTree({ 'plan.json': jobs({ id: 'hangs', run: LINGER }) });
  // On a busy machine the time can run out before the task has started anything.
  for (let seconds = 1; !existsSync(home(tree, 'pid')); seconds *= 2) {
    const run = await waves(tree, 'plan.json', '--timeout', `${seconds}`);
    expect(run).toMatchObject({ code: 1, statuses: { hangs: 'timed-out' } });
  }
  expect(isRunning(lingering(tree))).toBe(false);
});

test('Ctrl-C stops the tasks, a second one kills them, and the run resumes', async () => {
  const stubborn = `[ -e "$HOME/pid" ] && exit; trap '${signal('asked')}' TERM; ${LINGER}; while :; do sleep 1; done`;
  const plan = jobs({ id: 'long', run: stubborn }, { id: 'after', depends_on: ['long'], run: 'true' });
  const tree = await scratchTree({ 'plan.json': plan });
  const child = spawn(process.execPath, [CLI, '-C', tree.root, 'waves', 'plan.json', '--json'], { env: tree.env });
  const ended = Promise.all([once(child, 'close'), text(child.stdout), text(child.stderr)]);
  await eventually(() => existsSync(home(tree, 'pid')));
  expect(await tree.cli('waves', 'plan.json')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('is running'),
  });

  child.kill('SIGINT');
  await eventually(() => existsSync(home(tree, 'asked')));
  child.kill('SIGINT');
  const [[code], stdout, stderr] = await ended;
  expect(outcomeOf({ code, stdout, stderr })).toMatchObject({
    code: 130,
    statuses: { long: 'interrupted', after: 'skipped' },
  });
  expect(isRunning(lingering(tree))).toBe(false);
  expect((await waves(tree, 'plan.json', '--resume')).statuses).toEqual({ long: 'ok', after: 'ok' });
});

test("the roles example hands the reviewer the executor's files, and a reviewer cannot write", async () => {
  const tree = await scratchTree();
  cpSync(new URL('../../docs/examples/roles', import.meta.url), tree.root, { recursive: true });
  const run = await waves(tree, 'plan.json');
  expect(run).toMatchObject({
    code: 0,
    tasks: { scout: { changed: [] }, executor: { changed: ['src/greeting.txt'] } },
  });
  expect(readFileSync(run.tasks.reviewer.log, 'utf8')).toBe('src/greeting.txt:Hello, world.\n');

  tree.write({ 'meddle.json': jobs({ id: 'reviewer', role: 'reviewer', run: 'echo x > src/greeting.txt; true' }) });
  const onTerminal = await tree.sh('script -qec "writefence waves meddle.json" /dev/null');
  expect(onTerminal).toMatchObject({
    code: 2,
    stdout: expect.stringMatching(/\[0\/1\] reviewer.*a write was refused/s),
  });
  expect(succeeded(await tree.sh('cat src/greeting.txt')).stdout).toBe('Hello, world.\n');
});

test.each([
  ['append to', (id, file) => `echo ${id} >> ${file}`],
  ['rewrite one line of', (id, file) => `flock "$HOME/turn" sed -i 's/$/ ${id}/' ${file}`],
])('tasks that %s shared files run at once, and all of it is committed', async (_, change) => {
  const [ids, shared] = [
    ['a', 'b', 'c'],
    ['CHANGES.md', 'web/yarn.lock'],
  ];
  const task = (id) => ({
    id,
    writes: [`${id}.txt`, ...shared],
    run: [`echo x > ${id}.txt`, ...shared.map((file) => change(id, file)), signal(id), ...ids.map(awaitSignal)].join(
      '; ',
    ),
  });
  const files = {
    '.writefence.json': '{"shared": ["CHANGES.md"]}',
    'CHANGES.md': 'old\n',
    'web/yarn.lock': 'old\n',
  };
  const tree = await scratchTree({ ...files, 'plan.json': jobs(...ids.map(task)) }, { git: true });
  const { statuses, tasks } = await waves(tree, 'plan.json', '--commit', '--timeout', '20');
  expect(Object.values(tasks).flatMap(({ refused }) => refused)).toEqual([]);
  expect(statuses).toEqual({ a: 'ok', b: 'ok', c: 'ok' });
  expect((await tree.sh('git status --porcelain')).stdout).toBe('');
  for (const file of shared) {
    expect((await tree.sh(`git show HEAD:${file}`)).stdout.trim().split(/\s/).sort()).toEqual([...ids, 'old']);
  }
  expect(await tree.json('audit', '--plan', 'plan.json')).toMatchObject({
    verdict: 'NO_OVERLAP',
    plan: { verdict: 'AS_DECLARED' },
  });
});
