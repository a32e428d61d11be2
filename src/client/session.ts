import type { SessionSpec } from '../control/protocol.js';
import { writeStamp } from '../linux/stamp.js';
import { ask } from './control.js';

/** Starts a named session and makes this process, and all that it starts from now on, part of it. Returns its name. */
export function enterSession(root: string, spec: SessionSpec): string {
  const { name, stamp } = ask(root, 'start', spec);
  writeStamp(0, stamp);
  return name;
}
