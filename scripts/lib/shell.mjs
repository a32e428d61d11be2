import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';

// The clock is read inside the shell, so starting a session and talking to it are no part of a figure.
const LOOP = `cd "$1" || exit
while IFS= read -r -d '' script; do
  start=$EPOCHREALTIME
  (set -eo pipefail; eval "$script") </dev/null >"$2" 2>&1
  echo "$? $start $EPOCHREALTIME"
done`;

let shells = 0;

/** A long-lived bash in `root`, started through `prefix`. It ends with the workspace. */
export async function openShell(workspace, root, prefix = []) {
  const outputFile = join(workspace.folder('output'), String(shells++));
  const [program, ...args] = [...prefix, 'bash', '--norc', '-c', LOOP, 'bash', root, outputFile];
  const child = spawn(program, args, { cwd: '/', env: workspace.env, detached: true });
  const closed = once(child, 'close');
  const replies = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  let messages = '';
  child.stderr.on('data', (chunk) => {
    messages += chunk;
  });
  child.stdin.on('error', () => {});
  workspace.atEnd(() => {
    if (child.exitCode === null && child.signalCode === null) process.kill(-child.pid, 'SIGKILL');
    return closed;
  });

  const shell = {
    /** What the last script printed. */
    output: () => readFileSync(outputFile, 'utf8'),
    end() {
      child.stdin.end();
      return closed;
    },
    /** Runs a script and gives its time in milliseconds. Throws if it fails. */
    async run(script) {
      child.stdin.write(`${script}\0`);
      const { value } = await replies.next();
      if (value === undefined) throw new Error(`the shell in ${root} ended: ${messages}`);
      const [code, start, end] = value.split(' ').map(Number);
      if (code !== 0) throw new Error(`in ${root}, \`${script}\` gave ${code}:\n${shell.output().slice(-2000)}`);
      return (end - start) * 1000;
    },
  };
  await shell.run(':');
  return shell;
}

/** The same as a named session with a write set, on a tree that writefence serves. */
export function openSession(workspace, root, name, write) {
  return openShell(workspace, root, ['writefence', '-C', root, 'run', '--name', name, '--write', ...write, '--']);
}
