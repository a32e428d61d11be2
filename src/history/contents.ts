import type { Stats } from 'node:fs';
import { openLedger } from '../client/ledger.js';
import type { Tree } from '../client/tree.js';
import type { Content } from '../common/content.js';
import type { Family } from '../ledger/family.js';
import type { LedgerReader } from '../ledger/reader.js';
import type { LedgerRecord } from '../ledger/record.js';
import { isKept, keptFilesOf, readKept, unlessGone } from '../store/kept-files.js';
import { readState, statInTree } from './disk.js';
import { type Lineage, lineagesOf } from './lineage.js';
import { relatedChanges } from './related-changes.js';

/** How far a file's ctime may lie after the end of the record that changed it. */
const CTIME_SLACK_SECONDS = 0.1;

export const NOT_KEPT = 'no longer kept (collected by gc, too large, or overwritten outside the mount)';

/** Reads the contents that records name: from the kept versions, or from the tree while they are still there. */
export class Contents {
  private paths: Iterable<string> = [];
  private lineages: Lineage[] | undefined;
  private holders: Map<number, Lineage> | undefined;

  constructor(
    private readonly tree: Tree,
    private readonly ledger: LedgerReader,
    /** Whether build output and nested repositories count too. */
    private readonly withUnguarded = false,
    /** Counts as one author in `files`. */
    private readonly family?: Family,
  ) {}

  /** Every file that has had one of the names given to `around`, and perhaps parts of others. */
  get files(): Lineage[] {
    if (this.lineages) return this.lineages;
    const seqs = relatedChanges(this.ledger, this.paths);
    const records = this.ledger.records({ seqs, versioned: true, guarded: !this.withUnguarded });
    this.lineages = lineagesOf(this.family?.asOneAuthor(records) ?? records);
    return this.lineages;
  }

  /** Names the files that will be asked about. Of any other, only kept versions are found. */
  around(paths: Iterable<string>): this {
    this.paths = paths;
    return this;
  }

  /** The same for one who has their records already. */
  among(records: Iterable<LedgerRecord>): this {
    this.lineages = lineagesOf(records);
    return this;
  }

  /** The bytes, or `undefined` if they are no longer kept. Never other bytes. */
  read(content: Content): Buffer | undefined {
    if (content.size === 0) return Buffer.alloc(0);
    // A blob leaves the tree for the kept versions, and may do so between the two looks.
    return this.readKept(content) ?? this.readInTree(content) ?? this.readKept(content);
  }

  /** Whether `read` would succeed, told without reading. */
  has(content: Content): boolean {
    if (content.size === 0 || this.isKept(content)) return true;
    const file = this.holderOf(content);
    return (file !== undefined && this.stillHolds(file, content)) || this.isKept(content);
  }

  private isKept({ blob, size }: Content): boolean {
    return isKept(keptFilesOf(this.ledger.state, blob), size);
  }

  private readKept({ blob, size }: Content): Buffer | undefined {
    return readKept(keptFilesOf(this.ledger.state, blob), size);
  }

  private readInTree(content: Content): Buffer | undefined {
    const file = this.holderOf(content);
    const bytes = file && unlessGone(() => readState(this.tree.root, file.path)?.bytes);
    // Judged after the read, so that a change during it shows.
    const good = file && bytes && bytes.length >= content.size && this.stillHolds(file, content);
    return good ? bytes.subarray(0, content.size) : undefined;
  }

  private holderOf({ blob }: Content): Lineage | undefined {
    this.holders ??= new Map(this.files.flatMap((file) => (file.latest ? [[file.latest.content.blob, file]] : [])));
    return this.holders.get(blob);
  }

  private stillHolds(file: Lineage, content: Content): boolean {
    const stat = statInTree(this.tree.root, file.path);
    if (!stat) return false;
    if (accountsFor(file, content, stat)) return true;
    if (this.tree.mount !== 'mounted') return false;
    // Appends that came after the ledger was opened have left the content as it was.
    const ledger = openLedger(this.tree);
    try {
      const afterSeq = (file.events.at(-1)?.record.seq ?? 0) - 1;
      const newer = lineagesOf(ledger.records({ path: file.path, changesOnly: true, afterSeq }));
      return newer.some((other) => other.path === file.path && accountsFor(other, content, stat));
    } finally {
      ledger.close();
    }
  }
}

/** Whether the file's last recorded change left this content in it, and nothing has touched it since. */
function accountsFor({ latest }: Lineage, content: Content, stat: Stats): boolean {
  if (latest?.content.blob !== content.blob || stat.size < content.size || stat.size > latest.content.size)
    return false;
  return stat.ctimeMs / 1000 <= latest.until + CTIME_SLACK_SECONDS;
}
