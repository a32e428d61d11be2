import { existsSync } from 'node:fs';
import { openLedger } from '../client/ledger.js';
import type { Tree } from '../client/tree.js';
import { UserError, usageError } from '../common/errors.js';
import { stateFolderOf } from '../common/state-folder.js';
import { plural } from '../common/text.js';
import { Contents } from '../history/contents.js';
import { readState } from '../history/disk.js';
import { type Version, VersionIndex } from '../history/versions.js';
import type { LedgerReader } from '../ledger/reader.js';
import { type CommittedFile, differingFromDisk, filesOfCommit } from './differences.js';
import { Repository } from './repository.js';

/** Stands for whoever made a change that the ledger does not have, as while the tree was not mounted. */
export const UNRECORDED = '(unrecorded)';

export interface Difference {
  path: string;
  /** The other sessions that changed the file after the committed content was written. */
  rewrittenBy: string[];
}

export interface VerifyResult {
  ok: boolean;
  commit: string;
  /** The session that made the commit, if the ledger has it and a file differs. */
  committer: string | null;
  checked: number;
  /** What fails the check. */
  stale: Difference[];
  /** Files that differ from the disk only by the committer's own later work. */
  ownChanges: string[];
}

export interface VerifyRequest {
  rev?: string | undefined;
  /** Fails wherever a file of the commit differs from the disk. */
  all?: boolean | undefined;
}

/** Whether a commit holds an older content of a file that another session has rewritten. */
export function verify(tree: Tree, { rev = 'HEAD', all = false }: VerifyRequest = {}): VerifyResult {
  if (tree.mount === 'dead')
    throw new UserError(`the daemon of ${tree.root} is gone. Run \`writefence mount\` to recover`);
  const repository = Repository.of(tree);
  const commit = repository.commitOf(rev);
  if (commit === undefined) throw usageError(`${rev} names no commit in ${repository.root}`);
  const files = filesOfCommit(repository, commit, all);
  const differing = differingFromDisk(repository, files);
  // Without `all`, a difference cannot be judged without a ledger, and opening it says so.
  const unattributed = all && tree.mount === 'unmounted' && !existsSync(stateFolderOf(tree.root).ledger);
  const ledger = differing.length === 0 || unattributed ? undefined : openLedger(tree);
  try {
    const attribution = ledger && new Attribution(tree, repository, ledger, commit, differing);
    const differences = differing.map((file) => ({
      path: repository.treePathOf(file.path),
      rewrittenBy: attribution?.rewritersOf(file) ?? [UNRECORDED],
    }));
    const fails = (difference: Difference): boolean => all || difference.rewrittenBy.length > 0;
    const stale = differences.filter(fails);
    const ownChanges = differences.filter((difference) => !fails(difference)).map(({ path }) => path);
    const committer = attribution?.committer ?? null;
    return { ok: stale.length === 0, commit, committer, checked: files.length, stale, ownChanges };
  } finally {
    ledger?.close();
  }
}

export function describeVerification({ ok, commit, checked, stale, ownChanges }: VerifyResult): string[] {
  const id = commit.slice(0, 12);
  if (ok) {
    const own = ownChanges.length > 0 ? `; its author has changed ${ownChanges.length} since` : '';
    return [`${id} is good: ${plural(checked, 'file')} checked${own}`];
  }
  return [
    ...stale.map(({ path, rewrittenBy }) =>
      rewrittenBy.length > 0
        ? `${path}: ${id} holds an older content; rewritten by ${rewrittenBy.join(', ')}`
        : `${path}: differs between ${id} and the disk`,
    ),
    `  Next: see \`git diff ${id}\`, and commit the newer content if it is wanted`,
  ];
}

/** Tells from the ledger who changed a commit's files after the contents that it holds. */
class Attribution {
  readonly committer: string | undefined;
  private readonly contents: Contents;
  private readonly index: VersionIndex;
  private readonly named: Set<string>;

  constructor(
    private readonly tree: Tree,
    private readonly repository: Repository,
    ledger: LedgerReader,
    commit: string,
    files: readonly CommittedFile[],
  ) {
    this.contents = new Contents(tree, ledger).around(files.map(({ path }) => repository.treePathOf(path)));
    this.index = new VersionIndex(this.contents);
    this.committer = [...ledger.records({ commit })].find((record) => record.outcome !== 'refused')?.session;
    this.named = new Set(ledger.sessions().map((session) => session.name));
  }

  rewritersOf(file: CommittedFile): string[] {
    const path = this.repository.treePathOf(file.path);
    const versions = this.index.of(path).filter(({ kind }) => !['refused', 'submitted', 'waiting'].includes(kind));
    const committedAt = this.newestHolding(versions, file, file.blob);
    // A content that was staged in part, or is no longer kept, is at least newer than the parent's.
    const knownAt = committedAt >= 0 ? committedAt : this.newestHolding(versions, file, file.parentBlob);
    const later = versions.slice(knownAt + 1).filter((version) => version !== versions[0] || version.kind !== 'found');
    const changers = new Set(later.map(authorOf));
    if (!this.endsOnDisk(versions, path)) changers.add(UNRECORDED);
    const written = versions[committedAt] ?? (knownAt >= 0 ? later[0] : undefined);
    const own = this.ownSessions(written ? authorOf(written) : UNRECORDED);
    // What nobody can account for does not pass.
    return [...changers].filter((session) => session === UNRECORDED || !own.includes(session));
  }

  /** A person may edit in one window and commit in another. */
  private ownSessions(author: string): string[] {
    if (this.committer === undefined) return [author];
    return this.named.has(this.committer) || this.named.has(author) ? [this.committer] : [this.committer, author];
  }

  /** The position of the last version with this git blob's content, or with no file if there is no blob. */
  private newestHolding(versions: readonly Version[], { path }: CommittedFile, blob: string | undefined): number {
    if (blob === undefined) return versions.findLastIndex(isAbsence);
    // On disk a file may have other line ends than in git, or have passed a filter.
    const forms = [['blob'], ['--filters', `--path=${path}`]].map((how) =>
      this.repository.run(['cat-file', ...how, blob]),
    );
    return versions.findLastIndex((version) => forms.some((bytes) => this.holds(version, bytes)));
  }

  private holds({ content }: Version, bytes: Buffer): boolean {
    return content?.size === bytes.length && this.contents.read(content)?.equals(bytes) === true;
  }

  /** Whether the ledger's last word on the path is what the disk has. */
  private endsOnDisk(versions: readonly Version[], path: string): boolean {
    const last = versions.at(-1);
    const bytes = readState(this.tree.root, path)?.bytes;
    return last !== undefined && (bytes ? this.holds(last, bytes) : isAbsence(last));
  }
}

function isAbsence({ kind }: Version): boolean {
  return kind === 'deleted' || kind === 'left';
}

function authorOf({ kind, record }: Version): string {
  return kind === 'found' ? UNRECORDED : record.session;
}
