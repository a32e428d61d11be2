// What clients ask of the daemon, through the virtual folder in the mount. The kernel names the caller,
// so no request says who is asking. Paths and patterns are relative to the root.

export const CONTROL_FOLDER = '.writefence';
/** In that folder, for the events of agents' hooks. */
export const HOOK_FILE = 'hook';
export const CONFIG_FILE = '.writefence.json';
export const MAX_REQUEST_BYTES = 1024 * 1024;

export type Mode = 'enforce' | 'warn';

export interface SessionSpec {
  name?: string | undefined;
  /** Absent: the session declares nothing. */
  write?: string[] | undefined;
  readOnly?: boolean | undefined;
  role?: string | undefined;
  mayClaim?: string[] | undefined;
  /** For `undo` and `restore`. */
  restores?: boolean | undefined;
  /** For `undo`: the session whose changes it takes back. */
  undoes?: string | undefined;
}

export interface Claim {
  path: string;
  note?: string | undefined;
}

export interface SessionInfo {
  name: string;
  kind: 'named' | 'guest';
  live: boolean;
  label?: string | undefined;
  role?: string | undefined;
  parent?: string | undefined;
  /** Set where a coding agent runs in it that has sent no hook: which, and why that may be. */
  unhooked?: { agent: string; why: string } | undefined;
  /** The command's process, or a guest's session leader. */
  pid: number;
  start: number;
  /** The write set, grants included. `null` if the session declares nothing, and empty if it is read-only. */
  write: string[] | null;
  readOnly: boolean;
  mayClaim: string[];
  claims: Claim[];
  /** Paths changed and not yet committed or released: the first thousand of `unfinishedCount`. */
  unfinished: string[];
  unfinishedCount: number;
}

export interface Waiter {
  session: string;
  /** A file, or a git directory. */
  path: string;
  holder: string;
  since: number;
}

/** A refusal of a live session whose next step is a grant. */
export interface WaitingRefusal {
  id: string;
  session: string;
  path: string;
  /** Whether it stands for many refused paths in this folder. */
  wholeFolder: boolean;
  count: number;
  since: number;
  /** The other sessions that own the path now. */
  owners: string[];
  /** The sessions that it runs in, and that a grant must widen too. */
  parents: string[];
  /** The excluded patterns that cover the path. A grant opens them whole. */
  lifts: string[];
}

export interface Status {
  pid: number;
  root: string;
  stateDir: string;
  mode: Mode;
  /** The caller's own session. */
  self: SessionInfo;
  /** The live named sessions, and the guests that hold something. */
  sessions: SessionInfo[];
  /** The sessions that have ended, and whose work is still unfinished. */
  ended: Pick<SessionInfo, 'name' | 'unfinished' | 'unfinishedCount'>[];
  waiters: Waiter[];
  /** Oldest first. */
  refusals: WaitingRefusal[];
  /** Trouble that needs a person, such as a full disk under the state folder. */
  problems: string[];
}

export interface Notice {
  id: number;
  time: number;
  /** Whom it is for. */
  session: string;
  /** `warned` is a refusal that warn mode let through; `alert` is a notice that must not be missed. */
  kind: 'refused' | 'warned' | 'merged' | 'alert' | 'notice';
  path: string;
  /** The other session, where there is one. */
  other?: string | undefined;
  /** First and last line of each range concerned, counted from 1. */
  lines?: readonly (readonly [number, number])[] | undefined;
  reason: string;
  next?: string | undefined;
  /** How often it happened in a row. */
  count: number;
}

/** Who has a say in one path. */
export interface Holders {
  path: string;
  /** Live sessions whose write set or claim covers it. */
  owners: { session: string; label?: string | undefined; by: 'write set' | 'claim'; note?: string | undefined }[];
  /** Sessions with unfinished work in it, and when each last wrote it. */
  unfinished: { session: string; time: number }[];
  /** The session that is saving it right now. */
  saving?: string | undefined;
  lastWriter?: string | undefined;
  free: boolean;
  shared: boolean;
}

