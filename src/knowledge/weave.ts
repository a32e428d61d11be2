import { diffLines, type Hunk } from '../text/line-diff.js';
import { gistOf, wordsOf } from '../text/words.js';
import type { Version } from './file-record.js';

export type Step = Pick<Version, 'tick' | 'authors' | 'holders'>;

/** The hunks of one step that belong together: a single one, or several between which lines moved. */
export interface Edit {
  readonly step: Step;
  /** The lines that it replaced, or took its words from. */
  readonly sources: Line[];
}

export interface Line {
  readonly text: string;
  /** Both are absent for a line that the first version had. */
  readonly born: Edit | undefined;
  /** The step whose author wrote it. Moving or reformatting a line does not change that. */
  origin: Step | undefined;
  /** The line that it is a moved or reformatted form of. */
  readonly source?: Line | undefined;
  /** The edit that first put lines at its place. */
  readonly place: Edit | undefined;
  died: Edit | undefined;
}

/** Where the file differs from a text that leaves some steps out. `from` and `to` are lines of that text. */
export interface Change extends Hunk {
  /** The steps left out that it is due to. */
  readonly steps: readonly Step[];
  /** Whether some of its lines were written by a step that is not left out, in the place of lines that are. */
  readonly isMixed?: boolean;
}

export interface Selection {
  readonly lines: string[];
  readonly changes: Change[];
  /** Those of the `lines` that a step left out wrote, and an included one has only moved or reformatted. */
  readonly borrowed: string[];
  /** Lines that came with a step left out, and have gone again. */
  readonly passing: { readonly text: string; readonly origin: Step; readonly end: Step }[];
}

/** Whether a text has a step's edits. With `if it can`, it has those that touch no line which it lacks. */
export type Inclusion = 'yes' | 'no' | 'if it can';

/** Every line that a file has had, in order, with the steps that added and removed it. It knows whose lines are whose. */
export class Weave {
  readonly steps: Step[] = [];
  lines: readonly Line[];
  current: readonly Line[];

  constructor(first: readonly string[]) {
    this.lines = first.map((text) => ({ text, born: undefined, origin: undefined, place: undefined, died: undefined }));
    this.current = this.lines;
  }

  /** The texts of the lines that have been removed. */
  formerLines(): string[] {
    return this.lines.filter(({ died }) => died).map(({ text }) => text);
  }

  /** `hunks` lead from the current lines to those of the step. */
  apply(step: Step, hunks: readonly Hunk[]): void {
    if (hunks.length === 0) return;
    this.steps.push(step);
    const { current } = this;
    const placed = hunks.map((hunk, index) => keepingRunsWhole(hunk, current, hunks[index - 1]?.to ?? -1));
    const wasCut = ({ died, origin }: Line): boolean =>
      origin !== undefined && died !== undefined && died.step.authors[0] === step.authors[0];
    const added = editLines(step, placed, current, this.lines.filter(wasCut));

    // New lines follow those that they replace, and otherwise the line before them at once.
    const after = new Map<Line | undefined, Line[]>();
    for (const [index, { to }] of placed.entries())
      after.set(current[to - 1], (after.get(current[to - 1]) ?? []).concat(added[index] as Line[]));
    const lines = after.get(undefined)?.slice() ?? [];
    for (const line of this.lines) {
      lines.push(line);
      for (const next of after.get(line) ?? []) lines.push(next);
    }
    this.lines = lines;
    this.current = lines.filter(({ died }) => !died);
  }

  /** The text with only some steps, and the changes that lead from it to the current one. */
  select(includes: (step: Step) => Inclusion): Selection {
    const missingSteps = missingStepsFinder(includes);
    const isMissing = (edit: Edit | undefined): boolean => missingSteps(edit).length > 0;
    /** Where a missing edit rewrote what another missing one added, the two are one change. */
    const firsts = new Map<Edit, Edit>();
    const firstOf = (edit: Edit): Edit => {
      const earlier = firsts.has(edit) ? undefined : edit.sources.find(({ born }) => isMissing(born))?.born;
      if (!firsts.has(edit)) firsts.set(edit, earlier ? firstOf(earlier) : edit);
      return firsts.get(edit) as Edit;
    };
    const selection: Selection = { lines: [], changes: [], borrowed: [], passing: [] };
    const { lines } = selection;
    let run: Run | undefined;
    let at = 0;
    const endRun = (): void => {
      if (run) for (const change of changesOf(run, lines.slice(run.from))) selection.changes.push(change);
      run = undefined;
    };
    for (const { text, born, died, origin } of this.lines) {
      if (died && (isMissing(born) || !isMissing(died))) {
        if (isMissing(born) && origin && includes(origin) === 'no')
          selection.passing.push({ text, origin, end: died.step });
        continue;
      }
      const edit = died ?? (isMissing(born) ? born : undefined);
      if (!edit || (run?.addedBy && (died || run.addedBy !== firstOf(edit).step))) endRun();
      if (edit) {
        run ??= { from: lines.length, at, added: [], steps: new Set(), addedBy: undefined, isMixed: false };
        for (const step of missingSteps(edit)) run.steps.add(step);
      }
      if (run && edit && !died) {
        if (origin && includes(origin) === 'no') run.steps.add(origin);
        run.isMixed ||= origin !== undefined && includes(origin) === 'if it can';
        run.added.push(text);
        run.addedBy = firstOf(edit).step;
      } else {
        lines.push(text);
        if (origin && includes(origin) === 'no') selection.borrowed.push(text);
      }
      if (!died) at++;
    }
    endRun();
    return selection;
  }
}

