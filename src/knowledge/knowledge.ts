import { type Content, hasSameBytes } from '../common/content.js';
import { childPath } from '../common/paths.js';
import { type Changed, type Fact, pathsOf, UNDERNEATH } from './facts.js';
import { ABSENT, FileRecord, NONE } from './file-record.js';
import { type Member, Members, type StoredMembers } from './members.js';
import { dropViewsAtDeletion, movePast } from './moves.js';
import { type Part, Records } from './records.js';
import { afterGlance, afterRead, afterRefusal, afterSave, afterStudy, BLANK_VIEW, type View } from './view.js';
import { carryWork, noteWork, releaseWork } from './work.js';

const MAX_SHARED_LISTS = 4096;
/** Stands for a content that was moved without being looked at. */
const UNKNOWN: Content = { blob: 0, size: 0, mode: 0 };

/** What can be asked of a record. Only a fact changes one. */
export type KnownFile = Readonly<Omit<FileRecord, 'add' | 'passOn' | 'renameAuthor' | 'trim' | 'copy'>>;

export interface Snapshot {
  /** All that belongs to no path. */
  readonly header: string;
  readonly parts: readonly Part[];
}

interface Header extends StoredMembers {
  readonly mount: number;
  readonly mountedAt: number;
}

type FactThat<Kind extends Fact['is']> = Extract<Fact, { is: Kind }>;

/**
 * Who has read, changed and committed what. It has no I/O and no clock, and only `apply` changes it.
 * So the same facts, applied to the last snapshot, give a new daemon exactly what the old one knew.
 */
export class Knowledge {
  /** Counts the mounts. */
  mount = 0;
  mountedAt = 0;
  /** A search has the same sessions read a whole tree, so equal lists of views are one array. */
  private readonly sharedLists = new Map<readonly View[], Map<string, readonly View[]>>();

  constructor(
    private readonly records = new Records([]),
    private readonly members = new Members(),
  ) {}

  static restore({ header, parts }: Snapshot): Knowledge {
    const { mount, mountedAt, ...members }: Header = JSON.parse(header);
    return Object.assign(new Knowledge(new Records(parts), new Members(members)), { mount, mountedAt });
  }

  /** It has one part for each of these paths of which anything is known. */
  snapshot(paths: readonly string[] = this.records.paths()): Snapshot {
    const header: Header = { mount: this.mount, mountedAt: this.mountedAt, ...this.members.stored() };
    return { header: JSON.stringify(header), parts: paths.flatMap((path) => this.partOf(path) ?? []) };
  }

  partOf(path: string): Part | undefined {
    return this.records.partOf(path);
  }

  file(path: string): KnownFile | undefined {
    return this.records.find(path);
  }

  /** Those that this daemon has had to do with, and all with unfinished work or untold losses. */
  filesInUse(): Iterable<[string, KnownFile]> {
    return this.records.inUse();
  }

  viewOf(file: KnownFile | undefined, session: string): View {
    const member = this.members.find(session);
    return file && member ? file.viewOf(member.id) : BLANK_VIEW;
  }

  sessions(): Member[] {
    return this.members.all();
  }

  session(name: string): Member | undefined {
    return this.members.find(name);
  }

  /** The sessions with unfinished work. */
  workers(): string[] {
    return this.records.workers();
  }

  workOf(session: string): ReadonlySet<string> {
    return this.records.workOf(session);
  }

  /** The files that are gone, and of which only forgotten sessions knew. */
  abandoned(): string[] {
    const isAbandoned = ({ current, work, views }: FileRecord): boolean =>
      !current.content && work.length === 0 && !views.some(({ member }) => this.members.isRemembered(member));
    const paths: string[] = [];
    for (const [path, record] of this.records.inUse()) if (isAbandoned(record)) paths.push(path);
    return paths;
  }

  /** A fact may come without those before it, where the journal was damaged. It never throws for that. */
  apply(fact: Fact): void {
    this.step(fact);
    if (fact.is !== 'read' && fact.is !== 'found') for (const path of pathsOf(fact)) this.records.dropIfEmpty(path);
  }

