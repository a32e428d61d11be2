import { fileURLToPath } from 'node:url';
import { describe, expect, onTestFinished, test } from 'vitest';
import { execAsRoot } from '../support/root.js';
import { eventually, mountedTree, scratchTree, succeeded } from '../support/tree.js';

// What depends on the kernel's caches. `scripts/on-linux-6.1.sh` runs these on an old kernel too.

const DIFFERENTIAL = fileURLToPath(new URL('../support/posix/differential.py', import.meta.url));
const SEEDS = Number(process.env.WRITEFENCE_DIFFERENTIAL_SEEDS ?? 24);
const python = (code) => `python3 - <<'END'\nimport mmap, os, fcntl\n${code}\nEND`;

test.each(['work', 'node_modules'])(
  'mappings, truncation, appends, fallocate and copies in %s give what a plain disk gives',
  async (folder) => {
    const tree = await mountedTree();
    const run = await tree.run(['--write', 'work'], `python3 -B '${DIFFERENTIAL}' ../plain ${folder} 1 ${SEEDS}`);
    expect(run).toMatchObject({ code: 0, stderr: '' });
  },
  600_000,
);

test.each([
  [
    'a mapping shows a write through a write-only descriptor',
    `view = mmap.mmap(os.open('db', os.O_RDWR), 8192, prot=mmap.PROT_READ); view[0]
os.pwrite(os.open('db', os.O_WRONLY), b'new', 0)
assert view[:3] == b'new'`,
  ],
  [
    'a write is not undone by a mapping of the same page',
    `view = mmap.mmap(os.open('db', os.O_RDWR), 8192); view[0] = 1
os.pwrite(os.open('db', os.O_WRONLY), b'new', 1); view.flush()
assert open('db', 'rb').read(4) == b'\\1new'`,
  ],
  [
    'each first read after a rewrite gets the new bytes, and a mapping zeros behind them',
    `import ctypes
for n, size in enumerate([5000, 5000, 100, 4096, 131072, 131073, 1, 70000]):
    text = bytes([65 + n]) * size
    with open('db', 'wb') as f: f.write(text)
    os.stat('db')
    with open('db', 'rb') as f, mmap.mmap(f.fileno(), 0, access=mmap.ACCESS_COPY) as view:
        assert f.read() == text
        start = ctypes.addressof(ctypes.c_char.from_buffer(view))
        assert ctypes.string_at(start + size, -size % 4096) == bytes(-size % 4096)`,
  ],
  [
    'an open reader sees each overwrite',
    `reader, writer = os.open('db', os.O_RDONLY), os.open('db', os.O_WRONLY)
for n in range(100):
    os.pwrite(writer, b'%08d' % n, 100)
    assert os.pread(reader, 8, 100) == b'%08d' % n`,
  ],
  [
    'a follower of a log gets each line',
    `reader, writer = os.open('log', os.O_RDONLY), os.open('log', os.O_WRONLY | os.O_APPEND)
for n in range(100):
    os.write(writer, b'line %d\\n' % n)
    assert os.read(reader, 99) == b'line %d\\n' % n`,
  ],
  [
    'a file can be mapped and copied in part just after an append, and through the appending descriptor',
    `log = os.open('log', os.O_RDWR | os.O_APPEND); os.write(log, b'one two')
assert mmap.mmap(os.open('log', os.O_RDONLY), 0, prot=mmap.PROT_READ)[:] == mmap.mmap(log, 0)[:] == b'one two'
assert os.copy_file_range(os.open('log', os.O_RDONLY), os.open('db', os.O_WRONLY), 3) == 3`,
  ],
])('%s', async (_, code) => {
  const tree = await mountedTree({ db: Buffer.alloc(8192), log: '' });
  expect(await tree.sh(python(code))).toMatchObject({ code: 0, stderr: '' });
});

