import { copyFileSync, lstatSync, opendirSync, renameSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { FILE_CLOCK_SLACK_SECONDS } from '../common/clock.js';
import { blobFileName } from '../common/state-folder.js';
import type { Collected } from '../control/protocol.js';
import { type Limits, MIB } from '../policy/settings.js';
import type { Connection } from './database.js';
import { openSaves } from './open-saves.js';

const DAY_SECONDS = 86_400;
const BLOCK_BYTES = 4096;

export interface CollectJob {
  readonly limits: Limits;
  /** When it was asked for, in Unix seconds. The ledger may not yet say who needs what was kept since. */
  readonly time: number;
  /** The live named sessions. All that they have read, replaced or been refused stays. */
  readonly live: readonly { name: string; start: number }[];
  readonly inUse: readonly number[];
}

/** Holds the kept versions and the ledger's reads to their limits, oldest first. */
export function collect(db: Connection, versionsDir: string, job: CollectJob): Collected {
  const oldest = job.time - job.limits.keepDays * DAY_SECONDS;
  const blobs = listBlobs(versionsDir);
  const result = { removedVersions: 0, removedBytes: 0, keptBytes: blobs.reduce((sum, { bytes }) => sum + bytes, 0) };
  let needed: Set<number> | undefined;
  for (const { blob, bytes, keptAt } of blobs) {
    if (keptAt > job.time - FILE_CLOCK_SLACK_SECONDS) break;
    if (keptAt >= oldest && result.keptBytes <= job.limits.keepTotalMiB * MIB) break;
    needed ??= neededBlobs(db, job);
    if (needed.has(blob)) continue;
    rmSync(join(versionsDir, blobFileName(blob)), { force: true });
    result.removedVersions++;
    result.removedBytes += bytes;
    result.keptBytes -= bytes;
  }
  return { ...result, removedReads: removeOldReads(db, oldest, job.limits.keepReads) };
}

/**
 * A rename keeps its target by linking it here first. If the daemon died before the rename itself,
 * the kept version is still the file in the tree, and would change with it.
 */
export function unshareVersions(versionsDir: string): void {
  const copy = join(dirname(versionsDir), 'unsharing');
  for (const { blob } of listBlobs(versionsDir).filter(({ links }) => links > 1)) {
    const file = join(versionsDir, blobFileName(blob));
    try {
      copyFileSync(file, copy);
      renameSync(copy, file);
    } finally {
      rmSync(copy, { force: true });
    }
  }
}

function listBlobs(dir: string): { blob: number; bytes: number; keptAt: number; links: number }[] {
  const blobs = [];
  const folder = opendirSync(dir, { bufferSize: 1024 });
  for (let entry = folder.readSync(); entry; entry = folder.readSync()) {
    const stat = lstatSync(join(dir, entry.name), { throwIfNoEntry: false });
    // A file that was moved here has its old modification time, and a new change time.
    if (stat)
      blobs.push({
        blob: Number.parseInt(entry.name, 10),
        bytes: Math.ceil(stat.size / BLOCK_BYTES) * BLOCK_BYTES,
        keptAt: stat.ctimeMs / 1000,
        links: stat.nlink,
      });
  }
  folder.closeSync();
  return blobs.sort((a, b) => a.keptAt - b.keptAt || a.blob - b.blob);
}

function neededBlobs(db: Connection, { live, inUse }: CollectJob): Set<number> {
  const needed = new Set(inUse);
  const contents = db.prepare(
    `SELECT before, after, submitted FROM records
     JOIN (SELECT value ->> 'name' AS name, value ->> 'start' AS since FROM json_each(?)) ON session = name AND "end" >= since`,
  );
  for (const row of contents.raw().iterate(JSON.stringify(live)) as Iterable<(string | null)[]>) {
    for (const content of row) if (content) needed.add(Number.parseInt(content, 10));
  }
  for (const { record, deferred } of openSaves(db)) {
    for (const blob of [record.before?.blob, record.after?.blob, record.submitted?.blob, deferred])
      needed.add(blob ?? 0);
  }
  return needed;
}

function removeOldReads(db: Connection, oldest: number, most: number): number {
  const surplus = db
    .prepare("SELECT seq FROM records WHERE op = 'read' ORDER BY seq DESC LIMIT 1 OFFSET ?")
    .pluck()
    .get(most);
  return db.prepare(`DELETE FROM records WHERE op = 'read' AND ("end" < ? OR seq <= ?)`).run(oldest, surplus ?? 0)
    .changes;
}
