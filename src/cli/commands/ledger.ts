import { resolve } from 'node:path';
import { type Command, Option } from 'commander';
import { treePath } from '../../client/tree.js';
import { plural, printable } from '../../common/text.js';
import type { ExportedRecord, ExportFormat } from '../../ledger/export.js';
import { defineReport, treeOf } from '../define.js';
import { rerunMounted } from '../momentary-mount.js';
import { warn } from '../output.js';
import { jsonArray, writeText } from '../stream.js';
import { formatTime, parseTime, parseWholeNumber } from '../values.js';

type Filters = { session?: string; since?: number; json?: boolean };

export function register(program: Command): void {
  addFilters(
    defineReport(program, 'log [path]', 'list who changed what, oldest first', 'writefence log src --since 10m'),
  )
    .option('--reads', 'list reads too')
    .option('-n, --limit <count>', 'only the newest records', parseWholeNumber)
    .action(log);

  addFilters(defineReport(program, 'export', 'write out the ledger', 'writefence export --format csv -o ledger.csv'))
    .option('--path <path>', 'only this file or folder')
    .addOption(
      new Option('--format <format>', 'what to write')
        .choices(['jsonl', 'csv', 'intervals', 'agent-trace'])
        .default('jsonl'),
    )
    .option('-o, --output <file>', 'write to a file instead of stdout')
    .action(exportLedger);
}

function addFilters(command: Command): Command {
  return command
    .option('--session <name>', 'only this session and its descendants')
    .option('--since <time>', 'only from this time on: Unix seconds, an age such as 10m, or a date', parseTime);
}

async function exportLedger(
  options: Filters & { path?: string; format: ExportFormat | 'agent-trace'; output?: string },
  command: Command,
): Promise<void> {
  const { session, since, format, output } = options;
  if (options.json && format === 'csv') command.error('error: --json cannot be used with --format csv');
  const tree = await treeOf(command);
  const { openLedger } = await import('../../client/ledger.js');
  const { exportLines } = await import('../../ledger/export.js');
  const filter = { session, since, path: treePath(tree, options.path ?? tree.root) };
  const file = output === undefined || output === '-' ? undefined : resolve(tree.cwd, output);
  if (format === 'agent-trace') {
    if (tree.mount === 'dead') return rerunMounted(tree);
    const { agentTrace } = await import('../../blame/agent-trace.js');
    return writeText([`${JSON.stringify(agentTrace(tree, openLedger(tree), filter))}\n`], file);
  }
  const terminal = file === undefined && process.stdout.isTTY;
  await writeText(exportLines(openLedger(tree), format, filter, { terminal }), file);
}

async function log(
  path: string | undefined,
  options: Filters & { reads?: boolean; limit?: number },
  command: Command,
): Promise<void> {
  const tree = await treeOf(command);
  const { openLedger } = await import('../../client/ledger.js');
  const { exportedRecord } = await import('../../ledger/export.js');
  const { session, since, limit } = options;
  const filter = { session, since, path: treePath(tree, path ?? tree.root), changesOnly: !options.reads };
  const ledger = openLedger(tree);
  const listed =
    limit === undefined
      ? filter
      : { seqs: Array.from(ledger.records({ ...filter, order: 'newest', limit }), ({ seq }) => seq) };
  function* records(): Generator<ExportedRecord> {
    for (const record of ledger.records(listed)) yield exportedRecord(record);
  }
  await writeText(options.json ? jsonArray(records()) : logLines(records()));
}

function* logLines(records: Iterable<ExportedRecord>): Generator<string> {
  let found = false;
  for (const { seq, start, session, op, path, to, bytes, outcome, reason, commit } of records) {
    const columns = [String(seq).padStart(5), formatTime(start), session.padEnd(12), op.padEnd(7), outcome.padEnd(7)];
    const subject = commit?.slice(0, 12) ?? (to === undefined ? path : `${path} -> ${to}`);
    const size = bytes > 0 ? ` (${plural(bytes, 'byte')})` : '';
    yield `${printable(`${columns.join('  ')}  ${subject}${size}${reason ? `: ${reason}` : ''}`)}\n`;
    found = true;
  }
  if (!found) warn('no records match');
}
