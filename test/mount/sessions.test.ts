import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { CLI, eventually, exec, mountedTree, scratchTree, succeeded } from '../support/tree.js';

const mountsOf = (tree) =>
  readFileSync('/proc/self/mounts', 'utf8')
    .split('\n')
    .filter((line) => line.includes(` ${tree.root} `));

describe('run', () => {
  test('mounts if need be, and passes input, output and exit status through', async () => {
    const tree = await scratchTree({ 'not-a-program': '' });
    const piped = await tree.sh('cd /; echo in | writefence -C "$OLDPWD" run -- sh -c "cat; echo x > made; exit 7"');
    expect(piped).toMatchObject({ code: 7, stdout: 'in\n', stderr: '' });
    expect(await tree.ledger('--path', 'made')).toMatchObject([{ op: 'write', process: 'sh', bytes: 2 }]);
    expect((await tree.cli('run', '--', 'no-such-program')).code).toBe(127);
    expect((await tree.cli('run', '--', './not-a-program')).code).toBe(126);
    expect(await tree.run(['--write', '../elsewhere'], 'true')).toMatchObject({
      code: 125,
      stderr: expect.stringContaining('../elsewhere'),
    });
    expect((await tree.run(['--role', 'none'], 'true')).code).toBe(125);
  });

  test('forwards signals', async () => {
    const tree = await mountedTree();
    const script = 'trap "exit 9" TERM; echo ready; while :; do sleep 0.02; done';
    const run = spawn(process.execPath, [CLI, '-C', tree.root, 'run', '--', 'bash', '-c', script], { env: tree.env });
    await once(run.stdout, 'data');
    run.kill('SIGTERM');
    expect((await once(run, 'exit'))[0]).toBe(9);
  });

  test.each([
    ['a program', `sh -c 'kill -STOP $$; echo resumed > f'`, ''],
    ['an interactive shell', 'bash --norc -i', 'suspend; read -r word; echo $word > f; exit\n'],
  ])('is suspended with %s that stops itself, and goes on after fg', async (_, command, typed) => {
    const tree = await mountedTree();
    const terminal = spawn('script', ['-qec', `cd '${tree.root}'; exec bash --norc -i`, '/dev/null'], {
      env: tree.env,
    });
    onTestFinished(() => void terminal.kill('SIGKILL'));
    let screen = '';
    terminal.stdout.on('data', (chunk) => {
      screen += chunk;
    });
    terminal.stdin.write(`writefence run -- ${command}\n${typed}`);
    await eventually(() => screen.includes('Stopped'));
    terminal.stdin.write('fg; exit\nresumed\n');
    expect((await once(terminal, 'exit'))[0]).toBe(0);
    expect(tree.read('f')).toBe('resumed\n');
  });

  test('tells a terminal whose shell stands underneath the mount', async () => {
    const tree = await scratchTree();
    const runs = 'writefence run -- true; echo moved; cd "$PWD"; writefence run -- true; :';
    const { stdout } = await tree.sh(`writefence mount; script -qec '${runs}' /dev/null`);
    expect(stdout).toMatch(/^writefence: this shell stands underneath.*\r\nmoved\r\n$/);
  });

  test('two live sessions cannot share a name, and a session cannot unmount or grant', async () => {
    const tree = await mountedTree();
    const agent = await tree.agent('api', '--write', 'src/**');
    expect(await tree.run(['--name', 'api'], 'true')).toMatchObject({
      code: 125,
      stderr: expect.stringContaining('api'),
    });
    expect((await agent.sh('writefence unmount --force')).code).toBe(1);
    expect((await agent.sh('writefence grant api "**"')).code).toBe(1);
    expect(await tree.json('status')).toMatchObject({
      pid: expect.any(Number),
      sessions: [{ name: 'api', write: ['src/**'] }],
    });
    expect(await tree.cli('unmount')).toMatchObject({ code: 1, stderr: expect.stringContaining('api') });
    await agent.end();
    succeeded(await tree.run(['--name', 'api'], 'true'));
  });

  test('guests are told apart by terminal', async () => {
    const tree = await mountedTree();
    const inTerminal = (name) => `script -qec 'echo > ${name}1; setsid -w sh -c "echo > ${name}2"' /dev/null`;
    succeeded(await tree.sh(`${inTerminal('a')}; ${inTerminal('b')}`));
    const by = Object.fromEntries((await tree.ledger()).map(({ path, session }) => [path, session]));
    expect([by.a1 === by.a2, by.b1 === by.b2, by.a1 === by.b1]).toEqual([true, true, false]);
  });
});

