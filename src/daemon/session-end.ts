import { shellWord } from '../common/text.js';
import { patiently } from '../common/wait.js';
import { isFolder } from '../linux/stat.js';
import { standIn } from '../sessions/callers.js';
import type { Session } from '../sessions/session.js';
import type { Fence } from './fence.js';

/** An ended session holds nothing, and leaves nothing outside its write set. */
export function sessionEnded(fence: Fence, session: Session): void {
  fence.work.sessionEnded(session.name);
  fence.saves.context.queue.endTurnsOf(session.name);
  if (!session.traits.isRegistered) return;
  // A session is also found ended in the middle of another's request, and that must not see the tree change.
  const tidying = Promise.resolve().then(async () => {
    if (!fence.sessions.live.has(session.name)) fence.saves.letGo(session);
    for (const path of fence.gate.takeAllowances(session)) await removeLeftover(fence, session, path);
  });
  fence.background(`ending ${session.name}`, tidying);
  fence.background(
    'tidying staging areas',
    tidying.then(() => fence.repositories.tidy()),
    false,
  );
  fence.keeper.sessionEnded();
}

async function removeLeftover(fence: Fence, session: Session, path: string): Promise<void> {
  const { tree, saves, recorder } = fence;
  const removed = await patiently((attempt) => {
    const stat = tree.stat(path);
    if (!stat || isFolder(stat.mode) || !recorder.hasRoom()) return false;
    recorder.keepScratch(path);
    tree.change(path, () => saves.remover.unlink(standIn(session, 'writefence'), tree.place(path), attempt));
    return true;
  });
  if (!removed) return;
  const reason = 'this scratch file was left outside the write set, and has been moved to the kept versions';
  recorder.tell(session.name, {
    kind: 'alert',
    path,
    reason,
    next: `if it is needed: writefence history ${shellWord(path)}`,
  });
  await fence.notifier.settled();
}
