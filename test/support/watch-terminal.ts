import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { stripVTControlCharacters } from 'node:util';
import { onTestFinished } from 'vitest';
import { eventually } from './tree.js';

/** Runs a shell command, by default `watch`, in a pseudo-terminal of its own. */
export function inTerminal(tree, command = 'writefence watch') {
  const env = { ...tree.env, TERM: 'xterm', SHELL: '/bin/bash' };
  const child = spawn('script', ['-qec', command, '/dev/null'], { cwd: tree.root, env });
  onTestFinished(() => void child.kill('SIGKILL'));
  const terminal = {
    output: '',
    closed: once(child, 'close'),
    /** The last frame that is complete. */
    screen: () => stripVTControlCharacters(terminal.output.split('\x1b[J').at(-2) ?? '').replaceAll('\r', ''),
    shows: (pattern: RegExp) => eventually(() => pattern.test(terminal.screen())),
    press: (keys: string) => child.stdin.write(keys),
  };
  child.stdout.setEncoding('utf8').on('data', (chunk) => {
    terminal.output += chunk;
  });
  return terminal;
}
