import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { PROJECT } from '../lib/workspace.mjs';
import { FILESYSTEMS, serveCopies } from './filesystems.mjs';
import { interleave } from './rounds.mjs';
import { sourceLines, writeSampleTree } from './sample-tree.mjs';
import { formatNumber } from './tables.mjs';

const COMMIT = 'git add -A; git commit -qm change';

/** Changes 50 files all over the tree, one of which the timed session changes too. */
export const OTHERS_WORK = `set -- $(git ls-files src | awk -v step=$(($(git ls-files src | wc -l) / 50)) 'NR % step == 0')
  sed -i '1i// theirs' src/p0/d0/f1.ts "\${@:1:34}"; rm "\${@:35:5}"; for f in "\${@:40:10}"; do echo new > $f.new.ts; done`;

/** Serves copies of a repository, on the disk and on the mount, each with a session and a neighbour. */
export async function serveBoth(workspace, template, neighbourScript = 'true') {
  await workspace.commitAll(template);
  const places = await serveCopies(workspace, template);
  const shells = {};
  for (const [name, place] of Object.entries(places)) {
    await (await place.shell('neighbour', ['src'])).run(neighbourScript);
    shells[name] = await place.shell('bench', ['src']);
  }
  /** Times a script in both, or one for each, after one run to warm up. */
  return async (rounds, script) => {
    const run = (name) => shells[name].run(script[name] ?? script);
    for (const name of Object.keys(shells)) await run(name);
    return interleave(rounds, Object.keys(places), async (name) => {
      await places.writefence.settle();
      return run(name);
    });
  };
}

export async function measureCommit(workspace, { rounds, size }) {
  const template = workspace.folder('template');
  const files = Math.ceil(10_000 * size);
  writeSampleTree(join(template, 'src'), files, 1000);
  const time = await serveBoth(workspace, template, OTHERS_WORK);
  const status = await time(rounds * 5, 'git status');
  const commit = (file) => time(rounds * 3, `echo // >> src/p0/d0/${file}; ${COMMIT}`);
  const [alone, together] = [await commit('f2.ts'), await commit('f1.ts')];
  return [
    {
      name: `warm \`git status\` among ${files} files, 50 of them another's unfinished work, on the disk`,
      value: status.disk,
      unit: 'ms',
    },
    { name: 'the same on the mount', value: status.writefence / status.disk, unit: '×', limit: 1.25 },
    { name: '`git add -A && git commit` there, on the disk', value: alone.disk, unit: 'ms' },
    { name: 'what the mount adds to it', value: alone.writefence - alone.disk, unit: 'ms', limit: 50 },
    {
      name: 'the same in a file that both have changed',
      value: together.writefence - together.disk,
      unit: 'ms',
      limit: 50,
    },
  ];
}

/** How 24,000 saves are spread. Sessions that take `turns` each change a line of their own in the same files. */
const LONG_RUNS = {
  'of one file': { files: 1, sessions: 1 },
  'by eight sessions, of 100 files each': { files: 100, sessions: 8 },
  'by eight sessions, each of another file': { files: 3000, sessions: 8 },
  'by four sessions in turns, of the same 400 files': { files: 400, sessions: 4, turns: true },
};

const saving = (folder, files, line, passes) => `cd ${folder}; for _ in {1..${passes}}; do for f in {1..${files}}; do
  mapfile lines < $f; lines[${line}]="$BASHPID $((++saves))"$'\\n'; printf %s "\${lines[@]}" > $f; done; done`;

export async function measureCommitAfterSaves(workspace, { size }) {
  const figures = [];
  for (const [title, { sessions, turns, ...run }] of Object.entries(LONG_RUNS)) {
    const files = Math.ceil(run.files * size);
    const passes = Math.ceil((24_000 * size) / files / sessions);
    const folders = Array.from({ length: sessions }, (_, n) => (turns ? 'common' : `s${n}`));
    const root = workspace.folder(`run${figures.length}`);
    for (const folder of folders) {
      mkdirSync(join(root, folder), { recursive: true });
      for (let file = 1; file <= files; file++) writeFileSync(join(root, folder, `${file}`), sourceLines(20).join(''));
    }
    await workspace.commitAll(root);
    const place = await FILESYSTEMS.writefence.serve(workspace, root);
    const shells = await Promise.all(folders.map((folder, n) => place.shell(`s${n}`, [folder])));
    const save = (n, times) => shells[n].run(saving(folders[n], files, 2 * n, times));
    if (turns) for (let turn = 0; turn < passes * sessions; turn++) await save(turn % sessions, 1);
    else await Promise.all(shells.map((_, n) => save(n, passes)));
    const name = `a session's commit right after ${formatNumber(passes * files * sessions)} saves ${title}`;
    figures.push({ name, value: await shells[0].run(COMMIT), unit: 'ms', limit: 1000 });
    await place.settle();
  }
  return figures;
}

export async function writeOwnProject(workspace) {
  const template = workspace.folder('template');
  await workspace.sh(
    'cd "$1"; git archive HEAD | tar x -C "$2"; cp -a node_modules/. "$2/node_modules"; cp -a dist "$2"',
    PROJECT,
    template,
  );
  return template;
}

export async function measureLoop(workspace, { rounds }) {
  const template = await writeOwnProject(workspace);
  const script = `echo // >> src/common/text.ts; sed -i '$s/$/ edited/' src/common/text.ts
    npm run -s typecheck; npm run -s test:unit; ${COMMIT}`;
  const times = await (await serveBoth(workspace, template))(rounds, script);
  return [
    { name: 'edit, type-check, unit tests and commit on this project, on the disk', value: times.disk, unit: 'ms' },
    { name: 'the same on the mount', value: times.writefence / times.disk, unit: '×', limit: 1.15 },
  ];
}
