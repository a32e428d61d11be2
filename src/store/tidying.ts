import { UserError } from '../common/errors.js';
import type { Collected } from '../control/protocol.js';
import type { CollectJob, CollectPlan, Removal } from '../ledger/collect.js';
import { SystemError } from '../linux/libc.js';
import { inSlices } from '../overlay/walk.js';
import type { Redundancy } from './inventory.js';
import type { VersionStore } from './store.js';

export type Planner = (job: Pick<CollectJob, 'compacts' | 'spareBytes'>) => Promise<CollectPlan> | CollectPlan;
/** What compacting does between its slices. */
type Rest = () => Promise<unknown>;

/** Has a collection planned, and carries it out. Changes go on meanwhile, so what they have relied on stays. One at a time. */
export async function tidyStore(
  store: VersionStore,
  isPurge: boolean,
  planner: Planner,
  rests?: Rest,
): Promise<Collected> {
  const first = await sweep(store, isPurge, planner, rests);
  if (!isPurge || first.spared === 0) return first.collected;
  // The daemon's own work after a git command uses a content for a moment.
  const { collected, spared } = await sweep(store, isPurge, planner);
  if (spared > 0) throw new UserError('the file is being changed, so some of it is still kept. Try again');
  const removedVersions = first.collected.removedVersions + collected.removedVersions;
  return { ...first.collected, removedVersions, keptBytes: collected.keptBytes };
}

async function sweep(
  store: VersionStore,
  isPurge: boolean,
  planner: Planner,
  rests?: Rest,
): Promise<{ collected: Collected; spared: number }> {
  try {
    store.used = new Set();
    let plan = await planner({ compacts: !isPurge, spareBytes: store.spareBytes });
    if ('equal' in plan) {
      await compact(store, plan, rests);
      store.used = new Set();
      plan = await planner({ compacts: false, spareBytes: store.spareBytes });
    }
    const { remove, ...collected } = plan as Removal;
    const freeing: unknown[] = [];
    let spared = 0;
    await inSlices(remove, (blob) => (store.used?.has(blob) ? spared++ : freeing.push(store.discard({ blob }))));
    await Promise.all([...freeing, store.packer.sweep()]);
    return { collected: { ...collected, removedVersions: remove.length - spared }, spared };
  } finally {
    store.used = undefined;
  }
}

/** Saving space can wait where the disk is full, or a file has all the links that it can have. */
async function compact(store: VersionStore, { equal, toPack }: Redundancy, rests?: Rest): Promise<void> {
  const putOff = (error: unknown): void => {
    if (!(error instanceof SystemError)) throw error;
  };
  const share = ({ blob, twin, size }: Redundancy['equal'][number]): void => {
    try {
      store.share(blob, twin, size);
    } catch (error) {
      putOff(error);
    }
  };
  await inSlices(equal, share, rests);
  for (const blob of toPack) await store.compact(blob).catch(putOff);
}
