import { childPath } from '../common/paths.js';
import type { Call } from '../fuse/operations.js';
import type { Entry, NodeId } from '../fuse/wire.js';
import { changeMode, changeOwner, getXattr } from '../linux/files.js';
import { processStatus } from '../linux/processes.js';
import { type Stat, statOf } from '../linux/stat.js';
import { AREAS_FOLDER, isAreasFolder, isInGitFolder } from '../policy/names.js';
import type { Overlay } from './context.js';
import { Folder, type Node } from './node.js';

/** Changes underneath are announced to the kernel, so nothing needs to expire. */
const WATCHED_SECONDS = 86_400;
const UNWATCHED_SECONDS = 0.05;
const OWNER_SEARCHES = 0o100;
const SET_GROUP_ID = 0o2000;
const SET_ID_BITS = 0o6000;

export const OWN_UID = process.geteuid?.() ?? 0;
const OWN_GID = process.getegid?.() ?? 0;
const OWN_UMASK = Number.parseInt(processStatus(process.pid)?.('Umask') ?? '0', 8);

/** Each party has an index and a stash of its own, and the daemon's git replaces them behind the kernel's back. */
export function isPartysOwn(folder: Folder, name: string): boolean {
  return (name.startsWith('index') || name.startsWith('stash')) && isInGitFolder(folder.path ?? '');
}

/** A copy of a git folder is to have one index, and none of the sessions'. */
export function isUnlisted({ nodes }: Overlay, folder: Folder, name: string): boolean {
  return name === AREAS_FOLDER && isAreasFolder(childPath(folder.path ?? '', name), (path) => !!nodes.lookUp(path));
}

/** Whether what the name leads to depends on who asks. */
export function differsByCaller({ views }: Overlay, folder: Folder, name: string): boolean {
  return isPartysOwn(folder, name) || (views.areActive && views.differAt(childPath(folder.path ?? '', name)));
}

/** The folder in which this caller finds the name. */
export function folderFor({ nodes, repositories }: Overlay, call: Call, name: string, id = call.node): Folder {
  const folder = nodes.folder(id);
  const own = isPartysOwn(folder, name) ? repositories.ownFolder(folder.path ?? '', name, call) : undefined;
  const found = own === undefined ? undefined : nodes.lookUp(own);
  return found instanceof Folder ? found : folder;
}

/** How long the kernel may trust what it learns about an entry of the folder. */
function validityIn(overlay: Overlay, folder: Folder | undefined, name: string): number {
  if (!folder || differsByCaller(overlay, folder, name)) return 0;
  // The kernel checks no permission on a cached name.
  if (OWN_UID !== 0 && !(folder.mode & OWNER_SEARCHES)) return 0;
  return folder.watch > 0 ? WATCHED_SECONDS : UNWATCHED_SECONDS;
}

/** While its size is not cached, each read of a file asks for that. */
const isWatched = ({ handles }: Node): boolean =>
  handles.length > 0 && handles.some(({ reads }) => reads === 'watched');

export function validityOf(overlay: Overlay, node: Node): number {
  if (isWatched(node)) return 0;
  if (node instanceof Folder && node.path === '') return node.watch > 0 ? WATCHED_SECONDS : UNWATCHED_SECONDS;
  return node instanceof Folder && node.watch === 0 ? UNWATCHED_SECONDS : validityIn(overlay, node.parent, node.name);
}

/** The reply that hands the kernel a reference to the node. */
export function entryFor(overlay: Overlay, folder: Folder, name: string, node: Node, stat: Stat): Entry {
  node.lookups++;
  const validFor = validityIn(overlay, folder, name);
  return { node: node.id, stat, nameValidFor: validFor, validFor: isWatched(node) ? 0 : validFor };
}

export function missingEntry(overlay: Overlay, folder: Folder, name: string): Entry {
  const { views } = overlay;
  const isInView = views.areActive && views.reachBelow(childPath(folder.path ?? '', name));
  const nameValidFor = isInView ? 0 : validityIn(overlay, folder, name);
  return { node: 0 as NodeId, stat: undefined, nameValidFor, validFor: 0 };
}

/** Where a folder has a default access list, that decides the modes of new entries, and no umask does. */
function hasDefaultAcl({ nodes }: Overlay, folder: Folder): boolean {
  try {
    return getXattr(nodes.fdOf(folder), 'system.posix_acl_default') !== undefined;
  } catch {
    // Its filesystem has no access lists.
    return false;
  }
}

/** The mode to make an entry with. */
export function newMode(overlay: Overlay, folder: Folder, { mode, umask }: { mode: number; umask: number }): number {
  return mode & umask && !hasDefaultAcl(overlay, folder) ? mode & ~umask : mode;
}

/**
 * Enters what has just been made under this name. It gets its `newMode`, which the daemon's own umask must not narrow.
 * A daemon that runs as root gives it to the caller.
 */
export function adoptNew(
  overlay: Overlay,
  call: Call,
  folder: Folder,
  name: string,
  made: Stat,
  mode: number,
): { node: Node; stat: Stat } {
  const { nodes } = overlay;
  const stale = folder.children.get(name);
  if (stale) nodes.detach(stale, folder, name, undefined, false);
  const node = nodes.attach(folder, name, made);
  const forAnother = OWN_UID === 0 && (call.uid !== OWN_UID || call.gid !== OWN_GID);
  const missing = mode & OWN_UMASK & ~made.mode;
  const masked = missing && !hasDefaultAcl(overlay, folder) ? missing : 0;
  if (!forAnother && !masked) return { node, stat: nodes.changed(node, made) };
  const stat = nodes.withFd(node, (fd) => {
    if (forAnother) changeOwner(fd, call.uid, folder.mode & SET_GROUP_ID ? -1 : call.gid);
    // Changing the owner drops the set-id bits.
    if (masked || made.mode & SET_ID_BITS) changeMode(fd, (made.mode | masked) & 0o7777);
    return statOf(fd);
  });
  return { node, stat: nodes.changed(node, stat) };
}

/** What a write by an unprivileged caller does. The backing filesystem would spare a daemon that runs as root. */
export function dropSetId({ nodes, notifier }: Overlay, node: Node, fd: number): void {
  const groupExecutes = node.mode & 0o010;
  const bits = node.mode & (groupExecutes ? SET_ID_BITS : SET_ID_BITS & ~SET_GROUP_ID);
  if (bits === 0) return;
  if (OWN_UID === 0) changeMode(fd, node.mode & 0o7777 & ~bits);
  nodes.changed(node, statOf(fd));
  notifier.attributesChanged(node.id);
}
