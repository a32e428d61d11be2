import { lstatSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import type { StateFolder } from '../common/state-folder.js';

// A state folder goes by its tree's path, and another tree may come to lie there, such as a fresh clone.

export interface TreeIdentity {
  readonly root: string | undefined;
  readonly git?: string | undefined;
  /** The records up to this one are of earlier trees. */
  readonly afterSeq: number;
  /** When the state folder was last deleted under a mount. */
  readonly lostAt?: number | undefined;
}

/** Inode numbers are used again, so they serve only where a filesystem has no birth times. */
function birthOf(path: string): string | undefined {
  const stat = lstatSync(path, { bigint: true, throwIfNoEntry: false });
  return stat && String(stat.birthtimeNs || stat.ino);
}

/** `root` must not lead through a mount. */
export function birthsOf(root: string): Pick<TreeIdentity, 'root' | 'git'> {
  return { root: birthOf(`${root}/.`), git: birthOf(`${root}/.git`) };
}

export function storedIdentity({ identity }: StateFolder): TreeIdentity | undefined {
  try {
    return JSON.parse(readFileSync(identity, 'utf8'));
  } catch {
    // Format 1 had none.
    return undefined;
  }
}

export function storeIdentity({ identity: file }: StateFolder, identity: TreeIdentity): void {
  writeFileSync(`${file}.new`, JSON.stringify(identity), { mode: 0o600 });
  renameSync(`${file}.new`, file);
}

/** The identity of what is at `root` now, where the ledger ends with this `seq` and time. */
export function currentIdentity(state: StateFolder, root: string, lastSeq: number, lastTime = Infinity): TreeIdentity {
  const [stored, found] = [storedIdentity(state), birthsOf(root)];
  const isLater = (path: string): boolean => lstatSync(path).birthtimeMs / 1000 > lastTime;
  // Without a note, a tree that is younger than all records is another, unless its state folder was copied with it.
  const isSame = stored
    ? stored.root === found.root && (stored.git ?? found.git) === (found.git ?? stored.git)
    : !isLater(`${root}/.`) || isLater(state.dir);
  return isSame ? { afterSeq: 0, ...stored, ...found } : { ...found, afterSeq: lastSeq };
}
