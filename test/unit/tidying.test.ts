import { expect, test } from 'vitest';
import { tidyStore } from '../../src/store/tidying.js';

/** Three contents are to go, and the second is used while each of the first `busyRounds` plans is made. */
function tidy(isPurge, busyRounds) {
  const kept = new Set([1, 2, 3]);
  const store = { spareBytes: 0, discard: ({ blob }) => kept.delete(blob), packer: { sweep() {} } };
  const result = tidyStore(store, isPurge, () => {
    if (busyRounds-- > 0) store.used.add(2);
    return { remove: [...kept], removedBytes: kept.size * 10, keptBytes: 0, removedReads: 0 };
  });
  return { kept, result };
}

test('a purge removes a content that was in use for a moment', async () => {
  const { kept, result } = tidy(true, 1);
  expect(await result).toMatchObject({ removedVersions: 3, removedBytes: 30 });
  expect([...kept]).toEqual([]);
});

test('a purge fails, and spares it, while a content stays in use', async () => {
  const { kept, result } = tidy(true, 2);
  await expect(result).rejects.toThrow('some of it is still kept');
  expect([...kept]).toEqual([2]);
});

test('an ordinary collection leaves it for the next', async () => {
  const { kept, result } = tidy(false, 1);
  expect(await result).toMatchObject({ removedVersions: 2 });
  expect([...kept]).toEqual([2]);
});
