import { atMost, type Clock, type Timer } from '../common/clock.js';
import { messageOf } from '../common/errors.js';
import type { StateFolder } from '../common/state-folder.js';
import { CONFIG_FILE } from '../control/protocol.js';
import { Features } from '../fuse/handshake.js';
import type { Notifier } from '../fuse/notifier.js';
import { GitGuard } from '../git/guard.js';
import type { Journal } from '../ledger/journal.js';
import { Recorder } from '../ledger/recorder.js';
import { journalDamage } from '../ledger/segments.js';
import type { ProcessTable } from '../linux/process-table.js';
import { BackingTree } from '../overlay/backing-tree.js';
import type { Overlay } from '../overlay/context.js';
import { Gate } from '../overlay/gate.js';
import { HandleTable } from '../overlay/handle.js';
import { NodeTable } from '../overlay/node-table.js';
import { Underneath } from '../overlay/underneath.js';
import { MAX_CONFIG_BYTES, type Settings } from '../policy/settings.js';
import { denyWrite, type World } from '../policy/write-rights.js';
import { EndedReaders } from '../saves/ended-readers.js';
import { FileStates } from '../saves/file-states.js';
import { Queue } from '../saves/queue.js';
import { Saves } from '../saves/saves.js';
import { VersionStore } from '../saves/store.js';
import { UnfinishedWork } from '../saves/unfinished-work.js';
import { Callers } from '../sessions/callers.js';
import { Notices } from '../sessions/notices.js';
import { Registry } from '../sessions/registry.js';
import type { HelperJobs } from './helper-jobs.js';
import type { LedgerJobs } from './ledger-jobs.js';
import { LedgerKeeper } from './ledger-keeper.js';
import type { Log } from './log.js';
import { sessionEnded } from './session-end.js';
import type { Jobs } from './thread.js';
import { underneathListener } from './underneath-changes.js';

/** An editor's save of the config takes several steps. */
const CONFIG_RELOAD_SECONDS = 0.05;
const SETTLE_SECONDS = 5;

export interface Foundations {
  readonly root: string;
  readonly rootFd: number;
  readonly allowOther: boolean;
  readonly state: StateFolder;
  readonly settings: Settings;
  readonly clock: Clock;
  readonly processes: ProcessTable;
  readonly notifier: Notifier;
  readonly log: Log;
  readonly helper: Jobs<HelperJobs>;
  readonly ledger: Jobs<LedgerJobs>;
  readonly journal: Journal;
  readonly lastSeq: number;
}

/** All the parts of one mount, wired together. */
export class Fence implements Overlay {
  readonly clock: Clock;
  readonly notifier: Notifier;
  readonly features: Features;
  readonly settings: Settings;
  readonly nodes: NodeTable;
  readonly handles: HandleTable;
  readonly tree: BackingTree;
  readonly sessions: Registry;
  readonly callers: Callers;
  readonly world: World;
  readonly keeper: LedgerKeeper;
  readonly recorder: Recorder;
  readonly store: VersionStore;
  readonly files: FileStates;
  readonly endedReaders: EndedReaders;
  readonly work: UnfinishedWork;
  readonly saves: Saves;
  readonly repositories: GitGuard;
  readonly gate: Gate;
  readonly underneath: Underneath;
  /** Why the config in force is not the one in the file, if so. */
  configProblem: string | undefined;
  private readonly briefJobs = new Set<Promise<unknown>>();
  private configTimer: Timer | undefined;

