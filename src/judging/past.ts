import { isByOthers } from '../knowledge/file-record.js';
import type { Change, Selection, Step, Weave } from '../knowledge/weave.js';
import { countsOf } from '../text/line-diff.js';

/** A text that the session may have in mind, and the changes of others that the file has beyond it. */
export interface Base extends Selection {
  readonly tick: number;
  readonly lentEnd: string;
  /** Whether it is pieced together, and no text that the file ever had. */
  readonly hasOwnEdits: boolean;
}

/** A version that is woven in. */
export interface Woven extends Step {
  readonly lentEnd: string;
}

/** A file's versions as far as they are kept, woven into one. */
export class Past {
  readonly currentLines: readonly string[];
  private readonly bases = new Map<string, Base>();

  constructor(
    readonly weave: Weave,
    readonly current: Buffer,
    /** Oldest first. */
    private readonly versions: readonly Woven[],
  ) {
    this.currentLines = weave.current.map(({ text }) => text);
  }

  get lentEnd(): string {
    return this.versions.at(-1)?.lentEnd ?? '';
  }

  has(tick: number): boolean {
    return this.versions.some((version) => version.tick === tick);
  }

  /** Whether some version had exactly these lines. */
  hasHad(lines: readonly string[]): boolean {
    return this.versions.some(({ tick }) => {
      const old = this.weave.select((step) => (step.tick <= tick ? 'yes' : 'no')).lines;
      return old.length === lines.length && old.every((line, index) => line === lines[index]);
    });
  }

  /** Set where another has added or removed the last newline since the base. Lines compare alike with and without it. */
  changeOfEnd({ tick, lines, lentEnd }: Base, session: string): Change | undefined {
    const differs = (text: { lentEnd: string }): boolean => (text.lentEnd === '') !== (this.lentEnd === '');
    const step = this.versions[this.versions.findLastIndex(differs) + 1];
    if (!differs({ lentEnd }) || !step || step.tick <= tick || !isByOthers(step, session)) return undefined;
    return { from: lines.length, to: lines.length, at: this.currentLines.length, lines: [], steps: [step] };
  }

  /** That version, with the session's own edits since. */
  at(tick: number, session: string): Base {
    const key = `${tick} ${session}`;
    const isOwn = (step: Step): boolean => !isByOthers(step, session);
    const base = this.bases.get(key) ?? {
      tick,
      hasOwnEdits: this.weave.steps.some((step) => step.tick > tick && isOwn(step)),
      lentEnd: this.versions.find((version) => version.tick === tick)?.lentEnd ?? '',
      ...this.weave.select((step) => (step.tick <= tick ? 'yes' : isOwn(step) ? 'if it can' : 'no')),
    };
    this.bases.set(key, base);
    return base;
  }

  /** The lines of that version with all of the session's edits since, even those to lines that it lacks. */
  withAllEdits(tick: number, session: string): string[] {
    const { lines, borrowed } = this.weave.select((step) =>
      step.tick <= tick || !isByOthers(step, session) ? 'yes' : 'no',
    );
    // A merge may look as if the session had moved another's line, which it never saw.
    const [unseen, counts] = [countsOf(borrowed), countsOf(lines)];
    return lines.filter((line) => unseen.get(line) !== counts.get(line));
  }

  /** The file without these sessions' unfinished work. */
  without(sessions: readonly string[]): Base {
    const isHeld = ({ holders }: Step): boolean => holders.some((holder) => sessions.includes(holder));
    const { lines, changes } = this.weave.select((step) => (isHeld(step) ? 'no' : 'if it can'));
    // Lines that somebody else has rewritten since are no longer that work.
    const isStillTheirs = ({ at, lines: added }: Change): boolean =>
      added.length === 0 ||
      this.weave.current.slice(at, at + added.length).some(({ origin }) => origin && isHeld(origin));
    return {
      tick: 0,
      lentEnd: this.lentEnd,
      lines,
      changes: changes.filter(isStillTheirs),
      borrowed: [],
      passing: [],
      hasOwnEdits: true,
    };
  }
}
