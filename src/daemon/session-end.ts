import { shellWord } from '../common/text.js';
import { patiently } from '../common/wait.js';
import type { Fact } from '../knowledge/facts.js';
import { isFile, isFolder } from '../linux/stat.js';
import { isGuestName } from '../policy/traits.js';
import type { Occupied } from '../saves/tree-file.js';
import { standIn } from '../sessions/actor.js';
import type { Session } from '../sessions/session.js';
import type { Fence } from './fence.js';
import { tellOfUndo } from './live-undo.js';

const OWNER_READS = 0o400;
const MOVED = 'this scratch file was left outside the write set, and has been moved to the kept versions';
const STAYS = {
  reason: 'this scratch file was left outside the write set. It cannot be kept, so it stays',
  next: 'delete it if it is not needed',
};

/** What git could commit outlives the session. A guest's work matters only to the named sessions beside it. */
export function passOnWork(fence: Fence, name: string, session?: Session): void {
  const { knowledge, work, sessions, repositories, gate } = fence;
  const paths = [...knowledge.workOf(name)];
  // What `undo` puts back is nobody's work, and is the end of the work that it takes back.
  const restores = session?.traits.destroysNothing === true;
  const matters = !restores && (!isGuestName(name) || sessions.live.size > 0);
  work.release(
    name,
    paths.filter((path) => !matters || gate.isTransient(path) || !repositories.couldCommit(path)),
  );
  if (restores) fence.background('finishing what was undone', repositories.checkCommitted(paths, 'by lines'));
  // A child may have taken back what its parent had begun.
  else if (session?.parent) fence.background('finishing inherited work', repositories.checkCommitted(paths));
  const heir = session?.lineage.find(({ live }) => live);
  work.sessionEnded(name, { heir: heir?.name });
  if (heir && session?.traits.worksForParent) repositories.passStaged(session, heir, paths);
  if (sessions.live.size > 0) return;
  for (const guest of knowledge.workers())
    if (knowledge.session(guest)?.hasEnded && isGuestName(guest)) work.release(guest, [...knowledge.workOf(guest)]);
}

/** What the processes of an ended sub-agent go on changing is its parent's too. */
export function passOnLateWork(fence: Fence, fact: Fact): void {
  const isWork = fact.is === 'changed' ? fact.work : fact.is === 'moved' ? fact.isWork : fact.is === 'touched';
  if (!isWork || !('session' in fact) || !fact.session || !fence.knowledge.session(fact.session)?.hasEnded) return;
  const { session: name } = fact;
  queueMicrotask(() => {
    const session = [...fence.sessions.all()].findLast((each) => each.name === name);
    if (session?.live === false && session.leavesWork) passOnWork(fence, name, session);
  });
}

/** An ended session holds no path, and leaves no scratch file outside its write set. */
export function sessionEnded(fence: Fence, session: Session): void {
  tellOfUndo(fence, session);
  passOnWork(fence, session.name, session);
  fence.saves.context.queue.endTurnsOf(session.name);
  if (!session.traits.isRegistered) return;
  // A session is also found ended in the middle of another's request, and that must not see the tree change.
  const tidying = Promise.resolve().then(async () => {
    if (!fence.sessions.live.has(session.name)) fence.saves.letGo(session);
    for (const path of fence.gate.takeAllowances(session)) await removeLeftover(fence, session, path);
  });
  fence.background(
    `ending ${session.name}`,
    tidying.then(() => fence.repositories.tidy()),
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
