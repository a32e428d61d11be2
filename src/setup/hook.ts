import { readFileSync } from 'node:fs';
import { Unanswered } from '../client/answering.js';
import { ask } from '../client/control.js';
import { findMount, type Tree } from '../client/tree.js';
import { messageOf, usageError } from '../common/errors.js';

/** The Claude Code events whose hooks can add to the model's context. A tool call ends in one of the last two. */
export const HOOK_EVENTS = ['SessionStart', 'SubagentStart', 'UserPromptSubmit', 'PostToolUse', 'PostToolUseFailure'];

/** With these, the text stays below the 10,000 characters that Claude Code passes on. */
const NOTICES_SHOWN = 8;
const LINE_LENGTH = 600;

interface HookInput {
  hook_event_name: string;
  cwd?: string;
}

/** Answers the event on stdin. Says nothing outside a mount, and never exits with 2, which would block the agent. */
export async function runHook(folder: string | undefined): Promise<void> {
  const { hook_event_name: hookEventName, cwd } = readInput();
  if (!HOOK_EVENTS.includes(hookEventName)) return;
  const tree = mountAt(folder ?? cwd) ?? (folder ? undefined : mountAt(process.env.CLAUDE_PROJECT_DIR));
  const additionalContext = tree && (await contextFor(hookEventName, tree));
  if (!additionalContext) return;
  process.stdout.write(`${JSON.stringify({ hookSpecificOutput: { hookEventName, additionalContext } })}\n`);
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

async function contextFor(event: string, { root, mount }: Tree): Promise<string | undefined> {
  if (mount === 'dead') return `The writefence daemon of ${root} is gone. Ask the user to run \`writefence mount\`.`;
  if (event.endsWith('Start')) return (await import('./briefing.js')).briefing(ask(root, 'status', {}));

  const unseen = ask(root, 'why', { unseen: true });
  if (unseen.length === 0) return undefined;
  // A guest may see everyone's notices, but a model would take them for its own.
  const { self } = ask(root, 'status', {});
  const own = unseen.filter((notice) => self.kind === 'named' || notice.session === self.name);
  if (own.length === 0) return undefined;
  const { formatNotice } = await import('../common/notice-text.js');
  const shorten = (line: string): string => (line.length > LINE_LENGTH ? `${line.slice(0, LINE_LENGTH)}…` : line);
  return [
    'writefence, which guards this shared checkout, reports:',
    ...own.slice(-NOTICES_SHOWN).flatMap((notice) => formatNotice(notice).split('\n').map(shorten)),
    ...(own.length > NOTICES_SHOWN ? [`\`writefence why\` lists ${own.length - NOTICES_SHOWN} more.`] : []),
  ].join('\n');
}
