import { createHash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { sleep } from '../common/clock.js';
import { someOf } from '../common/text.js';
import { inSlices } from '../overlay/walk.js';
import { AREAS_FOLDER } from '../policy/names.js';
import type { Session } from '../sessions/session.js';
import type { GitContext } from './context.js';
import { IndexFile, LOCK_PATIENCE_SECONDS } from './index-file.js';
import { type Difference, type Repository, UNBORN } from './repository.js';
import { restage } from './restaging.js';

/** The party of all guests. Its index is the repository's own. */
export const GUESTS = 'guests';

/** An index that has been made ahead of a commit with these differences, from the one with that stamp. */
interface Anticipated {
  readonly stamp: string;
  readonly base: string;
  readonly differences: readonly Difference[];
}

/** The name of a named session's party and of its folder. */
export function partyOf({ stagingName }: Pick<Session, 'stagingName'>): string {
  const digest = createHash('sha256').update(stagingName).digest('hex').slice(0, 8);
  return `${stagingName.replace(/[^\w-]/g, '_').slice(0, 40)}-${digest}`;
}

/**
 * One party's index in one repository. Its `base` is the commit that it was last in step with: when HEAD has moved on,
 * the index must follow, or its next commit would take the others' commits back.
 */
export class StagingArea {
  readonly index: string;
  /** What a session's name is in notices; guests get none. */
  session: string | undefined;
  /** Whether a command that writes has run on it. */
  hasBeenUsed = false;
  /** Set where its session has put the repository's index there, as by `cp -r`, and so means what that has staged. */
  isCopied = false;
  /** Set while it has entries whose files' times it does not know. */
  lacksTimes = false;
  /** The files that other parties' git has written, whose sizes it may have wrong. */
  readonly rewritten = new Set<string>();
  readonly folder: string;
  private readonly baseFile: string;
  private readonly file: IndexFile;
  private anticipated: Promise<Anticipated | undefined> = Promise.resolve(undefined);
  private jobs = 0;
  private lastJob: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly context: GitContext,
    private readonly repository: Repository,
    readonly party: string,
  ) {
    this.folder = repository.path(`${AREAS_FOLDER}/${party}`);
    this.baseFile = `${this.folder}/base`;
    this.index = party === GUESTS ? repository.path('index') : `${this.folder}/index`;
    this.file = new IndexFile(context, this.index);
  }

  /** The guests have one only while their index is behind. A named session has one as soon as it has an area. */
  get base(): string | undefined {
    return this.repository.text(this.baseFile);
  }

  set base(commit: string | undefined) {
    const { base, baseFile, context } = this;
    if (commit === base) return;
    if (commit === undefined) this.removeFolder();
    // ext4 writes a file out when it replaces another, which takes milliseconds.
    else context.tree[commit.length === base?.length ? 'writeInPlace' : 'write'](baseFile, Buffer.from(`${commit}\n`));
  }

  get isLocked(): boolean {
    return this.context.tree.stat(`${this.index}.lock`) !== undefined;
  }

  /** Whether the daemon is at work on it, perhaps through the mount. A request that holds a lock must not wait for that. */
  get isBusy(): boolean {
    return this.jobs > 0;
  }

  /** Runs the daemon's jobs on this index one after another. */
  private inTurn<T>(job: () => Promise<T>): Promise<T> {
    this.jobs++;
    const result = this.lastJob.then(job).finally(() => this.jobs--);
    this.lastJob = result.catch(() => {});
    return result;
  }

  /** Whether `update` has anything to do. */
  get isBehind(): boolean {
    const { base, party } = this;
    return party === GUESTS ? base !== undefined : base !== (this.repository.headInFiles() ?? UNBORN);
  }

  /**
   * Brings the index in step with HEAD, making it first if need be. A request that `holdsLock` cannot wait for git's
   * filters, so then the index stays behind where a staged file must be merged.
   */
  update(holdsLock = false): Promise<void> {
    return this.inTurn(async () => {
      const { base, party } = this;
      if (base === undefined && party !== GUESTS) await this.create();
      else if (base !== undefined) await this.catchUp(base, holdsLock);
      if (this.rewritten.size > 0 && !holdsLock && !this.isLocked) await this.learnOfRewritten();
    });
  }

  /** Has it learn the files' times. `reset --hard` and its like rewrite every file whose times the index does not know. */
  refresh(): Promise<void> {
    return this.inTurn(async () => {
      const args = ['update-index', '-q', '--unmerged', '--ignore-submodules', '--refresh'];
      if (this.context.tree.stat(this.index))
        await this.repository.tryGit(args, { index: this.index, throughMount: true });
      this.lacksTimes = false;
    });
  }

  /** Waits out the daemon's jobs, and if `patient` a lock that a reading command holds. */
  async whenFree(patient: boolean): Promise<void> {
    await this.lastJob;
    const deadline = this.context.clock.now() + LOCK_PATIENCE_SECONDS;
    while (patient && this.isLocked && this.context.clock.now() < deadline) await sleep(this.context.clock, 0.002);
  }

  private async create(): Promise<void> {
    const { repository, context } = this;
    const head = await repository.head();
    context.tree.makeFolder(this.folder);
    // Without an index nothing is checked out yet, as in a new worktree. Copying one keeps the files' known times.
    if (context.tree.stat(repository.path('index')))
      await this.file.rewrite(repository.path('index'), async (index) => this.isCopied || this.resetTo(index, head));
    this.isCopied = false;
    this.base = head;
    this.lacksTimes = true;
    await context.caches.settled();
  }

  private async catchUp(base: string, holdsLock: boolean): Promise<void> {
    const { repository, context } = this;
    const moves = repository.headMoves;
    const head = await repository.head();
    // Nothing is checked out yet where the guests have no index.
    let isInStep = head === base || (this.party === GUESTS && !context.tree.stat(this.index));
    const carry = async (index: string): Promise<void> => {
      isInStep = await this.carryForward(index, base, head, holdsLock);
    };
    const install = async (): Promise<void> => {
      isInStep = await this.installAnticipated(base, head);
      if (!isInStep) await this.file.rewrite(this.index, carry);
      this.lacksTimes = true;
    };
    if (!isInStep) await this.file.locked(install);
    if (isInStep) this.base = this.party === GUESTS && repository.headMoves === moves ? undefined : head;
  }

  /** Makes the index that will be needed if another area's `index` is committed, while git is at that. */
  anticipate(index: string, head: string): void {
    const { repository, context } = this;
    const make = async (): Promise<Anticipated | undefined> => {
      const stamp = repository.stamp(this.index);
      const [differences, own] = await Promise.all([index, this.index].map((each) => repository.diffIndex(each, head)));
      if (!differences?.length || own?.length) return undefined;
      await this.file.rewrite(this.index, (copy) => repository.setEntries(copy, differences, 'new'), this.nextIndex);
      return { stamp, base: head, differences };
    };
    if (context.tree.stat(this.index) && !this.isBehind)
      this.anticipated = this.anticipated.then(make).catch(() => undefined);
  }

  private get nextIndex(): string {
    return `${this.folder}.next`;
  }

  private async installAnticipated(base: string, head: string): Promise<boolean> {
    const { repository } = this;
    const next = await this.anticipated;
    if (next?.base !== base || next.stamp !== repository.stamp(this.index)) return false;
    if (!isDeepStrictEqual(next.differences, await repository.diffCommits(base, head))) return false;
    if (!(await this.file.replaceWith(this.nextIndex))) return false;
    repository.noteNothingStaged(this.index, head);
    return true;
  }

  private async resetTo(index: string, commit: string): Promise<true> {
    await this.repository.git(['read-tree', '--reset', '-i', this.repository.treeish(commit)], { index });
    return true;
  }

  /** Says whether it did. */
  private async carryForward(index: string, base: string, head: string, holdsLock: boolean): Promise<boolean> {
    const { repository, context } = this;
    const [from, to] = [repository.treeish(base), repository.treeish(head)];
    if (await repository.tryGit(['read-tree', '-m', '-i', from, to], { index })) return true;
    if (holdsLock) return false;
    const moved = await repository.diffCommits(base, head).catch(() => undefined);
    // The base is gone, so what was staged cannot be told from what is behind.
    if (!moved) return this.resetTo(index, head);

    const staged = new Map((await repository.diffIndex(index, base)).map((entry) => [entry.path, entry]));
    const [entries, lost]: [Difference[], Difference[]] = [[], []];
    for (const committed of moved) {
      const own = staged.get(committed.path);
      const differs = own && own.newId !== committed.newId;
      const both = differs ? await restage(context, repository, own, committed).catch(() => undefined) : undefined;
      entries.push(both ?? committed);
      if (differs && !both) lost.push(own);
    }
    await repository.setEntries(index, entries, 'new');
    // The kernel may remember that the new blobs were not there.
    await context.showOwnWrites();
    this.tellOfUnstaged(lost);
    return true;
  }

  private tellOfUnstaged(lost: readonly Difference[]): void {
    const { repository, context } = this;
    if (!lost[0]) return;
    const list = someOf(lost.map(({ path, newId }) => `${repository.treePath(path)} (blob ${newId.slice(0, 12)})`));
    context.recorder.tell(this.session ?? GUESTS, {
      kind: 'alert',
      path: repository.treePath(lost[0].path),
      reason: `another commit changed the lines that you had staged, so they are no longer staged: ${list}`,
      next: 'stage the file again; the working tree is untouched',
    });
  }

  /** Puts entries of a new index that git is about to install back to the base's. */
  async unstage(lockFile: string, differences: readonly Difference[]): Promise<void> {
    await this.file.rewrite(lockFile, (index) => this.repository.setEntries(index, differences, 'old'), lockFile);
  }

  /** The same for the index itself. */
  takeOut(differences: readonly Difference[]): Promise<void> {
    return this.set(differences, 'old');
  }

  stage(differences: readonly Difference[]): Promise<void> {
    return this.set(differences, 'new');
  }

  async staged(): Promise<Difference[]> {
    await this.update();
    return this.repository.diffIndex(this.index, await this.repository.head());
  }

  private set(differences: readonly Difference[], side: 'old' | 'new'): Promise<void> {
    return this.inTurn(async () => {
      const { file, repository } = this;
      if (differences.length === 0) return;
      await file.locked(() => file.rewrite(this.index, (copy) => repository.setEntries(copy, differences, side)));
      this.lacksTimes = true;
      await this.context.showOwnWrites();
    });
  }

  /** Call before git meets these files with these sizes in its view. */
  expectSizes(sizes: ReadonlyMap<string, number>): Promise<void> {
    return this.inTurn(() => this.forgetOtherSizes(sizes));
  }

  /**
   * git takes a file for changed, unread, if the index knows another size, as it may where line ends or a filter give
   * one blob several forms. This has it look at such files.
   */
  private async forgetOtherSizes(sizes: ReadonlyMap<string, number>): Promise<void> {
    const { repository, index, file } = this;
    const entries = [...(await repository.seenBy(index, [...sizes.keys()]))].flatMap(([path, { mode, id, looks }]) => {
      const differs = sizes.has(path) && looks.size > 0 && looks.size !== sizes.get(path);
      return differs ? [{ path, oldMode: '', oldId: '', newMode: mode, newId: id }] : [];
    });
    if (entries.length === 0) return;
    await file.locked(() => file.rewrite(index, (copy) => repository.setEntries(copy, entries, 'new')));
    this.lacksTimes = true;
  }

  private async learnOfRewritten(): Promise<void> {
    const { context, repository, rewritten } = this;
    const [paths, sizes] = [[...rewritten], new Map<string, number>()];
    rewritten.clear();
    await inSlices(paths, (path) => {
      const stat = context.tree.stat(path);
      if (stat) sizes.set(repository.repositoryPath(path), stat.size);
    });
    if (sizes.size > 0 && context.tree.stat(this.index)) await this.forgetOtherSizes(sizes);
  }

  /** Writes a copy in which these files count as tracked too. */
  async copyWith(target: string, paths: readonly string[]): Promise<void> {
    const { repository } = this;
    // Any id will do, as nothing reads it.
    const entry = { oldMode: '', oldId: '', newMode: '100644', newId: repository.treeish(UNBORN) };
    const entries = paths.map((path) => ({ ...entry, path: repository.repositoryPath(path) }));
    await this.file.rewrite(this.index, (index) => repository.setEntries(index, entries, 'new'), target);
  }

  /** Gives the guests their first index. */
  checkOutHead(): Promise<void> {
    return this.inTurn(async () => {
      const head = await this.repository.head();
      await this.file.locked(() => this.file.rewrite(this.index, (index) => this.resetTo(index, head)));
      [this.base, this.lacksTimes] = [undefined, true];
      await this.context.showOwnWrites();
    });
  }

  /** Takes over another area's index as it is. */
  adopt(other: StagingArea): Promise<unknown> {
    return this.inTurn(async () => {
      if (await this.file.locked(() => this.file.rewrite(other.index, async () => {}))) this.base = undefined;
    });
  }

  /** Removes the area of a named session that has nothing staged. */
  removeIfEmpty(isWanted: () => boolean): Promise<void> {
    return this.inTurn(async () => {
      const { base } = this;
      if (base === undefined) return;
      const staged = this.context.tree.stat(this.index) ? await this.repository.diffIndex(this.index, base) : [];
      if (staged.length === 0 && !isWanted()) this.removeFolder();
    });
  }

  private removeFolder(): void {
    this.context.tree.removeAll(this.folder);
  }
}
