import { describe, expect, test } from 'vitest';
import * as tools from '../simulator/tools.js';
import { simulate } from '../simulator/world.js';

// Each limit is tried from both sides, closely enough that ten times more or less fails.

const { cat, lines, look, outcomeOf, rewrite, STYLES, sed } = tools;
const { O_CREAT, O_EXCL, O_RDONLY, O_WRONLY, REDIRECT } = tools;

const pair = (files, script, options?) =>
  simulate(files, async (world) => script(world, await world.session('a'), await world.session('b')), options);

async function secondsOf(world, call) {
  const start = world.clock.time;
  await call;
  return world.clock.time - start;
}

describe('a save that replaces what another wrote over the first version read', () => {
  /** `a` has read 5, and `b` has made it 6. */
  const counter = (script) =>
    pair({ f: '5\n' }, async (world, a, b) => {
      await look(a, 'f');
      await sed(b, 'f', '5', '6');
      await world.sleep(5);
      return outcomeOf(script(world, a, b));
    });

  test.each([
    [2.5, 'ok'],
    [3.5, 'EBUSY'],
  ])('by a process that is %f s old and has read the file twice is %s', async (age, outcome) => {
    const raise = (world, a) =>
      a.run('python3', async (child) => {
        await look(child, 'f');
        await world.sleep(age);
        await rewrite(child, 'f', () => '7\n');
      });
    expect(await counter(raise)).toBe(outcome);
  });

  test.each([
    [0.8, 'ok'],
    [1.2, 'EBUSY'],
  ])('%f s after a child’s read is %s', async (seconds, outcome) => {
    const raise = async (world, a) => {
      await cat(a, 'f');
      await world.sleep(seconds);
      await STYLES.truncate(a, 'f', '7\n');
    };
    expect(await counter(raise)).toBe(outcome);
  });

  test.each([
    [1.8, 'ok'],
    [2.2, 'EBUSY'],
  ])('%f s after the session’s last save is %s', async (seconds, outcome) => {
    const raise = async (world, a, b) => {
      await sed(a, 'f', '6', '7');
      await sed(b, 'f', '7', '8');
      await world.sleep(seconds);
      await rewrite(a, 'f', () => '9\n');
    };
    expect(await counter(raise)).toBe(outcome);
  });
});

describe('waiting', () => {
  test('a reader waits 1 s for a save, and a writer 10 s', () =>
    pair({ f: 'old\n' }, async (world, a, b) => {
      await a.write(await a.open('f', REDIRECT), 'half\n');
      expect(await secondsOf(world, look(b, 'f'))).toBeCloseTo(1, 1);
      expect(await secondsOf(world, outcomeOf(b.open('f', REDIRECT)))).toBeCloseTo(10, 1);
    }));

  test('a save waits 0.25 s for a reader that has just opened the file', () =>
    pair({ f: 'old\n' }, async (world, a, b) => {
      await b.open('f', O_RDONLY);
      expect(await secondsOf(world, a.open('f', REDIRECT))).toBeCloseTo(0.25, 1);
    }));

  test('a turn lasts 0.25 s', () =>
    pair(
      { f: '0\n' },
      async (world, a, b) => {
        await look(a, 'f');
        expect(await secondsOf(world, look(b, 'f'))).toBeCloseTo(0.25, 1);
      },
      { config: { shared: ['f'] } },
    ));

  test.each([
    [0.1, 'ok'],
    [0.2, 'EBUSY'],
  ])('a writer that queued behind a command which ends %f s after its save is %s', (seconds, outcome) =>
    pair({ f: 'old\n' }, async (world, a, b) => {
      const file = await a.open('f', REDIRECT);
      const queued = outcomeOf(STYLES.truncate(b, 'f', 'by b\n'));
      await world.sleep(0.1);
      await a.write(file, 'by a\n');
      await a.close(file);
      await world.sleep(seconds);
      await a.exit();
      expect(await queued).toBe(outcome);
    }),
  );
});

test.each([
  [0.8, lines({ 5: 'by b', 20: 'by a' })],
  [1.3, lines({ 20: 'by a' })],
])('a create %f s after an unlink is one save with it, or a new file', (seconds, result) =>
  pair({ f: lines() }, async (world, a, b) => {
    await look(a, 'f');
    await sed(b, 'f', 'line 5\n', 'by b\n');
    await b.exit();
    await world.sleep(5);
    await a.unlink('f');
    await world.sleep(seconds);
    await a.using('f', O_WRONLY | O_CREAT | O_EXCL, (file) => a.write(file, lines({ 20: 'by a' })));
    await world.settle();
    expect(world.read('f')).toBe(result);
  }),
);

