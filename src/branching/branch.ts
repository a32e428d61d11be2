import { ask } from '../client/control.js';
import { openLedger } from '../client/ledger.js';
import type { Tree } from '../client/tree.js';
import { UserError, usageError } from '../common/errors.js';
import { shellWord } from '../common/text.js';
import { requireSession } from '../history/selection.js';
import type { LedgerReader } from '../ledger/reader.js';
import type { LedgerRecord } from '../ledger/record.js';
import { Repository } from '../review/repository.js';
import { type Base, baseBeforeSessions, namedBase } from './base.js';
import { type Built, buildAnew, buildOn } from './building.js';
import { type Change, changesBetween, digestOf, isMerge, subjectOf, touches } from './commits.js';
import { Grafting } from './grafting.js';
import { type Holdings, holdingsOf } from './holdings.js';
import { arrivalsOn, landedOn } from './landed.js';
import { Makers } from './makers.js';
import { attempt, Clash, Replay } from './replay.js';
import { type BranchResult, type NamedCommit, type Obstacle, shortNameOf } from './result.js';
import { defaultBranchOf, moveTarget, settledHead, type Target, targetOf } from './target.js';

export interface BranchRequest {
  /** The caller's by default. */
  session?: string | undefined;
  name?: string | undefined;
  onto?: string | undefined;
  /** Starts again from the base, instead of adding to the branch. */
  rebuild?: boolean | undefined;
}

/** Makes or updates a branch that holds one session's commits alone. */
export function branchSession(tree: Tree, request: BranchRequest): BranchResult {
  if (tree.mount === 'dead')
    throw new UserError(`the daemon of ${tree.root} is gone. Run \`writefence mount\` to recover`);
  const repository = Repository.of(tree);
  const session = request.session ?? callerOf(tree);
  // Before the ledger is read, so that it has all of HEAD's commits.
  const head = settledHead(repository);
  const ledger = openLedger(tree);
  try {
    requireSession(ledger, session);
    return new Branching(repository, ledger, session, head, request).run();
  } finally {
    ledger.close();
  }
}

function callerOf(tree: Tree): string {
  const self = tree.mount === 'mounted' ? ask(tree.root, 'status', {}).self : undefined;
  if (self?.kind === 'named') return self.name;
  throw usageError('you are in no named session, so say whose commits to take: writefence branch <session>');
}

class Branching {
  private readonly grafting: Grafting;
  private readonly makers: Makers;
  private readonly target: Target;
  private readonly base: Base;
  private readonly replay: Replay;
  /** The session's commits in HEAD that the base lacks. */
  private readonly wanted: Change[];
  private readonly merges: Change[];

  constructor(
    private readonly repository: Repository,
    ledger: LedgerReader,
    private readonly session: string,
    private readonly head: string,
    private readonly request: BranchRequest,
  ) {
    const family = ledger.familyOf(session);
    const isOwn = (record: LedgerRecord | undefined): boolean => record !== undefined && family.made(record);
    this.grafting = new Grafting(repository);
    this.makers = new Makers(repository, ledger);
    this.target = targetOf(repository, request.name ?? defaultBranchOf(session), session);
    this.base =
      namedBase(repository, request.onto, this.target.record) ??
      baseBeforeSessions(repository, head, this.makers, isOwn);
    if (this.base.name === `refs/heads/${this.target.name}`)
      throw usageError(`${this.target.name} is the base itself. Give another name`);

    const history = changesBetween(repository, this.base.id, head);
    this.grafting.know(history);
    const base = this.grafting.tipAt(this.base.id);
    const landed = landedOn(this.grafting, base, arrivalsOn(this.grafting, base, head), history);
    const records = this.makers.of(history);
    const open = history.filter((commit) => !landed.has(commit));
    const own = open.filter(({ id }) => isOwn(records.get(id)));
    const others = open.filter(({ id }) => !isOwn(records.get(id)));
    this.wanted = own.filter((commit) => !isMerge(commit));
    this.merges = own.filter(isMerge);
    this.replay = new Replay(this.grafting, history, others);
  }

  run(): BranchResult {
    const { grafting, target, base, session, wanted } = this;
    if (target.id === undefined && wanted.length === 0) throw this.nothingToTake();
    const holdings = this.holdings();
    const built = attempt(() => this.build(holdings));
    const result: BranchResult = {
      ok: false,
      session,
      branch: target.name,
      onto: shortNameOf(base.name),
      outcome: 'refused',
      tip: target.id ?? null,
      added: [],
      merge: null,
      kept: this.named((this.request.rebuild ? holdings?.foreign : holdings?.extra) ?? []),
      reworded: [],
      leftOut: this.named(this.merges),
      obstacle: null,
    };
    if (built instanceof Clash) return { ...result, obstacle: this.obstacleOf(built, holdings) };

    const { tip, copies, merge = null, carried, settled } = built;
    moveTarget(grafting, target, tip.id, {
      format: 1,
      session,
      onto: base.name,
      isChosen: base.isChosen,
      fork: grafting.forkOf(grafting.tipAt(base.id), tip),
      carried,
      settled,
    });
    const sources = [...copies.keys()];
    const added = this.named(sources).map((named, at) => ({
      ...named,
      commit: copies.get(sources[at] as Change) as string,
      from: named.commit,
    }));
    const held = this.request.rebuild ? [] : [...(holdings?.held ?? [])];
    const reworded = held.flatMap(([commit, { digest }]) => (digest === digestOf(commit.message) ? [] : [commit]));
    return {
      ...result,
      ok: true,
      outcome: this.outcomeAt(tip.id),
      tip: tip.id,
      added,
      merge,
      reworded: this.named(reworded),
    };
  }

