import type { Connection } from './database.js';
import type { LedgerRecord, OpenSave } from './record.js';
import { type RecordRow, recordOf } from './rows.js';

export interface Interrupted extends OpenSave {
  /** For deferred appends, the runs that the ledger does not show in the file yet, oldest first. */
  readonly waiting: LedgerRecord[];
}

export function openSaves(db: Connection): OpenSave[] {
  return (db.prepare('SELECT save FROM open_saves ORDER BY seq').pluck().all() as string[]).map((save) =>
    JSON.parse(save),
  );
}

/** What a daemon that died has left to do. */
export function interruptedSaves(db: Connection): Interrupted[] {
  const runs = db.prepare("SELECT * FROM records WHERE seq > ? AND op = 'append' AND submitted GLOB ? ORDER BY seq");
  return openSaves(db).map((save) => {
    const rows = save.deferred === undefined ? [] : runs.all(save.record.seq, `${save.deferred}:*`);
    return { ...save, waiting: (rows as RecordRow[]).map(recordOf) };
  });
}
