import { describe, expect, test } from 'vitest';
import * as tools from '../simulator/tools.js';
import { simulate } from '../simulator/world.js';

const { append, cat, lines, look, outcomeOf, rewrite, STYLES, save, sed } = tools;

/** Longer than a process is young and a loop lasts. */
const THINKING = 5;

/** `a` is an agent that has read `f`. `b` and `c` are shells. */
function story(script, { text = lines(), program = 'codex', config = {} } = {}) {
  const play = async (world) => {
    const [a, b, c] = [await world.session('a', program), await world.session('b'), await world.session('c')];
    await cat(a, 'd/f');
    const think = () => world.sleep(THINKING);
    const edit = (who, line, to) => sed(who, 'd/f', `line ${line}\n`, to && `${to}\n`).then(think);
    const write = (changes, options?) =>
      outcomeOf(save(a, 'd/f', typeof changes === 'string' ? changes : lines(changes), options)).finally(
        world.settle.bind(world),
      );
    const heard = (session) => world.notices.filter((notice) => notice.session === session).map(({ reason }) => reason);
    await think();
    return script({ world, a, b, c, think, edit, write, heard, file: () => world.read('d/f') });
  };
  return simulate({ 'd/f': text }, play, { config });
}

describe.each(Object.keys(STYLES))('a save from memory by %s', (style) => {
  test('merges, and so does the next one, however soon', () =>
    story(async ({ b, edit, write, file }) => {
      await edit(b, 5, 'by b');
      expect([await write({ 20: 'one' }, { style }), await write({ 20: 'one', 25: 'two' }, { style })]).toEqual([
        'ok',
        'ok',
      ]);
      expect(file()).toBe(lines({ 5: 'by b', 20: 'one', 25: 'two' }));
    }));

  test('that clashes is refused as often as it is sent, until `overwrite`', () =>
    story(async ({ a, b, think, edit, write, heard, file }) => {
      await edit(b, 5, 'by b');
      await edit(b, 10, 'elsewhere');
      for (const before of [think, () => {}, () => cat(a, 'd/f').then(think)]) {
        await before();
        expect(await write({ 5: 'by a' }, { style })).toBe('EBUSY');
        expect(file()).toBe(lines({ 5: 'by b', 10: 'elsewhere' }));
      }
      await a.ask('overwrite', { paths: ['d/f'] });
      expect([await write({ 5: 'by a' }, { style }), file()]).toEqual(['ok', lines({ 5: 'by a' })]);
      expect(heard('b')).toEqual(['a replaced your uncommitted lines 5, 10']);
    }));

  test('that was redone after a read goes through', () =>
    story(async ({ a, b, think, edit, write, file }) => {
      await edit(b, 5, 'by b');
      expect(await write({ 5: 'by a' }, { style })).toBe('EBUSY');
      await cat(a, 'd/f').then(think);
      expect([await write({ 5: 'by both' }, { style }), file()]).toEqual(['ok', lines({ 5: 'by both' })]);
    }));

  test('adds its last line after another’s', () =>
    story(async ({ b, think, write, file }) => {
      await append(b, 'd/f', 'by b\n').then(think);
      expect(await write(`${lines()}by a\n`, { style })).toBe('ok');
      expect(file()).toBe(`${lines()}by b\nby a\n`);
    }));
});