/** Lines in a row that a selection has and the file has not, and then those that it lacks. */
interface Run {
  readonly from: number;
  readonly at: number;
  readonly added: string[];
  readonly steps: Set<Step>;
  addedBy: Step | undefined;
  isMixed: boolean;
}

/** A line that was removed and written again is no change. */
function changesOf({ from, at, added, steps, isMixed }: Run, removed: readonly string[]): Change[] {
  const shifted = (hunk: Hunk): Change => ({
    from: from + hunk.from,
    to: from + hunk.to,
    at: at + hunk.at,
    lines: hunk.lines,
    steps: [...steps],
    isMixed,
  });
  return diffLines(removed, added).map(shifted);
}

const NO_STEPS: readonly Step[] = [];

/** Gives, for an edit, the steps for lack of which a text does not have it. */
function missingStepsFinder(includes: (step: Step) => Inclusion): (edit: Edit | undefined) => readonly Step[] {
  const found = new Map<Edit, readonly Step[]>();
  return function missingSteps(edit): readonly Step[] {
    if (!edit) return NO_STEPS;
    let steps = found.get(edit);
    if (steps) return steps;
    const inclusion = includes(edit.step);
    if (inclusion === 'if it can') steps = [...new Set(edit.sources.flatMap(({ born }) => missingSteps(born)))];
    else steps = inclusion === 'no' ? [edit.step] : NO_STEPS;
    found.set(edit, steps);
    return steps;
  };
}

/**
 * Among lines that repeat, a diff tells an insertion or deletion at the last place where it fits. That may be in the
 * middle of what another added, whose lines could then not be taken out again.
 */
export function keepingRunsWhole(
  hunk: Hunk,
  lines: readonly { text: string; place: unknown }[],
  previousEnd: number,
): Hunk {
  const inserts = hunk.from === hunk.to;
  if (!inserts && hunk.lines.length > 0) return hunk;
  const splits = (at: number): number =>
    Number(lines[at]?.place !== undefined && lines[at].place === lines[at - 1]?.place);
  const cost = (up: number): number => splits(hunk.from - up) + splits(hunk.to - up);
  const lastChanged = (up: number): string | undefined =>
    inserts ? hunk.lines.at(-1 - (up % hunk.lines.length)) : lines[hunk.to - up - 1]?.text;
  let best = 0;
  for (let up = 0; cost(best) > 0 && hunk.from - up - 1 > previousEnd; ) {
    if (lines[hunk.from - up - 1]?.text !== lastChanged(up)) break;
    if (cost(++up) < cost(best)) best = up;
  }
  const turn = inserts ? hunk.lines.length - (best % hunk.lines.length) : 0;
  const turned = [...hunk.lines.slice(turn), ...hunk.lines.slice(0, turn)];
  return { from: hunk.from - best, to: hunk.to - best, at: hunk.at - best, lines: turned };
}

/** Marks the lines that the hunks remove, and gives those that each adds. `cut` are lines that the author removed before. */
function editLines(step: Step, hunks: readonly Hunk[], current: readonly Line[], cut: readonly Line[]): Line[][] {
  const removed = hunks.map(({ from, to }) => current.slice(from, to));
  const byGist = new Map<string, { line: Line; hunk: number | undefined }[]>();
  const offer = (line: Line, hunk?: number): void => {
    const gist = gistOf(line.text);
    if (gist !== '' && !byGist.get(gist)?.push({ line, hunk })) byGist.set(gist, [{ line, hunk }]);
  };
  for (const line of cut) offer(line);
  for (let index = hunks.length - 1; index >= 0; index--)
    for (const line of removed[index]?.toReversed() ?? []) offer(line, index);

  const leaders = hunks.map((_, index) => index);
  const leaderOf = (index: number): number => {
    while (leaders[index] !== index) index = leaders[index] = leaders[leaders[index] as number] as number;
    return index;
  };
  const sources = hunks.map(({ lines }, index) =>
    lines.map((text) => {
      const match = byGist.size > 0 ? byGist.get(gistOf(text))?.pop() : undefined;
      if (match?.hunk !== undefined) leaders[leaderOf(match.hunk)] = leaderOf(index);
      return match?.line;
    }),
  );

  const edits = hunks.map((): Edit => ({ step, sources: [] }));
  return hunks.map(({ lines }, index) => {
    const [edit, old, matched] = [edits[leaderOf(index)] as Edit, removed[index] as Line[], sources[index] ?? []];
    for (const line of old) line.died = edit;
    for (const line of [...old, ...matched]) if (line) edit.sources.push(line);
    const formerly = sourcesOf(lines, old, matched);
    const place = old[0]?.place ?? edit;
    return lines.map((text, at) => {
      const source = formerly[at];
      return { text, born: edit, origin: source ? source.origin : step, source, place, died: undefined };
    });
  });
}

/** A line that says what a removed one said is still that one's. A line with no words goes with the one before it. */
function sourcesOf(
  texts: readonly string[],
  old: readonly Line[],
  matched: readonly (Line | undefined)[],
): (Line | undefined)[] {
  const isRewrapped = old.length > 0 && gistOf(texts) === gistOf(old.map(({ text }) => text));
  if (!isRewrapped && !matched.some(Boolean)) return [];
  const byWord = isRewrapped ? old.flatMap((line) => wordsOf(line.text).map(() => line)) : [];
  let [word, source] = [0, isRewrapped ? old[0] : matched.find(Boolean)];
  return texts.map((text, at) => {
    const count = wordsOf(text).length;
    if (count > 0) source = byWord[word] ?? matched[at];
    word += count;
    return source;
  });
}
