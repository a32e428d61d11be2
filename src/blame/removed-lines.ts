import type { Hunk } from '../text/line-diff.js';
import { gistOf } from '../text/words.js';
import { type Author, digestOf, isDigest, isWriter, nameOf } from './author.js';
import { meaningOf } from './carried-lines.js';

/** Of the runs that had a line, only so many of the latest are tried. */
const MAX_CANDIDATES = 8;
/** Lines that say this much are not the same by chance. */
const TELLING_LENGTH = 20;
const CONFLICT_MARKER = /^(?:<{7}|={7}|>{7}|\|{7})(?:\s|$)/;
/** Stands for the line before the first, and after the last. */
export const EDGE = '\n';

/** Lines that left the file together. */
export interface Run {
  readonly remover: string;
  /** Their texts without line ends, between those of their two neighbours. */
  readonly texts: readonly string[];
  /** Empty for the neighbours, and for lines that have come back. */
  readonly authors: (Author | undefined)[];
}

/** `length` lines of a run from `from` on, which are a hunk's from `at` on. */
interface Match {
  readonly run: Run;
  readonly from: number;
  readonly at: number;
  readonly length: number;
  /** On how many sides it has the neighbour that it had. */
  readonly sides: number;
  readonly hasTellingSide: boolean;
}

export const bareText = (text: string | undefined): string => text?.trimEnd() ?? EDGE;
const keyOf = (text: string): string => (isDigest(text) || text === EDGE ? text : meaningOf(text));

function isSame(former: string, text: string): boolean {
  if (former === text) return true;
  return isDigest(former) ? text !== EDGE && former === digestOf(text) : keyOf(former) === keyOf(text);
}

/** The lines that a file has lost, so that one which comes back is its author's again: after a stash, a rebase or an undo. */
export class RemovedLines {
  readonly runs: Run[] = [];
  private readonly byKey = new Map<string, [run: Run, at: number][]>();
  private hasDigests = false;

  add(run: Run): void {
    this.runs.push(run);
    for (const [at, text] of run.texts.entries()) {
      if (!run.authors[at]) continue;
      this.hasDigests ||= isDigest(text);
      const key = keyOf(text);
      if (!this.byKey.get(key)?.push([run, at])) this.byKey.set(key, [[run, at]]);
    }
  }

  /** Fills in the `authors` of those of a hunk's lines that have none yet, and have come back. */
  revive(
    hunk: Hunk,
    around: readonly [string, string],
    authors: (Author | undefined)[],
    by: Author,
    appends: boolean,
  ): void {
    if (this.runs.length === 0) return;
    const texts = [around[0], ...hunk.lines.map(bareText), around[1]];
    const isOpen = (at: number): boolean => at > 0 && at < texts.length - 1 && !authors[at - 1];
    const revived = new Set<number>();
    const waiting = [...hunk.lines.keys()].map((at) => at + 1).reverse();
    for (let at = waiting.pop(); at !== undefined; at = waiting.pop()) {
      if (!isOpen(at)) continue;
      const [best] = this.placesOf(texts[at] as string)
        // A log says the same again and again.
        .filter(([run]) => !appends || run.remover === nameOf(by))
        .map(([run, from]) => matchAt(run, from, texts, at, isOpen))
        .filter((match) => {
          const gist = gistOf(texts.slice(match.at, match.at + match.length));
          const isInCompany = revived.has(match.at - 1) || revived.has(match.at + match.length);
          return (isInCompany && gist !== '') || isReturn(match, gist, by);
        })
        .sort((a, b) => b.sides - a.sides || b.length - a.length);
      if (!best) continue;
      for (let offset = 0; offset < best.length; offset++) {
        authors[best.at + offset - 1] = best.run.authors[best.from + offset];
        best.run.authors[best.from + offset] = undefined;
        revived.add(best.at + offset);
      }
      // The line above was passed over, and now has company.
      waiting.push(best.at - 1);
    }
  }

  /** The latest first. */
  private placesOf(text: string): [run: Run, at: number][] {
    return (this.hasDigests ? [digestOf(text), keyOf(text)] : [keyOf(text)])
      .flatMap((key) => this.byKey.get(key)?.slice(-MAX_CANDIDATES) ?? [])
      .filter(([run, at]) => run.authors[at])
      .reverse();
  }
}

function matchAt(run: Run, from: number, texts: readonly string[], at: number, isOpen: (at: number) => boolean): Match {
  const agrees = (offset: number): boolean => isSame(run.texts[from + offset] as string, texts[at + offset] as string);
  const goesOn = (offset: number): boolean => isOpen(at + offset) && !!run.authors[from + offset] && agrees(offset);
  let [above, below] = [-1, 1];
  while (goesOn(above)) above--;
  while (goesOn(below)) below++;
  const sides = [above, below]
    .filter((offset) => agrees(offset) || CONFLICT_MARKER.test(texts[at + offset] as string))
    .map((offset) => texts[at + offset] as string);
  // Other new lines may stand between it and the neighbour that it had.
  const enclosing = [texts[0], texts.at(-1)].filter((text, side) =>
    isSame(run.texts[from + (side === 0 ? above : below)] as string, text as string),
  ) as string[];
  const hasTellingSide = [...sides, ...enclosing].some((text) => text === EDGE || gistOf(text) !== '');
  const [first, length] = [above + 1, below - above - 1];
  return { run, from: from + first, at: at + first, length, sides: sides.length, hasTellingSide };
}

/** Whether these are the removed lines, and not others that read alike. */
function isReturn({ run, length, sides, hasTellingSide }: Match, gist: string, by: Author): boolean {
  if (sides === 2) return true;
  const isWhole = length === run.texts.length - 2;
  if (gist === '') return isWhole && hasTellingSide;
  // Whoever cuts lines and pastes them in a later save has moved them.
  if (isWriter(by)) return hasTellingSide || run.remover === nameOf(by);
  return hasTellingSide || gist.length >= TELLING_LENGTH;
}
