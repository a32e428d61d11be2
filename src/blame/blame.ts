import { readFileSync, realpathSync } from 'node:fs';
import { join } from 'node:path';
import { openLedger } from '../client/ledger.js';
import { type Tree, treePath, treePaths } from '../client/tree.js';
import { usageError } from '../common/errors.js';
import { decodeName } from '../common/names.js';
import { shellWord } from '../common/text.js';
import { Contents } from '../history/contents.js';
import { diskPath, statInTree } from '../history/disk.js';
import { lastSeqOfEarlierTrees } from '../history/same-tree.js';
import type { Lives } from '../ledger/lives.js';
import type { LedgerReader } from '../ledger/reader.js';
import { MIB } from '../policy/settings.js';
import { unlessGone } from '../store/kept-files.js';
import { isBinary } from '../text/binary.js';
import { isWriter, type Line, type Unknown } from './author.js';
import { MAX_TEXT_MIB, replay } from './replay.js';
import { Trails } from './trail.js';

export interface BlamedLine {
  /** Counted from 1. */
  line: number;
  session: string | null;
  /** The session in which that one was started. */
  parent: string | null;
  /** Why there is no session. */
  unknown: Unknown | null;
  /** The ledger record that wrote it, and when that began. */
  seq: number | null;
  time: number | null;
  /** Without its line end. */
  text: string;
}

/** Tells whose lines are whose in the files of one tree. */
export class Blamer {
  readonly lives: Lives;
  private readonly trails: Trails;

  constructor(
    private readonly tree: Tree,
    private readonly ledger: LedgerReader,
  ) {
    this.lives = ledger.lives();
    this.trails = new Trails(ledger.db, lastSeqOfEarlierTrees(tree, ledger));
  }

  /** `bytes` are what the file holds now. */
  linesOf(path: string, bytes: Buffer): readonly Line[] {
    const trail = this.trails.of(path);
    const contents = new Contents(this.tree, this.ledger).among(trail.records);
    const file = replay(trail, path, (content) => contents.read(content));
    if (file.content) file.advance(file.content, 'unrecorded', (content) => contents.read(content));
    file.take(bytes, 'unrecorded');
    return file.lines;
  }
}

/** The text of a file, or why it has no lines to attribute. */
export function readText({ root }: Tree, path: string): Buffer | string {
  const stat = statInTree(root, path);
  if (!stat) return `does not exist. If it did, see \`writefence history ${shellWord(path)}\``;
  if (!stat.isFile()) return stat.isDirectory() ? 'is a folder. Name a file' : 'is not a regular file';
  if (stat.size > MAX_TEXT_MIB * MIB) return `is larger than ${MAX_TEXT_MIB} MiB, too large to compare by lines`;
  const bytes = unlessGone(() => readFileSync(diskPath(root, path)));
  if (bytes && isBinary(bytes)) return `is binary, so it has no lines. See \`writefence history ${shellWord(path)}\``;
  return bytes ?? 'does not exist';
}

/** `typed` is the path as the user gave it. Symbolic links are followed. */
export function blame(tree: Tree, typed: string): BlamedLine[] {
  const [named = ''] = treePaths(tree, [typed]);
  const real = statInTree(tree.root, named) && unlessGone(() => realpathSync.native(join(tree.root, named)));
  const path = real ? treePath(tree, real) : named;
  // Read first, so that the ledger has every change that led to it.
  const bytes = readText(tree, path);
  if (typeof bytes === 'string') throw usageError(`${path || '.'} ${bytes}`);
  const ledger = openLedger(tree);
  try {
    const blamer = new Blamer(tree, ledger);
    return blamer.linesOf(path, bytes).map(({ text, author }, at) => {
      const writer = isWriter(author) ? author : undefined;
      return {
        line: at + 1,
        session: writer?.session ?? null,
        parent: (writer && blamer.lives.at(writer)?.parent) ?? null,
        unknown: isWriter(author) ? null : author,
        seq: writer?.seq ?? null,
        time: writer?.start ?? null,
        text: decodeName(Buffer.from(text.replace(/\r?\n$/, ''), 'latin1')),
      };
    });
  } finally {
    ledger.close();
  }
}
