import { isWithin } from '../common/paths.js';
import type { Mark } from '../knowledge/facts.js';
import { isOwn } from '../policy/commit-rights.js';
import { isGuestName } from '../policy/traits.js';
import { isDeclaredFor } from '../policy/write-rights.js';
import type { Session } from '../sessions/session.js';
import type { GitContext } from './context.js';
import { MAX_NAMED_PATHS, type Repository } from './repository.js';

/** How a session's git treats someone's work: as its `own`, as on a plain disk, as its own once named, or not at all. */
export type Standing = 'own' | 'free' | 'if named' | 'others';

export function isWithGuests({ sessions }: GitContext, session: Session): boolean {
  return !session.traits.hasOwnIndex || session === sessions.lone;
}

/** Whether the name is of the session's own party. */
export function isOwnParty(context: GitContext, session: Session, name: string): boolean {
  const { lone } = context.sessions;
  if (!lone || !isWithGuests(context, session)) return isOwn(session, name);
  return name === lone.name || isGuestName(name);
}

export function standingOf(
  context: GitContext,
  session: Session,
  { session: name, isInherited }: Pick<Mark, 'session' | 'isInherited'>,
): Standing {
  if (isOwnParty(context, session, name)) return 'own';
  if (!session.traits.hasOwnIndex) return context.sessions.live.has(name) ? 'others' : 'free';
  const author = context.liveSession(name);
  if (author) return isGuestName(name) || (isInherited && session.lineage.includes(author)) ? 'if named' : 'others';
  const endedAt = context.files.knowledge.session(name)?.endedAt ?? 0;
  return session.lineage.some(({ start }) => start < endedAt) ? 'if named' : 'free';
}

export const isHidden = (standing: Standing): boolean => standing === 'if named' || standing === 'others';

/** Whose lines an own version of a file has, and whose it lacks. Any others count as nobody's. */
export interface Party {
  isOwn(name: string): boolean;
  hides(mark: Mark): boolean;
}

export function gitPartyOf(context: GitContext, session: Session): Party {
  return {
    isOwn: (name) => isOwnParty(context, session, name),
    hides: (mark) => isHidden(standingOf(context, session, mark)),
  };
}

/** The work in the path that the session's git must leave alone. */
export function hiddenMarks(context: GitContext, session: Session, path: string): Mark[] {
  return context.files.find(path).work.filter(gitPartyOf(context, session).hides);
}

export function ownMarks(context: GitContext, session: Session, path: string): Mark[] {
  return context.files.find(path).work.filter((mark) => isOwnParty(context, session, mark.session));
}

export const namesOf = (marks: readonly Mark[]): string[] => marks.map(({ session }) => session);

export function hasWriteSet({ lineage }: Session): boolean {
  return lineage.some(({ write }) => write !== undefined);
}

/** Some paths of the tree at and below which the session may commit everything: few enough to name to git. */
export function whollyDeclared({ lineage }: Session): string[] {
  const levels = lineage.flatMap(({ write, readOnly }) => (readOnly ? [[]] : write ? [write.wholePaths] : []));
  const [own = [], ...above] = levels.map((paths) => paths.slice(0, MAX_NAMED_PATHS));
  return own.filter(
    (path) => path.isWellFormed() && above.every((paths) => paths.some((each) => isWithin(path, each))),
  );
}

/** In a linked worktree, a write set applies from that one's root too. */
export function mayCommitPath(
  { settings }: GitContext,
  session: Session,
  repository: Repository,
  path: string,
): boolean {
  const paths = repository.isLinked ? [path, repository.repositoryPath(path)] : [path];
  return !session.traits.hasOwnIndex || paths.some((each) => isDeclaredFor(session, each, settings));
}

/** Whether a file whose lines cannot be parted from these sessions' goes whole with the first commit. */
export function goesWhole({ settings, files, clock }: GitContext, path: string, others: readonly string[]): boolean {
  const isLeftAlone = ({ session, time }: Mark): boolean =>
    !others.includes(session) || clock.now() - time >= settings.limits.abandonedSeconds;
  return settings.isShared(path) || files.find(path).work.every(isLeftAlone);
}
