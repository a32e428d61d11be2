import { appendFileSync, existsSync, mkdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { openSession } from '../lib/shell.mjs';

const UNFINISHED = '// Unfinished.\n';

/** A `fresh` tree has nothing installed or built. In a `used` one the person has done both, and committed the lock file. */
async function makeTree(workspace, project, way) {
  const root = join(workspace.folder(way), 'app');
  await workspace.sh(`cd "$1"; ${project.scaffold}`, dirname(root));
  for (const [path, content] of Object.entries({ ...project.files, [project.theirs]: '// Finished.\n' })) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    appendFileSync(join(root, path), content, { mode: content.startsWith('#!') ? 0o755 : 0o644 });
  }
  const use = way === 'used' ? [project.install, project.build, project.test] : ['git clean -qfdX'];
  await workspace.sh(`cd "$1"; git init -q; ${use.join('\n')}; git add -A; git commit -qnm start`, root);
  return root;
}

/** From the install to a commit. The lint and the hook each get something to fix. */
async function workAlone({ project, open, step, check, git, read }) {
  const { source, manifest, lock, dependencies, untidy, tidy } = project;
  const mine = await open('mine', [project.folder, manifest]);
  const edit = (name) => mine.run(`cat >>${source} <<'END'\n${untidy(name)}\nEND`);

  await step('install', [mine, project.install]);
  if (project.add) await step('add a dependency', [mine, project.add(dependencies[0])]);
  await edit('linted');
  await step('build', [mine, project.build]);
  await step('test', [mine, project.test]);
  await step('lint', [mine, project.lint]);
  check('the lint has made its fix', read(source).includes(tidy('linted')), read(source));
  await edit('hooked');
  await step('commit', [mine, project.commit ?? 'git add -A; git commit -m mine']);

  const committed = await git(`show HEAD:${source}`);
  check("the commit has the hook's fix", committed.includes(tidy('hooked')), committed);
  const paths = await git('show --format= --name-only');
  const expected = [source, ...(project.add ? [manifest, lock] : [])].filter(Boolean).sort();
  check(`the commit holds ${expected.join(', ')} and no more`, paths === `${expected.join('\n')}\n`, paths);
  for (const path of expected.filter((each) => each !== source))
    check(`its ${path} has the dependency`, (await git(`show HEAD:${path}`)).includes(dependencies[0]));
}

async function addAtOnce({ project, open, step, check, git, read, ledger }) {
  const { manifest, lock } = project;
  const added = project.dependencies.slice(1);
  const shells = [await open('left', [manifest]), await open('right', [manifest])];
  const firstWriter = async (file) =>
    (await ledger()).find(
      ({ session, op, path, to }) => op !== 'read' && session !== 'mine' && [path, to].includes(file),
    )?.session;
  const lacksNone = (text) => added.every((name) => text.includes(name));

  await step('two sessions add dependencies at once', ...shells.map((shell, n) => [shell, project.add(added[n])]));
  for (const path of [manifest, lock]) check(`${path} has both`, lacksNone(read(path)), read(path).slice(0, 2000));
  // The later one's line may stand in a block that the earlier one has made, and then needs its commit.
  const order = (await firstWriter(manifest)) === 'left' ? [0, 1] : [1, 0];
  for (const n of order)
    await step(`the one that added ${added[n]} commits`, [shells[n], 'git add -A; git commit -m dependency']);
  const left = await git(`diff HEAD -- ${manifest} ${lock}`);
  check('the two commits hold all of both files', left === '', left.slice(0, 2000));
}

/** Takes one project through a working day, and reports to `check`. */
export async function checkProject(workspace, project, way, check) {
  const root = await makeTree(workspace, project, way);
  await workspace.mount(root);
  const read = (path) => readFileSync(join(root, path), 'utf8');
  const git = (args) => workspace.sh(`git -C "$1" ${args}`, root);
  const ledger = async () =>
    (await workspace.sh('writefence -C "$1" export', root))
      .split('\n')
      .filter(Boolean)
      .map((line) => JSON.parse(line));
  const open = (name, write) => openSession(workspace, root, name, write);
  const step = async (claim, ...runs) => {
    const results = await Promise.allSettled(runs.map(([shell, script]) => shell.run(script)));
    const failure = results.find(({ status }) => status === 'rejected');
    if (failure) throw Object.assign(failure.reason, { claim });
    check(claim, true);
  };

  const { theirs } = project;
  const draft = join(dirname(theirs), 'draft.txt');
  const other = await open('other', [project.theirFolder]);
  await other.run(`echo '${UNFINISHED.trim()}' | tee -a ${theirs} >${draft}`);

  try {
    const scene = { project, open, step, check, git, read, ledger };
    await workAlone(scene);
    if (project.lock) await addAtOnce(scene);
  } catch (error) {
    check(error.claim ?? 'the day runs to its end', false, error.message);
  }

  await other.run(`git status --porcelain -- ${project.theirFolder}; cat ${theirs} ${draft} || true`);
  const intact = ` M ${theirs}\n?? ${draft}\n// Finished.\n${UNFINISHED}${UNFINISHED}`;
  check("the other's work is intact, and in no commit", other.output() === intact, other.output());
  if (project.fetches?.includes('pnpm')) {
    const store = /storeDir\W+?(\/[^"\n]*)/.exec(read('node_modules/.modules.yaml'))?.[1];
    const isOutside = store?.startsWith(workspace.env.HOME) && !existsSync(join(root, '.pnpm-store'));
    check('pnpm keeps its store outside the tree', isOutside, store);
  }
  const refused = (await ledger())
    .filter(({ outcome }) => outcome === 'refused')
    .map(({ session, process, op, path, reason }) => `${session} (${process}) ${op} ${path}: ${reason}`);
  check('nothing is refused', refused.length === 0, refused.slice(0, 20).join('\n'));
}
