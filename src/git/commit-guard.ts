import { shellWord, someOf } from '../common/text.js';
import type { Mark } from '../knowledge/facts.js';
import { Errno } from '../linux/libc.js';
import { NO_BYTES } from '../overlay/view.js';
import { isGuestName } from '../policy/traits.js';
import type { Denial } from '../policy/write-rights.js';
import type { Session } from '../sessions/session.js';
import { gitPartyOf, goesWhole, hasWriteSet, hiddenMarks, mayCommitPath, namesOf, ownMarks } from './belonging.js';
import { areStoredAs } from './blobs.js';
import { namedPaths } from './command-line.js';
import { finishCommitted, holdsBlob, isOnDisk } from './committed-work.js';
import type { GitContext } from './context.js';
import { keptBytes, partingJobOf } from './file-history.js';
import type { GitProcess } from './git-process.js';
import { commitsOfOthers } from './refs/dropped-commits.js';
import { cannotBeParted, commitHolds, type RefusedPath } from './refusals.js';
import { type Difference, newSideOf, type Repository, SUBMODULE, splitNul } from './repository.js';
import type { SharedRepository } from './shared-repository.js';
import type { StagingArea } from './staging-area.js';
import { Entries, labellingFor } from './view/entries.js';
import type { OwnViews } from './view/own-views.js';

/** Keeps what is not a party's own out of its commits, however that has come into its index. */
export class CommitGuard {
  constructor(
    private readonly context: GitContext,
    private readonly views: OwnViews,
  ) {}

  /** Takes what lies outside the write set out of the index that git is about to install, or says why it may not. */
  async filterIndex(
    { session, shared, command }: GitProcess,
    area: StagingArea,
    lockFile: string,
  ): Promise<RefusedPath | undefined> {
    const { context } = this;
    const { repository } = shared;
    if (!hasWriteSet(session) && !shared.carriesOn(session, area)) return undefined;
    const differences = await repository.diffIndex(lockFile, area.base ?? (await repository.head()));
    const unresolved = await this.findUnresolved(shared, session, area, differences);
    if (unresolved) return unresolved;
    const outside = await this.findOutside(repository, session, differences);
    const paths = outside.map(({ path }) => repository.treePath(path));
    const named =
      command &&
      paths.find((path) =>
        namedPaths(command).some((name) => `/${path}`.endsWith(`/${name.replace(/^(?:\.\.?\/)+/, '')}`)),
      );
    if (named) return { path: named, refusal: { ...outsideWriteSet(session, named), errno: Errno.EACCES } };
    const [first] = paths;
    if (first === undefined) return undefined;
    const { enforces } = context.recorder;
    if (enforces) await area.unstage(lockFile, outside);
    context.recorder.tell(session.name, {
      kind: enforces ? 'notice' : 'warned',
      path: paths.length === 1 ? first : (repository.layout.workTree ?? ''),
      reason: `git ${command?.subcommand} ${enforces ? 'left' : 'would leave'} out what is outside your write set: ${someOf(paths, 20)}`,
      next: 'commit the rest as usual; those files are untouched',
    });
    return undefined;
  }

  /** Why HEAD may not move to a commit with these differences, if so. Without a `process`, a library has made it. */
  async checkCommit(
    shared: SharedRepository,
    session: Session,
    process: GitProcess | undefined,
    differences: Difference[],
  ): Promise<RefusedPath | undefined> {
    const { context } = this;
    const { repository } = shared;
    const refuse = (path: string, denial: Denial): RefusedPath => {
      const reason = `the commit is refused, because it has ${path} and ${denial.reason}`;
      return { path, refusal: { ...denial, reason, errno: denial.other ? Errno.EBUSY : Errno.EACCES } };
    };
    const contested = differences.filter(
      (each) =>
        this.guardedMarks(session, repository.treePath(each.path)).length > 0 && !shared.lone.wasStagedByBoth(each),
    );
    if (contested.length > 0) context.sessions.reap();
    const brought = contested.length > 0 && repository.isInOperation ? await broughtIn(repository) : undefined;
    for (const difference of contested) {
      const path = repository.treePath(difference.path);
      const held = await this.workHeldBy(repository, session, difference);
      // What a person's merge has brought in is that person's work until it is concluded.
      const others = held.filter((name) => !(isGuestName(name) && brought?.has(difference.path)));
      if (others.length > 0 && !this.mayTakeWhole(session, path, others))
        return refuse(path, this.holding(session, path, others));
    }
    const [outside] = await this.findOutside(repository, session, differences);
    const stray = outside && repository.treePath(outside.path);
    if (stray) return refuse(stray, outsideWriteSet(session, stray));
    if (!process) return this.findTakenBack(repository, session, differences);
    return this.findUnresolved(shared, session, process.area, differences);
  }