  constructor(readonly foundations: Foundations) {
    const { root, rootFd, allowOther, state, settings, log, helper, ledger, journal, lastSeq } = foundations;
    const logFailure = (what: string, error: unknown): void => log.failure(what, error);
    const background = this.background.bind(this);
    const { clock, processes } = foundations;
    this.clock = clock;
    this.notifier = foundations.notifier;
    this.settings = settings;
    this.features = new Features(allowOther);

    this.sessions = new Registry(state.sessions, settings, processes, clock, {
      changed: ({ stamp, name, label, write, start, end }) => {
        if (this.recorder.hasRoom())
          this.recorder.note({ life: { stamp, name, label, write: write && [...write.patterns], start, end } });
      },
      ended: (session) => sessionEnded(this, session),
      logFailure,
    });
    this.callers = new Callers(this.sessions, processes, clock);
    this.world = { settings, owners: this.sessions.owners };
    const reapSessions = (): void => this.sessions.reap();

    this.keeper = new LedgerKeeper(ledger, settings, clock, () => ({
      live: [...this.sessions.live.values()].map(({ name, start }) => ({ name, start })),
      inUse: [...this.store.borrowed],
    }));
    journal.onWrite = () => this.keeper.journalGrew();
    this.recorder = new Recorder(journal, lastSeq, new Notices(clock), settings, state.dir, clock);
    this.store = new VersionStore(state.versions, settings, clock.now(), (bytes) => this.keeper.versionsGrew(bytes));
    this.files = new FileStates(this.store);
    this.endedReaders = new EndedReaders(this.files, (name) => this.sessions.live.has(name));
    this.work = new UnfinishedWork(
      (session) => this.callers.checkGuest(session),
      () => clock.now(),
    );

    this.nodes = new NodeTable(rootFd);
    this.handles = new HandleTable(this.nodes, this.notifier, clock);
    this.tree = new BackingTree(this.nodes, this.handles, this.notifier, this.store);
    this.underneath = new Underneath(this.nodes, this.notifier, underneathListener(this));
    this.nodes.events = this.underneath;

    const { recorder, files, store, work, tree, sessions, callers } = this;
    const common = { settings, clock, recorder, files, store, work, background };
    this.repositories = new GitGuard({
      ...common,
      root,
      servesOthers: allowOther,
      tree,
      caches: this.notifier,
      showOwnWrites: () => {
        this.underneath.catchUp();
        return this.notifier.settled();
      },
      sessions,
      callers,
      run: (job) => helper.call('runGit', { ...job, rootFd }),
      isTransient: (path) => this.gate.isTransient(path),
    });
    recorder.onRefusal = (actor, op) => this.repositories.refused(actor, op);
    this.gate = new Gate(this.world, recorder, this.repositories, reapSessions, (path) => this.pathChanged(path));
    this.saves = new Saves(
      {
        ...common,
        queue: new Queue(settings, clock, sessions.owners),
        processes,
        comparer: { judge: (job) => helper.call('judge', job), replaced: (job) => helper.call('replaced', job) },
        repair: tree,
        openSaves: new Set(),
        reapSessions,
        isIgnored: (path) => this.repositories.ignoresFile(path),
        checkCommitted: (paths) => this.repositories.checkCommitted(paths),
        mayWrite: (session, path) => !denyWrite(session, path, this.world),
      },
      (tid) => callers.processOf(tid),
    );
  }

  background(what: string, job: Promise<unknown>, brief = true): void {
    const done = job
      .catch((error) => this.foundations.log.failure(what, error))
      .finally(() => this.briefJobs.delete(done));
    if (brief) this.briefJobs.add(done);
  }

  /** Settles when what follows from all that has happened so far has been done. */
  async settled(): Promise<void> {
    this.underneath.catchUp();
    this.sessions.reap();
    this.repositories.reap();
    await Promise.resolve();
    if (this.briefJobs.size > 0) await atMost(this.clock, SETTLE_SECONDS, Promise.all(this.briefJobs));
    if (this.configTimer) await this.reloadConfig();
  }

  pathChanged(path: string): void {
    this.repositories.layoutChanged(path);
    if (path === CONFIG_FILE) this.configChanged();
  }

  problems(): string[] {
    const { recorder, keeper, underneath, configProblem } = this;
    const damage = journalDamage(this.foundations.state.journal);
    return [recorder.problem, keeper.problem, damage, underneath.problem, configProblem].flatMap(
      (problem) => problem ?? [],
    );
  }

  private configChanged(): void {
    this.configTimer?.cancel();
    this.configTimer = this.clock.after(CONFIG_RELOAD_SECONDS, () =>
      this.background('reading the config', this.reloadConfig()),
    );
  }

  /** A config that does not parse changes nothing. */
  async reloadConfig(): Promise<void> {
    if (this.files.find(CONFIG_FILE)?.save) return this.configChanged();
    this.configTimer?.cancel();
    this.configTimer = undefined;
    try {
      const text = this.tree.read(CONFIG_FILE, MAX_CONFIG_BYTES + 1)?.toString() ?? '';
      this.settings.apply(await this.foundations.helper.call('parseConfig', text));
      this.configProblem = undefined;
    } catch (error) {
      this.configProblem = `${messageOf(error)}. It is not in force until that is mended`;
    }
  }
}
