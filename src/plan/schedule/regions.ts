import { usageError } from '../../common/errors.js';
import { baseName } from '../../common/paths.js';
import { expandBraces } from '../../policy/patterns.js';
import { LIMITS } from '../limits.js';
import { compileGlob, covers, type Glob, looksLikeFile, overlaps } from './globs.js';
import type { SharedPaths } from './shared-paths.js';

/** What a path is on the disk; `undefined` if it is not there. */
export type KindOf = (path: string) => 'file' | 'folder' | undefined;

/** What the tree says about a plan's paths. */
export interface Surroundings {
  readonly kindOf: KindOf;
  readonly shared: SharedPaths;
}

/** One pattern less its exclusions, and the tasks that declare it, in order. */
export interface Region {
  readonly glob: Glob;
  readonly excluded: readonly Glob[];
  readonly readers: number[];
  readonly writers: number[];
  /** The regions that could share a path with it, itself included. None if all of it is `shared`. */
  readonly meets: Region[];
  isFile?: boolean;
}

/** The distinct patterns of a plan, filed under their leading folders so that only likely pairs are compared. */
export class Regions {
  private readonly byExclusions = new Map<string, { excluded: Glob[]; regions: Map<string, Region> }>();
  private readonly byPrefix = new Map<string, Region[]>();
  private patternCount = 0;

  constructor(private readonly tree: Surroundings) {}

  declare(task: number, side: 'readers' | 'writers', patterns: readonly string[]): Region[] {
    const exclusions = patterns.filter((pattern) => pattern.startsWith('!')).map((pattern) => pattern.slice(1));
    const included = patterns.filter((pattern) => !pattern.startsWith('!'));
    if (included.length === 0 && exclusions.length > 0) included.push('.');
    const key = exclusions.join('\0');
    const group = this.byExclusions.get(key) ?? {
      excluded: this.expand(exclusions).map(compileGlob),
      regions: new Map(),
    };
    this.byExclusions.set(key, group);

    return [...new Set(this.expand(included))].map((text) => {
      const region = group.regions.get(text) ?? this.add(compileGlob(text), group.excluded);
      group.regions.set(text, region);
      region[side].push(task);
      return region;
    });
  }

  /** Fills in `meets`, once all is declared. */
  compare(): void {
    const groups = [...this.byPrefix.values()].map((own) => ({ own, above: this.groupsAbove(own[0] as Region) }));
    let pairs = 0;
    for (const { own, above } of groups) {
      pairs += weightOf(own) * above.reduce((sum, group) => sum + weightOf(group), (own.length - 1) / 2);
      if (pairs > LIMITS.patternPairs) {
        throw usageError(
          `the plan has more than ${LIMITS.patternPairs} pairs of patterns to compare. Start its wildcards in deeper folders`,
        );
      }
    }
    for (const { own, above } of groups) {
      for (const [index, region] of own.entries()) {
        for (const group of above) for (const other of group) this.link(region, other);
        for (let at = 0; at <= index; at++) this.link(region, own[at] as Region);
      }
    }
  }

  private expand(patterns: readonly string[]): string[] {
    return patterns.flatMap((pattern) => {
      const alternatives = expandBraces(pattern);
      this.patternCount += alternatives.length;
      if (this.patternCount > LIMITS.patterns) {
        throw usageError(`the plan has more than the limit of ${LIMITS.patterns} paths and patterns`);
      }
      return alternatives;
    });
  }

  private add(glob: Glob, excluded: readonly Glob[]): Region {
    const region: Region = { glob, excluded, readers: [], writers: [], meets: [] };
    if (this.tree.shared.hasAllOf(glob, () => this.isFile(region))) return region;
    const prefix = glob.prefix.join('/');
    if (!this.byPrefix.has(prefix)) this.byPrefix.set(prefix, []);
    this.byPrefix.get(prefix)?.push(region);
    return region;
  }

  private groupsAbove({ glob }: Region): Region[][] {
    const prefix = glob.prefix.join('/');
    const groups: Region[][] = [];
    for (let end = prefix.indexOf('/', 1); end > 0; end = prefix.indexOf('/', end + 1)) {
      const group = this.byPrefix.get(prefix.slice(0, end));
      if (group) groups.push(group);
    }
    return groups;
  }

  private link(a: Region, b: Region): void {
    if (a.writers.length + b.writers.length === 0) return;
    if (a !== b && !overlaps(a.glob, this.isFile(a), b.glob, this.isFile(b))) return;
    if (excludesEither(a, b) || excludesEither(b, a)) return;
    a.meets.push(b);
    if (a !== b) b.meets.push(a);
  }

  private isFile(region: Region): boolean {
    if (region.isFile === undefined) {
      const { text, isLiteral } = region.glob;
      const kind = isLiteral ? this.tree.kindOf(text) : undefined;
      region.isFile = kind === undefined ? looksLikeFile(baseName(text)) : kind === 'file';
    }
    return region.isFile;
  }
}

/** Each exclusion is one more pattern to compare. */
function weightOf(regions: readonly Region[]): number {
  return regions.reduce((sum, region) => sum + 1 + region.excluded.length, 0);
}

/** An exclusion parts two regions only if it covers one of them whole. In doubt, they meet. */
function excludesEither(a: Region, b: Region): boolean {
  return a.excluded.some((exclusion) => covers(exclusion, a.glob) || covers(exclusion, b.glob));
}
