import { seededRandom } from '../support/random.js';
import { Agent } from './agent.js';
import { formatFor, Oracle } from './oracle.js';
import { look, outcomeOf, STYLES } from './tools.js';
import { simulate } from './world.js';

const ROUNDS = 6;
const ROUND_SECONDS = 3.3;

/** What else happens while the agents work. */
const UPSETS = {
  async killDaemon({ world }) {
    await world.clock.events(1 + world.random(60));
    await world.restart('kill');
  },
  async unmount({ world }) {
    await world.clock.events(1 + world.random(60));
    await world.restart('unmount');
  },
  async killAgent({ world, agents, pick, format }) {
    // Half a block would be text that nobody wrote.
    await (format.hasBlocks ? world.sleep(2.5) : world.clock.events(1 + world.random(60)));
    const agent = pick(agents);
    if (agent.process.isRunning && !(format.hasBlocks && agent.editing)) await agent.kill();
  },
  async renameFolder(scene, mover) {
    await scene.world.clock.events(1 + scene.world.random(60));
    const next = scene.folder === 'src' ? 'lib' : 'src';
    if ((await outcomeOf(mover.rename(scene.folder, next))) === 'ok') scene.folder = next;
  },
  /** `cp -r src next && rm -r src && mv next src`, while nobody else is at work. */
  async swapFolder(scene, mover) {
    const { world, folder, files, agents } = scene;
    await world.sleep(2.5);
    const leftovers = world.list(folder).sort().join() !== files.join();
    if (scene.isHasty || leftovers || agents.some((agent) => agent.editing)) return;
    await mover.mkdir('next');
    for (const file of files) await STYLES.truncate(mover, `next/${file}`, await look(mover, `${folder}/${file}`));
    for (const file of files) await mover.unlink(`${folder}/${file}`);
    await mover.rmdir(folder);
    await mover.rename('next', folder);
  },
};

/**
 * Plays one seed, and throws what the oracle finds wrong. Gives the edits that were tried, and the upsets.
 * `inspect` may read the ledger at the end, and gives more faults.
 */
export async function playScenario(seed, inspect?) {
  const random = seededRandom(`scene ${seed}`);
  const format = formatFor(random(4) === 0);
  const first = [...Array.from({ length: 3 + random(6) }, (_, n) => `start.${n}`), 'last'];
  const files = ['f', 'g'].slice(random(4) === 0 ? 0 : 1);
  const text = format.render(first.map((name) => ({ name })));
  const contents = Object.fromEntries(files.map((file) => [`src/${file}`, text]));

  const play = async (world) => {
    const pick = (items) => items[world.random(items.length || 1)];
    const oracle = new Oracle(world, format);
    const scene = {
      world,
      format,
      files,
      pick,
      oracle,
      isHasty: random(5) === 0,
      folder: 'src',
      agents: [],
      reads: [],
    } as any;
    scene.pathOf = (file) => `${scene.folder}/${file}`;
    // On a busy machine a process may stand still for longer than anyone waits.
    if (random(8) === 0)
      world.latency = () => (world.random(25) === 0 ? world.random(1500) : world.random(10) / 10 + 0.1) / 1000;
    for (const name of ['a', 'b', 'c', 'd'].slice(random(3)))
      scene.agents.push(new Agent(scene, name, pick(['codex', 'codex', 'python3']), random(8) === 0));
    const mover = await world.session('mover');
    for (const agent of scene.agents) await agent.start();

    const upsets = [];
    if (random(4) > 0) await world.sleep(ROUND_SECONDS);
    for (let round = 0; round < ROUNDS; round++) {
      const upset = world.random(4) === 0 ? pick(Object.keys(UPSETS)) : undefined;
      if (upset) upsets.push(upset);
      // Those who act in the same few milliseconds race each other.
      const act = (agent) =>
        world.sleep(world.random(2) ? world.random(4) / 1000 : world.random(10) / 20).then(() => agent.step());
      await Promise.all([...scene.agents.map(act), UPSETS[upset]?.(scene, mover)]);
      await world.sleep(scene.isHasty ? world.random(5) / 10 : ROUND_SECONDS);
    }
    await world.sleep(ROUND_SECONDS);
    await world.restart();
    await world.settle();
    const faults = files.flatMap((file) => oracle.faultsOf(file, first, world.read(scene.pathOf(file))));
    faults.push(...(inspect?.(scene) ?? []));
    if (faults.length > 0) throw new Error(`${faults.join('\n')}\n${story(world, scene, upsets)}`);
    return { edits: oracle.edits, upsets, notices: world.notices };
  };
  return simulate(contents, play, { seed, hasLedgerFile: inspect !== undefined });
}

function story(world, { oracle, format, reads, isHasty, files, pathOf }, upsets) {
  const namesIn = (text = '') => format.parse(text)?.map(({ name, tick }) => (tick ? `${name}✓` : name));
  const at = (time) => (time - world.clock.zero).toFixed(4);
  const edits = [...oracle.edits, ...reads].map((edit) => {
    const { start, end, session, program, file, action, kind, glance, style, adds, removes, result, outcome } = edit;
    const what = [action, kind, glance && 'glance', style, adds && `+${adds}`, removes && `-${removes}`];
    return [
      at(start),
      at(end),
      session,
      program,
      file,
      ...what,
      result,
      outcome,
      outcome === 'done' && `=> ${namesIn(edit.left)}`,
    ]
      .filter(Boolean)
      .join(' ');
  });
  const notices = world.notices.map(
    ({ time, session, kind, path, reason }) => `${at(time)} to ${session}: ${kind} ${path}: ${reason}`,
  );
  const events = [...edits, ...notices].sort((a, b) => Number.parseFloat(a) - Number.parseFloat(b));
  return [`${isHasty ? 'hasty' : 'slow'}; ${upsets}`, ...events, ...files.map((file) => world.read(pathOf(file)))].join(
    '\n',
  );
}
