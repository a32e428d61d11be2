import { randomBytes } from 'node:crypto';
import { ask } from '../client/control.js';
import { enterSession } from '../client/session.js';
import { Exit, UserError } from '../common/errors.js';
import { CONFIG_FILE, type PathVerdict } from '../control/protocol.js';
import type { LedgerReader } from '../ledger/reader.js';
import type { SessionRecord } from '../ledger/record.js';
import { nestedGitFolderOf } from '../policy/names.js';
import { isRewriter } from '../policy/traits.js';
import { describeRefusals, verdictsOn } from '../review/check.js';
import { type TreeChanges, writeChanges } from './tree-writer.js';

export interface Rewritten {
  /** Of the session that made the changes. */
  readonly name: string;
  /** What they have cost other sessions, in words. */
  readonly taken: string[];
}

const UNDO_LABEL = 'undoes ';

/** Whose changes this session took back, if it is one of `undo`. Its label says so. */
export function sessionUndoneBy({ name, label }: SessionRecord): string | undefined {
  return isRewriter(name) && label?.startsWith(UNDO_LABEL) ? label.slice(UNDO_LABEL.length) : undefined;
}

/** What an undo takes back. */
export interface Undone {
  readonly session: string;
  /** Whose work that is. It differs where the session is itself one of `undo`. */
  readonly worker: string;
}

export function undoneOf(ledger: LedgerReader, session: string): Undone {
  let worker = session;
  // An undo is younger than what it undoes.
  for (const life of ledger.sessions().toReversed()) if (life.name === worker) worker = sessionUndoneBy(life) ?? worker;
  return { session, worker };
}

/** Fails with exit code 2 unless the caller may change every file. */
export function requireRights(root: string, { files }: TreeChanges, undone?: Undone): PathVerdict[] {
  const paths = files.map(({ path }) => path);
  const verdicts = verdictsOn(root, paths, 'write', undone?.worker);
  const refusals = describeRefusals(verdicts);
  if (refusals.length > 0) throw new UserError(['nothing was changed', ...refusals].join('\n'), Exit.conflict);
  return verdicts;
}

/**
 * Makes the changes as a new session inside the caller's, which has the caller's rights and can be undone in turn.
 * This process stays in that session, so it must have nothing else to do in the tree.
 */
export function rewriteAsSession(
  root: string,
  purpose: 'undo' | 'restore',
  changes: TreeChanges,
  undone?: Undone,
): Rewritten {
  // The caller may have the right to the config, or to another's paths. A session gets that only by naming them.
  const mustDeclare = requireRights(root, changes, undone).some(
    ({ path, holders }) => path === CONFIG_FILE || holders.length > 0,
  );
  const { files, removedFolders, createdFolders, folderModes } = changes;
  const paths = [...files.map(({ path }) => path), ...removedFolders, ...createdFolders, ...folderModes.keys()];
  const write = mustDeclare ? [...new Set(paths.map((path) => `./${nestedGitFolderOf(path) ?? path}`))] : undefined;
  const name = enterSession(root, {
    name: `${purpose}-${randomBytes(3).toString('hex')}`,
    write,
    restores: true,
    undoes: undone?.worker,
  });
  try {
    if (undone !== undefined) ask(root, 'label', { text: UNDO_LABEL + undone.session });
    writeChanges(root, changes, () => {
      const { reason, next } = ask(root, 'why', {}).findLast(({ kind }) => kind === 'refused') ?? {};
      return reason && `${reason}. Next: ${next}`;
    });
  } catch (error) {
    ask(root, 'finish', { rolledBack: true });
    throw error;
  }
  const { notices } = ask(root, 'finish', {});
  return {
    name,
    taken: notices.filter(({ kind }) => kind === 'notice').map(({ path, reason }) => `${path}: ${reason}`),
  };
}
