import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { stateFolderAt } from '../../src/common/state-folder.js';
import { ledgerJobs } from '../../src/daemon/ledger-jobs.js';
import { DEFAULT_CONFIG } from '../../src/policy/settings.js';
import { seededRandom } from '../support/random.js';
import { VirtualClock } from './clock.js';
import { Daemon } from './daemon.js';
import { Processes } from './processes.js';

const IN_MEMORY = existsSync('/dev/shm') ? '/dev/shm' : tmpdir();
/** No request but OPEN may wait longer for another process, because it holds a lock in the kernel. */
const LONGEST_LOCKED_WAIT = 0.26;

/** A plain folder, a daemon over it with no mount, and processes. The seed fixes the order of all that happens. */
export class World {
  readonly base = mkdtempSync(join(IN_MEMORY, 'writefence-simulation-'));
  readonly root = join(this.base, 'tree');
  readonly state;
  readonly ledgerJobs;
  readonly clock = new VirtualClock();
  readonly processes = new Processes(this);
  /** What the daemon logged, and what broke an invariant. Any of it fails the simulation. */
  readonly failures = [];
  /** All that any session has been told. */
  readonly notices = [];
  readonly random;
  readonly config;
  daemon;
  /** How long a request takes to arrive, and a job of the helper thread to be done. */
  latency = () => (1 + this.random(10)) / 10_000;
  helperSeconds = () => (1 + this.random(30)) / 10_000;

  constructor(files, { seed = 1, config = {} as any, hasLedgerFile = false } = {}) {
    this.state = { ...stateFolderAt(join(this.base, 'state')), ...(!hasLedgerFile && { ledger: ':memory:' }) };
    this.ledgerJobs = ledgerJobs(this.state);
    this.random = seededRandom(seed);
    this.config = { ...DEFAULT_CONFIG, ...config, limits: { ...DEFAULT_CONFIG.limits, ...config.limits } };
    for (const folder of [this.root, this.state.journal, this.state.versions]) mkdirSync(folder, { recursive: true });
    for (const [path, text] of Object.entries(files)) this.write(path, text);
  }

  sleep = this.clock.sleep;

  /** These three go underneath the fence. */
  read(path) {
    return existsSync(join(this.root, path)) ? readFileSync(join(this.root, path), 'utf8') : undefined;
  }

  list(folder) {
    return readdirSync(join(this.root, folder));
  }

  write(path, text) {
    mkdirSync(dirname(join(this.root, path)), { recursive: true });
    writeFileSync(join(this.root, path), text);
  }

  /** A guest's long-lived process. */
  guest(program = 'bash') {
    return this.processes.start(program);
  }

  /** The same in a named session, which ends with it. */
  async session(name, program = 'bash', spec = {}) {
    const root = this.guest(program);
    try {
      root.stamp = (await root.ask('start', { name, ...spec })).stamp;
      return root;
    } catch (error) {
      await root.exit();
      throw error;
    }
  }

  async mount() {
    const last = this.daemon;
    this.daemon = new Daemon(this);
    await this.daemon.start(last);
  }

  compareKnowledge(live, restored) {
    const [was, is] = [live, restored].map((knowledge) => JSON.stringify(knowledge.snapshot()));
    if (was !== is) this.failures.push(`the restored knowledge differs from the live one:\n${was}\n${is}`);
  }

  /** Which of the things under way may be so together. */
  checkInvariants() {
    if (this.daemon.isDead || !this.daemon.fence) return;
    const { saves, removals, deferred } = this.daemon.fence.saves.context;
    const broken = (what, path) => this.failures.push(`${path} has ${what}`);
    for (const [path, save] of saves) {
      if (save.isOver || save.path !== path) broken(`a save that is ${save.phase} at ${save.path}`, path);
      if (removals.byPath.has(path) && save.phase !== 'judging') broken('both a save and a removal', path);
    }
    for (const path of deferred.byPath.keys())
      if (!saves.has(path) && !removals.byPath.has(path)) broken('appends that wait for nothing', path);
  }

  async restart(how = 'kill') {
    await this.daemon[how]();
    await this.mount();
  }

  /** Lets RELEASE arrive, and what follows from it be done. */
  settle() {
    return this.sleep(0.02);
  }

  waitedForProcess(request, seconds) {
    if (request !== 'open' && seconds > LONGEST_LOCKED_WAIT)
      this.failures.push(`${request} waited ${seconds} s for another process`);
  }

  dispose() {
    this.daemon?.kill();
    this.ledgerJobs.close();
    rmSync(this.base, { recursive: true, force: true });
  }
}

/** Runs a script in a mounted world with these files, and gives its result. */
export async function simulate(files, script, options = {}) {
  const world = new World(files, options);
  try {
    const result = await world.clock.run(async () => {
      await world.mount();
      world.clock.afterEvent = () => world.checkInvariants();
      return script(world);
    });
    if (world.failures.length > 0) throw new Error(world.failures.join('\n'));
    return result;
  } finally {
    world.dispose();
  }
}
