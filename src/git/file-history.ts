import type { Content } from '../common/content.js';
import { patiently } from '../common/wait.js';
import type { KnownFile } from '../knowledge/knowledge.js';
import { SystemError } from '../linux/libc.js';
import type { Bytes } from '../overlay/view.js';
import type { PartingJob } from '../parting/jobs.js';
import { MIB } from '../policy/settings.js';
import { shapeOf } from '../saves/files.js';
import { keptVersions } from '../saves/kept-versions.js';
import type { GitContext } from './context.js';

/** The name under which a session's lines are told apart, or `undefined` to count them as nobody's. */
export type Labelling = (session: string) => string | undefined;

/** What is known of the path, brought in line with the disk. */
export function fileAt({ files, tree }: GitContext, path: string): KnownFile {
  return files.at(path, shapeOf(tree.stat(path)));
}

export function keptBytes({ store }: GitContext, content: Content | undefined): Bytes | undefined {
  if (!content || !store.has(content)) return undefined;
  return {
    size: content.size,
    read: (start, end) => store.read(content, start, end),
    isGone: () => !store.has(content),
  };
}

/** The last content that the path had, which a rename may have taken elsewhere. Throws `Wait` while it is being kept. */
export function keepLast(context: GitContext, path: string): Bytes | undefined {
  const { current, lastPresent } = fileAt(context, path);
  const content = lastPresent?.content;
  const holder = current.content ? path : current.movedTo;
  try {
    const isThere = holder !== undefined && !context.isBeingSaved(holder);
    if (isThere && content && fileAt(context, holder).current.content?.blob === content.blob)
      context.store.keep(content, context.tree.place(holder), true);
  } catch (error) {
    if (!(error instanceof SystemError)) throw error;
  }
  return keptBytes(context, content);
}

/** The file's past up to its last content, or `undefined` where that or git's `base` is too large to compare by lines. */
export function partingJobOf(
  context: GitContext,
  path: string,
  base: Bytes,
  labelOf: Labelling,
  rest?: string,
): Promise<PartingJob | undefined> {
  const maxBytes = context.settings.limits.mergeMiB * MIB;
  return patiently(() => {
    const { lastPresent, versions, work } = fileAt(context, path);
    if (!lastPresent?.content || Math.max(lastPresent.content.size, base.size) > maxBytes) return undefined;
    if (!keepLast(context, path)) return undefined;
    const labelsOf = (names: readonly string[]): string[] => [...new Set(names.flatMap((name) => labelOf(name) ?? []))];
    const resting = labelsOf(work.flatMap(({ session, holdsRest }) => (holdsRest ? [session] : [])));
    const kept = keptVersions(context.store, versions.slice(0, versions.indexOf(lastPresent) + 1));
    return {
      path,
      versions: kept.map(({ source, holders, ...version }) => ({
        ...version,
        holders: labelsOf(holders),
        source: source.size > maxBytes ? { file: '', size: source.size } : source,
      })),
      rest: rest === undefined ? resting.slice(-1) : [rest],
      base: base.read(),
    };
  });
}
