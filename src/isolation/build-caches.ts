import { extname } from 'node:path';
import { baseName, childPath, parentPath } from '../common/paths.js';
import { SystemError } from '../linux/libc.js';
import { isFile, type Stat } from '../linux/stat.js';
import type { StillTree } from '../overlay/still-tree.js';
import { dependencyFolderOf, isInGitFolder } from '../policy/names.js';
import { isCompiled } from '../policy/tool-files.js';

// A file that was put in has a new time. That is not enough to keep what was built from others' work out of use.

const C_SOURCE = /\.(?:[ch](?:c|h|pp|xx)?|mm?|[sS]|asm|inc|f\d*)$/;
const MAKEFILE = /(?:^|\/)(?:GNUm|[Mm])akefile[^/]*$|\.ma?k$/;
/** cargo knows all of its inputs. */
const IN_CARGOS_FOLDER = /(?:^|\/)target\//;
const MAX_RULES_BYTES = 256 * 1024;
/** A linker sets the mode after it has closed the program. */
const LINKING_SECONDS = 1;

export interface Differences {
  /** All the paths at which the still tree differs, and those of them that it lacks. */
  readonly paths: readonly string[];
  readonly hidden: readonly string[];
  /** By folder that has stayed, the files that have been hidden at or below it. */
  readonly losses: ReadonlyMap<string, readonly string[]>;
  /** The ignored files that were open for writing. */
  readonly unfinished: ReadonlySet<string>;
  couldCommit(path: string): boolean;
}

export function outdateCaches(still: StillTree, differences: Differences): void {
  const { paths, losses, couldCommit } = differences;
  // Python trusts what it has compiled if the size and the second agree.
  for (const folder of new Set(paths.filter((path) => path.endsWith('.py')).map(parentPath)))
    if (still.stat(childPath(folder, '__pycache__'))) still.hide(childPath(folder, '__pycache__'));

  // What was made from a wildcard is newer than all the files that are left.
  for (const [folder, hidden] of losses) {
    const extensions = new Set(hidden.map((path) => extname(path)).filter(Boolean));
    still.renew(folder);
    for (const path of still.list(folder).map((name) => childPath(folder, name)))
      if (extensions.has(extname(path)) && couldCommit(path)) still.renew(path);
  }
  still.doubts = makesOutputs(still, differences);
}

/** Empty if the file cannot be read. */
function startOf(still: StillTree, path: string, bytes: number): Buffer {
  try {
    return still.read(path, 0, Buffer.allocUnsafe(bytes));
  } catch (error) {
    if (error instanceof SystemError) return Buffer.alloc(0);
    throw error;
  }
}

/** make knows only times, and not of its own rules, nor that an input is gone. Outputs are judged as they are looked up. */
function makesOutputs(still: StillTree, { paths, hidden, unfinished, couldCommit }: Differences): StillTree['doubts'] {
  const goneSources = hidden.filter((path) => C_SOURCE.test(path)).map(baseName);
  const hasOtherRules = paths.some((path) => MAKEFILE.test(path));
  const needsWhatIsGone = (rules: string): boolean => {
    const text = goneSources.length > 0 ? startOf(still, rules, MAX_RULES_BYTES) : undefined;
    return goneSources.some((name) => text?.includes(name));
  };
  const isFresh = ({ ctime }: Stat): boolean => ctime.seconds >= still.time.seconds - LINKING_SECONDS;

  return (path, stat) => {
    if (unfinished.has(path)) return 'old';
    if (!isFile(stat.mode) || !(hasOtherRules || goneSources.length > 0 || isFresh(stat))) return undefined;
    if (IN_CARGOS_FOLDER.test(path) || dependencyFolderOf(path) || isInGitFolder(path) || couldCommit(path))
      return undefined;
    if (path.endsWith('.d')) return needsWhatIsGone(path) ? 'gone' : undefined;
    if (path.endsWith('.o')) return hasOtherRules || needsWhatIsGone(path.replace(/o$/, 'd')) ? 'old' : undefined;
    return isCompiled((bytes) => startOf(still, path, bytes)) ? 'old' : undefined;
  };
}
