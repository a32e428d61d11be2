import type { StoredNotice } from '../sessions/notices.js';
import type { Connection } from './database.js';
import type { NoticeEntry } from './record.js';

const MAX_STORED = 5000;

/** Returns a function that applies one entry. */
export function noticeWriter(db: Connection): (entry: NoticeEntry) => void {
  const put = db.prepare('INSERT OR REPLACE INTO notices VALUES (?, ?, ?, 0)');
  const drop = db.prepare('DELETE FROM notices WHERE id = ? OR id <= ?');
  const hear = db.prepare('UPDATE notices SET heard = 1 WHERE session = ?');
  return (entry) => {
    if ('heard' in entry) return void hear.run(entry.heard);
    if ('withdrawn' in entry) return void drop.run(entry.withdrawn, 0);
    const { notice, replaces = 0 } = entry;
    drop.run(replaces, notice.id - MAX_STORED);
    put.run(notice.id, notice.session, JSON.stringify(notice));
  };
}

/** Oldest first. With `only`, those of other sessions are dropped for good. */
export function loadNotices(db: Connection, only: readonly string[] | undefined): StoredNotice[] {
  if (only)
    db.prepare('DELETE FROM notices WHERE session NOT IN (SELECT value FROM json_each(?))').run(JSON.stringify(only));
  const rows = db.prepare('SELECT notice, heard FROM notices ORDER BY id').all() as { notice: string; heard: number }[];
  return rows.map(({ notice, heard }) => ({ notice: JSON.parse(notice), isHeard: heard === 1 }));
}
