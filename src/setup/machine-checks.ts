import { spawnSync } from 'node:child_process';
import { closeSync, existsSync, openSync, readFileSync, statSync } from 'node:fs';
import { release } from 'node:os';
import { codeOf, messageOf } from '../common/errors.js';
import { type Checks, ok, problem, type Verdict, warning } from './finding.js';
import { findProgram } from './programs.js';

const SET_USER_ID = 0o4000;

export const MACHINE_CHECKS: Checks = {
  kernel: () => judgeKernel(process.platform, release()),
  node: () =>
    Number.parseInt(process.versions.node, 10) >= 20
      ? ok(process.version)
      : problem(`${process.version} is too old`, 'Install Node 20 or later'),
  '/dev/fuse': checkDevice,
  fusermount3: checkFusermount,
  git: checkGit,
  koffi: checkKoffi,
  'better-sqlite3': checkSqlite,
  user_allow_other: checkAllowOther,
};

export function judgeKernel(platform: string, version: string): Verdict {
  if (platform !== 'linux') return problem(`this is ${platform}`, 'Use Linux: a virtual machine or WSL 2 will do');
  if (version.includes('-Microsoft')) return problem('WSL 1 has no FUSE', 'Run `wsl --set-version <distribution> 2`');
  const [major = 0, minor = 0] = version.split('.').map((part) => Number.parseInt(part, 10));
  return major > 5 || (major === 5 && minor >= 10)
    ? ok(`Linux ${version}`)
    : problem(`Linux ${version} is too old`, 'Upgrade to Linux 5.10 or later');
}

function checkDevice(): Verdict {
  try {
    closeSync(openSync('/dev/fuse', 'r+'));
    return ok('can be opened');
  } catch (error) {
    const container = 'start a container with `--device /dev/fuse --cap-add SYS_ADMIN`';
    if (codeOf(error) === 'EACCES') return problem('this user may not open it', 'Run `sudo chmod 666 /dev/fuse`');
    return problem(messageOf(error), `Run \`sudo modprobe fuse\`, or ${container}`);
  }
}

function checkFusermount(): Verdict {
  const path = findProgram('fusermount3');
  if (!path) return problem('not on the PATH', 'Install the package fuse3, as with `sudo apt install fuse3`');
  if (process.getuid?.() === 0) return ok(path);
  if (!existsSync('/etc/mtab')) {
    return problem('it cannot unmount without /etc/mtab', 'Run `sudo ln -s ../proc/self/mounts /etc/mtab`');
  }
  if (!(statSync(path).mode & SET_USER_ID)) {
    return problem(`${path} is not setuid root`, "Put the one from your system's package fuse3 first on the PATH");
  }
  return /^NoNewPrivs:\s+1/m.test(readFileSync('/proc/self/status', 'latin1'))
    ? warning('this process may not gain privileges, so it cannot mount', 'Mount from a shell outside the sandbox')
    : ok(path);
}

function checkGit(): Verdict {
  const { status, stdout } = spawnSync('git', ['--version'], { encoding: 'utf8' });
  return status === 0
    ? ok(stdout.trim())
    : warning('not on the PATH; only a tree without a repository can be served', 'Run `sudo apt install git`');
}

async function checkKoffi(): Promise<Verdict> {
  try {
    await import('../linux/libc.js');
    return ok('its binding loads');
  } catch (error) {
    return problem(messageOf(error), 'Install writefence again on this machine, without --omit=optional');
  }
}

async function checkSqlite(): Promise<Verdict> {
  const { hasSqlite, SQLITE_CURE, SQLITE_MISSING } = await import('../ledger/sqlite.js');
  return hasSqlite ? ok('its binding loads') : problem(SQLITE_MISSING, SQLITE_CURE);
}

function checkAllowOther(): Verdict {
  if (process.getuid?.() === 0) return ok('root does not need it');
  let config = '';
  try {
    config = readFileSync('/etc/fuse.conf', 'latin1');
  } catch {
    // No file allows nothing.
  }
  return /^\s*user_allow_other\s*(#.*)?$/m.test(config)
    ? ok('set, so `mount --allow-other` works')
    : warning(
        'not set, so other users, sudo and containers cannot enter a mount',
        'If they must, add the line user_allow_other to /etc/fuse.conf and use `mount --allow-other`',
      );
}
