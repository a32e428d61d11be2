import { closeSync, openSync, readSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { codeOf, UserError, usageError } from '../common/errors.js';
import {
  CONTROL_FOLDER,
  type ControlReply,
  HOOK_FILE,
  MAX_REQUEST_BYTES,
  type OperationName,
  type ReplyOf,
  type RequestOf,
} from '../control/protocol.js';
import { requireAnswer } from './answering.js';
import { notMounted } from './mounts.js';
import { isDisconnected } from './tree.js';

/** Asks the daemon of the tree mounted at `root`, as the calling process's session. */
export function ask<Name extends OperationName>(root: string, op: Name, request: RequestOf<Name>): ReplyOf<Name> {
  const message = Buffer.from(JSON.stringify({ op, ...request }));
  if (message.length > MAX_REQUEST_BYTES) throw usageError(`the request is larger than ${MAX_REQUEST_BYTES} bytes`);
  requireAnswer(root);
  const reply: ControlReply = JSON.parse(exchange(root, message).toString());
  if ('error' in reply) throw new UserError(reply.error, reply.exitCode);
  return reply.result as ReplyOf<Name>;
}

/** Passes on an event of the agent's hooks, and gives what they are to print. */
export function tellHook(root: string, agent: string, event: object): Buffer {
  return exchange(root, Buffer.from(`${agent}\n${JSON.stringify(event)}`), HOOK_FILE).subarray(1);
}

function exchange(root: string, message: Buffer, file = 'control'): Buffer {
  let fd: number | undefined;
  try {
    fd = openSync(join(root, CONTROL_FOLDER, file), 'r+');
    writeFileSync(fd, message);
    const chunks: Buffer[] = [];
    // The reply is one line. Reading stops there, because after `unmount` nobody would answer another read.
    for (let offset = 0; chunks.at(-1)?.at(-1) !== 0x0a; ) {
      const chunk = Buffer.allocUnsafe(64 * 1024);
      const length = readSync(fd, chunk, 0, chunk.length, offset);
      if (length === 0) break;
      chunks.push(chunk.subarray(0, length));
      offset += length;
    }
    return Buffer.concat(chunks);
  } catch (error) {
    if (codeOf(error) === 'ENOENT') throw new UserError(notMounted(root));
    if (isDisconnected(error))
      throw new UserError(`the daemon of ${root} is gone. Run \`writefence mount\` to recover`);
    throw error;
  } finally {
    if (fd !== undefined) closeSync(fd);
  }
}