describe('what shows a session nothing', () => {
  test('its only look at a file, just before another’s change and its own save', () =>
    story(async ({ world, b, think, file }) => {
      const guest = world.guest('codex');
      await sed(b, 'd/f', 'line 1\n', 'first\n');
      await b.exit().then(think);
      const text = await look(guest, 'd/f');
      await sed(world.guest(), 'd/f', 'line 5\n', 'later\n');
      await STYLES.rename(guest, 'd/f', text.replace('line 20', 'mine'));
      expect(file()).toBe(lines({ 1: 'first', 5: 'later', 20: 'mine' }));
    }));

  test.each([
    ['its own sed', ({ a }) => sed(a, 'd/f', 'line 12\n', 'own\n')],
    ['its own patch', ({ a }) => rewrite(a, 'd/f', (text) => text.replace('line 12\n', 'own\n'))],
  ])('%s, which carried another’s line along', (_, ownEdit) =>
    story(async (scene) => {
      const { b, think, edit, write, file } = scene;
      await edit(b, 5, 'by b');
      await ownEdit(scene).then(think);
      expect(await write({ 12: 'own', 20: 'later' })).toBe('ok');
      expect(file()).toBe(lines({ 5: 'by b', 12: 'own', 20: 'later' }));
    }),
  );

  test('a child’s look before a stale text is no sign that the text was made from it', () =>
    story(
      async ({ a, b, edit, write, file }) => {
        await edit(b, 5, 'by b');
        await cat(a, 'd/f');
        expect([await write({ 20: 'by a' }, { glance: false }), file()]).toEqual(['EBUSY', lines({ 5: 'by b' })]);
      },
      { program: 'bash' },
    ));

  test('patching one line that a search has found does not vouch for the rest', () =>
    story(async ({ a, b, think, edit, write, file }) => {
      for (const line of [5, 10, 15]) await edit(b, line, `b${line}`);
      await cat(a, 'd/f').then(think);
      await rewrite(a, 'd/f', (text) => text.replace('b5', 'patched')).then(think);
      expect(await write({ 5: 'patched', 20: 'by a' })).toBe('EBUSY');
      expect(file()).toBe(lines({ 5: 'patched', 10: 'b10', 15: 'b15' }));
    }));
});

describe('a derived save', () => {
  test('may remove another’s line, who is told', () =>
    story(async ({ a, b, edit, heard, file }) => {
      await edit(b, 5, 'by b');
      await sed(a, 'd/f', 'by b\n', '').then(() => edit(a, 6, 'six'));
      expect([file(), heard('b')]).toEqual([lines({ 5: [], 6: 'six' }), ['a replaced your uncommitted line 5']]);
    }));

  test('by a slow codemod stands over another’s new line', () =>
    story(async ({ a, b, think, edit, file }) => {
      await edit(b, 5, 'new line');
      await a.run('python3', (codemod) =>
        think().then(() => rewrite(codemod, 'd/f', (text) => text.replaceAll('line', 'row'))),
      );
      expect(file()).toBe(lines({ 5: 'new line' }).replaceAll('line', 'row'));
    }));

  test.each([
    ['bash', {}, 'ok'],
    ['codex', {}, 'EBUSY'],
    ['my-agent', { agents: ['my-agent'] }, 'EBUSY'],
  ])('sent again by %s after its own read, with the config %j, is %s', (program, config, second) =>
    story(
      async ({ a, b, think, write }) => {
        await look(a, 'd/f');
        await sed(b, 'd/f', '0', '1').then(think);
        expect([await write('5\n'), await write('5\n')]).toEqual(['EBUSY', second]);
      },
      { text: '0\n', program, config },
    ),
  );
});

describe('a refusal', () => {
  test('of an agent’s text holds when a shell sends it after a look', () =>
    story(async ({ a, b, think, edit, write, file }) => {
      await edit(b, 5, 'by b');
      expect(await write({ 5: 'by a' }).finally(think)).toBe('EBUSY');
      const resend = (shell) => cat(shell, 'd/f').then(() => STYLES.truncate(shell, 'd/f', lines({ 5: 'by a' })));
      expect([await outcomeOf(a.run('bash', resend)), file()]).toEqual(['EBUSY', lines({ 5: 'by b' })]);
    }));

  test('of a file’s first piece holds for the appends that follow, until a pause', () =>
    story(
      async ({ a, b, think, edit, write, file, world }) => {
        await edit(b, 5, 'by b');
        await write('line 1\n', { style: 'lineByLine', glance: false });
        for (const piece of ['line 2\n', 'line 3\n', 'line 4\n']) {
          expect(await outcomeOf(append(a, 'd/f', piece))).toBe('EBUSY');
          await world.sleep(1);
        }
        await think();
        await append(a, 'd/f', 'later\n');
        expect(file()).toBe(`${lines({ 5: 'by b' })}later\n`);
      },
      { program: 'bash' },
    ));

  test('fails the close of a save that another’s read has ended', () =>
    story(async ({ c, file, world }) => {
      const b = await world.session('script', 'python3');
      const stale = await b.open('d/f', tools.O_RDWR);
      await b.read(stale);
      await rewrite(c, 'd/f', () => lines({ 30: 'by c' }), 'readWrite').then(() => world.settle());
      // A whole page is not judged by itself.
      await b.write({ ...stale, offset: 0 }, 'abc\n'.repeat(1024));
      await c.using('d/f', tools.O_RDWR, (open) => c.read(open));
      const closed = await outcomeOf(b.close(stale));
      await world.settle();
      expect([closed, file()]).toEqual(['EBUSY', lines({ 30: 'by c' })]);
    }));
});

