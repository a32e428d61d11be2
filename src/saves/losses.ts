import { sleep } from '../common/clock.js';
import { describeLines } from '../common/notice-text.js';
import { shellWord } from '../common/text.js';
import type { Notice } from '../control/protocol.js';
import type { Loss } from '../judging/job-types.js';
import { NONE, type Untold } from '../knowledge/file-record.js';
import { isSymlink } from '../linux/stat.js';
import { MIB } from '../policy/settings.js';
import type { Session } from '../sessions/session.js';
import type { LineRange } from '../text/line-range.js';
import type { SaveContext } from './context.js';
import { keptVersions } from './kept-versions.js';
import { HEAD_START } from './time-limits.js';
import { isJournal, othersWorkIn } from './unread-work.js';

// Whoever loses work to another session is told, and so is that session.

const LONG_TEXT_BYTES = 32 * 1024;

/** Tells the loser what the taker has done, in words about "your" work. Where that `isTaken`, the taker hears of it too. */
export function tellOfTaking(
  { recorder, undoingOf }: SaveContext,
  { loser, taker, path }: { loser: string; taker: string; path: string },
  what: string,
  { lines, isTaken = true }: { lines?: readonly LineRange[]; isTaken?: boolean } = {},
): Notice[] {
  // That is what an undo is for, and it has a notice of its own.
  const undoing = undoingOf(taker);
  if (undoing?.members.has(loser)) return [];
  const next = 'check the file; `writefence history` lists the version with your lines';
  const told = recorder.tell(loser, { kind: 'notice', path, other: taker, lines, reason: `${taker} ${what}`, next });
  if (!isTaken || [...(undoing?.kin ?? [])].some(({ name }) => name === loser)) return [told];
  const reason = `you ${what.replace(/\byour\b/, () => `${loser}'s`)}`;
  const remedy = `if that was not meant, \`writefence history ${shellWord(path)}\` lists the version to restore`;
  return [told, recorder.tell(taker, { kind: 'notice', path, other: loser, lines, reason, next: remedy })];
}

/** Whether a change of the session's may cost others unfinished lines. */
export function endangersWork(context: SaveContext, session: Session, path: string): boolean {
  return othersWorkIn(context, session, path).length > 0 && !context.isIgnored(path) && !isJournal(context, path);
}

/** The marks of work are looked for at `now`, for a file that has been moved already. */
export function tellOfDeletion(
  context: SaveContext,
  session: Session,
  path: string,
  what = 'deleted the file with your uncommitted change',
  now = path,
): readonly Notice[] {
  if (!context.work.has(now) || context.isIgnored(path) || isJournal(context, path)) return NONE;
  // A symbolic link is work too, and has no versions.
  const others = context.work.of(now, session).filter((mark) => mark.session.name !== session.name);
  const holders = othersWorkIn(context, session, now).map((mark) => mark.session);
  return others
    .filter(({ session: other, last }) => holders.includes(other) || (last && isSymlink(last.mode)))
    .flatMap((mark) => tellOfTaking(context, { loser: mark.session.name, taker: session.name, path }, what));
}

/** Finds out what a save has taken from whom. Until that is done the knowledge has it as untold, for a new daemon to do. */
export function tellOfLosses(context: SaveContext, path: string, { tick, since }: Untold): void {
  const { files, store, tree, settings } = context;
  const file = files.find(path);
  const earlier = file.versions.filter((version) => version.tick < tick);
  const { content, authors: [taker = ''] = [] } = file.versions.find((version) => version.tick === tick) ?? {};
  const holders = new Set(earlier.flatMap((version) => version.holders).filter((holder) => holder !== taker));
  // The file may be renamed meanwhile, and then its record goes along.
  const done = (): void => {
    const now =
      files.find(path) === file ? path : [...files.knowledge.filesInUse()].find(([, each]) => each === file)?.[0];
    if (now !== undefined) files.learn({ is: 'told', path: now, tick });
  };
  const before = earlier.findLast((version) => version.content)?.content;
  if (!content || !before || Math.max(before.size, content.size) > settings.limits.mergeMiB * MIB) {
    for (const holder of before ? holders : [])
      tellOfTaking(context, { loser: holder, taker, path }, 'replaced the file with your uncommitted change');
    done();
    return;
  }
  const after = (store.has(content) ? undefined : tree.read(path, content.size)) ?? {
    ...store.filesOf(content),
    size: content.size,
  };
  const input = { versions: keptVersions(store, earlier), after, session: taker, since };
  const compare = (): Promise<Loss[]> => context.comparer.losses(input);
  const job = before.size > LONG_TEXT_BYTES ? sleep(context.clock, HEAD_START).then(compare) : compare();
  const told = job.then((losses) => {
    for (const { author, lines, isReformed } of losses) {
      const whose = `your ${holders.has(author) ? 'uncommitted ' : ''}${describeLines(lines)}`;
      const what = `${isReformed ? 'moved, reformatted or ticked' : 'replaced'} ${whose}`;
      tellOfTaking(context, { loser: author, taker, path }, what, {
        lines,
        isTaken: holders.has(author) && !isReformed,
      });
    }
  });
  context.background('looking for replaced lines', told.finally(done));
}
