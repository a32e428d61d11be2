import { existsSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { FILES_OF_HEAD, output, PAUSE, paused, resume } from '../support/gits.js';
import { eventually, mountedTree, scratchTree, succeeded } from '../support/tree.js';

const TEN = `${Array.from({ length: 10 }, (_, n) => n + 1).join('\n')}\n`;
const FILES = { 'api/a': TEN, 'web/w': TEN };

/** The commands that fail. */
async function failing(who, commands) {
  const failed = [];
  for (const command of commands) if ((await who.sh(command)).code !== 0) failed.push(command);
  return failed;
}

describe('outside its write set, a session', () => {
  const IGNORED = { ...FILES, '.gitignore': '*.log\n.env*\nnotes/\n/gen/out/\napp\nresult\n', 'kept.log': '' };

  test('may make ignored files, and change those that sessions have made, also after an unmount', async () => {
    const tree = await mountedTree(IGNORED, { git: true });
    const making = [
      'echo a > debug.log',
      'mkdir -p logs/old gen/out',
      'echo a > logs/old/a.log',
      'echo a > gen/out/x',
      'ln -s api result',
    ];
    const a = await tree.agent('a', '--write', 'api');
    expect(await failing(a, making)).toEqual([]);
    await a.end();
    succeeded(await tree.cli('unmount'));
    const b = await tree.agent('b', '--write', 'web');
    const changing = [
      'echo b >> debug.log',
      'sed -i s/a/b/ web/w && mv debug.log other.log',
      'ln -sfn web result',
      'mv gen/out/x gen/out/y',
      'rm -r gen/out other.log',
    ];
    expect(await failing(b, changing)).toEqual([]);
    expect((await tree.json('history', 'other.log')).length).toBeGreaterThan(1);
    expect((await tree.json('status')).sessions).toMatchObject([{ unfinished: [] }]);
  });

  test("is kept from the person's ignored files, secrets, tracked files and others' paths", async () => {
    const tree = await scratchTree(IGNORED, { git: true });
    await output(
      tree,
      'git add -f kept.log; git commit -qm log; mkdir notes; echo idea > notes/todo; cp /bin/true app',
    );
    const [a, reader] = [await tree.agent('a', '--write', 'api', '!api/no.log'), await tree.agent('r', '--read-only')];
    await Promise.all([tree.agent('b', '--write', 'web'), output(tree, 'echo mine > person.log')]);
    await output(a, 'echo a > was.log; rm was.log');
    await output(tree, 'echo mine > was.log');
    const fenced = [
      'notes/todo',
      'person.log',
      'was.log',
      'kept.log',
      '.env',
      '.envrc',
      'web/w.log',
      'api/no.log',
      'plain',
    ];
    const commands = [
      ...fenced.map((path) => `echo x >> ${path}`),
      'rm person.log',
      'mv notes/todo notes/x',
      'cp api/a api/b; mv api/b person.log',
    ];
    expect(await failing(a, commands)).toEqual(commands);
    expect(await failing(reader, ['echo > new.log', 'echo > next-env.d.ts'])).toHaveLength(2);
    expect(await failing(a, ['echo x > notes/new', 'rm app'])).toEqual([]);
  });

  test("may change a tool's own files unless they are tracked, and the lock files, backups and locks of its own", async () => {
    const tree = await scratchTree(
      { ...FILES, 'old/next-env.d.ts': '', 'rust/Cargo.lock': '', top: TEN, 'top.new': '' },
      { git: true },
    );
    tree.write({ '.husky/_/husky.sh': '' });
    const [a] = [await tree.agent('a', '--write', 'api', 'top'), await tree.agent('b', '--write', 'web')];
    const settings = '.claude/settings.local.json';
    const allowed = [
      'rm .husky/_/husky.sh; echo > .husky/_/h',
      'echo > web/next-env.d.ts',
      `mkdir .claude; echo {} > ${settings}.tmp.1.ab; mv ${settings}.tmp.1.ab ${settings}`,
      'echo 1 >> rust/Cargo.lock; echo 1 > web/yarn.lock',
      'sed -i.bak s/1/x/ top; mkdir top.lock; rmdir top.lock',
    ];
    const refused = ['echo > old/next-env.d.ts', 'echo > .husky/pre-commit', 'echo > top.new', 'echo > web/w.bak'];
    expect(await failing(a, [...allowed.map((command) => `set -e; ${command}`), ...refused])).toEqual(refused);
    expect(await output(a, `git add -A; git commit -qm all; ${FILES_OF_HEAD}`)).toBe(
      'rust/Cargo.lock\ntop\nweb/yarn.lock\n',
    );
  });
});

test("`sed -i.bak` leaves another's lines that one's", async () => {
  const tree = await mountedTree(FILES, { git: true });
  const [a, b] = [await tree.agent('a', '--write', 'api/a'), await tree.agent('b', '--write', 'api/a')];
  await output(b, 'sed -i s/^9$/B/ api/a');
  await output(a, 'sed -i.bak s/^2$/A/ api/a; rm api/a.bak');
  expect(await output(a, 'git commit -qam a; git show HEAD:api/a | grep "[AB]"; grep "[AB]" api/a')).toBe('A\nA\nB\n');
});

test("pnpm's probe finds that it cannot link, unless its store is in the tree already", async () => {
  const tree = await mountedTree(FILES);
  const reader = await tree.agent('r', '--read-only');
  const probe = 'p=_tmp_12_0123456789abcdef; touch $p && mkdir ${p}0 && ln $p ${p}0/${p}1; rm -r $p ${p}0; ls';
  expect(await reader.sh(probe)).toMatchObject({
    stdout: 'api\nweb\n',
    stderr: expect.stringMatching(/^ln: .*not permitted\n$/),
  });
  expect((await tree.ledger()).filter(({ outcome }) => outcome !== 'ok')).toEqual([]);
  expect(await reader.sh(`mkdir .pnpm-store; ${probe}`)).toMatchObject({ stderr: '' });
  expect((await reader.sh('echo data > _tmp_12_0123456789abcdef')).code).toBe(1);
});

describe('installs', () => {
  const PACKAGE = { 'package.json': '{\n  "name": "app",\n  "version": "1.0.0"\n}\n', '.gitignore': 'node_modules\n' };
  const NPM = 'npm --offline --no-audit --no-fund --no-update-notifier';

  async function project(files = {}) {
    const tree = await scratchTree({ ...PACKAGE, ...files }, { git: true });
    const pack = `mkdir -p ~/$p/package; echo '{"name":"'$p'","version":"1.0.0"}' > ~/$p/package/package.json; tar czf ~/$p.tgz -C ~/$p package`;
    await output(tree, `for p in p0 p1 p2; do ${pack}; done; ${NPM} install ~/p2.tgz; git add -A; git commit -qm lock`);
    await tree.mount();
    return {
      tree,
      sessions: [await tree.agent('a', '--write', 'package.json'), await tree.agent('b', '--write', 'package.json')],
    };
  }

  test('at the same moment all land', async () => {
    const { tree, sessions } = await project();
    await Promise.all(sessions.map((session, n) => output(session, `${NPM} install ~/p${n}.tgz`)));
    expect(Object.keys(JSON.parse(tree.read('package.json')).dependencies)).toEqual(['p0', 'p1', 'p2']);
    await output(tree, `${NPM} ci && ls node_modules/p{0,1,2}`);
  });

  test("wait for each other in one package root, and not in another, nor for their own scripts' installs", async () => {
    const scripts = { postinstall: `test -z "$SLOW" || { SLOW= ${NPM} install --ignore-scripts; ${PAUSE}; }` };
    const { tree, sessions } = await project({
      'package.json': JSON.stringify({ name: 'app', scripts }),
      'other/package.json': '{}',
      'other/package-lock.json': '{}',
    });
    const first = output(sessions[0], `SLOW=1 ${NPM} install`);
    await paused(tree);
    await output(sessions[1], `cd other; ${NPM} install; cd ..; ${NPM} ls`);
    const second = output(sessions[1], `${NPM} install ~/p1.tgz`);
    const waiter = await eventually(async () => (await tree.json('status')).waiters[0]);
    expect([waiter, existsSync(tree.path('node_modules/p1'))]).toMatchObject([{ session: 'b', holder: 'a' }, false]);
    resume(tree);
    await Promise.all([first, second]);
  });

  test.each([`${NPM} ci`, 'rm -r node_modules', 'mv node_modules .cache'])(
    'name who has run `%s` to the others',
    async (command) => {
      const { sessions } = await project();
      await output(sessions[0], 'mkdir node_modules/x; rmdir node_modules/x');
      expect(await output(sessions[1], 'writefence why')).toContain('No refusals');
      await output(sessions[0], command);
      expect(await output(sessions[1], 'writefence why')).toContain('node_modules: a has emptied this folder');
    },
  );
});

test('`revoke` takes back a grant exactly', async () => {
  const tree = await mountedTree(FILES);
  const sessions = {
    api: ['--write', 'api/**', '!api/gen'],
    all: ['--write', '!web'],
    reader: ['--read-only'],
    plain: [],
  };
  for (const [name, options] of Object.entries(sessions)) await tree.agent(name, ...options);
  const rights = async () =>
    (await tree.json('status')).sessions.map(({ write, readOnly, claims }) => ({ write, readOnly, claims }));
  const before = await rights();
  const patterns = ['**/*.txt', 'api/gen', 'api/**'];
  for (const name of Object.keys(sessions))
    for (const pattern of patterns) succeeded(await tree.cli('grant', name, pattern));
  await tree.killDaemon();
  await tree.mount();
  for (const name of Object.keys(sessions)) succeeded(await tree.cli('revoke', name, ...patterns));
  expect(await rights()).toEqual(before);
});

test("a file that equals HEAD again is nobody's unfinished work", async () => {
  const tree = await mountedTree({ ...FILES, gone: 'g\n', mode: '' }, { git: true });
  const [a, b] = [await tree.agent('a'), await tree.agent('b')];
  await output(a, 'sed -i s/^2$/A/ api/a web/w; rm gone; chmod +x mode');
  const unfinished = async () => (await tree.json('status')).sessions.flatMap((session) => session.unfinished);
  expect(await unfinished()).toEqual(['api/a', 'gone', 'mode', 'web/w']);
  await output(a, 'sed -i s/^A$/2/ api/a; echo g > gone; chmod -x mode');
  await output(b, 'sed -i s/^A$/2/ web/w');
  expect((await tree.json('who', 'web/w')).unfinished).toEqual([]);
  expect(await unfinished()).toEqual([]);
});

test.each(['free', 'shared', 'scratch'])('exclusions alone in "%s" open nothing else', async (key) => {
  const config = JSON.stringify({ [key]: ['!yarn.lock'] });
  const tree = await mountedTree({ ...FILES, 'yarn.lock': '', '.writefence.json': config }, { git: true });
  const a = await tree.agent('a', '--write', 'api/a');
  const [fenced, lock] = [['echo a >> web/w', 'echo a > api/new'], 'echo a >> yarn.lock'];
  expect(await failing(a, [...fenced, lock])).toEqual(key === 'shared' ? [...fenced, lock] : fenced);
});

test('a hook manager may install its hooks, and a shell may not', async () => {
  const tree = await mountedTree({ ...FILES, '.pre-commit-config.yaml': 'repos: []\n' }, { git: true });
  const a = await tree.agent('a', '--write', 'api');
  const byHand = 'echo exit > .git/hooks/pre-commit';
  const commands = ['pre-commit install', 'python3 -m pre_commit install', byHand, 'git commit --allow-empty -m a'];
  expect(await failing(a, commands)).toEqual([byHand]);
});

test("a .gitignore that ignores itself, and that two have written, is in nobody's way", async () => {
  const tree = await mountedTree(FILES, { git: true });
  for (const folder of ['api', 'web']) {
    const session = await tree.agent(folder, '--write', folder);
    await output(
      session,
      `mkdir -p .husky/_; printf '*' > .husky/_/.gitignore; echo h > .husky/_/h; echo x > ${folder}/x`,
    );
    expect(await output(session, 'git add -A 2>&1; git commit -qm x; git show --format= --name-only')).toBe(
      `${folder}/x\n`,
    );
  }
  expect((await tree.ledger()).filter(({ outcome }) => outcome === 'refused')).toEqual([]);
});

test.each(['.tmph4ZUrV', '.pnpm-lock.yaml.23907.0.tmp'])(
  'a lock file may be saved through %s, and no fenced file',
  async (name) => {
    const tree = await mountedTree({ ...FILES, 'pnpm-lock.yaml': '', 'package.json': '{}' }, { git: true });
    const a = await tree.agent('a', '--write', 'api');
    const saves = ['pnpm-lock.yaml', 'package.json'].map((file) => `echo a > ${name} && mv ${name} ${file}`);
    expect(await failing(a, saves)).toEqual(saves.slice(1));
  },
);
