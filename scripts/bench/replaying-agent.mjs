import { readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

// Saves each listed file as an agent's write tool does: one look that its model never sees, then a scratch file and a rename.

const [list, texts] = process.argv.slice(2);
const refused = [];
for (const path of JSON.parse(readFileSync(list, 'utf8'))) {
  readFileSync(path);
  writeFileSync(`${path}.tmp`, readFileSync(join(texts, path)));
  try {
    renameSync(`${path}.tmp`, path);
  } catch (error) {
    if (error.code !== 'EBUSY') throw error;
    refused.push(path);
    rmSync(`${path}.tmp`);
  }
}
writeFileSync(list, JSON.stringify(refused));
