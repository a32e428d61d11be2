import type { Tree } from '../client/tree.js';
import type { Content } from '../common/content.js';
import type { LedgerReader } from '../ledger/reader.js';
import { spawnGit } from '../review/repository.js';
import { Contents } from './contents.js';
import { type FileState, isLinkMode, isPipeMode, readState } from './disk.js';
import { type FileEvent, type Lineage, namesIn } from './lineage.js';
import {
  applyChange,
  Inseparable,
  loadState,
  mergeStates,
  NotKept,
  type OwnChange,
  ownChanges,
} from './own-changes.js';
import { PatchWriter } from './patch-writer.js';
import { namesAmong } from './related-changes.js';
import { ownEvents, requireSession, withinAny } from './selection.js';

export interface SessionDiff {
  patch: Buffer;
  /** Files in which the session rewrote another's lines, so that the patch has what it made of them. */
  entangled: string[];
  /** Files that are left out, because a version of them is no longer kept. */
  missing: string[];
}

type State = FileState | undefined;

/** A patch of the changes of a session and its descendants at or below `paths`, without those that others made in between. */
export function sessionDiff(tree: Tree, ledger: LedgerReader, session: string, paths: readonly string[]): SessionDiff {
  requireSession(ledger, session);
  const family = ledger.familyOf(session);
  const isAsked = withinAny(paths);
  const changed = namesAmong(ledger.records({ session, changesOnly: true, versioned: true, guarded: true }));
  const contents = new Contents(tree, ledger, false, family).around(changed.filter(isAsked));
  const startedAt = family.lives.all.find(({ name }) => name === session)?.start ?? Number.POSITIVE_INFINITY;
  const [before, after] = [new Map<string, FileState>(), new Map<string, FileState>()];
  const missing: string[] = [];
  const writer = new PatchWriter();
  const separator = new Separator(tree, contents, writer, session, startedAt);
  try {
    for (const file of contents.files) {
      const own = ownEvents(file, session);
      const names = own.flatMap(namesIn);
      const [oldPath] = names;
      if (oldPath === undefined || !names.some(isAsked) || names.some(isGitsOwn)) continue;
      const newPath = own.findLast((event) => event.kind === 'move')?.path ?? oldPath;
      try {
        const [oldState, newState] = separator.ends(file, oldPath, own[0] as FileEvent);
        if ([oldState, newState].some((state) => state && isPipeMode(state.mode))) continue;
        if (oldState && !before.has(oldPath)) before.set(oldPath, oldState);
        if (newState) after.set(newPath, newState);
      } catch (error) {
        if (!(error instanceof NotKept)) throw error;
        missing.push(newPath);
      }
    }
    return { patch: writer.patch(before, after), entangled: [...separator.entangled], missing };
  } finally {
    writer.close();
  }
}

/** Such as the `.git` file of a worktree, which no patch may name. */
function isGitsOwn(path: string): boolean {
  return path.toLowerCase().split('/').includes('.git');
}

/** Separates one session's changes to a file from the others'. */
class Separator {
  readonly entangled = new Set<string>();

  constructor(
    private readonly tree: Tree,
    private readonly contents: Contents,
    private readonly writer: PatchWriter,
    private readonly session: string,
    private readonly startedAt: number,
  ) {}

  /** The file before the session's changes, and with those alone. */
  ends(file: Lineage, path: string, first: FileEvent): [State, State] {
    const changes = ownChanges(file.events, this.session);
    const firstAt = file.events.indexOf(first);
    for (const content of this.earlierBases(file.events.slice(0, firstAt), path)) {
      try {
        const base = loadState(this.contents, content);
        return [base, this.replay(base, changes, mergeStates)];
      } catch (error) {
        if (!(error instanceof Inseparable)) throw error;
      }
    }
    const base = this.stateFound(file, firstAt, changes[0]);
    return [base, this.replay(base, changes, (...states) => this.mergePreferringOwn(path, ...states))];
  }

  private replay(base: State, changes: readonly OwnChange[], merge: typeof mergeStates): State {
    return changes.reduce((state, change) => applyChange(this.contents, state, change, merge), base);
  }

  /** Where others changed the file first, a patch is of most use against HEAD, or else the session's starting point. */
  private earlierBases(earlier: readonly FileEvent[], path: string): Content[] {
    const edits = earlier.filter((event) => event.kind === 'edit');
    if (edits.length === 0) return [];
    const head = spawnGit(this.tree.root, ['cat-file', '--filters', `HEAD:./${path}`]);
    const isHead = (content: Content | undefined): boolean =>
      head.ok && content?.size === head.out.length && this.contents.read(content)?.equals(head.out) === true;
    const committed = [...edits.map(({ before }) => before), edits.at(-1)?.after].findLast(isHead);
    const atStart = edits.find(({ record }) => record.end >= this.startedAt)?.before;
    return [committed, atStart].filter((content) => content !== undefined);
  }

  /** The file as the session found it. A folder's rename does not record that, but the events around it may. */
  private stateFound({ events, path, deletion }: Lineage, firstAt: number, first: OwnChange | undefined): State {
    if (first) return loadState(this.contents, first.before);
    const known = events.slice(firstAt).map(contentBefore).find(Boolean);
    const state = known || deletion ? loadState(this.contents, known) : readState(this.tree.root, path);
    if (!state) throw new NotKept();
    return state;
  }

  private mergePreferringOwn(path: string, base: State, current: State, wanted: State): State {
    try {
      return mergeStates(base, current, wanted);
    } catch (error) {
      if (!(error instanceof Inseparable)) throw error;
    }
    if (wanted) this.entangled.add(path);
    if (!base || !current || !wanted || isLinkMode(wanted.mode)) return wanted;
    return { ...wanted, bytes: this.writer.mergePreferring(wanted.bytes, base.bytes, current.bytes) };
  }
}

function contentBefore(event: FileEvent): Content | undefined {
  return event.kind === 'edit' ? event.before : event.kind === 'move' ? event.content : undefined;
}
