import { constants } from 'node:os';
import { resolve } from 'node:path';
import { type Command, InvalidArgumentError, Option } from 'commander';
import { resolveFolder } from '../../client/tree.js';
import { Exit } from '../../common/errors.js';
import type { AuditRequest } from '../../plan/audit/audit.js';
import type { PlanOptions } from '../../plan/planner.js';
import type { ProbeOptions } from '../../plan/probe/probe.js';
import type { WavesOptions } from '../../plan/run/waves.js';
import { defineReport, folderOf, treeOf } from '../define.js';
import { report, warn } from '../output.js';
import { parseTime, parseWholeNumber } from '../values.js';

type Json = { json?: boolean };

export function register(program: Command): void {
  defineReport(
    program,
    'plan <plan>',
    'sort the tasks of a JSON plan, GSD folder or task.md into waves, and run nothing',
    'writefence plan .planning/phases/03-auth',
  )
    .option('--max-parallel <n>', 'the most tasks in one wave', countFrom(1))
    .option('--claims-parallel', 'exit 2 unless all tasks can run at once')
    .addOption(new Option('--mermaid', 'print the graph as a Mermaid flowchart').conflicts('json'))
    .action(plan);

  defineReport(
    program,
    'waves <plan>',
    'run a plan, each task fenced to its declared writes',
    `writefence waves task.md --commit --exec 'claude -p "$WRITEFENCE_TASK_TEXT"'`,
  )
    .option('--exec <command>', 'the shell command for each task that has no "run"')
    .option('--max-parallel <n>', 'the most tasks at a time', countFrom(1), 8)
    .option('--timeout <time>', 'stop a task after this long: seconds, or 10m, or 2h', parseDuration)
    .option('--keep-going', 'after a failure, still run the tasks that need not follow it')
    .option('--verify <command>', 'fail a task unless this passes on its work alone, as with isolate')
    .option('--commit', "commit each task's changes when it finishes")
    .option('--resume', 'leave out the tasks that finished in the last run')
    .option('--rollback', 'undo a task that fails, and first those that failed in the last run')
    .addHelpText(
      'after',
      '\nA task gets WRITEFENCE_TASK_ID, WRITEFENCE_TASK_FILE, WRITEFENCE_TASK_TEXT,\n' +
        'and in WRITEFENCE_CHANGED_FILES the files that its dependencies changed, one a line.',
    )
    .action(waves);

  defineReport(
    program,
    'audit [intervals]',
    "find races in a JSON Lines file of intervals (- for stdin), or in this tree's ledger",
    'writefence audit --plan task.md --since 1h',
  )
    .option('--plan <plan>', 'also compare what its tasks declared with what they did')
    .option('--since <time>', 'only from this time on: Unix seconds, an age such as 10m, or a date', parseTime)
    .action(auditIntervals);

  defineReport(
    program,
    'probe [dir]',
    'measure whether a folder loses concurrent appends',
    'writefence probe /mnt/share',
  )
    .option('--workers <n>', 'processes that append', countFrom(2, 64), 8)
    .option('--rounds <n>', 'appends by each', countFrom(1, 10_000), 10)
    .option('--trials <n>', 'repeats of each measurement', countFrom(1, 100), 3)
    .action(probeFolder);
}

function countFrom(least: number, most = Infinity): (text: string) => number {
  return (text) => {
    const count = parseWholeNumber(text);
    if (count >= least && count <= most) return count;
    throw new InvalidArgumentError(most === Infinity ? `Give ${least} or more.` : `Give ${least} to ${most}.`);
  };
}

function parseDuration(text: string): number {
  const [, amount, unit = 's'] = /^(\d+(?:\.\d+)?)([smh])?$/.exec(text) ?? [];
  const seconds = Number(amount) * 60 ** 'smh'.indexOf(unit);
  if (seconds > 0 && seconds <= 500 * 3600) return seconds;
  throw new InvalidArgumentError('Give seconds, or a time such as 10m or 2h, up to 500h.');
}

/** Turns Ctrl-C and its kin into `stop`, and a second one into `kill`. The reason is the exit code to end with. */
function catchInterrupts(): { stop: AbortSignal; kill: AbortSignal } {
  const [stop, kill] = [new AbortController(), new AbortController()];
  // After a hang-up nothing can be printed, and there is still cleaning up to do.
  process.stderr.on('error', () => {});
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) {
    process.on(signal, () => (stop.signal.aborted ? kill : stop).abort(128 + constants.signals[signal]));
  }
  return { stop: stop.signal, kill: kill.signal };
}

async function plan(
  source: string,
  options: Json & PlanOptions & { mermaid?: boolean },
  command: Command,
): Promise<void> {
  const { isUnsafe, planFrom, reportOn } = await import('../../plan/planner.js');
  const { describePlan, drawMermaid } = await import('../../plan/plan-text.js');
  const scheduled = planFrom(await treeOf(command), source);
  const result = reportOn(scheduled, options);
  for (const warning of result.warnings) warn(warning);
  if (isUnsafe(result)) process.exitCode = Exit.conflict;
  report(options, result, () => (options.mermaid ? drawMermaid(scheduled.pending, result) : describePlan(result)));
}

async function waves(source: string, options: Json & WavesOptions, command: Command): Promise<void> {
  const { runWaves } = await import('../../plan/run/waves.js');
  const { LiveProgress } = await import('../../plan/run/live-progress.js');
  const { describeRun } = await import('../../plan/run/summary-text.js');
  const tree = await treeOf(command);
  const progress = new LiveProgress(process.stderr);
  const controls = { ...catchInterrupts(), warn: (message: string) => progress.printAbove(() => warn(message)) };
  controls.stop.addEventListener('abort', () => controls.warn('stopping the tasks. Interrupt again to kill them'));

  const result = await runWaves(tree, source, options, controls, progress).finally(() => progress.close());
  const codes = { OK: Exit.clean, ATTENTION: Exit.conflict, FAILED: Exit.failure, INTERRUPTED: controls.stop.reason };
  process.exitCode = codes[result.verdict];
  report(options, result, describeRun);
}

async function auditIntervals(file: string | undefined, options: Json & AuditRequest, command: Command): Promise<void> {
  const { audit } = await import('../../plan/audit/audit.js');
  const { describeAudit } = await import('../../plan/audit/audit-text.js');
  const result = await audit(await treeOf(command), { ...options, file });
  for (const warning of result.plan?.warnings ?? []) warn(warning);
  if (result.verdict === 'RACE' || result.plan?.verdict === 'NOT_AS_DECLARED') process.exitCode = Exit.conflict;
  report(options, result, describeAudit);
}

async function probeFolder(dir: string | undefined, options: Json & ProbeOptions, command: Command): Promise<void> {
  const { describeProbe, probe } = await import('../../plan/probe/probe.js');
  const folder = resolveFolder(resolve(resolveFolder(folderOf(command)), dir ?? '.'));
  const { stop } = catchInterrupts();
  try {
    const result = await probe(folder, options, stop);
    if (result.verdict !== 'ATOMIC') process.exitCode = Exit.conflict;
    report(options, result, describeProbe);
  } catch (error) {
    if (!stop.aborted) throw error;
    process.exitCode = stop.reason;
  }
}
