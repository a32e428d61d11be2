import type { Tree } from '../client/tree.js';
import type { LedgerRecord } from '../ledger/record.js';
import { isFolder } from '../linux/stat.js';
import { configOf } from '../plan/read/config.js';
import { defaultFreedom, finalPathOf, freeKindOf, isEnvFile } from '../policy/names.js';
import { PatternSet } from '../policy/patterns.js';

export type RecordTest = (record: LedgerRecord) => boolean;

/** Tells the records that only concern dependencies, caches and build output. A refusal is never one. */
export function freeChangeTest(tree: Tree): RecordTest {
  const configured = configuredFreePaths(tree);
  return ({ path, to, process, outcome, zone, before, after, submitted, members }) => {
    if (outcome !== 'ok') return false;
    // Only a guarded file has contents on record and no zone, whatever its folder is called.
    const hasContents = [before, after, submitted].some((content) => content && !isFolder(content.mode));
    if (!zone && (hasContents || members?.length)) return false;
    const isFree = (name: string): boolean => {
      if (isEnvFile(name) || configured.excludes(name)) return false;
      if (configured.matches(name) || defaultFreedom(name) === 'always') return true;
      const kind = freeKindOf(finalPathOf(name, process));
      return kind === 'dependency' || (kind === 'output' && zone !== undefined);
    };
    return isFree(path) && (to === undefined || isFree(to));
  };
}

/** A broken config is for `doctor` to report, and must not hide what is going on. */
function configuredFreePaths(tree: Tree): PatternSet {
  try {
    return new PatternSet(configOf(tree).free, true);
  } catch {
    return new PatternSet([]);
  }
}
