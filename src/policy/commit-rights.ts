import { shellWord } from '../common/text.js';
import type { Subject } from './write-rights.js';

/** For git, all guests count as one party. */
export function isSameParty(a: Subject, b: Subject): boolean {
  return a.traits.hasOwnIndex || b.traits.hasOwnIndex ? a.name === b.name : true;
}

export function releaseHint(holder: string, path: string): string {
  return `writefence release --session ${shellWord(holder)} ${shellWord(path)}`;
}
