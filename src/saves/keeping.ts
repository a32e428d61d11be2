import type { Content } from '../common/content.js';
import { Wait } from '../common/wait.js';
import { Errno, SystemError } from '../linux/libc.js';
import type { Actor } from '../sessions/actor.js';
import type { Holder } from '../store/store.js';
import type { SaveContext } from './context.js';

// A content is kept before it is destroyed, and whoever destroys one that cannot be is told.

const TOO_LARGE = 'it is larger than limits.keepTotalMiB';

/** Throws `Wait` while it is being copied. If the state folder cannot take it, the change is refused. */
export function keepOld(context: SaveContext, actor: Actor, path: string, content: Content, holder: Holder): void {
  const explained = (error: unknown): unknown => {
    if (!(error instanceof SystemError)) return error;
    if (context.renewsState()) return undefined;
    const reason = `the old content cannot be kept (${error}), so it is not replaced`;
    return context.recorder.stateFailure(actor, path, reason);
  };
  if (!context.store.fits(content.size)) return void notKept(context, actor, path, TOO_LARGE);
  try {
    context.store.keep(content, holder);
  } catch (error) {
    // What its owner cannot read must still be deletable.
    if (error instanceof SystemError && (error.errno === Errno.EACCES || error.errno === Errno.EBADF))
      return void notKept(context, actor, path, 'it cannot be read');
    const copying = error instanceof Wait ? error.until : Promise.reject(error);
    throw new Wait(
      copying.catch((cause) => {
        const failure = explained(cause);
        if (failure) throw failure;
      }),
    );
  }
}

/** Refuses the change if it is writefence's own. */
export function notKept({ recorder }: SaveContext, actor: Actor, path: string, why: string): void {
  if (actor.session.traits.destroysNothing) {
    const [reason, next] = [`what it holds cannot be kept, as ${why}`, 'move the file out of the way, and try again'];
    throw recorder.refusal(actor, path, { errno: Errno.EBUSY, reason, next });
  }
  recorder.tell(actor.session.name, { kind: 'alert', path, reason: `its old content is not kept, as ${why}` });
}
