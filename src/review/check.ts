import { ask } from '../client/control.js';
import { type Tree, treePath } from '../client/tree.js';
import { usageError } from '../common/errors.js';
import { isWithin } from '../common/paths.js';
import { MAX_REQUEST_BYTES, type PathVerdict } from '../control/protocol.js';
import { Repository } from './repository.js';

export type Action = 'write' | 'commit';

export interface CheckRequest {
  /** As the user typed them: absolute, or relative to `tree.cwd`. */
  paths?: readonly string[] | undefined;
  /** Asks about committing what is staged, at or below `paths` if there are any. */
  staged?: boolean | undefined;
  /** Asks about committing `paths`, in place of writing them. */
  commit?: boolean | undefined;
}

export interface CheckResult {
  allowed: boolean;
  action: Action;
  /** Where nothing is mounted nothing is held, and there are no verdicts. */
  mounted: boolean;
  verdicts: PathVerdict[];
}

/** Whether the calling process's session may write, or commit, some paths. */
export function check(tree: Tree, { paths = [], staged, commit }: CheckRequest): CheckResult {
  if (paths.length === 0 && !staged) throw usageError('name the paths to check, or pass --staged');
  const action = staged || commit ? 'commit' : 'write';
  const named = paths.map((path) => treePath(tree, path));
  if (tree.mount === 'unmounted') return { allowed: true, action, mounted: false, verdicts: [] };
  const isAsked = (path: string): boolean => named.length === 0 || named.some((folder) => isWithin(path, folder));
  const verdicts = verdictsOn(tree.root, staged ? stagedPaths(tree).filter(isAsked) : named, action);
  return { allowed: verdicts.every((verdict) => verdict.allowed), action, mounted: true, verdicts };
}

/** Asks the daemon about any number of tree paths. */
export function verdictsOn(root: string, paths: readonly string[], action: Action, undoes?: string): PathVerdict[] {
  const batches: string[][] = [];
  let room = 0;
  for (const path of paths) {
    const length = Buffer.byteLength(JSON.stringify(path)) + 1;
    if (length > room) {
      batches.push([]);
      room = MAX_REQUEST_BYTES / 2;
    }
    batches.at(-1)?.push(path);
    room -= length;
  }
  return batches.flatMap((batch) => ask(root, 'check', { paths: batch, action, undoes }));
}

/** A line for each path that is not allowed, and one for its next step. */
export function describeRefusals(verdicts: readonly PathVerdict[]): string[] {
  return verdicts
    .filter((verdict) => !verdict.allowed)
    .flatMap(({ path, holders, reason = 'not allowed', next }) => {
      const held = holders.every((name) => reason.includes(name)) ? '' : ` (held by ${holders.join(', ')})`;
      return [`${path || '.'}: ${reason}${held}`, ...(next ? [`  Next: ${next}`] : [])];
    });
}

/** What the next commit would change, apart from what a merge brings in. */
function stagedPaths(tree: Tree): string[] {
  const repository = Repository.of(tree);
  const changedFrom = (...commit: string[]): string[] =>
    repository.fields(['diff', '--cached', '--name-only', '--no-renames', '--no-relative', '-z', ...commit, '--']);
  const merging = repository.commitOf('MERGE_HEAD');
  const notMergedIn = merging === undefined ? undefined : new Set(changedFrom(merging));
  return changedFrom()
    .filter((path) => notMergedIn?.has(path) ?? true)
    .map((path) => repository.treePathOf(path))
    .filter((path) => !path.startsWith('../'));
}
