import { expect, test, vi } from 'vitest';
import { Lane } from '../../src/git/lane.js';

async function waiterBehind(waitsForPerson) {
  vi.useFakeTimers();
  const after = (seconds, callback) => {
    const timer = setTimeout(callback, seconds * 1000);
    return { cancel: () => clearTimeout(timer) };
  };
  const lane = new Lane({ now: () => Date.now() / 1000, skew: () => 0, after });
  const holder = lane.join('A', async () => waitsForPerson);
  await lane.awaitTurn(holder, 30);
  let state = 'waits';
  lane
    .awaitTurn(
      lane.join('B', async () => false),
      30,
    )
    .then((other) => {
      state = other ? `fails behind ${other}` : 'runs';
    });
  return {
    leave: () => lane.leave(holder),
    after: (seconds) => vi.advanceTimersByTimeAsync(seconds * 1000).then(() => state),
  };
}

test('a command that waits for a person is overtaken after the limit', async () => {
  const { after } = await waiterBehind(true);
  expect([await after(29), await after(2)]).toEqual(['waits', 'runs']);
});

test('a slow one is waited for', async () => {
  const { after, leave } = await waiterBehind(false);
  expect(await after(400)).toBe('waits');
  leave();
  expect(await after(0)).toBe('runs');
});

test('after ten minutes the waiter fails, naming the holder', async () => {
  const { after } = await waiterBehind(false);
  expect([await after(599), await after(2)]).toEqual(['waits', 'fails behind A']);
});
