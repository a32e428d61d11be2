import type { Mode, SessionSpec } from '../control/protocol.js';
import { isLockFile } from './names.js';
import { PatternSet } from './patterns.js';

export const MAX_CONFIG_BYTES = 256 * 1024;
export const MIB = 1024 * 1024;

export interface Limits {
  /** How long a second writer waits at `open`. */
  waitSeconds: number;
  turnSeconds: number;
  /** How long one git command may hold up the next. */
  gitWaitSeconds: number;
  /** A guest cannot commit the work of a session that wrote within this time. */
  activeSeconds: number;
  /** A file that two parties changed can be committed once the other has left it alone this long. */
  abandonedSeconds: number;
  mergeMiB: number;
  keepFileMiB: number;
  keepTotalMiB: number;
  keepDays: number;
  /** How many read records the ledger keeps. */
  keepReads: number;
}

export interface Config {
  mode: Mode;
  guests: 'unowned' | 'anywhere' | 'read-only';
  free: string[];
  scratch: string[];
  shared: string[];
  /** More program names that are coding agents. */
  agents: string[];
  roles: Record<string, Omit<SessionSpec, 'name' | 'role' | 'restores' | 'undoes'>>;
  limits: Limits;
}

export const DEFAULT_CONFIG: Config = {
  mode: 'enforce',
  guests: 'unowned',
  free: [],
  scratch: [],
  shared: [],
  agents: [],
  roles: {},
  limits: {
    waitSeconds: 10,
    turnSeconds: 0.25,
    gitWaitSeconds: 30,
    activeSeconds: 60,
    abandonedSeconds: 600,
    mergeMiB: 8,
    keepFileMiB: 64,
    keepTotalMiB: 1024,
    keepDays: 14,
    keepReads: 1_000_000,
  },
};

/** Package managers' lock files need no config. */
export function isSharedBy(shared: PatternSet, path: string): boolean {
  return shared.matches(path) || (isLockFile(path) && !shared.excludes(path));
}

/** The config in force, with its patterns compiled. Everything holds this one object, so a reload reaches all. */
export class Settings {
  config!: Config;
  free!: PatternSet;
  scratch!: PatternSet;
  shared!: PatternSet;

  constructor(
    config: Config,
    readonly forcedMode?: Mode,
  ) {
    this.apply(config);
  }

  apply(config: Config): void {
    this.config = config;
    this.free = new PatternSet(config.free, true);
    this.scratch = new PatternSet(config.scratch, true);
    this.shared = new PatternSet(config.shared, true);
  }

  isShared(path: string): boolean {
    return isSharedBy(this.shared, path);
  }

  get mode(): Mode {
    return this.forcedMode ?? this.config.mode;
  }

  get limits(): Limits {
    return this.config.limits;
  }
}
