import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { encodeName } from '../common/names.js';
import { statInTree } from '../history/disk.js';
import { gitOutput, type Repository } from './repository.js';

/** A file as a commit has it. `blob` is absent if the commit deleted it, and `parentBlob` if it added it. */
export interface CommittedFile {
  /** From the repository's root. */
  path: string;
  mode: string;
  blob?: string | undefined;
  parentBlob?: string | undefined;
}

const SUBMODULE = '160000';
const PLAIN_INDEX = ['splitIndex', 'fsmonitor', 'ignoreStat', 'sparseCheckout'].flatMap((key) => [
  '-c',
  `core.${key}=false`,
]);
const DIFF_BY_CONTENT = [
  '-c',
  'diff.autoRefreshIndex=true',
  'diff',
  '--name-only',
  '--no-renames',
  '--no-relative',
  '-z',
];

/** The files that a commit changed from its first parent, and with `all` the rest of its files too. */
export function filesOfCommit(repository: Repository, commit: string, all: boolean): CommittedFile[] {
  const files = new Map<string, CommittedFile>();
  for (const entry of all ? repository.fields(['ls-tree', '-r', '-z', commit]) : []) {
    const [mode = '', , blob] = entry.split(/[ \t]/, 3);
    const path = entry.slice(entry.indexOf('\t') + 1);
    files.set(path, { path, mode, blob, parentBlob: blob });
  }
  const parent = repository.commitOf(`${commit}^`);
  const fields = repository.fields([
    'diff-tree',
    '-r',
    '-z',
    '--no-renames',
    '--no-commit-id',
    parent ?? '--root',
    commit,
  ]);
  for (let at = 0; at < fields.length; at += 2) {
    const [, mode = '', parentBlob, blob] = (fields[at] as string).split(' ').map((word) => word.replace(/^0+$/, ''));
    const path = fields[at + 1] as string;
    files.set(path, { path, mode, blob: blob || undefined, parentBlob: parentBlob || undefined });
  }
  return [...files.values()].filter((file) => file.mode !== SUBMODULE);
}

/** Those that are otherwise on disk. They are compared through a new index, so that no cached state can hide a change. */
export function differingFromDisk(repository: Repository, files: readonly CommittedFile[]): CommittedFile[] {
  const folder = mkdtempSync(join(tmpdir(), 'writefence-verify-'));
  try {
    const env = { ...process.env, GIT_INDEX_FILE: join(folder, 'index') };
    const entries = files.flatMap(({ mode, blob, path }) => (blob ? [`${mode} ${blob}\t${path}\0`] : []));
    // In the tree's repository, git that writes an index would first be given its own view of the whole tree.
    const hash = repository.run(['rev-parse', '--show-object-format']).toString().trim();
    const aside = {
      ...env,
      GIT_DIR: folder,
      GIT_COMMON_DIR: undefined,
      GIT_WORK_TREE: undefined,
      GIT_DEFAULT_HASH: hash,
    };
    gitOutput(folder, ['init', '-q', '--bare', '--template='], { env: aside });
    gitOutput(folder, [...PLAIN_INDEX, 'update-index', '-z', '--index-info'], {
      env: aside,
      input: encodeName(entries.join('')),
    });
    const changed = new Set(repository.fields([...PLAIN_INDEX, ...DIFF_BY_CONTENT], { env }));
    const isThere = (path: string): boolean => statInTree(repository.root, path)?.isDirectory() === false;
    return files.filter(({ path, blob }) => (blob ? changed.has(path) : isThere(path)));
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
