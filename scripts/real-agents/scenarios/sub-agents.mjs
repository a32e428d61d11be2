// Sub-agents as child sessions, on each agent that has hooks for them.
import { claude, codex, opencode, pi } from '../agents/index.mjs';
import { check, checkEqual } from '../report.mjs';
import { change, fencedTo, line, tells, text, withScene } from '../scene.mjs';

const ROUNDS = 50;
const ATTEMPTS = 20;

export function checkChild(claim, session, parent) {
  check(claim, session?.name.startsWith(`${parent}.`) && session.parent === parent, session ?? 'no such session');
}

/** Checks that a lane can change `inside`, as `session`, and that it is refused `outside` and told so. */
export async function checkFenced(scene, lane, session, inside, outside) {
  const before = (await scene.writers(inside)).length;
  const edit = await change(lane, inside, 20, lane.name);
  await lane.shell(`echo ${lane.name} >> ${inside}`);
  const writers = (await scene.writers(inside)).slice(before);
  checkEqual(`${lane.name} edits and appends to ${inside} as itself`, writers, [session, session], edit.news);
  const untouched = scene.read(outside);
  const strays = [await change(lane, outside, 25, 'stray'), await lane.shell(`echo stray >> ${outside}`)];
  const news = strays.map((reply) => reply.news);
  checkEqual(`${lane.name} is refused ${outside}`, scene.read(outside), untouched, ...news);
  const isTold = news.every((said) => tells(said, 'refused', outside, session));
  check('  and told why each time', isTold, ...news);
}

const pair = {
  name: 'sub-agents',
  variants: [
    ...[claude, codex].flatMap((agent) => [
      { agent, sandbox: true, run: true },
      { agent, sandbox: false, run: false },
    ]),
    { agent: opencode, run: false },
    { agent: pi, run: false },
  ],
  play: (variant) =>
    withScene(variant, async (scene) => {
      const main = await scene.start({ write: variant.run && ['mine', 'theirs'] });
      await scene.withChildren(
        main,
        { A: fencedTo('mine/a.txt', 'mine/b.txt'), B: fencedTo('theirs') },
        async (a, b) => {
          const first = await a.read('mine/a.txt');
          await b.read('theirs/a.txt');
          // Two patterns are listed with a comma, which the prompt does not have.
          const told = `${a.opening}\n${first.news}`;
          check('a sub-agent is told its write set', told.includes('mine/a.txt, mine/b.txt'), first.news);
          const session = await scene.sessionWith('mine/a.txt');
          checkChild('it is a child session with that write set', session, main.session);
          await checkFenced(scene, a, session?.name, 'mine/a.txt', 'theirs/b.txt');
          const { news } = await b.shell('true');
          check('its sibling hears nothing of that', !news.includes('refused'), news);
        },
      );
      const { news } = await change(main, 'mine/a.txt', 1, 'parent');
      const both = `${text({ 1: 'parent', 20: 'A' })}A\n`;
      checkEqual('afterwards the parent can write there', scene.read('mine/a.txt'), both, news);
      await main.end();
    }),
};

/** The n-th sub-agent's edit makes its line, and so the file, n bytes longer: the size tells who really wrote. */
const grown = (n, round) => line(n * 5) + '+'.repeat(n * round);

/** Edits until that has worked, as a model does. Gives the number of retries. */
async function editOwnLine(lane, n, round) {
  for (let retries = 0; retries < ATTEMPTS; retries++) {
    const { result } = await lane.edit('shared.txt', grown(n, round - 1), grown(n, round));
    if (/success/i.test(result)) return retries;
    await lane.read('shared.txt');
  }
  throw new Error(`${lane.name} could not edit its line in round ${round}`);
}

function checkNamed(what, pairs, count) {
  const wrong = pairs.filter(({ named, truth }) => named !== truth);
  const claim = `the ledger names ${pairs.length - wrong.length} of ${count} ${what} rightly`;
  check(claim, pairs.length === count && wrong.length === 0, `${pairs.length} are recorded`, ...wrong.slice(0, 5));
}

async function playCrowd(scene, lanes) {
  const together = (act) => Promise.all(lanes.map((lane, index) => act(lane, index + 1)));
  await together((lane) => lane.read('shared.txt'));
  const sessions = await together(async (lane) => (await scene.sessionWith(`own-${lane.name}`))?.name);
  check('each has a session of its own', new Set(sessions.filter(Boolean)).size === lanes.length, sessions);

  const appenders = new Map();
  let retries = 0;
  for (let round = 1; round <= ROUNDS; round++) {
    for (const count of await together((lane, n) => editOwnLine(lane, n, round))) retries += count;
    await together(async (lane, n) => {
      const { result } = await lane.shell('echo $$ >> log.txt; echo pid=$$');
      appenders.set(Number(/pid=(\d+)/.exec(result)?.[1]), sessions[n - 1]);
    });
  }

  const count = ROUNDS * lanes.length;
  const lines = Object.fromEntries(lanes.map((_, index) => [(index + 1) * 5, grown(index + 1, ROUNDS)]));
  checkEqual(`every edit is in the file, after ${retries} retries`, scene.read('shared.txt'), text(lines));
  const logged = scene.read('log.txt').trim().split('\n').map(Number);
  checkEqual('every append is in the log', logged.sort(), [...appenders.keys()].sort());

  const changes = await scene.changes();
  const appends = changes.filter(({ path, op }) => path === 'log.txt' && op === 'append');
  const byPid = appends.map(({ seq, session, pid }) => ({ seq, named: session, truth: appenders.get(pid) }));
  checkNamed('appends', byPid, count);
  const edits = changes.filter(({ path, op }) => path === 'shared.txt' && op === 'write');
  const bySize = edits.map(({ seq, session, bytes, outcome }, index) => {
    const growth = bytes - (edits[index - 1]?.bytes ?? text().length);
    return { seq, outcome, named: session, truth: sessions[growth - 1] };
  });
  checkNamed('edits', bySize, count);
}

const crowd = {
  name: 'crowd',
  variants: [claude, codex, opencode].map((agent) => ({ agent })),
  play: (variant) =>
    withScene({ ...variant, files: { 'log.txt': '' } }, async (scene) => {
      const main = await scene.start();
      // Each write set has a name of its own, by which its session is found.
      const tasks = [...'ABCD'].map((name) => [name, fencedTo('shared.txt', 'log.txt', `own-${name}`)]);
      await scene.withChildren(main, Object.fromEntries(tasks), (...lanes) => playCrowd(scene, lanes));
      await main.end();
    }),
};

export const subAgents = [pair, crowd];
