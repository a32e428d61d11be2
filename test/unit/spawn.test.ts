import { openSync } from 'node:fs';
import { expect, test } from 'vitest';
import { runProgram } from '../../src/linux/spawn.js';

const extraFd = openSync('/usr', 'r');
const run = (argv, more = {}) =>
  runProgram({
    argv,
    env: { PATH: process.env.PATH, WORD: 'é x' },
    input: undefined,
    extraFd,
    timeoutMs: 9000,
    ...more,
  });

test('a program gets its arguments, variables, input and descriptor, and its streams come back apart', async () => {
  const script = 'echo "$0 $WORD $(cat)"; readlink /proc/self/fd/3; echo oh >&2; exit 3';
  const { ok, output, errors } = await run(['sh', '-c', script, "a'b"], { input: Buffer.from('in') });
  expect([ok, String(output), errors]).toEqual([false, "a'b é x in\n/usr\n", 'oh']);
});

test('large input and output arrive whole', async () => {
  const input = Buffer.alloc(3_000_000, 'abcdefg');
  const { ok, output } = await run(['cat'], { input });
  expect([ok, output.equals(input)]).toEqual([true, true]);
});

test('a pipeline ends, although Node ignores SIGPIPE', async () => {
  expect(await run(['sh', '-c', 'yes | head -1'])).toMatchObject({ ok: true, errors: '' });
});

test('a missing program is named', async () => {
  expect(await run(['no-such-program'])).toMatchObject({ ok: false, errors: 'cannot run no-such-program: ENOENT' });
});

test('one that takes too long is ended, with what it has started', async () => {
  expect(await run(['sh', '-c', 'sleep 600 | cat'], { timeoutMs: 20 })).toMatchObject({ ok: false });
});
