import { baseName } from '../common/paths.js';

// What a program's name says about it.

/** These run a script under their own name, or under that of a thread. Claude Code's native build is named for its version. */
const RUNTIME = /^(?:node|bun|deno|(?:node-)?MainThread|python[\d.]*|\d+\.\d+\.\d+)$/;

export const isShell = (program: string): boolean => /^(?:(?:a|ba|da|k|mk|z|c|tc|fi|pw)?sh|nu)$/.test(program);

/** They save a file by unlinking it first, and create it with `O_EXCL` without meaning a lock. */
export const isCopier = (program: string): boolean => /^(?:install|mv|cp|tar|unzip)$/.test(program);

/** rsync opens the file that it replaces, and takes nothing from it that its source lacks. */
export const onlyGlances = (program: string): boolean => program === 'rsync';

/** Whether it takes the command line to tell if the process is an agent. */
export const isRuntime = (program: string): boolean => RUNTIME.test(program);

/** What the process may be called: by the kernel, by its command, or by the script or module that it runs. */
export function namesOf(program: string, [command = '', ...args]: readonly string[]): string[] {
  const script = args.find((arg) => /^(?:[^-]|-m.)/.test(arg))?.replace(/^-m/, '') ?? '';
  return [program, baseName(command), baseName(script)].map((name) => name.replace(/\.(?:exe|[cm]?js|py)$/, ''));
}

export function installsHooks(program: string, commandLine: readonly string[]): boolean {
  const isInstaller = (name: string): boolean => /^(?:simple-git-hoo(?:ks)?|husky|ghooks|yorkie)$/.test(name);
  // As a package's install script it is known only by its folder.
  const folders = commandLine.slice(1, 2).flatMap((script) => script.split('/'));
  return isHookRunner(program, commandLine) || [...namesOf(program, commandLine), ...folders].some(isInstaller);
}

/** These set unstaged changes aside through git, and put them back. */
export function isHookRunner(program: string, commandLine: readonly string[]): boolean {
  const runner = /^(?:pre[-_]commit|prek|(?:lint|nano)-staged|lefthook|overcommit|pretty-quick)$/;
  return namesOf(program, commandLine).some((name) => runner.test(name));
}
