import { append, cat, look, outcomeOf, rewrite, STYLES, save } from './tools.js';

const ACTIONS = ['read', 'read', 'grep', 'grep', 'patch', 'patch', 'sed', 'write', 'write', 'write', 'write', 'append'];
const EDITS = ['insert', 'insert', 'replace', 'replace', 'remove', 'tick', 'move'];
/** These remove the file first. An editor that did so would not take the old text from its own read. */
const PATCH_STYLES = ['truncate', 'overlay', 'readWrite', 'rename'];

/** A model with its tools. It remembers what it last read and its own edits, and nothing of a grep or a glance. */
export class Agent {
  process;
  life;
  /** The edit that it is in the middle of. */
  editing;
  private readonly memory = new Map();
  private readonly ownReads = new Map();
  private readonly refused = new Set();
  private readonly grepped = new Set();
  private readonly waitedInVain = new Set();
  private lateEntries = [];
  private count = 0;
  private readonly readAt = new Map();

  constructor(
    private readonly scene,
    private name,
    private readonly program,
    private readonly isGuest,
  ) {}

  async start() {
    const { world } = this.scene;
    while (!this.process?.isRunning) {
      this.process = this.isGuest
        ? world.guest(this.program)
        : await world.session(this.name, this.program).catch(() => {});
      if (!this.process) await world.sleep(0.1);
    }
    if (this.isGuest) this.name = `guest-${this.process.pid}`;
    if (this.isGuest) this.memory.clear();
    this.life = { end: Infinity };
    this.ownReads.clear();
  }

  kill() {
    if (this.editing) this.scene.oracle.cutShort.add(this.editing.file);
    this.life.end = this.scene.world.clock.time;
    return this.process.exit();
  }

  async step() {
    const { pick, files, world } = this.scene;
    if (!this.process.isRunning) await this.start();
    const file = pick(files);
    const path = this.scene.pathOf(file);
    const action = this.memory.has(file) ? pick(ACTIONS) : 'read';
    if (action !== 'grep' && action !== 'read') return this.edit(file, path, action);
    const start = world.clock.time;
    this.grepped[action === 'grep' ? 'add' : 'delete'](file);
    const result = await outcomeOf(
      action === 'grep' ? cat(this.process, path) : this.read(file, path, world.random(2) === 0),
    );
    this.scene.reads.push({ start, end: world.clock.time, session: this.name, file, action, result });
  }

  /** Whatever it saves after its own read is taken to be made from that. */
  private get isYoungScript() {
    return this.program !== 'codex' && this.scene.world.clock.time - this.process.born < 3.1;
  }

  private async read(file, path, itself) {
    const { format, world } = this.scene;
    if (itself) this.ownReads.set(file, (this.ownReads.get(file) ?? 0) + 1);
    this.memory.delete(file);
    const start = world.clock.time;
    const entries = format.parse(await (itself ? look : cat)(this.process, path));
    this.lateEntries = this.scene.oracle.edits
      .filter(({ action, end }) => action === 'append' && end > start)
      .map(({ adds }) => adds)
      .concat(this.lateEntries);
    this.readAt.set(file, world.clock.time);
    this.waitedInVain[world.clock.time - start > 0.3 ? 'add' : 'delete'](file);
    // A model that got half a file would see that, and read it again.
    if (entries?.some(({ name }) => name === 'last')) this.memory.set(file, entries);
    else if (entries && !this.isYoungScript) await this.saveHalf(file, path, entries, world.random(2) === 0);
  }

  /** Unless it does not. Then the save must be refused, or keep all that it missed. */
  private async saveHalf(file, path, entries, glance) {
    const edit = { adds: `${this.name}_${++this.count}` };
    const text = this.scene.format.render([...entries, { name: edit.adds }]);
    await this.attempt(file, { ...edit, mayStand: false }, () => save(this.process, path, text, { glance }));
  }

