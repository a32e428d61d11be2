import { isWithin, parentPath } from '../common/paths.js';
import { shellWord, someOf } from '../common/text.js';
import { CONFIG_FILE } from '../control/protocol.js';
import { databaseOf, freeKindOf, scratchOrigins } from './names.js';
import { exactPattern, expandBraces, PatternSet } from './patterns.js';
import type { Settings } from './settings.js';
import type { Maker } from './tools.js';
import type { Traits } from './traits.js';

/** A session, as far as its rights go. */
export interface Subject {
  readonly name: string;
  readonly traits: Traits;
  readonly readOnly: boolean;
  /** Absent if it declared nothing. */
  readonly write: PatternSet | undefined;
  readonly mayClaim: PatternSet;
  readonly claimed: PatternSet;
  /** Itself, then the sessions that it was started in. */
  readonly lineage: readonly Subject[];
  /** Set for a session of `undo`. If it `overrules`, what its `kin` own does not bind it. */
  readonly undoing?: { readonly overrules: boolean; readonly kin: ReadonlySet<Subject> } | undefined;
}

export interface Denial {
  readonly reason: string;
  readonly next: string;
  /** The session that stands in the way. */
  readonly other?: string | undefined;
  /** Set where the next step is that the user grants these paths. */
  readonly grantable?: readonly string[] | undefined;
}

export interface World {
  readonly settings: Settings;
  /** The live sessions that own something. */
  readonly owners: Iterable<Subject>;
  /** The path as seen from the root of the linked worktree that has it, if one does. Write sets apply there too. */
  pathInWorktree?(path: string): string | undefined;
}

export function worksFor(subject: Subject, ancestor: Subject): boolean {
  return subject.traits.worksForParent && subject.lineage.includes(ancestor);
}

export function holds(subject: Subject, path: string): boolean {
  return subject.write?.matches(path) === true || subject.claimed.matches(path);
}

/** Whether the subject's own declarations, and those of the sessions it runs in, leave it this path. */
export function isDeclaredFor(subject: Subject, path: string, settings: Settings): boolean {
  return subject.lineage.every((level) => isWithinLevel(level, path, settings));
}

function isWithinLevel(level: Subject, path: string, settings: Settings): boolean {
  if (level.readOnly) return false;
  if (!level.write || level.write.matches(path)) return true;
  if (level.claimed.matches(path) && level.mayClaim.matches(path)) return true;
  return settings.isShared(path) && !level.write.excludes(path);
}

/** The levels of the subject's lineage that a grant of the path must widen. */
export function limitsOn<Level extends Subject>(
  { lineage }: { readonly lineage: readonly Level[] },
  path: string,
  settings: Settings,
): Level[] {
  return lineage.filter(
    (level) => !isWithinLevel(level, path, settings) || (path === CONFIG_FILE && !namesConfig(level)),
  );
}

export function mayWriteAtAll(subject: Subject, settings: Settings): boolean {
  if (subject.traits.isUser) return settings.config.guests !== 'read-only';
  return subject.lineage.every((level) => !level.readOnly);
}

/** Why the subject may not change this path, which is not free. `undefined` if it may. */
export function denyWrite(subject: Subject, path: string, world: World): Denial | undefined {
  const denial = denyPath(subject, path, world);
  const database = denial && databaseOf(path);
  return database && !denyPath(subject, database, world) ? undefined : denial;
}

function denyPath(subject: Subject, path: string, world: World): Denial | undefined {
  // jj's store is to jj what the git folder is to git.
  if (isWithin(path, '.jj') && mayWriteAtAll(subject, world.settings)) return undefined;
  const denial = denyInTree(subject, path, world);
  const inner = denial && mayWriteAtAll(subject, world.settings) ? world.pathInWorktree?.(path) : undefined;
  // What others own in their checkout does not bind anybody in this one.
  return inner !== undefined && isDeclaredFor(subject, inner, world.settings) ? undefined : denial;
}

function denyInTree(subject: Subject, path: string, world: World): Denial | undefined {
  const { settings } = world;
  if (subject.traits.isUser && settings.config.guests === 'anywhere') return undefined;
  if (subject.traits.isUser && settings.config.guests === 'read-only') {
    return {
      reason: `guests are read-only here (${CONFIG_FILE})`,
      next: `run the command as a session: writefence run --write ${shellWord(path)} -- …`,
    };
  }
  const limiting = subject.lineage.find((level) => !isWithinLevel(level, path, settings));
  if (limiting) return outsideSet(subject, limiting, path, world);
  if (!subject.traits.isUser && path === CONFIG_FILE && !subject.lineage.every(namesConfig)) {
    return {
      reason: `a session may change ${CONFIG_FILE} only if its write set names that file`,
      next: `ask the user to edit it, or to run: ${grantCommands(subject, path, settings)}`,
      grantable: [path],
    };
  }
  return denyOwned(subject, path, world);
}

