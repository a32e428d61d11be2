import type { Content } from '../common/content.js';
import { childPath } from '../common/paths.js';
import { O_APPEND, O_TRUNC } from '../linux/files.js';
import { keepOld } from '../saves/keeping.js';
import { endangersWork, tellOfLosses } from '../saves/losses.js';
import { hasContents } from '../saves/unguarded.js';
import type { Overlay } from './context.js';
import type { Handle } from './handle.js';
import type { Node } from './node.js';

// A file with hard links changes under all its names. A writer sees to the first, and these steps to the others.

interface OtherName {
  readonly path: string;
  readonly zone: 'output' | undefined;
}

const onlyAppends = ({ flags }: Handle): boolean => (flags & (O_APPEND | O_TRUNC)) === O_APPEND;

function otherNamesOf({ gate }: Overlay, { otherLinks = [] }: Node): OtherName[] {
  return otherLinks.flatMap(({ folder, name }): OtherName[] => {
    const path = childPath(folder.path ?? '', name);
    const { zone, unguarded } = gate.placeOf(path);
    return zone === 'guarded' ? [{ path, zone: undefined }] : hasContents(unguarded) ? [{ path, zone: 'output' }] : [];
  });
}

/** Call when the file is opened to write. Throws `Wait`. */
export function keepOtherNames(overlay: Overlay, handle: Handle): void {
  const { context } = overlay.saves;
  const { file, actor } = handle;
  noteOtherNames(overlay, file);
  for (const { path, zone } of otherNamesOf(overlay, file)) {
    if (zone && !context.unguarded.isWorthKeeping(actor, { path, file, unguarded: zone })) continue;
    // While a save is under way, the knowledge has what the file held before.
    const isSettled = !context.saves.has(file.path ?? '');
    const content = isSettled ? context.files.at(path, file).current.content : undefined;
    if (content && !onlyAppends(handle) && (handle.flags & O_TRUNC || context.store.isModest(content.size)))
      keepOld(context, actor, path, content, handle.fd);
  }
}

/** Records what has been changed through the first name as a change of the others. Call before they are looked at. */
export function noteOtherNames(overlay: Overlay, file: Node): void {
  const { context } = overlay.saves;
  const { files, store, recorder } = context;
  const handle = file.changedThrough;
  if (!handle) return;
  if (!context.saves.has(file.path ?? '')) file.changedThrough = undefined;
  const { actor } = handle;
  for (const { path, zone } of otherNamesOf(overlay, file)) {
    const { content: before, tick } = files.find(path).current;
    if (!before) continue;
    const appends = onlyAppends(handle) && file.size >= before.size;
    const after: Content = appends ? store.extended(before, file) : store.newContent(file);
    const endangers = !zone && !appends && endangersWork(context, actor.session, path);
    files.learnAhead(
      files.change(actor.session, path, after, { stamp: file.stamp, work: zone ? undefined : 'guarded' }),
    );
    const bytes = appends ? after.size - before.size : after.size;
    recorder.record(actor, appends ? 'append' : 'write', path, { before, after, bytes, zone });
    if (endangers) tellOfLosses(context, path, { tick: tick + 1, since: tick });
  }
}
