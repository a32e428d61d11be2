import { Gists } from '../text/gists.js';
import { diffLines, grows, type Hunk, hunksAround, overlaps } from '../text/line-diff.js';
import { gistOf, wordsOf } from '../text/words.js';
import type { Draft } from './draft.js';

/** By gist, how many more times a text has a line after these hunks than before. */
function gainsBy({ lines: text, hunks }: Edits): Map<string, number> {
  const gains = new Map<string, number>();
  const note = (lines: readonly string[], gain: number): void => {
    for (const gist of lines.map(gistOf)) gains.set(gist, (gains.get(gist) ?? 0) + gain);
  };
  for (const { from, to, lines } of hunks) {
    note(text.slice(from, to), -1);
    note(lines, 1);
  }
  return gains;
}

/** A text, and changes to it. */
export interface Edits {
  readonly lines: readonly string[];
  readonly hunks: readonly Hunk[];
}

/** Tells what a save has made of the changes that lead from one base to the file. */
export class Comparison {
  private knownGists: Gists | undefined;
  private knownRevived: Set<string> | undefined;
  private knownTouched: Set<string> | undefined;
  /** The first and the last line of the file in which each replacement is made. */
  private knownRenames: Map<string, [number, number]> | undefined;
  private knownWords: Set<string> | undefined;

  constructor(
    private readonly draft: Draft,
    readonly base: readonly string[],
  ) {}

  /** It has the change as it stands. */
  holds(change: Hunk): boolean {
    // A line of its own where lines were deleted may be an edit of those.
    const isThere = change.lines.length > 0 ? this.hasLinesOf(change) : !this.around(change).some(grows);
    return isThere && !this.restores(change) && !this.ignores(change);
  }

  /** It has the same words: moved, reformatted or ticked. */
  holdsInAnotherForm(change: Hunk): boolean {
    const gist = gistOf(change.lines);
    if (gist === '' || this.restores(change)) return false;
    const { draft } = this;
    const saysSomethingNew = gist !== gistOf(this.removedBy(change));
    return this.around(change).every((hunk) => {
      const replaced = draft.current.slice(hunk.from, hunk.to);
      if (saysSomethingNew && gistOf(replaced) === gistOf(hunk.lines)) return true;
      const lacking = draft.current.slice(
        Math.max(hunk.from, change.at),
        Math.min(hunk.to, change.at + change.lines.length),
      );
      return this.hasMoreOf(gistOf(lacking)) || lacking.every((line) => this.hasMoreOf(gistOf(line)));
    });
  }

  /** For a change that it holds elsewhere: the lines are no common ones, and no part of a new passage. */
  movesPlainly(change: Hunk): boolean {
    const telling = new Set(this.tellingOf(change));
    const isNewPassage = (gists: readonly string[]): boolean =>
      gists.some((gist) => telling.has(gist)) && gists.some((gist) => this.revived.has(gist));
    return telling.size > 0 && !this.draft.hunks.some(({ lines }) => isNewPassage(lines.map(gistOf)));
  }

  /** It has rewritten lines that the change rewrote, with every word that the change brought and none that it took. */
  buildsOn(change: Hunk): boolean {
    const { at, lines } = change;
    const around = this.around(change);
    if (change.from === change.to) return false;
    // A stale text cannot have both the old lines and the new.
    if (this.restores(change)) return this.tellingOf(change).length > 0 && this.hasLinesOf(change);
    const added = new Set(lines.flatMap(wordsOf));
    const removed = new Set(this.removedBy(change).flatMap(wordsOf));
    const staying = lines.filter((_, index) => !around.some((hunk) => overlaps(hunk, at + index, at + index + 1)));
    const now = new Set([...staying, ...around.flatMap((hunk) => hunk.lines)].flatMap(wordsOf));
    const brought = [...added].filter((word) => !removed.has(word));
    const taken = [...removed].filter((word) => !added.has(word));
    return brought.length > 0 && brought.every((word) => now.has(word)) && !taken.some((word) => now.has(word));
  }

