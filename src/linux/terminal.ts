import { AT_FDCWD, O_RDONLY, openAt, using } from './files.js';
import { bind } from './libc.js';

const tcgetpgrp = bind<[number]>('int tcgetpgrp(int)');
const tcsetpgrp = bind<[number, number]>('int tcsetpgrp(int, int)');

/** The process group of a process, 0 being this one; -1 if it is gone. */
export const groupOf = bind<[number]>('int getpgid(int)');

/** `undefined` without a terminal. */
function withTerminal(use: (fd: number) => number): number | undefined {
  try {
    return using(openAt(AT_FDCWD, '/dev/tty', O_RDONLY), use);
  } catch {
    return undefined;
  }
}

/** The process group that has this process's terminal. */
export function foregroundGroup(): number | undefined {
  return withTerminal(tcgetpgrp);
}

export function giveTerminalTo(group: number): void {
  withTerminal((fd) => tcsetpgrp(fd, group));
}
