import { patiently } from '../../common/wait.js';
import type { Mark } from '../../knowledge/facts.js';
import type { KnownFile } from '../../knowledge/knowledge.js';
import { isSymlink, S_IFLNK, S_IFREG } from '../../linux/stat.js';
import { areEqual, type Bytes, bytesIn, type Looks, NO_BYTES, ViewNode } from '../../overlay/view.js';
import { mapInSlices } from '../../overlay/walk.js';
import { isLockFile } from '../../policy/names.js';
import { goesWhole, namesOf, type Party } from '../belonging.js';
import { areStoredAs } from '../blobs.js';
import type { GitContext } from '../context.js';
import { fileAt, keepLast, keptBytes, type Labelling, partingJobOf } from '../file-history.js';
import { STRAY } from '../refusals.js';
import type { Repository, Seen, Stored } from '../repository.js';

/** What one party's git finds at one path. */
export interface Entry {
  readonly node: ViewNode | undefined;
  /** Whose work that lacks. */
  readonly others: readonly string[];
  /** Set where the party's own lines cannot be parted from those of these sessions. The `node` then has neither. */
  readonly needs?: readonly string[] | undefined;
  /** Of the index's entry, where the node is just that. */
  readonly id?: string | undefined;
  /** Set where the node is HEAD's file with the party's own lines. What was staged may have come from anywhere. */
  readonly isParted?: boolean;
}

interface Shown {
  readonly bytes: Bytes;
  readonly mode: number;
  readonly looks?: Looks | undefined;
}

/** The party's own version of a file, or the sessions without which it has none. */
type Own = { readonly shown: Shown | undefined; readonly needs?: undefined } | { readonly needs: readonly string[] };

export const OWN = '(own)';

/** The party's lines as one, each hidden session's under its name, and all others as nobody's. */
export function labellingFor({ files }: GitContext, party: Party, path: string): Labelling {
  const hidden = namesOf(files.find(path).work.filter(party.hides));
  return (name) => (party.isOwn(name) ? OWN : hidden.includes(name) ? name : undefined);
}

const modeOf = ({ mode }: Stored): number =>
  mode === '120000' ? S_IFLNK | 0o777 : S_IFREG | (mode === '100755' ? 0o755 : 0o644);

/** Works out what one party's git is to find where others have unfinished work. */
export class Entries {
  constructor(
    private readonly context: GitContext,
    private readonly repository: Repository,
    private readonly party: Party,
  ) {}

  /**
   * `stored` is what the index has. So that git need not read them, a node of `earlier` stays if it is still right, and
   * a new one looks as the index has `seen` its file.
   */
  async make(
    stored: ReadonlyMap<string, Stored | undefined>,
    earlier: ReadonlyMap<string, Entry>,
    seen: ReadonlyMap<string, Seen> = new Map(),
  ): Promise<Map<string, Entry>> {
    const bases = await this.checkOut(stored, earlier);
    const entries = await mapInSlices([...stored], async ([path, file]): Promise<[string, Entry]> => {
      const [bytes, known] = [bases.get(path) as Bytes, seen.get(this.repository.repositoryPath(path))];
      const isAsSeen = known?.isTrusted && known.id === file?.id && known.looks.size === bytes.size;
      const base = file && { bytes, mode: modeOf(file), looks: isAsSeen ? known.looks : undefined };
      return [path, await this.entryOf(path, file, base, earlier.get(path)?.node)];
    });
    return new Map(entries);
  }

  private async entryOf(
    path: string,
    file: Stored | undefined,
    base: Shown | undefined,
    earlier: ViewNode | undefined,
  ): Promise<Entry> {
    const { context, party } = this;
    const hidden = context.files.find(path).work.filter(party.hides);
    const others = hidden.length > 0 ? namesOf(hidden) : [STRAY];
    const nodeOf = (shown: Shown | undefined): ViewNode | undefined => this.nodeOf(path, shown, earlier);
    if (this.ownMarks(path).length === 0) return { node: nodeOf(base), others, id: file?.id };
    const own = await this.ownVersion(path, base, hidden);
    if (!own.needs) return { node: nodeOf(own.shown), others: namesOf(hidden), isParted: !file?.isStaged };
    if (goesWhole(context, path, own.needs)) return { node: nodeOf(await this.whole(path)), others: [] };
    return { node: nodeOf(base), others, needs: own.needs };
  }

  private ownMarks(path: string): Mark[] {
    return this.context.files.find(path).work.filter(({ session }) => this.party.isOwn(session));
  }

  private nodeOf(path: string, shown: Shown | undefined, earlier: ViewNode | undefined): ViewNode | undefined {
    if (!shown) return undefined;
    const { clock } = this.context;
    const stays = earlier && !((earlier.mode ^ shown.mode) & ~0o677) && areEqual(earlier.bytes, shown.bytes);
    return stays ? earlier : new ViewNode(path, shown.mode, shown.bytes, clock.now() + clock.skew(), shown.looks);
  }

  /** A content that the file has had is better than git's own: it has the size that the index knows, whatever the filters. */
  private async checkOut(
    stored: ReadonlyMap<string, Stored | undefined>,
    earlier: ReadonlyMap<string, Entry>,
  ): Promise<Map<string, Bytes>> {
    const { repository } = this;
    const found = new Map<string, Bytes>();
    const missing: { path: string; id: string }[] = [];
    await mapInSlices([...stored], async ([path, file]) => {
      if (!file) return;
      const { node, id } = earlier.get(path) ?? {};
      const bytes = id === file.id ? node?.bytes : await this.findKept(path, file.id, node?.bytes);
      if (bytes) found.set(path, bytes);
      else missing.push({ path: repository.repositoryPath(path), id: file.id });
    });
    const read = await repository.blobs.checkedOut(missing);
    for (const [index, { path }] of missing.entries()) found.set(repository.treePath(path), read[index] as Bytes);
    return found;
  }

