import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { UserError } from '../../src/common/errors.js';
import { decodeName, encodeName } from '../../src/common/names.js';
import { parseRequest } from '../../src/daemon/request-shapes.js';
import { Dispatcher } from '../../src/fuse/dispatcher.js';
import { Features } from '../../src/fuse/handshake.js';
import { OPERATIONS } from '../../src/fuse/operations.js';
import { Errno, SystemError } from '../../src/linux/libc.js';
import { parseConfig } from '../../src/policy/config.js';
import { PatternSet } from '../../src/policy/patterns.js';

const seeded = { seed: 11, numRuns: 2000 };
const NO_REPLY = [2, 36, 42];

function acceptsOrExplains(parse) {
  try {
    parse();
  } catch (error) {
    expect(error).toBeInstanceOf(UserError);
  }
}

function dispatcherWith(handler) {
  const [replies, failures] = [[], []];
  const filesystem = Object.fromEntries([
    ...Object.keys(OPERATIONS).map((name) => [name, handler]),
    ['forget', () => {}],
  ]);
  const dispatcher = new Dispatcher(filesystem as any, new Features(false), {
    send(length) {
      const { bytes } = dispatcher.reply;
      replies.push({ length, declared: bytes.readUInt32LE(0), error: bytes.readInt32LE(4) });
    },
    wantsToStop: () => true,
    logFailure: (what) => failures.push(what),
  });
  const send = (opcode, body) => {
    const { request } = dispatcher;
    request.bytes.fill(0, 0, 40).set(body, 40);
    request.bytes.writeUInt32LE(opcode, 4);
    request.length = 40 + body.length;
    dispatcher.dispatch();
    return replies.splice(0);
  };
  return { send, failures };
}

describe('the wire', () => {
  test('a cleanup that fails is logged, and the others run', () => {
    const ran = [];
    const { send, failures } = dispatcherWith((call) => {
      for (const n of [1, 2, 3]) call.finally(() => (n < 3 ? JSON.parse('') : ran.push(n)));
    });
    expect(send(OPERATIONS.flush.opcode, Buffer.alloc(24))).toMatchObject([{ error: 0 }]);
    expect([ran, failures]).toEqual([[3], Array(2).fill('cleaning up after flush')]);
  });

  test('any request gets exactly one well-formed reply, or none where none is due', () => {
    const { send, failures } = dispatcherWith(() => {
      throw new SystemError(Errno.ENOENT);
    });
    const property = fc.property(fc.nat(55), fc.uint8Array({ maxLength: 120, size: 'max' }), (opcode, body) => {
      const replies = send(opcode, body);
      expect(replies).toHaveLength(NO_REPLY.includes(opcode) ? 0 : 1);
      for (const { length, declared } of replies) expect(declared).toBe(length);
    });
    fc.assert(property, seeded);
    expect(failures).toEqual([]);
  });

  test('a handler that throws is answered EIO and logged', () => {
    const { send, failures } = dispatcherWith(() => {
      throw new TypeError('a bug');
    });
    expect(send(1, Buffer.from('name\0'))).toMatchObject([{ error: -Errno.EIO }]);
    expect(failures).toEqual(['lookup']);
  });

  test('any name survives being a string', () => {
    const bytes = fc.array(
      fc.oneof(
        fc.integer({ min: 1, max: 255 }).map((n) => [n]),
        fc.constantFrom([...Buffer.from('é😀\ufffd')]),
      ),
    );
    const property = fc.property(bytes, (pieces) => {
      const name = Buffer.from(pieces.flat());
      expect(encodeName(JSON.parse(JSON.stringify(decodeName(name))))).toEqual(name);
    });
    fc.assert(property, seeded);
  });
});

const pattern = fc.string({ unit: fc.constantFrom(...'ab/*?{},!.[]()\\+^$|\n\0é'), maxLength: 14 });
const value = fc.oneof(fc.jsonValue({ maxDepth: 2 }), pattern, fc.array(pattern, { maxLength: 3 }));
const objectWith = (keys, values = value) => fc.dictionary(fc.constantFrom(...keys), values, { maxKeys: 4 });

test('a control request is accepted, or refused with a reason', () => {
  const fields = objectWith([
    'name',
    'write',
    'pid',
    'path',
    'paths',
    'action',
    'session',
    'patterns',
    'text',
    '__proto__',
  ]);
  const op = fc.constantFrom('start', 'attach', 'who', 'check', 'grant', 'label', 'constructor', 7);
  const request = fc.tuple(op, fields).map(([name, rest]) => JSON.stringify({ ...rest, op: name }));
  fc.assert(
    fc.property(fc.oneof(request, fc.json(), fc.string()), (text) => acceptsOrExplains(() => parseRequest(text))),
    seeded,
  );
  expect(() => parseRequest('{"op": "who", "path": "a/../../b"}')).toThrow('valid "path"');
});

test('a config is accepted, or refused with a reason', () => {
  const nested = fc.oneof(
    value,
    objectWith(['waitSeconds', 'keepDays']),
    objectWith(['r'], objectWith(['write', 'readOnly'])),
  );
  const config = objectWith(['mode', 'free', 'shared', 'roles', 'guests', 'limits'], nested).map((object) =>
    JSON.stringify(object),
  );
  fc.assert(
    fc.property(fc.oneof(config, fc.json(), fc.string()), (text) => acceptsOrExplains(() => parseConfig(text))),
    seeded,
  );
  expect(() => parseConfig(' '.repeat(300_000))).toThrow('larger than');
  expect(() => parseConfig('['.repeat(200_000))).toThrow(UserError);
});

test('patterns that are too many with their braces spelled out are refused, in a set and across a config', () => {
  const many = (count, tail) => Array.from({ length: count }, (_, n) => `${'{a,b}'.repeat(10)}/${tail}${n}`);
  expect(new PatternSet(many(4, '*')).matches('abababaaaa/x3')).toBe(true);
  expect(() => new PatternSet(many(14_000, '*'))).toThrow('5000 patterns with wildcards');
  expect(() => new PatternSet(many(14_000, ''))).toThrow('100000 paths and patterns');
  const roles = Object.fromEntries(many(2000, '*').map((glob, n) => [`r${n}`, { write: [glob] }]));
  expect(() => parseConfig(JSON.stringify({ roles }))).toThrow('5000 patterns with wildcards');
});

test('a pattern compiles and matches its own text, or is refused with a reason', () => {
  const property = fc.property(pattern, (text) =>
    acceptsOrExplains(() => {
      const set = new PatternSet([`x/${text}`]);
      const path = `x/${text}`.split('/').filter((name) => name !== '' && name !== '.');
      expect(set.matches(path.join('/'))).toBe(true);
    }),
  );
  fc.assert(property, seeded);
  expect(() => new PatternSet(['{a,b}'.repeat(40)])).toThrow('alternatives');
});
