import { Gists } from '../text/gists.js';
import { diffLines, type Hunk } from '../text/line-diff.js';
import { gistOf } from '../text/words.js';

/** A save beside the file that it would replace. Each part is worked out when it is first needed. */
export class Draft {
  private knownHunks: Hunk[] | undefined;
  private knownGists: Gists | undefined;
  private knownSet: Set<string> | undefined;
  private knownNewLines: Set<string> | undefined;

  constructor(
    readonly lines: readonly string[],
    readonly current: readonly string[],
  ) {}

  /** From the file to the save. */
  get hunks(): Hunk[] {
    this.knownHunks ??= diffLines(this.current, this.lines);
    return this.knownHunks;
  }

  /** Those that the file does not have. */
  get newLines(): Set<string> {
    if (!this.knownNewLines) {
      this.knownNewLines = new Set(this.hunks.flatMap(({ lines }) => lines));
      for (const line of this.current) this.knownNewLines.delete(line);
    }
    return this.knownNewLines;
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
