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
  /** Who has last run a writing command on the guests' index, and who has last begun a merge or rebase there. */
  lastUser: Session | undefined;
  lastOperator: Session | undefined;
  /** It follows the registry's only between two commands. */
  private sharer: Session | undefined;
  /** What both have kept staged since they parted. Either may commit it, or unstage it for both. */
  private common: { readonly agent: Session; readonly keys: ReadonlySet<string> } | undefined;

  constructor(
    private readonly context: GitContext,
    private readonly parties: Parties,
  ) {}

  get isDue(): boolean {
    return this.sharer !== this.context.sessions.lone || this.common !== undefined;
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
    return this.common?.keys.has(keyOf(difference)) === true;
  }

  /** Does nothing while a command works on one of the two indexes. */
  async regroup(): Promise<void> {
    await this.keepCommonAlike();
    const { parties, sharer } = this;
    const { lone } = this.context.sessions;
    const agent = sharer?.live ? sharer : lone;
    if (!agent) this.sharer = undefined;
    if (!agent || sharer === lone) return;
    const [guests, own] = [parties.area(GUESTS), parties.area(partyOf(agent))];
    if (parties.isInUse(guests) || parties.isInUse(own)) return;
    if (agent === sharer) {
      await this.part(agent, guests, own);
      this.sharer = undefined;
    } else if (own.base === undefined || (await this.join(guests, own))) this.sharer = agent;
  }

  /**
   * The agent keeps what is staged, but for the guests' own files if they have used the index last. The guests keep it
   * too, but for the agent's own files if that has.
   */
  private async part(agent: Session, guests: StagingArea, own: StagingArea): Promise<void> {
    const { parties, context } = this;
    const { repository } = parties;
    const isMerging = parties.operationOwner()?.party === GUESTS;
    // Anyone may carry on a guest's merge, in the guests' index.
    if (!context.tree.stat(guests.index) || (isMerging && this.lastOperator !== agent)) return;
    const staged = await guests.staged();
    if (staged.length === 0 && !isMerging) return;
    own.isCopied = true;
    await own.update();
    if (isMerging) {
      parties.noteOperation(own, undefined);
      return guests.checkOutHead();
    }
    const isAgents = ({ path }: Difference): boolean =>
      context.files.find(repository.treePath(path)).work.some(({ session }) => session === agent.name);
    const agentWasLast = this.lastUser === agent;
    await (agentWasLast ? guests : own).takeOut(staged.filter((each) => isAgents(each) === agentWasLast));
    const keys = new Set(staged.filter((each) => isAgents(each) !== agentWasLast).map(keyOf));
    this.common = keys.size > 0 ? { agent, keys } : undefined;
  }

  private async keepCommonAlike(): Promise<void> {
    const { parties, common } = this;
    const areas = common ? [GUESTS, partyOf(common.agent)].map((party) => parties.area(party)) : [];
    if (!common || areas.some((area) => parties.isInUse(area))) return;
    const lists = await Promise.all(areas.map((area) => area.staged()));
    const sets = lists.map((list) => new Set(list.map(keyOf)));
    const keys = new Set([...common.keys].filter((key) => sets.every((set) => set.has(key))));
    const isUnstaged = (each: Difference): boolean => common.keys.has(keyOf(each)) && !keys.has(keyOf(each));
    for (const [at, area] of areas.entries()) await area.takeOut(lists[at]?.filter(isUnstaged) ?? []);
    this.common = keys.size > 0 && common.agent.live ? { ...common, keys } : undefined;
  }

  /** Says whether the two could be made one. They stay apart while each has staged something that the other lacks. */
  private async join(guests: StagingArea, own: StagingArea): Promise<boolean> {
    const owner = this.parties.operationOwner()?.party;
    if (owner !== undefined && owner !== GUESTS) return false;
    const [theirs, its] = await Promise.all([guests.staged(), own.staged()]);
    if (!covers(theirs, its)) {
      if (owner !== undefined || !covers(its, theirs)) return false;
      await guests.adopt(own);
      this.lastUser = this.context.sessions.lone;
    }
    [own.base, this.common] = [undefined, undefined];
    await this.context.showOwnWrites();
    return true;
  }
}
