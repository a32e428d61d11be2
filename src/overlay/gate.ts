import { parentPath } from '../common/paths.js';
import { type Attempt, Memo } from '../common/wait.js';
import type { UnguardedZone } from '../ledger/record.js';
import type { Recorder } from '../ledger/recorder.js';
import { Errno } from '../linux/libc.js';
import { isFile, isFolder } from '../linux/stat.js';
import {
  ANY_MAKER,
  defaultFreedom,
  finalPathOf,
  freeKindOf,
  isEnvFile,
  isInGitFolder,
  isLinkProbe,
  isPlaceholder,
  nestedGitFolderOf,
  scratchOrigins,
} from '../policy/names.js';
import { isByproduct, isNobodys, type Outsider } from '../policy/tool-files.js';
import {
  type Denial,
  denyWrite,
  leadsToWritable,
  mayUseAsScratch,
  mayWriteAtAll,
  type World,
} from '../policy/write-rights.js';
import type { Actor } from '../sessions/actor.js';
import type { Session } from '../sessions/session.js';
import { type Effect, isRecorded, type Mutation, type RepositoryGuard, type Zone } from './mutation.js';

interface Surroundings {
  reapSessions(): void;
  reapSubAgents(): Promise<void>;
  holdsWork(path: string): boolean;
  modeOf(path: string): number | undefined;
  canBeMadeAgain(path: string): boolean;
  hasChanged(path: string): void;
  /** Throws `Wait`. */
  hasAdmitted(mutation: Mutation): void;
  hasApplied(actor: Actor, mutation: Mutation): void;
}

const REAPED = new Memo<{ value: unknown }>();

/** The one place where a change to the tree is allowed or refused. */
export class Gate {
  /** What sessions have made outside their rights: scratch files, and the parent folders of paths inside. */
  private readonly allowances = new Map<string, Session>();
  /** The scratch files among those that began under their name. Whatever was renamed to one may be a real file. */
  private readonly sweepable = new Set<string>();
  /** Empty entries that agents' sandboxes mount over. Any session may remove them. */
  private readonly placeholders = new Set<string>();

  constructor(
    private readonly world: World,
    private readonly recorder: Recorder,
    private readonly repositories: RepositoryGuard,
    private readonly fence: Surroundings,
  ) {}

  /** Whether the name alone makes the path free. */
  looksFree(path: string, folder: boolean): boolean {
    const { free } = this.world.settings;
    const freedom = free.matches(path) ? 'always' : defaultFreedom(path);
    if (!freedom || isEnvFile(path) || free.excludes(path)) return false;
    return freedom === 'always' || this.repositories.isIgnored(path, folder);
  }

  /** Throws `Wait` while it is not known what git tracks. */
  zoneOf(path: string, folder: boolean, program = ''): Zone {
    if (isInGitFolder(path)) return 'git';
    return this.looksFree(finalPathOf(path, program), folder) && !this.repositories.isTracked(path)
      ? 'free'
      : 'guarded';
  }

  /** The same for a file, by what is known without waiting. */
  placeOf(path: string): Pick<Effect, 'zone' | 'unguarded'> {
    if (isInGitFolder(path)) return { zone: 'git' };
    const isTracked = this.repositories.isIgnored(path, false) && !this.repositories.ignoresFile(path);
    return this.looksFree(path, false) && !isTracked
      ? { zone: 'free', unguarded: this.unguardedKindOf(path) }
      : { zone: 'guarded' };
  }

  /** For a free path. Work that has been moved to one is kept wherever that is. */
  unguardedKindOf(path: string): UnguardedZone | undefined {
    if (this.fence.holdsWork(path)) return 'output';
    return this.world.settings.free.matches(path) ? undefined : freeKindOf(path);
  }

  /** git's own work in a nested repository is left out, but for making and removing the git folder itself. */
  private repositoryKindOf(actor: Actor, { path }: Effect): UnguardedZone | undefined {
    const folder = nestedGitFolderOf(path);
    if (!folder || (this.looksFree(parentPath(folder), true) && this.unguardedKindOf(folder) !== 'output'))
      return undefined;
    return path === folder || !this.repositories.isAtHome(actor, folder) ? 'repository' : undefined;
  }

