import { atMost, type Clock, type Timer } from '../common/clock.js';
import { messageOf } from '../common/errors.js';
import type { StateFolder } from '../common/state-folder.js';
import { CONFIG_FILE } from '../control/protocol.js';
import { Features } from '../fuse/handshake.js';
import type { Notifier } from '../fuse/notifier.js';
import { GitGuard } from '../git/guard.js';
import { runGit } from '../git/run-git.js';
import type { OwnViews } from '../git/view/own-views.js';
import type { Knowledge } from '../knowledge/knowledge.js';
import type { Journal } from '../ledger/journal.js';
import { Recorder } from '../ledger/recorder.js';
import { journalDamage } from '../ledger/segments.js';
import type { ProcessTable } from '../linux/process-table.js';
import { BackingTree } from '../overlay/backing-tree.js';
import type { Overlay } from '../overlay/context.js';
import { Gate } from '../overlay/gate.js';
import { HandleTable } from '../overlay/handle.js';
import { NodeTable } from '../overlay/node-table.js';
import { StillFiles } from '../overlay/still-files.js';
import { Underneath } from '../overlay/underneath.js';
import { CONTROL_FOLDER_ID } from '../overlay/virtual-files.js';
import { MAX_CONFIG_BYTES, type Settings } from '../policy/settings.js';
import { isCompiled } from '../policy/tool-files.js';
import { denyWrite, isDeclaredOutput, type World } from '../policy/write-rights.js';
import { Files } from '../saves/files.js';
import { PathTable } from '../saves/path-table.js';
import { QuietWork } from '../saves/quiet-work.js';
import { Readings } from '../saves/readings.js';
import type { Save } from '../saves/save.js';
import { Saves } from '../saves/saves.js';
import { UnfinishedWork } from '../saves/unfinished-work.js';
import { Callers } from '../sessions/callers.js';
import { Registry } from '../sessions/registry.js';
import type { Session } from '../sessions/session.js';
import type { Packer } from '../store/packing.js';
import { VersionStore } from '../store/store.js';
import { tellIfEmptied } from '../toolchains/emptied-dependencies.js';
import { InstallTurns } from '../toolchains/install-turns.js';
import type { HelperJobs } from './helper-jobs.js';
import type { LedgerJobs } from './ledger-jobs.js';
import { LedgerKeeper } from './ledger-keeper.js';
import type { Log } from './log.js';
import { RefusalDesk } from './refusal-desk.js';
import { passOnLateWork, sessionEnded } from './session-end.js';
import { noteLife, renameSession } from './session-life.js';
import { StateKeeper } from './state-keeper.js';
import type { Jobs } from './thread.js';
import { underneathListener } from './underneath-changes.js';