describe('mount', () => {
  test('leaves an ordinary folder with all the work, and its state elsewhere', async () => {
    const tree = await mountedTree({ a: 'a\n' }, { git: true });
    const { stateDir, pid } = await tree.json('status');
    expect((await tree.sh('git status --porcelain --ignored; ls -A')).stdout).toBe('.git\na\n');
    succeeded(await tree.run([], 'echo b >> a'));
    succeeded(await tree.cli('unmount'));
    expect([mountsOf(tree), tree.read('a'), statSync(stateDir).mode & 0o777]).toEqual([[], 'a\nb\n', 0o700]);
    expect(stateDir.startsWith(join(tree.env.XDG_STATE_HOME, 'writefence'))).toBe(true);
    expect(await tree.ledger()).toContainEqual(expect.objectContaining({ op: 'append', path: 'a' }));
    await eventually(() => !existsSync(`/proc/${pid}/task/${pid}/fd/0`));
  });

  test.each([
    ['{"mode": "lax"}', 'mode'],
    ['{"shard": []}', 'shard'],
    ['{"free": ["../x"]}', '../x'],
    ['{', 'JSON'],
  ])('the config %s mounts nothing', async (config, named) => {
    const tree = await scratchTree({ '.writefence.json': config });
    expect(await tree.cli('mount')).toMatchObject({ code: 3, stderr: expect.stringContaining(named) });
    expect(mountsOf(tree)).toEqual([]);
  });

  test('names a bad folder', async () => {
    const tree = await scratchTree({ file: '' });
    for (const name of ['file', 'missing']) {
      expect(await tree.cli('mount', name)).toMatchObject({ code: 3, stderr: expect.stringContaining(name) });
    }
  });

  test('several mounts and runs at once make one daemon', async () => {
    const tree = await scratchTree();
    const results = await Promise.all([
      tree.cli('mount'),
      tree.cli('mount'),
      tree.run([], 'echo > a'),
      tree.run([], 'echo > b'),
    ]);
    expect(results.map(({ code }) => code)).toEqual([0, 0, 0, 0]);
    expect(mountsOf(tree)).toHaveLength(1);
    expect((await tree.ledger()).map(({ path }) => path).sort()).toEqual(['a', 'b']);
  });

  test('in the foreground it stays until SIGTERM, and then shuts down cleanly', async () => {
    const tree = await scratchTree();
    const mount = spawn(process.execPath, [CLI, 'mount', '--foreground', tree.root], { env: tree.env });
    await once(mount.stderr, 'data');
    succeeded(await tree.sh('echo x > f'));
    mount.kill('SIGTERM');
    expect((await once(mount, 'exit'))[0]).toBe(0);
    expect([mountsOf(tree), tree.read('f'), (await tree.ledger()).length]).toEqual([[], 'x\n', 1]);
  });

  test('a malformed control request gets an error, and the daemon lives on', async () => {
    const tree = await mountedTree();
    const send = `import sys; f = open(sys.argv[1], 'r+b', 0); f.write(sys.stdin.buffer.read()); f.seek(0); print(f.read().decode())`;
    const control = (input) => exec('python3', ['-c', send, tree.path('.writefence/control')], { input });
    expect((await control('{"op": "who", "path": "../x"}')).stdout).toContain('needs a valid');
    expect((await control('nonsense')).stdout).toContain('not JSON');
    expect((await tree.json('status')).problems).toEqual([]);
  });
});

describe('underneath the mount', () => {
  test('mount names the shells, and their changes show through and are recorded', async () => {
    const tree = await scratchTree({ f: 'short\n', gone: '', 'far/away/x': '' });
    const shell = spawn('bash', { cwd: tree.root, env: tree.env });
    try {
      const { stderr } = await tree.mount();
      expect(stderr).toContain(`bash (${shell.pid})`);
      expect(stderr).toContain('cd .');
      expect((await tree.sh('cat f gone; ls; test -e new')).code).toBe(1);
      shell.stdin.write(
        'echo much longer than before > f; rm gone; echo n > new; mkdir d; echo e > d/e; echo y > far/away/x\n',
      );
      shell.stdin.write(`writefence status --json > ${tree.base}/status.tmp; mv ${tree.base}/status{.tmp,}\n`);
      await eventually(() => existsSync(join(tree.base, 'status')));
      expect(JSON.parse(tree.read('../status')).root).toBe(tree.root);
      expect((await tree.sh('cat f new d/e; ls')).stdout).toBe('much longer than before\nn\ne\nd\nf\nfar\nnew\n');
      const changes = new Set((await tree.ledger('--session', '(underneath)')).map(({ op, path }) => `${op} ${path}`));
      expect(changes).toEqual(
        new Set(['write f', 'unlink gone', 'write new', 'mkdir d', 'write d/e', 'write far/away/x']),
      );
    } finally {
      shell.kill();
    }
  });

  test('changes through the mount are never taken for that', async () => {
    const tree = await mountedTree({}, { git: true });
    writeFileSync(join(tree.base, 'big'), Buffer.alloc(6 << 20));
    const script = `for i in $(seq 40); do mkdir -p d/$i; echo $i > d/$i/f; sed -i s/1/2/ d/$i/f; ln d/$i/f d/$i/g; chmod 600 d/$i/g
      echo >> d/$i/f; mv d/$i d/m$i; ln -s x d/l$i; done; cp ../big .; cp ../big .; git add -A; git commit -qm x; rm -r d big; git reset -q --hard`;
    succeeded(await tree.run([], script));
    expect(await tree.ledger('--session', '(underneath)')).toEqual([]);
  });
});
