import type { StateFolder } from '../common/state-folder.js';
import { type Connection, isDiskFull } from '../ledger/database.js';
import { type RecordRow, recordOf, type Text, textOf } from '../ledger/rows.js';
import { storedIdentity } from '../ledger/tree-identity.js';
import { keptFilesOf, readKept } from '../store/kept-files.js';
import { type Checkpoint, pack, storeCheckpoints } from './checkpoints.js';
import { replay } from './replay.js';
import { movesOf, Trails } from './trail.js';

/** Notes whose lines are whose in the files that are about to lose versions, and forgets it of those that are purged. */
export function preserveAttribution(
  db: Connection,
  state: StateFolder,
  leaving: readonly number[],
  purged: readonly (number | undefined)[],
): void {
  // On a full disk, making room comes first.
  if (db.inTransaction || leaving.length + purged.length === 0) return;
  const checkpoints = new Map<string, Checkpoint | undefined>();
  for (const path of namesThatHeld(db, purged)) checkpoints.set(path, undefined);
  const trails = new Trails(db, storedIdentity(state)?.afterSeq ?? 0);
  for (const path of namesThatHeld(db, leaving)) {
    const trail = checkpoints.has(path) ? undefined : trails.of(path);
    const seq = trail?.steps.reduce((last, { record }) => Math.max(last, record.seq), 0);
    if (!trail || !seq) continue;
    const file = replay(trail, path, ({ blob, size }) => readKept(keptFilesOf(state, blob), size));
    if (file.lines.length > 0 || file.removed.runs.length > 0) checkpoints.set(path, { seq, packed: pack(file) });
  }
  try {
    storeCheckpoints(db, checkpoints);
  } catch (error) {
    if (!isDiskFull(error)) throw error;
  }
}

/** With the names that those files have had since. */
function namesThatHeld(db: Connection, blobs: readonly (number | undefined)[]): Set<string> {
  if (blobs.length === 0) return new Set();
  const holding = db.prepare(
    `WITH blobs AS (SELECT value FROM json_each(?))
     SELECT DISTINCT coalesce("to", path) FROM records WHERE op <> 'read' AND zone IS NULL AND outcome <> 'refused'
       AND (CAST(before AS INTEGER) IN blobs OR CAST(after AS INTEGER) IN blobs)`,
  );
  const names = new Set((holding.pluck().all(JSON.stringify(blobs)) as Text[]).map(textOf));
  const renames = db.prepare('SELECT * FROM records WHERE "to" IS NOT NULL ORDER BY seq');
  for (const row of renames.iterate() as Iterable<RecordRow>)
    for (const [from, to] of movesOf(recordOf(row))) if (names.has(from)) names.add(to);
  return names;
}
