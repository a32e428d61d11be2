import { baseName, parentPath } from '../common/paths.js';
import { type Fact, pathsOf } from '../knowledge/facts.js';
import { Knowledge, type Snapshot } from '../knowledge/knowledge.js';
import type { Part } from '../knowledge/records.js';
import type { Connection } from './database.js';

// The last snapshot of the daemon's knowledge, with a row for each file. The journal has the facts that came since.

/** JSON keeps a name that is not UTF-8 intact. */
const keyOf = (path: string): [string, string] => [JSON.stringify(parentPath(path)), JSON.stringify(baseName(path))];

function storedHeader(db: Connection): string | undefined {
  return db.prepare('SELECT header FROM knowledge_header').pluck().get() as string | undefined;
}

export function hasKnowledge(db: Connection): boolean {
  return storedHeader(db) !== undefined;
}

/** Moves the snapshot on by these facts. Only the files that they concern are read and written. */
export function applyFacts(db: Connection, facts: readonly Fact[]): void {
  const paths = [...new Set(facts.flatMap(pathsOf))];
  const select = db.prepare('SELECT line FROM knowledge WHERE folder = ? AND name = ?').pluck();
  const stored = new Map(paths.map((path) => [path, select.get(keyOf(path)) as string | undefined]));
  const parts = [...stored].flatMap(([path, lines]) =>
    lines ? [{ folder: parentPath(path), lines, isUrgent: true }] : [],
  );
  const knowledge = Knowledge.restore({ header: storedHeader(db) ?? new Knowledge().snapshot().header, parts });
  for (const fact of facts) knowledge.apply(fact);

  const put = db.prepare('INSERT OR REPLACE INTO knowledge VALUES (?, ?, ?, ?, ?)');
  const drop = db.prepare('DELETE FROM knowledge WHERE folder = ? AND name = ?');
  const time = Math.round(Date.now() / 1000);
  for (const path of paths) {
    const part = knowledge.partOf(path);
    if (part) put.run(...keyOf(path), part.lines, Number(part.isUrgent), time);
    else if (stored.get(path)) drop.run(keyOf(path));
  }
  db.prepare('INSERT OR REPLACE INTO knowledge_header VALUES (1, ?)').run(knowledge.snapshot([]).header);
}

/** For a daemon that starts. What has had no fact since `oldest` is dropped first, unless it is unfinished work. */
export function loadKnowledge(db: Connection, oldest: number): Snapshot {
  db.prepare('DELETE FROM knowledge WHERE time < ? AND NOT urgent').run(oldest);
  const byFolder = db.prepare(
    `SELECT folder, group_concat(line, char(10)) FILTER (WHERE urgent), group_concat(line, char(10)) FILTER (WHERE NOT urgent)
     FROM knowledge GROUP BY folder`,
  );
  const parts = (byFolder.raw().all() as [string, string | null, string | null][]).flatMap(([folder, ...texts]) =>
    texts.flatMap((lines, index): Part[] =>
      lines ? [{ folder: JSON.parse(folder), lines, isUrgent: index === 0 }] : [],
    ),
  );
  return { header: storedHeader(db) ?? new Knowledge().snapshot().header, parts };
}