  /** It has the change's lines but for a name, which it replaces in lines of the base too. */
  renamesIn({ at, lines }: Hunk): boolean {
    const { renames } = this.draft;
    if (renames.size === 0) return false;
    if (!this.knownRenames) {
      const base = new Set(this.base);
      const ofBase = [...renames].filter(([index]) => base.has(this.draft.current[index] as string));
      this.knownRenames = new Map();
      for (const [index, pairs] of ofBase)
        for (const pair of pairs) this.knownRenames.set(pair, [this.knownRenames.get(pair)?.[0] ?? index, index]);
    }
    // The change may repeat a line of the base, and cannot vouch for itself.
    const isElsewhere = (pair: string): boolean =>
      this.knownRenames?.get(pair)?.some((index) => index < at || index >= at + lines.length) === true;
    const changed = lines.map((_, index) => at + index).filter((index) => !this.draft.keeps(index, index + 1));
    return changed.length > 0 && changed.every((index) => renames.get(index)?.every(isElsewhere));
  }

  /** It has words that only the change could have shown it. */
  quotes(change: Hunk): boolean {
    return this.holds(change) && this.tellingOf(change).length > 0;
  }

  /** Of lines that the change only added, it has at that place at most half of the words that the base lacks. */
  drops(change: Hunk): boolean {
    if (change.from < change.to || this.base.length === 0 || this.holds(change)) return false;
    this.knownWords ??= new Set(this.base.flatMap(wordsOf));
    const { knownWords } = this;
    const now = new Set(this.around(change).flatMap(({ lines }) => lines.flatMap(wordsOf)));
    const brought = [...new Set(change.lines.flatMap(wordsOf))].filter((word) => !knownWords.has(word));
    const isKept = 2 * brought.filter((word) => now.has(word)).length > brought.length;
    return !isKept && !this.holdsMuchOf(change) && !this.holdsInAnotherForm(change) && !this.renamesIn(change);
  }

  /** It has, anywhere, at least half of the lines that only the change has. */
  holdsMuchOf(change: Hunk): boolean {
    const telling = this.tellingOf(change);
    return (
      telling.length > 0 && 2 * telling.filter((gist) => this.draft.gists.count(gist) > 0).length >= telling.length
    );
  }

  /** How many of the change's last lines it lacks, if it plainly has all those before them. */
  lackedEnd(change: Hunk): number {
    const { at, lines } = change;
    const end = at + lines.length;
    const [hunk, other] = hunksAround(this.draft.hunks, at, end).filter((each) => overlaps(each, at, end));
    const held = hunk && !other && hunk.to >= end ? lines.slice(0, Math.max(0, hunk.from - at)) : [];
    return this.tellingOf({ ...change, lines: held }).length > 0 ? lines.length - held.length : 0;
  }

  /** It has lines of its own at the change's place. */
  replaces({ from, to }: Hunk): boolean {
    return hunksAround(this.own, from, to).some((hunk) => overlaps(hunk, from, to) || (from === to && grows(hunk)));
  }

  /** The same, where lines that it shares with the file are not its own. */
  writesOver(change: Hunk): boolean {
    const reachesIn = ({ from, lines }: Hunk): boolean => lines.length > Math.max(0, change.at - from);
    return this.replaces(change) && (change.from < change.to || this.around(change).some(reachesIn));
  }

  /** It has what was there before the change, or some of that which the file no longer has. */
  putsBack(change: Hunk): boolean {
    if (this.holds(change)) return false;
    const added = new Set(change.lines.map(gistOf));
    const isStillThere = (gist: string): boolean =>
      !added.has(gist) && this.draft.gists.count(gist) >= this.baseGists.count(gist);
    const telling = this.removedBy(change).filter((line) => gistOf(line) !== '');
    const isBack =
      !this.replaces(change) ||
      telling.some((line) => this.isRevived(line)) ||
      (telling.length > 0 && telling.map(gistOf).every(isStillThere));
    return isBack && !this.holdsInAnotherForm(change);
  }

