import { closeSync } from 'node:fs';
import { Wait } from '../../src/common/wait.js';
import { controlService } from '../../src/daemon/control.js';
import { Fence } from '../../src/daemon/fence.js';
import { helperJobs } from '../../src/daemon/helper-jobs.js';
import { shutDown } from '../../src/daemon/shutdown.js';
import { openRoot } from '../../src/daemon/startup.js';
import { takeOver } from '../../src/daemon/take-over.js';
import { Call } from '../../src/fuse/operations.js';
import { Knowledge } from '../../src/knowledge/knowledge.js';
import { Journal } from '../../src/ledger/journal.js';
import { Errno, SystemError } from '../../src/linux/libc.js';
import { createFilesystem } from '../../src/overlay/filesystem.js';
import { Settings } from '../../src/policy/settings.js';
import { loadSessions } from '../../src/sessions/session-file.js';

const [UID, GID] = [process.getuid(), process.getgid()];
/** Nothing is cached here, so there is nothing to tell the kernel. */
const NO_CACHES = {
  attributesChanged() {},
  contentChanged() {},
  nameChanged() {},
  store: async () => {},
  dropPages: async () => {},
  settled: async () => {},
};

/** One life of the daemon: the real fence and handlers, with the world's time, processes and order of events. */
export class Daemon {
  fence;
  isDead = false;
  private filesystem;
  private journal;
  private readonly unanswered = new Set<any>();

  constructor(private readonly world) {}

  async start(last?) {
    const died = last !== undefined && !last.fence.recorder.closed;
    const { world } = this;
    const { root, state, clock } = world;
    const ifAlive = (callback) => () => this.isDead || callback();
    const later = (seconds) => new Promise((resolve) => clock.after(seconds, ifAlive(resolve)));
    const elsewhere = (jobs, seconds) => ({ call: (name, input) => later(seconds()).then(() => jobs[name](input)) });
    const sessions = loadSessions(state.sessions);
    const left = world.ledgerJobs.open({ sessions, died });
    const knowledge = Knowledge.restore(left.snapshot);
    if (last) world.compareKnowledge(last.fence.knowledge, Knowledge.restore(left.snapshot));
    this.journal = new Journal(state.journal, left.position.segment);
    this.journal.makeRoom();
    this.fence = new Fence({
      root,
      rootFd: openRoot(root),
      allowOther: false,
      state,
      settings: new Settings(world.config),
      clock: { now: clock.now, skew: () => 0, after: (seconds, callback) => clock.after(seconds, ifAlive(callback)) },
      processes: world.processes.tableFor(later, ifAlive),
      notifier: NO_CACHES,
      log: { failure: (what, error) => world.failures.push(`${what}: ${error?.stack ?? error}`) },
      helper: elsewhere(helperJobs, () => world.helperSeconds()),
      ledger: elsewhere(
        {
          ingest: () => world.random(10) > 0 || world.ledgerJobs.ingest(),
          close() {},
          collect: () => ({ remove: [] }),
        },
        () => 0.001,
      ),
      journal: this.journal,
      lastSeq: left.position.last_seq,
      knowledge,
    } as any);
    this.fence.features.directMapping = true;
    const { notices } = this.fence.recorder;
    const [tell, withdraw] = [notices.tell.bind(notices), notices.withdraw.bind(notices)];
    notices.tell = (session, draft) => {
      const notice = tell(session, draft);
      world.notices.push({ ...notice, time: clock.time });
      return notice;
    };
    notices.withdraw = (notice) => {
      withdraw(notice);
      world.notices.splice(
        world.notices.findLastIndex(({ id }) => id === notice.id),
        1,
      );
    };
    await takeOver(this.fence, { ...left, sessions, died }, world.failures);
    this.filesystem = createFilesystem(
      this.fence,
      controlService(this.fence, () => {}),
    );
  }

  /** Serves one request as the dispatcher does: again from its start after each `Wait`. */
  request(name, node, tid, args): Promise<any> {
    if (this.isDead || !this.filesystem) return Promise.reject(new SystemError(Errno.ENOTCONN));
    const call = new Call(node, UID, GID, tid);
    return new Promise((resolve, reject) => {
      const answer = (settle) => (result) => {
        if (!this.unanswered.delete(reject)) return;
        settle(result);
        call.finish();
      };
      const fail = (error) => (error instanceof Wait ? park(error) : answer(reject)(error));
      const park = ({ until, interruptible }) => {
        const since = this.world.clock.time;
        until.then(() => {
          if (interruptible) this.world.waitedForProcess(name, this.world.clock.time - since);
          run();
        }, answer(reject));
      };
      const run = () => {
        try {
          const result = this.filesystem[name](call, args);
          if (result instanceof Promise) result.then(answer(resolve), answer(reject));
          else answer(result instanceof SystemError ? reject : resolve)(result);
        } catch (error) {
          fail(error);
        }
      };
      this.unanswered.add(reject);
      run();
    });
  }

  async unmount() {
    await shutDown(this.fence, false);
    this.kill();
  }

  /** As SIGKILL does: nothing more of it runs, and its descriptors are closed. */
  kill() {
    if (this.isDead) return;
    this.isDead = true;
    for (const reject of this.unanswered) reject(new SystemError(Errno.ENOTCONN));
    this.unanswered.clear();
    const { handles, nodes, store } = this.fence;
    const files = [...handles.all()].filter(({ isOpen }) => isOpen);
    for (const { fd } of [...files, ...nodes.openFolders, nodes.root, this.journal]) closeSync(fd);
    closeSync(store.folder);
  }
}
