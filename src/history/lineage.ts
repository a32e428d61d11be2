import type { Content } from '../common/content.js';
import { childPath } from '../common/paths.js';
import type { LedgerRecord } from '../ledger/record.js';
import { isFolderMode } from './disk.js';

/** A save that ended longer before a folder took its name is of another file, deleted with no record. */
const LONGEST_CLOSE_SECONDS = 10;

/** A save that was under way when its folder was renamed has the new name, and yet the earlier `seq`. */
export function wasUnderWayAt(save: LedgerRecord, rename: LedgerRecord): boolean {
  return save.end > rename.start - LONGEST_CLOSE_SECONDS;
}

interface EventBase {
  readonly record: LedgerRecord;
  /** The file's name once the event is over. */
  readonly path: string;
}

/** Without `before` the file was created, and without `after` it was deleted. */
export interface Edit extends EventBase {
  readonly kind: 'edit';
  readonly before?: Content | undefined;
  readonly after?: Content | undefined;
}

export interface Move extends EventBase {
  readonly kind: 'move';
  readonly from: string;
  readonly content?: Content | undefined;
}

/** Bytes that did not reach the file: a refused change, or appends still waiting behind a save. */
export interface Refusal extends EventBase {
  readonly kind: 'refusal';
  readonly offered: Content;
}

export type FileEvent = Edit | Move | Refusal;

/** One file through its renames. A file that is deleted and made again under its name is still the same one. */
export interface Lineage {
  /** Its name now, or when it was deleted. */
  path: string;
  /** The record that deleted it, if it is gone. */
  deletion?: LedgerRecord | undefined;
  /** It is gone, and another file has been renamed to its name. */
  displaced?: boolean;
  /** Its newest content on record, who wrote that, and when the file was last known to hold it. */
  latest?: { content: Content; session: string; until: number } | undefined;
  readonly events: FileEvent[];
}

export function namesIn(event: FileEvent): string[] {
  return event.kind === 'move' ? [event.from, event.path] : [event.path];
}

/** Sorts records, given by `seq`, into the files that they happened to. */
export function lineagesOf(records: Iterable<LedgerRecord>): Lineage[] {
  const tracer = new Tracer();
  for (const record of records) tracer.take(record);
  return tracer.all;
}

class Tracer {
  readonly all: Lineage[] = [];
  private readonly byPath = new Map<string, Lineage>();

  take(record: LedgerRecord): void {
    const { op, path, to = path, before, after, submitted } = record;
    if (record.outcome === 'refused' || (op === 'append' && !after)) {
      if (submitted) this.at(to).events.push({ kind: 'refusal', record, path: to, offered: submitted });
      return;
    }
    if (!record.members && [before, after].some((end) => end && isFolderMode(end.mode))) return;
    switch (op) {
      case 'rename':
        this.rename(record, to);
        break;
      case 'exchange':
        this.move(record, [
          [path, to, after],
          [to, path, before],
        ]);
        break;
      case 'chown':
      case 'utimes':
      case 'xattr':
        // An access list or a new owner may change the mode.
        if (before && after) this.edit(record, to, before, after);
        else this.touch(record);
        break;
      case 'write':
      case 'append':
      case 'unlink':
      case 'link':
      case 'symlink':
      case 'mknod':
      case 'chmod':
        if (before || after) this.edit(record, to, before, after);
        break;
    }
  }

  private at(path: string): Lineage {
    let file = this.byPath.get(path);
    if (!file) {
      file = { path, events: [] };
      this.byPath.set(path, file);
      this.all.push(file);
    }
    return file;
  }

  private edit(record: LedgerRecord, path: string, before: Content | undefined, after: Content | undefined): void {
    const file = this.at(path);
    file.events.push({ kind: 'edit', record, path, before, after });
    file.deletion = after ? undefined : record;
    file.latest = after && { content: after, session: record.session, until: record.end };
  }

  /** Another session's `touch` proves nothing: the file may have changed in between, while the tree was not mounted. */
  private touch(record: LedgerRecord): void {
    const latest = this.byPath.get(record.path)?.latest;
    if (latest?.session === record.session) latest.until = Math.max(latest.until, record.end);
  }

  private rename(record: LedgerRecord, to: string): void {
    const { path, before, after, members, session } = record;
    if (members) {
      const moves = members.map((member): [string, string] => [childPath(path, member), childPath(to, member)]);
      const overtaken = moves.flatMap(([, name]) => this.withdrawOvertaken(name, record));
      this.move(record, moves);
      for (const save of overtaken) this.take(save);
    } else if (after && (before || this.byPath.get(to)?.deletion?.session === session)) {
      // Renaming over a file is a way of saving it, so the target keeps its history.
      this.edit(record, path, record.submitted ?? after, undefined);
      this.edit(record, to, before, after);
    } else if (after || this.byPath.has(path)) this.move(record, [[path, to, after]]);
  }

  /** Takes back the saves that have a name from before the folder's rename that brought it. */
  private withdrawOvertaken(path: string, rename: LedgerRecord): LedgerRecord[] {
    const former = this.byPath.get(path);
    if (!former) return [];
    const { events } = former;
    const isOvertaken = (event: FileEvent): boolean =>
      event.kind === 'edit' && !!event.after && event.record.to === undefined && wasUnderWayAt(event.record, rename);
    const saves = events.splice(events.findLastIndex((event) => !isOvertaken(event)) + 1);
    const last = events.findLast((event) => event.kind !== 'refusal');
    if (last?.kind === 'edit' && !last.after) former.deletion = last.record;
    if (events.length === 0) this.all.splice(this.all.lastIndexOf(former), 1);
    return saves.map(({ record }) => record);
  }

  private move(record: LedgerRecord, moves: [from: string, to: string, content?: Content | undefined][]): void {
    const moving = moves.map(([from, to, content]) => ({ file: this.at(from), from, to, content }));
    for (const { from } of moving) this.byPath.delete(from);
    for (const { file, from, to, content } of moving) {
      const former = this.byPath.get(to);
      if (former) Object.assign(former, { displaced: true, latest: undefined });
      this.byPath.set(to, file);
      file.path = to;
      file.deletion = undefined;
      file.events.push({ kind: 'move', record, path: to, from, content });
      if (content) file.latest = { content, session: record.session, until: record.end };
    }
  }
}
