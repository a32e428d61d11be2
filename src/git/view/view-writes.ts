import { type Attempt, Memo, Wait } from '../../common/wait.js';
import { isFile, isSymlink } from '../../linux/stat.js';
import type { Mutation } from '../../overlay/mutation.js';
import { areEqual, type Bytes, bytesIn, NO_BYTES, type ViewNode } from '../../overlay/view.js';
import type { TakenIn } from '../../parting/jobs.js';
import type { Occupied } from '../../saves/tree-file.js';
import type { Actor } from '../../sessions/actor.js';
import { gitPartyOf, hiddenMarks, namesOf, ownMarks } from '../belonging.js';
import { bringsInCommits, checksOutFiles } from '../command-line.js';
import type { GitContext } from '../context.js';
import { fileAt, partingJobOf } from '../file-history.js';
import { cannotBeParted, STRAY, wouldDestroy } from '../refusals.js';
import type { ViewingCommand } from './command-viewer.js';
import { type Entry, labellingFor, OWN } from './entries.js';
import type { OwnView } from './own-view.js';

const EXECUTES = 0o111;
/** A file that others change faster than it can be merged is given up on. */
const MAX_TRIES = 50;
const MAX_REPLACED_BYTES = 1024 * 1024;
const MERGED = new Memo<{ tick: number; tries: number; result: TakenIn }>();

const isExecutable = ({ mode }: { mode: number }): boolean => (mode & 0o100) !== 0;
const isSameFile = (a: ViewNode | undefined, b: ViewNode): boolean =>
  a !== undefined &&
  isSymlink(a.mode) === isSymlink(b.mode) &&
  isExecutable(a) === isExecutable(b) &&
  areEqual(a.bytes, b.bytes);

/** Brings what git writes into a view to the tree, with the others' lines. */
export class ViewWrites {
  constructor(
    private readonly context: GitContext,
    private readonly view: OwnView,
    private readonly viewing: ViewingCommand,
  ) {}

  /** `entry` is what the view had there. Throws `Wait`, or `Refused`. */
  takeIn(actor: Actor, node: ViewNode, entry: Entry | undefined, attempt: Attempt): void {
    const { context, view, viewing } = this;
    const { saves, gate } = context.overlay;
    const { path } = node;
    if (isSameFile(entry?.node, node) && (viewing.isHooked || !entry?.needs)) return;
    saves.awaitReplaceable(actor, path, attempt);
    const { tick } = fileAt(context, path).current;
    const merged = attempt.recall(MERGED);
    if (!merged || (merged.tick !== tick && merged.tries < MAX_TRIES)) {
      const tries = (merged?.tries ?? 0) + 1;
      throw new Wait(this.merge(node, entry).then((result) => attempt.remember(MERGED, { tick, tries, result })));
    }
    const { content, others, isTangled } = merged.result;
    // A hook runner resets the tree only to put it back at once.
    if (isTangled && viewing.isHooked) return;
    if (!content || merged.tick !== tick)
      return void this.refuse(actor, path, { others, needs: isTangled ? others : undefined });

    const stat = context.tree.stat(path);
    const flips = stat && entry?.node && isExecutable(entry.node) !== isExecutable(node);
    const mode = flips ? (stat.mode & ~EXECUTES) | (node.mode & EXECUTES) : (stat ?? node).mode;
    if (mode === stat?.mode && this.holds(path, bytesIn(content))) return;
    const effects = [{ path, kind: stat ? 'replace' : 'create', mode } as const];
    const mutation: Mutation = { op: 'write', path, effects, sparesOthers: true };
    gate.admit(actor, mutation, attempt);
    saves.replace(actor, path, bytesIn(content).read(), mode);
    gate.applied(actor, mutation);
    view.outdated.delete(path);
  }