describe('a save through O_RDWR', () => {
  const step = (name) => `touch ../${name}; until [ -e ../${name}.go ]; do sleep 0.05; done`;
  const reached = (tree, name) => eventually(async () => (await tree.sh(`test -e ../${name}`)).code === 0, 60);

  test('is refused if it read the file while another was saving it', async () => {
    const tree = await mountedTree({ n: '5\n' });
    const b = tree.sh(`exec 7> n; ${step('b')}; echo 8 >&7`);
    await reached(tree, 'b');
    const a = tree.sh(`exec 7<> n; read v <&7; ${step('a')}; echo $((v + 1)) >&7`);
    await reached(tree, 'a');
    await tree.sh('touch ../b.go');
    succeeded(await b);
    await tree.sh('touch ../a.go');
    expect([(await a).code, tree.read('n')]).toEqual([1, '8\n']);
  });

  test.each([
    ['is merged where it has not read since', '', 'A\n2\nB longer\n'],
    ['is merged where it has only read on', 'os.read(f, 99)', 'A\n2\nB longer\n'],
    [
      'is refused where it has read anew, and lacks what it found',
      'os.lseek(f, 0, 0); os.read(f, 99)',
      '1\n2\nB longer\n',
    ],
  ])('%s', async (_, again, result) => {
    const tree = await mountedTree({ f: '1\n2\n3\n' });
    // Another reader fills the cache before each read.
    const a = tree.run(
      ['--name', 'a'],
      python(`f = os.open('f', os.O_RDWR); os.system('touch ../open; until [ -e ../open.go ]; do sleep 0.05; done')
os.read(f, 99); os.system('${step('read')}')
${again}
os.pwrite(f, b'A\\n2\\n3\\n', 0); os.ftruncate(f, 6); os.close(f)`),
    );
    await reached(tree, 'open');
    await tree.sh('cat f; touch ../open.go');
    await reached(tree, 'read');
    succeeded(await tree.run(['--name', 'b'], "printf '1\\n2\\nB longer\\n' > f"));
    await tree.sh('cat f; touch ../read.go');
    expect([(await a).code, tree.read('f')]).toEqual([result.startsWith('A') ? 0 : 1, result]);
  });

  test.each(['r+', 'a+'])('counts to the total under its own lock, opened as %s', async (mode) => {
    const tree = await mountedTree({ n: '0\n' });
    const count = python(`f = open('n', '${mode}')
for _ in range(15):
    fcntl.flock(f, fcntl.LOCK_EX); f.seek(0); n = int(f.read()); f.seek(0); f.truncate()
    f.write('%d\\n' % (n + 1)); f.flush(); fcntl.flock(f, fcntl.LOCK_UN)`);
    for (const result of await Promise.all(['a', 'b'].map((name) => tree.run(['--name', name], count))))
      succeeded(result);
    expect(tree.read('n')).toBe('30\n');
  });
});

test('files on different devices have different inode numbers, in listings too', async () => {
  const tree = await scratchTree({ 'one/.keep': '', 'two/.keep': '' });
  for (const folder of ['one', 'two']) {
    succeeded(await execAsRoot('mount', ['-t', 'tmpfs', '-o', 'size=1m,mode=777', 'volume', tree.path(folder)]));
    tree.write({ [`${folder}/f`]: folder });
  }
  onTestFinished(async () => {
    await tree.cli('unmount');
    await execAsRoot('umount', ['-l', tree.path('one'), tree.path('two')]);
  });
  await tree.mount();
  const code = `numbers = [os.stat(path).st_ino for path in ['.', 'one', 'two', 'one/f', 'two/f']]
assert len(set(numbers)) == 5 and max(numbers) < 2 ** 53, numbers
assert [entry.inode() for folder in ['one', 'two'] for entry in os.scandir(folder)] == numbers[3:]
assert os.statvfs('one/f').f_blocks * os.statvfs('one').f_frsize == 2 ** 20`;
  succeeded(await tree.sh(python(code)));
  expect((await tree.sh('diff -q one/f two/f')).code).toBe(1);
});
