import { atMost, sleep } from '../common/clock.js';
import { type Attempt, Memo, Signal } from '../common/wait.js';
import type { Mutation } from '../overlay/mutation.js';
import type { Session } from '../sessions/session.js';
import type { GitCommandLine } from './command-line.js';
import type { GitContext } from './context.js';
import type { SharedRepository } from './shared-repository.js';
import { isGitObject } from './transaction.js';

/** A sweep that takes longer than this is no longer waited for. */
const PATIENCE_SECONDS = 1;
/** A save that is open for longer than this is a log. */
const SAVE_SECONDS = 0.25;
const MAX_RECENT = 32;
const HELD = new Memo<{ value: unknown }>();

const rewrites = ({ op, effects: [effect] }: Mutation): boolean =>
  op === 'write' && effect?.kind === 'change' && effect.zone === 'guarded';

/** `commit -a` is none: it gives no sign between its reading and its hooks, and fails anyway where others have work. */
export function isSweep({ subcommand, args }: GitCommandLine): boolean {
  if (subcommand === 'commit') return !args.some((arg) => /^(?:--all|-[a-zA-Z]*a)/.test(arg));
  return subcommand === 'add' || subcommand === 'stage';
}

/** A git command that goes through the changed files of the whole tree. */
export interface Sweep {
  readonly session: Session;
  readonly shared: SharedRepository;
  readonly since: number;
  /** What other sessions have removed meanwhile. git may have read it, and no mark tells any more whose it was. */
  readonly removed: Set<string>;
  /** Those of them that it may have been shown as empty files, since git dies if a listed name is gone. */
  readonly stoodIn: Set<string>;
  /** Fires when git has read all that it will. */
  readonly read: Signal;
  hasRead: boolean;
}

/** git fails if a file gets shorter between its `lstat` and its `read`, even one that it will not get to stage. */
export class Sweeps {
  private readonly running = new Set<Sweep>();
  /** The latest opens for a rewrite, oldest first. */
  private readonly recent: { session: Session; path: string; time: number }[] = [];

  constructor(private readonly context: GitContext) {}

  get hasRemovals(): boolean {
    for (const { removed } of this.running) if (removed.size > 0) return true;
    return false;
  }

  begin(session: Session, shared: SharedRepository): Sweep {
    const sweep = {
      session,
      shared,
      since: this.context.clock.now(),
      removed: new Set<string>(),
      stoodIn: new Set<string>(),
      read: new Signal(),
      hasRead: false,
    };
    this.running.add(sweep);
    return sweep;
  }

  /** Settles when the rewrites that began just before the sweep are done. */
  async whenSteady({ session }: Sweep): Promise<void> {
    for (const { path, time } of this.recent.filter((open) => open.session !== session)) {
      while (this.context.clock.now() - time < SAVE_SECONDS && this.context.isBeingSaved(path))
        await sleep(this.context.clock, 0.001);
    }
  }

  /** git reads while it holds the index's lock and writes objects. Any other change of its own comes afterwards. */
  changing(sweep: Sweep, { path, effects: [effect] }: Mutation): void {
    if (!effect || isGitObject(effect) || (effect.kind === 'create' && path.endsWith('/index.lock'))) return;
    this.doneReading(sweep);
  }

  private doneReading(sweep: Sweep): void {
    sweep.hasRead = true;
    sweep.read.fire();
  }

  end(sweep: Sweep): void {
    this.doneReading(sweep);
    this.running.delete(sweep);
  }

  /** Holds another session's open for a rewrite until git has read. Only an open may wait for another process. */
  admit(session: Session, mutation: Mutation, attempt: Attempt): void {
    if (!rewrites(mutation)) return;
    const { path } = mutation;
    for (const sweep of this.running) {
      const left = sweep.since + PATIENCE_SECONDS - this.context.clock.now();
      if (sweep.session === session || sweep.hasRead || left <= 0 || !sweep.shared.repository.holds(path)) continue;
      if (!sweep.shared.listing.matchesIgnoreRules(path, false))
        attempt.once(HELD, () => atMost(this.context.clock, left, sweep.read.next()));
    }
  }

  applied(session: Session, mutation: Mutation): void {
    const { effects } = mutation;
    if (
      rewrites(mutation) &&
      this.recent.push({ session, path: mutation.path, time: this.context.clock.now() }) > MAX_RECENT
    )
      this.recent.shift();
    for (const sweep of this.running) {
      if (sweep.session === session) continue;
      for (const { path, kind, zone } of effects) if (kind === 'remove' && zone !== 'git') sweep.removed.add(path);
    }
  }
}
