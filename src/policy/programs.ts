import { baseName } from '../common/paths.js';

// What a program's name says about it. The kernel cuts a process's name to 15 bytes.

const NAME_LENGTH = 15;
const AGENTS = ['claude', 'codex', 'codex-linux-sandbox', 'opencode', 'pi', 'gemini'];
/** These run a script under their own name, or under that of a thread. Claude Code's native build is named for its version. */
const RUNTIME = /^(?:node|bun|deno|(?:node-)?MainThread|python[\d.]*|\d+\.\d+\.\d+)$/;

export const isShell = (program: string): boolean => /^(?:a|ba|da|k|mk|z|c|tc|fi)?sh$/.test(program);

/** They save a file by unlinking it first, and create it with `O_EXCL` without meaning a lock. */
export const isCopier = (program: string): boolean => /^(?:install|mv|cp|tar|unzip)$/.test(program);

/** rsync opens the file that it replaces, and takes nothing from it that its source lacks. */
export const onlyGlances = (program: string): boolean => program === 'rsync';

/** Whether it takes the command line to tell if the process is an agent. */
export const isRuntime = (program: string): boolean => RUNTIME.test(program);

/** Whether the process is a coding agent. `more` are the config's. */
export function isAgent(program: string, commandLine: readonly string[], more: readonly string[]): boolean {
  const [command = '', ...args] = commandLine;
  if (/\/claude\/versions\/[\d.]+$/.test(command)) return true;
  const script = args.find((arg) => !arg.startsWith('-')) ?? '';
  const names = [program, baseName(command), baseName(script)].map((name) => name.replace(/\.(?:exe|[cm]?js|py)$/, ''));
  return [...AGENTS, ...more].some((agent) => names.includes(agent) || program === agent.slice(0, NAME_LENGTH));
}
