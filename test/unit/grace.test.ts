import { afterEach, describe, expect, test, vi } from 'vitest';
import { systemClock } from '../../src/common/clock.js';
import { Grace } from '../../src/common/grace.js';

describe('a grace period', () => {
  afterEach(() => void vi.useRealTimers());

  test('lapses no sooner than its length, unless cancelled, and leaves no timer running', () => {
    vi.useFakeTimers();
    const lapsed = [];
    const grace = new Grace(systemClock, 0.01, (item) => lapsed.push(item));
    grace.begin('first');
    vi.advanceTimersByTime(9);
    for (const item of ['late', 'cancelled', 'renewed']) grace.begin(item);
    vi.advanceTimersByTime(9);
    expect(lapsed).toEqual([]);
    grace.cancel('cancelled');
    grace.begin('renewed');
    vi.advanceTimersByTime(2);
    expect(lapsed).toEqual(['first', 'late']);
    vi.advanceTimersByTime(10);
    expect([lapsed.at(-1), lapsed.length, vi.getTimerCount()]).toEqual(['renewed', 3, 0]);
  });
});
