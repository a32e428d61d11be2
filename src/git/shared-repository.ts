import { atMost, type Timer } from '../common/clock.js';
import type { Waiter } from '../control/protocol.js';
import type { Session } from '../sessions/session.js';
import type { GitCommandLine, LaneName } from './command-line.js';
import { finishCommitted } from './committed-work.js';
import type { GitContext } from './context.js';
import { FileListing } from './file-listing.js';
import { HiddenChanges, needsCleanTree } from './hidden-changes.js';
import { Lane, type Place } from './lane.js';
import { type Repository, UNBORN } from './repository.js';
import { AREAS_FOLDER, GUESTS, partyOf, StagingArea } from './staging-area.js';
import type { Transaction } from './transaction.js';

/** The guests' index follows a commit this much later, so that a burst of commits costs one update. */
const GUEST_UPDATE_SECONDS = 0.04;
/** How long the command that is under way at an unmount may take. */
const LAST_TURN_SECONDS = 3;

/** One command's turn at the index and HEAD. The git commands of its hooks share it. */
export interface Turn {
  readonly area: StagingArea;
  readonly transaction: Transaction | undefined;
  headBefore: string;
  /** Where it found HEAD, or has last put it. If HEAD is elsewhere, another command has overtaken it. */
  head: string;
  /** The paths of the working tree that it has changed. */
  readonly changed: Set<string>;
}

/** A repository as several parties use it: their staging areas, and whose turn it is. */
export class SharedRepository {
  readonly listing: FileListing;
  /** Set once it is being handed back. A command that began then could be cut off with the index locked, or behind HEAD. */
  isClosing = false;
  private readonly hidden: HiddenChanges;
  private readonly lanes = new Map<LaneName, Lane>();
  private readonly areas = new Map<string, StagingArea>();
  private readonly turns = new Set<Turn>();
  /** What is being done after commands that have ended. */
  private aftermath: Promise<unknown> = Promise.resolve();
  private guestUpdate: Timer | undefined;
  /** The party whose command may be starting a merge or rebase right now. */
  private starter: string | undefined;

  constructor(
    private readonly context: GitContext,
    readonly repository: Repository,
  ) {
    this.listing = new FileListing(context, repository);
    this.hidden = new HiddenChanges(context, repository);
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
    const party = this.starter ?? this.repository.text(this.ownerFile) ?? GUESTS;
    return { party, session: [...this.context.sessions.live.values()].find(({ name }) => partyOf(name) === party) };
  }

  /** An operation's state is in its owner's index. Unless that is a live session, anyone may carry it on from there. */
  areaFor(session: Session | undefined): StagingArea {
    const owner = this.operationOwner();
    if (owner && !owner.session && this.starter === undefined) return this.area(owner.party);
    const area = this.area(session?.traits.hasOwnIndex ? partyOf(session.name) : GUESTS);
    if (session?.traits.hasOwnIndex) area.session = session.name;
    return area;
  }

  isInUse(area: StagingArea): boolean {
    return [...this.turns].some((turn) => turn.area === area);
  }