  private async edit(file, path, action) {
    const { pick, format, world, isHasty, oracle } = this.scene;
    const memory = this.memory.get(file);
    const kind = action === 'append' ? 'append' : pick(EDITS);
    const [target, before] = [pick(memory.filter(({ name }) => name !== 'last')) ?? {}, pick(memory)];
    const adds = ['insert', 'replace', 'append'].includes(kind) ? `${this.name}_${++this.count}` : undefined;
    const removes = kind === 'replace' || kind === 'remove' ? target.name : undefined;
    const apply = (entries) => {
      if (kind === 'append') return [...entries, { name: adds }];
      const [at, to] = [target, before].map(({ name }) => entries.findIndex((entry) => entry.name === name));
      if (at < 0 || to < 0) throw new RangeError('the patch does not apply');
      if (kind === 'insert') return entries.toSpliced(to, 0, { name: adds });
      if (kind === 'move') return entries.toSpliced(at, 1).toSpliced(to > at ? to - 1 : to, 0, entries[at]);
      return entries.toSpliced(
        at,
        1,
        ...{ replace: [{ name: adds }], remove: [], tick: [{ ...target, tick: '[x] ' }] }[kind],
      );
    };
    const patched = (text) => format.render(apply(format.parse(text) ?? []));

    const glance = action === 'patch' || (action === 'write' && world.random(3) > 0);
    if (glance) this.ownReads.set(file, (this.ownReads.get(file) ?? 0) + 1);
    // The rules take these for saves that were made from what had just been read.
    const seemsDerived =
      this.isYoungScript || (this.program !== 'codex' && (this.ownReads.get(file) === 1 || this.refused.has(file)));
    // Having made the same edit as another, it is nearer to a version with that one's work, which a grep may have shown.
    const touched = (own) => oracle.edits.filter((edit) => edit.file === file && (edit.session === this.name) === own);
    const targets = [target.name, ...touched(true).map((edit) => edit.target)];
    // Where a child does the writing, the look of a program that is no agent counts as a grep does.
    const mayHaveSeen = this.grepped.has(file) || (glance && this.program !== 'codex');
    const echoes = mayHaveSeen && touched(false).some((edit) => edit.target && targets.includes(edit.target));
    // A stalled save that it read may have been merged since. A grep then passes for reading the file anew.
    const isTorn = action === 'write' && this.waitedInVain.has(file) && mayHaveSeen;
    // Its last read passed for a glance, so what a grep has found since is the nearest that it may have seen.
    const isMisread = this.readAt.get(file) === Infinity && mayHaveSeen;
    const mayStand =
      action === 'write' &&
      (seemsDerived || echoes || isTorn || isMisread || (isHasty && (this.program !== 'codex' || !glance)));
    // What a save removes is merged back if it was appended during the read, or if that read passed for a glance.
    if (world.clock.time - this.readAt.get(file) < 1.1) this.readAt.set(file, Infinity);
    const isRash = this.readAt.get(file) === Infinity || (kind === 'remove' && this.lateEntries.includes(removes));
    const isCertain = mayStand && this.isYoungScript;
    const isDone = await this.attempt(
      file,
      {
        adds,
        removes,
        mayStand,
        isCertain,
        isTorn,
        mayPutBack: isCertain || isTorn || (mayStand && (echoes || isMisread)),
        isRash,
        target: adds ? undefined : target.name,
        action,
        kind,
        glance,
        program: this.program,
      },
      (edit) => {
        if (action === 'append')
          return this.process.run('tee', (child) => append(child, path, format.render([{ name: adds }])));
        if (action === 'sed') return this.process.run('sed', (child) => rewrite(child, path, patched));
        edit.style = pick(action === 'patch' ? PATCH_STYLES : Object.keys(STYLES));
        if (action === 'patch') return rewrite(this.process, path, patched, edit.style);
        return save(this.process, path, format.render(apply(memory)), { style: edit.style, glance });
      },
    );
    if (isDone && this.memory.has(file)) this.memory.set(file, apply(memory));
  }

  /** After anything but success, it reads the file again. */
  private async attempt(file, intent, run) {
    const { world, oracle } = this.scene;
    const { clock, daemon, notices } = world;
    const edit = { ...intent, file, session: this.name, life: this.life, start: clock.time, end: Infinity };
    const heard = notices.length;
    oracle.edits.push(edit);
    this.editing = edit;
    edit.result = await outcomeOf((async () => run(edit))()).catch(
      (error) => error instanceof RangeError || Promise.reject(error),
    );
    this.editing = undefined;
    edit.end = clock.time;
    // An unlink and a create that lie over a second apart are no longer one save.
    const isSplit = (edit.style === 'install' || edit.style === 'setAside') && edit.end - edit.start > 1;
    if (isSplit) Object.assign(edit, { mayStand: true, isCertain: true, mayPutBack: true });
    // A glance that long before the save passes for a read.
    if (edit.glance && edit.end - edit.start > 1 && this.waitedInVain.has(file))
      Object.assign(edit, { mayStand: true, isTorn: true, mayPutBack: true });
    // A shell does not hear of a refusal at the close, or of the daemon's death. Its session does.
    if (edit.style === 'lineByLine') await world.sleep(world.daemon.isDead || daemon !== world.daemon ? 3 : 0.2);
    edit.left = world.read(this.scene.pathOf(file));
    const isLate = ({ session, kind }) => session === edit.session && (kind === 'refused' || kind === 'alert');
    const isDone = edit.result === 'ok' && !(edit.style === 'lineByLine' && notices.slice(heard).some(isLate));
    edit.outcome = isDone ? 'done' : edit.result === 'EBUSY' || edit.result === true ? 'refused' : 'unknown';
    // As on a plain disk, a save that removes the file first leaves none if its folder is renamed in between, or if it stalls and fails.
    const isAbandoned = edit.result === 'ENOENT' || (isSplit && edit.result === 'ENOTCONN');
    if (isAbandoned && !PATCH_STYLES.includes(edit.style) && edit.action === 'write') oracle.cutShort.add(file);
    if (isDone) this.refused.delete(file);
    else this.refused.add(file);
    if (!isDone) this.memory.delete(file);
    return isDone;
  }
}
