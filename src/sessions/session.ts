import { Signal } from '../common/wait.js';
import type { Claim } from '../control/protocol.js';
import { PatternSet } from '../policy/patterns.js';
import { GUEST, type Kind, NAMED, TRAITS_OF, type Traits } from '../policy/traits.js';
import type { Subject } from '../policy/write-rights.js';
import type { Amendments } from './grants.js';
import { LateConflicts } from './late-conflicts.js';
import type { WaitingPath } from './waiting-refusals.js';

/** For a session that no `run` or `attach` has started. */
export interface Origin {
  kind?: Kind | undefined;
  /** The coding agent that runs in it. */
  agent?: string | undefined;
  /** For a sub-agent within its parent's process, the agent's own id for it. */
  subAgentId?: string | undefined;
  label?: string | undefined;
}

/** All about a named session that outlives the daemon. */
export interface StoredSession extends Origin {
  name: string;
  stamp: number;
  parentStamp?: number | undefined;
  role?: string | undefined;
  readOnly: boolean;
  write?: readonly string[] | undefined;
  mayClaim: readonly string[];
  claims: readonly Claim[];
  /** The process whose end ends the session. */
  pid: number;
  /** The `run` that started it. */
  starter: number;
  start: number;
  end?: number | undefined;
  amendments?: Amendments | undefined;
  hosts?: readonly StoredHost[] | undefined;
  stagingName?: string | undefined;
  waiting?: readonly WaitingPath[] | undefined;
}

/** Whose changes a session of `undo` takes back. */
export interface Undoing {
  readonly name: string;
  /** Who runs it, in words. */
  readonly by: string;
  /** The undone session and its descendants. */
  readonly members: ReadonlySet<string>;
  /** Those, and the sessions that they run in. */
  readonly kin: ReadonlySet<Session>;
  /** Set where the user runs it. */
  readonly overrules: boolean;
  isRolledBack?: boolean | undefined;
}

export interface StoredHost {
  readonly pid: number;
  readonly agent: string;
  readonly announces: boolean;
}

const NOTHING = new PatternSet([]);

/** A guest, or one life of a named session. What a session has read goes by its name, and so passes to its next life. */
export class Session implements Subject {
  traits: Traits;
  readonly lineage: readonly Session[];
  role: string | undefined;
  label: string | undefined;
  kind: Kind | undefined;
  agent: string | undefined;
  subAgentId: string | undefined;
  /** Its processes that send hooks. */
  hosts: readonly StoredHost[] = [];
  /** The name that its staging areas go by, which is its first. */
  stagingName: string;
  /** The files that it has read again after others' changes, until a hook says what its model was given. */
  readonly rereads = new Set<string>();
  readOnly = false;
  write: PatternSet | undefined;
  /** How `write` has come about, once it has been changed. */
  amendments: Amendments | undefined;
  mayClaim = NOTHING;
  claims: readonly Claim[] = [];
  claimed = NOTHING;
  /** Its refusals that wait for a person, oldest first. */
  waiting: readonly WaitingPath[] = [];
  undoing: Undoing | undefined;
  starter = 0;
  end: number | undefined;
  lastWriteAt = 0;
  /** Goes up when rights are taken away, so that open handles are judged again. */
  revocations = 0;
  readonly ending = new Signal();
  readonly lateConflicts = new LateConflicts();

  /** A guest has the stamp 0. */
  constructor(
    public name: string,
    public pid: number,
    readonly start: number,
    readonly stamp = 0,
    readonly parent?: Session,
  ) {
    this.traits = stamp > 0 ? NAMED : GUEST;
    this.lineage = [this, ...(parent?.lineage ?? [])];
    this.stagingName = name;
  }

  get live(): boolean {
    return this.end === undefined;
  }

  /** Whether its changes are unfinished work. Those of an ended sub-agent's processes pass to its parent. */
  get leavesWork(): boolean {
    return this.live || (this.traits.worksForParent && this.lineage.some(({ live }) => live));
  }

  comesFrom({ kind, agent, subAgentId, label }: Origin): void {
    Object.assign(this, { kind, agent, subAgentId, label, traits: kind ? TRAITS_OF[kind] : NAMED });
  }

  setClaims(claims: readonly Claim[]): void {
    this.claimed = new PatternSet(claims.map(({ path }) => `./${path}`));
    this.claims = claims;
  }

  addClaims(paths: readonly string[], note: string | undefined): void {
    const renewed = new Set(paths);
    this.setClaims([
      ...this.claims.filter(({ path }) => !renewed.has(path)),
      ...Array.from(renewed, (path) => ({ path, note })),
    ]);
  }

  stored(): StoredSession {
    const { name, stamp, role, label, readOnly, claims, pid, starter, start, end } = this;
    const sets = { write: this.write?.patterns, mayClaim: this.mayClaim.patterns };
    const { kind, agent, subAgentId, hosts, stagingName, amendments } = this;
    return {
      name,
      stamp,
      parentStamp: this.parent?.stamp,
      role,
      label,
      readOnly,
      claims,
      pid,
      starter,
      start,
      end,
      waiting: this.waiting,
      ...sets,
      ...{ kind, agent, subAgentId, hosts, stagingName, amendments },
    };
  }

  static restore(stored: StoredSession, parent: Session | undefined): Session {
    const session = new Session(stored.name, stored.pid, stored.start, stored.stamp, parent);
    const { role, readOnly, starter, end, amendments, hosts = [], stagingName = stored.name } = stored;
    Object.assign(session, { role, readOnly, starter, end, amendments, hosts, stagingName });
    session.comesFrom(stored);
    session.waiting = stored.waiting ?? [];
    session.write = stored.write && new PatternSet(stored.write);
    session.mayClaim = new PatternSet(stored.mayClaim);
    session.setClaims(stored.claims);
    return session;
  }
}
