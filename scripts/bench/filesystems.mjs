import { spawn, spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { basename, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { openSession, openShell } from '../lib/shell.mjs';
import { isMounted } from '../lib/workspace.mjs';
import { untilQuiet } from './daemon.mjs';

const CACHES_ON = 'attr_timeout=3600,entry_timeout=3600,negative_timeout=3600,kernel_cache';
/** Where Debian's libfuse3-dev has it. */
const PASSTHROUGH_SOURCE = '/usr/share/doc/libfuse3-dev/examples/passthrough_ll.c';

const onPath = (program) => spawnSync('sh', ['-c', 'command -v "$0"', program]).status === 0;

/**
 * `serve` takes a tree on the disk and gives a place: `shell(name, write)` opens a shell in it, and `settle()` waits
 * until it is at rest.
 */
export const FILESYSTEMS = {
  disk: { installed: () => true, serve: unfenced },
  writefence: {
    installed: () => true,
    async serve(workspace, tree) {
      const pid = await workspace.mount(tree);
      return { pid, shell: (name, write) => openSession(workspace, tree, name, write), settle: () => untilQuiet(pid) };
    },
  },
  bindfs: {
    installed: () => onPath('bindfs'),
    async serve(workspace, tree) {
      // libfuse 2 would otherwise cut each write into pages.
      const bigWrites = /version 2/.test(await workspace.sh('bindfs --fuse-version')) ? ',big_writes' : '';
      return serveWith(workspace, tree, 'bindfs', ['-f', '-n', '--multithreaded', '-o', CACHES_ON + bigWrites, tree]);
    },
  },
  'fuse-overlayfs': {
    installed: () => onPath('fuse-overlayfs'),
    serve(workspace, tree) {
      const layers = `lowerdir=${workspace.folder('empty')},upperdir=${tree},workdir=${workspace.folder('work')}`;
      return serveWith(workspace, tree, 'fuse-overlayfs', ['-f', '-o', layers]);
    },
  },
  passthrough_ll: {
    installed: () => existsSync(PASSTHROUGH_SOURCE) && onPath('cc') && onPath('pkg-config'),
    async serve(workspace, tree) {
      const program = join(workspace.folder('bin'), 'passthrough_ll');
      await workspace.sh('cc -O2 "$1" $(pkg-config fuse3 --cflags --libs) -o "$2"', PASSTHROUGH_SOURCE, program);
      return serveWith(workspace, tree, program, ['-f', '-o', `source=${tree},cache=always`]);
    },
  },
};

function unfenced(workspace, root) {
  return { shell: () => openShell(workspace, root), settle: () => {} };
}

async function serveWith(workspace, tree, program, args) {
  const mountPoint = workspace.folder(`${basename(tree)}-mount`);
  const options = { cwd: workspace.base, env: workspace.env, stdio: ['ignore', 'ignore', 'inherit'], detached: true };
  const server = spawn(program, [...args, mountPoint], options);
  workspace.atEnd(async () => {
    if (isMounted(mountPoint)) await workspace.sh('fusermount3 -uz "$1"', mountPoint);
    server.kill('SIGKILL');
  });
  while (!isMounted(mountPoint)) {
    if (server.exitCode !== null || server.signalCode !== null) throw new Error(`${program} did not mount`);
    await sleep(20);
  }
  return unfenced(workspace, mountPoint);
}

/** Gives each named filesystem its own copy of a tree. The result maps names to places. */
export async function serveCopies(workspace, template, names = ['disk', 'writefence']) {
  const places = {};
  for (const name of names) {
    const tree = workspace.folder(name);
    await workspace.sh('cp -a "$1/." "$2"', template, tree);
    places[name] = await FILESYSTEMS[name].serve(workspace, tree);
  }
  await workspace.sh('sync -f .');
  return places;
}
