import { relative, resolve } from 'node:path';
import { baseName, childPath, isWithin, parentPath } from '../../common/paths.js';
import { type Fact, pathsOf } from '../../knowledge/facts.js';
import { ExitWatch, linkOf, variableOf } from '../../linux/processes.js';
import { isFolder } from '../../linux/stat.js';
import type { Effect } from '../../overlay/mutation.js';
import type { Bytes, Viewer, Views } from '../../overlay/view.js';
import { AREAS_FOLDER, isInGitFolder } from '../../policy/names.js';
import { isGuestName } from '../../policy/traits.js';
import type { Session } from '../../sessions/session.js';
import { hasWriteSet, hiddenMarks, isOwnParty, mayCommitPath, namesOf, ownMarks, standingOf } from '../belonging.js';
import { namedPaths, readsTree, stages, worksAroundOthers } from '../command-line.js';
import { finishCommitted } from '../committed-work.js';
import type { GitContext } from '../context.js';
import type { Discovery } from '../discovery.js';
import type { GitProcess } from '../git-process.js';
import { namesOthersFile, type RefusedPath } from '../refusals.js';
import type { Repository } from '../repository.js';
import { partyOf } from '../staging-area.js';
import { CommandViewer } from './command-viewer.js';
import { isIgnoreFile } from './ignore-rules.js';
import { type Outlook, OwnView } from './own-view.js';

/** Gives each git command that needs one its party's view, and keeps the open views apart from others' changes. */
export class OwnViews implements Views {
  private readonly open = new Set<OwnView>();
  /** A view outlives its command, so that the next finds the same files. */
  private readonly byRepository = new WeakMap<Repository, Map<string, OwnView>>();
  /** By process id, the hooks' commands and the hook runners that hold a view open between their git commands. */
  private readonly holders = new Map<number, Set<OwnView>>();

  constructor(
    private readonly context: GitContext,
    private readonly discovery: Discovery,
    readonly viewerOf: (tid: number) => Viewer | undefined,
  ) {}

  get areActive(): boolean {
    return this.open.size > 0;
  }

  differAt(path: string): boolean {
    for (const { entries } of this.open) if (entries.has(path)) return true;
    return false;
  }

  reachBelow(path: string): boolean {
    for (const { folders } of this.open) if (folders.has(path)) return true;
    return false;
  }

  /** `hookedBy` is the command whose hook has started the process, or its hook runner. */
  async enter(process: GitProcess, hookedBy: number | undefined): Promise<RefusedPath | undefined> {
    const { context } = this;
    const { session, command, shared, transaction, parent } = process;
    const { repository } = shared;
    if (parent?.viewer && parent.shared === shared) process.viewer = parent.viewer;
    if (process.viewer) await this.shieldFromClean(process, process.viewer.view);
    if (process.viewer || !command || repository.layout.workTree === undefined) return undefined;
    const isHooked = hookedBy !== undefined;
    const isGuest = !session.traits.hasOwnIndex;
    const isOwnView = isHooked || (isGuest ? worksAroundOthers(command) : readsTree(command, repository.isExternal));
    if (!isOwnView && !(stages(command) && readsTree(command, false))) return undefined;

    const named = isOwnView && !isHooked ? await this.findNamed(process) : [];
    const refused = await this.takeNamed(process, named);
    if (refused) return refused;
    const view = this.viewFor(repository, await this.outlookOf(process, isHooked), !isOwnView);
    const viewer = new CommandViewer(context, view, { command, transaction, isHooked });
    const isFirst = view.users === 0;
    const leave = this.use(view);
    process.cleanups.unshift(() => {
      viewer.tellWhatWasLeft(session, named);
      leave();
    });
    if (isHooked) this.holdFor(hookedBy, view);
    // What `add` stages outside the write set is taken out of its index, which costs less than looking beforehand.
    const seeksStrays = hasWriteSet(session) && !view.strays && (isHooked || command.subcommand !== 'add');
    if (isFirst || !isHooked || seeksStrays || view.head !== (await repository.head()))
      await view.renew(named, seeksStrays);
    await this.shieldFromClean(process, view);
    const sizes = command.changesTree ? view.sizesOfStored() : undefined;
    if (sizes?.size && process.area && !process.area.isLocked) await process.area.expectSizes(sizes);
    process.viewer = viewer;
    return undefined;
  }

  /** `git clean -d` removes a folder whole unless it has a tracked file. So its index lists the files that it cannot see. */
  private async shieldFromClean(process: GitProcess, { entries, repository }: OwnView): Promise<void> {
    const { area, command } = process;
    if (!area || command?.subcommand !== 'clean') return;
    const isInSight = (path: string): boolean =>
      path !== '' && (!!entries.get(path)?.node || isInSight(parentPath(path)));
    const hidden = [...entries.keys()].filter((path) => !isInSight(path) && !isInGitFolder(path));
    const entersFolders = command.args.some((arg) => /^-[a-zA-Z]*d/.test(arg)) || namedPaths(command).length > 0;
    if (hidden.length === 0 || !entersFolders) return;
    const folder = repository.path(`${AREAS_FOLDER}/${area.party}.clean`);
    this.context.tree.makeFolder(folder);
    await area.copyWith(`${folder}/index`, hidden);
    process.indexFolder = folder;
  }

  /** The session is about to change these paths. Throws `Wait`. */
  changing(
    session: Session,
    effects: readonly Pick<Effect, 'path' | 'mode' | 'zone'>[],
    isIgnored: (path: string) => boolean,
  ): void {
    for (const view of this.open) {
      if (isOwnParty(this.context, view.outlook.session, session.name)) continue;
      for (const { path, mode, zone } of effects) {
        if (zone === 'git' || isFolder(mode) || view.entries.has(path)) continue;
        if (!isIgnored(path)) view.freeze(path, zone === 'guarded');
      }
    }
  }

