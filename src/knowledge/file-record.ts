import { type Content, hasSameBytes } from '../common/content.js';
import type { Mark } from './facts.js';
import { BLANK_VIEW, basesOf, type View } from './view.js';

/** Past this many versions the oldest are joined, and then it is no longer known which of their authors wrote what. */
const MAX_VERSIONS = 128;
const JOINED_AT_ONCE = 32;
/** Kept beyond need until a commit, so that an old line which comes back is known for one. */
const SPARE_VERSIONS = 8;

export const NONE: readonly never[] = [];

/** One content of a file. Changes of one author are one version, unless somebody has read what lay between them. */
export interface Version {
  /** Counts the file's changes. */
  readonly tick: number;
  /** `undefined` where there is no file. */
  readonly content: Content | undefined;
  /** Who made it from the one before. Nobody, if it was found there. */
  readonly authors: readonly string[];
  /** The sessions whose guarded, unfinished work that is. */
  readonly holders: readonly string[];
  /** Where the file went, if it was renamed away. */
  readonly movedTo: string | undefined;
}

/** A save that may have cost others lines, of which they have yet to hear. See `Lesson`. */
export interface Untold {
  readonly tick: number;
  readonly since: number;
}

export const ABSENT: Version = { tick: 0, content: undefined, authors: NONE, holders: NONE, movedTo: undefined };

const areEqual = (a: readonly string[], b: readonly string[]): boolean =>
  a === b || (a.length === b.length && a.every((name, index) => name === b[index]));
const union = (a: readonly string[], b: readonly string[]): string[] => [...new Set([...a, ...b])];

export const isByOthers = ({ authors }: Pick<Version, 'authors'>, session: string): boolean =>
  authors.some((author) => author !== session);

/** All that is known of one path. Most files only ever have a version and a few views. */
export class FileRecord {
  current = ABSENT;
  /** The versions before it, oldest first, from the first that a view or unfinished work needs. */
  earlier: readonly Version[] = NONE;
  /** Changes when the file does, which shows an edit that was made while no daemon ran. */
  stamp = 0;
  /** The last mount under which the file was seen. */
  mount = 0;
  views: readonly View[] = NONE;
  work: readonly Mark[] = NONE;
  untold: readonly Untold[] = NONE;
  /** Whether a save has been merged or refused here. */
  collided = false;
  /** Whether a named session has made the file or link that is there. */
  isSessionsOwn = false;

  get versions(): Version[] {
    return [...this.earlier, this.current];
  }

  /** The last version in which there was a file. */
  get lastPresent(): Version | undefined {
    return this.current.content ? this.current : this.earlier.findLast(({ content }) => content);
  }

  get lastAuthor(): string | undefined {
    return this.current.authors.at(-1);
  }

  /** Whether anyone has opened the current version. */
  get isSeen(): boolean {
    return this.views.some(({ logged }) => logged === this.current.tick);
  }

  get isEmpty(): boolean {
    return (
      !this.current.content && !this.isSessionsOwn && this.views.length + this.work.length + this.untold.length === 0
    );
  }

  viewOf(member: number): View {
    for (const view of this.views) if (view.member === member) return view;
    return BLANK_VIEW;
  }

  /** The versions after `tick` in which others changed the content. One that only puts back a removed file is none. */
  changesByOthers(session: string, tick: number): readonly Version[] {
    if (tick >= this.current.tick) return NONE;
    let before: Content | undefined;
    return this.versions.filter((version) => {
      const changes = version.content !== undefined && !hasSameBytes(version.content, before);
      before = version.content ?? before;
      return changes && version.tick > tick && isByOthers(version, session);
    });
  }

  /** Whether the version `tick` has a change of another's that is in none that the view has been shown. */
  isNewsTo(session: string, { shown }: View, tick: number): boolean {
    const last = shown.at(-1);
    return last === undefined || this.changesByOthers(session, last).some((version) => version.tick <= tick);
  }

  /** The versions that are unfinished work of a session that passes the test. */
  heldBy(test: (session: string) => boolean): readonly Version[] {
    return this.work.some(({ session }) => test(session))
      ? this.versions.filter(({ holders }) => holders.some(test))
      : NONE;
  }

  /** The next version. */
  add(content: Content | undefined, authors: readonly string[], holders: readonly string[], movedTo?: string): void {
    const last = this.current;
    const joins = (version: Version): boolean =>
      content !== undefined &&
      areEqual(version.authors, authors) &&
      (!version.content || areEqual(version.holders, holders)) &&
      !this.isPinned(version.tick);
    this.current = { tick: last.tick + 1, content, authors, holders, movedTo };
    if (this.earlier.length > 0 && joins(last)) {
      // A save that removes the file first has left two.
      if (!last.content && this.earlier.length > 1 && joins(this.earlier.at(-1) as Version))
        this.earlier = this.earlier.slice(0, -1);
      return;
    }
    this.earlier = [...this.earlier, last];
    if (this.earlier.length > SPARE_VERSIONS) this.trim(SPARE_VERSIONS);
    if (this.earlier.length > MAX_VERSIONS) this.joinOldest();
  }

  /** What was one session's unfinished work is now the heir's, or nobody's. */
  passOn(session: string, heir: string | undefined): void {
    const passed = (version: Version): Version => {
      if (!version.holders.includes(session)) return version;
      const others = version.holders.filter((holder) => holder !== session);
      return { ...version, holders: heir ? union(others, [heir]) : others.length > 0 ? others : NONE };
    };
    this.current = passed(this.current);
    if (this.earlier.length > 0) this.earlier = this.earlier.map(passed);
  }

  renameAuthor(name: string, to: string): void {
    const renamed = (version: Version): Version =>
      version.authors.includes(name)
        ? {
            ...version,
            authors: union(
              version.authors.map((author) => (author === name ? to : author)),
              NONE,
            ),
          }
        : version;
    this.current = renamed(this.current);
    if (this.earlier.length > 0) this.earlier = this.earlier.map(renamed);
  }

  /** Drops the versions that nothing needs, but for the newest `spare` of them. */
  trim(spare: number): void {
    const bases = [...this.views.map((view) => basesOf(view)[0] ?? Infinity), ...this.untold.map(({ since }) => since)];
    const oldest = Math.min(...bases);
    const isNeeded = (_: Version, index: number): boolean => {
      const next = this.earlier[index + 1] ?? this.current;
      return next.tick > oldest || next.holders.length > 0 || (next === this.current && !next.content);
    };
    const first = this.earlier.findIndex(isNeeded);
    const dropped = (first < 0 ? this.earlier.length : first) - spare;
    if (dropped > 0) this.earlier = dropped < this.earlier.length ? this.earlier.slice(dropped) : NONE;
  }

  copy(): FileRecord {
    return Object.assign(new FileRecord(), this);
  }

  private isPinned(tick: number): boolean {
    return (
      this.views.some(
        (view) => view.read === tick || view.logged === tick || view.reached === tick || basesOf(view).includes(tick),
      ) || this.untold.some((untold) => tick === untold.tick || tick === untold.tick - 1 || tick === untold.since)
    );
  }

  private joinOldest(): void {
    const joined: Version[] = [];
    let left = JOINED_AT_ONCE;
    for (const version of this.earlier) {
      const last = joined.at(-1);
      if (last && joined.length > 1 && left > 0 && version.content && !this.isPinned(last.tick)) {
        const [authors, holders] = [union(last.authors, version.authors), union(last.holders, version.holders)];
        joined[joined.length - 1] = { ...version, authors, holders };
        left--;
      } else joined.push(version);
    }
    this.earlier = joined;
  }
}
