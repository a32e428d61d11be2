import { statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { EDITING_STYLES, WHOLE_FILE_STYLES } from '../support/save-styles.js';
import { mountedTree, succeeded } from '../support/tree.js';

const text = (changes = {}) => [1, 2, 3, 4, 5, 6].map((n) => `${changes[n] ?? `line ${n}`}\n`).join('');

/** Writes content beside the tree, for a script to save. */
function staged(tree, content) {
  const source = join(tree.base, `source-${Math.random()}`);
  writeFileSync(source, content);
  return source;
}

async function twoAgents(files, options = {}) {
  const tree = await mountedTree(files, options);
  const [a, b] = await Promise.all([tree.agent('a', '--write', '**'), tree.agent('b', '--write', '**')]);
  return { tree, a, b };
}

describe.each([
  ['lives', false],
  ['has ended', true],
])('a stale save, where the other session %s', (_, otherEnds) => {
  const cases = Object.keys(WHOLE_FILE_STYLES).flatMap((style, n) =>
    [false, true].flatMap((rereads) =>
      [false, true].map((clashes) => ({ style, rereads, clashes, file: `f${n}-${rereads}-${clashes}` })),
    ),
  );

  test('is merged in every style, and fails the writer’s own command on a clash or after a re-read', async () => {
    const { tree, a, b } = await twoAgents(Object.fromEntries(cases.map(({ file }) => [file, text()])));
    succeeded(await a.sh('cat f* > /dev/null'));
    succeeded(await b.sh("sed -i 's/line 2/by b/' f*"));
    if (otherEnds) await b.end();
    for (const { style, rereads, clashes, file } of cases) {
      const label = JSON.stringify({ style, rereads, clashes });
      const offered = text({ [clashes ? 2 : 5]: 'by a' });
      if (rereads) await a.sh(`cat ${file}`);
      const { code } = await a.sh(WHOLE_FILE_STYLES[style](file, staged(tree, offered)));
      expect(code === 0, label).toBe(!clashes && !rereads);
      expect(tree.read(file), label).toBe(text(clashes || rereads ? { 2: 'by b' } : { 2: 'by b', 5: 'by a' }));
    }
    const outcomes = (await tree.ledger('--session', 'a')).filter(
      ({ op, outcome }) => op === 'write' && outcome !== 'ok',
    );
    for (const { file, clashes, rereads } of cases) {
      expect(outcomes.find(({ path }) => path === file)?.outcome, file).toBe(clashes || rereads ? 'refused' : 'merged');
    }
  });
});

describe('merging', () => {
  test('two added lines are both kept, and both sessions are told', async () => {
    const { tree, a, b } = await twoAgents({ f: 'start\n' });
    await Promise.all([a.sh('cat f'), b.sh('cat f')]);
    succeeded(await b.sh("printf 'start\\nfrom b\\n' > f"));
    succeeded(await a.sh("printf 'start\\nfrom a\\n' > f"));
    expect(tree.read('f')).toBe('start\nfrom b\nfrom a\n');
    for (const agent of [a, b])
      expect((await agent.sh('cat .writefence/why')).stdout).toMatch(/merged f: .*line 3.*line 2/);
    expect(await a.end()).toMatchObject({ code: 0, stderr: expect.stringContaining('merged') });
  });

  test('keeps line ends, encoding, mode and a missing last newline', async () => {
    const bytes = (content) => Buffer.from(content, 'latin1');
    const { tree, a, b } = await twoAgents({ f: bytes('caf\xe9\r\ntwo\r\nthree') });
    await a.sh('chmod 751 f; cat f');
    succeeded(await b.sh("LC_ALL=C sed -i 's/two/TWO/' f"));
    succeeded(await a.sh(`cat ${staged(tree, bytes('caf\xe9\r\ntwo\r\nTHREE'))} > f`));
    expect((await tree.sh('base64 f')).stdout.trim()).toBe(bytes('caf\xe9\r\nTWO\r\nTHREE').toString('base64'));
    expect(statSync(tree.path('f')).mode & 0o777).toBe(0o751);
  });

  test('a session that goes on from its own text keeps the merged change', async () => {
    const { tree, a, b } = await twoAgents({ f: text() });
    await a.sh('cat f');
    await b.sh("sed -i 's/line 2/by b/' f");
    succeeded(await a.sh(`cp ${staged(tree, text({ 5: 'a' }))} f`));
    succeeded(await a.sh(`cp ${staged(tree, text({ 5: 'a', 6: 'a again' }))} f`));
    expect(tree.read('f')).toBe(text({ 2: 'by b', 5: 'a', 6: 'a again' }));
  });

  test('a large file that is written in chunks merges', async () => {
    const lines = Array.from({ length: 5000 }, (_, n) => `this is line number ${n}\n`);
    const { tree, a, b } = await twoAgents({ f: lines.join('') });
    await a.sh('cat f > /dev/null');
    await b.sh("sed -i 's/number 4900$/by b/' f");
    succeeded(await a.sh(`dd bs=4096 if=${staged(tree, lines.with(10, 'by a\n').join(''))} of=f`));
    expect(tree.read('f')).toBe(lines.with(10, 'by a\n').with(4900, 'this is line by b\n').join(''));
  });

  test('an own append behind another’s is not repeated by a save that holds it', async () => {
    const { tree, a, b } = await twoAgents({ f: 'one\n' });
    await a.sh('cat f');
    await b.sh('echo by b >> f');
    succeeded(await a.sh("echo by a >> f; printf 'ONE\\nby a\\n' > f"));
    expect(tree.read('f')).toBe('ONE\nby b\nby a\n');
  });

  test('a save goes on after the process that opened it has closed its copy', async () => {
    const { tree, a, b } = await twoAgents({ f: text() });
    await a.sh('cat f');
    await b.sh("sed -i 's/line 2/by b/' f");
    const source = staged(tree, text({ 5: 'by a' }));
    const child = `head -n 3 ${source}; echo >&2; read go; tail -n 3 ${source}`;
    const parent = `from subprocess import *; f = open('f', 'w'); p = Popen(['sh', '-c', '${child}'], stdin=PIPE, stdout=f, stderr=PIPE); p.stderr.readline(); f.close(); p.communicate(); exit(p.returncode)`;
    succeeded(await a.sh(`python3 -c "${parent}"`));
    expect(tree.read('f')).toBe(text({ 2: 'by b', 5: 'by a' }));
  });

  test('a resumed session remembers what it had read', async () => {
    const tree = await mountedTree({ f: text() });
    await tree.run(['--name', 'a'], 'cat f');
    await tree.run(['--name', 'b'], "sed -i 's/line 2/by b/' f");
    succeeded(await tree.run(['--name', 'a'], `cp ${staged(tree, text({ 5: 'by a' }))} f`));
    expect(tree.read('f')).toBe(text({ 2: 'by b', 5: 'by a' }));
  });
});

describe('refusing', () => {
  test('a revert of another’s work needs `overwrite`, which counts once', async () => {
    const { tree, a, b } = await twoAgents({ f: text() });
    await a.sh('cat f');
    await b.sh("sed -i 's/line 2/by b/' f");
    const revert = `cp ${staged(tree, text())} f`;
    await a.sh('cat f');
    expect((await a.sh(revert)).stderr).toContain('busy');
    expect(tree.read('f')).toBe(text({ 2: 'by b' }));
    await a.sh('cat f');
    expect((await a.sh(revert)).stderr).toContain('busy');
    expect((await a.sh('writefence why')).stdout).toContain('writefence overwrite f');
    succeeded(await a.sh(`writefence overwrite f && ${revert}`));
    expect(tree.read('f')).toBe(text());
    expect((await b.sh('cat .writefence/why')).stdout).toContain('a replaced your uncommitted line 2');
    await b.sh("sed -i 's/line 2/by b/' f");
    expect((await a.sh(revert)).stderr).toContain('busy');
  });

  test('a conflict that shows only at the end makes run exit 2', async () => {
    const { tree, a, b } = await twoAgents({ f: text() });
    await a.sh('cat f');
    await b.sh("sed -i 's/line 6/by b/' f");
    succeeded(await a.sh('echo line 1 > f'));
    expect(tree.read('f')).toBe(text({ 6: 'by b' }));
    succeeded(await a.sh("sed -i 's/line 1/by a/' f"));
    expect(await a.end()).toMatchObject({ code: 2, stderr: expect.stringContaining('b changed line 6') });
  });

  test('but not if the writer’s close failed, and it has saved the file since', async () => {
    const { a, b } = await twoAgents({ f: text() });
    const save = `python3 -c "f = open('f', 'w'); f.write('line 1' + chr(10)); f.close()"`;
    await a.sh('cat f');
    await b.sh("sed -i 's/line 6/by b/' f");
    expect((await a.sh(save)).stderr).toContain('busy');
    succeeded(await a.sh(`cat f; ${save}`));
    expect((await a.end()).code).toBe(0);
  });

  test.each([
    ['binary', Buffer.from('\0\n1\n2\n3\n')],
    ['over 8 MiB', Buffer.from(`1\n2\n3\n${'x'.repeat(9 << 20)}\n`)],
  ])('a stale save of a file that is %s', async (_, content) => {
    const { tree, a, b } = await twoAgents({ f: content });
    await a.sh('cat f > /dev/null');
    succeeded(await b.sh("sed -i 's/^1$/b/' f"));
    const changed = (from, to) => content.toString().replace(from, to);
    expect((await a.sh(`cat ${staged(tree, changed('3', 'a'))} > f`)).code).toBe(1);
    expect(tree.read('f') === changed('1', 'b')).toBe(true);
    await a.sh('cat f > /dev/null');
    succeeded(await a.sh(`cat ${staged(tree, changed('1', 'b').replace('3', 'a'))} > f`));
  });

  test('text that is too large to merge is refused after a re-read too, and a fresh edit of it is not', async () => {
    const content = Array.from({ length: 150_000 }, (_, n) => `line ${n}\n`).join('');
    const { tree, a, b } = await twoAgents({
      f: content,
      g: content,
      '.writefence.json': '{"limits": {"mergeMiB": 1}}',
    });
    await a.sh('cat f g > /dev/null');
    succeeded(await b.sh("sed -i 's/^line 2$/by b/' f g"));
    await a.sh('cat f g > /dev/null');
    const edit = (from) => staged(tree, from.replace('line 900\n', 'by a\n'));
    expect((await a.sh(`cp ${edit(content)} f`)).stderr).toContain('busy');
    succeeded(await a.sh(`cp ${edit(tree.read('g'))} g`));
    expect((await tree.sh('grep ^by f g')).stdout).toBe('f:by b\ng:by b\ng:by a\n');
  });

  test('rsync’s look at its target is no read, even in a loop', async () => {
    const { tree, a, b } = await twoAgents({ f: text() });
    await a.sh(`cp ${staged(tree, text({ 1: 'a' }))} f; cat f`);
    await b.sh("sed -i 's/line 3/by b/' f");
    succeeded(await a.sh(WHOLE_FILE_STYLES.rsync('f', staged(tree, text({ 1: 'a', 5: 'a' })))));
    expect(tree.read('f')).toBe(text({ 1: 'a', 3: 'by b', 5: 'a' }));
  });

  test('a stale file that is too large to keep is refused before it is unlinked', async () => {
    const content = `1\n${'x'.repeat(2 << 20)}\n`;
    const { tree, a, b } = await twoAgents({
      f: content,
      '.writefence.json': '{"limits": {"keepFileMiB": 1, "mergeMiB": 1}}',
    });
    await a.sh('cat f > /dev/null');
    succeeded(await b.sh('echo by b >> f'));
    expect((await a.sh(`install ${staged(tree, 'by a\n')} f`)).stderr).toContain('busy');
    expect(tree.read('f') === `${content}by b\n`).toBe(true);
  });

  test('unread work is neither overwritten nor deleted while its session lives', async () => {
    const { tree, a, b } = await twoAgents({ f: 'old\n', g: 'old\n' }, { git: true });
    await a.sh('cat g');
    succeeded(await b.sh('echo b >> f; echo b >> g'));
    for (const script of [
      'echo a > f',
      'rm f',
      'echo a > t && mv t f',
      'truncate -s 0 f',
      'install -m 644 /dev/null f',
      'rm g',
    ]) {
      expect((await a.sh(script)).stderr, script).toContain('busy');
    }
    expect([tree.read('f'), tree.read('g')]).toEqual(['old\nb\n', 'old\nb\n']);
    succeeded(await b.sh('git commit -qm f f'));
    succeeded(await a.sh('echo a > f'));
    await b.end();
    succeeded(await a.sh('rm g'));
  });
});

test('no false alarms: fresh edits, formatters, regenerated output and work alone', async () => {
  const { tree, a, b } = await twoAgents({ f: text(), '.gitignore': 'gen.txt\n' }, { git: true });
  const guest = await tree.guest();
  let current = 'line 2';
  for (const [n, edit] of Object.values(EDITING_STYLES).entries()) {
    for (const agent of [a, b]) {
      await agent.sh('cat f');
      const other = agent === a ? b : a;
      succeeded(await other.sh(EDITING_STYLES['sed -i']('f', current, `other ${n}`)));
      current = `edit ${n}${agent === a}`;
      succeeded(await agent.sh(edit('f', `other ${n}`, current)));
    }
  }
  succeeded(await a.sh(`python3 -c "t = open('f').read(); open('f', 'w').write(t.upper())"`));
  succeeded(await b.sh('t=$(cat f); echo "${t//LINE/row}" > f'));
  expect(tree.read('f')).toBe(text({ 2: current }).toUpperCase().replaceAll('LINE', 'row'));
  for (const n of [1, 2, 3]) for (const agent of [a, b]) succeeded(await agent.sh(`echo ${n}$RANDOM > gen.txt`));
  succeeded(await a.sh('echo 1 > own; cat own; echo 2 > own; echo 3 >> own; echo 1 > own; rm own; echo 4 > own'));
  await Promise.all([a.end(), b.end()]);
  for (const n of [1, 2]) for (const who of [guest, tree]) succeeded(await who.sh(`echo ${n}$RANDOM > report`));
  expect((await tree.ledger()).filter(({ outcome }) => outcome !== 'ok')).toEqual([]);
});

test('a shell’s stale save in pieces through one descriptor is merged when that is closed', async () => {
  const { tree, a, b } = await twoAgents({ f: text() });
  succeeded(await a.sh('cat f'));
  succeeded(await b.sh('echo by b >> f'));
  const pieces = text({ 2: 'by a' }).replace(/(.+)\n/g, 'echo $1 >&3; ');
  succeeded(await a.sh(`bash -ec 'exec 3> f; ${pieces}'`));
  expect((await tree.sh('cat f')).stdout).toBe(`${text({ 2: 'by a' })}by b\n`);
});
