import { childPath, isWithin, pathBelow } from '../common/paths.js';
import type { Actor } from '../sessions/actor.js';
import { shapeOf } from './files.js';
import { tellOfDeletion } from './losses.js';
import type { Rename } from './renamed-save.js';
import { zoneOfRename } from './renaming.js';
import type { InFlight } from './save.js';
import { folderIn } from './tree-file.js';
import { hasContents } from './unguarded.js';

/** `members` are the files and links below the folder, or `undefined` in caches and among dependencies. */
export function renameFolder(context: InFlight, rename: Rename, members: readonly string[] | undefined): void {
  const { actor, from, to, apply } = rename;
  if (members) context.recorder.requireRoomToList(actor, from.path, members);
  const isGuarded = from.versioned || to.versioned;
  const work = (members ?? []).filter((name) => isGuarded || context.work.has(childPath(from.path, name)));
  if (to.versioned && hasContents(from.unguarded))
    for (const name of work) context.unguarded.handOver(actor, childPath(from.path, name));
  moveFolder(context, actor, from.path, to.path, work, apply);
  for (const name of isGuarded ? [] : (members ?? []))
    if (!context.work.has(childPath(to.path, name)))
      for (const { path } of [from, to]) context.files.forget(childPath(path, name));
  const fields = {
    to: to.path,
    members: members && [...members],
    before: folderIn(to),
    zone: zoneOfRename(context, rename),
  };
  context.recorder.record(actor, 'rename', from.path, fields);
  if (!from.versioned || to.versioned) return;
  for (const name of work) {
    const [path, now] = [childPath(from.path, name), childPath(to.path, name)];
    tellOfDeletion(context, actor.session, path, `moved the file with your uncommitted change to ${now}`, now);
  }
}

/** Takes all that is known and under way along with a folder that `apply` renames. */
export function moveFolder(
  context: InFlight,
  actor: Actor,
  from: string,
  to: string,
  members: readonly string[],
  apply: () => void,
): void {
  const { files, tree, saves, removals, deferred, queue, clock } = context;
  // Whoever remembers a name must find the file that comes to it changed, and by the mover.
  const removed = [...removals.byPath.keys()]
    .filter((path) => isWithin(path, from))
    .map((path) => pathBelow(from, path));
  const remembered = members.filter((name) => files.find(childPath(to, name)).current.tick > 0);
  for (const name of remembered) files.at(childPath(from, name), shapeOf(tree.stat(childPath(from, name))));
  apply();
  const { session } = actor;
  const [time, isWork] = [clock.now(), session.leavesWork];
  if (isWork && members.length > 0) session.lastWriteAt = time;
  files.learnOfMany([...members, ...removed], (some) => ({
    is: 'moved',
    from,
    to,
    members: some,
    session: session.name,
    time,
    isWork,
  }));
  for (const save of saves.moveFolder(from, to)) save.moved();
  removals.byPath.moveFolder(from, to);
  deferred.moveFolder(from, to);
  queue.moveFolder(from, to);
  if (removals.byPath.size > 0) for (const name of members) removals.supersede(childPath(to, name), actor);
}
