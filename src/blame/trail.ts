import type { Statement } from 'better-sqlite3';
import { hasSameBytes } from '../common/content.js';
import { nativeName } from '../common/names.js';
import { baseName, childPath, isWithin, parentPath, pathBelow } from '../common/paths.js';
import { isFolderMode } from '../history/disk.js';
import { wasUnderWayAt } from '../history/lineage.js';
import type { Connection } from '../ledger/database.js';
import type { LedgerRecord } from '../ledger/record.js';
import { type RecordRow, recordOf, rowsOf } from '../ledger/rows.js';
import { WORKTREE_FOLDERS } from '../policy/git-files.js';
import { authorOf } from './author.js';
import { type Checkpoint, findCheckpoint } from './checkpoints.js';

/** How far before a file that git creates it may have deleted the same one under its old name. */
const RENAME_REACH = 1000;
const MAX_RENAME_CANDIDATES = 8;

/** What one record did to one name. */
export type Step = { readonly record: LedgerRecord; readonly path: string } & (
  | { readonly kind: 'removal' | 'arrival'; readonly from?: string }
  /** git may have taken its lines from the `lenders`. */
  | { readonly kind: 'save'; readonly lenders: readonly string[] }
);

/** All that a name's lines depend on: what happened to it, and to the names that it had them from. */
export interface Trail {
  /** In the order in which they took effect. */
  readonly steps: Step[];
  /** Their records, and those that only touched the files. */
  readonly records: LedgerRecord[];
  readonly checkpoints: [path: string, checkpoint: Checkpoint][];
}

/** The old and new name of each file that a record renamed or linked. */
export function movesOf({ op, outcome, path, to, members }: LedgerRecord): [from: string, to: string][] {
  if (to === undefined || outcome === 'refused') return [];
  if (members) return members.map((member) => [childPath(path, member), childPath(to, member)]);
  const moves: [string, string][] = [[path, to]];
  return op === 'exchange' ? [...moves, [to, path]] : moves;
}

/** Finds trails by the ledger's indexes alone, so its length does not matter. */
export class Trails {
  private readonly ofName: Statement;
  private readonly ofFolder: Statement;
  private readonly deletions: Statement;
  private readonly folderMoves = new Map<string, LedgerRecord[]>();
  private knownWorktrees: string[] | undefined;

  /** The records up to `afterSeq` are of other trees. */
  constructor(
    private readonly db: Connection,
    private readonly afterSeq: number,
  ) {
    const naming = (condition: string): Statement =>
      db.prepare(
        `SELECT * FROM records INDEXED BY changes_by_path WHERE path = @name AND op <> 'read' AND ${condition}
         UNION ALL SELECT * FROM records INDEXED BY changes_by_target WHERE "to" = @name AND ${condition}`,
      );
    this.ofName = naming("seq > @after AND seq <= @until AND outcome <> 'refused'");
    this.ofFolder = naming("seq > @after AND op IN ('rename', 'exchange') AND outcome <> 'refused'");
    this.deletions = db.prepare("SELECT * FROM records WHERE seq BETWEEN ? AND ? AND pid = ? AND op = 'unlink'");
  }

  of(path: string): Trail {
    const placed: [step: Step, position: number][] = [];
    const records = new Map<number, [record: LedgerRecord, position: number]>();
    const checkpoints = new Map<string, Checkpoint>();
    /** How far each name has been followed. */
    const reached = new Map<string, number>();
    const wanted: [name: string, until: number][] = [[path, Number.MAX_SAFE_INTEGER]];
    for (const [name, until] of wanted) {
      let after = reached.get(name) ?? this.afterSeq;
      if (until <= after) continue;
      reached.set(name, until);
      const checkpoint = findCheckpoint(this.db, name);
      if (checkpoint && checkpoint.seq > after && checkpoint.seq <= until) {
        checkpoints.set(name, checkpoint);
        // Its record may have grown since, as a run of appends does.
        after = checkpoint.seq - 1;
      }
      for (const [record, position] of inOrderOfEffect(this.recordsOf(name, after, until), name)) {
        if (!records.has(record.seq)) records.set(record.seq, [narrowedTo(name, record), position]);
        const step = this.stepOf(record, name);
        if (!step) continue;
        // A name gives its lines away before it loses them.
        placed.push([step, position + (step.kind === 'removal' ? 0.25 : 0)]);
        if (record.seq === checkpoints.get(name)?.seq) continue;
        for (const source of step.kind === 'save' ? step.lenders : step.from ? [step.from] : [])
          wanted.push([source, Math.ceil(position) - 1]);
      }
    }
    return { steps: byPosition(placed), records: byPosition([...records.values()]), checkpoints: [...checkpoints] };
  }

