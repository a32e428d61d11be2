import type { Content } from '../common/content.js';
import type { LedgerRecord } from '../ledger/record.js';
import type { Contents } from './contents.js';
import { type Lineage, namesIn } from './lineage.js';

/** One entry in the history of a path. */
export interface Version {
  /** Counted from 1, oldest first. */
  readonly number: number;
  /**
   * `found`: what a change replaced, where nothing on record wrote it. `submitted`: what a session offered before the
   * merge. `waiting`: appended bytes that are not in the file, as a save was open. `left`: the file was renamed away.
   */
  readonly kind: 'found' | 'saved' | 'merged' | 'submitted' | 'refused' | 'waiting' | 'renamed' | 'left' | 'deleted';
  readonly record: LedgerRecord;
  /** The file's name at the time. For `left`, its new name. */
  readonly path: string;
  readonly content?: Content | undefined;
}

/** `position` is its record's `seq`, or that of a rename which overtook it. */
type Placed = Omit<Version, 'number'> & { readonly position: number };

/** Finds the versions of paths, with those that a file had under its former names. */
export class VersionIndex {
  private readonly filesByName = new Map<string, Set<Lineage>>();

  constructor(private readonly contents: Contents) {
    for (const file of contents.files) {
      for (const name of new Set(file.events.flatMap(namesIn))) {
        this.filesByName.set(name, (this.filesByName.get(name) ?? new Set()).add(file));
      }
    }
  }

  of(path: string): Version[] {
    const versions = [...(this.filesByName.get(path) ?? [])].flatMap((file) => this.ofFile(file, path));
    return versions.sort((a, b) => a.position - b.position).map((version, at) => ({ ...version, number: at + 1 }));
  }

  private ofFile(file: Lineage, asked: string): Placed[] {
    const versions: Placed[] = [];
    const events = file.events.slice(0, file.events.findLastIndex((event) => namesIn(event).includes(asked)) + 1);
    let held: Content | undefined;
    for (const event of events) {
      const { record } = event;
      const position = Math.max(record.seq, versions.at(-1)?.position ?? 0);
      const add = (kind: Version['kind'], content?: Content, path = event.path): void => {
        versions.push({ kind, record, path, content, position });
      };
      const addFound = (content: Content | undefined, path?: string): void => {
        if (content && !this.areAlike(held, content)) add('found', content, path);
      };
      if (event.kind === 'refusal') add(record.outcome === 'refused' ? 'refused' : 'waiting', event.offered);
      else if (event.kind === 'move') {
        addFound(event.content, event.from);
        held = event.content ?? held;
        if (event.from === asked) add('left');
        else add('renamed', held);
      } else {
        addFound(event.before);
        const merged = record.outcome === 'merged' && event.after;
        if (merged && record.submitted) add('submitted', record.submitted);
        add(merged ? 'merged' : event.after ? 'saved' : 'deleted', event.after);
        held = event.after;
      }
    }
    return versions;
  }

  /** The same bytes have another blob number after a remount. */
  private areAlike(a: Content | undefined, b: Content): boolean {
    if (a?.size !== b.size) return false;
    if (a.blob === b.blob) return true;
    const [first, second] = [this.contents.read(a), this.contents.read(b)];
    return first !== undefined && second !== undefined && first.equals(second);
  }
}
