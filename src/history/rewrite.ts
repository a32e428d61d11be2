import { randomBytes } from 'node:crypto';
import { ask } from '../client/control.js';
import { enterSession } from '../client/session.js';
import { Exit, UserError } from '../common/errors.js';
import { CONFIG_FILE, type PathVerdict } from '../control/protocol.js';
import type { SessionRecord } from '../ledger/record.js';
import { nestedGitFolderOf } from '../policy/names.js';
import { describeRefusals, verdictsOn } from '../review/check.js';
import { type TreeChanges, writeChanges } from './tree-writer.js';

export interface Rewritten {
  /** Of the session that made the changes. */
  readonly name: string;
  /** What they have cost other sessions, in words. */
  readonly taken: string[];
}

/** Whether `rewriteAsSession` gave this name. The ledger has nothing else to tell such a session by. */
export const isRewriter = (session: string): boolean => /^(?:undo|restore)-[0-9a-f]{6}$/.test(session);

const UNDO_LABEL = 'undoes ';

/** Whose changes this session took back, if it is one of `undo`. Its label says so. */
export function sessionUndoneBy({ name, label }: SessionRecord): string | undefined {
  return isRewriter(name) && label?.startsWith(UNDO_LABEL) ? label.slice(UNDO_LABEL.length) : undefined;
}

/** Fails with exit code 2 unless the caller may change every file. */
export function requireRights(root: string, { files }: TreeChanges): PathVerdict[] {
  const paths = files.map(({ path }) => path);
  const verdicts = verdictsOn(root, paths, 'write');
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
  undone?: string,
): Rewritten {
  // The caller may have the right to the config, or to another's paths. A session gets that only by naming them.
  const mustDeclare = requireRights(root, changes).some(
    ({ path, holders }) => path === CONFIG_FILE || holders.length > 0,
  );
  const { files, removedFolders, createdFolders, folderModes } = changes;
  const paths = [...files.map(({ path }) => path), ...removedFolders, ...createdFolders, ...folderModes.keys()];
  const write = mustDeclare ? [...new Set(paths.map((path) => `./${nestedGitFolderOf(path) ?? path}`))] : undefined;
  const name = enterSession(root, {
    name: `${purpose}-${randomBytes(3).toString('hex')}`,
    write,
    restores: true,
  });
  try {
    if (undone !== undefined) ask(root, 'label', { text: UNDO_LABEL + undone });
    writeChanges(root, changes, () => {
      const { reason, next } = ask(root, 'why', {}).findLast(({ kind }) => kind === 'refused') ?? {};
      return reason && `${reason}. Next: ${next}`;
    });
  } catch (error) {
    ask(root, 'finish', {});
    throw error;
  }
  const { notices } = ask(root, 'finish', {});
  return {
    name,
    taken: notices.filter(({ kind }) => kind === 'notice').map(({ path, reason }) => `${path}: ${reason}`),
  };
}
