import { ask } from '../client/control.js';
import { openLedger } from '../client/ledger.js';
import type { Tree } from '../client/tree.js';
import { UserError, usageError } from '../common/errors.js';
import { requireSession } from '../history/selection.js';
import type { LedgerReader } from '../ledger/reader.js';
import type { LedgerRecord } from '../ledger/record.js';
import { Repository } from '../review/repository.js';
import { type Base, baseBeforeSessions, namedBase } from './base.js';
import { type Built, buildAnew, buildOn } from './building.js';
import { type Change, changesBetween, digestOf, isMerge, subjectOf } from './commits.js';
import { Grafting } from './grafting.js';
import { type Holdings, holdingsOf } from './holdings.js';
import { arrivalsOn, landedOn } from './landed.js';
import { Makers } from './makers.js';
import { obstacleOf } from './obstacle.js';
import { attempt, Clash, Replay } from './replay.js';
import { type BranchResult, type NamedCommit, shortNameOf } from './result.js';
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
  requireGit(repository);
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

/** For `merge-tree --write-tree` and `patch-id --verbatim`. */
function requireGit(repository: Repository): void {
  const [version = '', major, minor] = /(\d+)\.(\d+)/.exec(repository.answer(['version']) ?? '') ?? [];
  if (Number(major) * 1000 + Number(minor) < 2039)
    throw new UserError(`branch needs git 2.39 or later, and this is ${version}`);
}

function callerOf(tree: Tree): string {
  const self = tree.mount === 'mounted' ? ask(tree.root, 'status', {}).self : undefined;
  if (self?.kind === 'named') return self.name;
  throw usageError('you are in no named session, so say whose commits to take: writefence branch <session>');
}

function madeBy(ledger: LedgerReader, session: string): (record: LedgerRecord | undefined) => boolean {
  const family = ledger.familyOf(session);
  return (record) => record !== undefined && family.made(record);
}

class Branching {
  private readonly grafting: Grafting;
  private readonly makers: Makers;
  private readonly target: Target;
  private readonly base: Base;
  /** The commits in HEAD whose changes the base lacks. */
  private readonly history: Change[];
  private readonly records: Map<string, LedgerRecord>;
  private readonly replay: Replay;
  /** Those of them that are the session's. */
  private readonly wanted: Change[];
  private readonly merges: Change[];

  constructor(
    private readonly repository: Repository,
    private readonly ledger: LedgerReader,
    private readonly session: string,
    private readonly head: string,
    private readonly request: BranchRequest,
  ) {
    this.grafting = new Grafting(repository);
    this.makers = new Makers(repository, ledger);
    this.target = targetOf(repository, request.name ?? defaultBranchOf(session), session);
    this.base =
      namedBase(repository, request.onto, this.target.record) ??
      baseBeforeSessions(repository, head, this.makers, madeBy(ledger, session));
    if (this.base.name === `refs/heads/${this.target.name}`)
      throw usageError(`${this.target.name} is the base itself. Give another name`);

    const history = changesBetween(repository, this.base.id, head);
    this.grafting.know(history);
    const base = this.grafting.tipAt(this.base.id);
    const landed = landedOn(this.grafting, base, arrivalsOn(this.grafting, base, head), history);
    this.history = history.filter((commit) => !landed.has(commit));
    this.records = this.makers.of(this.history);
    ({ wanted: this.wanted, merges: this.merges, replay: this.replay } = this.shareOf(session));
  }

  private shareOf(session: string): { wanted: Change[]; merges: Change[]; replay: Replay } {
    const isOwn = madeBy(this.ledger, session);
    const own = this.history.filter(({ id }) => isOwn(this.records.get(id)));
    const others = this.history.filter(({ id }) => !isOwn(this.records.get(id)));
    const replay = new Replay(this.grafting, this.history, others);
    return { wanted: own.filter((commit) => !isMerge(commit)), merges: own.filter(isMerge), replay };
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
    if (built instanceof Clash) {
      const obstacle = obstacleOf(built, {
        session,
        branch: target.name,
        base,
        replay: this.replay,
        wanted,
        holdings,
        named: (commits) => this.named(commits),
        standsAlone: (other) => this.standsAlone(other),
      });
      return { ...result, obstacle };
    }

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
    const { name, newest, record } = target;
    if (newest === undefined || newest === base.id) return undefined;
    const holdings = this.repository.isAncestor(newest, base.id)
      ? undefined
      : holdingsOf(grafting, grafting.tipAt(base.id), grafting.tipAt(newest), record, this.wanted);
    // Without a record it may still be this session's branch, renamed or fetched.
    const isAdoptable =
      holdings &&
      holdings.held.size > 0 &&
      (holdings.foreign.length === 0 || !this.repository.isAncestor(newest, this.head));
    if (!record && !isAdoptable)
      throw usageError(`${name} exists, and is no branch of ${session}'s commits. Give another name`);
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

  /** Whether that session's commits would make a branch on the same base. */
  private standsAlone(session: string): boolean {
    const { wanted, replay } = this.shareOf(session);
    return !(attempt(() => replay.treeWith(this.grafting.tipAt(this.base.id).tree, wanted)) instanceof Clash);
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
