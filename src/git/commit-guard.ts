import { normalize } from 'node:path';
import { someOf } from '../common/text.js';
import type { Refusal } from '../ledger/recorder.js';
import { Errno } from '../linux/libc.js';
import { denyCommit } from '../policy/commit-rights.js';
import { type Denial, isDeclaredFor } from '../policy/write-rights.js';
import type { Session } from '../sessions/session.js';
import { finishCommitted, holdsBlob } from './committed-work.js';
import type { GitContext } from './context.js';
import type { GitProcess } from './processes.js';
import { type Difference, type Repository, splitNul } from './repository.js';
import type { Turn } from './shared-repository.js';
import { partyOf } from './staging-area.js';

export interface RefusedPath {
  readonly path: string;
  readonly refusal: Refusal;
}

interface Denied<Entry> {
  readonly difference: Entry;
  readonly path: string;
  readonly denial: Denial;
}

/** Keeps what is not a party's own out of its index and its commits. */
export class CommitGuard {
  constructor(private readonly context: GitContext) {}

  /** Why the session's commit may not hold the path. What `brought` in comes with the merge or rebase under way. */
  private denial(session: Session, path: string, brought = false): Denial | undefined {
    const { work, settings } = this.context;
    const marks = work.of(path, session).filter((mark) => !brought || mark.session.traits.hasOwnIndex);
    const denial = denyCommit(session, path, marks, settings, this.context.clock.now());
    return brought && !denial?.other ? undefined : denial;
  }

  /** Takes others' work out of the index that a named session's git is about to install, or says why it may not. */
  async filterIndex(
    { session, shared: { repository }, command, sweep }: GitProcess,
    turn: Turn,
    lockFile: string,
  ): Promise<RefusedPath | undefined> {
    const { recorder, work, settings } = this.context;
    const differences = await repository.diffIndex(lockFile, turn.area.base ?? turn.head);
    const unresolved = await this.findUnresolved(repository, session, turn, differences);
    if (unresolved) return unresolved;
    // A person who asks an agent to commit their file is obeyed. Only a sweep leaves it out.
    const named = (command?.args ?? []).map((arg) => normalize(arg).replace(/^(?:\.\.\/)+/, ''));
    for (const { path } of differences) {
      const marks = work.of(repository.treePath(path));
      const onlyGuests = marks.length > 0 && marks.every((mark) => !mark.session.traits.hasOwnIndex);
      const isNamed = (name: string): boolean => path === name || path.endsWith(`/${name}`);
      if (onlyGuests && named.some(isNamed) && isDeclaredFor(session, repository.treePath(path), settings)) {
        work.handOver(repository.treePath(path), session);
      }
    }
    const denied = await this.findDenied(repository, session, differences);
    const isGone = (path: string): boolean =>
      !!sweep && (sweep.stoodIn.has(path) || (sweep.removed.has(path) && !work.has(path)));
    const transient = differences.filter(({ path }) =>
      [this.context.isTransient, isGone].some((test) => test(repository.treePath(path))),
    );
    const unwanted = new Set([...denied.map(({ difference }) => difference), ...transient]);
    if (unwanted.size > 0 && recorder.enforces) await turn.area.unstage(lockFile, [...unwanted]);
    const reported = denied.filter(({ difference }) => !transient.includes(difference));
    const [first] = reported;
    if (!first) return undefined;
    const list = someOf(
      reported.map(({ path, denial }) => `${path} (${denial.reason})`),
      20,
    );
    recorder.tell(session.name, {
      kind: recorder.enforces ? 'notice' : 'warned',
      path: reported.length === 1 ? first.path : (repository.layout.workTree ?? ''),
      other: first.denial.other,
      reason: `git ${command?.subcommand} ${recorder.enforces ? 'left' : 'would leave'} out what is not your work: ${list}`,
      next: 'commit the rest as usual; those files are untouched',
    });
    return undefined;
  }

  /** A session may carry on a merge that another began. Its `add -A` must not pass a conflict off as resolved. */
  private async findUnresolved(
    repository: Repository,
    session: Session,
    { area }: Turn,
    differences: readonly Difference[],
  ): Promise<RefusedPath | undefined> {
    if (!session.traits.hasOwnIndex || area.party === partyOf(session.name)) return undefined;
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

  /** Why HEAD may not move to a commit with these differences, if so. */
  async checkCommit(
    repository: Repository,
    session: Session,
    turn: Turn,
    differences: Difference[],
  ): Promise<RefusedPath | undefined> {
    const denied = await this.findDenied(repository, session, differences);
    const [first] = denied;
    if (!first) return this.findUnresolved(repository, session, turn, differences);
    const others = denied.length > 1 ? `; the same goes for ${someOf(denied.slice(1).map(({ path }) => path))}` : '';
    const reason = `the commit is refused, because it has ${first.path} and ${first.denial.reason}${others}`;
    return {
      path: first.path,
      refusal: { ...first.denial, reason, errno: first.denial.other ? Errno.EBUSY : Errno.EACCES },
    };
  }

  /** Tells the committer where another session has rewritten a file since it was staged. */
  warnOfOldContent(repository: Repository, session: Session, differences: readonly Difference[]): void {
    const { files, recorder } = this.context;
    for (const { path: name, newId, newMode } of differences) {
      const path = repository.treePath(name);
      const other = files.find(path).lastAuthor;
      if (
        !other ||
        other === session.name ||
        !newMode.startsWith('100') ||
        holdsBlob(this.context, path, newId) !== false
      )
        continue;
      if (!session.traits.hasOwnIndex && /^guest-\d+$/.test(other)) continue;
      const reason = `the commit holds an older content than the file, which ${other} has changed since`;
      recorder.tell(session.name, {
        kind: 'alert',
        path,
        other,
        reason,
        next: 'check it with `writefence verify`, and commit the file again',
      });
    }
  }

  /** Those of the entries, named in the repository's terms, that the session may not commit. */
  async findDenied<Entry extends { path: string }>(
    repository: Repository,
    session: Session,
    differences: readonly Entry[],
  ): Promise<Denied<Entry>[]> {
    const judge = (brought?: ReadonlySet<string>): Denied<Entry>[] =>
      differences.flatMap((difference) => {
        const path = repository.treePath(difference.path);
        const denial = this.denial(session, path, brought?.has(difference.path));
        return denial ? [{ difference, path, denial }] : [];
      });
    if (judge().length === 0) return [];
    this.context.sessions.reap();
    // Where the session has changed the file too, the other's work may have been committed underneath the mount.
    const contested = judge().filter(
      ({ path, denial }) => denial.other && this.context.work.pathsOf(session).has(path),
    );
    await finishCommitted(
      this.context,
      repository,
      contested.map(({ path }) => path),
    );
    return judge(repository.isInOperation ? await broughtIn(repository) : undefined);
  }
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
