import { baseName } from '../common/paths.js';
import type { GitContext } from './context.js';
import type { Repository } from './repository.js';
import type { StagingArea } from './staging-area.js';

const REFS = 'refs/writefence';

/**
 * git prunes what neither a ref nor the index that it sees refers to. So each of these areas that has staged anything
 * gets a ref, to a tree that holds its blobs, and every other area loses its ref.
 */
export async function keepStagedObjects(
  { tree }: GitContext,
  repository: Repository,
  areas: readonly StagingArea[],
): Promise<void> {
  const prefix = `${REFS}/${repository.isLinked ? `in-${baseName(repository.layout.gitDir)}` : 'main'}/`;
  const head = await repository.head();
  const updates = new Map<string, string>();
  const isPacked = repository.text(repository.commonPath('packed-refs'))?.includes(` ${prefix}`);
  if (isPacked || repository.usesReftable || tree.stat(repository.commonPath(REFS))) {
    const refs = (await repository.git(['for-each-ref', '--format=%(refname)', prefix])).toString().split('\n');
    for (const ref of refs.slice(0, -1)) updates.set(ref, `delete ${ref}\n`);
  }
  for (const { index, base, party } of areas.filter(({ index }) => tree.stat(index))) {
    const staged = await repository.diffIndex(index, base ?? head);
    const ids = new Set(staged.flatMap(({ newMode, newId }) => (/^1[02]0/.test(newMode) ? [newId] : [])));
    if (ids.size === 0) continue;
    const input = Buffer.from([...ids].map((id) => `100644 blob ${id}\t${id}\n`).join(''));
    const holder = (await repository.git(['mktree', '--missing'], { input })).toString().trim();
    updates.set(prefix + party, `update ${prefix}${party} ${holder}\n`);
  }
  if (updates.size > 0)
    await repository.git(['update-ref', '--stdin'], { input: Buffer.from([...updates.values()].join('')) });
}
