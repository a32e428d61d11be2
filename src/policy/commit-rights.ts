import { shellWord } from '../common/text.js';
import type { Settings } from './settings.js';
import { type Denial, isDeclaredFor, type Subject } from './write-rights.js';

/** One session's unfinished work in a file. */
export interface Work {
  readonly session: Subject & { readonly lastWriteAt: number };
  /** When it last changed that file. */
  readonly time: number;
}

/** For git, all guests count as one party. */
export function isSameParty(a: Subject, b: Subject): boolean {
  return a.traits.hasOwnIndex || b.traits.hasOwnIndex ? a.name === b.name : true;
}

export function releaseHint(holder: Subject, path: string): string {
  return `writefence release --session ${shellWord(holder.name)} ${shellWord(path)}`;
}

/** Why the subject's commit may not hold this path. `undefined` if it may. */
export function denyCommit(
  subject: Subject,
  path: string,
  work: readonly Work[],
  settings: Settings,
  time: number,
): Denial | undefined {
  const { activeSeconds, abandonedSeconds } = settings.limits;
  const changedItToo = work.some(({ session }) => isSameParty(session, subject));
  const blocking = work.find(({ session, time: changedAt }) => {
    if (isSameParty(session, subject)) return false;
    if (!subject.traits.hasOwnIndex) return time - session.lastWriteAt < activeSeconds;
    return !changedItToo || time - changedAt < abandonedSeconds;
  });
  if (blocking) {
    const holder = blocking.session;
    const patience = subject.traits.hasOwnIndex ? 'to commit it or end' : `to rest for ${activeSeconds} s`;
    return {
      reason: `it holds unfinished work of ${holder.name}`,
      next: `commit without it, wait for ${holder.name} ${patience}, or have the user run: ${releaseHint(holder, path)}`,
      other: holder.name,
    };
  }
  if (!subject.traits.hasOwnIndex || isDeclaredFor(subject, path, settings)) return undefined;
  return {
    reason: `it is outside the write set of ${subject.name}`,
    next: 'commit without it: `git add -A && git commit` takes only your own work',
  };
}
