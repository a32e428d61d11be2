import type { Tree } from '../client/tree.js';
import { Exit, UserError, usageError } from '../common/errors.js';
import { shellWord } from '../common/text.js';
import type { LedgerReader } from '../ledger/reader.js';
import { Contents, NOT_KEPT } from './contents.js';
import { type FileState, readState, sameState, statInTree } from './disk.js';
import { fileAbove } from './obstacles.js';
import { type Rewritten, rewriteAsSession } from './rewrite.js';
import { lastSeqOfEarlierTrees, ofEarlierTree } from './same-tree.js';
import { type Version, VersionIndex } from './versions.js';

export interface HistoryEntry {
  version: number;
  kind: Version['kind'];
  /** `null` for a content that was found there. */
  session: string | null;
  op: string | null;
  time: number;
  seq: number;
  path: string;
  size: number | null;
  /** Whether `show` can give the content. */
  kept: boolean;
  reason: string | null;
}

/** The versions of one tree path. */
export class PathHistory {
  private readonly contents: Contents;
  private readonly versions: Version[];
  private readonly earlierTrees: number;

  constructor(
    private readonly tree: Tree,
    ledger: LedgerReader,
    private readonly path: string,
  ) {
    this.contents = new Contents(tree, ledger, true).around([path]);
    this.earlierTrees = lastSeqOfEarlierTrees(tree, ledger);
    this.versions = new VersionIndex(this.contents).of(path);
    if (this.versions.length > 0) return;
    throw usageError(
      statInTree(tree.root, path)?.isDirectory()
        ? `${path || '.'} is a folder. Name a file, or see \`writefence log\``
        : `${path} has no versions: it has not been changed under the mount, or it lies in a cache or a dependency folder`,
    );
  }

  entries(): HistoryEntry[] {
    // Appends keep their blob, so one look at its longest content does for them all.
    const longestKept = new Map<number, number>();
    for (const { content } of this.versions.toReversed())
      if (content && content.size > (longestKept.get(content.blob) ?? -1) && this.contents.has(content))
        longestKept.set(content.blob, content.size);
    return this.versions.map(({ number, kind, record, path, content }) => ({
      version: number,
      kind,
      session: kind === 'found' ? null : record.session,
      op: kind === 'found' ? null : record.op,
      time: kind === 'found' ? record.start : record.end,
      seq: record.seq,
      path,
      size: content?.size ?? null,
      kept: content !== undefined && content.size <= (longestKept.get(content.blob) ?? -1),
      reason: kind === 'refused' || kind === 'merged' ? (record.reason ?? null) : null,
    }));
  }

  read(number: number): FileState {
    const { kind, content } = this.version(number);
    const name = `version ${number} of ${this.path}`;
    if (!content) throw usageError(`${name} has no content: the file was ${kind === 'deleted' ? kind : 'renamed'}`);
    const bytes = this.contents.read(content);
    if (!bytes) throw new UserError(`${name} is ${NOT_KEPT}`);
    return { bytes, mode: content.mode };
  }

  /** Gives `undefined` if the file holds that version already. */
  restore(number: number): Rewritten | undefined {
    const { root } = this.tree;
    const { path } = this;
    const { kind, record } = this.version(number);
    const file = shellWord(path);
    if (kind === 'waiting' || (kind === 'refused' && record.op === 'append')) {
      throw usageError(
        `version ${number} is only what was appended. Run \`writefence show ${file} ${number} >> ${file}\``,
      );
    }
    const wanted = this.read(number);
    if (record.seq <= this.earlierTrees)
      throw ofEarlierTree(
        `version ${number} of ${path}`,
        `to have it here: writefence show ${file} ${number} > ${file}`,
      );
    const current = readState(root, path);
    const obstacle = fileAbove(root, path, new Map()) ?? (!current && statInTree(root, path) ? path : undefined);
    if (obstacle !== undefined) throw new UserError(`${obstacle} is in the way. Nothing was changed`, Exit.conflict);
    if (sameState(current, wanted)) return undefined;
    const files = [{ path, current, wanted }];
    return rewriteAsSession(root, 'restore', { files, removedFolders: [], createdFolders: [], folderModes: new Map() });
  }

  private version(number: number): Version {
    const version = this.versions[number - 1];
    if (version) return version;
    throw usageError(`${this.path} has no version ${number}: its versions are 1 to ${this.versions.length}`);
  }
}
