import { tmpdir } from 'node:os';
import { type Ending, runCommand, type Tell } from '../client/command.js';
import { ask } from '../client/control.js';
import { isIsolated, listOtherMounts } from '../client/mounts.js';
import { type Tree, treePath } from '../client/tree.js';
import { messageOf, UserError } from '../common/errors.js';
import { isWithin, pathBelow } from '../common/paths.js';
import { someOf } from '../common/text.js';
import { Namespace } from './namespace.js';
import { outsideFoldersOf } from './outside-folders.js';
import { findChanges, hasMovedRefs } from './thrown-away.js';

const CHANGES_SHOWN = 20;

export interface IsolateOptions {
  session?: string | undefined;
  /** More sessions whose work is to show. */
  with?: string[] | undefined;
}

/** Runs a command on HEAD, one session's unfinished work and the ignored files, and throws away what it writes. */
export async function isolate(
  tree: Tree,
  { session, with: along = [] }: IsolateOptions,
  argv: [string, ...string[]],
  tell: Tell,
): Promise<Ending> {
  const { root } = tree;
  // A project's test script may isolate by itself.
  if (isIsolated(root)) {
    if (session === undefined && along.length === 0) return runCommand(tree, argv, tell);
    throw new UserError('this shell is isolated already, so it cannot show other sessions. Run that outside it');
  }
  if (isWithin(tmpdir(), root)) throw new UserError(`TMPDIR is in the tree. Set it to a folder outside ${root}`);

  const namespace = new Namespace(root, tree.cwd, outsideFoldersOf(tree));
  try {
    // What a sandbox has covered must not come to light.
    const masked = listOtherMounts().flatMap(({ point }) =>
      point !== root && isWithin(point, root) ? [pathBelow(root, point)] : [],
    );
    const { folder, leftOut, leftOutCount } = ask(root, 'isolate', {
      session,
      along,
      cwd: treePath(tree, '.'),
      masked,
    });
    await namespace.mount(folder);
    const more = leftOutCount > leftOut.length ? ` and ${leftOutCount - leftOut.length} more` : '';
    if (leftOutCount > 0) tell(`without others' changes to ${leftOut.join(', ')}${more}`);
    const ending = await runCommand(tree, [...namespace.entrance, ...argv], tell);
    nameChanges(root, namespace, tell);
    return ending;
  } finally {
    await namespace.close();
  }
}

/** Failing at this must not cost the command its exit status. */
function nameChanges(root: string, { layers }: Namespace, tell: Tell): void {
  try {
    const changes = findChanges(root, layers).sort();
    if (changes.length > 0) tell(`threw away the command's changes to ${someOf(changes, CHANGES_SHOWN)}`);
    if (hasMovedRefs(layers)) tell('threw away what the command has done with git');
  } catch (error) {
    tell(`threw away what the command has written, and cannot list it: ${messageOf(error)}`);
  }
}
