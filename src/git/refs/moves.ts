import { isWithin, pathBelow } from '../../common/paths.js';
import type { Mutation } from '../../overlay/mutation.js';
import { asCommit, type Repository } from '../repository.js';

/** A branch, or a detached HEAD, goes from one commit to another. It is made without a `from`, and deleted without a `to`. */
export interface Move {
  /** Its file, or the one that it would have if it were not packed. */
  readonly path: string;
  readonly from: string | undefined;
  readonly to: string | undefined;
}

/** Whether a change of this file could move a branch or HEAD. It looks at the name alone. */
export const mayBeRef = (path: string): boolean =>
  /\/(?:HEAD|packed-refs|tables\.list)$|\/refs\/heads\//.test(path) && !/\.lock$|\/logs\/(?:HEAD|refs\/)/.test(path);

export function isBranch(repository: Repository, path: string): boolean {
  return isWithin(path, repository.commonPath('refs/heads')) && !path.endsWith('.lock');
}

/** What the mutation does to branches, going by the values in the files. Packing a ref moves nothing. */
export function movesOf(repository: Repository, { op, path, to = path }: Mutation): Move[] {
  const installs = op === 'rename' || op === 'link';
  if (!installs && op !== 'unlink') return [];
  let moves: Move[] = [];
  if (to === repository.commonPath('packed-refs'))
    moves = packedMoves(repository, installs ? repository.text(path) : '');
  else if (
    isBranch(repository, to) ||
    (to === repository.path('HEAD') && installs && to === repository.headRefPath())
  ) {
    const text = installs ? repository.text(path) : repository.packedCommit(to);
    if (!text?.startsWith('ref:')) moves = [{ path: to, from: repository.commitIn(to), to: asCommit(text) }];
  }
  return moves.filter(({ from, to }) => from !== to);
}

function packedMoves(repository: Repository, text = ''): Move[] {
  const branchesIn = (packed: string): Map<string, string> =>
    new Map(
      [...packed.matchAll(/^([0-9a-f]+) (refs\/heads\/.+)$/gm)].map(([, commit = '', name = '']) => [name, commit]),
    );
  const after = branchesIn(text);
  return [...branchesIn(repository.text(repository.commonPath('packed-refs')) ?? '')].flatMap(([name, from]) => {
    const [path, to] = [repository.commonPath(name), after.get(name)];
    return from === to || repository.text(path) !== undefined ? [] : [{ path, from, to }];
  });
}

export const branchNameOf = (repository: Repository, { path }: Move): string =>
  pathBelow(repository.commonPath('refs/heads'), path);
