import { atMost, sleep } from '../common/clock.js';
import { UNDERNEATH } from '../ledger/record.js';
import { Refused } from '../ledger/recorder.js';
import { Errno } from '../linux/libc.js';
import type { Fence } from './fence.js';

const OPEN_SAVES_SECONDS = 1;
const GIT_SECONDS = 20;
const SEALING_SECONDS = 3;

/** Leaves the tree an ordinary folder with all the work in it, and the ledger complete. No step's failure stops the next. */
export async function shutDown(fence: Fence, isMounted: boolean): Promise<void> {
  const { root, helper, log } = fence.foundations;
  const attempt = (what: string, step: () => unknown): Promise<unknown> =>
    Promise.resolve()
      .then(step)
      .catch((error) => log.failure(what, error));

  await attempt('handing git back', () => atMost(fence.clock, GIT_SECONDS, fence.repositories.handOver()));
  await attempt('keeping the last versions', () => keepLastVersions(fence));
  // Before the tree lies bare, or putting a save back would undo what has been written there since.
  await attempt('cutting off writers', () => cutOffWriters(fence));
  await attempt('finishing saves', () => fence.saves.settle());
  await attempt('telling of losses', () => fence.settled());
  if (isMounted) await attempt('unmounting', () => helper.call('unmount', root));
  await attempt('closing the ledger', () => fence.keeper.close());
}

/** After this the tree changes unseen, and `diff` and `undo` need what each session left. */
async function keepLastVersions({ knowledge, quietWork, clock }: Fence): Promise<void> {
  const changed = [...knowledge.filesInUse()].flatMap(([path, { current, lastAuthor = UNDERNEATH, mount }]) =>
    current.content && lastAuthor !== UNDERNEATH && mount === knowledge.mount
      ? [{ path, blob: current.content.blob }]
      : [],
  );
  const newestFirst = changed.sort((a, b) => b.blob - a.blob).map(({ path }) => path);
  await quietWork.keepAll(newestFirst, clock.now() + SEALING_SECONDS);
}

/** Gives the saves under way a moment. After that no change is admitted, and half a save must not stay in the place of a whole file. */
async function cutOffWriters({ saves, handles, recorder, clock }: Fence): Promise<void> {
  for (const deadline = clock.now() + OPEN_SAVES_SECONDS; saves.anyUnderWay && clock.now() < deadline; )
    await sleep(clock, 0.005);

  // All in one turn: a writer that was turned away would close its file, and so finish its half.
  recorder.closed = true;
  for (const handle of handles.all()) handle.admittedAt = -1;
  const refusal = {
    errno: Errno.EBUSY,
    reason: 'the tree was unmounted in the middle of this save',
    next: 'save it again',
  };
  for (const save of [...saves.context.saves.values()]) {
    try {
      if (save.record.before?.size && save.phase === 'open') save.refuse(refusal, true);
      save.finish();
    } catch (error) {
      if (!(error instanceof Refused)) throw error;
    }
  }
  for (const handle of handles.all()) handle.writer?.journalProgress();
}
