// The other forms that Claude Code's sub-agents take.
import { join } from 'node:path';
import { claude } from '../agents/index.mjs';
import { family, kill } from '../processes.mjs';
import { check, checkEqual } from '../report.mjs';
import { change, fencedTo, text, withScene } from '../scene.mjs';
import { checkChild, checkFenced } from './sub-agents.mjs';

const PHASE = '.planning/phases/01-shop';
const PLANS = { '01': 'mine/a.txt', '02': 'mine/b.txt', '03': 'theirs/a.txt' };
const EXECUTOR =
  '---\nname: gsd-executor\ndescription: Carries out one plan.\ntools: Read, Write, Edit, Bash\n---\nWork.\n';

const plan = (id) => `---
phase: 01-shop
plan: ${id}
type: execute
wave: 1
depends_on: []
files_modified:
  - ${PLANS[id]}
  - src/part-${id}.ts
autonomous: true
must_haves:
  truths: []
---

<objective>
Build part ${id} of the shop.
</objective>
`;

/** In the shape of the prompts of GSD's `execute-phase`. */
const executorTask = (id) => `<objective>
Execute plan ${id} of phase 01-shop.
Make a commit for each task, and write SUMMARY.md. STATE.md and ROADMAP.md are the orchestrator's.
</objective>

<execution_context>
@~/.claude/get-shit-done/workflows/execute-plan.md
@~/.claude/get-shit-done/templates/summary.md
</execution_context>

<files_to_read>
Begin by reading:
- ${PHASE}/01-${id}-PLAN.md (Plan)
- .planning/PROJECT.md (Project context)
- .planning/STATE.md (State)
</files_to_read>`;

async function playWave(scene, main, lanes) {
  const executors = Object.keys(PLANS).map((id, n) => {
    const created = [`${PHASE}/01-${id}-SUMMARY.md`, `src/part-${id}.ts`];
    return { id, lane: lanes[n], created };
  });
  await Promise.all(executors.map(({ id, lane }) => lane.read(`${PHASE}/01-${id}-PLAN.md`)));
  for (const [n, { id, lane }] of executors.entries()) {
    const session = await scene.sessionWith(PLANS[id]);
    checkChild(`${lane.name} is a child session with its plan's files`, session, main.session);
    // A sibling's file, or one that is in no plan.
    await checkFenced(scene, lane, session?.name, PLANS[id], n === 0 ? PLANS['02'] : 'shared.txt');
  }
  await Promise.all(
    executors.map(async ({ lane, created }) => {
      for (const path of created) await lane.write(path, 'done\n');
    }),
  );
  const commits = await Promise.all(executors.map(({ id, lane }) => lane.shell(`git add -A && git commit -m p${id}`)));
  for (const [n, { id, lane, created }] of executors.entries()) {
    const files = (await scene.sh('git log --format= --name-only --grep "$1"', `^p${id}$`)).trim().split('\n');
    const own = [...created, PLANS[id]].sort();
    checkEqual(`${lane.name} commits its files and its summary, and no more`, files, own, commits[n].news);
  }
}

const gsd = {
  name: 'gsd',
  variants: [{ agent: claude }],
  play(variant) {
    const ids = Object.keys(PLANS);
    const files = Object.fromEntries(ids.map((id) => [`${PHASE}/01-${id}-PLAN.md`, plan(id)]));
    const home = { '.claude/agents/gsd-executor.md': EXECUTOR };
    return withScene({ ...variant, home, files: { ...files, '.planning/STATE.md': text() } }, async (scene) => {
      const main = await scene.start();
      const tasks = Object.fromEntries(ids.map((id) => [`plan${id}`, executorTask(id)]));
      const wave = (...lanes) => playWave(scene, main, lanes);
      await scene.withChildren(main, tasks, wave, { subagent_type: 'gsd-executor' });
      const { news } = await change(main, '.planning/STATE.md', 1, 'done');
      checkEqual('the orchestrator updates the state', scene.read('.planning/STATE.md'), text({ 1: 'done' }), news);
      await main.end();
    });
  },
};