  /** Absent if the branch has nothing beyond the base. */
  private holdings(): Holdings | undefined {
    const { grafting, target, base, session } = this;
    if (target.newest === undefined || this.repository.isAncestor(target.newest, base.id)) return undefined;
    const holdings = holdingsOf(
      grafting,
      grafting.tipAt(base.id),
      grafting.tipAt(target.newest),
      target.record,
      this.wanted,
    );
    if (
      !target.record &&
      holdings.foreign.length > 0 &&
      (holdings.held.size === 0 || this.repository.isAncestor(target.newest, this.head))
    )
      throw usageError(`${target.name} exists, and holds other commits than those of ${session}. Give another name`);
    return holdings;
  }

  private build(holdings: Holdings | undefined): Built {
    const { grafting, replay, target, wanted } = this;
    const base = grafting.tipAt(this.base.id);
    if (!holdings || this.request.rebuild) {
      const built = buildAnew(replay, base, wanted, holdings?.foreign ?? []);
      const staysPut = !holdings && target.id !== undefined && built.copies.size === 0;
      return staysPut ? { ...built, tip: grafting.tipAt(target.id) } : built;
    }
    const { record } = target;
    const hasNewBase = this.request.onto !== undefined && record !== undefined && this.base.name !== record.onto;
    if (hasNewBase && !this.repository.isAncestor(record.fork, base.id))
      throw usageError(
        `${target.name} was made on ${shortNameOf(record.onto)}, which has commits that ${this.request.onto} lacks. Add --rebuild to move it, or give another name`,
      );
    return buildOn({
      replay,
      base,
      tip: grafting.tipAt(target.newest as string),
      wanted,
      holdings,
      hasNewBase,
      mergeMessage: `Merge ${shortNameOf(this.base.name)} into ${target.name}`,
    });
  }

  private outcomeAt(tip: string): BranchResult['outcome'] {
    const { id } = this.target;
    if (id === undefined) return 'created';
    if (id === tip) return 'unchanged';
    return this.repository.isAncestor(id, tip) ? 'updated' : 'rebuilt';
  }

  private obstacleOf(clash: Clash, holdings: Holdings | undefined): Obstacle {
    const { commit, paths } = clash;
    const clashing = (commits: readonly Change[]): Change[] =>
      commits.filter((each) => each !== commit && touches(each, new Set(paths)));
    const obstacle = (needs: Change[], rivals: Change[], next: string): Obstacle => ({
      ...(this.named([commit])[0] as NamedCommit),
      paths: [...paths],
      needs: this.named(needs),
      clashesWith: this.named(rivals),
      next,
    });
    const [onto, branch] = [shortNameOf(this.base.name), this.target.name];
    const again = `writefence branch ${shellWord(this.session)} ${shellWord(branch)}`;
    const needs = this.replay.needsOf(clash);
    if (needs.length > 0) return obstacle(needs, [], this.stepAfter(needs, again));

    const extra = holdings?.extra ?? [];
    const onBranch = extra.includes(commit) ? [commit] : clashing(extra);
    const rivals = clashing(extra.includes(commit) ? this.wanted : extra);
    if (onBranch.some((each) => holdings?.foreign.includes(each)))
      return obstacle([], rivals, `give another name for a new branch, and merge ${branch} into that in a worktree`);
    if (onBranch.length > 0) return obstacle([], rivals, `drop what has left HEAD from the branch: ${again} --rebuild`);
    const unpulled = clashing(changesBetween(this.repository, commit.id, this.base.id));
    return obstacle(
      [],
      unpulled,
      `rebase the shared branch on ${onto}, as \`git pull --rebase\` does, and run this again`,
    );
  }

  private stepAfter(needs: readonly Change[], again: string): string {
    const [other, ...more] = new Set(this.named(needs).map(({ session }) => session));
    const wait = `run this again when ${shortNameOf(this.base.name)} has what it needs`;
    const shared = `start from the shared branch, with everyone's commits up to there: ${again} --onto ${needs.at(-1)?.id.slice(0, 12)}`;
    if (!other || more.length > 0) return `${wait}; or ${shared}`;
    const stacked = `writefence branch ${shellWord(other)} && ${again} --onto ${shellWord(defaultBranchOf(other))}`;
    return `${wait}; or build on ${other}'s branch: ${stacked}; or ${shared}`;
  }

  private nothingToTake(): UserError {
    const onto = shortNameOf(this.base.name);
    return usageError(
      `${this.session} has no commit in HEAD that ${onto} lacks. Commit first, or give an earlier base with --onto`,
    );
  }

  private named(commits: readonly Change[]): NamedCommit[] {
    const records = this.makers.of(commits);
    return commits.map((commit) => ({
      commit: commit.id,
      subject: subjectOf(commit),
      session: records.get(commit.id)?.session ?? null,
    }));
  }
}
