import { usageError } from '../common/errors.js';
import { someOf } from '../common/text.js';
import type { ReplyOf } from '../control/protocol.js';
import { ask } from './control.js';
import { type Tree, treePaths } from './tree.js';

export interface ReleaseOptions {
  all?: boolean | undefined;
  session?: string | undefined;
}

export function claimPaths(tree: Tree, paths: readonly string[], note?: string): ReplyOf<'claim'> {
  return ask(tree.root, 'claim', { paths: treePaths(tree, paths), note });
}

export function releasePaths(tree: Tree, paths: readonly string[], options: ReleaseOptions): ReplyOf<'release'> {
  if (paths.length > 0 === Boolean(options.all)) throw usageError('name the paths to release, or else pass --all');
  return ask(tree.root, 'release', {
    paths: options.all ? undefined : treePaths(tree, paths),
    session: options.session,
  });
}

export function overwritePaths(tree: Tree, paths: readonly string[], session?: string): ReplyOf<'overwrite'> {
  return ask(tree.root, 'overwrite', { paths: treePaths(tree, paths), session });
}

export function describeOverwrite({ sessions, paths }: ReplyOf<'overwrite'>): string[] {
  return [
    `The next save of ${someOf(paths, 20)} by ${someOf(sessions)} stands as written. Whoever loses lines is told.`,
  ];
}

export function describeClaim({ claimed }: ReplyOf<'claim'>): string[] {
  return [`Claimed ${someOf(claimed, 20)}.`];
}

export function describeRelease({ session, released }: ReplyOf<'release'>): string[] {
  return [released.length > 0 ? `${session} released ${someOf(released, 20)}.` : `${session} had nothing to release.`];
}
