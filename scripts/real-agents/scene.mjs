import { spawn } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { openShell } from '../lib/shell.mjs';
import { withWorkspace } from '../lib/workspace.mjs';
import { eventually, family, kill, quote } from './processes.mjs';
import { check } from './report.mjs';
import { ScriptedModel } from './scripted-model.mjs';

/** Where the agents and their Node are. */
export const installation = { agents: '', node: '' };

/** Thirty lines, `line 1.` and so on, with those that `changes` has by number replaced. */
export const text = (changes = {}) =>
  Array.from({ length: 30 }, (_, n) => `${changes[n + 1] ?? line(n + 1)}\n`).join('');
export const line = (number) => `line ${number}.`;

const FILES = ['mine/a.txt', 'mine/b.txt', 'theirs/a.txt', 'theirs/b.txt', 'shared.txt'];

/**
 * Lends a mounted repository, and a home in which `agent` talks to a scripted model. Options:
 *   init    `project`, `global` or `none`
 *   files   more files for the repository
 *   home    more files for the home
 * The agent's `setUp` gets the rest.
 */
export function withScene(options, use) {
  return withWorkspace(async (workspace) => {
    const scene = new Scene(workspace, options.agent);
    await scene.setUp(options);
    return use(scene);
  });
}

class Scene {
  #args;
  #launcher;

  constructor(workspace, agent) {
    this.workspace = workspace;
    this.agent = agent;
    this.root = workspace.folder('tree');
    this.model = new ScriptedModel(agent.format, agent.tools(this.root));
  }

  async setUp({ init = 'global', files, home, ...options }) {
    const { workspace, agent, root, model } = this;
    const modules = join(installation.agents, agent.name, 'node_modules');
    const url = await model.listen();
    workspace.atEnd(() => model.close());
    const setup = agent.setUp({ ...options, url, root, packageDir: join(modules, agent.package) });
    this.#args = setup.args;
    const PATH = [join(modules, '.bin'), dirname(installation.node), workspace.env.PATH].join(':');
    Object.assign(workspace.env, setup.env, { PATH, SHELL: '/bin/bash', TMPDIR: workspace.folder('tmp') });
    // A login shell would lose the PATH.
    putFiles(workspace.env.HOME, { '.profile': `PATH=${quote(PATH)}\n`, ...setup.files, ...home });
    putFiles(root, { ...Object.fromEntries(FILES.map((path) => [path, text()])), ...files });
    await workspace.commitAll(root);
    if (init === 'project') await this.sh('writefence init; git add -A; git commit -qm init');
    if (init === 'global') await this.sh('writefence init --global');
    this.daemon = await workspace.mount(root);
  }

  /** Runs a script in the tree, as a guest. */
  sh(script, ...args) {
    return this.workspace.sh(`cd ${quote(this.root)}; ${script}`, ...args);
  }

  /** A file's content, or undefined. */
  read(path) {
    return readIfThere(join(this.root, path));
  }

  /** Another live session, which can `change` a numbered line. Without a write set it is undeclared. */
  async session(name, write) {
    const shell = await openShell(this.workspace, this.root, ['writefence', '-C', this.root, ...run(name, write)]);
    return { name, change: (path, number, to) => shell.run(`sed -i '${number}c ${to}' ${path}`) };
  }

  async sessions() {
    return JSON.parse(await this.sh('writefence status --json')).sessions;
  }

  /** The live session whose write set names `path`. */
  async sessionWith(path) {
    return (await this.sessions()).find(({ write }) => write?.some((pattern) => pattern.startsWith(path)));
  }

  /** The ledger, without reads. */
  async changes() {
    const records = (await this.sh('writefence export')).split('\n').filter(Boolean).map(JSON.parse);
    return records.filter(({ op }) => op !== 'read');
  }

