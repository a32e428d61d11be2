import { existsSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { EDITING_STYLES, WHOLE_FILE_STYLES } from '../support/save-styles.js';
import { snapshot } from '../support/snapshot.js';
import { eventually, mountedTree, scratchTree, succeeded } from '../support/tree.js';

const FILES = { 'mine/a.txt': 'a\n', 'theirs/b.txt': 'b\n', 'theirs/sub/c.txt': 'c\n' };
const py = (code) => `python3 -c "import os, ctypes; ${code}"`;

const MUTATIONS = {
  append: 'echo x >> theirs/b.txt',
  overwrite: 'echo x > theirs/b.txt',
  'open to read and write': py("os.open('theirs/b.txt', os.O_RDWR)"),
  'O_TRUNC on a read-only open': py("os.open('theirs/b.txt', os.O_RDONLY | os.O_TRUNC)"),
  create: 'touch theirs/new',
  truncate: py("os.truncate('theirs/b.txt', 0)"),
  unlink: 'rm theirs/b.txt',
  mkdir: 'mkdir theirs/new',
  rmdir: 'rmdir theirs/empty',
  'rename out': 'mv theirs/b.txt mine/b.txt',
  'rename in': 'mv mine/a.txt theirs/a.txt',
  'rename over': 'mv mine/a.txt theirs/b.txt',
  'rename a folder': 'mv theirs/sub mine/sub',
  'link out': 'ln theirs/b.txt mine/b.txt',
  'link in': 'ln mine/a.txt theirs/a.txt',
  'write through a hard link from before': 'echo x >> mine/linked',
  'write through a symbolic link': 'echo x >> mine/pointer',
  'write through /proc': 'exec 3< theirs/b.txt; echo x >> /proc/self/fd/3',
  symlink: 'ln -s b.txt theirs/link',
  fifo: 'mkfifo theirs/fifo',
  chmod: 'chmod 600 theirs/b.txt',
  chown: py("os.chown('theirs/b.txt', os.getuid(), os.getgid())"),
  times: 'touch -h -d 2001-01-01 theirs/b.txt',
  setxattr: 'setfattr -n user.note -v x theirs/b.txt',
  removexattr: 'setfattr -x user.old theirs/b.txt',
  'another file’s scratch name': 'touch theirs/b.txt~',
  config: 'echo {} > .writefence.json',
};

const ESCAPES = {
  directly: (script) => `bash ${script}`,
  setsid: (script) => `setsid -w bash ${script}`,
  'a double fork': (script) => `( ( sleep 0.05; exec bash ${script} ) & ) | cat`,
  'env -i': (script) => `env -i PATH="$PATH" bash ${script}`,
  'PID and user namespaces': (script) => `unshare --user --map-root-user --pid --fork --mount-proc bash ${script}`,
  'a lowered limit': (script) => `ulimit -x 100; bash ${script}`,
  'a wider run inside': (script) => `writefence run --write '**' -- bash ${script} 2>/dev/null`,
};

async function treeWithEverything() {
  const tree = await scratchTree(FILES);
  const extras = 'mkdir theirs/empty; ln theirs/sub/c.txt mine/linked; ln -s ../theirs/b.txt mine/pointer';
  succeeded(await tree.sh(`${extras}; setfattr -n user.old -v 1 theirs/b.txt`));
  const script = join(tree.base, 'mutations.sh');
  const lines = Object.entries(MUTATIONS).map(
    ([name, command]) => `echo "${name}: $( (${command}) 2>&1 | grep -o 'Permission denied' | head -1)"`,
  );
  writeFileSync(script, lines.join('\n'));
  const allDenied = Object.keys(MUTATIONS)
    .map((name) => `${name}: Permission denied\n`)
    .join('');
  const before = await snapshot(tree);
  await tree.mount();
  return { tree, script, allDenied, before };
}

describe('outside the write set', () => {
  test('every mutation is refused by every route, and the tree stays as it was', async () => {
    const { tree, script, allDenied, before } = await treeWithEverything();
    const agent = await tree.agent('fenced', '--write', 'mine');
    for (const [route, escaping] of Object.entries(ESCAPES)) {
      expect((await agent.sh(escaping(script))).stdout, route).toBe(allDenied);
    }
    expect(await snapshot(tree)).toBe(before);
    const changes = (await tree.ledger('--session', 'fenced')).filter(({ op }) => op !== 'read');
    expect(new Set(changes.map(({ outcome }) => outcome))).toEqual(new Set(['refused']));
  });

  test('a process that outlives its session, or its run, stays bound', async () => {
    const { tree, script, allDenied, before } = await treeWithEverything();
    const later = (name) =>
      `until [ -e ${tree.base}/go ]; do sleep 0.02; done; bash ${script} > ${tree.base}/${name}.tmp; mv ${tree.base}/${name}{.tmp,}`;
    await tree.run(['--name', 'ended', '--write', 'mine'], `(${later('ended')}) >/dev/null 2>&1 &`);
    await tree.run(
      ['--name', 'orphan', '--write', 'mine'],
      `exec >/dev/null 2>&1; sleep 0.2; kill -9 $PPID; ${later('orphan')}`,
    );
    expect((await tree.json('status')).sessions.map(({ name }) => name)).toEqual(['orphan']);
    writeFileSync(join(tree.base, 'go'), '');
    for (const name of ['ended', 'orphan']) {
      await eventually(() => existsSync(join(tree.base, name)));
      expect(tree.read(`../${name}`)).toBe(allDenied);
    }
    expect(await snapshot(tree)).toBe(before);
    await eventually(async () => (await tree.json('status')).sessions.length === 0);
  });

  test('a renamed folder is judged by all that is below it', async () => {
    const tree = await mountedTree({ 'a/keep/x': '', 'a/y': '' });
    expect((await tree.run(['--write', 'a', 'b', '!a/keep/x'], 'mv a b')).stderr).toContain('it would change a/keep/x');
    succeeded(await tree.run(['--write', 'a', 'b'], 'mv a b'));
  });
});

test('every save style works when the write set names just that file', async () => {
  const tree = await mountedTree({ 'src/f.txt': 'one\n', 'src/other.txt': '' }, { git: true });
  const agent = await tree.agent('saver', '--write', 'src/f.txt');
  const source = join(tree.base, 'source');
  const scripts = [
    ...Object.entries(WHOLE_FILE_STYLES).map(([style, save]) => [style, () => save('src/f.txt', source)]),
    ...Object.entries(EDITING_STYLES).map(([style, edit]) => [style, (n) => edit('src/f.txt', `v${n - 1}`, `v${n}`)]),
  ] as any;
  for (const [n, [style, script]] of scripts.entries()) {
    writeFileSync(source, `a\nb\nv${n}\n`);
    expect(await agent.sh(script(n)), style).toMatchObject({ code: 0, stderr: '' });
    expect(tree.read('src/f.txt'), style).toBe(`a\nb\nv${n}\n`);
    expect(readdirSync(tree.path('src')), style).toEqual(['f.txt', 'other.txt']);
  }
  expect(await agent.end()).toEqual({ code: 0, stderr: '' });
  const changes = (await tree.ledger('--session', 'saver')).filter(
    ({ op }) => !['read', 'chmod', 'xattr'].includes(op),
  );
  expect(changes.map(({ op, path, outcome }) => `${op} ${path} ${outcome}`)).toEqual(
    scripts.map(() => 'write src/f.txt ok'),
  );
});

describe('allowances', () => {
  test('missing parents may be made, and a leftover scratch file is kept and named', async () => {
    const tree = await mountedTree({ 'f.txt': 'whole\n' });
    const script = 'mkdir -p deep/er && echo x > deep/er/new.txt; echo half > f.txt.tmp.1.ab; kill -9 $$';
    const result = await tree.run(['--write', 'f.txt', 'deep/er/new.txt'], script);
    expect(result.signal).toBe('SIGKILL');
    expect(result.stderr).toContain('f.txt.tmp.1.ab');
    expect(readdirSync(tree.root)).toEqual(expect.not.arrayContaining(['f.txt.tmp.1.ab']));
    expect([tree.read('f.txt'), tree.read('deep/er/new.txt')]).toEqual(['whole\n', 'x\n']);
    expect((await tree.cli('show', 'f.txt.tmp.1.ab', '1')).stdout).toBe('half\n');
  });

  test('archivers work on an archive that is named alone', async () => {
    const tree = await mountedTree({ a: 'one\n', b: 'two\n' });
    const script = 'set -e; for f in a b; do ar rcs lib.a $f; zip -q all.zip $f; done; ar t lib.a; zip -sf all.zip';
    const { stdout, stderr } = succeeded(await tree.run(['--write', 'lib.a', 'all.zip'], script));
    expect([stdout.match(/^ *[ab]$/gm).map((name) => name.trim()), stderr]).toEqual([['a', 'b', 'a', 'b'], '']);
    expect(readdirSync(tree.root).sort()).toEqual(['a', 'all.zip', 'b', 'lib.a']);
  });

  test('a file that was there before is no scratch file', async () => {
    const tree = await mountedTree({ f: '', 'f~': 'precious', sedAbc123: 'too' });
    const { stdout } = await tree.run(
      ['--write', 'f'],
      'for n in f~ sedAbc123; do echo x > $n || rm $n || echo refused; done',
    );
    expect(stdout).toBe('refused\nrefused\n');
  });

  test('free paths are anyone’s, unless tracked, not ignored, or secret', async () => {
    const files = { '.gitignore': 'dist/\n.env\n', 'node_modules/tracked.js': '', 'build/x': '', '.env': '' };
    const tree = await mountedTree(files, { git: true });
    const paths = ['node_modules/new.js', 'dist/out.js', 'node_modules/tracked.js', 'build/y', '.env', 'dist/.env'];
    const script = `mkdir dist; for p in ${paths.join(' ')}; do echo x > $p && echo $p; done`;
    expect((await tree.run(['--name', 'r', '--read-only'], script)).stdout).toBe('node_modules/new.js\ndist/out.js\n');
    expect(await tree.ledger('--path', 'dist/out.js')).toMatchObject([{ session: 'r', op: 'write', bytes: 2 }]);
  });

  test('cargo may make its ignored folder under a random name, and no other program may', async () => {
    const tree = await mountedTree({ '.gitignore': '/target\n' }, { git: true });
    const steps =
      "import os; os.mkdir('targetJz4oYs'); open('targetJz4oYs/CACHEDIR.TAG', 'w').write('x'); os.rename('targetJz4oYs', 'target')";
    succeeded(await tree.sh('ln -s "$(command -v python3)" ../bin/cargo'));
    expect((await tree.run(['--write', 'src'], `python3 -c "${steps}"`)).stderr).toContain('Permission denied');
    expect(await tree.run(['--write', 'src'], `cargo -c "${steps}"`)).toMatchObject({ code: 0, stderr: '' });
    expect(tree.read('target/CACHEDIR.TAG')).toBe('x');
  });

  test('sandboxes get their placeholders, without content', async () => {
    const tree = await mountedTree({}, { git: true });
    const make = (name) => py(`fd = os.open('${name}', os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o444)`);
    const names = ['.bashrc', '.claude/settings.json', '.git/config.lock'];
    const script = `mkdir .codex .claude && ${names.map(make).join(' && ')} && rm -f ${names.join(' ')} && rmdir .codex .claude`;
    expect(await tree.run(['--read-only'], script)).toMatchObject({ code: 0, stderr: '' });
    const filled = await tree.run(['--read-only'], `${make('.profile').slice(0, -1)}; os.write(fd, b'x')"`);
    expect(filled.stderr).toContain('Permission denied');
    expect(tree.read('.profile')).toBe('');
  });

  test('a database’s journals go with it', async () => {
    const tree = await mountedTree();
    const sql = "'pragma journal_mode=wal; create table t(x); insert into t values (1); select count(*) from t'";
    expect(await tree.run(['--write', 'a.db'], `sqlite3 a.db ${sql}`)).toMatchObject({
      stdout: 'wal\n1\n',
      stderr: '',
    });
  });
});

describe('ownership', () => {
  test('guests and undeclared sessions may write what is not owned, while the owner lives', async () => {
    const tree = await mountedTree(FILES);
    const owner = await tree.agent('owner', '--write', 'mine');
    const script = 'echo x >> mine/a.txt && echo owned; echo x >> theirs/b.txt && echo unowned';
    expect((await tree.sh(script)).stdout).toBe('unowned\n');
    expect((await tree.run([], script)).stdout).toBe('unowned\n');
    expect((await owner.sh(`writefence run -- bash -c '${script}'`)).stdout).toBe('owned\n');
    expect(tree.read('.writefence/why')).toContain('owned by the session owner');
    await owner.end();
    expect((await tree.sh(script)).stdout).toBe('owned\nunowned\n');
  });

  test('the config sets shared paths, roles and what guests may do, and is read again when it changes', async () => {
    const config = { shared: ['lock'], guests: 'read-only', roles: { docs: { write: ['theirs/**'] } } };
    const tree = await mountedTree({
      ...FILES,
      '.writefence.json': `\ufeff${JSON.stringify(config, null, 2).replaceAll('\n', '\r\n')}`,
    });
    succeeded(await tree.run(['--role', 'docs'], 'echo x >> lock && echo x >> theirs/b.txt && ! echo x >> mine/a.txt'));
    expect((await tree.run(['--read-only'], 'echo x >> lock')).code).toBe(1);
    expect((await tree.sh('echo x >> mine/a.txt')).code).toBe(1);
    expect((await tree.run(['--write', '**'], 'echo {} > .writefence.json')).code).toBe(1);
    succeeded(await tree.run(['--write', '.writefence.json'], 'cat .writefence.json; echo {} > .writefence.json'));
    succeeded(await tree.sh('echo x >> mine/a.txt'));
  });

  test('warn mode records what it would refuse, and refuses nothing', async () => {
    const tree = await mountedTree(FILES, { mount: ['--mode', 'warn'] });
    succeeded(await tree.run(['--name', 'w', '--write', 'mine'], 'echo x >> theirs/b.txt && rm theirs/sub/c.txt'));
    expect(tree.read('theirs/b.txt')).toBe('b\nx\n');
    expect(await tree.ledger('--session', 'w')).toMatchObject([
      { op: 'append', outcome: 'warned', reason: expect.stringContaining('outside the write set') },
      { op: 'unlink', outcome: 'warned' },
    ]);
  });

  test('patterns are relative to the working directory, and only wildcards are special', async () => {
    const tree = await mountedTree({ 'app/(auth)/[id]/page.tsx': '', 'app/(auth)/i/page.tsx': '' });
    const attempt = 'for d in [id] i; do echo x > "(auth)/$d/page.tsx" && echo "$d"; done';
    const { stdout } = await tree.sh(`cd app; writefence run --write '(auth)/[id]/*.tsx' -- bash -c '${attempt}'`);
    expect(stdout).toBe('[id]\n');
  });
});
