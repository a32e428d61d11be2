// What goes wrong must block nobody and lose nothing.
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { claude, codex, gemini, opencode, pi } from '../agents/index.mjs';
import { eventually, family, kill } from '../processes.mjs';
import { check, checkEqual } from '../report.mjs';
import { change, fencedTo, text, withScene } from '../scene.mjs';
import { checkFenced } from './sub-agents.mjs';

const PROMPT_SECONDS = 60;
/** A call that takes longer has been blocked. */
const BLOCKED_MS = 10_000;

/** Checks that the parent can change a file which has `changes` in it, and commit all of it. */
async function checkTakeOver(scene, main, path, changes) {
  const edit = await change(main, path, 1, 'parent');
  const commit = await main.shell('git commit -am all');
  const committed = await scene.sh('git show "HEAD:$1"', path);
  const all = text({ ...changes, 1: 'parent' });
  checkEqual(`the parent writes in ${path}, and commits all the work there`, committed, all, edit.news, commit.news);
  check('  without being blocked', edit.ms < BLOCKED_MS, edit.ms);
}

function breakPreToolHook({ agent, workspace }) {
  const path = join(workspace.env.HOME, agent.preToolHook.file);
  const settings = JSON.parse(readFileSync(path, 'utf8'));
  for (const entry of settings.hooks[agent.preToolHook.event]) entry.hooks = [{ type: 'command', command: 'exit 1' }];
  writeFileSync(path, JSON.stringify(settings));
}

const failingHook = {
  name: 'failing-hook',
  variants: [claude, codex, gemini].map((agent) => ({ agent })),
  play: (variant) =>
    withScene(variant, async (scene) => {
      breakPreToolHook(scene);
      const main = await scene.start({ write: ['mine'] });
      const work = async (lane) => {
        const { news } = await change(lane, 'mine/a.txt', 9, 'work');
        checkEqual(`${lane.name} can edit`, scene.read('mine/a.txt'), text({ 9: 'work' }), news);
        await change(lane, 'theirs/a.txt', 9, 'stray');
        checkEqual('the fence still holds', scene.read('theirs/a.txt'), text());
      };
      await (scene.agent.delegate ? scene.withChildren(main, { child: fencedTo('mine') }, work) : work(main));
      await checkTakeOver(scene, main, 'mine/a.txt', { 9: 'work' });
      await main.end();
    }),
};

/** Stands in for a person, who allows everything but takes a minute over the word `slow`. */
const SLOW_PERSON = `if grep -q '"slow"'; then touch ~/asked; sleep ${PROMPT_SECONDS}; fi
echo '{"hookSpecificOutput":{"hookEventName":"PermissionRequest","decision":{"behavior":"allow"}}}'`;

/** Spares the edit with the word `quick` its prompt. */
const ALLOW_QUICK = `grep -q '"quick"' || exit 0
echo '{"hookSpecificOutput":{"hookEventName":"PreToolUse","permissionDecision":"allow"}}'`;

const hook = (command) => [{ hooks: [{ type: 'command', command }] }];

const openPrompt = {
  name: 'open-prompt',
  variants: ['one-asked', 'both-asked'].map((prompts) => ({ agent: claude, prompts })),
  play(variant) {
    const hooks = { PermissionRequest: hook(SLOW_PERSON) };
    if (variant.prompts === 'one-asked') hooks.PreToolUse = hook(ALLOW_QUICK);
    return withScene({ ...variant, rules: {}, hooks }, async (scene) => {
      const main = await scene.start();
      const tasks = { A: fencedTo('shared.txt', 'mine'), B: fencedTo('shared.txt', 'theirs') };
      await scene.withChildren(main, tasks, async (a, b) => {
        const waiting = change(a, 'shared.txt', 9, 'slow');
        check('a prompt is open', await eventually(() => existsSync(join(scene.workspace.env.HOME, 'asked'))));
        const { ms, news } = await change(b, 'shared.txt', 20, 'quick');
        checkEqual('a sibling edits the same file meanwhile', scene.read('shared.txt'), text({ 20: 'quick' }), news);
        check(`  without being blocked (${Math.round(ms)} ms)`, ms < BLOCKED_MS);
        if (/modified since/.test((await waiting).result)) await change(a, 'shared.txt', 9, 'slow');
        const [quick, slow] = [await scene.sessionWith('theirs'), await scene.sessionWith('mine')];
        // No event says which of two open prompts has been answered, until its result.
        const first = variant.prompts === 'both-asked' ? quick?.parent : quick?.name;
        checkEqual('the ledger names no edit wrongly', await scene.writers('shared.txt'), [first, slow?.name]);
        checkEqual('each has its own work', [quick?.unfinished, slow?.unfinished], [['shared.txt'], ['shared.txt']]);
      });
      await checkTakeOver(scene, main, 'shared.txt', { 9: 'slow', 20: 'quick' });
      await main.end();
    });
  },
};

const killedChild = {
  name: 'killed-child',
  variants: [claude, codex, pi].map((agent) => ({ agent })),
  play: (variant) =>
    withScene(variant, async (scene) => {
      const main = await scene.start();
      const child = scene.model.lane('child', fencedTo('mine'));
      const [killChild] = await Promise.all([scene.agent.startDoomed(main, child), child.begin()]);
      await change(child, 'mine/a.txt', 9, 'child');
      check('the child has a write set', (await scene.sessionWith('mine')) !== undefined);

      // It dies in the middle of a call, whose command may outlive it.
      const note = join(scene.workspace.env.HOME, 'pids');
      child.shell(`echo $PPID $$ > ~/pids.new; mv ~/pids.new ${note}; sleep 60`).catch(() => {});
      await eventually(() => existsSync(note));
      const [pid, shell] = readFileSync(note, 'utf8').split(' ').map(Number);
      scene.workspace.atEnd(() => kill(family(shell)));
      child.isFinished = true;
      await killChild(pid);

      await checkTakeOver(scene, main, 'mine/a.txt', { 9: 'child' });
      await main.end();
    }),
};

const restart = {
  name: 'restart',
  variants: [claude, codex, opencode, pi].map((agent) => ({ agent })),
  play: (variant) =>
    withScene(variant, async (scene) => {
      const main = await scene.start();
      const children = async () =>
        (await scene.sessions())
          .filter(({ parent }) => parent === main.session)
          .map(({ name, write }) => `${name}: ${write}`)
          .sort();
      await scene.withChildren(main, { A: fencedTo('mine'), B: fencedTo('theirs') }, async (a, b) => {
        await Promise.all([change(a, 'mine/a.txt', 9, 'before'), b.read('theirs/a.txt')]);
        const before = await children();
        const names = [(await scene.sessionWith('mine'))?.name, (await scene.sessionWith('theirs'))?.name];
        check('there are two child sessions', before.length === 2, before);

        process.kill(scene.daemon, 'SIGKILL');
        await scene.workspace.mount(scene.root);
        checkEqual('they keep their names and write sets', await children(), before);
        await checkFenced(scene, a, names[0], 'mine/b.txt', 'theirs/b.txt');
        await checkFenced(scene, b, names[1], 'theirs/a.txt', 'shared.txt');
      });
      await checkTakeOver(scene, main, 'mine/a.txt', { 9: 'before' });
      await main.end();
    }),
};

export const mishaps = [failingHook, openPrompt, killedChild, restart];
