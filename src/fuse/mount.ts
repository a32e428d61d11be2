import { UserError } from '../common/errors.js';
import { receiveDescriptor, socketPair } from '../linux/descriptor-passing.js';
import { close } from '../linux/files.js';
import { fusermount } from './fusermount.js';

/** Mounts over the folder and returns the connection. Callers block until it is served. */
export function mountFuse(folder: string, allowOther: boolean): number {
  // Without `allow_other` every caller is the daemon's own user, and the backing filesystem's checks are the right ones.
  const access = allowOther ? ['allow_other', 'default_permissions'] : [];
  const [ours, theirs] = socketPair();
  try {
    // The name tells who serves the mount to those who must not touch it.
    const names = [`fsname=writefence:${process.pid}`, 'subtype=writefence'];
    fusermount(['-o', [...names, ...access].join(), '--', folder], theirs);
    const device = receiveDescriptor(ours);
    if (device === undefined) throw new UserError('fusermount3 gave no connection to /dev/fuse');
    return device;
  } finally {
    close(ours);
    close(theirs);
  }
}
