import type { Command } from 'commander';
import { type BranchRequest, branchSession } from '../../branching/branch.js';
import { describeBranch } from '../../branching/result.js';
import { Exit } from '../../common/errors.js';
import { defineReport, treeOf } from '../define.js';
import { report } from '../output.js';

export function register(program: Command): void {
  defineReport(
    program,
    'branch [session] [name]',
    "make or update a branch that holds one session's commits alone",
    'writefence branch api feat/login && git push -u origin feat/login',
  )
    .option('--onto <rev>', 'the base; by default the upstream')
    .option('--rebuild', 'start again from the base, so that a push needs force')
    .action(branch);
}

async function branch(
  session: string | undefined,
  name: string | undefined,
  options: BranchRequest & { json?: boolean },
  command: Command,
): Promise<void> {
  const result = branchSession(await treeOf(command), { ...options, session, name });
  if (!result.ok) process.exitCode = Exit.conflict;
  report(options, result, describeBranch);
}