  /**
   * Whether the result has each line that stands alone as the side that changed it has it. A diff may tell a move in
   * several ways, and then changes that seem to fit drop or repeat a line. The lines of `exempt` changes are the save's affair.
   * The result is the save, or the file with the `merged` edits.
   */
  addsUpTo(changes: readonly Hunk[], merged: Edits | undefined, exempt: readonly Hunk[]): boolean {
    const [saved, current] = [
      gainsBy({ lines: this.base, hunks: this.own }),
      gainsBy({ lines: this.base, hunks: changes }),
    ];
    const added = merged && gainsBy(merged);
    const excused = new Set(exempt.flatMap((change) => [...change.lines, ...this.removedBy(change)].map(gistOf)));
    const addsUp = (gist: string): boolean => {
      const [own, theirs] = [saved.get(gist) ?? 0, current.get(gist) ?? 0];
      const got = added ? theirs + (added.get(gist) ?? 0) : own;
      return (
        (own !== 0 && theirs !== 0) ||
        got === own + theirs ||
        (got === own && excused.has(gist)) ||
        gist === '' ||
        this.isCommon(gist)
      );
    };
    return [saved, current, added].every((gains) => [...(gains?.keys() ?? [])].every(addsUp));
  }

  /** It changes nothing but blank lines, braces and the like right beside the change. */
  fraysAt({ from, to }: Hunk): boolean {
    const saysLittle = (line: string): boolean => gistOf(line) === '' || this.isCommon(gistOf(line));
    const isFray = (hunk: Hunk): boolean => [...hunk.lines, ...this.removedBy(hunk)].every(saysLittle);
    return hunksAround(this.own, from, to).some(isFray);
  }

  /** It has this line, though neither the base nor the file has. */
  revives(line: string): boolean {
    const gist = gistOf(line);
    return this.revived.has(gist) && this.baseGists.count(gist) === 0;
  }

  /** The size of the diff from the base. */
  get editedLines(): number {
    return this.own.reduce((sum, { from, to, lines }) => sum + Math.max(to - from, lines.length), 0);
  }

  /** From the base to the save. */
  get own(): readonly Hunk[] {
    return diffLines(this.base, this.draft.lines);
  }

  /** What the change says that the base says nowhere. */
  private tellingOf({ lines }: Hunk): string[] {
    return lines.map(gistOf).filter((gist) => gist !== '' && this.baseGists.count(gist) === 0);
  }

  private get baseGists(): Gists {
    this.knownGists ??= new Gists(this.base);
    return this.knownGists;
  }

  /** A save may well add or remove one `return;` where another has done the opposite. */
  private isCommon(gist: string): boolean {
    return this.baseGists.count(gist) > 1 || this.draft.gists.count(gist) > 1;
  }

  private hasMoreOf(gist: string): boolean {
    const [saved, base] = [this.draft.gists, this.baseGists];
    return gist === '' || saved.count(gist) > base.count(gist) || saved.countWrapped(gist) > base.countWrapped(gist);
  }

  private around({ at, lines }: Hunk): Hunk[] {
    return hunksAround(this.draft.hunks, at, at + lines.length);
  }

  private hasLinesOf({ at, lines }: Hunk): boolean {
    return this.draft.keeps(at, at + lines.length);
  }

  private removedBy({ from, to }: Hunk): string[] {
    return this.base.slice(from, to);
  }

  /** It leaves the base as it is at that place, and those lines alone. A diff from the file may tell a swap otherwise. */
  private ignores(change: Hunk): boolean {
    if (hunksAround(this.own, change.from, change.to).length > 0) return false;
    this.knownTouched ??= new Set(this.own.flatMap((hunk) => [...hunk.lines, ...this.removedBy(hunk)]));
    return ![...change.lines, ...this.removedBy(change)].every((line) => this.knownTouched?.has(line));
  }

  /** It has a line that the change removed: at that place, or anywhere if the file no longer has its like. */
  private restores(change: Hunk): boolean {
    const removed = this.removedBy(change);
    const telling = removed.filter((line) => gistOf(line) !== '');
    const nearby = new Set(this.around(change).flatMap(({ lines }) => lines));
    if ((telling.length > 0 ? telling : removed).some((line) => nearby.has(line))) return true;
    return telling.some((line) => this.isRevived(line));
  }

  private isRevived(line: string): boolean {
    return this.draft.newLines.has(line) || this.revived.has(gistOf(line));
  }

  /** The gists that it has and the file has not. */
  private get revived(): Set<string> {
    if (!this.knownRevived) {
      this.knownRevived = new Set([...this.draft.newLines].map(gistOf).filter(Boolean));
      if (this.knownRevived.size > 0)
        for (const line of new Set(this.draft.current)) this.knownRevived.delete(gistOf(line));
    }
    return this.knownRevived;
  }
}
