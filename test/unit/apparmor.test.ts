import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { checkAppArmor, explainDeniedMount } from '../../src/setup/apparmor.js';
import { CLI, exec, scratchTree, succeeded } from '../support/tree.js';

const PROFILE = 'etc/apparmor.d/fusermount3';
const ADDITIONS = 'etc/apparmor.d/local/fusermount3';
const OURS = 'mount fstype=@{fuse_types} options=(nosuid,nodev) options in (ro,rw,noatime)';

/** The kinds of rule that Ubuntu's profile has. */
const profile = (flags = '') => `profile fusermount3 /usr/bin/fusermount3 ${flags}{
  ${OURS} -> @{HOME}/**/,
  ${OURS} -> /mnt/{,**/},
  ${OURS} -> @{run}/user/@{uid}/**/,
  ${OURS} -> /media/**/,
  # ${OURS} -> /srv/**/,
  mount fstype=@{fuse_types} options=(nosuid,nodev,ro) -> /cvmfs/**/,
  mount fstype=fuse.other options=(nosuid,nodev,rw) other -> /var/tmp/**/,
  umount /opt/**/,
  /usr/bin/mount ix,
  include if exists <local/fusermount3>
}
`;

const ubuntu = (files = {}) =>
  scratchTree({
    [PROFILE]: profile(),
    [ADDITIONS]: '',
    'etc/apparmor.d/tunables/home': '@{HOME}=@{HOMEDIRS}/*/ /root/\n@{HOMEDIRS}=/home/\n',
    'etc/apparmor.d/tunables/home.d/site': '#@{HOMEDIRS}+=/srv/\n@{HOMEDIRS}+=/nfs/people/\n',
    'sys/module/apparmor/parameters/enabled': 'Y\n',
    ...files,
  });

test.each([
  ['/home/ann/app', 'ok'],
  ['/home/ann/.work/deep/app', 'ok'],
  ['/root/app', 'ok'],
  ['/nfs/people/ann/app', 'ok'],
  ['/mnt', 'ok'],
  ['/mnt/disk/app', 'ok'],
  ['/media/app', 'ok'],
  ['/run/user/1000/app', 'ok'],
  ['/home/ann', 'problem'],
  ['/media', 'problem'],
  ['/mntx/app', 'problem'],
  ['/srv/www/app', 'problem'],
  ['/opt/app', 'problem'],
  ['/cvmfs/app', 'problem'],
  ['/var/tmp/app', 'problem'],
])('a mount on %s is judged %s', async (root, level) => {
  expect(checkAppArmor(root, (await ubuntu()).root).level).toBe(level);
});

test.each([
  ['AppArmor is off', { 'sys/module/apparmor/parameters/enabled': 'N\n' }],
  ['the profile is disabled', { 'etc/apparmor.d/disable/fusermount3': '' }],
  ['the profile only complains', { [PROFILE]: profile('flags=(complain) ') }],
  ['the kernel has not loaded the profile', { 'sys/kernel/security/apparmor/profiles': 'man (enforce)\n' }],
])('nothing is blamed on it when %s', async (_, files) => {
  const { root } = await ubuntu(files);
  expect(checkAppArmor('/srv/app', root)).toEqual({ level: 'ok', detail: 'does not confine fusermount3' });
  expect(explainDeniedMount('/srv/app', root)).toBeUndefined();
});

test.each(['/srv/app', "/srv/ann's app [2]"])('the cure allows %s and nothing else', async (root) => {
  const system = await ubuntu();
  const command = /`(.*)`/.exec(checkAppArmor(root, system.root).cure)[1];
  const sudo = 'sudo() { if [ "$1" = tee ]; then tee -a ".$3" >/dev/null; else echo "$@"; fi; }';
  const { stdout } = succeeded(await system.sh(`${sudo}; ${command}`));
  expect(stdout).toBe('apparmor_parser -r /etc/apparmor.d/fusermount3\n');
  expect(system.read(ADDITIONS)).toMatch(/^mount fstype=fuse\.writefence -> (".*\/"),\numount \1,\n$/);
  expect(checkAppArmor(root, system.root).level).toBe('ok');
  expect(checkAppArmor('/srv/other', system.root).level).toBe('problem');
  expect(explainDeniedMount(root, system.root)).toContain('If its profile has changed, run `sudo apparmor_parser -r');
});

test('doctor and a denied mount name the limit and its cure', async () => {
  const [system, tree] = [await ubuntu(), await scratchTree()];
  const denies = '#!/bin/sh\necho "fusermount3: mount failed: Permission denied" >&2\nexit 1\n';
  writeFileSync(join(tree.base, 'bin/fusermount3'), denies, { mode: 0o755 });
  const binds = ['--dev-bind', '/', '/', '--bind', system.path('etc'), '/etc', '--bind', system.path('sys'), '/sys'];
  const confined = (command) =>
    exec('bwrap', [...binds, process.execPath, CLI, '-C', tree.root, command], { env: tree.env });

  for (const command of ['doctor', 'mount']) {
    const { code, stdout, stderr } = await confined(command);
    expect(code).toBe(1);
    expect(stdout + stderr).toContain(`AppArmor does not let fusermount3 mount on ${tree.root}`);
    expect(stdout + stderr).toContain(`'umount "${tree.root}/",' | sudo tee -a /${ADDITIONS}`);
  }
});
