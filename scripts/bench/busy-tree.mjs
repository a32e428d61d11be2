import { join } from 'node:path';
import { FILESYSTEMS } from './filesystems.mjs';
import { writeSampleTree } from './sample-tree.mjs';
import { formatNumber } from './tables.mjs';

/** Every session may write it. */
export const COMMON_FILE = 'package-lock.json';

/**
 * A mounted repository whose files have all been read, with many live sessions and a long ledger. Session N may write
 * `own/sN` and `src/pN`. After their `work`, if any, they fill the ledger with appends to `own/sN/log`.
 */
export async function busyTree(workspace, name, scale, work = () => {}) {
  const full = { files: 200_000, sessions: 64, records: 1_000_000 };
  const [files, records] = [full.files, full.records].map((count) => Math.ceil(count * scale));
  const sessions = Math.max(4, Math.ceil(full.sessions * scale));
  const root = workspace.folder(name);
  writeSampleTree(join(root, 'src'), files, 50);
  await workspace.commitAll(root);
  const { pid, shell } = await FILESYSTEMS.writefence.serve(workspace, root);
  const shells = [];
  for (let n = 0; n < sessions; n++) shells.push(await shell(`s${n}`, [`own/s${n}`, `src/p${n}`, COMMON_FILE]));
  await shells[0].run('find src -type f -exec cat {} + | wc -c');
  await work(shells, root);

  const recorded = async () => Number(await workspace.sh('writefence -C "$1" export | wc -l', root));
  // Each append that reopens its file is a record.
  const appends = Math.ceil((records - (await recorded())) / sessions);
  const fill = (n) => `mkdir -p own/s${n}; for ((n = 0; n < ${appends}; n++)); do echo $n >> own/s${n}/log; done`;
  await Promise.all(shells.map((each, n) => each.run(fill(n))));
  const title = `${formatNumber(files)} files, ${sessions} sessions and ${formatNumber(await recorded())} records`;
  return { root, pid, shells, title };
}