function namesConfig({ write, claimed }: Subject): boolean {
  return (write ?? claimed).namesLiterally(CONFIG_FILE);
}

function denyOwned(subject: Subject, path: string, { owners, settings }: World): Denial | undefined {
  for (const owner of owners) {
    if (subject.lineage.includes(owner) || worksFor(owner, subject)) continue;
    if (subject.undoing?.overrules && subject.undoing.kin.has(owner)) continue;
    // A write set that both have from their parent does not let one sub-agent into the other's.
    const isCommon = (level: Subject): boolean => owner.traits.worksForParent && owner.lineage.includes(level);
    const declared = subject.lineage.some((level) => level.write && !isCommon(level));
    if (owner.claimed.matches(path) && !subject.claimed.matches(path)) {
      return {
        reason: `${owner.name} has claimed it`,
        next: `wait for ${owner.name}, or ask the user to run: writefence release --session ${shellWord(owner.name)} ${shellWord(path)}`,
        other: owner.name,
      };
    }
    if (!declared && owner.write?.matches(path) && !settings.isShared(path) && !subject.claimed.matches(path)) {
      return {
        reason: `it is owned by the session ${owner.name}`,
        next: `wait for ${owner.name} to end, or share the path: writefence run --write ${shellWord(path)} -- …`,
        other: owner.name,
      };
    }
  }
  return undefined;
}

function grantCommands(subject: Subject, path: string, settings: Settings): string {
  return limitsOn(subject, path, settings)
    .map(({ name }) => `writefence grant ${shellWord(name)} ${shellWord(exactPattern(path))}`)
    .join(' && ');
}

function outsideSet(subject: Subject, limiting: Subject, path: string, world: World): Denial {
  const owner = [...world.owners].find((other) => !subject.lineage.includes(other) && holds(other, path));
  const whose = limiting === subject ? limiting.name : `${limiting.name}, in which ${subject.name} runs`;
  const limit = limiting.readOnly
    ? `the session ${whose} is read-only`
    : `it is outside the write set of ${whose} (${someOf(limiting.write?.patterns ?? [])})`;
  const claimable = limiting === subject && !owner && subject.mayClaim.matches(path);
  return {
    reason: owner ? `${limit}, and owned by ${owner.name}` : limit,
    next: claimable
      ? `run: writefence claim ${shellWord(path)}`
      : `${owner ? `leave it to ${owner.name}` : 'leave it'}, or ask the user to run: ${grantCommands(subject, path, world.settings)}`,
    other: owner?.name,
    grantable: claimable ? undefined : [path],
  };
}

/** Whether some set that gives the subject rights passes the test, at each level of its lineage. */
function rightsReach(subject: Subject, settings: Settings, reaches: (set: PatternSet) => boolean): boolean {
  if (!mayWriteAtAll(subject, settings)) return false;
  const declaring = subject.lineage.filter((level) => level.write);
  if (declaring.length === 0) return reaches(settings.shared);
  return declaring.every(({ write, claimed }) => [write, claimed, settings.shared].some((set) => set && reaches(set)));
}

/** Whether the folder could hold, at any depth, a path that the subject may write. */
export function leadsToWritable(subject: Subject, folder: string, world: World): boolean {
  const inner = world.pathInWorktree?.(folder) ?? folder;
  return rightsReach(subject, world.settings, (set) => set.reachesInto(folder) || set.reachesInto(inner));
}

/** Whether a write set covers the path with a pattern that itself leads into an output folder. */
export function isDeclaredOutput(path: string, { owners }: World): boolean {
  return [...owners].some(({ write }) => write && outputsIn(write).matches(path) && write.matches(path));
}

const declaredOutputs = new WeakMap<PatternSet, PatternSet>();

function outputsIn(set: PatternSet): PatternSet {
  const isOutput = (pattern: string): boolean =>
    !pattern.startsWith('!') && expandBraces(pattern).some((each) => freeKindOf(each) === 'output');
  const outputs = declaredOutputs.get(set) ?? new PatternSet(set.patterns.filter(isOutput));
  declaredOutputs.set(set, outputs);
  return outputs;
}

/** Whether the subject may use this name, which is new, as a scratch file. */
export function mayUseAsScratch(subject: Subject, path: string, maker: Maker, world: World): boolean {
  const origins = scratchOrigins(path, maker) ?? (world.settings.scratch.matches(path) ? [] : undefined);
  if (!origins) return false;
  if (origins.length > 0) return origins.some((origin) => !denyWrite(subject, origin, world));
  const folders = [path, world.pathInWorktree?.(path) ?? path].map(parentPath);
  return rightsReach(subject, world.settings, (set) => folders.some((folder) => set.reachesChildOf(folder)));
}
