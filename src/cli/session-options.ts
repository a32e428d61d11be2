import type { Command } from 'commander';
import { type Tree, treePattern } from '../client/tree.js';
import type { SessionSpec } from '../control/protocol.js';

/** The options that describe a named session, for `run` and `attach`. They parse to a `SessionSpec`. */
export function addSessionOptions(command: Command): Command {
  return command
    .option('--name <name>', "the session's name; that of an ended session resumes it")
    .option('--write <pattern...>', 'the paths it may change')
    .option('--read-only', 'it may change nothing but free paths')
    .option('--role <role>', 'take the write set from a role in .writefence.json')
    .option('--may-claim <pattern...>', 'the paths it may add to its write set with `claim`');
}

export function sessionSpecOf(tree: Tree, options: SessionSpec): SessionSpec {
  const fromRoot = (patterns?: string[]): string[] | undefined =>
    patterns?.map((pattern) => treePattern(tree, pattern));
  const { name, readOnly, role } = options;
  return { name, readOnly, role, write: fromRoot(options.write), mayClaim: fromRoot(options.mayClaim) };
}
