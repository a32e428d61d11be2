import { isUtf8 } from 'node:buffer';
import { structuredPatch } from 'diff';
import type { Tree } from '../client/tree.js';
import type { Content } from '../common/content.js';
import { decodeName, encodeName } from '../common/names.js';
import { baseName } from '../common/paths.js';
import { plural, printable } from '../common/text.js';
import { type Contents, NOT_KEPT } from '../history/contents.js';
import type { LedgerRecord } from '../ledger/record.js';
import { spawnGit } from '../review/repository.js';
import { askGit } from '../setup/programs.js';

const MAX_FILE_BYTES = 1024 * 1024;
const MAX_LINES = 400;
const MAX_LINE_LENGTH = 500;
const MAX_TOTAL_LENGTH = 12 * 1024 * 1024;
const MS_PER_DIFF = 500;
const MS_IN_ALL = 5000;

const OVER_BUDGET = 'The page had no room for this diff. Narrow the report with --session, --path or --since.';
const PRIVATE = 'The contents of git-ignored files and of .env files stay out of reports.';

type Sides = [before: Content | undefined, after: Content | undefined];

/** For each `seq` that changed or offered a content: its diff, or a sentence on why there is none. */
export function changesOf(tree: Tree, contents: Contents, records: readonly LedgerRecord[]): Map<number, string> {
  const isPlain = (record: LedgerRecord): number => Number(record.outcome === 'ok');
  const wanted = records.filter(sidesOf).sort((a, b) => isPlain(a) - isPlain(b) || b.seq - a.seq);
  const namesOf = ({ path, to }: LedgerRecord): string[] => (to === undefined ? [path] : [path, to]);
  const isPrivate = privacyTest(tree, new Set(wanted.flatMap(namesOf)));
  const changes = new Map<number, string>();
  const deadline = performance.now() + MS_IN_ALL;
  let room = MAX_TOTAL_LENGTH;
  for (const record of wanted) {
    if (namesOf(record).some(isPrivate)) changes.set(record.seq, PRIVATE);
    else if (room < 0 || performance.now() > deadline) changes.set(record.seq, OVER_BUDGET);
    else {
      const change = describeChange(contents, sidesOf(record) as Sides);
      changes.set(record.seq, change);
      room -= change.length;
    }
  }
  return changes;
}

function sidesOf({ op, outcome, before, after, submitted }: LedgerRecord): Sides | undefined {
  if (outcome === 'refused') return submitted && [before, submitted];
  if (op === 'rename') return before && after && [before, after];
  if (op === 'append' && !after) return submitted && [undefined, submitted];
  const changesContent = op === 'write' || op === 'append' || op === 'unlink' || op === 'symlink';
  return changesContent && (before || after) ? [before, after] : undefined;
}

/** A report gets passed around, and what git ignores is where secrets are kept. */
function privacyTest({ root }: Tree, paths: ReadonlySet<string>): (path: string) => boolean {
  const isEnv = (path: string): boolean => /^\.env(\.|$)/.test(baseName(path));
  if (askGit(root, 'rev-parse', '--git-dir') === undefined) return isEnv;
  const input = encodeName([...paths].map((path) => `./${path}\0`).join(''));
  const args = ['check-ignore', '--no-index', '--stdin', '-z', '--verbose', '--non-matching'];
  const fields = decodeName(spawnGit(root, args, { input }).out).split('\0');
  // Four fields answer each path. A path that git gave up before is not known to be public.
  const open = new Set(fields.filter((_, at) => at % 4 === 3 && /^(!|$)/.test(fields[at - 1] as string)));
  return (path) => isEnv(path) || !open.has(`./${path}`);
}

function describeChange(contents: Contents, sides: Sides): string {
  const sizes = `${plural(sides[0]?.size ?? 0, 'byte')} before, ${sides[1]?.size ?? 0} after`;
  if (sides.some((side) => side && side.size > MAX_FILE_BYTES)) return `The file is too large for a diff: ${sizes}.`;
  const [before, after] = sides.map((side) => (side ? contents.read(side) : Buffer.alloc(0)));
  if (!before || !after) return `The content is ${NOT_KEPT}.`;
  if (before.equals(after)) return after.length === 0 ? 'The file is empty.' : 'The content stayed the same.';
  if (before.includes(0) || after.includes(0)) return `A binary file: ${sizes}.`;
  const encoding = isUtf8(before) && isUtf8(after) ? 'utf8' : 'latin1';
  const options = { context: 3, timeout: MS_PER_DIFF };
  const patch = structuredPatch('', '', before.toString(encoding), after.toString(encoding), '', '', options);
  if (!patch) return `The two contents differ too much for a diff: ${sizes}.`;
  const lines = patch.hunks.flatMap((hunk) => [
    `@@ -${hunk.oldStart},${hunk.oldLines} +${hunk.newStart},${hunk.newLines} @@`,
    ...hunk.lines,
  ]);
  const rest = lines.length > MAX_LINES ? [`\\ ${plural(lines.length - MAX_LINES, 'more line')}`] : [];
  return [...lines.slice(0, MAX_LINES).map(displayLine), ...rest].join('\n');
}

function displayLine(line: string): string {
  const shown = line.length > MAX_LINE_LENGTH ? `${line.slice(0, MAX_LINE_LENGTH)}…` : line.replace(/\r$/, '');
  return shown.split('\t').map(printable).join('\t');
}
