import { hasSameBytes } from '../common/content.js';
import { type FileRecord, isByOthers, NONE } from './file-record.js';
import type { Records } from './records.js';
import { basesOf, type View } from './view.js';

/** A file that is gone matters only to those who may save it from memory. */
function dropIdleViews(record: FileRecord): void {
  if (record.views.length > 0) record.views = record.views.filter((view) => basesOf(view).length > 0 || view.tornBy);
}

/** The deleter's own view stays only if a create that follows may need it. */
export function dropViewsAtDeletion(record: FileRecord, session: string, member: number | undefined): void {
  const isSpent = (view: View): boolean =>
    view.member === member &&
    view.read === 0 &&
    record.changesByOthers(session, basesOf(view)[0] ?? 0).length === 0 &&
    !view.tornBy &&
    !view.overwrites;
  record.views = record.views.filter((view) => !isSpent(view));
  dropIdleViews(record);
}

/** Whether the target's history is only the beginning of the source's: the file is coming back to an old name. */
function comesBack(source: FileRecord, target: FileRecord): boolean {
  const left = target.current.movedTo === undefined ? undefined : target.lastPresent;
  return source.versions.some(({ tick, content }) => tick === left?.tick && hasSameBytes(content, left.content));
}

/**
 * Takes a file's past along to its new name, and says whether the new name's record is now the file's own.
 * A name that is taken or remembered keeps its own past, so that saves from that are stale, and only others' changes join that.
 */
export function movePast(records: Records, from: string, to: string, mover: { name: string; id: number }): boolean {
  const [source, target] = [records.find(from), records.ensure(to)];
  if (!source?.lastPresent) return false;
  const left = source.copy();
  const isRemembered = target.current.content || target.views.length + target.untold.length > 0;
  const takesOver = !isRemembered || comesBack(source, target);
  if (takesOver) {
    // The object itself moves, since it stands for the file to the processes that have read it.
    source.work = target.work;
    records.replace(to, source);
  } else {
    const { versions } = source;
    const first = versions.findIndex((version, index) => index > 0 && isByOthers(version, mover.name));
    for (const [index, { content, authors, holders }] of (first < 0 ? [] : versions.slice(first - 1)).entries()) {
      target.add(content, index > 0 ? authors : [mover.name], index > 0 ? holders : NONE);
    }
  }
  left.views = left.views.filter(({ member }) => member !== mover.id);
  left.untold = NONE;
  dropIdleViews(left);
  left.add(undefined, [mover.name], NONE, to);
  records.replace(from, left);
  return takesOver;
}
