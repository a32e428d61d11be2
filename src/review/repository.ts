import { spawnSync } from 'node:child_process';
import { join, relative } from 'node:path';
import type { Tree } from '../client/tree.js';
import { codeOf, messageOf, UserError, usageError } from '../common/errors.js';
import { decodeName } from '../common/names.js';

interface GitOptions {
  input?: Buffer | undefined;
  env?: NodeJS.ProcessEnv | undefined;
}

/** Runs git to its end. */
export function spawnGit(
  cwd: string,
  args: string[],
  options: GitOptions = {},
): { ok: boolean; out: Buffer; err: string } {
  const { status, stdout, stderr, error } = spawnSync('git', args, { cwd, maxBuffer: 2 ** 31, ...options });
  // A git that fails early leaves its input unread, and its own message says more.
  if (error && codeOf(error) !== 'EPIPE') throw new UserError(`cannot run git, which this needs: ${messageOf(error)}`);
  return { ok: status === 0, out: stdout, err: stderr.toString().trim() };
}

/** What git prints. A failure is thrown with git's own message. */
export function gitOutput(cwd: string, args: string[], options?: GitOptions): Buffer {
  const { ok, out, err } = spawnGit(cwd, args, options);
  if (!ok) throw new UserError(`git failed: ${err}`);
  return out;
}

/** The git repository around the working directory. Its root may lie above or below the tree's. */
export class Repository {
  private constructor(
    private readonly tree: Tree,
    readonly root: string,
  ) {}

  static find(tree: Tree): Repository | undefined {
    const { ok, out } = spawnGit(tree.cwd, ['rev-parse', '--show-toplevel']);
    return ok ? new Repository(tree, out.toString().slice(0, -1)) : undefined;
  }

  static of(tree: Tree): Repository {
    const repository = Repository.find(tree);
    if (repository) return repository;
    throw usageError(`git finds no repository at ${tree.cwd}: ${spawnGit(tree.cwd, ['status']).err}`);
  }

  run(args: string[], options?: GitOptions): Buffer {
    return gitOutput(this.root, args, options);
  }

  /** The fields that a command prints with `-z`. */
  fields(args: string[], options?: GitOptions): string[] {
    return decodeName(this.run(args, options)).split('\0').slice(0, -1);
  }

  /** What a command prints, without the last line's end, or `undefined` if it fails. */
  answer(args: string[]): string | undefined {
    const { ok, out } = spawnGit(this.root, args);
    return ok ? out.toString().trimEnd() : undefined;
  }

  isAncestor(commit: string, of: string): boolean {
    return this.answer(['merge-base', '--is-ancestor', commit, of]) !== undefined;
  }

  /** The id of the commit that `rev` names. */
  commitOf(rev: string): string | undefined {
    return this.answer(['rev-parse', '-q', '--verify', '--end-of-options', `${rev}^{commit}`]);
  }

  /** A path of the repository as seen from the tree's root. It starts with `../` if it lies outside. */
  treePathOf(path: string): string {
    return relative(this.tree.root, join(this.root, path));
  }
}
