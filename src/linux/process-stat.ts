import { readFileSync } from 'node:fs';

// Free of koffi, which takes a command as long to load as all the rest.

export interface ProcessStat {
  readonly isZombie: boolean;
  readonly parent: number;
  readonly sessionId: number;
  readonly hasTerminal: boolean;
  /** In clock ticks since the machine started. */
  readonly forkedAt: number;
}

/** The program's name in `/proc/PID/stat` may hold spaces and brackets. */
export function parseProcessStat(text: string): ProcessStat {
  const fields = text.slice(text.lastIndexOf(')') + 2).split(' ');
  return {
    isZombie: fields[0] === 'Z',
    parent: Number(fields[1]),
    sessionId: Number(fields[3]),
    hasTerminal: fields[4] !== '0',
    forkedAt: Number(fields[19]),
  };
}

/** `undefined` if the process is gone. Not for the serving thread, where it can deadlock. */
export function readProcessStat(pid: number | 'self'): ProcessStat | undefined {
  try {
    return parseProcessStat(readFileSync(`/proc/${pid}/stat`, 'latin1'));
  } catch {
    return undefined;
  }
}
