import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import micromatch from 'micromatch';
import { shellWord } from '../common/text.js';
import { ok, problem, type Verdict } from './finding.js';

// Ubuntu 25.04 and later confine fusermount3 to some mount points. Only root can ask the kernel, so this reads the profile.

const POLICY = '/etc/apparmor.d';
const PROFILE = `${POLICY}/fusermount3`;
const ADDITIONS = `${POLICY}/local/fusermount3`;
const RELOAD = `sudo apparmor_parser -r ${PROFILE}`;

const MOUNT_RULE = /^\s*(?:(?:audit|allow)\s+)*mount\b(.*?)(?:->\s*"?(.*?)"?)?\s*,\s*(?:#.*)?$/gm;

/** `system` is where `/etc` and `/sys` lie. */
export function checkAppArmor(root: string, system = '/'): Verdict {
  if (!isConfined(system)) return ok('does not confine fusermount3');
  if (mountPoints(system).some((pattern) => micromatch.isMatch(`${root}/`, pattern, { dot: true, noext: true })))
    return ok(`lets fusermount3 mount on ${root}`);
  return problem(`AppArmor does not let fusermount3 mount on ${root}`, cureFor(root));
}

/** Why the kernel may have denied a mount, if AppArmor has a part in it. */
export function explainDeniedMount(root: string, system = '/'): string | undefined {
  if (!isConfined(system)) return undefined;
  const { detail, cure } = checkAppArmor(root, system);
  return cure ? `${detail}. ${cure}` : `AppArmor confines fusermount3. If its profile has changed, run \`${RELOAD}\``;
}

function cureFor(root: string): string {
  const point = `"${root.replace(/[\\"*?[\]{}^@]/g, '\\$&')}/"`;
  const rules = [`mount fstype=fuse.writefence -> ${point},`, `umount ${point},`].map(shellWord).join(' ');
  return `Move the tree below your home, or run \`printf '%s\\n' ${rules} | sudo tee -a ${ADDITIONS} && ${RELOAD}\``;
}

function read(system: string, file: string): string | undefined {
  try {
    return readFileSync(join(system, file), 'utf8');
  } catch {
    return undefined;
  }
}

function isConfined(system: string): boolean {
  const profile = read(system, PROFILE);
  if (profile === undefined || read(system, '/sys/module/apparmor/parameters/enabled')?.trim() !== 'Y') return false;
  const loaded = read(system, '/sys/kernel/security/apparmor/profiles');
  if (loaded !== undefined) return /^fusermount3 \(enforce\)/m.test(loaded);
  const isSetAside = ['disable', 'force-complain'].some((way) => existsSync(join(system, POLICY, way, 'fusermount3')));
  return !isSetAside && !/^\s*profile .*flags=.*\b(?:complain|unconfined)\b/m.test(profile);
}

/** As patterns for micromatch, from the rules that cover a mount of ours. */
function mountPoints(system: string): string[] {
  const rules = [PROFILE, ADDITIONS].map((file) => read(system, file) ?? '').join('\n');
  const homes = ['/root', ...foldersOfHomes(system).map((folder) => `${folder}/*`)];
  return [...rules.matchAll(MOUNT_RULE)]
    .filter(([, conditions = '']) => coversOurs(conditions))
    .flatMap(([, , point = '/**']) => homes.map((home) => point.replace('@{HOME}', home)))
    .map((point) =>
      point
        .replace('@{run}', '/run')
        .replace('@{uid}', '[0-9]*')
        .replace(/\/+/g, '/')
        // AppArmor's `**` stands for at least one name.
        .replaceAll('/**/', '/*/**/'),
    );
}

function coversOurs(conditions: string): boolean {
  const isOurType = !conditions.includes('fstype') || /@\{fuse_types\}|fuse\.?\*|fuse\.writefence/.test(conditions);
  return isOurType && (!/\bro\b/.test(conditions) || /\brw\b/.test(conditions));
}

/** A site adds its own to `/home`. */
function foldersOfHomes(system: string): string[] {
  const additions = `${POLICY}/tunables/home.d`;
  const names = existsSync(join(system, additions)) ? readdirSync(join(system, additions)) : [];
  return [`${POLICY}/tunables/home`, ...names.map((name) => `${additions}/${name}`)]
    .flatMap((file) => [...(read(system, file) ?? '').matchAll(/^@\{HOMEDIRS\}\s*\+?=\s*(.*\S)/gm)])
    .flatMap(([, folders = '']) => folders.split(/\s+/));
}
