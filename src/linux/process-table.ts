import { uptime } from 'node:os';
import {
  allProcesses,
  ancestorsOf,
  commandLineOf,
  ExitWatch,
  isRunning,
  linkOf,
  type ProcessDetails,
  processDetails,
  processName,
  processStatus,
  sessionIdOf,
  variableOf,
} from './processes.js';
import { readStamp, writeStamp } from './stamp.js';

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
  /** Throws if it cannot. */
  setStamp(pid: number, stamp: number): void;
  /** Its POSIX session, or -1. */
  sessionIdOf(tid: number): number;
  detailsOf(pid: number): Promise<ProcessDetails | undefined>;
  commandLineOf(pid: number): Promise<string[]>;
  variableOf(pid: number, name: string): Promise<string | undefined>;
  workingFolderOf(pid: number): Promise<string | undefined>;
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
  setStamp: writeStamp,
  variableOf,
  workingFolderOf: (pid) => linkOf(pid, 'cwd'),
  sessionIdOf,
  detailsOf: processDetails,
  commandLineOf,
  uptime,
  watchExit: (pid, onExit) => new ExitWatch(pid, onExit),
};
