import { Gists } from '../text/gists.js';
import { diffLines, type Hunk, hunksAround, overlaps } from '../text/line-diff.js';
import { gistOf, replacedNames, signedGistOf } from '../text/words.js';

/** A save beside the file that it would replace. Each part is worked out when it is first needed. */
export class Draft {
  private knownGists: Gists | undefined;
  private knownSet: Set<string> | undefined;
  private knownRenames: Map<number, string[]> | undefined;
  private knownSigned: Set<string> | undefined;
  private knownNewLines: Set<string> | undefined;

  constructor(
    readonly lines: readonly string[],
    readonly current: readonly string[],
  ) {}

  /** From the file to the save. */
  get hunks(): readonly Hunk[] {
    return diffLines(this.current, this.lines);
  }

  /** Those that the file does not have. */
  get newLines(): Set<string> {
    if (!this.knownNewLines) {
      this.knownNewLines = new Set(this.hunks.flatMap(({ lines }) => lines));
      for (const line of this.current) this.knownNewLines.delete(line);
    }
    return this.knownNewLines;
  }

  /** Whether it leaves these lines of the file as they are. */
  keeps(from: number, to: number): boolean {
    return !hunksAround(this.hunks, from, to).some((hunk) => hunk.to > hunk.from && overlaps(hunk, from, to));
  }

  /** By line of the file, the names that it replaces where it changes nothing else. */
  get renames(): Map<number, string[]> {
    this.knownRenames ??= new Map(
      this.hunks
        .filter(({ from, to, lines }) => to - from === lines.length)
        .flatMap(({ from, lines }) =>
          lines.flatMap((line, index): [number, string[]][] => {
            const pairs = replacedNames(this.current[from + index] as string, line);
            return pairs ? [[from + index, pairs]] : [];
          }),
        ),
    );
    return this.knownRenames;
  }

  /** Whether it has the line's words, but only with other signs. */
  altersSignsOf(line: string): boolean {
    this.knownSigned ??= new Set(this.lines.map(signedGistOf));
    return this.gists.count(gistOf(line)) > 0 && !this.knownSigned.has(signedGistOf(line));
  }

  get gists(): Gists {
    this.knownGists ??= new Gists(this.lines);
    return this.knownGists;
  }

  /**
   * How many different lines one of the two texts has and the other lacks. One that both have in some form counts once.
   * Repeats do not count, or two new functions would be near each other for their braces and blank lines.
   */
  distanceTo(text: readonly string[]): number {
    this.knownSet ??= new Set(this.lines);
    const [own, other] = [this.knownSet, new Set(text)];
    const different = [...text.filter((line) => !own.has(line)), ...this.lines.filter((line) => !other.has(line))];
    return new Set(different.map((line) => gistOf(line) || line)).size;
  }
}
