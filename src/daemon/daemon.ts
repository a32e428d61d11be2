import { existsSync } from 'node:fs';
import { setFlagsFromString } from 'node:v8';
import { mountStateOf } from '../client/tree.js';
import { systemClock } from '../common/clock.js';
import { UserError } from '../common/errors.js';
import type { StateFolder } from '../common/state-folder.js';
import type { MountOptions, StartupReport } from '../control/launch.js';
import { unmountFuse } from '../fuse/fusermount.js';
import { mountFuse } from '../fuse/mount.js';
import { Notifier } from '../fuse/notifier.js';
import { serve } from '../fuse/server.js';
import { Journal } from '../ledger/journal.js';
import { systemProcesses } from '../linux/process-table.js';
import { createFilesystem } from '../overlay/filesystem.js';
import { readConfigText } from '../policy/config-file.js';
import { DEFAULT_CONFIG, Settings } from '../policy/settings.js';
import { loadSessions } from '../sessions/session-file.js';
import { controlService } from './control.js';
import { Fence } from './fence.js';
import { whileFrozen } from './freeze.js';
import type { HelperJobs } from './helper-jobs.js';
import type { LedgerJobs } from './ledger-jobs.js';
import { Log } from './log.js';
import { shutDown } from './shutdown.js';
import { lastOptions, openRoot, prepareStateFolder, restoreKnowledge, takeLock } from './startup.js';
import { attempt, takeOver } from './take-over.js';
import type { Thread } from './thread.js';

const OUTSIDE_GIT_DIR =
  'the git directory lies outside the mount. Files are guarded as ever, but commits only by the pre-commit hook from `writefence init`';

const PART_OF_REPOSITORY =
  'git does not look above a mount. Outside `writefence run`, export GIT_DISCOVERY_ACROSS_FILESYSTEM=1';

/** Mounts the tree, recovering from an earlier daemon where need be, and serves it from now on. */
export async function runDaemon(
  asked: MountOptions,
  state: StateFolder,
  helper: Thread<HelperJobs>,
  ledger: Thread<LedgerJobs>,
): Promise<StartupReport> {
  const { root } = asked;
  prepareStateFolder(state, root);
  const running = await takeLock(state, root);
  if (running) return running;

  const isDead = mountStateOf(root) === 'dead';
  // A recovery may itself have died, after taking the dead mount away.
  const recovers = isDead || existsSync(state.frozen);
  const { mode, allowOther = false } = lastOptions(state, asked, recovers);
  const stored = loadSessions(state.sessions);
  const configText = recovers ? undefined : readConfigText(root);
  const [{ position, lastRecordedAt, interrupted, snapshot, notices }, config] = await Promise.all([
    ledger.call('open', { sessions: stored, died: recovers }),
    configText === undefined ? DEFAULT_CONFIG : helper.call('parseConfig', configText),
  ]);

  const knowledge = restoreKnowledge(snapshot, state);
  const log = new Log(state.log);
  const settings = new Settings(config, mode);
  const journal = new Journal(state.journal, position.segment);
  try {
    journal.makeRoom();
  } catch (error) {
    throw new UserError(
      `cannot write the ledger in ${state.dir} (${error}). Its disk may be full: free some space there`,
    );
  }
  if (recovers) await ledger.call('unshare', undefined).catch((error) => log.failure('copying a kept version', error));
  const warnings: string[] = [];
  const mount = (): [number, number] => {
    if (isDead) unmountFuse(root);
    return [openRoot(root), mountFuse(root, allowOther)];
  };
  const [rootFd, device] = recovers ? await whileFrozen(stored, state.frozen, mount) : mount();

  // From here on callers are blocked until the mount is served, so no failure may stop that.
  const logFailure = (what: string, error: unknown): void => log.failure(what, error);
  process.on('uncaughtException', (error) => logFailure('the daemon', error));
  const fence = new Fence({
    root,
    rootFd,
    allowOther,
    state,
    settings,
    clock: systemClock,
    processes: systemProcesses,
    notifier: new Notifier(),
    log,
    helper,
    ledger,
    journal,
    lastSeq: position.last_seq,
    lastRecordedAt,
    knowledge,
  });
  fence.underneath.connect();
  await takeOver(fence, { sessions: stored, interrupted, notices, died: recovers }, warnings);

  let stopping = false;
  const stop = (isMounted: boolean): void => {
    if (!stopping) shutDown(fence, isMounted).finally(() => fence.notifier.whenIdle(() => process.exit(0)));
    stopping = true;
  };
  for (const signal of ['SIGTERM', 'SIGINT', 'SIGHUP'] as const) process.on(signal, () => stop(true));
  fence.notifier.connect(device);
  const filesystem = createFilesystem(
    fence,
    controlService(fence, () => stop(true)),
  );
  // Most handlers run too seldom for V8 to compile them unasked. Asking before now would slow the start.
  setFlagsFromString('--always-sparkplug');
  serve(device, filesystem, fence.features, { disconnected: () => stop(false), logFailure });
  attempt(fence, warnings, 'watching the tree', () => fence.underneath.start());
  attempt(fence, warnings, 'reading the repository', () => {
    const { main } = fence.repositories;
    main?.listing.refresh();
    main?.updateGuests();
    if (main?.repository.isExternal) warnings.push(OUTSIDE_GIT_DIR);
    if (main?.repository.layout.prefix) warnings.push(PART_OF_REPOSITORY);
  });
  ledger.call('yieldToCallers', undefined).catch((error) => logFailure('lowering a priority', error));

  if (recovers) warnings.push('recovered from a daemon that died. A shell that stands in the tree needs `cd .`');
  return { pid: process.pid, mode: settings.mode, alreadyMounted: false, warnings: [...warnings, ...fence.problems()] };
}
