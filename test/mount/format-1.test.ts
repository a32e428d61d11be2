import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { describe, expect, test } from 'vitest';
import { stateFolderAt } from '../../src/common/state-folder.js';
import { ledgerJobs } from '../../src/daemon/ledger-jobs.js';
import { Knowledge } from '../../src/knowledge/knowledge.js';
import { loadSessions } from '../../src/sessions/session-file.js';
import { scratchTree, succeeded } from '../support/tree.js';

// Release 0.1.0 wrote these trees and state folders, and printed the `export.jsonl` and `history.json` beside them.
// `keeper` staged one text and saved another. `b` changed f, deleted gone and renamed from. `a` was refused once, then merged.
// `b` changed f again. The killed daemon then took an append to log, and died in the middle of b's save of half.

async function unpack(how) {
  const tree = await scratchTree();
  const { findings } = await tree.json('doctor');
  const dir = findings.find(({ check }) => check === 'state folder').detail;
  const archive = fileURLToPath(new URL(`../fixtures/format-1-${how}.tar.gz`, import.meta.url));
  succeeded(await tree.sh(`cd .. && tar xzf '${archive}' && mkdir -p '${dir}' && mv -T folder '${dir}'`));
  if (how === 'killed') makeRecent(stateFolderAt(dir));
  return { tree, dir, printed: (name) => readFileSync(join(tree.base, name), 'utf8') };
}

/** Sessions do not outlive a reboot, and a save is put back only if its file has not changed long after. */
function makeRecent({ sessions, journal }) {
  const edit = (file, from, to) => writeFileSync(file, readFileSync(file, 'latin1').replace(from, to), 'latin1');
  edit(sessions, /(?<="boot":")[^"]+/, readFileSync('/proc/sys/kernel/random/boot_id', 'latin1').trim());
  edit(join(journal, '1'), /(?<="op":"write","path":"half","start":)\d{16}/g, `${Date.now()}000`);
}

describe.each(['unmounted', 'killed'])('what a daemon of format 1 left when it was %s', (how) => {
  test('opens whole: before a mount, after it, and once equal versions share a file', async () => {
    const { tree, printed } = await unpack(how);
    for (const step of [() => {}, () => tree.mount(), async () => succeeded(await tree.cli('gc'))]) {
      await step();
      expect((await tree.cli('export')).stdout.startsWith(printed('export.jsonl'))).toBe(true);
      // The last version is the file itself, which unpacking has touched.
      expect((await tree.json('history', 'f')).slice(0, -1)).toEqual(JSON.parse(printed('history.json')).slice(0, -1));
      const versions = await tree.sh(
        'for n in 1 2 3 4 5; do writefence show f $n | xargs; done; writefence show gone 1',
      );
      expect(succeeded(versions).stdout.split('\n')).toEqual([
        '1 2 3 4 5 6',
        '1 by b 3 4 5 6',
        '1 clash 3 4 5 6',
        '1 2 3 4 by a 6',
        '1 by b 3 4 by a 6',
        'old',
        '',
      ]);
    }
    expect([tree.read('half'), tree.read('log')]).toEqual(['whole\n', how === 'killed' ? 'entry\nlate\n' : 'entry\n']);
    expect((await tree.run(['--role', 'scout'], 'echo > f')).stderr).toContain('denied');

    const committed = await tree.run(['--name', 'keeper'], 'git commit -qm kept && git show HEAD:staged');
    expect(succeeded(committed).stdout).toBe('two\n');
    succeeded(await tree.cli('undo', 'a'));
    expect(tree.read('f')).toBe('one\nby b\n3\n4\n5\n6\n');
  });
});

test('sessions that live through the upgrade keep their reads and unfinished work', async () => {
  const state = stateFolderAt((await unpack('killed')).dir);
  const ledger = ledgerJobs(state);
  const knowledge = Knowledge.restore(ledger.open({ sessions: loadSessions(state.sessions), died: true }).snapshot);
  ledger.close();
  expect(['keeper', 'b', 'a'].map((name) => [...knowledge.workOf(name)])).toEqual([['staged'], ['log'], []]);
  expect(knowledge.viewOf(knowledge.file('half'), 'b').shown).toEqual([1]);
});