export interface PathVerdict {
  path: string;
  allowed: boolean;
  holders: string[];
  reason?: string | undefined;
  next?: string | undefined;
}

export interface Collected {
  removedVersions: number;
  removedBytes: number;
  keptBytes: number;
  removedReads: number;
}

type Nothing = Record<string, never>;

export interface Operations {
  status: { request: Nothing; reply: Status };
  /** Starts a named session. The caller joins it by taking the stamp; it lasts as long as the caller does. */
  start: { request: SessionSpec; reply: { name: string; stamp: number } };
  /** From now on the caller's session lasts as long as this child of the caller does. */
  launched: { request: { pid: number }; reply: Nothing };
  /** Ends the session that the caller started. `lateConflict`: a save was refused after its writer was told it worked. */
  finish: { request: { rolledBack?: boolean | undefined }; reply: { notices: Notice[]; lateConflict: boolean } };
  /** Makes a running process and its descendants a named session. */
  attach: { request: SessionSpec & { pid: number }; reply: { name: string; processes: number } };
  /** Oldest first. With `unseen`, only those that no earlier `unseen` request of this session has returned. */
  why: { request: { path?: string | undefined; unseen?: boolean | undefined }; reply: Notice[] };
  who: { request: { path: string }; reply: Holders };
  /** Whether the caller may write the paths, and whether it may commit them. With `undoes`, in an undo of that session. */
  check: {
    request: { paths: string[]; action: 'write' | 'commit'; undoes?: string | undefined };
    reply: PathVerdict[];
  };
  /** All of the caller's unfinished paths; for a guest, those of all guests. */
  unfinished: { request: Nothing; reply: string[] };
  /** All or nothing. Fails with exit code 2 if another session holds one of the paths. */
  claim: { request: { paths: string[]; note?: string | undefined }; reply: { claimed: string[] } };
  /** Gives up unfinished work and claims at or below the paths; without `paths`, everywhere. */
  release: {
    request: { paths?: string[] | undefined; session?: string | undefined };
    reply: { session: string; released: string[] };
  };
  /** Lets the next save of each file stand as written: the caller's, or that of a session which a guest names. */
  overwrite: {
    request: { paths: string[]; session?: string | undefined };
    reply: { sessions: string[]; paths: string[] };
  };
  grant: { request: { session: string; patterns: string[] }; reply: SessionInfo };
  /** Grants or dismisses one of the `refusals` of `status`. Fails with exit code 2 if it no longer waits. */
  answer: { request: { id: string; grants: boolean }; reply: Nothing };
  revoke: { request: { session: string; patterns: string[] }; reply: SessionInfo };
  label: { request: { text: string }; reply: SessionInfo };
  /**
   * For as long as the caller lives, serves a `folder` that holds still. It has HEAD, the ignored files, and the unfinished work of
   * the `session`, by default the caller's, and of those in `along`. `leftOut` has the first of the paths at which it differs.
   */
  isolate: {
    request: { session?: string | undefined; along: string[]; cwd: string; masked: string[] };
    reply: { folder: string; leftOut: string[]; leftOutCount: number };
  };
  /** Those of the paths that are neither free nor ignored. */
  committable: { request: { files: string[]; folders: string[] }; reply: string[] };
  /** Journals everything that is under way, for a reader of the ledger. For `toUndo`, the daemon's own work is done first. */
  flush: { request: { toUndo?: boolean | undefined }; reply: { stateDir: string } };
  /** Also forgets all contents at or below the paths in `purge`. */
  gc: { request: { purge?: string[] | undefined }; reply: Collected };
  /** Replies first, then unmounts and exits. */
  unmount: { request: { force?: boolean | undefined }; reply: { pid: number } };
}

export type OperationName = keyof Operations;
export type RequestOf<Name extends OperationName> = Operations[Name]['request'];
export type ReplyOf<Name extends OperationName> = Operations[Name]['reply'];

export type ControlReply = { result: unknown } | { error: string; exitCode: number };
