import { chmodSync, existsSync, mkdirSync, readFileSync, realpathSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { ask } from '../client/control.js';
import { mountStateOf } from '../client/tree.js';
import { messageOf, UserError, usageError } from '../common/errors.js';
import { isWithin } from '../common/paths.js';
import type { StateFolder } from '../common/state-folder.js';
import type { MountOptions, StartupReport } from '../control/launch.js';
import { Knowledge, type Snapshot } from '../knowledge/knowledge.js';
import * as sys from '../linux/files.js';

// What is checked and prepared before anything is mounted.

const LOCK_PATIENCE_MS = 60_000;

const openLock = ({ lock }: StateFolder): number => sys.openAt(sys.AT_FDCWD, lock, sys.O_RDWR | sys.O_CREAT, 0o600);

export function prepareStateFolder(state: StateFolder, root: string): void {
  let nearest = state.dir;
  while (!existsSync(nearest)) nearest = dirname(nearest);
  if (root === '/' || isWithin(state.dir, root) || isWithin(realpathSync(nearest), root)) {
    throw usageError(
      `the state folder ${state.dir} would lie inside ${root}. Mount a smaller folder, or set XDG_STATE_HOME`,
    );
  }
  makeStateFolders(state);
}

export function makeStateFolders(state: StateFolder): void {
  try {
    for (const folder of [state.journal, state.versions]) mkdirSync(folder, { recursive: true, mode: 0o700 });
    chmodSync(state.dir, 0o700);
  } catch (error) {
    throw new UserError(`cannot make the state folder ${state.dir}: ${messageOf(error)}`);
  }
}

/** For a daemon whose state folder has been made anew. */
export function retakeLock(state: StateFolder): void {
  const lock = openLock(state);
  if (!sys.tryLock(lock)) sys.close(lock);
}

/** Becomes the tree's one daemon, or gives the report of the one that there is. */
export async function takeLock(state: StateFolder, root: string): Promise<StartupReport | undefined> {
  const lock = openLock(state);
  for (const deadline = Date.now() + LOCK_PATIENCE_MS; Date.now() < deadline; await sleep(10)) {
    const locked = sys.tryLock(lock);
    try {
      const { pid, mode } = mountStateOf(root) === 'mounted' ? ask(root, 'status', {}) : { pid: 0, mode: undefined };
      if (mode) return { pid, mode, alreadyMounted: true, warnings: [] };
    } catch {
      // It is on its way out.
      continue;
    }
    if (locked) return undefined;
  }
  throw new UserError(`another daemon holds ${state.lock} and does not serve ${root} here`);
}

/** The options to mount with. A mount that `recovers` is the same as the dead one, unless told otherwise. */
export function lastOptions(state: StateFolder, asked: MountOptions, recovers: boolean): MountOptions {
  const options = { ...(recovers && existsSync(state.options) ? readOptions(state.options) : {}), ...asked };
  rememberOptions(state, options);
  return options;
}

export function rememberOptions(state: StateFolder, options: MountOptions): void {
  try {
    writeFileSync(state.options, JSON.stringify(options), { mode: 0o600 });
  } catch (error) {
    throw new UserError(
      `cannot write in ${state.dir} (${messageOf(error)}). Its disk may be full: free some space there`,
    );
  }
}

function readOptions(file: string): Partial<MountOptions> {
  try {
    // A full disk leaves it empty.
    return JSON.parse(readFileSync(file, 'utf8') || '{}');
  } catch (error) {
    throw new UserError(`${file} is damaged (${messageOf(error)}). Delete it, and give \`mount\` its options again`);
  }
}

export function restoreKnowledge(snapshot: Snapshot, { ledger }: StateFolder): Knowledge {
  try {
    return Knowledge.restore(snapshot);
  } catch (error) {
    throw new UserError(
      `the ledger ${ledger} is damaged (${messageOf(error)}). Move it aside, and the next mount starts a new one`,
    );
  }
}

export function openRoot(root: string): number {
  try {
    return sys.openAt(sys.AT_FDCWD, root, sys.O_RDONLY | sys.O_DIRECTORY);
  } catch (error) {
    throw usageError(`cannot open the folder ${root} (${error})`);
  }
}
