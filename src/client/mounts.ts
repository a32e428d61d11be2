import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';

/** In `mountinfo`: the connection's number, the mount point, and the daemon's process id. */
const OUR_MOUNT = /^\d+ \d+ 0:(\d+) \S+ (\S+) .* - fuse\.writefence writefence:(\d+) /gm;
const OTHER_MOUNT = /^(?:\S+ ){4}(\S+) .* - (?!fuse\.writefence )\S+ (\S*) /gm;

/** What `mountinfo` gives as the source of an isolated command's overlay. */
export const OVERLAY_SOURCE = 'writefence-isolate';

export interface Mount {
  readonly connection: string;
  readonly root: string;
  readonly pid: number;
}

/** All of writefence's, found without touching any. */
export function listMounts(): Mount[] {
  return Array.from(readFileSync('/proc/self/mountinfo', 'utf8').matchAll(OUR_MOUNT), (match) => {
    const [, connection = '', escaped = '', pid] = match;
    return { connection, root: unescaped(escaped), pid: Number(pid) };
  });
}

/** The mount points of all other filesystems, with what is mounted there. */
export function listOtherMounts(): { point: string; source: string }[] {
  return Array.from(readFileSync('/proc/self/mountinfo', 'utf8').matchAll(OTHER_MOUNT), (match) => {
    const [, point = '', source = ''] = match;
    return { point: unescaped(point), source };
  });
}

/** Whether this process is part of an isolated command, and sees the tree as that does. */
export function isIsolated(root: string): boolean {
  return listOtherMounts().some(({ point, source }) => point === root && source === OVERLAY_SOURCE);
}

/** What to tell of a tree that no daemon serves to this process. */
export function notMounted(root: string): string {
  return isIsolated(root)
    ? `this shell is isolated, so the daemon of ${root} is out of reach. Run that outside \`writefence isolate\``
    : `${root} is not mounted. Run \`writefence mount\``;
}

function unescaped(path: string): string {
  return path.replace(/\\(\d{3})/g, (_, octal) => String.fromCharCode(Number.parseInt(octal, 8)));
}

/** Loaded only when it is needed, because every command passes through the files that may need it. */
export const childProcesses = (): typeof import('node:child_process') =>
  createRequire(import.meta.url)('node:child_process');
