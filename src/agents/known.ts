import { namesOf } from '../policy/programs.js';
import { claude } from './claude.js';
import { codex } from './codex.js';
import { gemini } from './gemini.js';
import { opencode } from './opencode.js';
import { pi } from './pi.js';
import type { Adapter } from './protocol.js';

/** The kernel cuts a process's name to this. */
const NAME_LENGTH = 15;

export const ADAPTERS: readonly Adapter[] = [claude, codex, opencode, pi, gemini];

export function adapterNamed(name: string | undefined): Adapter | undefined {
  return ADAPTERS.find((adapter) => adapter.name === name);
}

/** The coding agent that the process is, or is a part of. `more` are the config's. */
export function agentOf(program: string, commandLine: readonly string[], more: readonly string[]): string | undefined {
  const names = namesOf(program, commandLine);
  const isCalled = (name: string): boolean => names.includes(name) || program === name.slice(0, NAME_LENGTH);
  const adapter = ADAPTERS.find(({ name, isProgram }) => isCalled(name) || isProgram?.(commandLine));
  return adapter?.name ?? more.find(isCalled);
}

/** Why an agent may have sent no hook. */
export function explainSilence({ trust }: Adapter): string {
  return `Run \`writefence init\` if you have not, and start it anew. ${trust}`.trim();
}
