import { createHash } from 'node:crypto';
import { homedir } from 'node:os';
import { basename, isAbsolute, join } from 'node:path';

/** Where one tree's state lives. */
export interface StateFolder {
  readonly dir: string;
  readonly ledger: string;
  /** Records that are acknowledged but not yet in the ledger. */
  readonly journal: string;
  /** Kept contents, one file per blob number. */
  readonly versions: string;
  /** Large ones, as lists of the `pieces` that they share. */
  readonly packed: string;
  readonly pieces: string;
  /** Which tree it is for. */
  readonly identity: string;
  readonly sessions: string;
  /** The options of the last mount, for recovering it. */
  readonly options: string;
  /** The processes that a recovery has stopped. It is there only until they go on. */
  readonly frozen: string;
  readonly log: string;
  /** Locked for as long as a daemon serves the tree. */
  readonly lock: string;
}

export function stateFolderAt(dir: string): StateFolder {
  return {
    dir,
    ledger: join(dir, 'ledger.sqlite'),
    journal: join(dir, 'journal'),
    versions: join(dir, 'versions'),
    packed: join(dir, 'packed'),
    pieces: join(dir, 'pieces'),
    identity: join(dir, 'tree.json'),
    sessions: join(dir, 'sessions.json'),
    options: join(dir, 'mount.json'),
    frozen: join(dir, 'frozen'),
    log: join(dir, 'daemon.log'),
    lock: join(dir, 'lock'),
  };
}

export function stateFolderOf(root: string): StateFolder {
  const configured = process.env.XDG_STATE_HOME;
  const home = configured && isAbsolute(configured) ? configured : join(homedir(), '.local', 'state');
  const label = basename(root)
    .replace(/[^\w.-]/g, '_')
    .slice(0, 40);
  const digest = createHash('sha256').update(root).digest('hex').slice(0, 16);
  return stateFolderAt(join(home, 'writefence', `${label}-${digest}`));
}

/**
 * The name of a blob's file in `versions`. ext4 searches a block of names one by one, several times for each file that
 * is moved in. Long names put few in a block, which takes a third off what keeping a deleted file costs.
 */
export function blobFileName(blob: number): string {
  return `${blob}.`.padEnd(100, '_');
}
