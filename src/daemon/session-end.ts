import { shellWord } from '../common/text.js';
import { patiently } from '../common/wait.js';
import { isFile, isFolder } from '../linux/stat.js';
import type { Occupied } from '../saves/tree-file.js';
import { standIn } from '../sessions/callers.js';
import type { Session } from '../sessions/session.js';
import type { Fence } from './fence.js';

const OWNER_READS = 0o400;
const MOVED = 'this scratch file was left outside the write set, and has been moved to the kept versions';
const STAYS = {
  reason: 'this scratch file was left outside the write set. It cannot be kept, so it stays',
  next: 'delete it if it is not needed',
};

/** An ended session holds nothing, and leaves no scratch file outside its write set. */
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

/** What cannot be kept stays where it is. */
async function removeLeftover(fence: Fence, session: Session, path: string): Promise<void> {
  const { tree, saves, recorder, store } = fence;
  const outcome = await patiently((attempt) => {
    const stat = tree.stat(path);
    if (!stat || isFolder(stat.mode)) return undefined;
    const isReadable = !isFile(stat.mode) || (stat.mode & OWNER_READS) !== 0;
    if (!recorder.hasRoom() || store.spareBytes < 0 || !store.fits(stat.size) || !isReadable) return STAYS;
    recorder.keepScratch(path);
    tree.change(path, () =>
      saves.remover.unlink(standIn(session, 'writefence'), tree.place(path) as Occupied, attempt),
    );
    return { reason: MOVED, next: `if it is needed: writefence history ${shellWord(path)}` };
  });
  if (!outcome) return;
  recorder.tell(session.name, { kind: 'alert', path, ...outcome });
  await fence.notifier.settled();
}
