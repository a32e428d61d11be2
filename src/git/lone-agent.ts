import type { Session } from '../sessions/session.js';
import type { GitContext } from './context.js';
import type { Difference, Repository } from './repository.js';
import { GUESTS, partyOf, type StagingArea } from './staging-area.js';

interface Parties {
  readonly repository: Repository;
  area(party: string): StagingArea;
  isInUse(area: StagingArea): boolean;
  operationOwner(): { party: string } | undefined;
  noteOperation(area: StagingArea | undefined, transaction: undefined): void;
}

const keyOf = ({ path, newId, newMode }: Difference): string => `${newMode} ${newId} ${path}`;
const covers = (all: readonly Difference[], some: readonly Difference[]): boolean =>
  new Set([...all, ...some].map(keyOf)).size === all.length;

/** In one repository, lends the guests' index to the lone agent, and gives that one its own when another session begins. */
export class LoneAgent {
  /** Who has last staged something in the guests' index, and who has last begun a merge or rebase there. */
  lastStager: Session | undefined;
  lastOperator: Session | undefined;
  /** It follows the registry's only between two commands. */
  private sharer: Session | undefined;
  /** What was staged when they parted, which either may commit. */
  private stagedByBoth = new Set<string>();

  constructor(
    private readonly context: GitContext,
    private readonly parties: Parties,
  ) {}

  get isDue(): boolean {
    return this.sharer !== this.context.sessions.lone;
  }

  /** The party whose index the session uses. */
  partyOf(session: Session | undefined): string {
    if (!session?.traits.hasOwnIndex) return GUESTS;
    const own = partyOf(session);
    if (session === this.context.sessions.lone && !this.sharer?.live && this.parties.area(own).base === undefined)
      this.sharer = session;
    return session === this.sharer ? GUESTS : own;
  }

  wasStagedByBoth(difference: Difference): boolean {
    return this.stagedByBoth.has(keyOf(difference));
  }

  /** Does nothing while a command works on one of the two indexes. */
  async regroup(): Promise<void> {
    const { parties, sharer } = this;
    const { lone } = this.context.sessions;
    const agent = sharer?.live ? sharer : lone;
    if (!agent) this.sharer = undefined;
    if (!agent || !this.isDue) return;
    const [guests, own] = [parties.area(GUESTS), parties.area(partyOf(agent))];
    if (parties.isInUse(guests) || parties.isInUse(own)) return;
    if (agent === sharer) {
      await this.part(agent, guests, own);
      this.sharer = undefined;
    } else if (own.base === undefined || (await this.join(guests, own))) this.sharer = agent;
  }

  /** The agent keeps all that is staged, and the guests all but what it has staged of its own work. */
  private async part(agent: Session, guests: StagingArea, own: StagingArea): Promise<void> {
    const { parties, context } = this;
    const { repository } = parties;
    const isMerging = parties.operationOwner()?.party === GUESTS;
    // Anyone may carry on a guest's merge, in the guests' index.
    if (!context.tree.stat(guests.index) || (isMerging && this.lastOperator !== agent)) return;
    await guests.update();
    const staged = await repository.diffIndex(guests.index, await repository.head());
    this.stagedByBoth = new Set(staged.map(keyOf));
    if (staged.length === 0 && !isMerging) return;
    own.isCopied = true;
    await own.update();
    if (isMerging) {
      parties.noteOperation(own, undefined);
      return guests.checkOutHead();
    }
    const isOwn = ({ path }: Difference): boolean =>
      context.files.find(repository.treePath(path)).work.some(({ session }) => session === agent.name);
    const its = this.lastStager === agent ? staged.filter(isOwn) : [];
    if (its.length > 0) await guests.takeOut(its);
  }

  /** Says whether the two could be made one. They stay apart while each has staged something that the other lacks. */
  private async join(guests: StagingArea, own: StagingArea): Promise<boolean> {
    const { parties } = this;
    const { repository } = parties;
    const owner = parties.operationOwner()?.party;
    if (owner !== undefined && owner !== GUESTS) return false;
    await Promise.all([guests.update(), own.update()]);
    const head = await repository.head();
    const [theirs = [], its = []] = await Promise.all(
      [guests, own].map(({ index }) => repository.diffIndex(index, head)),
    );
    if (!covers(theirs, its)) {
      if (owner !== undefined || !covers(its, theirs)) return false;
      await guests.adopt(own);
      this.lastStager = this.context.sessions.lone;
    }
    own.base = undefined;
    await this.context.showOwnWrites();
    return true;
  }
}