  /** Why the session may not commit each of these paths as it is now, for those where it may not. */
  async denials(shared: SharedRepository, session: Session, paths: readonly string[]): Promise<Map<string, Denial>> {
    const { context } = this;
    const { repository } = shared;
    const names = paths.map((path) => ({ path: repository.repositoryPath(path) }));
    const outside = await this.findOutside(repository, session, names);
    const denials = new Map(
      outside.map(({ path }) => repository.treePath(path)).map((path) => [path, outsideWriteSet(session, path)]),
    );
    const contested = paths.filter((path) => this.guardedMarks(session, path).length > 0);
    const hasView = session.traits.hasOwnIndex && repository.layout.prefix === '';
    const both = contested.filter((path) => hasView && ownMarks(context, session, path).length > 0);
    const committed = await repository.filesOf(
      await repository.head(),
      both.map((path) => repository.repositoryPath(path)),
    );
    const stored = new Map(both.map((path) => [path, committed.get(repository.repositoryPath(path))]));
    const entries = await new Entries(context, repository, gitPartyOf(context, session)).make(stored, new Map());
    const brought = contested.length > 0 && repository.isInOperation ? await broughtIn(repository) : undefined;
    for (const path of contested) {
      const isBrought = brought?.has(repository.repositoryPath(path));
      const others = namesOf(this.guardedMarks(session, path)).filter((name) => !(isBrought && isGuestName(name)));
      const needs = entries.get(path)?.needs;
      if (needs) denials.set(path, cannotBeParted(context, path, needs));
      else if (!entries.has(path) && others.length > 0 && !this.mayTakeWhole(session, path, others))
        denials.set(path, this.holding(session, path, others));
    }
    return denials;
  }

  /** Tells the committer where another session has rewritten a file since it was staged. Others' own lines are no news. */
  warnOfOldContent(repository: Repository, session: Session, differences: readonly Difference[]): void {
    const { context } = this;
    for (const { path: name, newId, newMode } of differences) {
      const path = repository.treePath(name);
      const other = context.files.find(path).lastAuthor;
      if (!other || other === session.name || !newMode.startsWith('100')) continue;
      if ((!session.traits.hasOwnIndex && isGuestName(other)) || hiddenMarks(context, session, path).length > 0)
        continue;
      if (holdsBlob(context, path, newId) !== false) continue;
      const reason = `the commit holds an older content than the file, which ${other} has changed since`;
      const next = 'check it with `writefence verify`, and commit the file again';
      context.recorder.tell(session.name, { kind: 'alert', path, other, reason, next });
    }
  }

  /** A guest may commit the work of a session that has come to rest. */
  private guardedMarks(session: Session, path: string): Mark[] {
    const { context } = this;
    const restedSince = context.clock.now() - context.settings.limits.activeSeconds;
    const isActive = (mark: Mark): boolean => (context.liveSession(mark.session)?.lastWriteAt ?? 0) > restedSince;
    return hiddenMarks(context, session, path).filter((mark) => session.traits.hasOwnIndex || isActive(mark));
  }

  private mayTakeWhole(session: Session, path: string, others: readonly string[]): boolean {
    const { context } = this;
    return (
      session.traits.hasOwnIndex && ownMarks(context, session, path).length > 0 && goesWhole(context, path, others)
    );
  }

  private holding(session: Session, path: string, others: readonly string[]): Denial {
    const denial = commitHolds(this.context, path, others);
    const rest = `wait for ${others[0]} to rest for ${this.context.settings.limits.activeSeconds} s`;
    return session.traits.hasOwnIndex ? denial : { ...denial, next: `${rest}; or ${denial.next}` };
  }

