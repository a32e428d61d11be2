import { Signal } from '../common/wait.js';
import type { Claim } from '../control/protocol.js';
import { PatternSet } from '../policy/patterns.js';
import { GUEST, NAMED, type Traits } from '../policy/traits.js';
import type { Subject } from '../policy/write-rights.js';
import { LateConflicts } from './late-conflicts.js';

/** All about a named session that outlives the daemon. */
export interface StoredSession {
  name: string;
  stamp: number;
  parentStamp?: number | undefined;
  role?: string | undefined;
  label?: string | undefined;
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
}

const NOTHING = new PatternSet([]);

/** A guest, or one life of a named session. What a session has read goes by its name, and so passes to its next life. */
export class Session implements Subject {
  traits: Traits;
  readonly lineage: readonly Session[];
  role: string | undefined;
  label: string | undefined;
  readOnly = false;
  write: PatternSet | undefined;
  mayClaim = NOTHING;
  claims: readonly Claim[] = [];
  claimed = NOTHING;
  starter = 0;
  end: number | undefined;
  lastWriteAt = 0;
  /** Goes up when rights are taken away, so that open handles are judged again. */
  revocations = 0;
  readonly ending = new Signal();
  readonly lateConflicts = new LateConflicts();

  /** A guest has the stamp 0. */
  constructor(
    readonly name: string,
    public pid: number,
    readonly start: number,
    readonly stamp = 0,
    readonly parent?: Session,
  ) {
    this.traits = stamp > 0 ? NAMED : GUEST;
    this.lineage = [this, ...(parent?.lineage ?? [])];
  }

  get live(): boolean {
    return this.end === undefined;
  }

  setClaims(claims: readonly Claim[]): void {
    this.claimed = new PatternSet(claims.map(({ path }) => `./${path}`));
    this.claims = claims;
  }

  stored(): StoredSession {
    const { name, stamp, role, label, readOnly, claims, pid, starter, start, end } = this;
    const sets = { write: this.write?.patterns, mayClaim: this.mayClaim.patterns };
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
      ...sets,
    };
  }

  static restore(stored: StoredSession, parent: Session | undefined): Session {
    const session = new Session(stored.name, stored.pid, stored.start, stored.stamp, parent);
    const { role, label, readOnly, starter, end } = stored;
    Object.assign(session, { role, label, readOnly, starter, end });
    session.write = stored.write && new PatternSet(stored.write);
    session.mayClaim = new PatternSet(stored.mayClaim);
    session.setClaims(stored.claims);
    return session;
  }
}
