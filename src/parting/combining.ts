import type { Line } from '../knowledge/weave.js';
import type { Choice, Sheet } from './sheet.js';

/** Both sides' changes to the base, or `undefined` if they clash. A change that both have made counts once. */
export function combine(sheet: Sheet, base: Choice, ours: Choice, theirs: Choice): Choice | undefined {
  const clashes = (run: readonly Line[]): boolean =>
    differOnOneLine(run, base, ours, theirs) ||
    addsWhereRemoved(run, base, ours, theirs) ||
    addsWhereRemoved(run, base, theirs, ours);
  if (sheet.runs(base, ours, theirs).some(clashes)) return undefined;
  const has = (line: Line): boolean =>
    base.has(line) ? ours.has(line) && theirs.has(line) : ours.has(line) || theirs.has(line);
  return new Set(sheet.lines.filter(has));
}

/** Whether both have removed a line, and neither has all that the other put in its place. */
function differOnOneLine(run: readonly Line[], base: Choice, ours: Choice, theirs: Choice): boolean {
  if (!run.some((line) => base.has(line) && !ours.has(line) && !theirs.has(line))) return false;
  const added = run.filter((line) => !base.has(line) && (ours.has(line) || theirs.has(line)));
  const isInBoth = (line: Line): boolean => ours.has(line) && theirs.has(line);
  const hasAll = (side: Choice): boolean => added.every((line) => side.has(line));
  return added.length > 0 && !(added.some(isInBoth) && (hasAll(ours) || hasAll(theirs)));
}

/** Whether one side has added a line in the middle of a stretch that the other has removed. */
function addsWhereRemoved(run: readonly Line[], base: Choice, adding: Choice, removing: Choice): boolean {
  let state: 'outside' | 'removed' | 'added' = 'outside';
  for (const line of run) {
    if (removing.has(line)) state = 'outside';
    else if (base.has(line) && state === 'added') return true;
    else if (base.has(line)) state = adding.has(line) ? 'removed' : 'outside';
    else if (adding.has(line) && state === 'removed') state = 'added';
  }
  return false;
}
