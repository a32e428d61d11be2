import { NO_BYTES } from '../overlay/view.js';
import type { GitContext } from './context.js';
import { partingJobOf } from './file-history.js';
import type { Difference, Repository } from './repository.js';

const isFile = (mode: string): boolean => mode.startsWith('100');

/** What an index is to have where a commit has changed a file that was `staged`: both changes, if they do not clash. */
export async function restage(
  context: GitContext,
  repository: Repository,
  staged: Difference,
  committed: Difference,
): Promise<Difference | undefined> {
  const { path, oldMode, oldId } = committed;
  if (![oldMode, staged.newMode, committed.newMode].every(isFile)) return undefined;
  const blobs = [oldId, staged.newId, committed.newId].map((id) => ({ path, id }));
  const [base = NO_BYTES, ours = NO_BYTES, theirs = NO_BYTES] = await repository.blobs.checkedOut(blobs);
  const job = await partingJobOf(context, repository.treePath(path), base, (name) => name);
  const content = job && (await context.part('restage', { ...job, staged: ours.read(), committed: theirs.read() }));
  const newMode = staged.newMode === oldMode ? committed.newMode : staged.newMode;
  return content && { ...committed, newMode, newId: await repository.blobs.idOf(path, content, true) };
}