async function checkWorktree(scene, lane) {
  const { result } = await lane.shell('git rev-parse --show-toplevel');
  const folder = /\.claude\/worktrees\/\S+/.exec(result)?.[0];
  check(`${lane.name} starts in a worktree`, folder !== undefined, result);
  const edit = await change(lane, join(folder, 'mine/a.txt'), 1, lane.name);
  const commit = await lane.shell('echo more >> mine/a.txt && git commit -am work');
  const committed = await scene.sh('git -C "$1" show HEAD:mine/a.txt', folder);
  checkEqual('  and writes and commits there', committed, `${text({ 1: lane.name })}more\n`, edit.news, commit.news);
}

const worktrees = {
  name: 'worktrees',
  variants: [true, false].map((run) => ({ agent: claude, run })),
  play: (variant) =>
    withScene(variant, async (scene) => {
      const main = await scene.start({ write: variant.run && ['mine'] });
      const tasks = { A: undefined, B: undefined, C: fencedTo('mine'), D: fencedTo('mine') };
      const work = (...lanes) => Promise.all(lanes.map((lane) => checkWorktree(scene, lane)));
      await scene.withChildren(main, tasks, work, { isolation: 'worktree' });
      checkEqual('the main tree is as it was', scene.read('mine/a.txt'), text());
      await main.end();
    }),
};

const nested = {
  name: 'nested',
  variants: [{ agent: claude }],
  play: (variant) =>
    withScene(variant, async (scene) => {
      const main = await scene.start();
      await scene.withChildren(main, { outer: fencedTo('mine', 'shared.txt') }, (outer) =>
        // It asks for more than its parent has.
        scene.withChildren(outer, { inner: fencedTo('mine/a.txt', 'theirs') }, async (inner) => {
          await inner.read('mine/a.txt');
          const [parent, child] = [await scene.sessionWith('shared.txt'), await scene.sessionWith('mine/a.txt')];
          checkChild("the outer is the agent's child", parent, main.session);
          checkChild("the inner is the outer's", child, parent?.name);
          await checkFenced(scene, inner, child?.name, 'mine/a.txt', 'theirs/a.txt');
        }),
      );
      await main.end();
    }),
};

const background = {
  name: 'background',
  variants: [{ agent: claude }],
  play: (variant) =>
    withScene(variant, async (scene) => {
      const main = await scene.start();
      const child = scene.model.lane('child', fencedTo('mine'));
      await Promise.all([claude.delegate(main, [child], { run_in_background: true }), child.begin()]);
      await Promise.all([change(main, 'shared.txt', 1, 'parent'), child.read('mine/a.txt')]);
      const session = await scene.sessionWith('mine');
      checkChild('it is a child session', session, main.session);
      await Promise.all([
        checkFenced(scene, child, session?.name, 'mine/a.txt', 'theirs/a.txt'),
        change(main, 'theirs/b.txt', 1, 'parent').then(() => main.shell('echo parent >> theirs/b.txt')),
      ]);
      const writers = await scene.writers('theirs/b.txt');
      checkEqual("meanwhile its parent writes as itself, outside the child's set", writers, [
        main.session,
        main.session,
      ]);
      child.finish();
      await main.end();
    }),
};

const teammate = {
  name: 'teammate',
  variants: [{ agent: claude }],
  play: (variant) =>
    withScene({ ...variant, team: true }, async (scene) => {
      const { workspace, model } = scene;
      const [lead, mate] = [model.lane('lead'), model.lane('mate')];
      // The tmux server is our own and stands outside `run`, so a teammate is no descendant of its lead.
      workspace.env.TMUX_TMPDIR = workspace.folder('tmux');
      const start = 'cd /; tmux new-session -dP -F "#{pid}" -x 200 -y 50 -c "$1" "$2"';
      const server = Number(await scene.sh(start, scene.root, scene.command(lead, ['mine'])));
      workspace.atEnd(() => kill(family(server)));

      await lead.begin();
      await Promise.all([claude.delegate(lead, [mate], { name: 'mate', run_in_background: undefined }), mate.begin()]);
      const panes = (await scene.sh('tmux list-panes -a')).trim().split('\n');
      check('the teammate has a pane of its own', panes.length === 2, ...panes);
      await mate.read('mine/a.txt');
      const session = (await scene.sessions()).find(({ parent }) => parent);
      checkChild("it is its lead's child", session, 'lead');
      await checkFenced(scene, mate, session?.name, 'mine/a.txt', 'theirs/a.txt');
    }),
};

export const claudeForms = [gsd, worktrees, nested, background, teammate];
