import { UserError, usageError } from '../common/errors.js';
import { allProcesses, ancestorsOf, isRunning, processStatus } from '../linux/processes.js';
import type { Actor } from '../sessions/actor.js';
import type { Session } from '../sessions/session.js';
import { stampFamily } from '../sessions/stamping.js';
import type { Handlers } from './control.js';
import type { Fence } from './fence.js';
import { undoingOf } from './live-undo.js';

/** The process that the caller knows by this id. In a sandbox it has a PID namespace of its own. */
function resolvePid({ process: caller }: Actor, pid: number): number | undefined {
  const idsOf = (candidate: number): string[] => processStatus(candidate)?.('NSpid').split('\t') ?? [];
  const depth = idsOf(caller.pid).length;
  if (depth <= 1) return pid;
  const outermost = [caller.pid, ...ancestorsOf(caller.pid)].findLast((ancestor) => idsOf(ancestor).length === depth);
  const related = (candidate: number): boolean => [candidate, ...ancestorsOf(candidate)].includes(outermost ?? 0);
  return allProcesses().find((candidate) => idsOf(candidate)[depth - 1] === String(pid) && related(candidate));
}

function startedBy({ session, process: caller }: Actor): Session {
  if (session.starter !== caller.pid) throw usageError('only the process that started a session may do that');
  return session;
}

/** Starting and ending named sessions. */
export function sessionOperations(fence: Fence): Handlers<'start' | 'launched' | 'finish' | 'attach'> {
  const { sessions, callers, saves, recorder } = fence;
  return {
    start({ session: parent, process: caller }, spec) {
      // A guest whose terminal has closed did not run beside this session.
      fence.work.sessions();
      const undoing = spec.undoes === undefined ? undefined : undoingOf(fence, parent, spec.undoes);
      const session = sessions.start(spec, caller.pid, parent.traits.isRegistered ? parent : undefined);
      session.undoing = undoing;
      return { name: session.name, stamp: session.stamp };
    },

    launched(actor, { pid }) {
      const session = startedBy(actor);
      const command = resolvePid(actor, pid);
      if (command !== undefined && session.live) sessions.follow(session, command);
      return {};
    },

    async finish(actor, { rolledBack }) {
      const session = startedBy(actor);
      if (session.undoing) session.undoing.isRolledBack = rolledBack;
      await saves.settle(session);
      sessions.end(session);
      await fence.settled();
      return { notices: recorder.notices.ofThisLife(session), lateConflict: session.lateConflicts.any };
    },

    attach(actor, { pid: asked, ...spec }) {
      const pid = resolvePid(actor, asked);
      if (pid === undefined || !isRunning(pid)) throw usageError(`there is no process ${asked}`);
      const parent = callers.namedSessionOf(pid);
      const isOwn = actor.uid === 0 || actor.uid === Number.parseInt(processStatus(pid)?.('Uid') ?? '', 10);
      if (!isOwn || pid === process.pid || (!actor.session.traits.isUser && !parent?.lineage.includes(actor.session))) {
        throw new UserError(`the process ${asked} is not ${actor.session.name}'s to attach`);
      }
      const { processes: table } = fence.foundations;
      const host = callers.hosts.at(pid);
      if (parent?.live && parent.kind === 'agent' && (parent.pid === pid || host)) {
        sessions.attach(parent, spec);
        return {
          name: parent.name,
          processes: table.all().filter((each) => table.stampOf(each) === parent.stamp).length,
        };
      }
      const session = sessions.start(spec, pid, parent);
      session.starter = 0;
      const processes = stampFamily(table, pid, session.stamp);
      if (processes === 0) {
        sessions.end(session);
        throw new UserError(`cannot attach the process ${asked}. It must be your own`);
      }
      if (host) callers.hosts.moveTo(host, session);
      sessions.update(session);
      return { name: session.name, processes };
    },
  };
}
