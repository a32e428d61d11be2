import { messageOf, usageError } from '../common/errors.js';
import type { OperationName, RequestOf } from '../control/protocol.js';

// Checked by hand, since loading zod on the serving thread would slow every mount.

const isText = (value: unknown): value is string =>
  typeof value === 'string' && value.length <= 8192 && !value.includes('\0');
const isPath = (value: unknown): boolean =>
  isText(value) && (value === '' || value.split('/').every((name) => name !== '' && name !== '.' && name !== '..'));
const listOf = (isItem: (value: unknown) => boolean) => (value: unknown) => Array.isArray(value) && value.every(isItem);

const KINDS = {
  text: isText,
  texts: listOf(isText),
  path: isPath,
  paths: listOf(isPath),
  flag: (value: unknown) => typeof value === 'boolean',
  pid: (value: unknown) => Number.isInteger(value) && (value as number) > 0 && (value as number) < 2 ** 31,
  action: (value: unknown) => value === 'write' || value === 'commit',
};

type Kind = keyof typeof KINDS;
type Shape<Name extends OperationName> = { [Field in keyof Required<RequestOf<Name>>]: Kind | `${Kind}?` };

const SESSION = {
  name: 'text?',
  write: 'texts?',
  readOnly: 'flag?',
  role: 'text?',
  mayClaim: 'texts?',
  restores: 'flag?',
  undoes: 'text?',
} as const;

const SHAPES: { [Name in OperationName]: Shape<Name> } = {
  status: {},
  start: SESSION,
  launched: { pid: 'pid' },
  finish: { rolledBack: 'flag?' },
  attach: { ...SESSION, pid: 'pid' },
  why: { path: 'path?', unseen: 'flag?' },
  who: { path: 'path' },
  check: { paths: 'paths', action: 'action', undoes: 'text?' },
  unfinished: {},
  claim: { paths: 'paths', note: 'text?' },
  release: { paths: 'paths?', session: 'text?' },
  overwrite: { paths: 'paths', session: 'text?' },
  grant: { session: 'text', patterns: 'texts' },
  answer: { id: 'text', grants: 'flag' },
  revoke: { session: 'text', patterns: 'texts' },
  label: { text: 'text' },
  isolate: { session: 'text?', along: 'texts', cwd: 'path', masked: 'paths' },
  committable: { files: 'paths', folders: 'paths' },
  flush: { toUndo: 'flag?' },
  gc: { purge: 'paths?' },
  unmount: { force: 'flag?' },
};

/** Throws a usage error that names what is wrong. */
export function parseRequest(text: string): { op: OperationName } {
  let request: Record<string, unknown> | null;
  try {
    request = JSON.parse(text);
  } catch (error) {
    throw usageError(`the request is not JSON: ${messageOf(error)}`);
  }
  const op = request?.op;
  if (!request || typeof op !== 'string' || !Object.hasOwn(SHAPES, op))
    throw usageError('the request names no known operation');
  for (const [field, kind] of Object.entries<string>(SHAPES[op as OperationName])) {
    const omitted = request[field] === undefined && kind.endsWith('?');
    if (!omitted && !KINDS[kind.replace('?', '') as Kind](request[field]))
      throw usageError(`${op} needs a valid "${field}"`);
  }
  return request as { op: OperationName };
}
