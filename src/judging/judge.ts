import { createHash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import type { Fingerprint } from '../knowledge/facts.js';
import { isByOthers } from '../knowledge/file-record.js';
import type { Change } from '../knowledge/weave.js';
import { isBinary } from '../text/binary.js';
import { countsOf, diffLines, type Lines, splitLines } from '../text/line-diff.js';
import { mergeSides } from '../text/merge.js';
import { Comparison, type Edits } from './comparison.js';
import { Draft } from './draft.js';
import type { Base, Past } from './past.js';
import { rangeInFile, sharesOf } from './shares.js';
import { type Cause, type Derivation, type Evidence, type Refused, refusedWhole, type Verdict } from './verdict.js';

export const NOT_KEPT = 'the version it was made from was not kept';

const earliest = ({ steps }: Change): number => Math.min(...steps.map(({ tick }) => tick));
const latest = ({ steps }: Change): number => Math.max(...steps.map(({ tick }) => tick));

export function fingerprintOf(content: Buffer): Fingerprint {
  return { size: content.length, digest: createHash('sha256').update(content).digest('base64') };
}

/** A save in place is judged at its last writes and at its close, mostly with the same text. */
let last: { past: Past; content: Buffer; evidence: Evidence; verdict: Verdict } | undefined;

function lastOn(past: Past, evidence: Evidence): typeof last {
  return last?.past === past && isDeepStrictEqual(last.evidence, evidence) ? last : undefined;
}

/** Whether the text that was judged last begins so, and was not refused. */
export function beginsAccepted(past: Past, start: Buffer, evidence: Evidence): boolean {
  const known = lastOn(past, evidence);
  return known?.verdict.kind !== 'refused' && known?.content.subarray(0, start.length).equals(start) === true;
}

/** Decides what becomes of a complete save. It merges only what the session cannot have seen, and refuses in doubt. */
export function judgeSave(past: Past, content: Buffer, evidence: Evidence): Verdict {
  const known = lastOn(past, evidence);
  if (known?.content.equals(content)) return known.verdict;
  const found = new Trial(past, content, evidence).verdict();
  const verdict = found.kind === 'refused' ? { ...found, bytes: fingerprintOf(content) } : found;
  last = { past, content, evidence, verdict };
  return verdict;
}

class Trial {
  private readonly text: Lines;
  private readonly draft: Draft;
  private readonly comparisons = new Map<Base, Comparison>();

  constructor(
    private readonly past: Past,
    private readonly content: Buffer,
    private readonly evidence: Evidence,
  ) {
    this.text = splitLines(content);
    this.draft = new Draft(this.text.lines, past.currentLines);
  }

  verdict(): Verdict {
    const { derived, holders } = this.evidence;
    const finished = holders.length > 0 ? this.past.without(holders) : undefined;
    if (derived && !this.repeatsModel() && !this.putsBack(derived, finished)) return this.asDerived(derived);
    const harm = finished && this.harmTo(finished);
    if (harm && (harm.cause !== 'revert' || this.past.hasHad(this.text.lines))) return harm;
    // One that deletes or moves lines adds nothing either, yet is an edit, and may be merged like any other.
    const verdict = this.fromMemory();
    return harm && (verdict.kind !== 'merged' || this.isUndoneIn(verdict.content, finished)) ? harm : verdict;
  }

  private isUndoneIn(content: Uint8Array, { lines, changes }: Base): boolean {
    const merged = new Comparison(new Draft(splitLines(Buffer.from(content)).lines, this.past.currentLines), lines);
    return changes.some((change) => merged.putsBack(change));
  }

  /** A program that had just read the file would hardly put back exactly what another had changed. A stale text does. */
  private putsBack({ from }: Derivation, finished: Base | undefined): boolean {
    const older = this.nearest(this.evidence.bases.filter((tick) => tick < from));
    const isUndone = (base: Base): boolean =>
      base.changes.some((change) => latest(change) <= from && this.against(base).putsBack(change)) ||
      base.passing.some(
        ({ text, end }) =>
          end.tick <= from && isByOthers(end, this.evidence.session) && this.against(base).revives(text),
      );
    // What a mere glance has seen would be merged back, beside a codemod's rewrite of it.
    const isDropped = (change: Change): boolean =>
      latest(change) <= Math.min(from, this.evidence.shown) && this.against(older as Base).drops(change);
    return [older, finished].some((base) => base && isUndone(base)) || older?.changes.some(isDropped) === true;
  }

  private asDerived({ from, reached }: Derivation): Verdict {
    if (!this.past.has(from)) return this.refuse('clash', [], NOT_KEPT);
    const verdict = this.reconcile(this.past.at(from, this.evidence.session), { shown: from, read: from, reached });
    return verdict.kind === 'refused' ? verdict : { ...verdict, isDerived: true, knows: undefined };
  }

  /** What no save from memory may do to others' unfinished work, whatever it was made from. */
  private harmTo(finished: Base): Refused | undefined {
    const { unread, bases } = this.evidence;
    const comparison = this.against(finished);
    const isUnread = (change: Change): boolean =>
      change.steps.some(
        ({ tick, holders }) => tick <= (bases[0] ?? tick) && holders.some((name) => unread.includes(name)),
      );
    const lacking = finished.changes.filter(
      (change) => isUnread(change) && !comparison.holds(change) && !comparison.holdsInAnotherForm(change),
    );
    const unseen = lacking.filter((change) => !this.isReconsidered(change, comparison));
    if (unseen.length > 0) return this.refuse('unread', unseen, undefined, comparison);

    const old = countsOf([...this.past.weave.formerLines(), ...this.past.currentLines]);
    if ([...countsOf(this.text.lines)].some(([line, count]) => count > (old.get(line) ?? 0))) return undefined;
    const reverted = finished.changes.filter((change) => comparison.putsBack(change));
    return reverted.length > 0 ? this.refuse('revert', reverted) : undefined;
  }

  private fromMemory(): Verdict {
    const { bases } = this.evidence;
    if (bases.length === 0) return { kind: 'stands', isDerived: false };
    const base = this.nearest(bases);
    if (!base) return this.refuse('clash', [], NOT_KEPT);
    const verdict = this.reconcile(base, this.evidence);
    if (verdict.kind === 'refused' || !this.isRepeat()) return verdict;

    // Being nearest to a newer base would let it replace what others changed before that.
    const oldest = this.past.at(bases.find((tick) => this.past.has(tick)) as number, this.evidence.session);
    const comparison = this.against(oldest);
    const replaced = (oldest === base ? [] : oldest.changes).filter(
      (change) => latest(change) <= base.tick && !comparison.holds(change) && !comparison.holdsInAnotherForm(change),
    );
    return replaced.length > 0 ? this.refuse('repeat', replaced) : verdict;
  }

  /** The older wins a tie, so that a clash on one line is refused. */
  private nearest(ticks: readonly number[]): Base | undefined {
    const bases = ticks.filter((tick) => this.past.has(tick)).map((tick) => this.past.at(tick, this.evidence.session));
    if (bases.length < 2) return bases[0];
    const byLines = ({ tick, lines, hasOwnEdits }: Base): number => {
      const texts = hasOwnEdits ? [lines, this.past.withAllEdits(tick, this.evidence.session)] : [lines];
      return Math.min(...texts.map((text) => this.draft.distanceTo(text)));
    };
    return least(least(bases, byLines), (base) => this.against(base).editedLines)[0];
  }

  /** Sorts the changes beyond the base into those that the save has dealt with, and those to merge. */
  private reconcile(base: Base, { shown, read, reached }: Pick<Evidence, 'shown' | 'read' | 'reached'>): Verdict {
    const comparison = this.against(base);
    // It has taken from a glance what has been changed since. That would pass for a line of its own.
    const outdated = base.passing.filter(
      ({ text, origin }) => origin.tick <= Math.max(read, reached) && comparison.revives(text),
    );
    if (outdated.length > 0) {
      const authors = outdated.flatMap(({ end }) => end.authors).filter((name) => name !== this.evidence.session);
      if (authors.length > 0) return refusedWhole('clash', authors, 'it still has lines that were changed then');
    }
    const [missing, doubtful, reformed, replaced]: [Change[], Change[], Change[], Change[]] = [[], [], [], []];
    const isGlanced = (change: Change): boolean => earliest(change) > shown && latest(change) <= read;
    // An edit tool works on what it has glanced at, and then the session may have seen all of that.
    const usesGlance = base.changes.some((change) => isGlanced(change) && comparison.quotes(change));
    for (const whole of base.changes) {
      // Unless it has been read, the same change in the save is a second one, as of a counter.
      const isRead = latest(whole) <= Math.max(read, reached);
      if (isRead && comparison.holds(whole)) continue;
      const change = latest(whole) <= reached ? unreadEnd(whole, comparison) : whole;
      // Appends that came while the file was open are merged back, unless the save's own lines there may be made from them.
      const mayBeSeen =
        earliest(change) <= (usesGlance ? read : shown) ||
        (earliest(change) <= reached && comparison.writesOver(change));
      const mayBeHeld = earliest(change) <= Math.max(read, reached) && comparison.holdsMuchOf(change);
      const isAlike = isRead && comparison.holdsInAnotherForm(change);
      if (isAlike && isGlanced(change) && change.lines.some((line) => this.draft.altersSignsOf(line)))
        doubtful.push(change);
      else if (isAlike || (isRead && comparison.renamesIn(change))) reformed.push(change);
      else if (isRead && this.isReconsidered(change, comparison)) replaced.push(change);
      else if (latest(change) <= shown && comparison.buildsOn(change)) replaced.push(change);
      else if (mayBeSeen || mayBeHeld || change.isMixed) doubtful.push(change);
      else missing.push(change);
    }

    const end = base.changes.length === 0 ? this.past.changeOfEnd(base, this.evidence.session) : undefined;
    if (end && this.text.lentEnd === base.lentEnd) (latest(end) <= shown ? doubtful : missing).push(end);

    // What seems moved may only be the same line elsewhere, all the more in a save that lacks another change.
    const isUnsure = (change: Change): boolean => missing.length > 0 || !comparison.movesPlainly(change);
    doubtful.push(...reformed.filter((change) => !comparison.replaces(change) && isUnsure(change)));
    // Among lines that repeat, some of the session's own may have been taken for the other's, and the base be wrong there.
    if (base.hasOwnEdits) doubtful.push(...missing.filter((change) => comparison.fraysAt(change)));
    if (doubtful.length > 0)
      return this.refuse(
        'doubt',
        doubtful.sort((a, b) => a.at - b.at),
        undefined,
        comparison,
      );

    const dealtWith = [...reformed, ...replaced];
    const isRetry =
      replaced.length > 0 && missing.length === 0 && this.evidence.reconsidered?.isByWriter && !this.repeatsModel();
    if (replaced.length > 0 && !isRetry && this.isRepeat())
      return this.refuse('repeat', dealtWith, undefined, comparison);
    const knows = replaced.length > 0 && missing.length === 0 ? Math.max(...replaced.map(latest)) : undefined;
    const theirs = missing.length > 0 ? takenBack(this.past.currentLines, missing, base) : undefined;
    const ours = theirs && { lines: theirs.lines, hunks: diffLines(theirs.lines, this.text.lines) };
    const verdict = ours ? this.merge(ours, theirs.changes, base) : ({ kind: 'stands', isDerived: false } as const);
    if (verdict.kind === 'refused') return verdict;
    const isSound = base.changes.length === 0 || comparison.addsUpTo(base.changes, ours, dealtWith);
    const suspects = missing.length > 0 ? missing : base.changes;
    return isSound
      ? { ...verdict, knows }
      : this.refuse('clash', suspects, 'a merge would drop or repeat lines that were moved', comparison);
  }

  private merge({ lines, hunks }: Edits, changes: readonly Change[], { lentEnd }: Base): Verdict {
    const { past, content, evidence } = this;
    const ours = { content, lentEnd: this.text.lentEnd, hunks };
    const theirs = { content: past.current, lentEnd: past.lentEnd, hunks: changes };
    const merge = mergeSides({ lines, lentEnd }, ours, theirs, evidence.path);
    if (merge.kind === 'conflict') {
      const clashing = merge.clashing.length > 0 ? merge.clashing : changes;
      const clashed = merge.clashing.length > 0 || isBinary(content) ? clashing.map(rangeInFile) : [];
      return { ...this.refuse('clash', clashing, merge.reason), clashed };
    }
    if (merge.content.equals(past.current)) return this.refuse('clash', changes, 'it would only take that change back');
    const others = sharesOf(changes, evidence.session, merge.theirLines);
    return { kind: 'merged', isDerived: false, content: merge.content, ownLines: merge.ourLines, others };
  }

  private isReconsidered(change: Change, comparison: Comparison): boolean {
    const [first, last] = rangeInFile(change);
    const { reconsidered, shown } = this.evidence;
    if (!reconsidered || earliest(change) > reconsidered.tick || (!reconsidered.isByWriter && latest(change) > shown))
      return false;
    return reconsidered.lines.some(([from, to]) => from <= last && first <= to) && comparison.replaces(change);
  }

  /** One that was refused before it was complete is known by its beginning. */
  private isRepeat(refused = this.evidence.refused): boolean {
    return refused.some(({ size, digest }) => fingerprintOf(this.content.subarray(0, size)).digest === digest);
  }

  /** What an agent wrote from memory is no more derived for being sent again through a shell that has looked at the file. */
  private repeatsModel(): boolean {
    return this.isRepeat(this.evidence.refused.filter(({ isByAgent }) => isByAgent));
  }

  private against(base: Base): Comparison {
    const comparison = this.comparisons.get(base) ?? new Comparison(this.draft, base.lines);
    this.comparisons.set(base, comparison);
    return comparison;
  }

  private refuse(cause: Cause, changes: readonly Change[], detail?: string, comparison?: Comparison): Refused {
    const clashed = changes.filter((change) => comparison?.replaces(change)).map(rangeInFile);
    return { kind: 'refused', cause, detail, others: sharesOf(changes, this.evidence.session), clashed };
  }
}

/** Those that measure least. */
function least<T>(items: readonly T[], measure: (item: T) => number): readonly T[] {
  if (items.length < 2) return items;
  const values = items.map(measure);
  const smallest = Math.min(...values);
  return items.filter((_, index) => values[index] === smallest);
}

/** Of the appends that a reader may have got, it got those up to the last one that its save holds. */
function unreadEnd(change: Change, comparison: Comparison): Change {
  const lacked = comparison.lackedEnd(change);
  return change.from === change.to && lacked > 0
    ? { ...change, at: change.at + change.lines.length - lacked, lines: change.lines.slice(-lacked) }
    : change;
}

/** The file without these changes, and the changes as they lead from that text to the file. */
function takenBack(
  current: readonly string[],
  missing: readonly Change[],
  { lines: base, changes: all }: Base,
): { lines: readonly string[]; changes: readonly Change[] } {
  if (missing.length === all.length && missing.every((change, index) => change === all[index]))
    return { lines: base, changes: missing };
  const parts: (readonly string[])[] = [];
  let [at, length] = [0, 0];
  const changes = missing.map((change) => {
    const from = length + change.at - at;
    parts.push(current.slice(at, change.at), base.slice(change.from, change.to));
    [at, length] = [change.at + change.lines.length, from + change.to - change.from];
    return { ...change, from, to: length };
  });
  return { lines: parts.flat().concat(current.slice(at)), changes };
}
