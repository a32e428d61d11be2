import type { Clock } from '../common/clock.js';
import type { Content } from '../common/content.js';
import type { Changed, Fact } from '../knowledge/facts.js';
import { FileRecord } from '../knowledge/file-record.js';
import type { Knowledge, KnownFile } from '../knowledge/knowledge.js';
import type { View } from '../knowledge/view.js';
import { UNDERNEATH } from '../ledger/record.js';
import type { Recorder } from '../ledger/recorder.js';
import { isFile, type Stat, stampOf } from '../linux/stat.js';
import type { Session } from '../sessions/session.js';
import type { VersionStore } from '../store/store.js';
import type { Shape } from './tree-file.js';

const NOTHING_KNOWN: KnownFile = new FileRecord();
/** A fact must fit into the room that the journal keeps free. */
const PATHS_PER_FACT = 256;

export type ChangeDetails = Pick<Changed, 'stamp' | 'work' | 'from' | 'lesson'>;

/** `undefined` for anything but a regular file. */
export function shapeOf(stat: Stat | undefined): Shape | undefined {
  return stat && isFile(stat.mode) ? { size: stat.size, mode: stat.mode, stamp: stampOf(stat) } : undefined;
}

/** The daemon's one way to learn something: a fact is journaled, and applied. It keeps the knowledge in step with the disk. */
export class Files {
  onFact: (fact: Fact) => void = () => {};

  constructor(
    readonly knowledge: Knowledge,
    private readonly recorder: Recorder,
    private readonly store: VersionStore,
    private readonly clock: Clock,
    /** While it is, what is on the disk is no version. */
    private readonly isBeingSaved: (path: string) => boolean,
  ) {}

  learn(fact: Fact): void {
    this.learnAhead(fact);
    this.recorder.flush();
  }

  /** For a fact that goes with a record. It reaches the journal with the next write, or when this turn ends. */
  learnAhead(fact: Fact): void {
    this.knowledge.apply(fact);
    this.recorder.hold(fact);
    this.onFact(fact);
  }

  learnOfMany(paths: readonly string[], fact: (paths: string[]) => Fact): void {
    for (let at = 0; at < paths.length; at += PATHS_PER_FACT) this.learn(fact(paths.slice(at, at + PATHS_PER_FACT)));
  }

  /** Good until the next fact about the path. */
  find(path: string): KnownFile {
    return this.knowledge.file(path) ?? NOTHING_KNOWN;
  }

  viewOf(file: KnownFile, session: Session): View {
    return this.knowledge.viewOf(file, session.name);
  }

  /** The same as `find`, for a path that holds this file now, or none. */
  at(path: string, shape: Shape | undefined): KnownFile {
    const file = this.find(path);
    const { content, tick } = file.current;
    if (this.isBeingSaved(path) || !(shape || content)) return file;
    const isFromEarlierMount = file.mount !== this.knowledge.mount;
    // Whatever slipped past the watch for changes underneath must still not pass for the known version.
    const differs =
      content?.size !== shape?.size || (isFromEarlierMount && file.stamp !== 0 && file.stamp !== shape?.stamp);
    if (shape && tick === 0) this.found(path, this.store.newContent(shape), shape);
    else if (differs) this.changedUnderneath(path, shape);
    else if (content && shape && (isFromEarlierMount || content.mode !== shape.mode)) this.found(path, content, shape);
    else return file;
    return this.find(path);
  }

  /** The daemon has changed the file's times, or left its content as it was after all. */
  restamp(path: string, shape: Shape): void {
    const { current, stamp } = this.find(path);
    if (current.content?.size !== shape.size || stamp === shape.stamp || this.isBeingSaved(path)) return;
    this.found(path, current.content, shape);
    this.recorder.flush();
  }

  change(session: Session, path: string, after: Content | undefined, details: ChangeDetails): Changed {
    const { stamp, from, lesson } = details;
    const work = session.leavesWork ? details.work : undefined;
    const time = this.clock.now();
    if (work) session.lastWriteAt = time;
    return { is: 'changed', path, session: session.name, time, after, stamp, work, from, lesson };
  }

  changedUnderneath(path: string, shape: Shape | undefined): void {
    if (this.isBeingSaved(path) || this.find(path).current.tick === 0) return;
    const after = shape && this.store.newContent(shape);
    this.learn({ is: 'changed', path, session: UNDERNEATH, time: this.clock.now(), after, stamp: shape?.stamp });
  }

  /** Drops all that is known of a free path. */
  forget(path: string): void {
    if (this.knowledge.file(path) && !this.isBeingSaved(path)) this.learn({ is: 'forgot', paths: [path] });
  }

  private found(path: string, { blob }: Content, { size, mode, stamp }: Shape): void {
    this.learnAhead({ is: 'found', path, content: { blob, size, mode }, stamp });
  }
}
