import type { Content } from '../common/content.js';
import type { Mark } from '../knowledge/facts.js';
import { isFolder, isSymlink } from '../linux/stat.js';
import { type Bytes, NO_BYTES } from '../overlay/view.js';
import { inSlices } from '../overlay/walk.js';
import { MIB } from '../policy/settings.js';
import { areStoredAs, isStoredAs } from './blobs.js';
import type { GitContext } from './context.js';
import { keptBytes, partingJobOf } from './file-history.js';
import { type Repository, type Stored, SUBMODULE } from './repository.js';

const MAX_HASHED_AT_ONCE = 1024 * 1024;

type JustCommitted = (path: string, session: string) => boolean;

/** Whether the path on disk holds that blob. `undefined` for a file too large to tell at once. */
export function holdsBlob({ tree }: GitContext, path: string, id: string): boolean | undefined {
  if ((tree.stat(path)?.size ?? 0) > MAX_HASHED_AT_ONCE) return undefined;
  const content = tree.read(path, MAX_HASHED_AT_ONCE);
  return content !== undefined && isStoredAs(content, id);
}

/** The same at any size, with requests served in between. */
export async function isOnDisk(context: GitContext, path: string, id: string): Promise<boolean> {
  const { tree, files } = context;
  const [quick, { tick }] = [holdsBlob(context, path, id), files.find(path).current];
  if (quick !== undefined) return quick;
  const bytes = { size: tree.stat(path)?.size ?? 0, read: (start = 0, end = 0) => tree.readPart(path, start, end) };
  return (await areStoredAs(bytes, id)) && files.find(path).current.tick === tick && !context.isBeingSaved(path);
}

/** Finishes the work in those of the paths that are as HEAD has them, or were when a session last changed them. */
export async function finishCommitted(
  context: GitContext,
  repository: Repository,
  paths: readonly string[],
): Promise<void> {
  const { work, files, tree } = context;
  if (paths.length === 0) return;
  const names = paths.map((path) => repository.repositoryPath(path));
  const committed = await repository.filesOf(await repository.head(), names);
  const finishWhole = (path: string, file: Stored): void => {
    const { mode = 0 } = tree.stat(path) ?? {};
    const sameMode = isSymlink(mode) || (file.mode === '100755') === ((mode & 0o100) !== 0);
    if (sameMode || !files.find(path).work.some(({ changedMode }) => changedMode)) work.committed(path);
  };
  const unsure: [string, Stored][] = [];
  await inSlices(paths, (path) => {
    if (!work.has(path)) return;
    const [file, stat] = [committed.get(repository.repositoryPath(path)), tree.stat(path)];
    const isSaved = !context.isBeingSaved(path);
    if (!file && isSaved && (!stat || isFolder(stat.mode))) work.committed(path);
    else if (file && isSaved && stat && holdsBlob(context, path, file.id)) finishWhole(path, file);
    else if (file) unsure.push([path, file]);
  });
  for (const [path, file] of unsure) {
    const isLarge = (tree.stat(path)?.size ?? 0) > MAX_HASHED_AT_ONCE && !context.isBeingSaved(path);
    if (isLarge && (await isOnDisk(context, path, file.id))) finishWhole(path, file);
    else await finishEarlierWork(context, path, file);
  }
}

/** Another session may have changed the file again since one's work was committed. */
async function finishEarlierWork(context: GitContext, path: string, { id }: Stored): Promise<void> {
  const { files } = context;
  const isCommitted = async (content: Content | undefined): Promise<boolean> => {
    const bytes = keptBytes(context, content);
    return bytes !== undefined && areStoredAs(bytes, id);
  };
  const { work: marks, current } = files.find(path);
  const isSettled = marks.length === 1 && !context.isBeingSaved(path) && marks[0]?.last?.blob === current.content?.blob;
  for (const mark of isSettled ? [] : marks) {
    const isDone = !mark.holdsRest && (await isCommitted(mark.last));
    if (isDone) finishMark(context, path, mark);
  }
}

/** The same, and also the work of each session whose lines HEAD has. Filters come through the mount. */
export async function finishCommittedLines(
  context: GitContext,
  repository: Repository,
  paths: readonly string[],
  hasJustCommitted: JustCommitted = () => false,
): Promise<void> {
  await finishCommitted(context, repository, paths);
  const names = paths.filter((path) => context.work.has(path)).map((path) => repository.repositoryPath(path));
  if (names.length === 0) return;
  const committed = await repository.filesOf(await repository.head(), names);
  const isText = (name: string): boolean => {
    const { lastPresent } = context.files.find(repository.treePath(name));
    return (
      (lastPresent?.content?.size ?? Infinity) <= context.settings.limits.mergeMiB * MIB &&
      committed.get(name)?.mode !== SUBMODULE
    );
  };
  const blobs = names
    .filter(isText)
    .flatMap((path) => (committed.get(path) ? [{ path, ...(committed.get(path) as Stored) }] : []));
  const bases = await repository.blobs.checkedOut(blobs);
  for (const [index, file] of blobs.entries())
    await finishLines(context, repository, file, bases[index] ?? NO_BYTES, hasJustCommitted);
}

async function finishLines(
  context: GitContext,
  repository: Repository,
  file: Stored & { path: string },
  base: Bytes,
  hasJustCommitted: JustCommitted,
): Promise<void> {
  const { files, tree } = context;
  const path = repository.treePath(file.path);
  const { work: marks, lastAuthor, current } = files.find(path);
  const job = await partingJobOf(context, path, base, (name) => name);
  const remaining = job && (await context.part('remainingWork', job));
  if (!remaining) return;
  const mode = tree.stat(path)?.mode;
  for (const mark of marks) {
    const { session, changedMode } = mark;
    const hasMore =
      mode === undefined
        ? session === lastAuthor || current.holders.includes(session)
        : changedMode && (file.mode === '100755') !== ((mode & 0o100) !== 0);
    const content = remaining.get(session);
    // A clean filter may leave out what still sets the two apart.
    const isCommitted =
      !hasMore &&
      (!content || (hasJustCommitted(path, session) && (await repository.blobs.idOf(file.path, content)) === file.id));
    if (isCommitted) finishMark(context, path, mark);
  }
}

/** Unless its session has changed the file again. Its lines may have gone along to a new name. */
function finishMark(context: GitContext, path: string, { session, time }: Pick<Mark, 'session' | 'time'>): void {
  const { work, current } = context.files.find(path);
  if (!work.some((mark) => mark.session === session && mark.time === time)) return;
  context.work.committed(path, session);
  if (current.movedTo !== undefined) finishMark(context, current.movedTo, { session, time });
}
