import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { blobFileName, stateFolderAt } from '../../src/common/state-folder.js';
import { openDatabase } from '../../src/ledger/database.js';
import { SEGMENT_BYTES } from '../../src/ledger/segments.js';

/** Gives an unmounted tree a ledger, as a daemon would have left it. `blobs` are its kept contents, from number 1. */
export async function plantLedger(tree, entries, blobs = []) {
  const { findings } = await tree.json('doctor');
  const dir = findings.find(({ check }) => check === 'state folder').detail;
  for (const folder of ['journal', 'versions']) mkdirSync(join(dir, folder), { recursive: true, mode: 0o700 });
  openDatabase(stateFolderAt(dir)).close();
  for (const [index, blob] of blobs.entries()) writeFileSync(join(dir, 'versions', blobFileName(index + 1)), blob);
  const lines = entries.map((entry, index) => {
    const start = 1_800_000_000 + index;
    const plain = { seq: index + 1, pid: 1, process: 'sh', op: 'write', start, end: start, bytes: 0, outcome: 'ok' };
    return `${JSON.stringify(entry.life ? entry : { ...plain, ...entry })}\n`;
  });
  writeFileSync(join(dir, 'journal', '1'), lines.join('').padEnd(SEGMENT_BYTES, '\0'));
}
