import { existsSync } from 'node:fs';
import { Exit, exitCodeOf, messageOf, onlyTheUserMay, UserError } from '../common/errors.js';
import { formatNotices } from '../common/notice-text.js';
import { someOf } from '../common/text.js';
import type { ControlReply, OperationName, ReplyOf, RequestOf } from '../control/protocol.js';
import { SystemError } from '../linux/libc.js';
import type { ControlService } from '../overlay/virtual-files.js';
import type { Actor } from '../sessions/actor.js';
import type { Fence } from './fence.js';
import { HookService } from './hook-service.js';
import { inquiries } from './inquiries.js';
import { isolationOperations } from './isolation-operations.js';
import { parseRequest } from './request-shapes.js';
import { rightsOperations } from './rights-operations.js';
import { sessionOperations } from './session-operations.js';

export type Handlers<Names extends OperationName> = {
  [Name in Names]: (actor: Actor, request: RequestOf<Name>) => ReplyOf<Name> | Promise<ReplyOf<Name>>;
};

/** The client reads its reply and closes the file before the mount goes. */
const REPLY_SECONDS = 0.01;

/** Answers the requests that come through the virtual folder. */
export function controlService(fence: Fence, shutDown: () => void): ControlService {
  const hooks = new HookService(fence);
  const handlers: Handlers<OperationName> = {
    ...sessionOperations(fence),
    ...rightsOperations(fence),
    ...inquiries(fence),
    ...isolationOperations(fence),

    async flush(_, { toUndo }) {
      if (toUndo) await fence.quietWork.keepAll();
      fence.recorder.flush();
      if (fence.recorder.hasRoom()) for (const handle of fence.handles.all()) handle.writer?.journalProgress();
      if (!existsSync(fence.foundations.state.ledger)) await fence.foundations.ledger.call('ingest', undefined);
      return { stateDir: fence.foundations.state.dir };
    },

    async gc({ session }, { purge }) {
      if (purge && !session.traits.isUser) throw onlyTheUserMay('purge', session.name);
      if (purge) await fence.quietWork.keepAll();
      return fence.keeper.collect(purge);
    },

    unmount({ session, process: caller, uid }, { force }) {
      if (uid !== 0 && uid !== process.geteuid?.())
        throw new UserError('only the user who mounted the tree can unmount it');
      // A command may mount the tree for a session of its own, end that session, and unmount.
      if (!session.traits.isUser && (session.live || session.parent || session.starter !== caller.pid)) {
        throw onlyTheUserMay('unmount the tree', session.name);
      }
      const live = [...fence.sessions.live.keys()];
      if (live.length > 0 && !force) {
        throw new UserError(`these sessions still live: ${someOf(live, 20)}. End them, or pass --force`);
      }
      if (fence.stills.areServed && !force)
        throw new UserError('an isolated command is running. End it, or pass --force');
      fence.clock.after(REPLY_SECONDS, shutDown);
      return { pid: process.pid };
    },
  };

  async function reply(actor: Actor, bytes: Buffer): Promise<ControlReply> {
    try {
      const request = parseRequest(bytes.toString());
      await fence.settled();
      return { result: await handlers[request.op](actor, request as never) };
    } catch (error) {
      const exitCode = exitCodeOf(error);
      if (!exitCode && !(error instanceof SystemError)) fence.foundations.log.failure('a control request', error);
      return { error: messageOf(error), exitCode: exitCode ?? Exit.failure };
    }
  }

  return {
    answer: async (actor, bytes) => `${JSON.stringify(await reply(actor, bytes))}\n`,
    hook: (actor, bytes) => hooks.answer(actor, bytes),
    async explain({ session }) {
      await fence.settled();
      return formatNotices(fence.recorder.notices.recent(session));
    },
  };
}
