import { adapterNamed, explainSilence } from '../agents/known.js';
import { atMost } from '../common/clock.js';
import { isWithin } from '../common/paths.js';
import { patiently } from '../common/wait.js';
import type { Holders, PathVerdict, SessionInfo } from '../control/protocol.js';
import type { Rights } from '../hosting/briefing.js';
import { isOwn } from '../policy/commit-rights.js';
import { denyGitFile } from '../policy/git-files.js';
import { isInGitFolder } from '../policy/names.js';
import { type Denial, holds } from '../policy/write-rights.js';
import type { Session } from '../sessions/session.js';
import type { Handlers } from './control.js';
import type { Fence } from './fence.js';
import { isOverruled, undoingOf } from './live-undo.js';

const MAX_LISTED = 1000;
const COMPARING_SECONDS = 1.5;

/** The session's unfinished paths that git could commit. */
function unfinishedOf({ knowledge, repositories, gate }: Fence, name: string): string[] {
  return [...knowledge.workOf(name)].filter((path) => !repositories.ignoresFile(path) && !gate.isTransient(path));
}

function describeWork(paths: readonly string[]): Pick<SessionInfo, 'unfinished' | 'unfinishedCount'> {
  return { unfinished: paths.slice(0, MAX_LISTED).sort(), unfinishedCount: paths.length };
}

export function describeRights(session: Session): Rights {
  const { name, label, readOnly } = session;
  return {
    name,
    kind: session.traits.isRegistered ? 'named' : 'guest',
    label,
    parent: session.parent?.name,
    write: session.write ? [...session.write.patterns] : null,
    readOnly,
    mayClaim: [...session.mayClaim.patterns],
    claims: [...session.claims],
  };
}

/** Those of the config's `agents` have no hooks to send. */
function describeSilence({ callers }: Fence, session: Session): SessionInfo['unhooked'] {
  const hosts = callers.hosts.of(session);
  const adapter = hosts[0]?.adapter ?? adapterNamed(session.agent);
  if (!adapter || hosts.some(({ announces, hasMissedCall }) => announces || !hasMissedCall)) return undefined;
  const outdated =
    'Its calls come unannounced, as with the hooks of an earlier release. Run `writefence init`, and start it anew.';
  return { agent: adapter.name, why: hosts.length > 0 ? outdated : explainSilence(adapter) };
}

export function describeSession(fence: Fence, session: Session): SessionInfo {
  const { name, role, pid, start, live } = session;
  return {
    ...describeRights(session),
    live,
    role,
    pid,
    start: start + fence.clock.skew(),
    unhooked: describeSilence(fence, session),
    ...describeWork(unfinishedOf(fence, name)),
  };
}

/** The requests that only ask. */
export function inquiries(fence: Fence): Handlers<'status' | 'why' | 'who' | 'check' | 'unfinished'> {
  const { sessions, work, files, gate, repositories, recorder, settings, saves, clock, knowledge } = fence;

  let comparedAt = 0;

  /** A file may have been changed back to what HEAD has. Commits in a git directory outside the mount go unseen. */
  async function noticeFinishedWork(paths: Iterable<string>, since: number): Promise<void> {
    const isExternal = repositories.main?.repository.isExternal;
    const mayBeFinished = (path: string): boolean =>
      isExternal || files.find(path).work.some(({ time, created, last }) => time >= since && !(created && last));
    const asked = [...paths].filter((path) => mayBeFinished(path) && repositories.couldCommit(path));
    if (asked.length > 0) await atMost(clock, COMPARING_SECONDS, repositories.checkCommitted(asked));
  }

  function holdersOf(path: string): Omit<Holders, 'free'> {
    const owners = [...sessions.owners]
      .filter((owner) => holds(owner, path))
      .map((owner): Holders['owners'][number] => {
        const by = owner.claimed.matches(path) ? 'claim' : 'write set';
        const note = owner.claims.find((claim) => isWithin(path, claim.path))?.note;
        return { session: owner.name, label: owner.label, by, note };
      });
    const save = saves.context.saves.get(path);
    return {
      path,
      owners,
      unfinished: files.find(path).work.map(({ session, time }) => ({ session, time: time + clock.skew() })),
      saving: save?.holdsPath ? save.session : undefined,
      lastWriter: files.find(path).lastAuthor,
      shared: settings.isShared(path),
    };
  }

  function verdict(caller: Session, path: string, denial: Denial | undefined, enforced: boolean): PathVerdict {
    const { owners, unfinished } = holdersOf(path);
    const holders = [...new Set([...owners, ...unfinished].map(({ session }) => session))].filter(
      (name) => name !== caller.name,
    );
    return { path, allowed: !denial || !enforced, holders, reason: denial?.reason, next: denial?.next };
  }

  return {
    async status({ session: caller }) {
      const since = comparedAt;
      comparedAt = clock.now();
      await noticeFinishedWork(new Set(knowledge.workers().flatMap((name) => [...knowledge.workOf(name)])), since);
      const { root, state } = fence.foundations;
      const listed = new Set([...sessions.live.values(), ...sessions.owners, ...work.sessions()]);
      const infos = [...listed].map((session) => describeSession(fence, session));
      return {
        pid: process.pid,
        root,
        stateDir: state.dir,
        mode: settings.mode,
        self: describeSession(fence, caller),
        sessions: infos.filter(
          ({ kind, claims, unfinishedCount }) => kind === 'named' || claims.length + unfinishedCount > 0,
        ),
        ended: knowledge
          .workers()
          .flatMap((name) => (fence.liveSession(name) ? [] : [{ name, ...describeWork(unfinishedOf(fence, name)) }]))
          .filter(({ unfinishedCount }) => unfinishedCount > 0),
        waiters: [...saves.context.queue.waiters(), ...repositories.waiters(), ...fence.installs.waiters()].map(
          (waiter) => ({
            ...waiter,
            since: waiter.since + clock.skew(),
          }),
        ),
        refusals: fence.refusals.list(),
        problems: fence.problems(),
      };
    },

    why: ({ session }, { path, unseen }) =>
      unseen ? recorder.notices.unseen(session) : recorder.notices.recent(session, path),

    async who(_, { path }) {
      await noticeFinishedWork(work.has(path) ? [path] : [], comparedAt);
      const zone = await patiently(() => gate.zoneOf(path, false));
      return { ...holdersOf(path), free: zone === 'free' };
    },

    async check({ session }, { paths, action, undoes }) {
      if (action === 'commit') {
        const denials = await repositories.commitDenials(session, paths);
        // The pre-commit hook asks this, and warn mode refuses nothing.
        return paths.map((path) => verdict(session, path, denials.get(path), recorder.enforces));
      }
      const undoing = undoes === undefined ? undefined : undoingOf(fence, session, undoes);
      const denialOf = (path: string): Denial | undefined => {
        const denial = isInGitFolder(path)
          ? denyGitFile(session, path, false, fence.world)
          : gate.denial(session, path);
        return denial && undoing && isOverruled(fence, undoing, path, denial) ? undefined : denial;
      };
      return patiently(() => paths.map((path) => verdict(session, path, denialOf(path), true)));
    },

    async unfinished({ session: caller }) {
      const own = (): string[] =>
        work.sessions().flatMap((session) => (isOwn(caller, session.name) ? unfinishedOf(fence, session.name) : []));
      await repositories.checkCommitted(own());
      return [...new Set(own())].sort();
    },
  };
}
