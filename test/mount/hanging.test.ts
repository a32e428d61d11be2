import { existsSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { describe, expect, onTestFinished, test } from 'vitest';
import { isIdle } from '../../src/client/daemon-process.js';
import { eventually, exec, mountedTree, scratchTree, succeeded } from '../support/tree.js';

const isMounted = (tree) => readFileSync('/proc/self/mounts', 'utf8').includes(` ${tree.root} fuse.writefence`);

/** Has the serving thread spin for good at SIGUSR2, as a fault in it might. */
async function mountToGetStuck(tree) {
  const node = `${tree.base}/bin/stuck-node`;
  const preload = `data:text/javascript,process.on('SIGUSR2',()=>{for(;;);});process.execPath='${node}'`;
  tree.write({ '../bin/stuck-node': `#!/bin/sh\nexec '${process.execPath}' --import "${preload}" "$@"\n` });
  succeeded(await tree.sh(`chmod +x ${node}; cd ..; ${node} $(grep -o "/[^']*main.js" bin/writefence) mount tree`));
}

describe.each([
  ['stopped', 'SIGSTOP', 'is stopped'],
  ['stuck', 'SIGUSR2', 'does not answer'],
])('with a daemon that is %s', (_, signal, says) => {
  test('every command says so, and unmount --force ends it and puts half a save back', async () => {
    const tree = await scratchTree({ f: 'whole\n' });
    await mountToGetStuck(tree);
    symlinkSync(tree.root, `${tree.base}/link`);
    const { pid } = await tree.json('status');
    onTestFinished(() => void (isMounted(tree) && process.kill(pid, 'SIGKILL')));
    const a = await tree.agent('a');
    a.sh(
      `python3 -c "import os, time; os.write(os.open('f', os.O_WRONLY | os.O_TRUNC), b'half'); open('../saving', 'w'); time.sleep(600)"`,
    );
    a.sh(`cd /; until [ -e ${tree.base}/hung ]; do sleep 0.05; done; echo > ${tree.root}/holds-the-folder`);
    await eventually(() => existsSync(`${tree.base}/saving`));
    process.kill(pid, signal);
    writeFileSync(`${tree.base}/hung`, '');

    const commands = [
      ['status'],
      ['why'],
      ['export'],
      ['mount'],
      ['unmount'],
      ['run', 'true'],
      ['-C', `${tree.base}/link`, 'gc'],
    ];
    const hook = exec('writefence', ['hook'], {
      env: tree.env,
      input: JSON.stringify({ hook_event_name: 'PostToolUse', cwd: tree.root }),
    });
    for (const { code, stderr } of await Promise.all([hook, ...commands.map((command) => tree.cli(...command))])) {
      expect(stderr).toContain(says);
      expect([1, 125]).toContain(code);
    }
    succeeded(await tree.cli('unmount', '--force'));
    expect([isMounted(tree), tree.read('f')]).toEqual([false, 'whole\n']);
  });

  test('run gives its command’s exit status all the same', async () => {
    const tree = await scratchTree();
    await mountToGetStuck(tree);
    const { pid } = await tree.json('status');
    const run = await tree.run([], `sleep 0.5; kill -${signal} ${pid}; sleep 0.2; exit 7`);
    expect(run).toMatchObject({ code: 7, stderr: expect.stringContaining(says) });
    succeeded(await tree.cli('unmount', '--force'));
  });
});

test.each([
  ['runs git', 'env -u GIT_DIR -u GIT_INDEX_FILE git rev-parse --git-dir >/dev/null; cat'],
  ['runs a git that writes', 'env -u GIT_DIR -u GIT_INDEX_FILE git config filter.ran yes; cat'],
  ['hangs when the daemon runs it', 'case $GIT_DIR in /proc/*) sleep 600;; esac; cat'],
])('a filter that %s hangs nobody', async (_, filter) => {
  const tree = await scratchTree({ 'x.bin': 'one\n', '.gitattributes': '*.bin filter=big\n' }, { git: true });
  tree.write({ '../filter': filter });
  succeeded(await tree.sh(`git config filter.big.clean 'sh ${tree.base}/filter'`));
  succeeded(await tree.run([], 'echo two > x.bin && git commit -qam two && sleep 0.5'));
  expect(succeeded(await tree.sh('git status -s')).stdout).toBe('');
  succeeded(await tree.cli('unmount'));
});

test('git apply of a patch that only deletes fails where that is refused', async () => {
  const tree = await mountedTree({ f: 'one\n' }, { git: true });
  succeeded(await tree.sh('rm f; git diff > ../patch; git checkout f'));
  expect((await tree.run(['--write', 'g'], 'git apply ../patch')).code).not.toBe(0);
  expect(tree.read('f')).toBe('one\n');
});

test('a daemon at rest is known to answer without a probe, and a stopped one is not', async () => {
  const { pid } = await (await mountedTree()).json('status');
  // User-mode Linux names one function for every sleep, so there it is always probed.
  await eventually(() => isIdle(pid) || readFileSync(`/proc/${pid}/wchan`, 'latin1') === 'um_set_signals');
  process.kill(pid, 'SIGSTOP');
  await eventually(() => !isIdle(pid)).finally(() => process.kill(pid, 'SIGCONT'));
});
