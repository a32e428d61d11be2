import { Exit, onlyTheUserMay, UserError, usageError } from '../common/errors.js';
import { isWithin } from '../common/paths.js';
import { shellWord } from '../common/text.js';
import { patiently } from '../common/wait.js';
import { type Claim, CONFIG_FILE } from '../control/protocol.js';
import { isFile, isFolder } from '../linux/stat.js';
import { isOwn } from '../policy/commit-rights.js';
import { exactPattern, PatternSet } from '../policy/patterns.js';
import { holds, isDeclaredFor, mayWriteAtAll } from '../policy/write-rights.js';
import {
  amend,
  amendmentsOf,
  fixedPart,
  GRANTED,
  grantTo,
  isGranted,
  without,
  withRevoked,
} from '../sessions/grants.js';
import type { Session } from '../sessions/session.js';
import type { Handlers } from './control.js';
import type { Fence } from './fence.js';
import { describeSession } from './inquiries.js';

const MAX_LABEL_LENGTH = 200;

/** Claiming, releasing, overwriting, granting and revoking. */
export function rightsOperations(
  fence: Fence,
): Handlers<'claim' | 'release' | 'overwrite' | 'grant' | 'answer' | 'revoke' | 'label'> {
  const { sessions, settings, work, tree, files } = fence;

  function liveSession(name: string): Session {
    const found = fence.liveSession(name);
    if (!found) throw usageError(`no live session is named ${name}`);
    return found;
  }

  function requireClaimable(session: Session, path: string): void {
    const shown = path || '.';
    const isDeclared = session.write?.matches(path) === true;
    const widens = !isDeclaredFor(session, path, settings) && !session.mayClaim.matches(path);
    const beyondParent = session.parent && !isDeclaredFor(session.parent, path, settings);
    if (
      !mayWriteAtAll(session, settings) ||
      widens ||
      beyondParent ||
      (!session.traits.isUser && path === CONFIG_FILE && !isDeclared)
    ) {
      if (exactPattern(path) === path) fence.refusals.note(session, path);
      const grant = `writefence grant ${shellWord(session.name)} ${shellWord(shown)}`;
      throw new UserError(`${session.name} may not claim ${shown}. Ask the user to run: ${grant}`, Exit.conflict);
    }
    const wanted = new PatternSet([`./${path}`]);
    const isWide = /[*?{]/.test(path) || isFolder(tree.stat(path)?.mode ?? 0);
    for (const other of sessions.owners) {
      if (session.lineage.includes(other)) continue;
      const claims = other.claimed.matches(path) || other.claims.some((claim) => wanted.matches(claim.path));
      const declares =
        !isDeclared &&
        !settings.isShared(path) &&
        (holds(other, path) || (isWide && other.write?.reachesInto(fixedPart(path))));
      const note = other.claims.find((claim) => isWithin(path, claim.path) || wanted.matches(claim.path))?.note;
      if (claims || declares) {
        const how = claims
          ? `claimed by ${other.name}${note ? ` (${note})` : ''}`
          : `in the write set of ${other.name}`;
        throw new UserError(`${shown} is ${how}. Nothing was claimed`, Exit.conflict);
      }
    }
  }

  function requireOverwritable(session: Session, path: string): void {
    const stat = tree.stat(path);
    if (stat ? !isFile(stat.mode) : files.find(path).current.tick === 0) throw usageError(`${path || '.'} is no file`);
    const denial = fence.gate.denial(session, path);
    if (denial)
      throw new UserError(
        `${session.name} may not write ${path}: ${denial.reason}. Next: ${denial.next}`,
        Exit.conflict,
      );
  }

  return {
    claim({ session }, { paths, note }) {
      if (!session.live) throw new UserError(`the session ${session.name} has ended, and can hold nothing`);
      for (const path of paths) requireClaimable(session, path);
      session.addClaims(paths, note);
      sessions.update(session);
      return { claimed: paths };
    },

    release({ session: caller }, { paths, session: name }) {
      const { knowledge } = files;
      const hasLeftWork = name !== undefined && !fence.liveSession(name) && knowledge.workOf(name).size > 0;
      const session = name === undefined ? caller : hasLeftWork ? undefined : liveSession(name);
      if (!caller.traits.isUser && !session?.lineage.includes(caller))
        throw new UserError('only a guest may release for another session');
      const wanted = paths && new PatternSet(paths.map((path) => `./${path}`));
      const isWanted = (path: string): boolean => wanted?.matches(path) ?? true;
      // A person who edits in one window may release in another.
      const parties =
        name === undefined
          ? knowledge
              .sessions()
              .map((member) => member.name)
              .concat(knowledge.workers())
              .filter((other) => isOwn(caller, other))
          : [name];
      const released = new Set(session?.claims.map(({ path }) => path).filter(isWanted));
      for (const party of new Set(parties)) {
        const own = [...knowledge.workOf(party)].filter(isWanted);
        work.release(party, own);
        for (const path of own) released.add(path);
        if (!paths && knowledge.session(party)?.commits.length) files.learn({ is: 'releasedCommits', session: party });
      }
      session?.setClaims(session.claims.filter(({ path }) => !isWanted(path)));
      if (session) sessions.update(session);
      return { session: name ?? caller.name, released: [...released].sort() };
    },

    async overwrite({ session: caller }, { paths, session: name }) {
      const session = name === undefined ? caller : liveSession(name);
      if (!caller.traits.isUser && !session.lineage.includes(caller))
        throw new UserError('only a guest may let another session overwrite');
      await patiently(() => {
        for (const path of paths) requireOverwritable(session, path);
      });
      const allowed = new Set([session.name]);
      for (const path of paths) {
        // A person who was refused in an editor asks for this in a terminal.
        const isRefused = (guest: Session): boolean =>
          guest.live && files.viewOf(files.find(path), guest).refusals !== undefined;
        const others = name === undefined && caller.traits.isUser ? [...fence.callers.guests()].filter(isRefused) : [];
        for (const { name: saver } of new Set([session, ...others])) {
          files.learn({ is: 'overwrites', path, session: saver });
          allowed.add(saver);
        }
      }
      return { sessions: [...allowed], paths };
    },

    grant({ session: caller }, { session: name, patterns }) {
      if (!caller.traits.isUser) throw new UserError('a named session cannot grant. Ask the user to run this command');
      const session = liveSession(name);
      if (patterns.some((pattern) => pattern.startsWith('!')))
        throw usageError('a grant cannot exclude: use `writefence revoke`');
      grantTo(session, patterns);
      sessions.update(session);
      fence.refusals.review();
      return describeSession(fence, session);
    },

    answer({ session: caller }, { id, grants }) {
      if (!caller.traits.isUser) throw onlyTheUserMay('grant or dismiss', caller.name);
      fence.refusals.answer(id, grants);
      return {};
    },

    revoke({ session: caller }, { session: name, patterns }) {
      const session = liveSession(name);
      if (!caller.traits.isUser && !session.lineage.includes(caller))
        throw new UserError('only a guest may revoke for another session');
      const before = amendmentsOf(session);
      const isGrant = ({ path, note }: Claim): boolean => note === GRANTED && patterns.includes(path);
      const taken = patterns.filter(
        (pattern) =>
          !isGranted(before, pattern) && !session.claims.some((claim) => isGrant(claim) && claim.path === pattern),
      );
      const revoked = new PatternSet(taken);
      const claims = session.claims.filter((claim) => !isGrant(claim) && !revoked.matches(claim.path));
      if (!session.write && claims.length === session.claims.length)
        throw usageError(`${name} has no write set to revoke from`);
      session.setClaims(claims);
      if (session.write) amend(session, withRevoked(before, patterns));
      session.mayClaim = without(session.mayClaim, taken);
      sessions.rightsShrank(session);
      sessions.update(session);
      return describeSession(fence, session);
    },

    label({ session }, { text }) {
      if (text.length > MAX_LABEL_LENGTH) throw usageError(`a label has at most ${MAX_LABEL_LENGTH} characters`);
      session.label = text || undefined;
      sessions.update(session);
      return describeSession(fence, session);
    },
  };
}
