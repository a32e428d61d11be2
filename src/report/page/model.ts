import type { Life, ReportData } from './data.js';

export type Mark = 'read' | 'change' | 'commit' | 'merged' | 'refused';
export type Kind = 'change' | 'commit' | 'waited' | 'merged' | 'refused';
export type Span = readonly [from: number, to: number];

export interface Session {
  name: string;
  parent: Session | undefined;
  lives: Life[];
}

export interface Entry {
  seq: number;
  author: Session;
  op: string;
  path: string;
  to: string;
  outcome: string;
  reason: string;
  process: string;
  start: number;
  end: number;
  waited: number;
  bytes: number;
  change: string;
  mark: Mark;
}

export interface Filter {
  /** With its descendants. */
  session: string;
  /** Part of a path, in any letter case, unless `exactPath` is set. */
  path: string;
  exactPath: boolean;
  kind: Kind | undefined;
  reads: boolean;
  zoom: Span | undefined;
}

export interface ContendedFile {
  path: string;
  sessions: Set<Session>;
  waited: number;
  merged: number;
  refused: number;
}

export function unpack({ records, texts, origin, sessions: packed }: ReportData): Entry[] {
  const sessions: Session[] = [];
  for (const { name, parent = -1, lives } of packed) sessions.push({ name, parent: sessions[parent], lives });
  const text = (index: number): string => texts[index] ?? '';
  return records.map(
    ([seq, session, op, path, to, outcome, reason, process, start, duration, waited, bytes, change]) => ({
      seq,
      author: sessions[session] as Session,
      op: text(op),
      path: text(path),
      to: text(to),
      outcome: text(outcome),
      reason: text(reason),
      process: text(process),
      start: origin + start,
      end: origin + start + duration,
      waited,
      bytes,
      change: text(change),
      mark: markOf(text(op), text(outcome)),
    }),
  );
}

function markOf(op: string, outcome: string): Mark {
  if (outcome === 'refused' || outcome === 'warned') return 'refused';
  if (outcome === 'merged') return 'merged';
  return op === 'read' || op === 'commit' ? op : 'change';
}

export function isKind(entry: Entry, kind: Kind): boolean {
  if (kind === 'waited') return entry.waited > 0;
  return entry.mark === kind || (kind === 'change' && entry.mark === 'merged');
}

/** The session, its parent, and so on. */
export function ancestryOf(session: Session | undefined): Session[] {
  const ancestry: Session[] = [];
  for (let next = session; next; next = next.parent) ancestry.push(next);
  return ancestry;
}

export function isChosen(session: Session, filter: Filter): boolean {
  return filter.session === '' || ancestryOf(session).some(({ name }) => name === filter.session);
}

export function pathTest({ path, exactPath }: Filter): (candidate: string) => boolean {
  if (exactPath) return (candidate) => candidate === path;
  const part = path.trim().toLowerCase();
  return (candidate) => part === '' || candidate.toLowerCase().includes(part);
}

/** The entries that pass the filters of session, path and time. */
export function inScope(entries: readonly Entry[], filter: Filter): Entry[] {
  const fits = pathTest(filter);
  const [from, to] = filter.zoom ?? [-Infinity, Infinity];
  return entries.filter(
    (entry) =>
      isChosen(entry.author, filter) &&
      entry.end >= from &&
      entry.start - entry.waited <= to &&
      (fits(entry.path) || fits(entry.to)),
  );
}

export function spanOf(entries: readonly Entry[]): Span {
  let [from, to] = [Infinity, -Infinity];
  for (const entry of entries) {
    from = Math.min(from, entry.start - entry.waited);
    to = Math.max(to, entry.end);
  }
  return [from, to];
}

export function subjectOf({ path, to }: Entry): string {
  return to ? `${path} → ${to}` : path;
}

/** Files that several sessions changed, or that saw a wait, a merge or a refusal. The most troubled come first. */
export function contendedFiles(entries: readonly Entry[]): ContendedFile[] {
  const files = new Map<string, ContendedFile>();
  for (const entry of entries) {
    if (entry.op === 'commit' || entry.op === 'git' || (entry.mark === 'read' && entry.waited === 0)) continue;
    const path = entry.to || entry.path;
    const file = files.get(path) ?? { path, sessions: new Set(), waited: 0, merged: 0, refused: 0 };
    files.set(path, file);
    file.sessions.add(entry.author);
    if (entry.waited > 0) file.waited++;
    if (entry.mark === 'merged' || entry.mark === 'refused') file[entry.mark]++;
  }
  const trouble = (file: ContendedFile): number => file.refused + file.merged + file.waited + file.sessions.size - 1;
  return [...files.values()].filter((file) => trouble(file) > 0).sort((a, b) => trouble(b) - trouble(a));
}
