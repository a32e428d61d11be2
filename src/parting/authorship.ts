import type { Edit, Line } from '../knowledge/weave.js';
import { gistOf } from '../text/words.js';
import type { Choice, Sheet } from './sheet.js';

/** The holders of one change. It has several where their versions have been joined, and none where it is nobody's. */
export type Owners = readonly string[];

/** The lines of `later` cannot stand without those of `earlier`. */
export interface Dependence {
  readonly later: string;
  readonly earlier: string;
}

const NOBODY: Owners = [];
const areSame = (a: Owners, b: Owners): boolean => a.length === b.length && a.every((name) => b.includes(name));

/** Whose each difference is between a text of git's, the `base`, and the file. */
export class Authorship {
  /** Uncommitted lines that another has rewritten or deleted. They are still their author's to commit. */
  private readonly overwritten = new Set<Line>();
  readonly dependences: Dependence[] = [];
  private readonly adders = new Map<Line, Owners>();
  private readonly sharedAdders = new Map<Edit, Owners>();
  /** By edit, a line that it wrote: one that is still there, if any is. */
  private readonly successors = new Map<Edit | undefined, Line>();
  /** Those that have only been moved or reformatted. */
  private readonly carriedOn = new Set<Line>();

  constructor(
    private readonly sheet: Sheet,
    readonly base: Choice,
    /** Who has the changes that are nobody else's. */
    private readonly rest: Owners,
    /** Takes each line as its last writer's, even one who only moved or reformatted it. */
    private readonly asWritten = false,
  ) {
    const runs = sheet.runs(base, sheet.current);
    for (const line of runs.flat()) {
      if (base.has(line)) continue;
      this.adderOf(line);
      if (!line.died || !this.successors.has(line.born)) this.successors.set(line.born, line);
    }
    for (const run of runs) {
      const differing = run.filter((line) => base.has(line) !== sheet.current.has(line));
      if (differing.length === 0) continue;
      for (const owners of differing.map((line) => this.ownersOf(line))) this.depends(owners, owners);
      this.findOverwritten(run);
      this.findInsertions(differing.filter((line) => !base.has(line)));
    }
  }

  /** Who has added a line that the base lacks, or removed one that it has. */
  ownersOf(line: Line): Owners {
    const owners = this.base.has(line) ? this.removerOf(line) : this.adderOf(line);
    return owners.length > 0 ? owners : this.rest;
  }

  /** The base, with the changes whose owners pass the test. */
  choose(takes: (owners: Owners) => boolean): Choice {
    const has = (line: Line): boolean => {
      if (this.base.has(line)) return !line.died || !takes(this.ownersOf(line));
      const isThere = !line.died || (this.overwritten.has(line) && !takes(this.removerOf(line)));
      return isThere && takes(this.ownersOf(line));
    };
    return new Set(this.sheet.lines.filter(has));
  }

  private adderOf(line: Line): Owners {
    const owners = this.adders.get(line) ?? this.findAdder(line);
    this.adders.set(line, owners);
    return owners;
  }

  private findAdder({ text, born, source }: Line): Owners {
    if (!born) return NOBODY;
    if (source && !this.asWritten) {
      const gist = gistOf(text);
      const isOneForOne = gist === '' || gist === gistOf(source.text);
      const owners = isOneForOne ? this.uncommittedAdderOf(source) : this.sharedAdderOf(born);
      if (owners.length > 0) {
        for (const old of isOneForOne ? [source] : born.sources) this.carriedOn.add(old);
        return owners;
      }
    }
    if (born.step.holders.length > 0) return born.step.holders;
    // What nobody holds goes with the work that it rewrote.
    return born.sources.map((old) => this.uncommittedAdderOf(old)).find(({ length }) => length > 0) ?? NOBODY;
  }

  private uncommittedAdderOf(line: Line): Owners {
    return this.base.has(line) ? NOBODY : this.adderOf(line);
  }

  /** Lines that have been wrapped anew stay their author's only if they were all that one's. */
  private sharedAdderOf(edit: Edit): Owners {
    const known = this.sharedAdders.get(edit);
    if (known) return known;
    const [first = NOBODY, ...others] = edit.sources.map((old) => this.uncommittedAdderOf(old));
    const owners = others.every((each) => areSame(each, first)) ? first : NOBODY;
    this.sharedAdders.set(edit, owners);
    return owners;
  }

  /** Where nobody holds the edit, the line goes with whoever has replaced what that edit wrote. */
  private removerOf({ died }: Line): Owners {
    if (!died) return NOBODY;
    const successor = this.successors.get(died);
    return died.step.holders.length > 0 || !successor ? died.step.holders : this.removerOf(successor);
  }

  private findOverwritten(run: readonly Line[]): void {
    const lost = run.filter((line) => {
      if (!line.died || this.base.has(line) || this.carriedOn.has(line)) return false;
      const [adder, remover] = [this.adderOf(line), line.died.step.holders];
      return adder.length > 0 && remover.length > 0 && !areSame(adder, remover);
    });
    if (!this.asWritten && lost.every(({ text }) => gistOf(text) === '')) return;
    for (const line of lost) {
      this.overwritten.add(line);
      this.depends(this.removerOf(line), this.adderOf(line));
    }
  }

  /** Lines that lie inside a run which another has added. */
  private findInsertions(added: readonly Line[]): void {
    const lastOfPlace = new Map(added.map((line) => [line.place, line]));
    const open = new Map<Edit | undefined, Owners>();
    for (const line of added) {
      const owners = this.adderOf(line);
      for (const [place, around] of open) if (place !== line.place) this.depends(owners, around);
      if (lastOfPlace.get(line.place) === line) open.delete(line.place);
      else open.set(line.place, owners);
    }
  }

  private depends(laterOnes: Owners, earlierOnes: Owners): void {
    for (const later of laterOnes) {
      for (const earlier of earlierOnes) {
        const isKnown = this.dependences.some((known) => known.later === later && known.earlier === earlier);
        if (later !== earlier && !isKnown) this.dependences.push({ later, earlier });
      }
    }
  }
}