  private recordsOf(path: string, after: number, until: number): LedgerRecord[] {
    const records = Array.from(rowsOf(this.ofName, { name: nativeName(path), after, until }), recordOf);
    for (let folder = parentPath(path); folder !== ''; folder = parentPath(folder))
      for (const record of this.movesOfFolder(folder))
        if (record.seq > after && record.seq <= until) records.push(record);
    return records.sort((a, b) => a.seq - b.seq);
  }

  private movesOfFolder(folder: string): LedgerRecord[] {
    const moves =
      this.folderMoves.get(folder) ??
      (this.ofFolder.all({ name: nativeName(folder), after: this.afterSeq }) as RecordRow[])
        .map(recordOf)
        .filter(({ members, op }) => members || op === 'exchange');
    this.folderMoves.set(folder, moves);
    return moves;
  }

  private stepOf(record: LedgerRecord, path: string): Step | undefined {
    const { op, to, before, after } = record;
    if (to !== undefined) {
      const isTarget = isWithin(path, to);
      const [here, there] = isTarget ? [to, record.path] : [record.path, to];
      if (path === here && after && isFolderMode(after.mode)) return undefined;
      if (isTarget || op === 'exchange')
        return { kind: 'arrival', record, path, from: there + path.slice(here.length) };
      return op === 'link' ? undefined : { kind: 'removal', record, path };
    }
    if (op === 'unlink') return { kind: 'removal', record, path };
    if ((op !== 'write' && op !== 'append') || !after) return undefined;
    if (authorOf(record) !== 'git') return { kind: 'save', record, path, lenders: [] };
    const lenders = [...this.twinsOf(path), ...(before ? [] : this.deletedBefore(record))];
    return { kind: 'save', record, path, lenders };
  }

  /** git brings in a rename as a deletion and a new file. */
  private deletedBefore({ seq, pid, path, after }: LedgerRecord): string[] {
    const deleted = (this.deletions.all(seq - RENAME_REACH, seq, pid) as RecordRow[]).map(recordOf);
    if (deleted.some((other) => other.path === path)) return [];
    const namesakes = deleted.filter((other) => baseName(other.path) === baseName(path));
    const distance = ({ before }: LedgerRecord): number => Math.abs((before?.size ?? 0) - (after?.size ?? 0));
    const nearest = (namesakes.length > 0 ? namesakes : deleted).sort((a, b) => distance(a) - distance(b));
    return nearest.slice(0, MAX_RENAME_CANDIDATES).map((other) => other.path);
  }

  /** The same file in the other checkouts inside the tree, whose commits git may be merging. */
  private twinsOf(path: string): string[] {
    this.knownWorktrees ??= WORKTREE_FOLDERS.flatMap((folder) => this.foldersIn(folder));
    const own = this.knownWorktrees.find((worktree) => isWithin(path, worktree)) ?? '';
    const others = own === '' ? this.knownWorktrees : [''];
    return others.map((worktree) => childPath(worktree, pathBelow(own, path)));
  }

  /** Skips through the index from one to the next. `0` follows `/`. */
  private foldersIn(parent: string): string[] {
    const first = this.db
      .prepare("SELECT min(path) FROM records WHERE op <> 'read' AND path >= ? AND path < ?")
      .pluck();
    const folders: string[] = [];
    for (let from = `${parent}/`; ; ) {
      const path = first.get(from, `${parent}0`) as string | null;
      if (path === null) return folders;
      const end = path.indexOf('/', parent.length + 1);
      if (end > 0) folders.push(path.slice(0, end));
      from = end > 0 ? `${path.slice(0, end)}0` : `${path}\x01`;
    }
  }
}

function byPosition<Item>(placed: [item: Item, position: number][]): Item[] {
  return placed.sort((a, b) => a[1] - b[1]).map(([item]) => item);
}

/** Gives each record its position. A `seq` is drawn when a change begins, and some take effect after later ones. */
function inOrderOfEffect(records: readonly LedgerRecord[], name: string): [record: LedgerRecord, position: number][] {
  let arrival: LedgerRecord | undefined;
  const placed = records.toReversed().map((record, index): [LedgerRecord, number] => {
    const { op, to, members, before } = record;
    const [previous, next] = [records.at(-2 - index), records[records.length - index]];
    if (op === 'unlink' || (to !== undefined && to !== name))
      arrival = members && isWithin(name, to as string) ? record : undefined;
    else if (arrival && wasUnderWayAt(record, arrival)) return [record, arrival.seq + 0.5];
    const hasWaited =
      op === 'append' && before && hasSameBytes(before, next?.after) && !hasSameBytes(before, previous?.after);
    return [record, hasWaited && next ? next.seq + 0.5 : record.seq];
  });
  return placed.reverse();
}

/** A folder's rename, as if it had no other member. */
function narrowedTo(name: string, record: LedgerRecord): LedgerRecord {
  const { members, path, to = path } = record;
  return members ? { ...record, members: [pathBelow(isWithin(name, to) ? to : path, name)] } : record;
}
