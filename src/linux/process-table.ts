import { uptime } from 'node:os';
import {
  allProcesses,
  ancestorsOf,
  commandLineOf,
  ExitWatch,
  isRunning,
  type ProcessDetails,
  processDetails,
  processName,
  processStatus,
  sessionIdOf,
} from './processes.js';
import { readStamp } from './stamp.js';

export type ProcessWatch = Pick<ExitWatch, 'check' | 'cancel'>;

/** What the fence asks about its callers. It is handed this, so that a simulation can have processes of its own. */
export interface ProcessTable {
  all(): number[];
  isRunning(pid: number): boolean;
  /** The process that a thread belongs to, and that one's parent. Like the rest, `undefined` once it is gone. */
  originOf(tid: number): { pid: number; parent: number } | undefined;
  ancestorsOf(pid: number): Iterable<number>;
  nameOf(pid: number): string | undefined;
  stampOf(tid: number): number | undefined;
  /** Its POSIX session, or -1. */
  sessionIdOf(tid: number): number;
  detailsOf(pid: number): Promise<ProcessDetails | undefined>;
  commandLineOf(pid: number): Promise<string[]>;
  watchExit(pid: number, onExit: () => void): ProcessWatch;
  /** Seconds since the machine started. */
  uptime(): number;
}

export const systemProcesses: ProcessTable = {
  all: allProcesses,
  isRunning,
  originOf(tid) {
    const field = processStatus(tid);
    return field && { pid: Number(field('Tgid')), parent: Number(field('PPid')) };
  },
  ancestorsOf,
  nameOf: processName,
  stampOf: readStamp,
  sessionIdOf,
  detailsOf: processDetails,
  commandLineOf,
  uptime,
  watchExit: (pid, onExit) => new ExitWatch(pid, onExit),
};
