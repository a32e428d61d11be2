import { baseName } from '../common/paths.js';

// How well a process fits an announced command. 0 is not at all.

const CLEARS_ENVIRONMENT = /\benv +(?:-[iu ]|--ignore-env|--unset)|\bexec +-\w*c/;

/** How a command reads in a shell's command line, however often it has been quoted. */
export const unquoted = (command: string): string => command.replace(/['"\\]/g, '');

const wordsOf = (text: string): string[] => text.split(/\s+/).filter(Boolean);

/** A shell that has it whole fits best, the longer the better. Another hook may have changed some of its words. */
export function fitOfShell(shellText: string): (command: string) => number {
  const text = unquoted(shellText);
  const present = new Set(wordsOf(text));
  return (command) => {
    if (text.includes(command)) return 1 + command.length;
    const words = wordsOf(command);
    const share = words.filter((word) => present.has(word)).length / words.length;
    return share >= 0.5 ? share : 0;
  };
}

/** For a shell that has made itself into the command's program, and has left its environment behind. */
export function fitOfProgram([program = '', ...args]: readonly string[]): (command: string) => number {
  return (command) => {
    if (!program || !CLEARS_ENVIRONMENT.test(command) || !command.includes(baseName(program))) return 0;
    // The shell has expanded some arguments, but no script.
    const strange = args.filter((arg) => !command.includes(unquoted(arg)));
    return strange.some((arg) => arg.includes(';')) ? 0 : 1 - strange.length / (1 + args.length);
  };
}

/** A line after a final backslash, or after a here-document that is never closed, would be part of the command. */
export function takesComment(command: string): boolean {
  const ends = [...command.matchAll(/(?<!<)<<-?[ \t]*['"\\]?([\w.-]+)/g)].map(([, word]) => word);
  const lines = new Set(command.split('\n').map((line) => line.trim()));
  return !command.endsWith('\\') && ends.every((word = '') => lines.has(word));
}
