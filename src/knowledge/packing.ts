import type { Content } from '../common/content.js';
import type { Mark } from './facts.js';
import { FileRecord, NONE, type Untold, type Version } from './file-record.js';
import { BLANK_VIEW, type View } from './view.js';

// A record as one line of JSON. The usual one, of a file that has only been read, is short.

type PackedVersion = [tick: number, content: [number, number, number] | 0, ...history: Partial<History>];
type History = [authors: readonly string[], holders: readonly string[], movedTo: string];
/** The id alone stands for a reader of the first version. */
type PackedView = number | Partial<View>;
type Rarities = [work: readonly Mark[], untold: readonly Untold[], collided: boolean, isSessionsOwn: boolean];
type Packed = [name: string, stamp: number, mount: number, PackedVersion[], PackedView[], ...Partial<Rarities>];

const FIRST_READER: View = { ...BLANK_VIEW, shown: [1], read: 1, logged: 1 };

function packVersion({ tick, content, authors, holders, movedTo }: Version): PackedVersion {
  const packed: PackedVersion = [tick, content ? [content.blob, content.size, content.mode] : 0];
  if (authors.length > 0) packed.push(authors, holders);
  if (movedTo !== undefined) packed.push(movedTo);
  return packed;
}

function unpackVersion([tick, packed, authors = NONE, holders = NONE, movedTo]: PackedVersion): Version {
  const content: Content | undefined = packed ? { blob: packed[0], size: packed[1], mode: packed[2] } : undefined;
  return { tick, content, authors, holders, movedTo };
}

function packView(view: View): PackedView {
  const fields = Object.entries(view).filter(([key, value]) => value !== BLANK_VIEW[key as keyof View]);
  const { shown, read, logged } = view;
  const isFirstReader = fields.length === 4 && shown.length === 1 && shown[0] === 1 && read === 1 && logged === 1;
  return isFirstReader ? view.member : Object.fromEntries(fields.filter(([, value]) => value?.length !== 0));
}

function unpackView(packed: PackedView): View {
  return typeof packed === 'number' ? { ...FIRST_READER, member: packed } : { ...BLANK_VIEW, ...packed };
}

export function pack(name: string, record: FileRecord): string {
  const { stamp, mount, versions, views, work, untold, collided, isSessionsOwn } = record;
  const packed: Packed = [name, stamp, mount, versions.map(packVersion), views.map(packView)];
  if (work.length + untold.length > 0 || collided || isSessionsOwn) packed.push(work, untold, collided, isSessionsOwn);
  return JSON.stringify(packed);
}

/** Records whose views are equal get one list, as they had. */
export function* unpack(lines: string): Generator<[name: string, record: FileRecord]> {
  const lists = new Map<string, readonly View[]>();
  for (const packed of JSON.parse(`[${lines.replaceAll('\n', ',')}]`) as Packed[]) {
    const [name, stamp, mount, versions, views, work = NONE, untold = NONE, collided = false, isSessionsOwn = false] =
      packed;
    const key = JSON.stringify(views);
    if (!lists.has(key)) lists.set(key, views.map(unpackView));
    const current = unpackVersion(versions.pop() as PackedVersion);
    const earlier = versions.length > 0 ? versions.map(unpackVersion) : NONE;
    const fields = { current, earlier, stamp, mount, views: lists.get(key), work, untold, collided, isSessionsOwn };
    yield [name, Object.assign(new FileRecord(), fields)];
  }
}
