import type { KeptVersion } from '../judging/job-types.js';
import { weaveVersions } from '../judging/loading.js';
import type { Woven } from '../judging/past.js';
import type { Edit, Line, Weave } from '../knowledge/weave.js';
import { countsOf, diffLines } from '../text/line-diff.js';
import { gistOf } from '../text/words.js';
import { fineHunks } from './fine-hunks.js';
import { revive } from './reviving.js';

/** A text, as the lines of a sheet that it has. */
export type Choice = ReadonlySet<Line>;

const textsOf = (lines: readonly Line[]): string[] => lines.map(({ text }) => text);
const isHeld = (edit: Edit | undefined): boolean => edit !== undefined && edit.step.holders.length > 0;

function groupBy(lines: readonly Line[], side: 'born' | 'died'): Map<Edit, Line[]> {
  const groups = new Map<Edit, Line[]>();
  for (const line of lines) {
    const edit = line[side];
    if (edit && !groups.get(edit)?.push(line)) groups.set(edit, [line]);
  }
  return groups;
}

const inOrderOfTime = (edits: Iterable<Edit>): Edit[] => [...new Set(edits)].sort((a, b) => a.step.tick - b.step.tick);

/**
 * All the lines that a file has had, in order, on which git's texts of it are laid. A plain diff would not do: among
 * blank lines and braces it cannot tell whose line it has matched.
 */
export class Sheet {
  lines: readonly Line[];
  readonly current: Choice;

  private constructor(
    weave: Weave,
    /** The file without anybody's unfinished work. */
    readonly finished: Choice,
    readonly versions: readonly Woven[],
  ) {
    this.lines = weave.lines;
    this.current = new Set(weave.current);
  }

  static of(versions: readonly KeptVersion[]): Sheet | undefined {
    /** For lines that have come back, whether the file would have them without any unfinished work. */
    const earlier = new Map<Line, boolean>();
    const isFinished = (line: Line): boolean =>
      (earlier.get(line) ?? !isHeld(line.born)) && (!line.died || isHeld(line.died));
    const woven = weaveVersions(versions, (weave, step, hunks) => {
      weave.apply(step, fineHunks(hunks, weave));
      revive(weave, step, (line) => earlier.set(line, step.holders.length === 0 || isFinished(line)));
    });
    return woven && new Sheet(woven.weave, new Set(woven.weave.lines.filter(isFinished)), woven.included);
  }

  textsOf(choice: Choice): string[] {
    return textsOf(this.lines.filter((line) => choice.has(line)));
  }

  /** The stretches between the lines that all of the choices have. */
  runs(...choices: Choice[]): Line[][] {
    const runs: Line[][] = [[]];
    for (const line of this.lines) {
      if (!choices.every((choice) => choice.has(line))) runs.at(-1)?.push(line);
      else if (runs.at(-1)?.length) runs.push([]);
    }
    return runs;
  }

  /** Finds a text that is likely to be `near` another. Those of its lines that the file never had are added. */
  locate(texts: readonly string[], near: Choice): Choice {
    const choice = this.withEvidentEdits(texts, near);
    const expected = this.lines.filter((line) => choice.has(line));
    const hunks = diffLines(textsOf(expected), texts);
    const positions = new Map(hunks.length > 0 ? this.lines.map((line, index) => [line, index]) : []);
    const positionOf = (index: number): number =>
      index < 0 ? -1 : (positions.get(expected[index] as Line) ?? this.lines.length);
    const added = new Map<number, Line[]>();
    for (const { from, to, lines } of hunks) {
      const replaced = expected.slice(from, to);
      const gap = this.lines.slice(positionOf(from - 1) + 1, positionOf(to)).filter((line) => !choice.has(line));
      const known = findInOrder(lines, gap);
      const found = known ?? strangers(lines, replaced, gap);
      if (!known) added.set(to > from ? positionOf(to - 1) : positionOf(to) - 1, found);
      for (const line of replaced) choice.delete(line);
      for (const line of found) choice.add(line);
    }
    if (added.size > 0)
      this.lines = (added.get(-1) ?? []).concat(this.lines.flatMap((line, at) => [line].concat(added.get(at) ?? [])));
    return choice;
  }

  /**
   * Applies the edits of which the text has what they add, and lacks what they remove, going by counts alone. Each is
   * judged by its most telling lines, since the braces that one edit adds cancel out those that another removes.
   */
  private withEvidentEdits(texts: readonly string[], near: Choice): Set<Line> {
    const choice = new Set(near);
    const [surplus, counts] = [countsOf(texts), countsOf(textsOf(this.lines))];
    const shift = (lines: Iterable<Line>, by: number): void => {
      for (const { text } of lines) surplus.set(text, (surplus.get(text) ?? 0) + by);
    };
    const surplusOf = ({ text }: Line): number => surplus.get(text) ?? 0;
    shift(choice, -1);
    const [born, died] = [groupBy(this.lines, 'born'), groupBy(this.lines, 'died')];
    /** Says whether the edit has any such lines. */
    const judge = (edit: Edit, isTelling: (line: Line) => boolean): boolean => {
      const [written, removes] = [
        born.get(edit)?.filter((line) => !choice.has(line)) ?? [],
        died.get(edit)?.filter((line) => choice.has(line)) ?? [],
      ];
      // A line that has gone again may be missing for that reason.
      const adds = written.filter((line) => !line.died || !isTelling(line) || surplusOf(line) > 0);
      const [added, removed] = [adds.filter(isTelling), removes.filter(isTelling)];
      const isNews = added.some((line) => surplusOf(line) > 0) || removed.some((line) => surplusOf(line) < 0);
      shift(removes, 1);
      shift(adds, -1);
      if (isNews && added.every((line) => surplusOf(line) >= 0) && removed.every((line) => surplusOf(line) <= 0)) {
        for (const line of removes) choice.delete(line);
        for (const line of adds) choice.add(line);
      } else {
        shift(removes, -1);
        shift(adds, 1);
      }
      return written.some(isTelling) || removed.length > 0;
    };
    let edits = inOrderOfTime([...born.keys(), ...died.keys()]);
    for (const isTelling of [
      ({ text }: Line) => counts.get(text) === 1,
      ({ text }: Line) => gistOf(text) !== '',
      () => true,
    ])
      edits = edits.filter((edit) => !judge(edit, isTelling));
    return choice;
  }
}

/** All of the texts among the lines, the later ones by preference, or none: a brace in common says nothing. */
function findInOrder(texts: readonly string[], lines: readonly Line[]): Line[] | undefined {
  const found: Line[] = [];
  for (const line of lines.toReversed()) if (line.text === texts.at(-1 - found.length)) found.push(line);
  return found.length === texts.length ? found : undefined;
}

/** Lines that no version has. They count as removed by whoever's work has taken their place. */
function strangers(texts: readonly string[], replaced: readonly Line[], gap: readonly Line[]): Line[] {
  const edits =
    replaced.length === 0
      ? gap.map(({ born, died }) => (died ? undefined : born))
      : replaced.map(({ died }) => (replaced.every((line) => line.died) ? died : undefined));
  const holders = [...new Set(edits.flatMap((edit) => edit?.step.holders ?? []))];
  const died = { step: { tick: 0, authors: [], holders }, sources: [] };
  return texts.map((text) => ({ text, born: undefined, origin: undefined, place: undefined, died }));
}
