import type { Edit, Line, Step, Weave } from '../knowledge/weave.js';
import { diffLines } from '../text/line-diff.js';
import { gistOf } from '../text/words.js';

const textsOf = (lines: readonly Line[]): string[] => lines.map(({ text }) => text);
const isHeld = (step: Step | undefined): boolean => step !== undefined && step.holders.length > 0;

/**
 * Where the last step has put back lines that had been removed there, makes them the same lines again. After a stash or
 * a reset the weave would have each twice, and a text of git's could be laid on the wrong one.
 * It calls `revived` with each, while that still has the edit that removed it.
 */
export function revive(weave: Weave, step: Step, revived: (line: Line) => void): void {
  let kept: Set<string> | undefined;
  const isTelling = ({ text }: Line): boolean => {
    kept ??= new Set(textsOf(weave.current.filter(({ born }) => born?.step !== step)));
    return gistOf(text) !== '' && !kept.has(text);
  };
  const lines: Line[] = [];
  let gap: Line[] = [];
  const endGap = (): void => {
    for (const line of reviveIn(gap, step, isTelling, revived)) lines.push(line);
    gap = [];
  };
  for (const line of weave.lines) {
    if (line.died || line.born?.step === step) gap.push(line);
    else {
      if (gap.length > 0) endGap();
      lines.push(line);
    }
  }
  endGap();
  weave.lines = lines;
  weave.current = lines.filter(({ died }) => !died);
}

function reviveIn(
  gap: readonly Line[],
  step: Step,
  isTelling: (line: Line) => boolean,
  revived: (line: Line) => void,
): readonly Line[] {
  const fresh = gap.filter(({ died }) => !died);
  const removed = fresh.length > 0 ? gap.filter(({ died }) => died && died.step !== step) : [];
  const isOwn = ({ died }: Line): boolean => died?.step.authors[0] === step.authors[0];
  const twins =
    removed.length > 0 ? (matchSome(removed.filter(isOwn), fresh, isTelling) ?? matchWhole(removed, fresh)) : undefined;
  if (!twins) return gap;

  // The other new lines stay where they are, as far as their order with the twins allows.
  const old = gap.filter(({ died }) => died);
  const positions = new Map(old.map((line, at) => [line, at]));
  const limits = new Map<Line, number>();
  let limit = old.length;
  for (const line of fresh.toReversed()) {
    limit = positions.get(twins.get(line) as Line) ?? limit;
    limits.set(line, limit);
  }
  const merged: Line[] = [];
  let [taken, passed] = [0, 0];
  for (const line of gap) {
    if (positions.has(line)) passed++;
    else {
      const upTo = twins.has(line) ? (limits.get(line) as number) + 1 : Math.min(passed, limits.get(line) as number);
      while (taken < upTo) merged.push(old[taken++] as Line);
      if (!twins.has(line)) merged.push(line);
    }
  }
  for (const [line, twin] of twins) {
    revived(twin);
    // A line stays its author's if nobody holds its return, or if it was only gone for a while.
    const staysTheirs = !isHeld(step) || (isOwn(twin) && isHeld(twin.born?.step));
    Object.assign(
      twin,
      { died: undefined },
      staysTheirs ? {} : { born: line.born as Edit, source: line.source === twin ? undefined : line.source },
    );
  }
  return merged.concat(old.slice(taken));
}

/** Those of the fresh lines that are among the removed ones, in order. */
function matchSome(
  removed: readonly Line[],
  fresh: readonly Line[],
  isTelling: (line: Line) => boolean,
): Map<Line, Line> | undefined {
  const twins = new Map<Line, Line>();
  let [from, at] = [0, 0];
  const end = { from: removed.length, to: removed.length, at: fresh.length, lines: [] };
  for (const hunk of removed.length > 0 ? [...diffLines(textsOf(removed), textsOf(fresh)), end] : []) {
    while (from < hunk.from) twins.set(fresh[at++] as Line, removed[from++] as Line);
    [from, at] = [hunk.to, hunk.at + hunk.lines.length];
  }
  // A brace in common says nothing, unless all that went or all that came is in common.
  const back = new Set(twins.values());
  const partly = new Set(removed.flatMap((line) => (back.has(line) ? [] : [line.died])));
  for (const [line, twin] of twins.size < fresh.length ? twins : [])
    if (partly.has(twin.died) && !isTelling(twin)) twins.delete(line);
  return twins.size > 0 ? twins : undefined;
}

/** What another has removed must come back whole. */
function matchWhole(removed: readonly Line[], fresh: readonly Line[]): Map<Line, Line> | undefined {
  const start = removed.findLastIndex((_, at) =>
    fresh.every(({ text }, offset) => removed[at + offset]?.text === text),
  );
  return start < 0 ? undefined : new Map(fresh.map((line, offset) => [line, removed[start + offset] as Line]));
}
