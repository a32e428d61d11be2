import type { Content } from '../common/content.js';
import { pathBelow } from '../common/paths.js';
import type { LedgerRecord } from '../ledger/record.js';
import { MIB } from '../policy/settings.js';
import { isBinary } from '../text/binary.js';
import { Attribution, type ReadText } from './attribution.js';
import { authorOf, isWriter } from './author.js';
import { unpack } from './checkpoints.js';
import type { Step, Trail } from './trail.js';

export const MAX_TEXT_MIB = 8;

/** The attribution of `path` at the end of its trail. `read` gives a content's bytes if they are to be had. */
export function replay(trail: Trail, path: string, read: (content: Content) => Buffer | undefined): Attribution {
  const files = new Replay(textReader(trail.records, read));
  const waiting = trail.checkpoints.toSorted(([, a], [, b]) => b.seq - a.seq);
  const resumed = new Map<string, number>();
  const resumeUpTo = (seq: number): void => {
    while ((waiting.at(-1)?.[1].seq ?? Infinity) <= seq) {
      const [name, checkpoint] = waiting.pop() as Trail['checkpoints'][number];
      files.byName.set(name, unpack(checkpoint.packed));
      resumed.set(name, checkpoint.seq);
    }
  };
  for (const step of trail.steps) {
    resumeUpTo(step.record.seq);
    if (resumed.get(step.path) === step.record.seq) files.finish(step);
    else files.apply(step);
  }
  resumeUpTo(Number.MAX_SAFE_INTEGER);
  return files.at(path);
}

class Replay {
  readonly byName = new Map<string, Attribution>();
  /** What the last exchange took from its first name, for the second. */
  private exchanged: { seq: number; file: Attribution } | undefined;

  constructor(private readonly read: ReadText) {}

  at(path: string): Attribution {
    const file = this.byName.get(path) ?? new Attribution();
    this.byName.set(path, file);
    return file;
  }

  apply(step: Step): void {
    const { record, path } = step;
    if (step.kind === 'save') this.save(record, path, step.lenders);
    else if (step.kind === 'arrival') this.arrive(record, path, step.from as string);
    else {
      const last = record.op === 'unlink' ? record.before : undefined;
      if (last) this.at(path).advance(last, 'unrecorded', this.read);
      this.at(path).remover ??= record.session;
    }
  }

  /** For the step at which a checkpoint was made. */
  finish({ kind, record, path }: Step): void {
    if (kind === 'save' && record.after) this.at(path).advance(record.after, authorOf(record), this.read);
  }

  private save(record: LedgerRecord, path: string, lenders: readonly string[]): void {
    const { before, session } = record;
    const after = record.after as Content;
    const author = authorOf(record);
    let file = this.at(path);
    if (before) file.advance(before, 'unrecorded', this.read);
    else if (isWriter(author) && file.remover !== session && !this.resembles(file, after)) {
      file = new Attribution();
      this.byName.set(path, file);
    }
    for (const lender of lenders) if (this.resembles(this.at(lender), after)) file.borrow(this.at(lender));
    file.advance(after, author, this.read);
    file.remover = undefined;
  }

  private arrive(record: LedgerRecord, path: string, from: string): void {
    const { op, seq, session, before, after, submitted } = record;
    const former = this.at(path);
    // A file that a save has set aside for a moment is not among the members, and moves all the same.
    const isThere = this.at(from).content !== undefined && this.at(from).remover === undefined;
    if (!isThere && record.members?.includes(pathBelow(record.path, from)) === false) return;
    const source = this.exchanged?.seq === seq ? this.exchanged.file : this.at(from).copy();
    if (op === 'exchange') {
      this.exchanged = { seq, file: former };
      this.byName.set(path, source);
      return;
    }
    const isOfFile = path === record.to;
    if (isOfFile && before) former.advance(before, 'unrecorded', this.read);
    for (const content of isOfFile ? [submitted, after] : [])
      if (content) source.advance(content, 'unrecorded', this.read);
    if (source.content) source.advance(source.content, 'unrecorded', this.read);

    // A session that puts a file of its own making in another's place is saving that one, as is whoever brings a copy.
    const bytes = source.unseen ? undefined : source.bytes;
    const replaces = (isOfFile && before !== undefined) || former.remover === session;
    const isOwn = source.lines.every(({ author }) => isWriter(author) && author.session === session);
    if (bytes && ((replaces && isOwn) || former.unseen || former.resembles(bytes))) {
      former.take(bytes, isOwn ? authorOf(record) : 'lost', { source: former.unseen ? undefined : source.lines });
      Object.assign(former, { content: source.content, remover: undefined });
      return;
    }
    const mayBeCopy = source.unseen && former.content;
    const lost = Object.assign(new Attribution(), { content: source.content, unseen: 'lost' });
    this.byName.set(path, mayBeCopy ? lost : source);
  }

  /** In doubt it does. */
  private resembles(file: Attribution, content: Content): boolean {
    if (!file.content) return false;
    const bytes = this.read(content);
    return !bytes || file.unseen !== undefined || file.resembles(bytes);
  }
}

/** Appends keep their blob, so that is read once, at its longest. */
function textReader(records: readonly LedgerRecord[], read: (content: Content) => Buffer | undefined): ReadText {
  const longest = new Map<number, Content>();
  for (const { after } of records)
    if (after && after.size <= MAX_TEXT_MIB * MIB && after.size > (longest.get(after.blob)?.size ?? 0))
      longest.set(after.blob, after);
  let last: { blob: number; bytes: Buffer | undefined } | undefined;
  return (content) => {
    const { blob, size } = content;
    if (size > MAX_TEXT_MIB * MIB) return undefined;
    if (last?.blob !== blob) last = { blob, bytes: read(longest.get(blob) ?? content) };
    const bytes = last.bytes && last.bytes.length >= size ? last.bytes.subarray(0, size) : read(content);
    return bytes && !isBinary(bytes) ? bytes : undefined;
  };
}
