import { type Change, isMerge, touches } from './commits.js';
import type { Grafting, Tip } from './grafting.js';

const MAX_SUSPECTS_TRIED = 30;

/** A commit cannot be put on the branch. */
export class Clash extends Error {
  constructor(
    readonly commit: Change,
    readonly paths: readonly string[],
  ) {
    super(`${commit.id} clashes`);
  }
}

/** The result, or the clash that it ran into. */
export function attempt<Result>(build: () => Result): Result | Clash {
  try {
    return build();
  } catch (error) {
    if (error instanceof Clash) return error;
    throw error;
  }
}

/** Applies commits away from the history in which they were made. */
export class Replay {
  private readonly positions: Map<Change, number>;
  private readonly othersByPath = new Map<string, Change[]>();

  /** `others` are those of `history` that stay behind. */
  constructor(
    readonly grafting: Grafting,
    history: readonly Change[],
    others: readonly Change[],
  ) {
    this.positions = new Map(history.map((commit, at) => [commit, at]));
    for (const commit of others)
      for (const path of commit.paths) {
        if (!this.othersByPath.has(path)) this.othersByPath.set(path, []);
        this.othersByPath.get(path)?.push(commit);
      }
  }

  /** The tree with the changes of all the commits. Throws `Clash`. */
  treeWith(tree: string, commits: readonly Change[]): string {
    return commits.reduce((sum, commit) => this.applied(commit, sum), tree);
  }

  /** Copies the commits onto the tip, but for those whose change is there already. Throws `Clash`. */
  extend(start: Tip, commits: readonly Change[]): { tip: Tip; copies: Map<Change, string> } {
    let tip = start;
    const copies = new Map<Change, string>();
    for (const commit of commits) {
      const tree = this.applied(commit, tip.tree);
      if (tree === tip.tree && (commit.paths.length > 0 || isMerge(commit))) continue;
      tip = this.grafting.copy(commit, tree, tip.id);
      copies.set(commit, tip.id);
    }
    return { tip, copies };
  }

  /** The commits that stay behind and changed the clashing files before, oldest first. */
  suspectsOf({ commit, paths }: Clash): Change[] {
    return this.othersBefore(commit, paths);
  }

  /** The commits that stay behind and that the clashing one builds on, with those that they build on. */
  needsOf({ commit, paths }: Clash): Change[] {
    const needed = [commit];
    for (const other of this.othersBefore(commit, [...paths, ...commit.paths])
      .slice(-MAX_SUSPECTS_TRIED)
      .reverse())
      if (needed.some((each) => this.buildsOn(each, other))) needed.push(other);
    return needed.slice(1).reverse();
  }

  /** Whether `other` could be taken out just before the commit, and no longer after it. */
  private buildsOn(commit: Change, other: Change): boolean {
    const canRevert = (from: string): boolean => {
      const { tree, clashes } = this.grafting.revert(other, from);
      return !clashes && tree !== from;
    };
    return (
      touches(other, new Set(commit.paths)) && !canRevert(commit.tree) && canRevert(this.grafting.treeBefore(commit))
    );
  }

  private applied(commit: Change, ours: string): string {
    const { grafting } = this;
    if (isMerge(commit)) return this.withoutOwnChange(commit, ours);
    const { tree, clashes } = grafting.apply(commit, ours);
    if (clashes) throw new Clash(commit, clashes);
    const contested = commit.paths.filter((path) => this.precedes(this.othersByPath.get(path)?.[0], commit));
    if (contested.length === 0) return tree;
    // Deleting another's lines merges cleanly where they never were, and the deletion is lost.
    const back = grafting.mergeTrees(ours, grafting.treeBefore(commit), tree);
    if (back.tree !== commit.tree) throw new Clash(commit, back.clashes ?? contested);
    return tree;
  }

  /** A merge can be left out only if git would make the same one by itself. */
  private withoutOwnChange(merge: Change, ours: string): string {
    const [first = '', second = ''] = merge.parents;
    const { tree, clashes = [] } = this.grafting.mergeCommits(first, second);
    if (tree !== merge.tree) throw new Clash(merge, clashes);
    return ours;
  }

  private othersBefore(commit: Change, paths: readonly string[]): Change[] {
    const others = new Set(paths.flatMap((path) => this.othersByPath.get(path) ?? []));
    return [...others]
      .filter((other) => this.precedes(other, commit))
      .sort((one, other) => (this.precedes(one, other) ? -1 : 1));
  }

  private precedes(other: Change | undefined, commit: Change): boolean {
    return other !== undefined && (this.positions.get(other) ?? 0) < (this.positions.get(commit) ?? 0);
  }
}
