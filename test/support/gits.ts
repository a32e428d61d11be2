import { existsSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect } from 'vitest';
import { eventually, scratchTree, succeeded } from './tree.js';

/** The system's git, and a newer one where `WRITEFENCE_TEST_GIT` names it. */
export const GITS = ['/usr/bin/git', process.env.WRITEFENCE_TEST_GIT].filter(Boolean);

const FILES = { 'a/f': 'a\n', 'a/g': 'g\n', 'b/f': 'b\n', 'b/g': 'g\n', common: '1\n2\n3\n4\n' };

/** A mounted tree in which `git` is that program, for the daemon too. `setUp` runs before the mount. */
export async function treeWith(git, setUp) {
  const tree = await scratchTree();
  tree.env.PATH = `${tree.env.PATH.split(':')[0]}:${dirname(git)}:${tree.env.PATH}`;
  tree.env.GIT_EDITOR = 'true';
  if (setUp) succeeded(await tree.sh(`set -e; ${setUp}`));
  await tree.mount();
  return tree;
}

/** The same with a repository that has one commit. */
export function repository(git, setUp = 'true') {
  const writes = Object.entries(FILES).map(([name, content]) => `printf '${content}' > ${name}`);
  return treeWith(git, `git init -q; mkdir a b; ${writes.join('; ')}; git add -A; git commit -qm start; ${setUp}`);
}

/** The output of a script that must succeed. */
export async function output(who, script) {
  return succeeded(await who.sh(script)).stdout;
}

export const FILES_OF_HEAD = 'git show --format= --name-only HEAD';

/** All that a refused command must leave as it was. */
export const EVERYTHING = `git ls-files -s; git for-each-ref; git symbolic-ref -q HEAD; git rev-parse HEAD; git stash list; git reflog
  git status --porcelain=v2 --branch; find . -name .git -prune -o -printf '%p %m\\n' -type f -exec grep -H '' {} + | sort
  find .git -name '*.lock' -o -name 'MERGE_*' -o -name 'rebase-*'`;

export async function expectEachFailsWhole(who, git, commands) {
  const before = await output(who, EVERYTHING);
  for (const command of commands) {
    expect((await who.sh(`${git} ${command}`)).code, command).not.toBe(0);
    expect(await output(who, EVERYTHING), command).toBe(before);
  }
}

/** Shell code that says that it has got this far, and stays until `resume`. */
export const PAUSE = 'touch ../paused; until [ -e ../go ]; do sleep 0.02; done; rm ../paused ../go';
export const paused = (tree) => eventually(() => existsSync(join(tree.base, 'paused')));
export const resume = (tree) => writeFileSync(join(tree.base, 'go'), '');

/** Shell code that commits a config. */
export const configured = (config) =>
  `echo '${JSON.stringify(config)}' > .writefence.json; git add -A; git commit -qm config`;

/** Shell code that commits files of the numbers 1 to 20, a line each. They are old, as most files are. */
export const numbered = (...files) =>
  `for f in ${files.join(' ')}; do seq 20 > $f; touch -d '1 hour ago' $f; done; git add -A; git commit -qm numbers`;

/** The lines of such a text that are no numbers. */
export const wordsIn = (text) =>
  text
    .split(/\r?\n/)
    .filter((line) => /\D/.test(line))
    .join(' ');

/** Shell code that installs a hook. The body has no single quote. */
export function hook(folder, name, body) {
  return `mkdir -p ${folder}; printf '#!/bin/sh -e\\n%s\\n' '${body}' > ${folder}/${name}; chmod +x ${folder}/${name}`;
}