  private step(fact: Fact): unknown {
    const { records, members } = this;
    switch (fact.is) {
      case 'mounted':
        return Object.assign(this, { mount: this.mount + 1, mountedAt: fact.time });
      case 'found':
        return this.found(fact);
      case 'read':
        return this.read(fact);
      case 'studied':
        return this.update(records.ensure(fact.path), fact.session, (view) => afterStudy(view, fact.tick));
      case 'reached':
        return this.update(records.ensure(fact.path), fact.session, (view) => ({ ...view, reached: fact.tick }));
      case 'torn':
        return this.update(records.ensure(fact.path), fact.session, (view) => ({ ...view, tornBy: fact.saver }));
      case 'changed':
        return this.changed(fact);
      case 'touched':
        if (!fact.before || !fact.after) this.noteMaker(fact.path, fact.session, fact.after);
        return noteWork(records, fact.path, fact);
      case 'moved':
        return fact.members.map((name) => this.movedWithFolder(name, fact));
      case 'refused':
        return this.refused(fact);
      case 'overwrites':
        return this.update(records.ensure(fact.path), fact.session, (view) => ({ ...view, overwrites: true }));
      case 'told':
        return this.told(fact);
      case 'forgot':
        return fact.paths.map((path) => this.forget(path, fact.session));
      case 'committed':
        return fact.paths.map((path) => this.committed(path, fact.session));
      case 'madeCommit':
        return members.madeCommit(fact.session, fact.commit);
      case 'releasedCommits':
        return members.releasedCommits(fact.session);
      case 'stashed':
        return members.stashed(fact.session, [fact.commit]);
      case 'released':
        return fact.paths.map((path) => releaseWork(records, path, fact.session, fact.heir, fact.isInherited));
      case 'reinstated':
        return this.reinstated(fact);
      case 'began':
        return members.began(fact.session);
      case 'reauthored':
        return fact.paths.map((path) => {
          releaseWork(records, path, fact.session, fact.to);
          return records.find(path)?.renameAuthor(fact.session, fact.to);
        });
      case 'renamed':
        this.sharedLists.clear();
        return members.renamed(fact.session, fact.to);
      case 'ended':
        this.sharedLists.clear();
        return members.ended(fact);
    }
  }

  private found({ path, content, stamp }: FactThat<'found'>): void {
    const record = this.records.ensure(path);
    const { current } = record;
    if (current.tick === 0) record.current = { ...current, tick: 1, content };
    else if (!hasSameBytes(current.content, content)) record.add(content, [UNDERNEATH], NONE);
    else if (current.content?.mode !== content.mode) record.current = { ...current, content };
    [record.stamp, record.mount] = [stamp, this.mount];
  }

  private read({ path, session, shows, glance }: FactThat<'read'>): void {
    const record = this.records.find(path);
    if (!record) return;
    const { tick } = record.current;
    const learn = (view: View): View =>
      shows
        ? afterRead(view, tick, record.isNewsTo(session, view, tick))
        : glance
          ? afterGlance(view, tick, glance === 'used')
          : { ...view, logged: tick };
    if (tick !== 1) return void this.update(record, session, learn);
    if (this.sharedLists.size >= MAX_SHARED_LISTS) this.sharedLists.clear();
    const key = shows ? session : `${glance}\0${session}`;
    const next = this.sharedLists.get(record.views) ?? new Map<string, readonly View[]>();
    this.sharedLists.set(record.views, next);
    record.views = next.get(key) ?? this.update(record, session, learn);
    next.set(key, record.views);
  }

  /** Views of forgotten sessions go at the same time. */
  private update(record: FileRecord, session: string, change: (view: View) => View | undefined): readonly View[] {
    const { id } = this.members.enroll(session);
    const view = change({ ...record.viewOf(id), member: id });
    const others = record.views.filter(({ member }) => member !== id && this.members.isRemembered(member));
    record.views = view ? [...others, view] : others;
    return record.views;
  }