test.each([
  [0.01, 'new\n'],
  [0.04, 'old\n'],
])('a daemon that dies %f s after a close with no RELEASE leaves %j', (seconds, result) =>
  pair({ f: 'old\n' }, async (world, a) => {
    const file = await a.open('f', REDIRECT);
    await a.write(file, 'new\n');
    await a.flush(file);
    await world.sleep(seconds);
    await world.restart();
    expect(world.read('f')).toBe(result);
  }),
);

test.each([
  [0.007, 0],
  [0.02, 1],
])('%f s after a long text is saved, the search for lost lines has made %i notices', (seconds, count) =>
  pair({ f: `one\n${'long\n'.repeat(10_000)}` }, async (world, a, b) => {
    await sed(b, 'f', 'one', 'by b');
    await sed(a, 'f', 'by b', 'by a');
    await world.sleep(seconds);
    expect(world.notices.filter(({ session }) => session === 'b')).toHaveLength(count);
  }),
);

describe('work is kept', () => {
  const isKept = ({ daemon: { fence } }, path) => fence.store.has(fence.files.find(path).current.content);

  test.each([
    [0.3, false],
    [0.5, true],
  ])('%f s after its last change: %s', (seconds, kept) =>
    pair({}, async (world, a) => {
      await STYLES.truncate(a, 'f', 'one\n');
      await world.sleep(0.2);
      await tools.append(a, 'f', 'two\n');
      await world.sleep(seconds);
      expect(isKept(world, 'f')).toBe(kept);
    }),
  );

  test.each([
    [3, false],
    [6, true],
  ])('%f s into a burst of new files: %s, and another session’s at once', (seconds, kept) =>
    pair({}, async (world, a, b) => {
      world.latency = () => 1e-5;
      await STYLES.truncate(b, 'own', 'one\n');
      for (let n = 0, end = world.clock.time + seconds; world.clock.time < end; n++) {
        await STYLES.truncate(a, `f${n}`, 'one\n');
        if (n > 120) await world.sleep(0.1);
      }
      expect([isKept(world, 'f0'), isKept(world, 'own')]).toEqual([kept, true]);
    }),
  );
});

test('judging the writes of a line-by-line saver takes about 2 s, and then only as the save grows', () => {
  const long = Array.from({ length: 1000 }, (_, n) => `line ${n}\n`).join('');
  return pair({ f: long }, async (world, a, b) => {
    await look(a, 'f');
    await sed(b, 'f', 'line 999', 'by b');
    await world.sleep(5);
    [world.latency, world.helperSeconds] = [() => 1e-5, () => 0.05];
    const seconds = await secondsOf(world, STYLES.lineByLine(a, 'f', long.replace('line 0', 'by a')));
    expect(seconds).toBeGreaterThan(2);
    expect(seconds).toBeLessThan(3.5);
  });
});

describe('a stale save that comes in buffers of about 8 KB', () => {
  const long = Array.from({ length: 10_000 }, (_, n) => `line ${n}\n`).join('');
  /** Gives the outcome of each write, and how many times the save was judged meanwhile. */
  const dump = (text) =>
    pair({ f: long }, async (world, a, b) => {
      await look(a, 'f');
      await sed(b, 'f', 'line 5000', 'by b');
      await world.sleep(5);
      [world.latency, world.helperSeconds] = [() => 1e-5, () => 0.1];
      const writes: string[] = [];
      const writeAll = async (file) => {
        for (const buffer of text.match(/.{1,8190}/gs)) writes.push(await outcomeOf(a.write(file, buffer)));
      };
      const seconds = await secondsOf(world, outcomeOf(a.using('f', REDIRECT, writeAll)));
      await world.sleep(1);
      return { writes, judgements: Math.floor(seconds / 0.1), content: world.read('f') };
    });

  test('is judged only where it differs from the file', async () => {
    const { judgements, content } = await dump(long.replace('line 9\n', 'by a\n'));
    expect(judgements).toBeLessThanOrEqual(6);
    expect(content).toBe(long.replace('line 9\n', 'by a\n').replace('line 5000', 'by b'));
  });

  test.each([
    ['keeps its size', long],
    ['shrinks', long.slice(0, long.indexOf('line 7500'))],
    ['grows', long + long.replaceAll('line', 'more')],
  ])('and %s hears of a clash before its last write, whose failure a writer may ignore', async (_, text) => {
    const { writes, content } = await dump(text.replace('line 5000', 'by a'));
    expect(writes.at(-2)).toBe('EBUSY');
    expect(content).toBe(long.replace('line 5000', 'by b'));
  });
});
