import { childPath, parentPath, pathBelow } from '../common/paths.js';
import type { LedgerReader } from '../ledger/reader.js';
import type { LedgerRecord } from '../ledger/record.js';

/** The names of the files that a record is of. */
function namesOf({ path, to, members }: LedgerRecord): string[] {
  const ends = to === undefined ? [path] : [path, to];
  return members ? ends.flatMap((folder) => members.map((member) => childPath(folder, member))) : ends;
}

export function namesAmong(records: Iterable<LedgerRecord>): string[] {
  const names = new Set<string>();
  for (const record of records) for (const name of namesOf(record)) names.add(name);
  return [...names];
}

/**
 * The `seq` of each change to the files that have ever had one of these names, under their other names too. That is all
 * that their lineages depend on, and the ledger's indexes find it.
 */
export function relatedChanges(ledger: LedgerReader, paths: Iterable<string>): number[] {
  const names = new Set(paths);
  const seqs = new Set<number>();
  const folderMoves = new Map<string, { move: LedgerRecord; members: Set<string> }[]>();
  for (const name of names) {
    for (const seq of ledger.changesNaming(name)) seqs.add(seq);
    for (const { path, to = path } of ledger.movesNaming(name)) names.add(path).add(to);
    for (let folder = parentPath(name); folder !== ''; folder = parentPath(folder)) {
      const moves =
        folderMoves.get(folder) ?? ledger.movesNaming(folder).map((move) => ({ move, members: new Set(move.members) }));
      folderMoves.set(folder, moves);
      const member = pathBelow(folder, name);
      for (const { move } of moves.filter(({ members }) => members.has(member))) {
        seqs.add(move.seq);
        for (const other of namesOf({ ...move, members: [member] })) names.add(other);
      }
    }
  }
  return [...seqs];
}
