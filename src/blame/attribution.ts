import { type Content, hasSameBytes } from '../common/content.js';
import { keepingRunsWhole } from '../knowledge/weave.js';
import { diffLines, type Hunk } from '../text/line-diff.js';
import { gistOf } from '../text/words.js';
import { type Author, digestOf, isDigest, type Line, nameOf } from './author.js';
import { carriedLines } from './carried-lines.js';
import { changedWindow, textsIn } from './changed-window.js';
import { bareText, EDGE, RemovedLines } from './removed-lines.js';

/** Gives a content's bytes, unless they are gone or are no text. */
export type ReadText = (content: Content) => Buffer | undefined;

interface Taking {
  readonly source?: readonly Line[] | undefined;
  readonly appends?: boolean;
}

/** The lines that one name holds, or last held, with their authors. */
export class Attribution {
  lines: Line[] = [];
  /** The text of the lines. A checkpoint has none. */
  bytes: Buffer | undefined = Buffer.alloc(0);
  /** The last content on record. The lines are those of an earlier one while there are `unseen` changes. */
  content: Content | undefined;
  /** Who made the changes whose versions could not be read: `lost`, if they were several. */
  unseen: Author | undefined;
  /** Who deleted the file or renamed it away, while it is gone. */
  remover: string | undefined;
  removed = new RemovedLines();

  copy(): Attribution {
    return Object.assign(new Attribution(), this, { lines: this.lines.slice(), remover: undefined });
  }

  /** Goes on to the next content on record. */
  advance(content: Content, author: Author, read: ReadText): void {
    const isSame = hasSameBytes(content, this.content);
    if (isSame && this.bytes && !this.unseen) return;
    const bytes = read(content);
    const appends = content.blob === this.content?.blob && !this.unseen;
    if (bytes) this.take(bytes, isSame ? (this.unseen ?? 'unrecorded') : author, { appends });
    else if (!isSame) this.unseen = this.withUnseen(author);
    this.content = content;
  }

  /** Goes on to this text. Its new lines are the author's, or have the authors that they have in `source`. */
  take(bytes: Buffer, author: Author, { source, appends = false }: Taking = {}): void {
    const by = this.withUnseen(author);
    const hunks = this.hunksTo(bytes);
    const { lines } = this;
    const carried = carriedLines(lines, hunks);
    const added = hunks.map((hunk, index) => {
      const authors = (carried[index] ?? []).map((at) => (at === undefined ? undefined : lines[at]?.author));
      const around = [bareText(lines[hunk.from - 1]?.text), bareText(lines[hunk.to]?.text)] as const;
      this.removed.revive(hunk, around, authors, by, appends);
      const place = {};
      return hunk.lines.map((text, at) => ({
        text,
        author: authors[at] ?? source?.[hunk.at + at]?.author ?? by,
        place,
      }));
    });
    const staying = new Set(carried.flat());
    for (const { from, to } of hunks) if (from < to) this.remember(lines, from, to, nameOf(by), staying);
    this.lines = replaced(lines, hunks, added);
    this.bytes = bytes;
    this.unseen = undefined;
  }

  /** Lets the lines of another file come here as if they came back. */
  borrow({ lines }: Attribution): void {
    this.remember(lines, 0, lines.length, '', new Set());
  }

  /** Whether half of the shorter text is in the other, by git's measure of a rename. */
  resembles(bytes: Buffer): boolean {
    const telling = (texts: string[]): Set<string> =>
      new Set(texts.filter((text) => isDigest(text) || gistOf(text) !== '').map(this.bytes ? bareText : digestOf));
    const [own, others] = [telling(this.lines.map(({ text }) => text)), telling(textsIn(bytes))];
    const common = [...own].filter((text) => others.has(text)).length;
    return common > 0 && common * 2 >= Math.min(own.size, others.size);
  }

  private withUnseen(author: Author): Author {
    return !this.unseen || nameOf(this.unseen) === nameOf(author) ? author : 'lost';
  }

  private hunksTo(bytes: Buffer): Hunk[] {
    const { from, to, texts } = this.bytes
      ? changedWindow(this.lines, this.bytes, bytes)
      : { from: 0, to: this.lines.length, texts: textsIn(bytes) };
    if (!this.bytes) {
      const byDigest = new Map(texts.map((text) => [digestOf(text), text]));
      this.lines = this.lines.map((line) => ({ ...line, text: byDigest.get(line.text) ?? line.text }));
    }
    const old = this.lines.slice(from, to).map(({ text }) => text);
    const hunks = diffLines(old, texts).map((hunk) => ({
      from: from + hunk.from,
      to: from + hunk.to,
      at: from + hunk.at,
      lines: hunk.lines,
    }));
    return hunks.map((hunk, index) => keepingRunsWhole(hunk, this.lines, hunks[index - 1]?.to ?? -1));
  }

  private remember(lines: readonly Line[], from: number, to: number, remover: string, staying: Set<unknown>): void {
    const gone = lines.slice(from, to);
    const authors = gone.map(({ author }, at) => (staying.has(from + at) ? undefined : author));
    if (!authors.some(Boolean)) return;
    const texts = [lines[from - 1], ...gone, lines[to]].map((line) => (line ? bareText(line.text) : EDGE));
    this.removed.add({ remover, texts, authors: [undefined, ...authors, undefined] });
  }
}

/** So many lines can be the arguments of one call. */
const MAX_SPLICED = 1000;

function replaced(lines: Line[], hunks: readonly Hunk[], added: readonly Line[][]): Line[] {
  const [first, fresh = []] = [hunks[0], added[0]];
  if (first && hunks.length === 1 && fresh.length <= MAX_SPLICED) {
    lines.splice(first.from, first.to - first.from, ...fresh);
    return lines;
  }
  const result: Line[] = [];
  let at = 0;
  for (const [index, { from, to }] of hunks.entries()) {
    while (at < from) result.push(lines[at++] as Line);
    for (const line of added[index] ?? []) result.push(line);
    at = to;
  }
  return result.concat(lines.slice(at));
}
