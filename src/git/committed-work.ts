import { createHash } from 'node:crypto';
import type { Content } from '../common/content.js';
import { isFolder, isSymlink } from '../linux/stat.js';
import { inSlices } from '../overlay/walk.js';
import type { GitContext } from './context.js';
import { type Difference, type Repository, splitNul, UNBORN } from './repository.js';

/** With more paths than this, listing the whole commit is simpler than naming them. */
const MAX_NAMED_PATHS = 200;
/** A larger file is taken to be the committed one if it is as long, or is stored outside git. */
const MAX_HASHED_BYTES = 8 * 1024 * 1024;
const MAX_POINTER_BYTES = 200;

interface CommittedFile {
  readonly mode: string;
  readonly id: string;
  /** Known at least where the file on disk is too large to hash. */
  readonly size?: number;
}

/** Whether git would store this content as that blob. Line ends may be converted, and Git LFS stores a pointer. */
function isStoredAs(content: Buffer, id: string): boolean {
  const isBlob = (bytes: Buffer): boolean =>
    createHash(id.length > 40 ? 'sha256' : 'sha1')
      .update(`blob ${bytes.length}\0`)
      .update(bytes)
      .digest('hex') === id;
  if (isBlob(content)) return true;
  if (content.includes('\r\n') && isBlob(Buffer.from(content.toString('latin1').replaceAll('\r\n', '\n'), 'latin1')))
    return true;
  const digest = createHash('sha256').update(content).digest('hex');
  return isBlob(
    Buffer.from(`version https://git-lfs.github.com/spec/v1\noid sha256:${digest}\nsize ${content.length}\n`),
  );
}

/** Whether the path on disk holds that blob. `undefined` for a file too large to tell cheaply. */
export function holdsBlob({ tree }: GitContext, path: string, id: string): boolean | undefined {
  const content = tree.read(path, MAX_HASHED_BYTES + 1);
  if (content && content.length > MAX_HASHED_BYTES) return undefined;
  return content !== undefined && isStoredAs(content, id);
}

/** Finishes the work in those of the paths that are as HEAD has them. `latest` are the differences that led to HEAD. */
export async function finishCommitted(
  context: GitContext,
  repository: Repository,
  paths: readonly string[],
  latest: readonly Difference[] = [],
): Promise<void> {
  const { work, files, store, tree } = context;
  if (paths.length === 0) return;
  const committed = new Map<string, CommittedFile | undefined>(
    latest.map(({ path, newMode: mode, newId: id }) => [path, Number(mode) > 0 ? { mode, id } : undefined]),
  );
  const unknown = paths.filter(
    (path) => !committed.has(repository.repositoryPath(path)) || (tree.stat(path)?.size ?? 0) > MAX_HASHED_BYTES,
  );
  if (unknown.length > 0)
    for (const [path, file] of await listCommitted(repository, unknown)) committed.set(path, file);
  await inSlices(paths, (path) => {
    if (!work.has(path)) return;
    const file = committed.get(repository.repositoryPath(path));
    const isCommitted = (content: Content | undefined): boolean => {
      const comparable =
        file && content && content.size === (file.size ?? content.size) && content.size <= MAX_HASHED_BYTES;
      return comparable === true && store.has(content) && isStoredAs(store.read(content), file.id);
    };
    // Another session may have changed the file again since this one's work was committed.
    const finishEarlierWork = (): void => {
      for (const { session, last } of work.of(path)) if (isCommitted(last)) work.committed(path, session.name);
    };
    if (context.isBeingSaved(path))
      return isCommitted(files.find(path).lastPresent?.content) ? work.committed(path) : finishEarlierWork();
    const stat = tree.stat(path);
    if (!file || !stat) {
      if (!file && (!stat || isFolder(stat.mode))) work.committed(path);
      return;
    }
    const sameMode = isSymlink(stat.mode) || (file.mode === '100755') === ((stat.mode & 0o100) !== 0);
    const sameContent =
      holdsBlob(context, path, file.id) ?? (file.size === stat.size || (file.size ?? stat.size) < MAX_POINTER_BYTES);
    if (!sameContent) finishEarlierWork();
    else if (sameMode || !work.of(path).some(({ changedMode }) => changedMode)) work.committed(path);
  });
}

async function listCommitted(repository: Repository, paths: readonly string[]): Promise<Map<string, CommittedFile>> {
  const head = await repository.head();
  const committed = new Map<string, CommittedFile>();
  if (head === UNBORN) return committed;
  const nameable = paths.length <= MAX_NAMED_PATHS && paths.every((path) => path.isWellFormed());
  const named = nameable ? paths.map((path) => repository.repositoryPath(path)) : [];
  for (const line of splitNul(
    await repository.git(['ls-tree', '-r', '-l', '-z', '--full-tree', head, '--', ...named]),
  )) {
    const tab = line.indexOf('\t');
    const [mode = '', , id = '', size] = line.slice(0, tab).split(/ +/);
    committed.set(line.slice(tab + 1), { mode, id, size: Number(size) });
  }
  return committed;
}
