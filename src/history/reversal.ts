import { FILE_CLOCK_SLACK_SECONDS } from '../common/clock.js';
import { defaultFreedom, isInGitFolder, nestedGitFolderOf } from '../policy/names.js';
import type { Contents } from './contents.js';
import { type FileState, readState, sameState, statInTree } from './disk.js';
import type { Edit, Lineage } from './lineage.js';
import { Inseparable, loadState, NotKept, ownChanges, revertChange } from './own-changes.js';
import { ownEvents } from './selection.js';

/** A larger file of build output that only has to go is not read. */
const MOST_READ_BYTES = 4 * 1024 * 1024;

/** One file: where it is and what it holds now, and the same once the session's changes are taken back. */
export interface Reversal {
  file: Lineage;
  current: FileState | undefined;
  target: string;
  wanted: FileState | undefined;
}

type Ends = Pick<Reversal, 'current' | 'wanted'>;

/** Throws `Inseparable`. */
export function reverse(root: string, contents: Contents, file: Lineage, session: string): Reversal {
  const edits = ownEvents(file, session).filter((event) => event.kind === 'edit');
  const { current, wanted } = edits.some(({ record }) => record.zone)
    ? reverseWhole(root, contents, file, edits[0] as Edit)
    : reverseByLines(root, contents, file, session);
  let target = file.path;
  for (const event of file.events.toReversed()) {
    if (event.kind !== 'move' || event.record.session !== session) continue;
    if (wanted && event.path !== target) throw new Inseparable('it has been renamed again since');
    target = event.from;
  }
  return { file, current, target, wanted };
}

function reverseByLines(root: string, contents: Contents, file: Lineage, session: string): Ends {
  const current = file.displaced ? undefined : readState(root, file.path);
  const changes = ownChanges(file.events, session);
  const last = file.events.at(-1);
  let state = current;
  // What became of a file in a cache or in the tree's own git folder may have no record.
  const isUnwatched = isInGitFolder(file.path) ? !nestedGitFolderOf(file.path) : defaultFreedom(file.path);
  if (isUnwatched && last?.kind === 'move' && last.record.session === session) {
    if (changes[0]?.kind === 'edit' && !changes[0].before) return { current, wanted: undefined };
    const changedAt = (statInTree(root, file.path)?.mtimeMs ?? Infinity) / 1000;
    // In a cache, a change to such a file is on record for as long as it is unfinished work.
    const mayDiffer =
      !current || (isInGitFolder(file.path) && changedAt > last.record.start - FILE_CLOCK_SLACK_SECONDS);
    if (mayDiffer && !file.latest) throw new NotKept();
    if (mayDiffer) state = loadState(contents, file.latest?.content);
  }
  return { current, wanted: changes.reduceRight((later, change) => revertChange(contents, later, change), state) };
}

/** What is not guarded is kept only as a session first finds it, so it goes back to that or not at all. */
function reverseWhole(root: string, contents: Contents, file: Lineage, first: Edit): Ends {
  const later = file.events.slice(file.events.indexOf(first)).filter(({ kind }) => kind === 'edit');
  if (later.some(({ record }) => record.session !== first.record.session))
    throw new Inseparable('it has been changed since');
  const wanted = loadState(contents, first.before);
  const stat = file.displaced ? undefined : statInTree(root, file.path);
  if (!stat || stat.isDirectory()) return { current: undefined, wanted };
  const isUnread = !wanted && stat.size > MOST_READ_BYTES;
  const current = isUnread ? { bytes: Buffer.alloc(0), mode: stat.mode, isUnread } : readState(root, file.path);
  const changedAt = Math.min(stat.mtimeMs, stat.ctimeMs) / 1000;
  const hasNoRecord = changedAt > (file.latest?.until ?? 0) + 2 * FILE_CLOCK_SLACK_SECONDS;
  if (hasNoRecord && stat.nlink === 1 && !isInGitFolder(file.path) && !sameState(current, wanted))
    throw new Inseparable('it has been changed since, outside the mount');
  return { current, wanted };
}
