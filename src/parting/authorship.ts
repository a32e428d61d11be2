import type { Edit, Line } from '../knowledge/weave.js';
import { changesBlock } from '../text/nesting.js';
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
/** Its indent and its line end. */
const marginsOf = ({ text }: Line): string => `${/^[ \t]*/.exec(text)}${text.endsWith('\r\n')}`;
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
  /** The lines that have only been moved or reformatted, with the edit that did so; and the forms that it gave them. */
  private readonly carriedBy = new Map<Line, Edit>();
  private readonly laterForms = new Set<Line>();
  /** For such an edit that moved or indented the base around the line too, a line of that. Its forms fit only where that is gone. */
  private readonly surroundings = new Map<Edit, Line>();

  constructor(
    private readonly sheet: Sheet,
    readonly base: Choice,
    /** `rest` has the changes that are nobody else's. */
    private readonly file: { readonly path: string; readonly rest: Owners },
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
      this.findSurroundings(run);
      this.findStranded(run);
    }
  }

  /** Who has added a line that the base lacks, or removed one that it has. */
  ownersOf(line: Line): Owners {
    const owners = this.base.has(line) ? this.removerOf(line) : this.adderOf(line);
    return owners.length > 0 ? owners : this.file.rest;
  }

  /** The base, with the changes whose owners pass the test. They are made to fit the text that they will go `beside`. */
  choose(takes: (owners: Owners) => boolean, beside?: Choice): Choice {
    const keeps = (line: Line): boolean => !line.died || !takes(this.ownersOf(line));
    const isUndone = (edit: Edit | undefined): boolean => {
      const around = edit && this.surroundings.get(edit);
      return around !== undefined && keeps(around) && beside?.has(around) !== false;
    };
    const isAhead = (line: Line): boolean =>
      this.laterForms.has(line) && (isUndone(line.born) || isAhead(line.source as Line));
    const has = (line: Line): boolean => {
      if (this.base.has(line)) return keeps(line);
      const isBack = isUndone(this.carriedBy.get(line)) || (this.overwritten.has(line) && !takes(this.removerOf(line)));
      return (!line.died || isBack) && takes(this.ownersOf(line)) && !isAhead(line);
    };
    return new Set(this.sheet.lines.filter(has));
  }

  private adderOf(line: Line): Owners {
    const known = this.adders.get(line);
    if (known) return known;
    // A line that has come back may be among its own sources.
    this.adders.set(line, NOBODY);
    const owners = this.findAdder(line);
    this.adders.set(line, owners);
    return owners;
  }

  private findAdder(line: Line): Owners {
    const { text, born, source } = line;
    if (!born) return NOBODY;
    if (source?.died && !this.asWritten) {
      const gist = gistOf(text);
      const isOneForOne = gist === '' || gist === gistOf(source.text);
      const owners = isOneForOne ? this.uncommittedAdderOf(source) : this.sharedAdderOf(born);
      if (owners.length > 0 && !(isOneForOne && changesBlock(this.file.path, source.text, text))) {
        for (const old of isOneForOne ? [source] : born.sources) this.carriedBy.set(old, born);
        this.laterForms.add(line);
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
  private removerOf(line: Line): Owners {
    const passed = new Set<Edit>();
    for (let edit = line.died; edit && !passed.has(edit); edit = this.successors.get(edit)?.died) {
      if (edit.step.holders.length > 0) return edit.step.holders;
      passed.add(edit);
    }
    return NOBODY;
  }

  private findOverwritten(run: readonly Line[]): void {
    const lost = run.filter((line) => {
      if (!line.died || this.base.has(line) || this.carriedBy.has(line)) return false;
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

  private findSurroundings(run: readonly Line[]): void {
    const removed = new Map(run.flatMap((line) => (this.base.has(line) && line.died ? [[line.died.step, line]] : [])));
    for (const line of run) {
      const edit = this.carriedBy.get(line);
      const around = edit && line.died && removed.get(line.died.step);
      if (!around || areSame(this.removerOf(around), this.adderOf(line))) continue;
      const moves = edit.sources.some((old) => this.base.has(old));
      if (moves || marginsOf(line) !== marginsOf(this.successors.get(edit) ?? line))
        this.surroundings.set(edit, around);
    }
  }

  /** A line that one has removed or replaced has no place in another's version of the stretch around it, or of its move. */
  private findStranded(run: readonly Line[]): void {
    const lastRemoved = new Map(run.map((line) => [line.died, line]));
    const open = new Set<Edit>();
    for (const line of run) {
      const { died, born } = line;
      if (!died) continue;
      const mover = this.carriedBy.get(line);
      const movesReplacement =
        mover &&
        this.surroundings.has(mover) &&
        mover.sources.length > 1 &&
        born?.sources.some((old) => this.base.has(old));
      if (movesReplacement && mover.sources.some((old) => this.base.has(old)))
        this.depends(mover.step.holders, this.adderOf(line));
      if (this.base.has(line)) for (const edit of open) this.depends(edit.step.holders, this.removerOf(line));
      if (lastRemoved.get(died) === line) open.delete(died);
      else if (this.base.has(line) && this.successors.has(died)) open.add(died);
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
