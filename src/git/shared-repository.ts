import { atMost } from '../common/clock.js';
import type { Waiter } from '../control/protocol.js';
import type { LedgerRecord } from '../ledger/record.js';
import { AREAS_FOLDER } from '../policy/names.js';
import type { Session } from '../sessions/session.js';
import { type GitCommandLine, type LaneName, mayRewriteUnread, readsTree } from './command-line.js';
import type { GitContext } from './context.js';
import { FileListing } from './file-listing.js';
import { Lane, type Place } from './lane.js';
import { LoneAgent } from './lone-agent.js';
import { type Repository, UNBORN } from './repository.js';
import { SetAsideWork } from './set-aside-work.js';
import { keepStagedObjects } from './staged-objects.js';
import { GUESTS, partyOf, StagingArea } from './staging-area.js';
import { Stashes } from './stashes.js';
import type { Transaction } from './transaction.js';
import { settleWork } from './turn-end.js';

/** How long the command that is under way at an unmount may take. */
const LAST_TURN_SECONDS = 3;

/** One command's turn at the index and HEAD. The git commands of its hooks share it. */
export interface Turn {
  readonly session: Session;
  readonly command: GitCommandLine;
  readonly area: StagingArea;
  readonly transaction: Transaction | undefined;
  headBefore: string;
  /** Where it found HEAD, or has last put it. If HEAD is elsewhere, another command has overtaken it. */
  head: string;
  /** The paths of the working tree that it has changed. */
  readonly changed: Set<string>;
  readonly giveBack: ReturnType<SetAsideWork['watch']>;
  /** Set once its commit has been judged, where that is done ahead of the move. */
  isJudged?: boolean;
  /** The record of such a commit, which gets its id afterwards. */
  commitRecord?: LedgerRecord;
}

