import { closeSync, existsSync, openSync, readSync, statSync } from 'node:fs';
import { codeOf, messageOf, type UserError, usageError } from '../../common/errors.js';
import { nativeName } from '../../common/names.js';
import { describeSize, LIMITS } from '../limits.js';
import type { PlanFile } from '../task.js';

export const STDIN = 0;
/** What text that was pasted from a terminal brings along. */
const COLOUR_CODE = /\p{Cc}(?<![\n\t])\[[\d;]{0,20}m/gu;
const CHUNK_BYTES = 256 * 1024;

export function unreadable(shown: string, error: unknown): UserError {
  if (codeOf(error) === 'ENOENT') return usageError(`${shown} does not exist`);
  if (codeOf(error) === 'EISDIR') return usageError(`${shown} is a folder`);
  if (codeOf(error) === 'ERR_ENCODING_INVALID_ENCODED_DATA') {
    return usageError(`${shown} is not UTF-8 text. Save it as UTF-8`);
  }
  return usageError(`cannot read ${shown}: ${messageOf(error)}`);
}

/** The text of a file or pipe, piece by piece, without its byte order mark. */
export function* textChunks(source: string | typeof STDIN, shown: string, maxBytes = Infinity): Generator<string> {
  const decoder = new TextDecoder('utf-8', { fatal: true });
  const buffer = Buffer.allocUnsafe(CHUNK_BYTES);
  let fd: number | undefined;
  try {
    fd = source === STDIN ? STDIN : openSync(nativeName(source), 'r');
    for (let total = 0, length = -1; length !== 0; ) {
      length = readSync(fd, buffer);
      total += length;
      if (total > maxBytes) throw usageError(`${shown} is larger than the limit of ${describeSize(maxBytes)}`);
      yield decoder.decode(buffer.subarray(0, length), { stream: length > 0 });
    }
  } catch (error) {
    throw codeOf(error) ? unreadable(shown, error) : error;
  } finally {
    if (fd) closeSync(fd);
  }
}

/** For a file that was found in a folder. Unlike one that the user named, a pipe there may never get a writer. */
export function readFoundFile(path: string, shown: string): PlanFile {
  const file = nativeName(path);
  if (existsSync(file) && statSync(file).isFIFO()) throw usageError(`${shown} is a pipe`);
  return readPlanFile(path, shown);
}

export function readPlanFile(path: string, shown: string): PlanFile {
  const text = [...textChunks(path, shown, LIMITS.planFileBytes)].join('');
  if (text.includes('\0')) throw usageError(`${shown} holds NUL bytes. Save it as UTF-8 text`);
  return { path, shown, text: text.replace(/\r\n?/g, '\n').replace(COLOUR_CODE, '') };
}
