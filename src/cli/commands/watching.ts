import { join, resolve } from 'node:path';
import type { Command } from 'commander';
import { treePath } from '../../client/tree.js';
import type { WatchOptions } from '../../report/watch.js';
import { defineReport, treeOf } from '../define.js';
import { report, warn } from '../output.js';
import { writeText } from '../stream.js';
import { parseTime } from '../values.js';

export function register(program: Command): void {
  defineReport(program, 'watch', 'keep the status live, with the latest changes', 'writefence watch')
    .option('--all', 'also show the changes to dependencies, caches and build output')
    .action(watch);

  defineReport(
    program,
    'report',
    'write one HTML page of the sessions over time, with their clashes and diffs',
    'writefence report --since 2h -o /tmp/report.html',
  )
    .option('--session <name>', 'only this session and its descendants')
    .option('--since <time>', 'only from this time on, given as for export', parseTime)
    .option('--path <path>', 'only this file or folder')
    .option('--no-diffs', "leave the files' contents out")
    .option('--all', 'also count dependencies, caches and build output as contended files')
    .option('-o, --output <file>', 'by default stdout, or on a terminal a file in the state folder')
    .action(writeReport);
}

async function watch(options: WatchOptions, command: Command): Promise<void> {
  const { watchTree } = await import('../../report/watch.js');
  await watchTree(await treeOf(command), options);
}

async function writeReport(
  options: {
    json?: boolean;
    session?: string;
    since?: number;
    path?: string;
    diffs: boolean;
    all?: boolean;
    output?: string;
  },
  command: Command,
): Promise<void> {
  const { session, since, output, json } = options;
  if (json && output === '-') command.error('error: --json cannot be used with -o -');
  const tree = await treeOf(command);
  const { collectReport } = await import('../../report/collect.js');
  const { renderPage } = await import('../../report/html.js');
  const { data, stateDir } = collectReport(
    tree,
    { session, since, path: treePath(tree, options.path ?? tree.root) },
    options,
  );
  if (data.truncated) warn(`the report holds only the newest ${data.records.length} records`);
  if (output === '-' || (output === undefined && !json && !process.stdout.isTTY)) return writeText([renderPage(data)]);
  const file = output === undefined ? join(stateDir, 'report.html') : resolve(tree.cwd, output);
  await writeText([renderPage(data)], file);
  report(options, { file, records: data.records.length, truncated: data.truncated }, () => [file]);
}
