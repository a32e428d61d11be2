import type { Clock } from '../common/clock.js';
import { childPath } from '../common/paths.js';
import type { Features } from '../fuse/handshake.js';
import type { Notifier } from '../fuse/notifier.js';
import type { Recorder } from '../ledger/recorder.js';
import { Errno, SystemError } from '../linux/libc.js';
import type { Saves } from '../saves/saves.js';
import type { Actor } from '../sessions/actor.js';
import type { Callers } from '../sessions/callers.js';
import type { Gate } from './gate.js';
import type { HandleTable } from './handle.js';
import type { RepositoryGuard } from './mutation.js';
import type { Folder } from './node.js';
import type { NodeTable } from './node-table.js';
import type { StillFiles } from './still-files.js';
import type { Views } from './view.js';

/** What the request handlers share. */
export interface Overlay {
  readonly nodes: NodeTable;
  readonly handles: HandleTable;
  readonly notifier: Notifier;
  readonly features: Features;
  readonly callers: Callers;
  readonly gate: Gate;
  readonly saves: Saves;
  readonly recorder: Recorder;
  readonly repositories: RepositoryGuard;
  readonly installs: { opening(actor: Actor, path: string): void };
  readonly views: Views;
  readonly stills: StillFiles;
  readonly clock: Clock;
}

export function pathIn(folder: Folder, name: string): string {
  const { path } = folder;
  if (path === undefined) throw new SystemError(Errno.ENOENT);
  // The node's own string is hashed already, and is the very key of the maps that it will be looked up in.
  const known = folder.children.get(name);
  return known && !known.otherLinks ? (known.path as string) : childPath(path, name);
}
