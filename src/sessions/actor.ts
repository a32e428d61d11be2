import type { Use } from '../agents/protocol.js';
import type { ProcessTable } from '../linux/process-table.js';
import { isShell } from '../policy/programs.js';
import type { Session } from './session.js';

// A process changes its name when it executes a program, which is likeliest while it is young, or a shell.
const NAME_SECONDS = 0.05;
const SHELL_NAME_SECONDS = 0.002;

/** What an agent's own process does with one file, as its hooks have announced it, or have not. */
export interface ToolUse {
  readonly use: Use | 'unannounced';
  /** The versions that an edit has read, oldest first. */
  readonly reads: { readonly tick: number; readonly time: number }[];
}

export class CallingProcess {
  lastSeen: number;
  name = '';
  /** The file that it last opened to read. */
  lastRead: string | undefined;
  /** Whether the daemon has started it, or one of its ancestors. Such a process must never wait for the daemon's own work. */
  isDaemons = false;
  /** Whether it has read git's objects itself, as libgit2 does. What it saves may then be a committed version. */
  readsObjects = false;
  /** The agent's session that it was last found to be in, if any, while it had that name. */
  found: { readonly name: string; readonly time: number; readonly session: Session | undefined } | undefined;
  private nameSeen = 0;
  private nameLasts = NAME_SECONDS;

  constructor(
    readonly pid: number,
    readonly parent: number,
    readonly firstSeen: number,
    private readonly table?: ProcessTable,
  ) {
    this.lastSeen = firstSeen;
  }

  /** Its name as it is now. */
  freshName(): string {
    this.name = this.table?.nameOf(this.pid) ?? this.name;
    this.nameSeen = this.lastSeen;
    this.nameLasts = isShell(this.name) ? SHELL_NAME_SECONDS : NAME_SECONDS;
    return this.name;
  }

  touch(time: number): this {
    this.lastSeen = time;
    if (time - this.nameSeen >= Math.min(this.nameLasts, (time - this.firstSeen) / 4)) this.freshName();
    return this;
  }
}

/** Who makes one request. A handle keeps the actor that opened it. */
export class Actor {
  /** The process's name at the time. */
  readonly program: string;
  /** Why warn mode would have refused what it is doing. */
  warning: string | undefined;
  /** The user that it runs as. Only control requests carry it. */
  uid: number | undefined;
  /** Seconds that it queued. */
  waited: number | undefined;
  /** Set where it is a git command that changes the tree: what that writes is never merged. */
  runsGit = false;

  constructor(
    readonly session: Session,
    readonly process: CallingProcess,
    /** Set where the process is an agent whose hooks announce its calls. */
    readonly tool?: ToolUse,
  ) {
    this.program = process.name;
  }
}

/** An actor for what the daemon records on a session's behalf. */
export function standIn(session: Session, program: string, pid = session.pid): Actor {
  return new Actor(session, Object.assign(new CallingProcess(pid, 0, 0), { name: program }));
}
