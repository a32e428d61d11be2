// Two agents of one kind, started by one shell without `run`.
import { AGENTS } from '../agents/index.mjs';
import { check, checkEqual } from '../report.mjs';
import { change, text, withScene } from '../scene.mjs';

async function checkTerminal(scene, agents, terminal) {
  const list = await scene.sh('for pid; do cut -d" " -f7 "/proc/$pid/stat"; done', ...agents.map(({ pid }) => pid));
  const [one, two] = list.split('\n').map(Number);
  check(`they have ${terminal ? 'the same' : 'no'} terminal`, one === two && (one !== 0) === terminal, list);
}

export const sideBySide = {
  name: 'side-by-side',
  variants: AGENTS.flatMap((agent) => [
    { agent, terminal: true, init: 'global' },
    { agent, terminal: false, init: 'none' },
  ]),
  play: (variant) =>
    withScene(variant, async (scene) => {
      scene.openLauncher(variant);
      const one = await scene.start({ name: 'one' });
      const two = await scene.start({ name: 'two' });
      await checkTerminal(scene, [one, two], variant.terminal);

      await change(one, 'shared.txt', 3, 'one');
      await change(two, 'shared.txt', 27, 'two');
      await change(two, 'theirs/a.txt', 1, 'two');
      await two.write('theirs/new.txt', 'two\n');
      checkEqual('the ledger tells them apart', await scene.writers('shared.txt'), [one.session, two.session]);

      const commit = await one.shell('git commit -am one');
      const committed = await scene.sh('git show --format=%s --name-only; git show HEAD:shared.txt');
      const own = `one\n\nshared.txt\n${text({ 3: 'one' })}`;
      checkEqual("`git commit -a` takes nothing of the other's", committed, own, commit.news);

      await change(one, 'shared.txt', 10, 'stashed');
      const stash = await one.shell('git stash -u');
      const left = ['shared.txt', 'theirs/a.txt', 'theirs/new.txt'].map((path) => scene.read(path));
      const others = [text({ 3: 'one', 27: 'two' }), text({ 1: 'two' }), 'two\n'];
      checkEqual("`git stash -u` takes its own line and nothing of the other's", left, others, stash.news);
      const pop = await one.shell('git stash pop');
      const all = text({ 3: 'one', 10: 'stashed', 27: 'two' });
      checkEqual('`git stash pop` brings it back', scene.read('shared.txt'), all, pop.news);
      await one.end();
      await two.end();
    }),
};
