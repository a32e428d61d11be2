import type { KeptVersion } from '../judging/job-types.js';
import { load } from '../judging/loading.js';
import type { Woven } from '../judging/past.js';
import { isBinary } from '../text/binary.js';
import { joinLines, type Lines, splitLines } from '../text/line-diff.js';
import { breaksJson, findDamage } from '../text/structure.js';
import { Authorship, type Owners } from './authorship.js';
import { combine } from './combining.js';
import { type Choice, Sheet } from './sheet.js';

// Parts one file's changes by whose they are. Each job gives `undefined` for a file that is no text, or was not kept.

export interface PartingJob {
  readonly path: string;
  /** Oldest first. The last is the file. Their holders are those whose work is to be told apart. */
  readonly versions: readonly KeptVersion[];
  /** Who has the changes that no version's holder has. */
  readonly rest: Owners;
  /** What git has stored, as it would check it out. */
  readonly base: Uint8Array;
}

type ForOne = PartingJob & { readonly own: string };
type Text = { readonly choice: Choice; readonly lentEnd: string };

const bufferOf = (bytes: Uint8Array): Buffer => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
const withOtherEnd = (line: string): string => line.replace(/\r?\n$/, (end) => (end === '\n' ? '\r\n' : '\n'));

class Parting {
  readonly base: Text;
  readonly authorship: Authorship;
  private readonly known: ReadonlySet<string>;
  /** Whether git gives the file other line ends than it has here. */
  private readonly convertsEnds: boolean;

  private constructor(
    private readonly job: PartingJob,
    readonly sheet: Sheet,
    readonly file: Buffer,
  ) {
    const { lines, lentEnd } = splitLines(bufferOf(job.base));
    this.known = new Set(sheet.lines.map(({ text }) => text));
    this.convertsEnds = lines.some((line) => this.inKnownForm(line) !== line);
    this.base = { choice: sheet.locate(lines.map(this.inKnownForm), sheet.finished), lentEnd };
    this.authorship = new Authorship(sheet, this.base.choice, job);
  }

  static of(job: PartingJob, ...texts: Uint8Array[]): Parting | undefined {
    const file = load((job.versions.at(-1) as KeptVersion).source);
    if (!file || [file, job.base, ...texts].some((text) => isBinary(bufferOf(text)))) return undefined;
    const sheet = Sheet.of(job.versions);
    // Without the version before it, nothing tells which lines a held one changed.
    const first = sheet?.versions[0]?.tick ?? 0;
    const isWhole = !job.versions.some(({ tick, holders }) => tick <= first && holders.length > 0);
    return sheet && isWhole ? new Parting(job, sheet, file) : undefined;
  }

  private readonly inKnownForm = (line: string): string =>
    !this.known.has(line) && this.known.has(withOtherEnd(line)) ? withOtherEnd(line) : line;

  locate(bytes: Uint8Array): Text {
    const { lines, lentEnd } = splitLines(bufferOf(bytes));
    const texts = this.convertsEnds ? lines.map(this.inKnownForm) : lines;
    return { choice: this.sheet.locate(texts, this.base.choice), lentEnd };
  }

  /** The base, with the changes whose owners pass the test. Adding or removing the last newline is one. */
  choose(takes: (owners: Owners) => boolean, authorship = this.authorship, beside?: Choice): Text {
    const { lentEnd } = this.sheet.versions.at(-1) as Woven;
    const since = this.sheet.versions.findLastIndex((version) => endsOpen(version) !== endsOpen({ lentEnd }));
    const owners = (since < 0 ? undefined : this.sheet.versions[since + 1]?.holders) ?? [];
    const hasEnd = takes(owners.length > 0 ? owners : this.job.rest);
    return { choice: authorship.choose(takes, beside), lentEnd: hasEnd ? lentEnd : this.base.lentEnd };
  }

  combine(ours: Text, theirs: Text): Buffer | undefined {
    const choice = combine(this.sheet, this.base.choice, ours.choice, theirs.choice);
    const { lentEnd } = endsOpen(ours) === endsOpen(this.base) ? theirs : ours;
    const content = choice && this.bytesOf({ choice, lentEnd });
    return content && !findDamage(this.job.path, [this.bytesOf(ours), this.bytesOf(theirs)], content)
      ? content
      : undefined;
  }

  bytesOf({ choice, lentEnd }: Text): Buffer {
    const lines = this.sheet.textsOf(choice);
    return joinLines({ lines, lentEnd: lentEnd && (lines.at(-1)?.endsWith('\r\n') ? '\r\n' : '\n') });
  }