  /** The sessions of whose unfinished work the new side has any. The request that waits holds a lock, so no filter runs. */
  private async workHeldBy(repository: Repository, session: Session, difference: Difference): Promise<string[]> {
    const { context } = this;
    const path = repository.treePath(difference.path);
    const shown = this.views.lastShown(repository, session, path);
    if (shown && (await areStoredAs(shown, difference.newId))) return [];
    await finishCommitted(context, repository, [path]);
    const marks = this.guardedMarks(session, path);
    const [file, isThere] = [newSideOf(difference), context.tree.stat(path) !== undefined];
    const hasOwn = ownMarks(context, session, path).length > 0;
    if (marks.length === 0 || file?.mode === SUBMODULE) return [];
    if (!file) return isThere || hasOwn ? [] : namesOf(marks);
    if (!hasOwn && (await isOnDisk(context, path, file.id))) return namesOf(marks);

    const ids = /^1[02]0/.test(difference.oldMode) ? [file.id, difference.oldId] : [file.id];
    const [text = NO_BYTES, base = NO_BYTES] = await repository.blobs.raw(
      ids.map((id) => ({ path: difference.path, id })),
    );
    const job = await partingJobOf(context, path, base, labellingFor(context, gitPartyOf(context, session), path));
    const holders = job && (await context.part('workHeldBy', { ...job, text: text.read() }));
    const held: string[] = [];
    for (const { session: name, last } of marks) {
      const whole = keptBytes(context, last);
      if (holders ? holders.includes(name) : whole && !hasOwn && (await areStoredAs(whole, file.id))) held.push(name);
    }
    return held;
  }

  private async findOutside<Entry extends { path: string }>(
    repository: Repository,
    session: Session,
    entries: readonly Entry[],
  ): Promise<Entry[]> {
    const outside = entries.filter(
      ({ path }) => !mayCommitPath(this.context, session, repository, repository.treePath(path)),
    );
    const brought = outside.length > 0 && repository.isInOperation ? await broughtIn(repository) : undefined;
    return outside.filter(({ path }) => !brought?.has(path));
  }

  /** A library takes no turn, and may have read the index before another's commit. Its own would then take that back. */
  private findTakenBack(
    repository: Repository,
    session: Session,
    differences: readonly Difference[],
  ): RefusedPath | undefined {
    const { context } = this;
    const authors = new Set(commitsOfOthers(context, session).values());
    const path = differences
      .map(({ path, oldId, oldMode }) => ({ path: repository.treePath(path), oldId, existed: Number(oldMode) > 0 }))
      .find(({ path, oldId, existed }) => {
        const isAsCommitted = existed ? holdsBlob(context, path, oldId) : !context.tree.stat(path);
        return isAsCommitted && authors.has(context.files.find(path).lastAuthor ?? '');
      })?.path;
    const reason = 'the commit would take back one that another session has just made';
    return path === undefined
      ? undefined
      : { path, refusal: { errno: Errno.EBUSY, reason, next: 'read the index again, and commit' } };
  }

  /** A session may carry on a merge that another began. Its `add -A` must not pass a conflict off as resolved. */
  private async findUnresolved(
    shared: SharedRepository,
    session: Session,
    area: StagingArea | undefined,
    differences: readonly Difference[],
  ): Promise<RefusedPath | undefined> {
    if (!area || !shared.carriesOn(session, area)) return undefined;
    const { repository } = shared;
    const listing = await repository.git(['ls-files', '-u', '-z'], { index: area.index });
    const unmerged = new Set(splitNul(listing).map((line) => line.slice(line.indexOf('\t') + 1)));
    const path = differences
      .filter(({ path, newMode }) => unmerged.has(path) && Number(newMode) > 0)
      .map(({ path }) => repository.treePath(path))
      .find((path) => /^<{7} /m.test(this.context.tree.read(path)?.toString('latin1') ?? ''));
    if (path === undefined) return undefined;
    const reason = 'someone else began a merge or rebase, and this file still has its conflict markers';
    return { path, refusal: { errno: Errno.EBUSY, reason, next: 'wait until they have finished it, or ask the user' } };
  }
}

function outsideWriteSet({ name }: Session, path: string): Denial {
  return {
    grantable: [path],
    reason: `it is outside the write set of ${name}`,
    next: `commit without it, as \`git add -A && git commit\` does; or ask the user to run: writefence grant ${shellWord(name)} <path>`,
  };
}

/** The paths that the merge, rebase, cherry-pick or revert under way changes. */
async function broughtIn(repository: Repository): Promise<Set<string>> {
  const names = ['--name-only', '-z', '--no-renames'];
  const listings = await Promise.all([
    repository.tryGit(['diff', ...names, `${repository.ownRef('HEAD')}...${repository.ownRef('MERGE_HEAD')}`, '--']),
    ...['REBASE_HEAD', 'CHERRY_PICK_HEAD', 'REVERT_HEAD'].map((ref) =>
      repository.tryGit(['diff-tree', '-r', '--root', '--no-commit-id', ...names, repository.ownRef(ref), '--']),
    ),
  ]);
  return new Set(listings.flatMap((listing) => (listing ? splitNul(listing) : [])));
}
