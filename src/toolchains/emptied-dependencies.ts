import { parentPath } from '../common/paths.js';
import type { Recorder } from '../ledger/recorder.js';
import type { BackingTree } from '../overlay/backing-tree.js';
import type { Mutation } from '../overlay/mutation.js';
import { dependencyFolderOf } from '../policy/names.js';
import type { Actor } from '../sessions/actor.js';
import type { Registry } from '../sessions/registry.js';

interface Context {
  readonly tree: Pick<BackingTree, 'isEmpty'>;
  readonly sessions: Pick<Registry, 'live'>;
  readonly recorder: Pick<Recorder, 'tell'>;
}

/** Another session's build now fails for want of a package, and nothing else would say why. */
export function tellIfEmptied(
  { tree, sessions, recorder }: Context,
  actor: Actor,
  { op, path, effects }: Mutation,
): void {
  const [{ kind, unguarded } = {}] = effects;
  if (kind !== 'remove' || unguarded !== 'dependency') return;
  const folder = dependencyFolderOf(path);
  const isLastOut = folder === parentPath(path);
  if (folder === undefined || !(isLastOut || (folder === path && op === 'rename'))) return;
  const { session, program } = actor;
  const others = [...sessions.live.values()].filter((other) => other !== session);
  if (others.length === 0 || (isLastOut && !tree.isEmpty(folder))) return;
  const reason = `${session.name} has emptied this folder, with ${program}`;
  const next = 'if a package is missing, wait for the install to end, or install again';
  for (const { name } of others)
    recorder.tell(name, { kind: 'notice', path: folder, other: session.name, reason, next });
}
