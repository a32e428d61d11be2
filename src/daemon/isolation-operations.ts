import { usageError } from '../common/errors.js';
import { parentPath } from '../common/paths.js';
import { patiently } from '../common/wait.js';
import { CONTROL_FOLDER } from '../control/protocol.js';
import { gitPartyOf, isWithGuests } from '../git/belonging.js';
import type { Repository } from '../git/repository.js';
import type { SharedRepository } from '../git/shared-repository.js';
import type { StagingArea } from '../git/staging-area.js';
import { OwnTree, type Wanted } from '../isolation/own-tree.js';
import { StillTree } from '../overlay/still-tree.js';
import { isGuestName } from '../policy/traits.js';
import type { Session } from '../sessions/session.js';
import type { Handlers } from './control.js';
import type { Fence } from './fence.js';

const MAX_LISTED = 5;

/** What `writefence isolate` asks. */
export function isolationOperations(fence: Fence): Handlers<'isolate' | 'committable'> {
  const { repositories, knowledge, gate, tree, clock, recorder } = fence;
  const { context } = repositories;
  const refreshed = new WeakSet<StagingArea>();
  let count = 0;

  function sessionNamed(name: string): Session | undefined {
    const live = fence.liveSession(name);
    if (live || knowledge.session(name) || knowledge.workers().includes(name)) return live;
    throw usageError(`there is no session ${name}. \`writefence status\` lists them`);
  }

  function wantedFor(names: readonly string[], cwd: string): Wanted {
    const sessions = names.map(sessionNamed);
    const parties = sessions.flatMap((session) => (session ? [gitPartyOf(context, session)] : []));
    const isOwn = (name: string): boolean => names.includes(name) || parties.some((party) => party.isOwn(name));
    const indexIn = (repository: Repository): string => {
      const own = sessions[0] && repositories.at(repository.layout.workTree ?? '')?.areaFor(sessions[0]).index;
      return own && tree.stat(own) ? own : repository.path('index');
    };
    return {
      party: { isOwn, hides: ({ session }) => !isOwn(session) },
      hasStrays: names.some(isGuestName) || sessions.some((session) => session && isWithGuests(context, session)),
      cwd,
      unfinished: new Set(beingWritten().filter((path) => repositories.ignoresFile(path))),
      repositories: repositories.all().map(({ repository }) => repository),
      indexIn,
      repositoryAt: (folder) => repositories.at(folder)?.repository,
      couldCommit: (path) => repositories.couldCommit(path),
      isTracked: (path) => repositories.at(parentPath(path))?.listing.isTracked(path) === true,
    };
  }

  /** The search for changes writes no index. With times that are out of date, it would read every file every time. */
  async function prepareIndex(shared: SharedRepository | undefined, name: string): Promise<void> {
    await shared?.listing.refresh();
    if (!shared?.isGuarded) return;
    const session = sessionNamed(name);
    const area = shared.areaFor(session);
    area.lacksTimes ||= !refreshed.has(area);
    refreshed.add(area);
    await shared.prepareToRead(session, true);
  }

  function beingWritten(): string[] {
    return [...fence.handles.all()].flatMap(({ writer, file }) => (writer && file.path) || []);
  }

  return {
    async isolate({ session: caller, process }, { session = caller.name, along, cwd, masked }) {
      await Promise.all(
        [...new Set(['', cwd].map((folder) => repositories.at(folder)))].map((shared) => prepareIndex(shared, session)),
      );
      await Promise.all([...fence.saves.context.saves.values()].map(({ judging }) => judging));
      const wanted = wantedFor([session, ...along], cwd);
      const now = Math.ceil((clock.now() + clock.skew()) * 1000);
      const time = { seconds: Math.floor(now / 1000), nanoseconds: (now % 1000) * 1e6 };
      const still = new StillTree(tree, fence.foundations.state.dir, time, (path, error) => {
        const reason = `another's change could not be kept from your isolated command (${error}), so it cannot read this file`;
        recorder.tell(caller.name, { kind: 'notice', path, reason, next: 'run the command again' });
      });
      const name = `still-${++count}`;
      fence.foundations.processes.watchExit(process.pid, fence.stills.add(name, still));
      // Half of an object file would pass for a whole one.
      for (const path of wanted.unfinished) if (gate.placeOf(path).unguarded === 'output') still.hide(path);
      const leftOut = await new OwnTree(context, still, wanted).arrange();
      for (const path of masked) still.hide(path);
      return {
        folder: `${CONTROL_FOLDER}/${name}`,
        leftOut: leftOut.slice(0, MAX_LISTED),
        leftOutCount: leftOut.length,
      };
    },

    committable(_, { files, folders }) {
      const isIgnored = (path: string, isFolder: boolean): boolean =>
        gate.zoneOf(path, isFolder) !== 'guarded' ||
        (repositories.isIgnored(path, isFolder) && !repositories.isTracked(path));
      return patiently(() => [
        ...files.filter((path) => !isIgnored(path, false)),
        ...folders.filter((path) => !isIgnored(path, true)),
      ]);
    },
  };
}
