import { afterEach, describe, expect, test, vi } from 'vitest';
import { systemClock } from '../../src/common/clock.js';
import { Grace } from '../../src/common/grace.js';
import { EndedReaders } from '../../src/saves/ended-readers.js';
import { FileStates } from '../../src/saves/file-states.js';

describe('what ended sessions had read', () => {
  function readersOfOneFile(live = []) {
    const files = new FileStates({ newBlob: () => 1 } as any);
    const state = files.at('f', { size: 1, mode: 0o100644 });
    const readers = new EndedReaders(files, (name) => live.includes(name));
    const readAndEnd = (name, named = true) => {
      state.noteRead(name, {} as any);
      readers.ended({ name, traits: { isRegistered: named } });
    };
    return { readAndEnd, remembers: (name) => state.findView(name) !== undefined };
  }

  test('is remembered for the last thousand names, and for one that has been resumed', () => {
    const { readAndEnd, remembers } = readersOfOneFile(['s1']);
    for (let n = 0; n < 1500; n++) {
      readAndEnd(`s${n}`);
      if (n === 1100) readAndEnd('s2');
    }
    expect(['s0', 's1', 's2', 's3', 's501', 's1499'].map(remembers)).toEqual([false, true, true, false, true, true]);
  });

  test("is forgotten for guests, who take no name's place", () => {
    const { readAndEnd, remembers } = readersOfOneFile();
    readAndEnd('agent');
    for (let n = 0; n < 2000; n++) readAndEnd(`guest-${n}`, false);
    expect(['agent', 'guest-0', 'guest-1700'].map(remembers)).toEqual([true, false, false]);
  });
});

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