  /** Returns if the mutation may be applied. Throws `Refused`, or `Wait`. */
  admit(actor: Actor, mutation: Mutation, attempt: Attempt): void {
    const { op, path, effects } = mutation;
    for (const effect of effects) {
      effect.zone = this.zoneOf(effect.path, isFolder(effect.mode), actor.program);
      if (effect.zone === 'free') effect.unguarded = this.unguardedKindOf(finalPathOf(effect.path, actor.program));
      else if (effect.zone === 'git') effect.unguarded = this.repositoryKindOf(actor, effect);
      if (this.concernsPlaceholder(effect, mutation)) effect.allowance = 'placeholder';
    }
    if (effects.some(isRecorded)) this.recorder.requireRoom(actor, path, op === 'unlink' || op === 'rmdir');
    actor.runsGit = this.repositories.writesAsGit(actor);
    this.repositories.admit(actor, mutation, attempt);
    for (const effect of effects) {
      if (effect.zone !== 'guarded' || effect.allowance || !this.deny(actor, effect, mutation)) continue;
      this.fence.reapSessions();
      const denial = this.deny(actor, effect, mutation);
      if (!denial) continue;
      if (denial.other) attempt.once(REAPED, () => this.fence.reapSubAgents());
      this.refuse(actor, mutation, effect, denial);
      break;
    }
    this.fence.hasAdmitted(mutation);
    this.repositories.admitted(actor, mutation);
  }

  /** A request that moves HEAD is answered when the result has settled. */
  applied(actor: Actor, mutation: Mutation): Promise<void> | undefined {
    for (const effect of mutation.effects) {
      const { path, kind, allowance, zone } = effect;
      if (kind === 'create' && allowance === 'placeholder') this.placeholders.add(path);
      else if (allowance !== 'placeholder' || kind === 'remove') this.placeholders.delete(path);
      if (kind === 'create' && allowance && allowance !== 'placeholder') this.allowances.set(path, actor.session);
      else if (kind === 'remove' || !allowance) this.allowances.delete(path);
      if (kind === 'create' && allowance === 'scratch' && mutation.op !== 'rename') this.sweepable.add(path);
      else if (kind !== 'change') this.sweepable.delete(path);
      if (kind === 'create' && zone === 'guarded' && mutation.op === 'write') this.noteIfScratch(actor, effect);
      this.fence.hasChanged(path);
    }
    this.fence.hasApplied(actor, mutation);
    return this.repositories.applied(actor, mutation);
  }

  /** Why the session may not write the path, scratch files aside. Throws `Wait`. */
  denial(session: Session, path: string): Denial | undefined {
    const denial = this.zoneOf(path, false) === 'free' ? undefined : denyWrite(session, path, this.world);
    const mode = denial && this.fence.modeOf(path);
    return denial && this.isByproduct(session, { path, kind: mode ? 'change' : 'create', mode: mode ?? 0 })
      ? undefined
      : denial;
  }

  /** Whether the path is a scratch file or a placeholder, and so nobody's work. */
  isTransient(path: string): boolean {
    return this.placeholders.has(path) || this.allowances.has(path);
  }

  /** All of those. */
  transients(): string[] {
    return [...this.placeholders, ...this.allowances.keys()];
  }

  /** Forgets what the session was allowed to make, and returns the scratch files that it has left. */
  takeAllowances(session: Session): string[] {
    const paths = [...this.allowances].flatMap(([path, owner]) => (owner === session ? [path] : []));
    for (const path of paths) this.allowances.delete(path);
    return paths.filter((path) => this.sweepable.delete(path));
  }

  /** For a session that has outlived the daemon. How the file came there is not known, so it is not swept. */
  restoreAllowance(session: Session, path: string): void {
    if (denyWrite(session, path, this.world) && mayUseAsScratch(session, path, ANY_MAKER, this.world))
      this.allowances.set(path, session);
  }

