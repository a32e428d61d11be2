import { isWithin } from '../../common/paths.js';
import { someOf } from '../../common/text.js';
import { type Attempt, Memo, Wait } from '../../common/wait.js';
import { Refused } from '../../ledger/recorder.js';
import { Errno } from '../../linux/libc.js';
import { isFolder, isSymlink, S_IFREG } from '../../linux/stat.js';
import { bytesIn, type Viewer, type ViewNode } from '../../overlay/view.js';
import { isInGitFolder } from '../../policy/names.js';
import type { Actor } from '../../sessions/actor.js';
import type { Session } from '../../sessions/session.js';
import type { GitCommandLine } from '../command-line.js';
import type { GitContext } from '../context.js';
import { cannotBeParted, TRY_ISOLATE, whoseWork } from '../refusals.js';
import type { Transaction } from '../transaction.js';
import type { Entry } from './entries.js';
import type { OwnView } from './own-view.js';
import { ViewWrites } from './view-writes.js';

const UPDATED = new Memo<{ value: unknown }>();

export interface ViewingCommand {
  readonly command: GitCommandLine;
  readonly transaction: Transaction | undefined;
  /** Whether a hook or a hook runner has started it. Those set aside all that is unstaged, and must get it back. */
  readonly isHooked: boolean;
}

/** One git command's way into its party's view. Its git children share it. */
export class CommandViewer implements Viewer {
  private readonly writes: ViewWrites;
  /** The entries that git has looked at. */
  private readonly seen = new Set<string>();
  /** What git has unlinked. It saves every file so, and only what it does next tells a deletion. */
  private readonly removed = new Map<string, Entry>();
  /** The last of those, if the tree is to lose it too unless git writes it anew at once. */
  private putOff: { actor: Actor; path: string } | undefined;
  private readonly replaced = new WeakMap<ViewNode, Entry | undefined>();
  private readonly unreadable = new Map<string, ViewNode>();
  private readonly refused = new Set<string>();

  constructor(
    private readonly context: GitContext,
    readonly view: OwnView,
    private readonly viewing: ViewingCommand,
  ) {
    this.writes = new ViewWrites(context, view, viewing);
  }

  find(path: string, attempt: Attempt): ViewNode | 'absent' | 'veiled' | undefined {
    const { view, context } = this;
    if (view.outdated.has(path)) attempt.once(UPDATED, () => view.update());
    else if (view.isUpdating(path)) throw new Wait(view.ready);
    const entry = view.entries.get(path);
    if (entry) this.seen.add(path);
    if (entry?.needs && !this.viewing.isHooked) return this.unreadableAt(path);
    if (entry?.node) return entry.node;
    // A folder's name stays as it is: the kernel would take it from whoever stands there.
    const isRealFolder = isFolder(context.tree.stat(path)?.mode ?? 0);
    const folder = view.folders.get(path);
    if (folder) return isRealFolder ? undefined : folder;
    if (!entry) return undefined;
    if (this.removed.has(path)) return 'absent';
    return isRealFolder || context.overlay.gate.isTransient(path) ? 'veiled' : 'absent';
  }

  /** A file that git takes for changed, and cannot read. So only a command that needs the caller's lines fails. */
  private unreadableAt(path: string): ViewNode {
    const node = this.unreadable.get(path) ?? this.view.newNode(path, S_IFREG | 0o644, bytesIn(Buffer.alloc(1)));
    this.unreadable.set(path, node);
    return node;
  }

  opening(actor: Actor, node: ViewNode, writes: boolean): void {
    const { context, view } = this;
    const { path } = node;
    const entry = view.entries.get(path);
    if (writes) this.writes.refuse(actor, path, entry);
    if (this.unreadable.get(path) !== node) return;
    const refusal = cannotBeParted(context, path, entry?.needs ?? []);
    this.refused.add(path);
    context.recorder.explain(actor, path, refusal);
    context.recorder.record(actor, 'git', path, { outcome: 'refused', reason: refusal.reason });
    throw new Refused(refusal.errno);
  }

  keeps(path: string): boolean {
    const { view } = this;
    if (!view.entries.has(path) || isInGitFolder(path)) return false;
    if (this.removed.has(path) || view.hides(path)) return true;
    view.entries.delete(path);
    return false;
  }

