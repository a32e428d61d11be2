import { expect, test } from 'vitest';
import { GITS, output, treeWith } from '../support/gits.js';
import { seededRandom } from '../support/random.js';
import { succeeded } from '../support/tree.js';

const SEEDS = Number(process.env.WRITEFENCE_GIT_SEEDS ?? 4);
const FIRST_SEED = Number(process.env.WRITEFENCE_FIRST_SEED ?? 1);
const STEPS = 14;
const SESSIONS = ['A', 'B', 'C', 'D'];
const FILES = Array.from({ length: 10 }, (_, index) => `f${index}.txt`);
/** Each session has three lines of each file, apart from the others': `stash pop` is git's own merge. */
const SLOTS = [0, 1, 2];

const SET_UPS = {
  'plain files': '',
  autocrlf: 'git config core.autocrlf true; git config core.safecrlf false',
  'a clean filter': `git config filter.strip.clean 'sed /^output/d'; echo '*.txt filter=strip' > .gitattributes; sed -i '$a output' *.txt`,
  'a filter that hides the text': `git config filter.z.clean 'tr a-z n-za-m'; git config filter.z.smudge 'tr a-z n-za-m'; echo '*.txt filter=z' > .gitattributes`,
  LFS: "git lfs install --local; git lfs track '*.txt'",
};

/** The value of each slot in `grep`'s lines, by `file session slot`. */
function slotsIn(listing) {
  const lines = [...listing.matchAll(/^(f\d\.txt):([A-D]\d) (\w+)\r?$/gm)];
  expect(lines.length, listing.replace(/^.*between\r?\n/gm, '').replaceAll('\n', ' ')).toBe(
    FILES.length * SESSIONS.length * SLOTS.length,
  );
  return Object.fromEntries(lines.map(([, file, slot, value]) => [`${file} ${slot}`, value]));
}
const slotsOf = (commit) =>
  `for f in ${FILES.join(' ')}; do git cat-file --filters ${commit}:$f | sed "s/^/$f:/"; done`;
const only = (name, slots) => Object.fromEntries(Object.entries(slots).filter(([key]) => key.includes(` ${name}`)));

/** One session's random day. It returns, by message, the lines that each of its commits must have. */
async function work(agent, name, seed, start, variant) {
  const stashesWhole = variant === 'LFS';
  const random = seededRandom(`${seed} ${name}`);
  let [committed, tree, stashed] = [only(name, start), only(name, start), undefined];
  const commits = new Map();
  const changed = () => Object.entries(tree).filter(([key, value]) => committed[key] !== value);
  const run = async (script) => {
    const result = await agent.sh(`${script} || { cat .writefence/why; exit 1; }`);
    expect(result.code, `seed ${seed}, ${name}: ${script}\n${result.stdout}${result.stderr}`).toBe(0);
  };
  const commit = async (message) => {
    await run(['git commit -qam', 'git add -A && git commit -qm'][random(2)].concat(' ', message));
    committed = tree;
    commits.set(message, tree);
  };
  const pop = async () => {
    await run('git stash pop -q');
    [tree, stashed] = [{ ...tree, ...stashed }, undefined];
  };
  for (let step = 0; step < STEPS; step++) {
    const [choice, file, slot] = [random(8), FILES[random(random(2) ? 3 : 10)], `${name}${random(SLOTS.length)}`];
    if (choice === 0 && changed().length > 0) await commit(`${name}-${step}`);
    else if (choice === 1) {
      await run(['git reset -q --hard', 'git checkout -q -- .'][random(2)]);
      tree = committed;
    } else if (choice < 4 && stashed && changed().length === 0) await pop();
    else if (choice < 4 && !stashed && changed().length > 0) {
      // git cannot merge two pointers of LFS, so there a stash must come back before another commits.
      await run(stashesWhole ? `flock ../turn sh -c 'git stash -q && git stash pop -q'` : 'git stash -q');
      if (!stashesWhole) [stashed, tree] = [Object.fromEntries(changed()), committed];
    } else if (!stashed?.[`${file} ${slot}`]) {
      const edit = `sed -i 's/^${slot} [a-z0-9]*/${slot} v${step}/' ${file}`;
      // Another's checkout may give every line a CR while sed runs. That clashes, and happens to a file only once.
      await run(variant === 'autocrlf' ? `${edit} || ${edit}` : edit);
      tree = { ...tree, [`${file} ${slot}`]: `v${step}` };
    }
    expect(only(name, slotsIn(await output(agent, 'grep "" f?.txt'))), `seed ${seed}, ${name}, step ${step}`).toEqual(
      tree,
    );
  }
  if (changed().length > 0) await commit(`${name}-last`);
  if (stashed) await pop().then(() => commit(`${name}-popped`));
  return commits;
}

const runs = Array.from({ length: SEEDS }, (_, index) => FIRST_SEED + index).flatMap((seed) => {
  const variants = Object.keys(SET_UPS).slice(1);
  const chosen = process.env.WRITEFENCE_GIT_SEEDS ? variants : seed <= 8 ? [variants[seed % variants.length]] : [];
  return ['plain files', ...chosen].map((variant) => [variant, seed] as const);
});

test.each(runs)(
  'four sessions commit, stash and reset their own lines of ten files at once: %s, seed %i',
  async (variant, seed) => {
    const text = SLOTS.flatMap((slot) => SESSIONS.map((name) => `${name}${slot} start\\nbetween\\n`)).join('');
    const checkOut = seed % 2 ? 'rm *.txt; git checkout -q .' : 'true';
    const tree = await treeWith(
      GITS[(seed >> 1) % GITS.length],
      `git init -q; for f in ${FILES.join(' ')}; do printf '${text}' > $f; done; ${SET_UPS[variant] || 'true'}; git add -A; git commit -qm start; ${checkOut}
      touch -d '1 hour ago' *.txt; git status`,
    );
    const start = slotsIn(await output(tree, slotsOf('HEAD')));
    const agents = await Promise.all(SESSIONS.map((name) => tree.agent(name)));
    if (variant === 'LFS')
      for (const agent of agents) {
        const { sh } = agent;
        agent.sh = (script) =>
          sh.call(agent, script.includes('git commit') ? `exec 9> ../turn; flock -s 9; ${script}` : script);
      }
    const made = await Promise.all(SESSIONS.map((name, index) => work(agents[index], name, seed, start, variant)));

    const expected = new Map<string, any>(made.flatMap((commits) => [...commits]));
    const log = (await output(tree, "git log --reverse --format='%H %s'")).trim().split('\n').slice(1);
    expect(log.length).toBe(expected.size);
    let slots = start;
    for (const [commit, message] of log.map((line) => line.split(' '))) {
      slots = { ...slots, ...expected.get(message) };
      expect(slotsIn(await output(tree, slotsOf(commit))), message).toEqual(slots);
    }
    expect(slotsIn(await output(tree, 'grep "" f?.txt'))).toEqual(slots);
    expect((await tree.json('status')).sessions.flatMap(({ unfinished }) => unfinished)).toEqual([]);
    succeeded(await tree.cli('unmount', '--force'));
    expect(await output(tree, 'git diff HEAD; git stash list; git fsck --no-dangling 2>&1')).toBe('');
  },
);
