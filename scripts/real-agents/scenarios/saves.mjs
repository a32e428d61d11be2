// The rules for saves, which hooks make exact.
import { setTimeout as sleep } from 'node:timers/promises';
import { claude, codex, gemini, opencode, pi } from '../agents/index.mjs';
import { check, checkEqual } from '../report.mjs';
import { line, tells, text, withScene } from '../scene.mjs';

/** A shell's save still goes by pace: right after a read it is taken for a script's. */
const THINKING_MS = 3100;

/** Writes a whole file from memory, by a route on which the agent does not check that itself. */
export async function writeStale({ agent }, lane, path, content) {
  if (!agent.refusesStaleWrites) return lane.write(path, content);
  await sleep(THINKING_MS);
  return lane.shell(`cat > ${path} <<'END'\n${content}END`);
}

/** What the model has heard of a stale save when it should have. Codex with no sandbox may hear one call late. */
export async function hearing(lane, { agent, sandbox }, { news }) {
  return agent === codex && !sandbox ? `${news}\n${(await lane.shell('true')).news}` : news;
}

async function checkEdits(scene, main, other) {
  await main.read('edit.txt');
  await other.change('edit.txt', 3, 'theirs');
  let { news } = await main.edit('edit.txt', line(20), 'mine');
  if (scene.agent.refusesStaleWrites && /modified since/.test(news)) {
    await main.read('edit.txt');
    ({ news } = await main.edit('edit.txt', line(20), 'mine'));
  }
  const both = { 3: 'theirs', 20: 'mine' };
  checkEqual("an edit right after another's change keeps both", scene.read('edit.txt'), text(both), news);

  // The edit has carried line 3 along, but the model has not seen it.
  await other.change('edit.txt', 19, 'next door');
  ({ news } = await main.edit('edit.txt', 'mine', 'mine again'));
  const all = { ...both, 19: 'next door', 20: 'mine again' };
  checkEqual('so does one beside a line that the model never read', scene.read('edit.txt'), text(all), news);
  const outcomes = (await scene.changes()).filter(({ path }) => path === 'edit.txt').map(({ outcome }) => outcome);
  checkEqual('  each stands as written', [...new Set(outcomes)], ['ok']);

  if (scene.agent.refusesStaleWrites) return;
  ({ news } = await main.write('edit.txt', text({ 20: 'mine again', 28: 'later' })));
  checkEqual('a later write from memory keeps them', scene.read('edit.txt'), text({ ...all, 28: 'later' }), news);
}

async function checkStaleWrites(scene, main, other, variant) {
  const write = async (path, changes) => hearing(main, variant, await writeStale(scene, main, path, text(changes)));

  await main.read('merge.txt');
  await other.change('merge.txt', 3, 'theirs');
  let news = await write('merge.txt', { 27: 'mine' });
  checkEqual('a stale write is merged', scene.read('merge.txt'), text({ 3: 'theirs', 27: 'mine' }), news);
  check('  and the model is told', tells(news, 'merged', 'merge.txt', other.name), news);

  await main.read('clash.txt');
  await other.change('clash.txt', 3, 'theirs');
  for (const claim of ['one that clashes is refused', 'it is refused again when merely repeated']) {
    news = await write('clash.txt', { 3: 'mine' });
    checkEqual(claim, scene.read('clash.txt'), text({ 3: 'theirs' }), news);
    check('  and the model is told', tells(news, 'refused', 'clash.txt'), news);
  }
  await main.read('clash.txt');
  news = await write('clash.txt', { 3: 'mine' });
  checkEqual('it goes through once the model has read the file', scene.read('clash.txt'), text({ 3: 'mine' }), news);
}

export const saves = {
  name: 'saves',
  variants: [
    { agent: claude },
    { agent: codex, sandbox: true },
    { agent: codex, sandbox: false },
    ...[opencode, pi, gemini].map((agent) => ({ agent })),
  ],
  play(variant) {
    const files = { 'edit.txt': text(), 'merge.txt': text(), 'clash.txt': text() };
    return withScene({ ...variant, files }, async (scene) => {
      const other = await scene.session('colleague');
      const main = await scene.start();
      await checkEdits(scene, main, other);
      await checkStaleWrites(scene, main, other, variant);
      await main.end();
    });
  },
};
