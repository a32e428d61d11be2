import {
  allProcesses,
  commandLineOf,
  isStopped,
  openFilesOf,
  parentOf,
  processName,
  waitChannelOf,
} from '../linux/processes.js';
import { isGitProgram } from './command-line.js';

/** git gives an editor the whole path of one of these. Hooks get a message too, by a relative one or with their own name. */
const EDITED = /^\/.*\/(?:[A-Z_]+MSG|git-rebase-todo|EDIT_DESCRIPTION|[^/]+\.(?:diff|patch))$/s;
const READS_OR_WRITES_A_PIPE = /pipe_(?:read|write|wait)|wait_woken|tty_read|unix_stream/;

/** Whether the command is stopped, has an editor open, or asks for input. A slow hook does none of that. */
export async function waitsForPerson(pid: number, program: 'git' | 'other' = 'git'): Promise<boolean> {
  const children = new Map<number, number[]>();
  for (const each of allProcesses()) children.set(parentOf(each), [...(children.get(parentOf(each)) ?? []), each]);
  const isGit = (each: number): boolean => isGitProgram(processName(each) ?? '');

  async function waits(each: number, isGitsOwn: boolean): Promise<boolean> {
    const below = children.get(each) ?? [];
    if (isStopped(each)) return true;
    if (below.length === 0 && READS_OR_WRITES_A_PIPE.test(await waitChannelOf(each))) {
      const isTransfer =
        isGitsOwn && (await commandLineOf(each)).some((word) => /^(?:fetch|pull|push)$|-pack$|-objects$/.test(word));
      if ((isGitsOwn && !isTransfer) || (await openFilesOf(each)).includes('/dev/tty')) return true;
    }
    for (const child of below) {
      const words = isGit(each) ? await commandLineOf(child) : [];
      if (
        EDITED.test(words.at(-1) ?? '') &&
        !isGit(child) &&
        !words.some((word) => /(?:commit|applypatch)-msg/.test(word))
      )
        return true;
      if (await waits(child, isGitsOwn && isGit(child))) return true;
    }
    return false;
  }
  return waits(pid, program === 'git');
}