  /** Whether HEAD has been moved by someone else during the turn. Renaming the branch leaves it unborn for a moment. */
  async isOvertaken(turn: Turn): Promise<boolean> {
    await this.aftermath;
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
  async prepareToRead(session: Session): Promise<void> {
    await this.aftermath;
    const area = this.areaFor(session);
    if (await this.mayUpdate(area)) await this.update(area, false);
  }

  private async update(area: StagingArea, refreshes: boolean): Promise<void> {
    await this.hidden.reveal(area);
    await area.update(refreshes);
  }

  /** Readies it for a command that writes, whose turn has come. */
  async beginTurn(
    session: Session,
    command: GitCommandLine,
    transaction: Transaction | undefined,
    queued: boolean,
  ): Promise<Turn> {
    await this.aftermath;
    const area = this.areaFor(session);
    const head = await this.repository.head();
    // Counted from here on, so that no reader of the same party takes the index's lock in between.
    const turn = { area, transaction, headBefore: head, head, changed: new Set<string>() };
    this.turns.add(turn);
    try {
      await area.whenFree(queued);
      if (await this.mayUpdate(area, turn)) {
        await this.update(area, queued && command.changesTree);
        const hides = queued && needsCleanTree(command) && this.context.recorder.enforces;
        if (hides) await this.hidden.hide(area, session);
      }
    } catch (error) {
      this.context.background('readying an index', Promise.reject(error));
    }
    turn.head = turn.headBefore = area.base ?? this.repository.headInFiles() ?? head;
    if (!this.repository.isInOperation) this.starter = area.party;
    return turn;
  }

  /** Call before a command moves HEAD. A clone does that without a turn. */
  movingHead(session: Session, turn: Turn | undefined): void {
    const [area, guests] = [turn?.area ?? this.areaFor(session), this.area(GUESTS)];
    this.repository.headMoves++;
    // The note that the guests are behind must outlive a crash.
    if (area !== guests) guests.base ??= this.repository.headInFiles() ?? turn?.head ?? area.base;
    if (!turn) this.updateGuestsSoon();
  }

  /** Call when the turn has moved HEAD. Its index is in step with that commit, whatever others commit before it ends. */
  movedHead(session: Session, turn: Turn, transaction: Transaction | undefined): void {
    const follow = (commit: Promise<string> | string): void => {
      this.afterwards('following HEAD', async () => {
        turn.head = await commit;
        if (turn.area.party !== GUESTS) turn.area.base = turn.head;
      });
    };
    const before = turn.head;
    follow(this.repository.head());
    transaction?.onRollBack(() => {
      this.movingHead(session, turn);
      follow(before);
    });
  }

  endTurn(turn: Turn): Promise<unknown> {
    return this.afterwards('finishing a git command', () => this.conclude(turn).finally(() => this.turns.delete(turn)));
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

  private async conclude(turn: Turn): Promise<void> {
    const { repository, context } = this;
    const { area, headBefore, head } = turn;
    if (!context.tree.stat(repository.path('HEAD'))) return;
    this.noteOperation(area.party);
    await this.hidden.reveal(area);
    // A new worktree or submodule was checked out through the session's index alone.
    const guests = this.area(GUESTS);
    if (area !== guests && head !== UNBORN && !context.tree.stat(guests.index)) guests.base = UNBORN;
    this.updateGuestsSoon();

    const committed = head !== headBefore && context.work.exists;
    const differences = committed ? await repository.diffCommits(headBefore, head) : [];
    const paths = new Set([...turn.changed, ...differences.map(({ path }) => repository.treePath(path))]);
    const marked = [...paths].filter((path) => repository.holds(path) && context.work.has(path));
    await finishCommitted(context, repository, marked, differences);
  }

  private noteOperation(party: string): void {
    const { tree } = this.context;
    const started = this.starter === party && party !== GUESTS;
    if (!this.repository.isInOperation) tree.remove(this.ownerFile);
    else if (started) tree.write(this.ownerFile, Buffer.from(party));
    if (this.starter === party) this.starter = undefined;
  }

  /** The guests' index is the one that stays, and the one that a git underneath the mount uses. */
  updateGuestsSoon(): void {
    if (!this.isGuarded || this.area(GUESTS).base === undefined) return;
    this.guestUpdate?.cancel();
    this.guestUpdate = this.context.clock.after(GUEST_UPDATE_SECONDS, () =>
      this.context.background('updating the index', this.updateGuests()),
    );
  }

  private async updateGuests(): Promise<void> {
    const guests = this.area(GUESTS);
    // The end of the turn that is under way asks again.
    if (this.turns.size === 0 && guests.base !== undefined) await guests.update(true);
  }

  /** Does now what the daemon would soon do in the git folder. */
  async catchUp(): Promise<void> {
    if (!this.isGuarded || !this.context.tree.stat(this.repository.path('HEAD'))) return;
    await this.aftermath;
    this.guestUpdate?.cancel();
    await this.updateGuests();
    await this.tidy();
  }

  /** Drops the areas that no live session has and that hold nothing. */
  async tidy(): Promise<void> {
    if (!this.isGuarded) return;
    await this.aftermath;
    const isWanted = (area: StagingArea): boolean =>
      area.party === GUESTS ||
      area.party === this.operationOwner()?.party ||
      this.isInUse(area) ||
      [...this.context.sessions.live.keys()].some((name) => partyOf(name) === area.party);
    for (const area of this.allAreas()) if (!isWanted(area)) await area.removeIfEmpty(() => isWanted(area));
  }

  /** Leaves the repository as plain git expects it. */
  async handOver(): Promise<void> {
    if (!this.isGuarded) return;
    this.isClosing = true;
    const lane = this.lane('main');
    const place = lane.join(GUESTS);
    await atMost(this.context.clock, LAST_TURN_SECONDS, lane.awaitTurn(place, LAST_TURN_SECONDS));
    lane.leave(place);
    await this.aftermath;
    this.guestUpdate?.cancel();
    const [guests, owner] = [this.area(GUESTS), this.operationOwner()];
    for (const area of this.allAreas()) await this.hidden.reveal(area);
    await guests.update(guests.base !== undefined);
    if (owner && owner.party !== GUESTS) {
      await guests.adopt(this.area(owner.party));
      this.context.tree.remove(this.ownerFile);
      this.area(owner.party).base = undefined;
    }
    for (const area of this.allAreas()) if (area !== guests) await area.removeIfEmpty(() => false);
    const areas = this.repository.path(AREAS_FOLDER);
    if (this.context.tree.list(areas).length === 0) this.context.tree.remove(areas);
  }

  waiters(): Waiter[] {
    const path = this.repository.layout.gitDir;
    const describe = ({ place, holder }: { place: Place; holder: string }): Waiter => {
      return { session: place.session, path, holder, since: place.since };
    };
    return [...this.lanes.values()].flatMap((lane) => lane.waiting().map(describe));
  }
}
