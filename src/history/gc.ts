import { ask } from '../client/control.js';
import { openLedger } from '../client/ledger.js';
import type { Tree } from '../client/tree.js';
import { systemClock } from '../common/clock.js';
import { onlyTheUserMay, UserError } from '../common/errors.js';
import type { Collected } from '../control/protocol.js';
import { planCollection } from '../ledger/collect.js';
import * as sys from '../linux/files.js';
import { readStamp } from '../linux/stamp.js';
import { parseConfig } from '../policy/config.js';
import { readConfigText } from '../policy/config-file.js';
import { Settings } from '../policy/settings.js';
import { loadSessions } from '../sessions/session-file.js';
import { pack, sweepPieces } from '../store/packing.js';
import { VersionStore } from '../store/store.js';
import { tidyStore } from '../store/tidying.js';

/** A tree that is not mounted does without a daemon, which could not start on a full disk. */
export async function collectGarbage(tree: Tree, purge: string[] | undefined): Promise<Collected> {
  if (tree.mount === 'mounted') return ask(tree.root, 'gc', { purge });
  const ledger = openLedger(tree);
  const { state, db } = ledger;
  const lock = sys.openAt(sys.AT_FDCWD, state.lock, sys.O_RDWR | sys.O_CREAT, 0o600);
  try {
    if (!sys.tryLock(lock)) throw new UserError(`${tree.root} is being mounted or unmounted. Try again`);
    const sessions = loadSessions(state.sessions);
    const own = sessions.find(({ stamp }) => stamp === readStamp(0));
    if (purge && own) throw onlyTheUserMay('purge', own.name);
    const settings = new Settings(parseConfig(readConfigText(tree.root) ?? ''));
    const packer = { pack, sweep: async () => sweepPieces(state) };
    const store = new VersionStore(state, settings, systemClock.now(), packer, () => {});
    const live = sessions.filter(({ end, pid, stamp }) => end === undefined && readStamp(pid) === stamp);
    const job = { purge, limits: settings.limits, live, inUse: [] };
    return await tidyStore(store, Boolean(purge), (step) =>
      planCollection(db, state, { ...job, ...step, time: systemClock.now() }),
    );
  } finally {
    sys.close(lock);
    ledger.close();
  }
}