  learn(fact: Fact): void {
    if (this.open.size === 0 || (fact.is !== 'changed' && fact.is !== 'touched' && fact.is !== 'moved')) return;
    for (const view of this.open) {
      const paths = pathsOf(fact).filter((path) => view.entries.has(path));
      if (isOwnParty(this.context, view.outlook.session, fact.session))
        for (const path of paths) view.outdated.add(path);
      if (paths.some(isIgnoreFile)) queueMicrotask(() => view.showIgnoreRules());
    }
  }

  /** The session's own version of a file that others have changed too, as its git was last given it. */
  lastShown(repository: Repository, session: Session, path: string): Bytes | undefined {
    const entry = this.byRepository.get(repository)?.get(partyOf(session))?.entries.get(path);
    return entry?.isParted && !entry.node?.bytes.isGone?.() ? entry.node?.bytes : undefined;
  }

  /** Drops the views of the sessions that have ended. */
  tidy(repository: Repository): void {
    const views = this.byRepository.get(repository);
    for (const [key, view] of views ?? []) if (view.users === 0 && !view.outlook.session.live) views?.delete(key);
  }

  private viewFor(repository: Repository, outlook: Outlook, showsAll: boolean): OwnView {
    const { context, discovery } = this;
    const views = this.byRepository.get(repository) ?? new Map<string, OwnView>();
    const key = outlook.session.traits.hasOwnIndex ? partyOf(outlook.session) : String(showsAll);
    const around = {
      repositoryOf: (path: string) => discovery.ofFolder(path),
      worktrees: () => discovery.worktreesOf(repository),
      nested: () => discovery.nestedIn(repository),
    };
    const view = views.get(key) ?? new OwnView(context, repository, outlook, showsAll, around);
    this.byRepository.set(repository, views.set(key, view));
    view.outlook = outlook;
    return view;
  }

  /** Returns the step that ends this use. */
  private use(view: OwnView): () => void {
    view.users++;
    this.open.add(view);
    return () => {
      if (--view.users > 0) return;
      this.open.delete(view);
      view.strays = undefined;
    };
  }

  private holdFor(pid: number, view: OwnView): void {
    const held = this.holders.get(pid) ?? new Set<OwnView>();
    if (held.has(view)) return;
    this.holders.set(pid, held.add(view));
    const leave = this.use(view);
    new ExitWatch(pid, () => {
      this.holders.delete(pid);
      leave();
    });
  }

  /** A hook of `commit -a` has an index of its own, which git names in the environment. */
  private async outlookOf({ session, area, shared, pid }: GitProcess, isHooked: boolean): Promise<Outlook> {
    const { root, tree } = this.context;
    const { repository } = shared;
    const { gitDir, workTree = '' } = repository.layout;
    const own = area?.index ?? repository.path('index');
    const carriesOn = shared.carriesOn(session, area);
    const named = isHooked ? await variableOf(pid, 'GIT_INDEX_FILE') : undefined;
    const path = named === undefined ? own : relative(root, resolve(root, workTree, named));
    const index = path === repository.path('index.lock') ? `${own}.lock` : path;
    const isOther = isWithin(index, gitDir) && baseName(index) !== 'index' && tree.stat(index) !== undefined;
    return { session, index: isOther ? index : own, carriesOn };
  }

  private async findNamed({ command, pid, shared }: GitProcess): Promise<string[]> {
    const { root } = this.context;
    const names = command ? namedPaths(command) : [];
    const cwd = names.length > 0 ? await linkOf(pid, 'cwd') : undefined;
    if (cwd === undefined) return [];
    const top = shared.repository.layout.workTree ?? '';
    return names.map((name) =>
      name.startsWith(':/') ? childPath(top, name.slice(2)) : relative(root, resolve(cwd, name)),
    );
  }

  /** Gives the session the work that it may take by naming it, unless some file is all another's. */
  private async takeNamed(
    { session, command, shared, area }: GitProcess,
    named: readonly string[],
  ): Promise<RefusedPath | undefined> {
    const { context } = this;
    const { repository } = shared;
    const contested = named.filter((path) => repository.holds(path) && hiddenMarks(context, session, path).length > 0);
    await finishCommitted(context, repository, contested);
    context.sessions.reap();
    const taken: [path: string, from: string][] = [];
    const staged = contested.length > 0 && area ? await repository.diffIndex(area.index, await repository.head()) : [];
    // Its part of a conflict is the caller's to resolve, even by changing nothing.
    const inIndex = new Set(staged.map(({ path }) => repository.treePath(path)));
    for (const path of contested) {
      const hasOwn = ownMarks(context, session, path).length > 0;
      // A person who asks an agent to commit their file is obeyed.
      const obeys = (name: string): boolean =>
        !isGuestName(name) || !context.liveSession(name) || (!hasOwn && !command?.changesTree);
      const hidden = hiddenMarks(context, session, path);
      const takes = hidden.filter((mark) => standingOf(context, session, mark) === 'if named' && obeys(mark.session));
      if (takes.length > 0 && mayCommitPath(context, session, repository, path))
        for (const name of namesOf(takes)) taken.push([path, name]);
      else if (!hasOwn && hidden.length > 0 && !inIndex.has(path))
        return { path, refusal: namesOthersFile(context, path, namesOf(hidden), command?.changesTree) };
    }
    for (const [path, from] of taken) {
      context.work.handOver(path, from, session);
      const reason = `${session.name} has taken over your unfinished work, by naming the file to git ${command?.subcommand}`;
      context.recorder.tell(from, { kind: 'notice', path, other: session.name, reason });
    }
    return undefined;
  }
}
