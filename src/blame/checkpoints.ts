import { deflateRawSync, inflateRawSync } from 'node:zlib';
import type { Content } from '../common/content.js';
import { nativeName } from '../common/names.js';
import type { Connection } from '../ledger/database.js';
import { Attribution } from './attribution.js';
import { type Author, digestOf } from './author.js';
import { EDGE } from './removed-lines.js';

/** A checkpoint remembers so many removed lines, for a stash that is popped later. */
const MAX_REMOVED_LINES = 2000;

/** It is stored, so a released field never changes its meaning. Numbers are indexes of `authors`, and -1 is nobody. */
interface Stored {
  readonly authors: Author[];
  readonly lines: [digest: string, author: number][];
  readonly removed: { remover: string; texts: string[]; authors: number[] }[];
  readonly content?: Content | undefined;
  readonly unseen?: Author | undefined;
  readonly remover?: string | undefined;
}

/** A name's attribution after the record `seq`. It has a digest of each line, and no text. */
export interface Checkpoint {
  readonly seq: number;
  readonly packed: Buffer;
}

export function findCheckpoint(db: Connection, path: string): Checkpoint | undefined {
  return db.prepare('SELECT seq, packed FROM attributions WHERE path = ?').get(nativeName(path)) as
    | Checkpoint
    | undefined;
}

/** `undefined` removes a path's. */
export function storeCheckpoints(db: Connection, checkpoints: ReadonlyMap<string, Checkpoint | undefined>): void {
  const put = db.prepare('INSERT OR REPLACE INTO attributions VALUES (?, ?, ?)');
  const remove = db.prepare('DELETE FROM attributions WHERE path = ?');
  db.pragma('secure_delete = FAST');
  db.transaction(() => {
    for (const [path, checkpoint] of checkpoints) {
      if (checkpoint) put.run(nativeName(path), checkpoint.seq, checkpoint.packed);
      else remove.run(nativeName(path));
    }
  }).immediate();
}

export function pack({ lines, removed, content, unseen, remover }: Attribution): Buffer {
  const indexes = new Map<Author, number>();
  const indexOf = (author: Author | undefined): number => {
    if (author && !indexes.has(author)) indexes.set(author, indexes.size);
    return author ? (indexes.get(author) as number) : -1;
  };
  const runs: Stored['removed'] = [];
  let room = MAX_REMOVED_LINES;
  for (const run of removed.runs.toReversed()) {
    if (run.texts.length > room || !run.authors.some(Boolean)) continue;
    room -= run.texts.length;
    const texts = run.texts.map((text) => (text === EDGE ? text : digestOf(text)));
    runs.unshift({ remover: run.remover, texts, authors: run.authors.map(indexOf) });
  }
  const digests = lines.map(({ text, author }): [string, number] => [digestOf(text), indexOf(author)]);
  const stored: Stored = { authors: [...indexes.keys()], lines: digests, removed: runs, content, unseen, remover };
  return deflateRawSync(JSON.stringify(stored));
}

export function unpack(packed: Buffer): Attribution {
  const { authors, lines, removed, content, unseen, remover }: Stored = JSON.parse(inflateRawSync(packed).toString());
  const attribution = Object.assign(new Attribution(), { bytes: undefined, content, unseen, remover });
  attribution.lines = lines.map(([text, index]) => ({ text, author: authors[index] as Author, place: index }));
  for (const run of removed) attribution.removed.add({ ...run, authors: run.authors.map((index) => authors[index]) });
  return attribution;
}
