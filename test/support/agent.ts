import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';

const SERVER = fileURLToPath(new URL('./agent-server.mjs', import.meta.url));

/** A long-lived process that runs shell commands on demand, as a coding agent does. */
export class Agent {
  private readonly child;
  private readonly closed;
  private readonly pending = new Map();
  private nextId = 0;
  /** What `run` itself printed. */
  stderr = '';

  constructor(prefix, tree, server = [SERVER, tree.root]) {
    const [program, ...args] = [...prefix, process.execPath, ...server];
    this.child = spawn(program, args, { cwd: tree.base, env: tree.env, detached: true });
    this.closed = once(this.child, 'close');
    this.child.stdin.on('error', () => {});
    this.child.stderr.on('data', (chunk) => {
      this.stderr += chunk;
    });
    createInterface({ input: this.child.stdout }).on('line', (line) => {
      const { id, ...result } = JSON.parse(line);
      this.pending.get(id)(result);
      this.pending.delete(id);
    });
    this.closed.then(() => {
      for (const settle of this.pending.values()) settle(Promise.reject(new Error(`agent ended: ${this.stderr}`)));
    });
  }

  /** The process id of `run`, or of a guest's session leader. */
  get pid() {
    return this.child.pid;
  }

  /** Runs a bash script in the tree and gives `{ code, stdout, stderr }`. */
  sh(script) {
    return this.ask({ script });
  }

  ask(request): Promise<any> {
    const id = this.nextId++;
    this.child.stdin.write(`${JSON.stringify({ id, ...request })}\n`);
    return new Promise((resolve) => this.pending.set(id, resolve));
  }

  /** Lets the session end, and gives the exit code and messages of `run`. */
  async end() {
    this.child.stdin.end();
    const [code] = await this.closed;
    return { code, stderr: this.stderr };
  }

  async kill() {
    for (const settle of this.pending.values()) settle({ code: null, stdout: '', stderr: 'killed' });
    this.pending.clear();
    try {
      if (this.child.exitCode === null) process.kill(-this.child.pid, 'SIGKILL');
    } catch {
      // Already gone.
    }
    await this.closed;
  }
}