/** A repository as several parties use it: their staging areas, and whose turn it is. */
export class SharedRepository {
  readonly listing: FileListing;
  readonly stashes: Stashes;
  readonly lone: LoneAgent;
  /** Set once it is being handed back. */
  isClosing = false;
  private readonly setAside: SetAsideWork;
  private readonly lanes = new Map<LaneName, Lane>();
  private readonly areas = new Map<string, StagingArea>();
  private readonly turns = new Set<Turn>();
  /** What is being done after commands that have ended. */
  private aftermath: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly context: GitContext,
    readonly repository: Repository,
  ) {
    this.listing = new FileListing(context, repository);
    this.stashes = new Stashes(context, repository);
    this.setAside = new SetAsideWork(context);
    this.lone = new LoneAgent(context, this);
  }

  /** Whether parties have indexes of their own here. */
  get isGuarded(): boolean {
    return !this.repository.isExternal && this.repository.layout.workTree !== undefined;
  }

  lane(name: LaneName): Lane {
    const lane = this.lanes.get(name) ?? new Lane(this.context.clock);
    this.lanes.set(name, lane);
    return lane;
  }

  area(party: string): StagingArea {
    const area = this.areas.get(party) ?? new StagingArea(this.context, this.repository, party);
    this.areas.set(party, area);
    return area;
  }

  /** Every area that exists, the guests' too. */
  allAreas(): StagingArea[] {
    const parties = this.context.tree
      .list(this.repository.path(AREAS_FOLDER))
      .filter((name) => /-[0-9a-f]{8}$/.test(name));
    return [GUESTS, ...parties].map((party) => this.area(party));
  }

  private get ownerFile(): string {
    return this.repository.path(`${AREAS_FOLDER}/operation`);
  }

  /** The party whose merge, rebase or cherry-pick is under way, and its session if that lives. */
  operationOwner(): { party: string; session: Session | undefined } | undefined {
    if (!this.repository.isInOperation) return undefined;
    const party = this.repository.text(this.ownerFile) ?? GUESTS;
    return { party, session: [...this.context.sessions.live.values()].find((each) => partyOf(each) === party) };
  }

  /** Notes whose merge or rebase is about to begin, or without an area that none is under way any more. */
  noteOperation(area: StagingArea | undefined, transaction: Transaction | undefined): void {
    const { tree } = this.context;
    transaction?.captureGitFile(this.ownerFile);
    if (area && area.party !== GUESTS) tree.write(this.ownerFile, Buffer.from(area.party));
    else tree.remove(this.ownerFile);
  }

  /** An operation's state is in its owner's index. Unless that is a live session, anyone may carry it on from there. */
  areaFor(session: Session | undefined): StagingArea {
    const owner = this.operationOwner();
    if (owner && !owner.session) return this.area(owner.party);
    const area = this.area(this.lone.partyOf(session));
    if (area.party !== GUESTS) area.session = session?.name;
    return area;
  }

  /** Whether the area is another party's, whose merge or rebase the named session carries on. */
  carriesOn(session: Session, area: StagingArea | undefined): boolean {
    return area !== undefined && session.traits.hasOwnIndex && area.party !== this.lone.partyOf(session);
  }

  /** Settles when all that follows from earlier commands and sessions has been done. */
  regroup(): Promise<unknown> {
    if (!this.lone.isDue || !this.isGuarded || this.isClosing) return this.aftermath;
    return this.afterwards('giving an agent its index', () => this.lone.regroup());
  }

  isInUse(area: StagingArea): boolean {
    return [...this.turns].some((turn) => turn.area === area);
  }

  /** Whether HEAD has been moved by someone else during the turn. Renaming the branch leaves it unborn for a moment. */
  async isOvertaken(turn: Turn): Promise<boolean> {
    if (this.repository.usesReftable) await this.aftermath;
    const head = await this.repository.head();
    return head !== turn.head && head !== UNBORN;
  }

  /** An index is left alone while a command works on it, unless that is so slow that others have gone ahead. */
  private async mayUpdate(area: StagingArea, asking?: Turn): Promise<boolean> {
    if (area.base === undefined && area.party !== GUESTS) return true;
    const users = [...this.turns].filter((turn) => turn.area === area && turn !== asking);
    for (const turn of users) if (area.isLocked || !(await this.isOvertaken(turn))) return false;
    // Their rollback must not bring back an index that is behind its base.
    for (const { transaction } of users) transaction?.giveUp(area.index);
    return true;
  }

  /** Readies the session's index for a command that only reads. It waits for no other command. */
  async prepareToRead(session: Session | undefined, needsTimes: boolean): Promise<void> {
    await this.regroup();
    const area = this.areaFor(session);
    await this.bringInStep(area, false);
    if (area.lacksTimes && needsTimes && !this.isInUse(area)) await area.refresh();
  }

  async bringInStep(area: StagingArea, holdsLock: boolean): Promise<void> {
    if (await this.mayUpdate(area)) await this.update(area, holdsLock);
  }

  private update(area: StagingArea, holdsLock = false): Promise<void> {
    // A new index is a copy of the guests'.
    if (area.base === undefined) for (const path of this.area(GUESTS).rewritten) area.rewritten.add(path);
    return area.update(holdsLock);
  }

  /** Readies it for a command that writes, whose turn has come. */
  async beginTurn(
    session: Session,
    command: GitCommandLine,
    transaction: Transaction | undefined,
    queued: boolean,
  ): Promise<Turn> {
    await this.aftermath;
    const head = await this.repository.head();
    await this.regroup();
    const area = this.areaFor(session);
    if (area.party === GUESTS) this.lone.lastUser = session;
    // Counted from here on, so that no reader of the same party takes the index's lock in between.
    const [changed, giveBack] = [new Set<string>(), this.setAside.watch(session, command)];
    const turn = { session, command, area, transaction, headBefore: head, head, changed, giveBack };
    area.hasBeenUsed = true;
    this.turns.add(turn);
    try {
      await area.whenFree(queued);
      if (await this.mayUpdate(area, turn)) {
        await this.update(area);
        if (mayRewriteUnread(command) && (queued || area.lacksTimes)) await area.refresh();
      }
    } catch (error) {
      this.context.background('readying an index', Promise.reject(error));
    }
    turn.head = turn.headBefore = area.base ?? this.repository.headInFiles() ?? head;
    const guests = this.area(GUESTS);
    if (command.subcommand === 'commit' && area !== guests && !readsTree(command, false))
      guests.anticipate(area.index, turn.head);
    return turn;
  }

  /** Call before the area's party moves HEAD. Returns the step to take when it has. */
  movingHead(
    area: StagingArea,
    turn: Turn | undefined,
    transaction: Transaction | undefined,
  ): () => Promise<void> | undefined {
    const { repository } = this;
    const guests = this.area(GUESTS);
    const before = repository.headInFiles() ?? turn?.head ?? UNBORN;
    const leaveGuestsBehind = (): void => {
      repository.headMoves++;
      // The note that the guests are behind must outlive a crash. A copied index goes with the copied HEAD.
      if (area !== guests && !area.isCopied) guests.base ??= repository.headInFiles() ?? turn?.head ?? UNBORN;
    };
    // Whoever moves HEAD keeps its own index in step, unless that was behind already.
    const isInStep = turn !== undefined || area.base === before;
    const follow = (head: string): void => {
      if (turn) turn.head = head;
      if (isInStep && area !== guests) area.base = head;
    };
    leaveGuestsBehind();
    return () => {
      transaction?.onRollBack(() => {
        leaveGuestsBehind();
        follow(before);
      });
      if (repository.usesReftable) return void this.afterwards('following HEAD', () => repository.head().then(follow));
      follow(repository.headInFiles() ?? UNBORN);
      const isPassing = repository.isInOperation && repository.headRefPath() === repository.path('HEAD');
      return isPassing ? undefined : this.updateGuests();
    };
  }

  /** A session has installed an index. A new worktree or submodule has none for the guests yet. */
  installedIndex(): Promise<void> | undefined {
    const guests = this.area(GUESTS);
    const isThere = this.context.tree.stat(guests.index) !== undefined;
    return isThere || guests.isBusy ? undefined : this.logged(guests.checkOutHead());
  }

  /**
   * The guests' index is the one that stays, and the one that a git underneath the mount uses. So it follows before the
   * command returns. If it cannot, it does when it is next read.
   */
  updateGuests(): Promise<void> | undefined {
    const guests = this.area(GUESTS);
    if (!guests.isBehind || guests.isLocked || guests.isBusy || this.isInUse(guests) || this.repository.usesReftable)
      return undefined;
    return this.logged(guests.update(true));
  }

  private logged(update: Promise<void>): Promise<void> {
    this.context.background("updating the guests' index", update);
    return update.catch(() => {});
  }

  endTurn(turn: Turn): Promise<unknown> {
    if (turn.changed.size > 0) this.noteRewritten(turn);
    const settle = (): Promise<void> =>
      settleWork(this.context, this.repository, turn)
        .then(() => turn.giveBack(turn.changed))
        .finally(() => this.turns.delete(turn));
    const settled = this.afterwards('finishing a git command', settle);
    // The next view asks what this has staged, and a session pauses between its commits.
    const lookAhead = (): unknown => this.context.work.exists && this.repository.diffIndex(turn.area.index, turn.head);
    if (turn.command.subcommand === 'commit' && turn.area.party !== GUESTS) settled.then(lookAhead).catch(() => {});
    return settled;
  }

  private noteRewritten({ area, changed }: Turn): void {
    // What git writes into a view has the view's times in the index.
    area.lacksTimes = true;
    const paths = [...changed].filter((path) => this.repository.holds(path));
    for (const other of this.allAreas()) if (other !== area) for (const path of paths) other.rewritten.add(path);
  }

  async settled(): Promise<void> {
    await this.aftermath;
  }

  /** Runs a job that the next git command waits for. */
  afterwards(what: string, job: () => Promise<unknown>): Promise<unknown> {
    const done = this.aftermath.then(job);
    this.context.background(what, done);
    this.aftermath = done.catch(() => {});
    return this.aftermath;
  }

  /** Moves what one session has staged in these paths of the tree to another's index, unless that has staged them too. */
  async passStaged(from: Session, to: Session, paths: ReadonlySet<string>): Promise<void> {
    const { repository } = this;
    const hasArea = (): boolean => this.lone.partyOf(from) === GUESTS || this.area(partyOf(from)).base !== undefined;
    if (!this.isGuarded || !hasArea()) return;
    const lane = this.lane('main');
    const place = lane.join(from.name, async () => false);
    const pass = async (): Promise<void> => {
      const [source, target] = [this.areaFor(from), this.areaFor(to)];
      const isIdle = !repository.isInOperation && !this.isClosing && !this.isInUse(source) && !this.isInUse(target);
      const staged =
        isIdle && hasArea() ? (await source.staged()).filter(({ path }) => paths.has(repository.treePath(path))) : [];
      if (staged.length === 0) return;
      const taken = new Set((await target.staged()).map(({ path }) => path));
      await target.stage(staged.filter(({ path }) => !taken.has(path)));
      await source.takeOut(staged.filter(({ path }) => !taken.has(path)));
    };
    await lane.awaitTurn(place, this.context.settings.limits.gitWaitSeconds);
    await this.afterwards('passing on what is staged', pass);
    lane.leave(place);
  }

  /** Drops the areas that no live session has and that hold nothing. */
  async tidy(): Promise<void> {
    if (!this.isGuarded) return;
    await this.aftermath;
    const isWanted = (area: StagingArea): boolean =>
      area.party === GUESTS ||
      area.party === this.operationOwner()?.party ||
      this.isInUse(area) ||
      [...this.context.sessions.live.values()].some((session) => partyOf(session) === area.party);
    for (const area of this.allAreas()) if (!isWanted(area)) await area.removeIfEmpty(() => isWanted(area));
  }

  /** Leaves the repository as plain git expects it. */
  async handOver(): Promise<void> {
    if (!this.isGuarded) return;
    this.isClosing = true;
    const lane = this.lane('main');
    const place = lane.join(GUESTS, async () => false);
    await atMost(this.context.clock, LAST_TURN_SECONDS, lane.awaitTurn(place, 0));
    lane.leave(place);
    await this.aftermath;
    if (!this.context.tree.stat(this.repository.path('HEAD'))) return;
    const [guests, owner] = [this.area(GUESTS), this.operationOwner()];
    await guests.update();
    if (guests.lacksTimes) await guests.refresh();
    if (owner && owner.party !== GUESTS) {
      await guests.adopt(this.area(owner.party));
      this.area(owner.party).base = undefined;
    }
    for (const area of this.allAreas()) if (area !== guests) await area.removeIfEmpty(() => false);
    const { tree } = this.context;
    await keepStagedObjects(
      this.context,
      this.repository,
      this.allAreas().filter((area) => area !== guests),
    );
    const [folder, staying] = [this.repository.path(AREAS_FOLDER), this.allAreas().map(({ folder }) => folder)];
    for (const name of tree.list(folder))
      if (!staying.includes(`${folder}/${name}`)) tree.removeAll(`${folder}/${name}`);
    if (tree.list(folder).length === 0) tree.remove(folder);
  }

  waiters(): Waiter[] {
    const path = this.repository.layout.gitDir;
    const describe = ({ place, holder }: { place: Place; holder: string }): Waiter => {
      return { session: place.session, path, holder, since: place.since };
    };
    return [...this.lanes.values()].flatMap((lane) => lane.waiting().map(describe));
  }
}
