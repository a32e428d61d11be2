import { defaultFreedom } from './names.js';
import { type Denial, denyWrite, mayWriteAtAll, type Subject, type World } from './write-rights.js';

/** HEAD, the index, refs, objects, config and hooks, in the git directory itself or in that of a submodule or worktree. */
const GITS_OWN =
  /^\.git(?:\/(?:modules|worktrees)\/.+?)?\/(?:(?:HEAD|index|packed-refs|config|config\.worktree|commondir|shallow)(?:\.lock)?$|(?:refs|reftable|logs|objects|hooks|writefence)(?:\/|$))/s;

/** Why the subject may not change this path in a git folder. `undefined` if it may. */
export function denyGitFile(subject: Subject, path: string, byGit: boolean, world: World): Denial | undefined {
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