  /** Those who have changed the file since the base. */
  get changers(): string[] {
    const holders = new Set([...this.job.versions.flatMap(({ holders }) => holders), ...this.job.rest]);
    const base = this.bytesOf(this.base);
    return [...holders].filter((name) => !this.bytesOf(this.choose((owners) => owners.includes(name))).equals(base));
  }
}

const endsOpen = ({ lentEnd }: Pick<Lines, 'lentEnd'>): boolean => lentEnd !== '';

export interface OwnLines {
  /** The base, with the caller's changes and nobody's. */
  readonly content: Uint8Array;
  /** Whose changes that lacks. */
  readonly others: readonly string[];
  /** Those of them without whose lines the caller's cannot stand. */
  readonly needs: readonly string[];
}

function ownLines(job: ForOne): OwnLines | undefined {
  const parting = Parting.of(job);
  if (!parting) return undefined;
  const { own, path } = job;
  const { changers, sheet, base, file } = parting;
  const others = changers.filter((name) => name !== own);
  const attempt = (authorship: Authorship): OwnLines & { content: Buffer } => ({
    content: parting.bytesOf(parting.choose((owners) => owners.every((name) => name === own), authorship)),
    others,
    needs: authorship.dependences.flatMap(({ later, earlier }) => (later === own ? [earlier] : [])),
  });
  const isBroken = ({ content }: { content: Buffer }): boolean => breaksJson(path, file, content);
  const parted = attempt(parting.authorship);
  if (parted.needs.length > 0 || !changers.includes(own) || !isBroken(parted)) return parted;
  // Whoever adds to a list gives the line before a comma. Its author's own form of that line has none.
  const asWritten = attempt(new Authorship(sheet, base.choice, job, true));
  return asWritten.needs.length === 0 && isBroken(asWritten) ? { ...asWritten, needs: others } : asWritten;
}

/** `content` is absent where it clashes with the work of the `others`. */
export interface TakenIn {
  readonly content: Uint8Array | undefined;
  readonly others: readonly string[];
  /** Whether that is because their lines and the caller's cannot be parted. */
  readonly isTangled: boolean;
}

/** What git has written, with the others' changes. */
function takeIn(job: ForOne & { readonly written: Uint8Array }): TakenIn | undefined {
  const parting = Parting.of(job, job.written);
  if (!parting) return undefined;
  const { own, path } = job;
  const others = parting.changers.filter((name) => name !== own);
  const ours = parting.locate(job.written);
  const theirs = parting.choose((owners) => owners.some((name) => name !== own), parting.authorship, ours.choice);
  const content = parting.combine(ours, theirs);
  if (content?.equals(parting.file)) return { content, others, isTangled: false };
  const tangled = parting.authorship.dependences.flatMap(({ later, earlier }) =>
    later === own ? [earlier] : earlier === own ? [later] : [],
  );
  if (tangled.length > 0) return { content: undefined, others: [...new Set(tangled)], isTangled: true };
  const isTangled = !!content && !content.equals(job.written) && breaksJson(path, bufferOf(job.written), content);
  return { content: isTangled ? undefined : content, others, isTangled };
}

/** For each who has changed the file since the base, the base with those changes. */
function remainingWork(job: PartingJob): Map<string, Uint8Array> | undefined {
  const parting = Parting.of(job);
  const textOf = (name: string): Buffer | undefined =>
    parting?.bytesOf(parting.choose((owners) => owners.includes(name)));
  return parting && new Map(parting.changers.map((name) => [name, textOf(name) as Buffer]));
}

/** Those of whose changes the text has any. */
function workHeldBy(job: PartingJob & { readonly text: Uint8Array }): string[] | undefined {
  const parting = Parting.of(job, job.text);
  if (!parting) return undefined;
  const { choice } = parting.locate(job.text);
  const { sheet, base, authorship } = parting;
  const taken = sheet.lines.filter(
    (line) => choice.has(line) !== base.choice.has(line) && choice.has(line) === sheet.current.has(line),
  );
  return [...new Set(taken.flatMap((line) => authorship.ownersOf(line)))];
}

/** What was `staged` on the base, on top of what has been `committed` since. `undefined` also where they clash. */
function restage(
  job: PartingJob & { readonly staged: Uint8Array; readonly committed: Uint8Array },
): Uint8Array | undefined {
  const parting = Parting.of(job, job.staged, job.committed);
  return parting?.combine(parting.locate(job.staged), parting.locate(job.committed));
}

export const partingJobs = { ownLines, takeIn, remainingWork, workHeldBy, restage };
export type PartingJobs = typeof partingJobs;
