import { Errno } from '../linux/libc.js';
import type { SaveContext } from './context.js';
import { LOOP } from './time-limits.js';
import type { OpenFile } from './tree-file.js';

const GARBLES = {
  errno: Errno.EBUSY,
  reason: 'this append goes on from a save that has just been refused, and would garble the file',
  next: 'read the file again and redo your change on what it holds',
};

/** A script may write a file as `echo a > f; echo b >> f`. If its first piece is refused, so are those that follow at once. */
export function refuseLaterPiece(context: SaveContext, { actor, file }: OpenFile, path: string, data: Buffer): void {
  const { files, recorder, store, clock } = context;
  const { refusals } = files.viewOf(files.find(path), actor.session);
  if (!refusals || refusals.isReadSince || !recorder.enforces) return;
  const time = clock.now();
  const wasFirstPiece = (refusals.bytes.at(-1)?.size ?? file.size) < file.size / 2;
  if (!wasFirstPiece || time - refusals.time >= LOOP) return;
  files.learn({ is: 'refused', path, session: actor.session.name, time, clashed: refusals.clashed });
  recorder.refuse(actor, 'append', path, GARBLES, { submitted: store.keepBytes(data, file.mode) });
}