describe('notices', () => {
  test('call it no deletion where a program saves by unlink and create, after a restart too', () =>
    story(async ({ world, b, c, edit }) => {
      await edit(b, 5, 'by b');
      await c.run('patch', async (patch) => {
        const text = await look(patch, 'd/f');
        await patch.unlink('d/f');
        await STYLES.truncate(patch, 'd/f', text.replace('by b', 'by c'));
      });
      await world.settle();
      await world.restart();
      expect((await b.ask('why', {})).map(({ reason }) => reason)).toEqual(['c replaced your uncommitted line 5']);
    }));

  test('of a merge reach every author', () =>
    story(async ({ b, c, edit, write, heard }) => {
      await edit(b, 5, 'by b');
      await edit(c, 10, 'by c');
      await write({ 20: 'by a' });
      const told = [expect.stringContaining('(line 20) and that of b (line 5); that of c (line 10)')];
      expect(['a', 'b', 'c'].map(heard)).toEqual([told, told, told]);
    }));

  test('of a clash name the line’s author, and not the last to save', () =>
    story(async ({ b, c, edit, write, heard }) => {
      await edit(b, 5, 'by b');
      await edit(c, 1, 'by c\nand more');
      await write({ 5: 'by a' });
      expect(heard('a')).toEqual([expect.stringMatching(/^b changed line 6 after/)]);
    }));
});

describe.each(['truncate', 'rename', 'heredoc'])('a stale save by %s of a file that is gone', (style) => {
  test.each([
    ['renamed this file to d/g', (b) => b.rename('d/f', 'd/g')],
    ['deleted this file', (b) => b.unlink('d/f')],
  ])('is refused once: b %s', (what, takeAway) =>
    story(async ({ b, think, write, heard, file }) => {
      await takeAway(b).then(think);
      expect([await write({ 5: 'by a' }, { style, glance: false }), file()]).toEqual(['EBUSY', undefined]);
      expect(heard('a')).toEqual([expect.stringContaining(`b ${what}`)]);
      await think();
      expect([await write({ 5: 'by a' }, { style, glance: false }), file()]).toEqual(['ok', lines({ 5: 'by a' })]);
    }),
  );
});

describe.each([
  ['the daemon’s death', ({ world }) => world.restart('kill')],
  ['an unmount', ({ world }) => world.restart('unmount')],
  [
    'a folder being replaced',
    async ({ c }) => {
      await c.mkdir('next');
      await STYLES.truncate(c, 'next/f', await look(c, 'd/f'));
      await c.unlink('d/f');
      await c.rmdir('d');
      await c.rename('next', 'd');
    },
  ],
])('%s forgets', (_, upset) => {
  test('no read', () =>
    story(async (scene) => {
      const { b, think, edit, write, file } = scene;
      await edit(b, 5, 'by b');
      await upset(scene).then(think);
      expect([await write({ 20: 'by a' }), file()]).toEqual(['ok', lines({ 5: 'by b', 20: 'by a' })]);
    }));

  test('no refusal', () =>
    story(async (scene) => {
      const { a, b, think, edit, write } = scene;
      await edit(b, 5, 'by b');
      await write({ 5: 'by a' });
      await upset(scene).then(think);
      await cat(a, 'd/f').then(think);
      expect(await write({ 5: 'by a' })).toBe('EBUSY');
    }));

  test('no read of half a save', () =>
    story(async (scene) => {
      const { a, b, think, write, file } = scene;
      await look(b, 'd/f');
      const saving = await b.open('d/f', tools.REDIRECT);
      await b.write(saving, 'first half\n');
      const half = await cat(a, 'd/f');
      await b.write(saving, 'second half\n');
      await b.close(saving).then(think);
      await upset(scene).then(think);
      expect([await write(`${half}by a\n`), file()]).toEqual(['EBUSY', 'first half\nsecond half\n']);
    }));
});
