import { CONTROL_FOLDER, HOOK_FILE } from '../control/protocol.js';

// An event goes to the daemon through a file of the mount, by the shell alone: starting Node would take several times as long.
// An answer begins with an empty line, so that no second `cat` is started where there is none.

export const HOOK_PATH = `${CONTROL_FOLDER}/${HOOK_FILE}`;

/** Ours is empty and has the sticky bit, which git cannot store. So no cloned repository can answer in its place. */
const IS_OURS = `[ -k ${HOOK_PATH} ] && [ ! -s ${HOOK_PATH} ]`;
const GO_TO_ROOT = `root() { until ${IS_OURS}; do [ ! . -ef .. ] && cd -P .. || return; done; }`;

export interface HookSteps {
  /** Goes to the root of the mount, by `root`, or fails. */
  readonly find?: string;
  /** Runs there before the event is sent. */
  readonly first?: string;
}

/** A POSIX shell command that does nothing outside a mount, and never fails. */
export function hookCommand(agent: string, { find = 'root', first = '' }: HookSteps = {}): string {
  const exchange = `{ { echo ${agent}; cat; } >&3 && read -r _ <&3 && cat <&3; } 3<>${HOOK_PATH}`;
  return `${GO_TO_ROOT}; if ${find}; then ${first}${exchange}; else cat >/dev/null; fi; exit 0`;
}

/** Every string in a tool's result. */
export function textIn(value: unknown): string {
  if (typeof value === 'string') return value;
  return typeof value === 'object' && value ? Object.values(value).map(textIn).join('\n') : '';
}
