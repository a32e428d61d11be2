import { baseName, childPath, parentPath } from '../common/paths.js';
import type { Mark } from './facts.js';
import { FileRecord, NONE } from './file-record.js';
import { pack, unpack } from './packing.js';

/** The records of some files of one folder, a line each. */
export interface Part {
  readonly folder: string;
  readonly lines: string;
  /** Whether they hold unfinished work or untold losses, which a new daemon needs at once. */
  readonly isUrgent: boolean;
}

const NO_PATHS: ReadonlySet<string> = new Set();

/** The records by path, and the paths of each session's work. A folder's are unpacked when it is first asked about. */
export class Records {
  private readonly byPath = new Map<string, FileRecord>();
  private readonly packed = new Map<string, string>();
  private readonly workBySession = new Map<string, Set<string>>();

  constructor(parts: readonly Part[]) {
    for (const { folder, lines, isUrgent } of parts) {
      const others = this.packed.get(folder);
      if (isUrgent) this.unpack(folder, lines);
      else this.packed.set(folder, others ? `${others}\n${lines}` : lines);
    }
  }

  find(path: string): FileRecord | undefined {
    const record = this.byPath.get(path);
    if (record || this.packed.size === 0) return record;
    this.unpackFolder(parentPath(path));
    return this.byPath.get(path);
  }

  ensure(path: string): FileRecord {
    const record = this.find(path) ?? new FileRecord();
    this.byPath.set(path, record);
    return record;
  }

  /** Those that have been asked about since the snapshot, and all that are urgent. */
  inUse(): Iterable<[string, FileRecord]> {
    return this.byPath;
  }

  paths(): string[] {
    for (const folder of [...this.packed.keys()]) this.unpackFolder(folder);
    return [...this.byPath.keys()].sort();
  }

  /** Its work must be that of the record which it replaces. */
  replace(path: string, record: FileRecord): void {
    this.byPath.set(path, record);
  }

  dropIfEmpty(path: string): void {
    if (this.byPath.get(path)?.isEmpty) this.byPath.delete(path);
  }

  setWork(path: string, record: FileRecord, work: readonly Mark[]): void {
    for (const { session } of record.work) {
      if (work.some((mark) => mark.session === session)) continue;
      const paths = this.workBySession.get(session);
      if (paths?.delete(path) && paths.size === 0) this.workBySession.delete(session);
    }
    for (const { session } of work)
      this.workBySession.set(session, (this.workBySession.get(session) ?? new Set()).add(path));
    record.work = work.length > 0 ? work : NONE;
  }

  workOf(session: string): ReadonlySet<string> {
    return this.workBySession.get(session) ?? NO_PATHS;
  }

  workers(): string[] {
    return [...this.workBySession.keys()];
  }

  partOf(path: string): Part | undefined {
    const record = this.find(path);
    if (!record) return undefined;
    const isUrgent = record.work.length + record.untold.length > 0;
    return { folder: parentPath(path), lines: pack(baseName(path), record), isUrgent };
  }

  private unpackFolder(folder: string): void {
    const lines = this.packed.get(folder);
    this.packed.delete(folder);
    if (lines) this.unpack(folder, lines);
  }

  private unpack(folder: string, lines: string): void {
    for (const [name, record] of unpack(lines)) {
      const path = childPath(folder, name);
      this.byPath.set(path, record);
      this.setWork(path, record, record.work);
    }
  }
}
