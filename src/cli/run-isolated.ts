import { endLike } from '../client/command.js';
import { findTree } from '../client/tree.js';
import { Exit, messageOf, UserError } from '../common/errors.js';
import { type IsolateOptions, isolate } from '../isolation/isolate.js';
import { warn } from './output.js';

export async function runIsolated(
  folder: string | undefined,
  options: IsolateOptions,
  argv: [string, ...string[]],
): Promise<void> {
  try {
    endLike(await isolate(await findTree(folder), options, argv, warn));
  } catch (error) {
    throw new UserError(messageOf(error), Exit.runFailed);
  }
}
