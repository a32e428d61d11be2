import { shellWord } from '../common/text.js';
import { isGuestName } from './traits.js';
import type { Subject } from './write-rights.js';

/** For git, all guests are one party. */
export function isOwn(session: Subject, name: string): boolean {
  return session.traits.hasOwnIndex ? name === session.name : isGuestName(name);
}

export function releaseHint(holder: string, path: string): string {
  return `writefence release --session ${shellWord(holder)} ${shellWord(path)}`;
}
