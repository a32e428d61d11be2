import { isFolder } from '../linux/stat.js';
import type { Effect, Mutation } from '../overlay/mutation.js';
import type { Actor } from '../sessions/actor.js';
import type { GitCommandLine } from './command-line.js';
import type { GitContext } from './context.js';
import { Snapshots, type Undo } from './snapshots.js';

/** Objects are never changed, and one too many harms nobody. */
export const isGitObject = ({ zone, path }: Effect): boolean => zone === 'git' && /\/objects(?:\/|$)/.test(path);

/**
 * All that one git command and its git children change. Refusing one call of a checkout would leave it half done,
 * so at the first refusal the earlier changes are taken back, and all later ones fail.
 */
export class Transaction {
  failed = false;
  private steps: { path: string | undefined; undo: Undo }[] = [];
  /** The paths that have a step: `true` where it brings all of the entry back, so that no later change needs one. */
  private readonly covered = new Map<string, boolean>();
  private readonly snapshots: Snapshots;

  constructor(
    private readonly context: GitContext,
    readonly command: GitCommandLine,
  ) {
    this.snapshots = new Snapshots(context);
  }

  /** Call just before the mutation is applied. */
  capture(actor: Actor, { op, path: from, to, effects }: Mutation): void {
    const { snapshots, covered } = this;
    if (op === 'rename' && to !== undefined && isFolder(effects[0]?.mode ?? 0)) {
      for (const { path } of effects) covered.delete(path);
      this.onRollBack(snapshots.ofFolderMove(actor, from, to, effects));
      return;
    }
    for (const effect of op === 'link' ? effects.slice(1) : effects) {
      const { path, zone, kind } = effect;
      if (isGitObject(effect) || covered.get(path)) continue;
      const growsLog = op === 'append' && kind === 'change' && zone === 'git';
      const staysIntact = op === 'unlink' || kind === 'replace';
      if (growsLog) this.onRollBack(snapshots.ofLength(path), path);
      else if (zone === 'guarded') this.onRollBack(snapshots.ofWork(actor, path, staysIntact), path);
      else this.onRollBack(snapshots.ofEntry(path, staysIntact), path);
      covered.set(path, !growsLog);
    }
  }

  /** The daemon is about to change this file of git's on the command's behalf. */
  captureGitFile(path: string): void {
    if (!this.covered.get(path)) this.onRollBack(this.snapshots.ofEntry(path, true), path);
    this.covered.set(path, true);
  }

  onRollBack(undo: Undo, path?: string): void {
    this.steps.push({ path, undo });
  }

  /** Another command has changed the path since. Putting it back would take its commit or its lock away. */
  giveUp(path: string): void {
    if (this.covered.delete(path)) this.steps = this.steps.filter((step) => step.path !== path);
  }

  rollBack(): void {
    this.failed = true;
    for (const { undo } of this.steps.splice(0).reverse()) {
      try {
        undo();
      } catch (error) {
        this.context.background(`taking back a step of git ${this.command.subcommand}`, Promise.reject(error));
      }
    }
  }

  end(): void {
    this.steps = [];
    this.snapshots.discard();
  }
}