  remove(actor: Actor, path: string): boolean {
    const { view } = this;
    const isKept = this.keeps(path);
    if (!isKept && this.writes.mayReplace(actor, path)) view.freeze(path, true);
    const entry = view.entries.has(path) && !isInGitFolder(path) ? this.admitted(path) : undefined;
    if (!entry) return false;
    this.removed.set(path, entry);
    if (!isKept) this.putOff = { actor, path };
    view.set(path, { node: undefined, others: entry.others });
    this.unreadable.delete(path);
    if (this.viewing.command.subcommand === 'clean') this.settleRemovals(actor);
    return true;
  }

  goesOn(attempt: Attempt, creating?: string): void {
    const { putOff, view } = this;
    if (!putOff) return;
    const { actor, path } = putOff;
    if (path !== creating && !view.hides(path) && !this.viewing.transaction?.failed) {
      this.writes.delete(actor, path, attempt);
      this.removed.delete(path);
      view.entries.delete(path);
    }
    this.putOff = undefined;
  }

  add(actor: Actor, node: ViewNode): void {
    const { view, removed } = this;
    const { path, mode } = node;
    const entry = removed.get(path) ?? this.admitted(path);
    if (isFolder(mode)) return void view.folders.set(path, node);
    removed.delete(path);
    this.replaced.set(node, entry);
    if (isSymlink(mode)) this.writes.takeInLink(actor, node, entry);
    view.set(path, { node, others: entry?.others ?? [], needs: this.viewing.isHooked ? entry?.needs : undefined });
  }

  written(actor: Actor, node: ViewNode, attempt: Attempt): void {
    this.admitted(node.path);
    this.writes.takeIn(actor, node, this.replaced.get(node), attempt);
  }

  /** git goes on to its index or its refs, so what it has unlinked is meant to stay away. Throws `Refused`. */
  settleRemovals(actor: Actor): void {
    const removed = [...this.removed];
    this.removed.clear();
    for (const [path, entry] of removed) if (this.context.tree.stat(path)) this.writes.refuse(actor, path, entry);
  }

  /** The command has ended. */
  tellWhatWasLeft({ name }: Session, named: readonly string[]): void {
    const { context, view, viewing, removed } = this;
    const { subcommand, lane } = viewing.command;
    for (const [path, { others }] of viewing.transaction?.failed ? [] : removed) {
      const reason = `git ${subcommand} did not delete it, as it holds ${whoseWork(others)}`;
      if (others.length > 0 && context.tree.stat(path)) context.recorder.tell(name, { kind: 'alert', path, reason });
      view.outdated.add(path);
    }
    if (lane !== 'main' || viewing.transaction?.failed) return;
    const left: [string, Entry][] = [];
    const isMeant = (path: string): boolean =>
      subcommand !== 'add' || named.length === 0 || named.some((each) => isWithin(path, each) || /[*?[]/.test(each));
    for (const path of [...this.seen].filter(isMeant)) {
      const entry = view.entries.get(path);
      if (entry?.needs && !this.refused.has(path)) {
        const { reason, next, other } = cannotBeParted(context, path, entry.needs);
        context.recorder.tell(name, { kind: 'notice', path, reason, next, other });
      } else if (entry?.others.length && !viewing.isHooked && view.hides(path)) left.push([path, entry]);
    }
    const [first] = left;
    if (!first || this.refused.size > 0) return;
    const list = left
      .sort(([a], [b]) => (a < b ? -1 : 1))
      .map(([path, { others }]) => `${path} (${whoseWork(others)})`);
    context.recorder.tell(name, {
      kind: 'notice',
      path: left.length === 1 ? first[0] : (view.repository.layout.workTree ?? ''),
      other: first[1].others.find((other) => context.files.knowledge.workOf(other).size > 0),
      reason: `git ${subcommand} left out what is not your work: ${someOf(list, 20)}`,
      next: `go on as usual; those changes are still in the tree${subcommand === 'stash' ? `. ${TRY_ISOLATE}` : ''}`,
    });
  }

  /** After a refusal the command changes nothing more, and the view goes back with the tree. */
  private admitted(path: string): Entry | undefined {
    const { transaction } = this.viewing;
    if (transaction?.failed) throw new Refused(Errno.EBUSY);
    transaction?.onRollBack(() => this.view.outdated.add(path));
    return this.view.entries.get(path);
  }
}