  private async findKept(path: string, id: string, shownBefore: Bytes | undefined): Promise<Bytes | undefined> {
    const { context } = this;
    if (shownBefore && (await areStoredAs(shownBefore, id))) return shownBefore;
    const { versions, lastPresent } = fileAt(context, path);
    const first = versions.findIndex(({ holders }) => holders.length > 0);
    const content = (first > 0 ? versions.slice(0, first).findLast(({ content }) => content) : lastPresent)?.content;
    if (content?.blob === lastPresent?.content?.blob) await patiently(() => keepLast(context, path));
    const bytes = keptBytes(context, content);
    return bytes && (await areStoredAs(bytes, id)) ? bytes : undefined;
  }

  /** The file as it is, or was before the save under way. */
  private async whole(path: string): Promise<Shown | undefined> {
    const { context } = this;
    const mode = this.modeNow(path);
    if (mode === undefined) return undefined;
    const kept = isSymlink(mode) ? undefined : await patiently(() => keepLast(context, path));
    return { bytes: kept ?? bytesIn(context.tree.read(path, Number.POSITIVE_INFINITY) ?? NO_BYTES.read()), mode };
  }

  private modeNow(path: string): number | undefined {
    const { context } = this;
    const mode = context.tree.stat(path)?.mode ?? 0;
    return isSymlink(mode) ? mode : fileAt(context, path).current.content?.mode;
  }

  /** Making and deleting a file count whole: whoever did that commits it, before or after the others' lines. */
  private async ownVersion(path: string, base: Shown | undefined, hidden: readonly Mark[]): Promise<Own> {
    const { context } = this;
    const [file, modeNow] = [fileAt(context, path), this.modeNow(path)];
    const own = this.ownMarks(path);
    if (hidden.length === 0) return { shown: await this.whole(path) };
    if (!base && modeNow === undefined) return { shown: undefined };
    const maker = base ? undefined : makerOf(file);
    if (maker && hidden.includes(maker))
      return own.some((mark) => cameAfter(file, mark, maker)) ? { needs: [maker.session] } : { shown: undefined };
    // Others' lines that were in the file before it had this name are to be committed under the old one.
    const carried = maker ? hidden.filter((mark) => cameBefore(file, mark, maker)) : [];
    if (carried.length > 0) return { needs: namesOf(carried) };

    const parted = await this.part(path, base?.bytes ?? NO_BYTES, hidden);
    const lastToAct = file.work.toSorted((a, b) => a.time - b.time).at(-1) as Mark;
    if (modeNow === undefined && !hidden.includes(lastToAct))
      return parted.others.length > 0 ? { needs: parted.others } : { shown: undefined };
    if (!parted.bytes) return { needs: parted.others };
    const changesMode = (marks: readonly Mark[]): boolean => marks.some(({ changedMode }) => changedMode);
    const keepsMode = base && (modeNow === undefined || (changesMode(hidden) && !changesMode(own)));
    return { shown: { bytes: parted.bytes, mode: keepsMode ? base.mode : (modeNow as number) } };
  }

  /** Without `bytes`, the party's lines need those of the `others`. */
  private async part(
    path: string,
    base: Bytes,
    hidden: readonly Mark[],
  ): Promise<{ bytes?: Bytes | undefined; others: readonly string[] }> {
    const { context, party } = this;
    const labelOf = labellingFor(context, party, path);
    const isLink = isSymlink(this.modeNow(path) ?? 0);
    const job = isLink || isLockFile(path) ? undefined : await partingJobOf(context, path, base, labelOf);
    const lines = job && (await context.part('ownLines', { ...job, own: OWN }));
    if (lines?.needs.length) return { others: lines.needs };
    if (lines) return { bytes: bytesIn(lines.content), others: lines.others };

    // Of a file that counts whole, the party has the version that it made, if it came first.
    await patiently(() => keepLast(context, path));
    const { versions, work } = fileAt(context, path);
    const steps = isLink
      ? work.toSorted((a, b) => a.time - b.time).map(({ session, last }) => ({ holders: [session], content: last }))
      : versions;
    const others = namesOf(hidden).filter((name) => steps.some(({ holders }) => holders.includes(name)));
    const lastOwn = steps.findLastIndex(({ holders }) => holders.some((name) => labelOf(name) === OWN));
    if (lastOwn < 0) return { bytes: base, others };
    const before = others.filter((name) => steps.slice(0, lastOwn + 1).some(({ holders }) => holders.includes(name)));
    return before.length > 0 ? { others: before } : { bytes: keptBytes(context, steps[lastOwn]?.content), others };
  }
}

/** Of a file that git does not have. Marks that a rename has carried along come before the mover's. */
const makerOf = ({ work }: KnownFile): Mark | undefined => work.find(({ created }) => created);

function cameBefore({ versions }: KnownFile, mark: Mark, maker: Mark): boolean {
  const [changed = 0, made = 0] = [mark, maker].map(({ session }) =>
    versions.findIndex(({ holders }) => holders.includes(session)),
  );
  return made >= 0 && changed >= 0 ? changed < made : mark.time < maker.time && made < 0;
}

function cameAfter({ versions }: KnownFile, mark: Mark, maker: Mark): boolean {
  const made = versions.findIndex(({ holders }) => holders.includes(maker.session));
  const changed = versions.findLastIndex(({ holders }) => holders.includes(mark.session));
  return made >= 0 ? changed > made : mark.time > maker.time;
}
