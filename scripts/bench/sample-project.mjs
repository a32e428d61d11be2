import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';

/** None of them has a dependency beyond these, so the install is the same everywhere. */
const DEPENDENCIES = {
  'date-fns': '3.6.0',
  'lodash-es': '4.17.21',
  rxjs: '7.8.1',
  tslib: '2.8.1',
  typescript: '5.0.4',
};

const TSCONFIG = {
  compilerOptions: { strict: true, noEmit: true, target: 'es2018', moduleResolution: 'node', lib: ['esnext', 'dom'] },
  include: ['src/index.ts'],
};

/**
 * A repository whose `src` is that of RxJS. Its branch `vendored` has date-fns' locales too, and npm's cache in the
 * workspace has its dependencies.
 */
export async function writeSampleProject(workspace, root) {
  const files = {
    'package.json': JSON.stringify({ name: 'sample', private: true, dependencies: DEPENDENCIES }),
    'tsconfig.json': JSON.stringify(TSCONFIG),
    '.gitignore': 'node_modules',
    'NOTES.md': '# Notes',
  };
  for (const [name, text] of Object.entries(files)) writeFileSync(join(root, name), `${text}\n`);
  const cache = join(workspace.env.HOME, '.npm');
  // With the user's own settings, which know the way to the registry.
  const flags = ['--silent', '--ignore-scripts', '--omit-lockfile-registry-resolved=false', '--cache', cache];
  execFileSync('npm', ['install', '--no-audit', ...flags], { cwd: root });
  writeFileSync(join(workspace.env.HOME, '.npmrc'), 'audit=false\nfund=false\nupdate-notifier=false\n');
  await workspace.sh('cd "$1"; cp -r node_modules/rxjs/src src', root);
  await workspace.commitAll(root);
  await workspace.sh(
    `cd "$1"; git switch -qc vendored; cp -r node_modules/date-fns/locale vendor; git add -A; git commit -qm vendor
    git switch -q main; git gc -q`,
    root,
  );
}