  /** Who has changed a file, in order. */
  async writers(path) {
    const changes = (await this.changes()).filter((change) => change.path === path && change.outcome !== 'refused');
    return changes.filter(({ op }) => op === 'write' || op === 'append').map(({ session }) => session);
  }

  /** Starts the shell that starts the agents: on one pty, or in a session with no terminal. */
  openLauncher({ terminal }) {
    const shell = 'bash --norc /dev/stdin';
    const [program, ...args] = terminal ? ['script', '-qc', shell, '/dev/null'] : ['bash', '--norc'];
    const options = { cwd: '/', env: this.workspace.env, detached: true, stdio: ['pipe', 'ignore', 'ignore'] };
    this.#launcher = spawn(program, args, options);
    this.workspace.atEnd(() => kill(family(this.#launcher.pid)));
  }

  /** The command that starts the agent on a lane: under `run` as the lane's name, if there is a write set. */
  command(lane, write) {
    const fence = write ? ['writefence', ...run(lane.name, write)] : [];
    return quote(...fence, this.agent.name, ...this.#args, lane.prompt);
  }

  /**
   * Starts the agent, and waits for its first request. Gives its lane, with the `opening` text of that request, its
   * `pid`, the name that its `session` should have, and `end()`.
   */
  async start({ name = 'main', write } = {}) {
    const lane = this.model.lane(name);
    const file = (kind) => join(this.workspace.folder('agents'), `${name}.${kind}`);
    writeFileSync(file('sh'), `cd ${quote(this.root)}; echo $$ >${file('pid')}; exec ${this.command(lane, write)}`);
    if (!this.#launcher) this.openLauncher({ terminal: false });
    this.#launcher.stdin.write(`{ sh ${file('sh')} </dev/null &>${file('out')}; echo $? >${file('code')}; } &\n`);

    const ended = () => readIfThere(file('code'));
    const watch = setInterval(() => {
      if (!ended() || lane.isFinished) return;
      this.model.abort(new Error(`${this.agent.name} ended early:\n${readIfThere(file('out'))}`));
    }, 200);
    this.workspace.atEnd(() => clearInterval(watch));

    const opening = await lane.begin();
    const pid = Number(readIfThere(file('pid')));
    const end = async (code = 0) => {
      lane.finish();
      check(`${name} ends with ${code}`, (await eventually(ended)) === `${code}\n`, ended(), readIfThere(file('out')));
    };
    return Object.assign(lane, { opening, pid, session: write ? name : `${this.agent.name}-${pid}`, end });
  }

  /** Has `parent` start a sub-agent for each of `tasks`, by name, and plays them. Then lets them end. */
  async withChildren(parent, tasks, play, options) {
    const children = Object.entries(tasks).map(([name, task]) => this.model.lane(name, task));
    const playing = Promise.all(children.map((child) => child.begin())).then(async (openings) => {
      for (const [n, child] of children.entries()) child.opening = openings[n];
      await play(...children);
      for (const child of children) child.finish();
    });
    await Promise.all([playing, this.agent.delegate(parent, children, options)]);
  }
}

/** Whether a text has writefence's line on what became of a change to `path`, with each of `words`. */
export function tells(news, outcome, path, ...words) {
  return news.split('\n').some((said) => [`${outcome} ${path}`, ...words].every((word) => said.includes(word)));
}

/** Reads a file and replaces one of its numbered lines. */
export async function change(lane, path, number, to) {
  await lane.read(path);
  return lane.edit(path, line(number), to);
}

/** A sub-agent's task, with its write set. */
export const fencedTo = (...patterns) => `Do your part.\nwrite-set: ${patterns.join(' ')}`;

const run = (name, write) => ['run', '--name', name, ...(write ? ['--write', ...write] : []), '--'];

function readIfThere(path) {
  return existsSync(path) ? readFileSync(path, 'utf8') : undefined;
}

function putFiles(folder, files) {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), typeof content === 'string' ? content : JSON.stringify(content, null, 2));
  }
}
