import { defaultFreedom } from './names.js';
import { isRuntime, isShell } from './programs.js';
import { type Denial, denyWrite, mayWriteAtAll, type Subject, type World } from './write-rights.js';

/** HEAD, the index, refs, objects, config and hooks, in the git directory itself or in that of a submodule or worktree. */
const GITS_OWN =
  /^\.git(?:\/(?:modules|worktrees)\/.+?)?\/(?:(?:HEAD|index|packed-refs|config|config\.worktree|commondir|shallow)(?:\.lock)?$|(?:refs|reftable|logs|objects|hooks|writefence)(?:\/|$))/s;

/** What libgit2 and its like change: objects, logs, and the index and refs through their lock files. */
const STORED = /\/(?:objects|logs|refs)\/|\/(?:index|HEAD|packed-refs)(?:\.lock)?$/;
const OBJECT = /\/objects\/(?:[0-9a-f]{2}\/[0-9a-f]{38,}|pack\/pack-[0-9a-f]+\.\w+|info\/.+)$/;

export interface GitFileChange {
  readonly path: string;
  readonly kind: 'create' | 'change' | 'replace' | 'remove';
  readonly op: string;
  readonly program: string;
  /** Whether git's lock on the file is held. */
  isLocked(): boolean;
}

/** Whether a program that is not git makes this change as git would. isomorphic-git takes no lock, and writes in place. */
export function followsGitsWays({ path, kind, op, program, isLocked }: GitFileChange): boolean {
  if (!STORED.test(path) || isShell(program)) return false;
  if (path.endsWith('.lock') || op === 'mkdir' || op === 'rmdir' || op === 'utimes') return true;
  if (path.includes('/objects/'))
    return !OBJECT.test(path) || (kind !== 'remove' && op !== 'write') || kind === 'create';
  if (path.includes('/logs/')) return op === 'append' || kind === 'create' || isRuntime(program);
  return isLocked() || (isRuntime(program) && kind !== 'remove' && !path.endsWith('/HEAD'));
}

/** Why the subject may not change this path in a git folder. `undefined` if it may. */
export function denyGitFile(subject: Subject, path: string, byGit: boolean, world: World): Denial | undefined {
  // As a filter, Git LFS writes there even for `git status`.
  if (byGit && /\/lfs(?:\/|$)/.test(path)) return undefined;
  const inMainRepository = path === '.git' || path.startsWith('.git/');
  // A nested repository in a dependency folder is as free as the rest of it.
  if (!inMainRepository && defaultFreedom(path.slice(0, path.indexOf('/.git'))) === 'always') return undefined;
  if (!mayWriteAtAll(subject, world.settings)) {
    const reason = subject.traits.isUser ? 'guests are read-only here' : `the session ${subject.name} is read-only`;
    return { reason, next: 'use only git commands that read, such as status, diff and log' };
  }
  if (byGit) return undefined;
  if (!inMainRepository) return denyWrite(subject, path, world);
  if (subject.traits.isUser || (path !== '.git' && !GITS_OWN.test(path))) return undefined;
  return {
    reason: 'in a named session only git itself may change HEAD, the index, refs, objects, config and hooks',
    next: 'use a git command, or ask the user to do it',
  };
}

/** Where any session that may write can add a worktree. */
export const WORKTREE_FOLDERS = ['.claude/worktrees', '.worktrees'];
