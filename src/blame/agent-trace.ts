import { randomUUID } from 'node:crypto';
import { createRequire } from 'node:module';
import { join, relative } from 'node:path';
import type { Tree } from '../client/tree.js';
import { isWithin } from '../common/paths.js';
import { lastSeqOfEarlierTrees } from '../history/same-tree.js';
import type { LedgerReader, RecordFilter } from '../ledger/reader.js';
import { UNDERNEATH } from '../ledger/record.js';
import { type RecordRow, recordOf, type Text, textOf } from '../ledger/rows.js';
import { Repository } from '../review/repository.js';
import { isWriter, type Line, type Writer } from './author.js';
import { Blamer, readText } from './blame.js';
import { movesOf } from './trail.js';

const SPECIFICATION = '0.1.0';

interface Conversation {
  url: string;
  contributor: { type: 'ai' | 'human' | 'unknown' };
  ranges: { start_line: number; end_line: number }[];
  related?: { type: 'parent'; url: string }[];
}

export interface TraceRecord {
  version: string;
  id: string;
  timestamp: string;
  vcs?: { type: 'git'; revision: string };
  tool: { name: string; version: string };
  files: { path: string; conversations: Conversation[] }[];
  /** `lost` are the files with lines whose versions are gone, and `uncommitted` those that HEAD does not have as traced. */
  metadata: { writefence: { head: string | null; uncommitted: string[]; lost: string[] } };
}

const urlOf = (session: string): string => `writefence:session/${encodeURIComponent(session)}`;

/** The sessions' lines in the tree as it stands, as one record of the Agent Trace format. */
export function agentTrace(
  tree: Tree,
  ledger: LedgerReader,
  { path: within = '', session, since = 0 }: Pick<RecordFilter, 'path' | 'since'> & { session?: string | undefined },
): TraceRecord {
  const blamer = new Blamer(tree, ledger);
  const family = session === undefined ? undefined : ledger.familyOf(session);
  const isWanted = (writer: Writer): boolean => writer.start >= since && (family?.made(writer) ?? true);
  const repository = Repository.find({ ...tree, cwd: tree.root });
  const nameOf = (path: string): string => relative(repository?.root ?? tree.root, join(tree.root, path));
  const paths = changedPaths(tree, ledger).filter((path) => isWithin(path, within));
  const unignored = repository && new Set(repository.fields(['ls-files', '-z', '-co', '--exclude-standard']));

  const [files, lost]: [TraceRecord['files'], string[]] = [[], []];
  for (const path of paths) {
    const bytes = unignored?.has(nameOf(path)) === false ? undefined : readText(tree, path);
    const lines = Buffer.isBuffer(bytes) ? blamer.linesOf(path, bytes) : [];
    const conversations = conversationsIn(lines, blamer, isWanted);
    if (conversations.length > 0) files.push({ path: nameOf(path), conversations });
    if (lines.some(({ author }) => author === 'lost')) lost.push(nameOf(path));
  }

  const head = repository?.commitOf('HEAD');
  const committed = repository && head ? unchangedSince(repository, head) : new Set();
  const uncommitted = files.map(({ path }) => path).filter((path) => !committed.has(path));
  return {
    version: SPECIFICATION,
    id: randomUUID(),
    timestamp: new Date().toISOString(),
    // The format takes line numbers to be those of the revision that it names.
    ...(head && uncommitted.length === 0 && { vcs: { type: 'git', revision: head } }),
    tool: { name: 'writefence', version: createRequire(import.meta.url)('../../package.json').version },
    files,
    metadata: { writefence: { head: head ?? null, uncommitted, lost } },
  };
}

function conversationsIn(
  lines: readonly Line[],
  { lives }: Blamer,
  isWanted: (writer: Writer) => boolean,
): Conversation[] {
  const conversations = new Map<string, Conversation>();
  for (const [at, { author }] of lines.entries()) {
    if (!isWriter(author) || !isWanted(author)) continue;
    const life = lives.at(author);
    const key = `${author.session}\n${life?.parent}`;
    const conversation: Conversation = conversations.get(key) ?? {
      url: urlOf(author.session),
      contributor: { type: life ? 'ai' : author.session === UNDERNEATH ? 'unknown' : 'human' },
      ranges: [],
      ...(life?.parent && { related: [{ type: 'parent', url: urlOf(life.parent) }] }),
    };
    conversations.set(key, conversation);
    const last = conversation.ranges.at(-1);
    if (last?.end_line === at) last.end_line++;
    else conversation.ranges.push({ start_line: at + 1, end_line: at + 1 });
  }
  return [...conversations.values()];
}

/** Every name that a guarded file has been saved under, or has come to. */
function changedPaths(tree: Tree, ledger: LedgerReader): string[] {
  const afterSeq = lastSeqOfEarlierTrees(tree, ledger);
  const saved = ledger.db.prepare(
    "SELECT DISTINCT path FROM records WHERE op IN ('write', 'append') AND after IS NOT NULL AND zone IS NULL AND seq > ?",
  );
  const paths = new Set((saved.pluck().all(afterSeq) as Text[]).map(textOf));
  const renames = ledger.db.prepare('SELECT * FROM records WHERE "to" IS NOT NULL AND zone IS NULL AND seq > ?');
  for (const row of renames.iterate(afterSeq) as Iterable<RecordRow>)
    for (const [, to] of movesOf(recordOf(row))) paths.add(to);
  return [...paths].sort();
}

function unchangedSince(repository: Repository, commit: string): Set<string> {
  const files = new Set(repository.fields(['ls-tree', '-rz', '--name-only', commit]));
  for (const path of repository.fields(['diff', '-z', '--name-only', '--no-renames', commit, '--'])) files.delete(path);
  return files;
}
