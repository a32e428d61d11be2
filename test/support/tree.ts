import { spawn } from 'node:child_process';
import { chmodSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { onTestFinished } from 'vitest';
import { Agent } from './agent.js';

export const CLI = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));

/** How many times as long everything may take, as on an emulated kernel. */
const SLOWNESS = Number(process.env.WRITEFENCE_SLOWNESS ?? 1);

/** Runs a program to its end and gives `{ code, signal, stdout, stderr }`. */
export function exec(program, args, { input = '', ...options } = {} as any): Promise<any> {
  return new Promise((resolve, reject) => {
    const child = spawn(program, args, { timeout: 120_000 * SLOWNESS, killSignal: 'SIGKILL', ...options });
    const [stdout, stderr] = [[], []];
    child.stdout.on('data', (chunk) => stdout.push(chunk));
    child.stderr.on('data', (chunk) => stderr.push(chunk));
    child.stdin.on('error', () => {}).end(input);
    child.on('error', reject).on('close', (code, signal) => {
      resolve({ code, signal, stdout: Buffer.concat(stdout).toString(), stderr: Buffer.concat(stderr).toString() });
    });
  });
}

/** Passes a result through if its exit code is 0, and throws with its output otherwise. */
export function succeeded(result) {
  if (result.code !== 0) throw new Error(`exit ${result.code ?? result.signal}\n${result.stdout}${result.stderr}`);
  return result;
}

/** Polls until the condition gives something truthy, and returns that. */
export async function eventually(condition, seconds = 15) {
  for (const deadline = Date.now() + seconds * 1000 * SLOWNESS; Date.now() < deadline; await sleep(15)) {
    const value = await condition();
    if (value) return value;
  }
  throw new Error(`still not true after ${seconds} s: ${condition}`);
}

/** A scratch tree with its own home and state folder. `writefence` is on its PATH. */
export class ScratchTree {
  readonly base = realpathSync(mkdtempSync(join(tmpdir(), 'writefence-test-')));
  root = join(this.base, 'tree');
  readonly env = {
    PATH: `${join(this.base, 'bin')}:${dirname(process.execPath)}:/usr/local/bin:/usr/bin:/bin`,
    HOME: join(this.base, 'home'),
    XDG_STATE_HOME: join(this.base, 'state'),
    LANG: 'C.UTF-8',
  } as Record<string, string>;
  private readonly agents = [];

  constructor() {
    for (const folder of ['tree', 'home', 'bin']) mkdirSync(join(this.base, folder));
    const launcher = join(this.base, 'bin', 'writefence');
    writeFileSync(launcher, `#!/bin/sh\nexec '${process.execPath}' '${CLI}' "$@"\n`);
    chmodSync(launcher, 0o755);
    writeFileSync(
      join(this.env.HOME, '.gitconfig'),
      '[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n[protocol "file"]\nallow = always\n',
    );
  }

  path(name) {
    return join(this.root, name);
  }

  read(name) {
    return readFileSync(this.path(name), 'utf8');
  }

  write(files) {
    for (const [name, content] of Object.entries<any>(files)) {
      mkdirSync(dirname(this.path(name)), { recursive: true });
      writeFileSync(this.path(name), content);
    }
  }

  /** Runs the CLI as a guest. */
  cli(...args) {
    return exec(process.execPath, [CLI, '-C', this.root, ...args], { cwd: this.base, env: this.env });
  }

  async json(...args) {
    return JSON.parse((await this.cli(...args, '--json')).stdout);
  }

  /** Runs a bash script in the tree, as a guest of its own. */
  sh(script) {
    return exec('bash', ['-c', `cd '${this.root}' || exit; ${script}`], { env: this.env, detached: true });
  }

  /** Runs a bash script as a named session that ends with it. `options` are those of `run`. */
  run(options, script) {
    return this.cli('run', ...options, '--', 'bash', '-c', script);
  }

  /** Starts a named session that lives until it is ended, and runs commands on demand. */
  async agent(name, ...options) {
    const agent = new Agent([process.execPath, CLI, '-C', this.root, 'run', '--name', name, ...options, '--'], this);
    this.agents.push(agent);
    await agent.sh('true');
    return agent;
  }

  /** The same for a guest: a person's terminal. */
  async guest() {
    const agent = new Agent([], this);
    this.agents.push(agent);
    await agent.sh('true');
    return agent;
  }

  /** It is killed at the end. */
  keep(agent) {
    this.agents.push(agent);
  }

  async mount(...options) {
    return succeeded(await this.cli('mount', this.root, ...options));
  }

  /** Returns when the mount is dead. */
  async killDaemon(pid?) {
    process.kill(pid ?? (await this.json('status')).pid, 'SIGKILL');
    await eventually(async () => (await this.cli('why')).code !== 0);
  }

  async ledger(...options) {
    const { stdout } = succeeded(await this.cli('export', ...options));
    return stdout
      .split('\n')
      .filter(Boolean)
      .map((line) => JSON.parse(line));
  }

  async dispose() {
    await Promise.all(this.agents.map((agent) => agent.kill()));
    const isMounted = () => readFileSync('/proc/self/mounts', 'utf8').includes(` ${this.root} fuse.writefence`);
    if (isMounted()) await this.cli('unmount', '--force');
    if (isMounted()) await exec('fusermount3', ['-uz', this.root]);
    rmSync(this.base, { recursive: true, force: true });
  }
}

/** A scratch tree with these files, removed when the test ends. With `git`, they are its first commit. */
export async function scratchTree(files = {}, { git = false } = {}) {
  const tree = new ScratchTree();
  onTestFinished(() => tree.dispose());
  tree.write(files);
  if (git) succeeded(await tree.sh('git init -q && git add -A && git commit -q --allow-empty -m start'));
  return tree;
}

/** The same, mounted. */
export async function mountedTree(files = {}, { git = false, mount = [] } = {}) {
  const tree = await scratchTree(files, { git });
  await tree.mount(...mount);
  return tree;
}
