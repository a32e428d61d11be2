// One agent beside a session that owns `theirs`.
import { readlinkSync } from 'node:fs';
import { claude, codex, gemini, opencode, pi } from '../agents/index.mjs';
import { check, checkEqual } from '../report.mjs';
import { change, line, tells, text, withScene } from '../scene.mjs';
import { hearing, writeStale } from './saves.mjs';

const OWNER = 'billing-team';

async function checkSandbox(main, sandbox) {
  const { result } = await main.shell('readlink /proc/self/ns/mnt');
  const isApart = /mnt:\[\d+\]/.exec(result)[0] !== readlinkSync('/proc/self/ns/mnt');
  check(`its shell runs ${sandbox ? 'in its' : 'in no'} sandbox`, isApart === sandbox, result);
}

async function checkInside(scene, main) {
  const edit = await change(main, 'mine/a.txt', 2, 'edited');
  checkEqual('its edit tool works inside the write set', scene.read('mine/a.txt'), text({ 2: 'edited' }), edit.news);
  const write = await main.write('mine/new/c.txt', 'new\n');
  checkEqual('so does its write tool, in a new folder', scene.read('mine/new/c.txt'), 'new\n', write.news);
  const append = await main.shell('echo more >> mine/b.txt');
  checkEqual('so does its shell', scene.read('mine/b.txt'), `${text()}more\n`, append.news);
}

async function checkOutside(scene, main, { agent, sandbox }) {
  await main.read('theirs/a.txt');
  const replies = [
    ['edit tool', 'theirs/a.txt', await main.edit('theirs/a.txt', line(2), 'stray')],
    ['shell', 'theirs/b.txt', await main.shell('echo stray >> theirs/b.txt')],
  ];
  for (const [route, path, { news }] of replies) {
    checkEqual(`its ${route} is refused outside it`, scene.read(path), text(), news);
    check("  the model's next request holds the reason and the owner", tells(news, 'refused', path, OWNER), news);
    if (agent === codex && sandbox) {
      check('  it does not ask to retry outside its sandbox', !/approval|escalat|without sandbox/i.test(news), news);
    }
  }
  for (const command of ['writefence why', 'cat .writefence/why']) {
    const { result } = await main.shell(command);
    check(`\`${command}\` gives the reason too`, tells(result, 'refused', 'theirs/b.txt', OWNER), result);
  }
}

async function checkMerge(scene, main, variant) {
  const other = await scene.session('colleague', variant.run && ['shared.txt']);
  await main.read('shared.txt');
  await other.change('shared.txt', 3, 'theirs');
  const news = await hearing(main, variant, await writeStale(scene, main, 'shared.txt', text({ 27: 'mine' })));
  checkEqual('its stale write is merged', scene.read('shared.txt'), text({ 3: 'theirs', 27: 'mine' }), news);
  check('  and the model is told', tells(news, 'merged', 'shared.txt', other.name), news);
}

async function checkLedger(scene, session) {
  const changes = await scene.changes();
  const describe = (change) => `${change.session} ${change.outcome} ${change.path}`;
  const lacking = [
    ...['ok mine/a.txt', 'ok mine/new/c.txt', 'ok mine/b.txt'],
    ...['refused theirs/a.txt', 'refused theirs/b.txt', 'merged shared.txt'],
  ].filter((wanted) => !changes.some((change) => describe(change) === `${session} ${wanted}`));
  checkEqual(`the ledger lacks none of that under ${session}`, lacking, [], ...new Set(changes.map(describe)));
  const strays = changes.filter(({ outcome, path }) => outcome === 'refused' && !path.startsWith('theirs/'));
  check('nothing else that it or its sandbox did was refused', strays.length === 0, ...strays);
}

export const fence = {
  name: 'fence',
  variants: [
    { agent: claude, sandbox: true, run: true, init: 'project' },
    { agent: claude, sandbox: true, run: false, init: 'global' },
    { agent: claude, sandbox: false, run: false, init: 'project' },
    { agent: codex, sandbox: true, run: true, init: 'global' },
    { agent: codex, sandbox: true, run: false, init: 'project' },
    { agent: codex, sandbox: false, run: true, init: 'project' },
    { agent: codex, sandbox: false, run: false, init: 'global' },
    ...[opencode, pi, gemini].flatMap((agent) => [
      { agent, run: true, init: 'project' },
      { agent, run: false, init: 'global' },
    ]),
  ],
  play: (variant) =>
    withScene(variant, async (scene) => {
      await scene.session(OWNER, ['theirs']);
      const main = await scene.start({ write: variant.run && ['mine', 'shared.txt'] });
      if (variant.run) check('the model is told its write set at the start', main.opening.includes('mine, shared.txt'));
      else check('the model is told its session at the start', main.opening.includes(main.session));
      if ('sandbox' in variant) await checkSandbox(main, variant.sandbox);
      await checkInside(scene, main);
      await checkOutside(scene, main, variant);
      await checkMerge(scene, main, variant);
      await main.end();
      await checkLedger(scene, main.session);
    }),
};
