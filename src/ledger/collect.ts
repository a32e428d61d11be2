import { preserveAttribution } from '../blame/preserve.js';
import { FILE_CLOCK_SLACK_SECONDS } from '../common/clock.js';
import type { Content } from '../common/content.js';
import { usageError } from '../common/errors.js';
import { isWithin } from '../common/paths.js';
import type { StateFolder } from '../common/state-folder.js';
import type { Collected } from '../control/protocol.js';
import { type FileEvent, lineagesOf, namesIn } from '../history/lineage.js';
import { ANY_MAKER, scratchOrigins } from '../policy/names.js';
import { type Limits, MIB } from '../policy/settings.js';
import { Inventory, LARGE_BYTES, type Redundancy, type Stored } from '../store/inventory.js';
import { type Connection, isDiskFull } from './database.js';
import { openSaves } from './open-saves.js';
import { type RecordRow, recordOf } from './rows.js';

const DAY_SECONDS = 86_400;

export interface CollectJob {
  readonly limits: Limits;
  /** When it was asked for, in Unix seconds. The ledger may not yet say who needs what was kept since. */
  readonly time: number;
  /** The live named sessions. All that they have read, replaced or been refused stays. */
  readonly live: readonly { name: string; start: number }[];
  readonly inUse: readonly number[];
  /** Negative where the disk is full. */
  readonly spareBytes: number;
  /** Whether to look for what is stored twice first. */
  readonly compacts: boolean;
  /** All contents at or below these paths go, whoever needs them. */
  readonly purge?: readonly string[] | undefined;
}

export type Removal = Omit<Collected, 'removedVersions'> & { readonly remove: number[] };
export type CollectPlan = Redundancy | Removal;

/** The order in which contents are given up. */
const Worth = { regenerable: 0, large: 1, small: 2, onlyCopy: 3 } as const;

/** What the records say of one blob. */
interface Use {
  lastNamed: number;
  isOutput: boolean;
  /** Otherwise it is only a copy of what is still in the tree. */
  hasLeft: boolean;
  /** It was deleted or refused, so no later version has anything of it. */
  isLast: boolean;
  isOfLiveSession: boolean;
}

/** Says what must go to hold the kept versions to their limits, and drops the ledger's old reads. */
export function planCollection(db: Connection, state: StateFolder, job: CollectJob): CollectPlan {
  const inventory = new Inventory(state);
  const redundancy = job.compacts ? inventory.findRedundancy() : undefined;
  if (redundancy && redundancy.equal.length + redundancy.toPack.length > 0) return redundancy;

  const { limits, time, spareBytes, purge } = job;
  const [before, oldest] = [inventory.bytes, time - limits.keepDays * DAY_SECONDS];
  const isOverTotal = (): boolean => inventory.bytes > limits.keepTotalMiB * MIB;
  const isShort = (): boolean => before - inventory.bytes < -spareBytes;
  const remove = new Set<number>();
  const drop = (stored: Stored): void => {
    remove.add(stored.blob);
    inventory.remove(stored);
  };
  if (purge || isOverTotal() || isShort() || inventory.all.some(({ keptAt }) => keptAt < oldest)) {
    const [uses, pinned, purged] = [usesOf(db, job), pinnedBlobs(db, job), purge && blobsAt(db, purge)];
    const candidates: { stored: Stored; worth: number; time: number; isNeeded: boolean }[] = [];
    for (const stored of inventory.all) {
      const use = uses.get(stored.blob);
      if (pinned.has(stored.blob)) {
        if (purged?.has(stored.blob)) throw usageError('the file is being saved. Try again when that has ended');
        continue;
      }
      const lastUsed = Math.max(stored.keptAt, use?.lastNamed ?? 0);
      const isNeeded = use?.isOfLiveSession === true && use.hasLeft && !use.isOutput;
      // What no record names may have been the scratch file of a purged one.
      if (purged && (!use || purged.has(stored.blob))) drop(stored);
      else if (stored.keptAt > time - FILE_CLOCK_SLACK_SECONDS) continue;
      else if (lastUsed < oldest && !use?.isOfLiveSession) drop(stored);
      else candidates.push({ stored, worth: worthOf(stored, use), time: lastUsed, isNeeded });
    }
    candidates.sort(
      (a, b) => a.worth - b.worth || (a.worth === Worth.regenerable ? b.stored.size - a.stored.size : a.time - b.time),
    );
    for (const { stored, isNeeded } of candidates) if (!isNeeded && isOverTotal()) drop(stored);
    // Small contents would free too little to be worth their loss.
    for (const { stored, worth } of candidates)
      if (worth < Worth.small && !remove.has(stored.blob) && isShort()) drop(stored);
    preserveAttribution(db, state, [...remove], [...(purged ?? [])]);
  }
  const removedReads = removeOldReads(db, oldest, limits.keepReads);
  return { remove: [...remove], removedBytes: before - inventory.bytes, keptBytes: inventory.bytes, removedReads };
}