  private refuse(actor: Actor, mutation: Mutation, effect: Effect, denial: Denial): void {
    const { op, path, to, effects } = mutation;
    const target = effect.kind === 'create' && op === 'write' ? this.targetOfScratch(actor, effect) : undefined;
    const told = (target !== undefined && denyWrite(actor.session, target, this.world)) || denial;
    const elsewhere = effect.path !== (to ?? path);
    const reason = elsewhere ? `it would change ${effect.path}, and ${told.reason}` : told.reason;
    // The retry of a rename needs both of its ends.
    const otherEnds = effects
      .filter((end) => end !== effect && (end.path === path || end.path === to) && end.zone === 'guarded')
      .flatMap((end) => (end.allowance ? [] : (this.deny(actor, end, mutation)?.grantable ?? [])));
    const grantable = [...new Set([...(told.grantable ?? []), ...otherEnds])];
    this.recorder.refuse(actor, op, target ?? path, { ...told, reason, grantable, errno: Errno.EACCES }, { to });
  }

  /** The file that a scratch name is meant to replace. Its random name would be no use in a refusal. */
  private targetOfScratch({ process, program }: Actor, { path, mode }: Effect): string | undefined {
    const origins = scratchOrigins(path, { program, mode });
    if (!origins) return undefined;
    const justRead = process.lastRead !== undefined && parentPath(process.lastRead) === parentPath(path);
    if (origins.length === 0) return justRead ? process.lastRead : undefined;
    return origins.find((origin) => origin === process.lastRead) ?? (/\.tmp\b/.test(path) ? origins[0] : undefined);
  }

  private noteIfScratch(actor: Actor, { path, mode, allowance }: Effect): void {
    if (
      allowance ||
      scratchOrigins(path, { program: actor.program, mode }) ||
      this.world.settings.scratch.matches(path)
    )
      this.recorder.beginScratch(actor, path);
  }

  private concernsPlaceholder({ path, kind, mode }: Effect, { op }: Mutation): boolean {
    const folder = isFolder(mode);
    if (isLinkProbe(path) && op !== 'rename')
      return kind === 'create' || op === 'rmdir' || (this.placeholders.has(path) && op !== 'write' && op !== 'append');
    if (op === 'rmdir') return isPlaceholder(path, true, mode);
    if (op === 'unlink') return this.placeholders.has(path);
    const makes = kind === 'create' && (op === 'mkdir' || op === 'write' || op === 'mknod');
    return makes && (folder || isFile(mode)) && isPlaceholder(path, folder, mode);
  }

  private deny(actor: Actor, effect: Effect, { op }: Mutation): Denial | undefined {
    const { session } = actor;
    const { path, mode } = effect;
    const denial = denyWrite(session, path, this.world);
    if (!denial) return undefined;
    // Ownership does not bind a guest's git. Unfinished work does, and that has been checked.
    if (actor.runsGit && session.traits.isUser && denial.other) return undefined;
    if (mayWriteAtAll(session, this.world.settings) && this.repositories.mayCheckOut(actor, effect)) return undefined;
    const allowance = isFolder(mode) ? this.allowFolder(actor, path, op) : this.allowFile(actor, effect);
    if (allowance) effect.allowance = allowance;
    return allowance || this.isByproduct(session, effect) ? undefined : denial;
  }

  private allowFolder({ session, runsGit }: Actor, path: string, op: Mutation['op']): 'parent' | undefined {
    const madeIt = this.allowances.get(path) === session && op !== 'rename';
    const mayLead = op === 'mkdir' || (op === 'rmdir' && runsGit);
    if (madeIt || (mayLead && leadsToWritable(session, path, this.world))) return 'parent';
    // git does not see an empty folder, and what is put into it is judged by itself.
    const isForIgnored =
      op === 'mkdir' && this.repositories.couldHoldIgnored(path) && isNobodys(session, path, this.world);
    return isForIgnored ? 'parent' : undefined;
  }

  private allowFile({ session, program }: Actor, { path, kind, mode }: Effect): 'scratch' | undefined {
    const begins = (): boolean =>
      kind === 'create' && session.live && mayUseAsScratch(session, path, { program, mode }, this.world);
    return this.allowances.get(path) === session || begins() ? 'scratch' : undefined;
  }

  private isByproduct(session: Session, { path, kind, mode }: Effect): boolean {
    const { repositories, fence } = this;
    const entry: Outsider = {
      path,
      isFolder: isFolder(mode),
      isNew: kind === 'create',
      isIgnored: () => repositories.isIgnored(path, isFolder(mode)),
      isTracked: () => repositories.isTracked(path),
      canBeMadeAgain: () => fence.canBeMadeAgain(path),
    };
    return isByproduct(session, entry, this.world);
  }
}
