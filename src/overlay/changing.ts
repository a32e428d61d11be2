import { childPath } from '../common/paths.js';
import { type Attempt, Memo } from '../common/wait.js';
import type { Operation } from '../ledger/record.js';
import { isFile } from '../linux/stat.js';
import { isInGitFolder } from '../policy/names.js';
import type { Actor } from '../sessions/actor.js';
import type { Overlay } from './context.js';
import type { Effect, Mutation } from './mutation.js';
import type { Folder, Node } from './node.js';
import { inSlices, walk } from './walk.js';

const LINK_SEARCH = new Memo<{ value: unknown }>();
/** The link count that each node had when the tree was searched for its names. */
const searched = new WeakMap<Node, number>();

/**
 * Takes a change to the node itself through the gate. A file changes under all its names, so each is judged.
 * Returns `undefined` for a node that has no name: what is done to that changes no path.
 */
export function admitChange(
  overlay: Overlay,
  actor: Actor,
  op: Operation,
  node: Node,
  attempt: Attempt,
): Mutation | undefined {
  const { path, mode } = node;
  if (path === undefined) return undefined;
  if (node.links > 1 && isFile(mode)) findOtherLinks(overlay, node, op, attempt);
  const effects: Effect[] = [{ path, kind: 'change', mode }];
  for (const { folder, name } of node.otherLinks ?? []) {
    effects.push({ path: childPath(folder.path ?? '', name), kind: 'change', mode });
  }
  const mutation = { op, path, effects };
  overlay.gate.admit(actor, mutation, attempt);
  return mutation;
}

/** Package managers and git link files by the thousand. Their folders are not searched, and only a write in one costs a search. */
function findOtherLinks({ nodes, gate }: Overlay, node: Node, op: Operation, attempt: Attempt): void {
  const matters = (candidate: string, folder: boolean): boolean =>
    !isInGitFolder(candidate) &&
    (!gate.looksFree(candidate, folder) || (op !== 'utimes' && gate.unguardedKindOf(candidate) === 'output'));
  if (node.allLinks.length >= node.links || searched.get(node) === node.links) return;
  if (op !== 'write' && op !== 'append' && !matters(node.path ?? '', false)) return;
  const enters = (folder: Folder): boolean => matters(folder.path ?? '', true);
  attempt.once(LINK_SEARCH, () =>
    inSlices(walk(nodes, nodes.root, enters), ({ folder, name, ino }) => {
      if (Number(ino) === node.inode && folder.path !== undefined) nodes.look(folder, name);
    }),
  );
  searched.set(node, node.links);
}