function worthOf({ size }: Stored, use: Use | undefined): number {
  if (!use || use.isOutput || (size > LARGE_BYTES && !use.hasLeft)) return Worth.regenerable;
  return size > LARGE_BYTES ? Worth.large : use.isLast ? Worth.onlyCopy : Worth.small;
}

function usesOf(db: Connection, { live }: CollectJob): Map<number, Use> {
  type Row = [string, number, string, string, string | null, ...(string | null)[]];
  const starts = new Map(live.map(({ name, start }) => [name, start]));
  const rows = db.prepare(
    `SELECT session, "end", op, outcome, zone, after, before, submitted FROM records
     WHERE coalesce(before, after, submitted) IS NOT NULL
       AND (op <> 'read' OR session IN (SELECT value FROM json_each(?)))`,
  );
  const uses = new Map<number, Use>();
  for (const row of rows.raw().iterate(JSON.stringify([...starts.keys()])) as Iterable<Row>) {
    const [session, end, op, outcome, zone, ...contents] = row;
    for (const [column, content] of contents.entries()) {
      if (!content) continue;
      const blob = Number.parseInt(content, 10);
      const use = uses.get(blob) ?? {
        lastNamed: 0,
        isOutput: true,
        hasLeft: false,
        isLast: false,
        isOfLiveSession: false,
      };
      uses.set(blob, use);
      use.isOfLiveSession ||= end >= (starts.get(session) ?? Infinity);
      if (op === 'read') continue;
      use.lastNamed = Math.max(use.lastNamed, end);
      use.isOutput &&= zone === 'output';
      use.hasLeft ||= column > 0 || op === 'rename';
      use.isLast ||= op === 'unlink' || (outcome === 'refused' && column === 2);
    }
  }
  return uses;
}

/** What a save under way, or its recovery, would put back. */
function pinnedBlobs(db: Connection, { inUse }: CollectJob): Set<number | undefined> {
  const open = openSaves(db).flatMap(({ record: { before, after, submitted }, deferred }) => [
    before?.blob,
    after?.blob,
    submitted?.blob,
    deferred,
  ]);
  return new Set([...inUse, ...open]);
}

/** Those of every file that has ever had one of these names, under its other names too. */
function blobsAt(db: Connection, paths: readonly string[]): Set<number | undefined> {
  const rows = db.prepare("SELECT * FROM records WHERE op <> 'read' ORDER BY seq").iterate() as Iterable<RecordRow>;
  const files = lineagesOf(
    (function* () {
      for (const row of rows) yield recordOf(row);
    })(),
  );
  return new Set(
    paths.flatMap((path) => {
      const isMeant = (name: string): boolean =>
        isWithin(name, path) || scratchOrigins(name, ANY_MAKER)?.includes(path) === true;
      const named = files.filter(({ events }) => events.flatMap(namesIn).some(isMeant));
      if (named.length === 0) throw usageError(`${path || '.'} has no versions, so nothing was purged`);
      return named.flatMap(({ events }) => events.flatMap(contentsIn)).map((content) => content?.blob);
    }),
  );
}

function contentsIn(event: FileEvent): (Content | undefined)[] {
  if (event.kind === 'edit') return [event.before, event.after, event.record.submitted];
  return [event.kind === 'move' ? event.content : event.offered];
}

/** Deleting takes space too, so on a full disk they stay. */
function removeOldReads(db: Connection, oldest: number, most: number): number {
  const surplus = db.prepare("SELECT seq FROM records WHERE op = 'read' ORDER BY seq DESC LIMIT 1 OFFSET ?").pluck();
  const remove = db.prepare(`DELETE FROM records WHERE op = 'read' AND ("end" < ? OR seq <= ?)`);
  try {
    return db.inTransaction ? 0 : remove.run(oldest, surplus.get(most) ?? 0).changes;
  } catch (error) {
    if (isDiskFull(error)) return 0;
    throw error;
  }
}
