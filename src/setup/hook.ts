import { readFileSync } from 'node:fs';
import { Unanswered } from '../client/answering.js';
import { tellHook } from '../client/control.js';
import { findMount, type Tree } from '../client/tree.js';
import { messageOf, usageError } from '../common/errors.js';

interface HookInput {
  hook_event_name: string;
  cwd?: string;
}

/** Answers the Claude Code event on stdin. Says nothing outside a mount, and never exits with 2, which would block the agent. */
export function runHook(folder: string | undefined): void {
  const input = readInput();
  const tree = mountAt(folder ?? input.cwd) ?? (folder ? undefined : mountAt(process.env.CLAUDE_PROJECT_DIR));
  if (tree?.mount === 'mounted') process.stdout.write(tellHook(tree.root, 'claude', { cwd: tree.cwd, ...input }));
  if (tree?.mount !== 'dead') return;
  const additionalContext = `The writefence daemon of ${tree.root} is gone. Ask the user to run \`writefence mount\`.`;
  const hookSpecificOutput = { hookEventName: input.hook_event_name, additionalContext };
  process.stdout.write(`${JSON.stringify({ hookSpecificOutput })}\n`);
}

function readInput(): HookInput {
  try {
    const input = JSON.parse(readFileSync(0, 'utf8'));
    if (typeof input?.hook_event_name !== 'string') throw new Error('it has no hook_event_name');
    return input;
  } catch (error) {
    throw usageError(`hook expects a Claude Code event as JSON on stdin: ${messageOf(error)}`);
  }
}

function mountAt(folder: string | undefined): Tree | undefined {
  try {
    return findMount(folder);
  } catch (error) {
    if (error instanceof Unanswered) throw error;
    // The agent may have removed the folder that it stood in.
    return undefined;
  }
}