  /**
   * Whether git's unlink and create of a file that is all the caller's are to be one step as well. In between, another
   * session would find no file, or start a new one.
   */
  mayReplace({ session }: Actor, path: string): boolean {
    const { tree, sessions, overlay } = this.context;
    const { command } = this.viewing;
    const isAlone = [...sessions.live.keys()].every((name) => name === session.name);
    const stat = isAlone || !checksOutFiles(command) ? undefined : tree.stat(path);
    if (!stat || !isFile(stat.mode) || stat.size > MAX_REPLACED_BYTES) return false;
    return (
      overlay.gate.zoneOf(path, false) === 'guarded' &&
      (bringsInCommits(command) || !overlay.gate.denial(session, path))
    );
  }

  /** git has not made the file anew. Throws `Wait`, or `Refused`. */
  delete(actor: Actor, path: string, attempt: Attempt): void {
    const { tree, overlay } = this.context;
    const stat = tree.stat(path);
    if (!stat) return;
    const mutation: Mutation = { op: 'unlink', path, effects: [{ path, kind: 'remove', mode: stat.mode }] };
    overlay.gate.admit(actor, mutation, attempt);
    tree.change(path, () => overlay.saves.remover.unlink(actor, tree.place(path) as Occupied, attempt));
    overlay.gate.applied(actor, mutation);
  }

  /** A link counts whole. */
  takeInLink(actor: Actor, node: ViewNode, entry: Entry | undefined): void {
    const isThere = isSymlink(this.context.tree.stat(node.path)?.mode ?? 0) && this.holds(node.path, node.bytes);
    if (!isThere && !isSameFile(entry?.node, node)) this.refuse(actor, node.path, entry);
  }

  refuse(actor: Actor, path: string, entry: Pick<Entry, 'others' | 'needs'> | undefined): void {
    const { context } = this;
    const others = entry?.others.length ? entry.others : namesOf(hiddenMarks(context, actor.session, path));
    const refusal = entry?.needs
      ? cannotBeParted(context, path, entry.needs)
      : wouldDestroy(context, path, others, this.viewing.command.subcommand);
    context.recorder.refuse(actor, 'write', path, refusal);
  }

  private holds(path: string, bytes: Bytes): boolean {
    const { tree } = this.context;
    return tree.stat(path)?.size === bytes.size && tree.read(path, bytes.size)?.equals(bytes.read()) === true;
  }

  private async merge({ path, bytes }: ViewNode, entry: Entry | undefined): Promise<TakenIn> {
    const { context, view } = this;
    const { repository } = view;
    const { session } = view.outlook;
    const written = bytes.read();
    const others = view.isStray(path) ? [STRAY] : namesOf(hiddenMarks(context, session, path));
    const clash = { content: undefined, others, isTangled: entry?.needs !== undefined };
    const stat = context.tree.stat(path);
    if (others.length === 0 || (stat && isFile(stat.mode) && this.holds(path, bytes)))
      return stat && !isFile(stat.mode) ? clash : { content: written, others, isTangled: false };
    // A file that another has made or deleted counts whole.
    if (!stat || !isFile(stat.mode) || !entry?.node) return clash;

    const name = repository.repositoryPath(path);
    const committed = (await repository.filesOf(view.head, [name])).get(name);
    const [base = NO_BYTES] = committed ? await repository.blobs.checkedOut([{ path: name, id: committed.id }]) : [];
    const job = await partingJobOf(
      context,
      path,
      base,
      labellingFor(context, gitPartyOf(context, session), path),
      view.isStray(path) ? STRAY : undefined,
    );
    const taken = job && (await context.part('takeIn', { ...job, own: OWN, written }));
    if (taken) return taken;
    // It counts whole. Where git takes back only what the caller had staged of it, the others' change stays.
    const isOthersAlone = ownMarks(context, session, path).length === 0;
    const now = isOthersAlone && areEqual(base, bytes) ? context.tree.read(path, stat.size) : undefined;
    return now ? { content: now, others, isTangled: false } : { ...clash, isTangled: !isOthersAlone };
  }
}
