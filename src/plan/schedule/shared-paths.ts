import { isLockFile } from '../../policy/names.js';
import { expandBraces, PatternSet } from '../../policy/patterns.js';
import { isSharedBy } from '../../policy/settings.js';
import { compileGlob, covers, type Glob, overlaps } from './globs.js';

/** What tasks may change side by side: the config's `shared`, and package managers' lock files. */
export class SharedPaths {
  private readonly set: PatternSet;
  private readonly wild: Glob[];
  private readonly excluded: Glob[];

  constructor(patterns: readonly string[] = []) {
    const globsOf = (list: string[]): Glob[] => list.flatMap(expandBraces).map(compileGlob);
    this.set = new PatternSet(patterns, true);
    this.wild = globsOf(patterns.filter((pattern) => !pattern.startsWith('!') && /[*?]/.test(pattern)));
    this.excluded = globsOf(patterns.filter((pattern) => pattern.startsWith('!')).map((pattern) => pattern.slice(1)));
  }

  /** Takes a path from the root, or an absolute one outside the tree, where nothing makes writers take turns. */
  has(path: string): boolean {
    return !path.startsWith('/') && isSharedBy(this.set, path);
  }

  /** Whether all that the pattern could match is shared. */
  hasAllOf(glob: Glob, isFile: () => boolean): boolean {
    if (glob.text.startsWith('/')) return false;
    const isCovered =
      isLockFile(glob.text) ||
      this.set.matches(glob.prefix.slice(1).join('/')) ||
      (!glob.isLiteral && this.wild.some((shared) => covers(shared, glob)));
    return isCovered && !this.excluded.some((exclusion) => overlaps(exclusion, false, glob, isFile()));
  }
}