  private changed({ path, session, time, after, stamp, work, from, lesson }: Changed): void {
    const { records } = this;
    const { current: { content: before } = ABSENT, isSessionsOwn = false } = records.find(path) ?? {};
    if (from !== undefined) this.leave(from, path, { session, time, isWork: work !== undefined });
    const record = records.ensure(path);
    const tick = record.current.tick + 1;
    if (lesson) this.update(record, session, (view) => afterSave(view, tick, time, lesson));
    if (lesson?.tellsSince !== undefined) record.untold = [...record.untold, { tick, since: lesson.tellsSince }];
    if (!after) dropViewsAtDeletion(record, session, this.members.find(session)?.id);
    const authors = [session];
    record.add(after, authors, work === 'guarded' ? authors : NONE);
    record.isSessionsOwn = isSessionsOwn;
    if (!before || !after) this.noteMaker(path, session, after);
    record.collided ||= lesson?.merged === true;
    [record.stamp, record.mount] = [stamp ?? 0, this.mount];
    if (work) noteWork(records, path, { session, time, before, after });
  }

  /** Says whether the record at `to` is now the file's own. */
  private leave(from: string, to: string, by: { session: string; time: number; isWork: boolean }): boolean {
    const { records } = this;
    const { session, time } = by;
    const before = records.find(from)?.current.content ?? UNKNOWN;
    const takesOver = movePast(records, from, to, { name: session, id: this.members.find(session)?.id ?? 0 });
    this.noteMaker(from, session, undefined);
    carryWork(records, from, to, session);
    if (by.isWork) noteWork(records, from, { session, time, before });
    return takesOver;
  }

  private movedWithFolder(name: string, fact: FactThat<'moved'>): void {
    const { records } = this;
    const { session, time, isWork } = fact;
    const [from, to] = [childPath(fact.from, name), childPath(fact.to, name)];
    const { current, stamp = 0, mount = 0 } = records.find(from) ?? {};
    const after = current?.content;
    if (!this.leave(from, to, fact) && after) {
      const record = Object.assign(records.ensure(to), { stamp, mount });
      record.add(after, [session], isWork ? [session] : NONE);
    }
    if (after) this.noteMaker(to, session, after);
    if (isWork && (after || !current?.tick)) noteWork(records, to, { session, time, after: after ?? UNKNOWN });
  }

  /** The path gets an entry that it lacked, or loses it. */
  private noteMaker(path: string, session: string, after: Content | undefined): void {
    this.records.ensure(path).isSessionsOwn = after !== undefined && this.members.find(session)?.isResumable === true;
  }

  private refused(fact: FactThat<'refused'>): void {
    const record = this.records.ensure(fact.path);
    record.collided = true;
    this.update(record, fact.session, (view) => afterRefusal(view, fact, record.current.tick));
  }

  private told({ path, tick }: FactThat<'told'>): void {
    const record = this.records.ensure(path);
    record.untold = record.untold.filter((untold) => untold.tick !== tick);
  }

  private forget(path: string, session: string | undefined): void {
    const record = this.records.find(path);
    if (record && session !== undefined) this.update(record, session, () => undefined);
    else if (record) {
      const blank = Object.assign(new FileRecord(), { work: record.work });
      this.records.replace(path, blank);
    }
  }

  private committed(path: string, only: string | undefined): void {
    const record = this.records.find(path);
    for (const { session } of record?.work ?? [])
      if ((only ?? session) === session) releaseWork(this.records, path, session);
    if (only === undefined) record?.trim(0);
  }

  private reinstated({ path, work }: FactThat<'reinstated'>): void {
    const record = this.records.ensure(path);
    for (const { session } of record.work) {
      if (!work.some((mark) => mark.session === session)) record.passOn(session, undefined);
    }
    this.records.setWork(path, record, work);
  }
}
