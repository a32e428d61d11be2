import { describe, expect, test } from 'vitest';
import { succeeded } from '../support/tree.js';
import { sharedMachine } from '../support/users.js';

const output = async (running) => succeeded(await running).stdout;

async function expectRefused(shell, script, error = /Permission denied/) {
  const { code, stderr } = await shell(script);
  expect(stderr, script).toMatch(error);
  expect(code, script).not.toBe(0);
}

test('a user who is not root does the main job', async () => {
  const { nobody } = await sharedMachine();
  const records = (await output(nobody('bash app/scripts/lib/main-job.sh ~/tree'))).trim().split('\n');
  expect(records.map((line) => JSON.parse(line))).toMatchObject([
    { session: 'api', op: 'write', path: 'api/file', outcome: 'ok' },
    { session: 'api', path: 'web/file', outcome: 'refused' },
  ]);
});

test("a daemon that is not root keeps to the files' modes", async () => {
  const { nobody } = await sharedMachine();
  await output(nobody('mkdir ~/tree && writefence mount ~/tree'));
  const inTree = (script) => nobody(`cd ~/tree && ${script}`);
  await output(inTree('echo one > locked && chmod 444 locked && mkdir closed && chmod 0 closed'));
  await expectRefused(inTree, 'echo two > locked');
  await expectRefused(inTree, 'ls closed');
  expect(await output(inTree('cp locked copy && sed -i s/one/two/ locked && cat copy locked'))).toBe('one\ntwo\n');
  expect(await output(inTree('echo x > blind && chmod 200 blind && echo y > blind && stat -c %s blind'))).toBe('2\n');
  expect(await output(inTree('chmod 0 copy && rm -f copy locked blind && rmdir closed && ls'))).toBe('');
});

describe.each(['root', 'nobody'])('mounted by %s', (owner) => {
  const tree = `home/${owner}/tree`;

  /** A tree that its modes leave open to all, but for one file. */
  async function mounted(...options) {
    const machine = await sharedMachine();
    await output(machine[owner](`mkdir -m 777 ${tree} && cd ${tree} && echo open > open && chmod 666 open`));
    await output(machine[owner](`umask 77 && echo secret > ${tree}/secret`));
    expect(await output(machine.daemon(`cat ${tree}/open`))).toBe('open\n');
    await output(machine[owner](`writefence mount ${tree} ${options.join(' ')}`));
    // The kernel now has these cached, which must not let anyone else in.
    await output(machine[owner](`ls -l ${tree} && cat ${tree}/*`));
    const { stateDir } = JSON.parse(await output(machine[owner](`writefence -C ${tree} status --json`)));
    expect(await output(machine[owner](`stat -c '%a %U' ${stateDir}`))).toBe(`700 ${owner}\n`);
    for (const script of [`ls ${stateDir}`, `cat ${stateDir}/ledger.sqlite`])
      await expectRefused(machine.daemon, script);
    return machine;
  }

  test('without --allow-other, no other user gets into the tree or the state', async () => {
    const { daemon, [owner]: own } = await mounted();
    await expectRefused(own, `writefence mount --allow-other ${tree}`, /already mounted without/);
    for (const script of [
      `ls ${tree}`,
      `cat ${tree}/open`,
      `echo more >> ${tree}/open`,
      `cat ${tree}/.writefence/why`,
    ]) {
      await expectRefused(daemon, script);
    }
  });

  test('with it, others get what the modes give them, and the state stays closed', async () => {
    const { daemon, [owner]: own } = await mounted('--allow-other');
    expect(await output(daemon(`echo more >> ${tree}/open && cat ${tree}/open`))).toBe('open\nmore\n');
    await expectRefused(daemon, `cat ${tree}/secret`);
    await expectRefused(daemon, `echo mine > ${tree}/secret`);
    await expectRefused(daemon, `chmod 644 ${tree}/secret`, /not permitted/);
    await expectRefused(daemon, `writefence unmount ${tree}`, /only the user who mounted/);
    expect(await output(own(`cat ${tree}/secret`))).toBe('secret\n');
  });
});

describe('served by root with --allow-other', () => {
  async function served() {
    const machine = await sharedMachine();
    await output(machine.root('mkdir -m 1777 tree && writefence mount --allow-other tree'));
    const inTree = (user) => (script) => machine[user](`cd tree && ${script}`);
    return { machine, root: inTree('root'), nobody: inTree('nobody'), daemon: inTree('daemon') };
  }

  test('what a user creates is theirs, on the mount and on the disk', async () => {
    const { machine, root, nobody, daemon } = await served();
    await output(root('mkdir -m 2777 team && chgrp daemon team'));
    await output(nobody('echo one > file && mkdir folder team/folder && ln -s file link && mkfifo pipe'));
    await output(nobody('sed -i s/one/two/ file && touch team/file'));
    await expectRefused(daemon, 'touch folder/file');
    await expectRefused(daemon, 'rm -f file', /not permitted/);
    await expectRefused(nobody, 'chown daemon file', /not permitted/);

    const owners = "stat -c '%n %u:%g' file folder link pipe team/*";
    const expected = ['file', 'folder', 'link', 'pipe'].map((name) => `${name} 65534:65534\n`);
    expected.push('team/file 65534:1\n', 'team/folder 65534:1\n');
    expect(await output(root(owners))).toBe(expected.join(''));
    await output(machine.root('writefence unmount tree'));
    expect(await output(root(owners))).toBe(expected.join(''));
  });

  test("another user's write clears the set-user-id bit", async () => {
    const { root, nobody } = await served();
    await output(root('echo one > program'));
    for (const write of ['echo two >> program', 'echo two > program', 'truncate -s 1 program', ': > program']) {
      await output(root('chmod 4777 program'));
      expect(await output(nobody(`${write} && stat -c %a program`)), write).toBe('777\n');
    }
  });

  test("write sets bind other users' sessions too", async () => {
    const { root, nobody } = await served();
    await expectRefused(nobody, `writefence run --name visitor --write mine -- sh -c 'touch mine && touch other'`);
    expect(await output(root('ls'))).toBe('mine\n');
    expect(await output(root('writefence export --session visitor'))).toMatch(/"path":"other".*"outcome":"refused"/);
  });
});
