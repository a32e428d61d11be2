import type { Command } from 'commander';
import { attachProcess } from '../../client/attach.js';
import {
  claimPaths,
  describeClaim,
  describeOverwrite,
  describeRelease,
  overwritePaths,
  type ReleaseOptions,
  releasePaths,
} from '../../client/claims.js';
import { ask } from '../../client/control.js';
import { treePattern } from '../../client/tree.js';
import { usageError } from '../../common/errors.js';
import { someOf } from '../../common/text.js';
import type { SessionInfo, SessionSpec } from '../../control/protocol.js';
import { defineReport, treeOf } from '../define.js';
import { report, warn } from '../output.js';
import { addSessionOptions, sessionSpecOf } from '../session-options.js';

type Json = { json?: boolean };

export function register(program: Command): void {
  addSessionOptions(
    defineReport(
      program,
      'attach [pid]',
      'make a running process and its descendants a named session; by default, this shell',
      "writefence attach --name docs --write 'docs/**'",
    ),
  ).action(attach);

  defineReport(
    program,
    'claim <path...>',
    'own paths until you release them',
    "writefence claim src/db/schema.ts --note 'adding a column'",
  )
    .option('--note <text>', 'tell the others why')
    .action(claim);

  defineReport(program, 'release [path...]', 'give up claims and unfinished work', 'writefence release src/db')
    .option('--all', 'release everything')
    .option('--session <name>', 'as a guest, release for this session')
    .action(release);

  defineReport(
    program,
    'overwrite <path...>',
    "let your next save of a file stand as written, though it replaces others' lines",
    'writefence overwrite src/app.ts',
  )
    .option('--session <name>', 'as a guest, allow it for this session')
    .action(overwrite);

  defineReport(
    program,
    'grant <session> <pattern...>',
    "widen a live session's write set",
    "writefence grant api 'src/shared/**'",
  ).action(changeWriteSet('grant'));

  defineReport(
    program,
    'revoke <session> <pattern...>',
    "narrow a live session's write set",
    "writefence revoke api 'src/shared/**'",
  ).action(changeWriteSet('revoke'));

  defineReport(
    program,
    'label <text...>',
    'describe your session to the others',
    "writefence label 'moving login to OAuth'",
  ).action(label);
}

async function attach(pid: string | undefined, options: Json & SessionSpec, command: Command): Promise<void> {
  if (pid !== undefined && !/^[1-9]\d*$/.test(pid)) throw usageError(`${pid} is not a process id`);
  const tree = await treeOf(command);
  const target = pid === undefined ? process.ppid : Number(pid);
  const attached = await attachProcess(tree, target, sessionSpecOf(tree, options), warn);
  report(options, { ...attached, pid: target }, ({ name }) => [
    `Process ${target} and its descendants are now the session ${name}.`,
  ]);
}

async function claim(paths: string[], options: Json & { note?: string }, command: Command): Promise<void> {
  report(options, claimPaths(await treeOf(command), paths, options.note), describeClaim);
}

async function release(paths: string[], options: Json & ReleaseOptions, command: Command): Promise<void> {
  report(options, releasePaths(await treeOf(command), paths, options), describeRelease);
}

async function overwrite(paths: string[], options: Json & { session?: string }, command: Command): Promise<void> {
  report(options, overwritePaths(await treeOf(command), paths, options.session), describeOverwrite);
}

function changeWriteSet(op: 'grant' | 'revoke') {
  return async (session: string, typed: string[], options: Json, command: Command): Promise<void> => {
    const tree = await treeOf(command);
    const patterns = typed.map((pattern) => treePattern(tree, pattern));
    report(options, ask(tree.root, op, { session, patterns }), describeWriteSet);
  };
}

function describeWriteSet({ name, write }: SessionInfo): string[] {
  return [`${name} may now write ${write === null ? 'whatever is not owned' : someOf(write, 20) || 'nothing'}.`];
}

async function label(words: string[], options: Json, command: Command): Promise<void> {
  const session = ask((await treeOf(command)).root, 'label', { text: words.join(' ') });
  report(options, session, ({ name, label }) => [label ? `${name}: ${label}` : `${name} has no label.`]);
}