/** An editor's save of the config takes several steps. */
const CONFIG_RELOAD_SECONDS = 0.05;
const SETTLE_SECONDS = 3;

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
  readonly lastRecordedAt: number | undefined;
  readonly knowledge: Knowledge;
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
  readonly stateKeeper: StateKeeper;
  readonly quietWork: QuietWork;
  readonly recorder: Recorder;
  readonly store: VersionStore;
  readonly knowledge: Knowledge;
  readonly files: Files;
  readonly work: UnfinishedWork;
  readonly saves: Saves;
  readonly repositories: GitGuard;
  readonly views: OwnViews;
  readonly stills: StillFiles;
  readonly installs: InstallTurns;
  readonly gate: Gate;
  readonly underneath: Underneath;
  readonly refusals = new RefusalDesk(this);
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
      changed: (session) => {
        if (session.live) this.sessionBegan(session);
        noteLife(this, session);
      },
      ended: (session) => sessionEnded(this, session),
      renaming: (session, name) => renameSession(this, session, name),
      regrouped: () => this.repositories.regroup(),
      logFailure,
    });
    this.callers = new Callers({
      root,
      settings,
      clock,
      registry: this.sessions,
      table: processes,
      forgetName: (name) => this.work.sessionEnded(name, { gone: true }),
      logFailure,
    });
    this.world = {
      settings,
      owners: this.sessions.owners,
      pathInWorktree: (path) => this.repositories.pathInWorktree(path),
    };
    const reapSessions = (): void => this.sessions.reap();

    const underWay = new PathTable<Save>();
    const packer: Packer = { pack: (job) => helper.call('pack', job), sweep: () => helper.call('sweepPieces', state) };
    this.store = new VersionStore(state, settings, clock.now(), packer, (bytes) => this.keeper.versionsGrew(bytes));
    this.keeper = new LedgerKeeper(ledger, this.store, settings, clock, {
      live: () => this.sessions.live.values(),
      inUse: () => [...underWay.values()].flatMap(({ old }) => old?.blob ?? []),
      tend: () => this.stateKeeper.tend(),
    });
    journal.onWrite = () => this.keeper.journalGrew();
    this.recorder = new Recorder(journal, lastSeq, settings, state.dir, clock);
    const isBeingSaved = (path: string): boolean => underWay.has(path);
    this.knowledge = foundations.knowledge;
    this.files = new Files(this.knowledge, this.recorder, this.store, clock, isBeingSaved);
    this.work = new UnfinishedWork(this.files, clock, (name) => this.liveSession(name));

    this.nodes = new NodeTable(rootFd);
    this.handles = new HandleTable(this.nodes, this.notifier, clock);
    this.stills = new StillFiles((name) => this.notifier.nameChanged(CONTROL_FOLDER_ID, name));
    this.tree = new BackingTree(this.nodes, this.handles, this.notifier, this.store, (path) =>
      this.stills.changing(path, false),
    );
    this.underneath = new Underneath(this.nodes, this.notifier, underneathListener(this));
    this.nodes.events = this.underneath;
    this.stateKeeper = new StateKeeper(this);

    const { recorder, files, store, work, tree, sessions, callers } = this;
    this.quietWork = new QuietWork({ clock, files, store, tree, background, saveAt: (path) => underWay.get(path) });
    files.onFact = (fact) => {
      this.quietWork.learn(fact);
      this.views.learn(fact);
      passOnLateWork(this, fact);
    };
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
      run: (job) => callers.duringOwnJob(() => runGit({ ...job, rootFd })),
      isBeingSaved,
      liveSession: (name) => this.liveSession(name),
      part: (name, job) => helper.call(name, job) as never,
      overlay: this,
    });
    this.views = this.repositories.views;
    this.installs = new InstallTurns({ settings, clock, recorder, processes, tree, sessions });
    recorder.onRefusal = (actor, op) => {
      this.repositories.refused(actor, op);
      callers.hosts.refused(actor);
    };
    recorder.onGrantable = (session, path) => this.refusals.note(session, path);
    this.gate = new Gate(this.world, recorder, this.repositories, {
      reapSessions,
      reapSubAgents: () => callers.hosts.reap(),
      holdsWork: (path) => work.has(path),
      modeOf: (path) => tree.stat(path)?.mode,
      canBeMadeAgain: (path) => files.find(path).isSessionsOwn || isCompiled((bytes) => tree.read(path, bytes)),
      hasChanged: (path) => this.pathChanged(path),
      hasAdmitted: (mutation) => this.stills.admitted(mutation),
      hasApplied: (actor, mutation) => tellIfEmptied(this, actor, mutation),
    });
    this.saves = new Saves(
      {
        ...common,
        readings: new Readings(files, processes, clock),
        processes,
        comparer: { judge: (job) => helper.call('judge', job), losses: (job) => helper.call('losses', job) },
        tree,
        quietWork: this.quietWork,
        renewsState: () => this.stateKeeper.tend(),
        isDeclaredOutput: (path) => isDeclaredOutput(path, this.world),
        reapSessions,
        isIgnored: (path) => this.repositories.ignoresFile(path),
        checkCommitted: (paths) => this.repositories.checkCommitted(paths),
        undoingOf: (name) => [...sessions.all()].find((session) => session.name === name)?.undoing,
        mayWrite: (session, path) => !denyWrite(session, path, this.world),
      },
      underWay,
      sessions.owners,
      (tid) => callers.processOf(tid),
    );
  }

  liveSession(name: string): Session | undefined {
    return this.sessions.live.get(name) ?? this.callers.liveGuest(name);
  }

  /** For a named session, whether it is new or resumed. */
  sessionBegan({ name }: Session): void {
    const known = this.knowledge.session(name);
    if (!known?.isResumable || known.hasEnded) this.files.learn({ is: 'began', session: name });
  }

  background(what: string, job: Promise<unknown>, brief = true): void {
    const done = job
      .catch((error) => this.foundations.log.failure(what, error))
      .finally(() => this.briefJobs.delete(done));
    if (brief) this.briefJobs.add(done);
  }

  /** Settles when what follows from all that has happened so far has been done. */
  async settled(): Promise<void> {
    this.stateKeeper.tend();
    this.underneath.catchUp();
    this.sessions.reap();
    this.repositories.reap();
    await this.callers.hosts.reap();
    if (this.briefJobs.size > 0) await atMost(this.clock, SETTLE_SECONDS, Promise.all(this.briefJobs));
    if (this.configTimer) await this.reloadConfig();
  }

  pathChanged(path: string): void {
    this.repositories.layoutChanged(path);
    if (path === CONFIG_FILE) this.configChanged();
  }

  problems(): string[] {
    const { recorder, keeper, stateKeeper, underneath, configProblem } = this;
    const damage = journalDamage(this.foundations.state.journal);
    return [stateKeeper.problem, recorder.problem, keeper.problem, damage, underneath.problem, configProblem].flatMap(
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
    if (this.saves.context.saves.has(CONFIG_FILE)) return this.configChanged();
    this.configTimer?.cancel();
    this.configTimer = undefined;
    try {
      const text = this.tree.read(CONFIG_FILE, MAX_CONFIG_BYTES + 1)?.toString() ?? '';
      this.settings.apply(await this.foundations.helper.call('parseConfig', text));
      this.configProblem = undefined;
      this.refusals.review();
    } catch (error) {
      this.configProblem = `${messageOf(error)}. It is not in force until that is mended`;
    }
  }
}
