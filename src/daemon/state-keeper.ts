import { existsSync } from 'node:fs';
import { birthsOf, currentIdentity, storeIdentity, type TreeIdentity } from '../ledger/tree-identity.js';
import type { Fence } from './fence.js';
import { makeStateFolders, rememberOptions, retakeLock } from './startup.js';

/** Keeps the state folder in being, and its note of which tree it is for up to date. */
export class StateKeeper {
  /** Set once the folder has been deleted under this mount. */
  problem: string | undefined;
  private identity: TreeIdentity;
  private stored = '';

  constructor(private readonly fence: Fence) {
    const { state, lastSeq, lastRecordedAt } = fence.foundations;
    this.identity = currentIdentity(state, fence.tree.outsidePath(''), lastSeq, lastRecordedAt);
  }

  /** Whether the record is of another tree, which lay at this path before. */
  isOfEarlierTree(seq: number): boolean {
    return seq <= this.identity.afterSeq;
  }

  /** Says whether the folder had to be made anew. It never throws. */
  tend(): boolean {
    const { state, journal, log } = this.fence.foundations;
    const isGone = !this.fence.store.isInPlace || !journal.isInPlace;
    try {
      if (isGone || !existsSync(state.ledger))
        this.problem = `the state folder ${state.dir} was deleted while the tree was mounted, so earlier records and kept versions may be lost. A new one is in use`;
      if (isGone) this.renew();
      this.noteIdentity();
      return isGone;
    } catch (error) {
      log.failure('tending the state folder', error);
      return false;
    }
  }

  private renew(): void {
    const { foundations, store, sessions, recorder, clock } = this.fence;
    const { state, journal, allowOther, settings } = foundations;
    makeStateFolders(state);
    retakeLock(state);
    store.open();
    if (!journal.isInPlace) journal.putBack();
    this.identity = { ...this.identity, lostAt: clock.now() + clock.skew() };
    this.stored = '';
    rememberOptions(state, { root: foundations.root, allowOther, mode: settings.forcedMode });
    for (const session of sessions.live.values()) sessions.update(session);
    recorder.flush();
  }

  /** Under the mount it stays the same tree, even if its repository is made anew, or overlayfs copies it up. */
  private noteIdentity(): void {
    this.identity = { ...this.identity, ...birthsOf(this.fence.tree.outsidePath('')) };
    const text = JSON.stringify(this.identity);
    if (text !== this.stored) storeIdentity(this.fence.foundations.state, this.identity);
    this.stored = text;
  }
}
