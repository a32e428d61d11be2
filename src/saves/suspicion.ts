import { describeLines } from '../common/notice-text.js';
import type { Refusal } from '../ledger/recorder.js';
import { Errno } from '../linux/libc.js';
import { MIB } from '../policy/settings.js';
import type { Actor, CallingProcess } from '../sessions/callers.js';
import { type Conflict, conflict, type Merge } from '../text/merge-result.js';
import type { JudgeJob, Source } from './compare-jobs.js';
import type { SaveContext } from './context.js';
import type { FileState, Sighting, Version, View } from './file-state.js';
import type { Judgement } from './judge.js';
import { editsWhatItSaw, tornBy } from './unread-work.js';

// A read plainly fed a save if no model can have come between them. These are the three signs.
const YOUNG_PROCESS_SECONDS = 3;
const CHILD_READ_SECONDS = 1;
const LOOP_SECONDS = 2;

const TORN = conflict('this save may be made from half of that one');

export type Writer = { process: CallingProcess; time: number };

/** A save by a session that has seen a version which another has changed since. It may be stale. */
export class Suspicion {
  private readonly sightings: readonly Sighting[];
  private readonly recentReads: View['recentReads'];
  private readonly blindAppends: View['blindAppends'];
  private readonly inLoop: boolean;
  private readonly foreign: { author: string; tick: number };
  private bases: Promise<readonly Sighting[]> | undefined;

  private constructor(
    private readonly context: SaveContext,
    private readonly actor: Actor,
    private readonly state: FileState,
    private readonly current: Version,
    view: View,
    private readonly tornBy?: string,
  ) {
    this.sightings = view.sightings;
    this.recentReads = view.recentReads;
    this.blindAppends = view.blindAppends;
    this.inLoop = this.context.clock.now() - view.savedAt < LOOP_SECONDS;
    this.foreign = state.foreignChange(actor.session.name);
  }

  /** `current` is the version that the save replaces. */
  static of(context: SaveContext, actor: Actor, state: FileState, current: Version | undefined): Suspicion | undefined {
    const { name } = actor.session;
    const { tick } = state.foreignChange(name);
    if (!current || state.lastAuthor === undefined || actor.runsGit) return undefined;
    const view = state.findView(name);
    const saver = tornBy(context, state, view);
    if (view && saver !== undefined) return new Suspicion(context, actor, state, current, view, saver);
    if (!view?.sightings.some(({ version }) => version.tick < tick)) return undefined;
    return editsWhatItSaw(context, actor, state, view)
      ? new Suspicion(context, actor, state, current, view)
      : undefined;
  }

  private isStale({ version }: Sighting): boolean {
    return version.tick < this.foreign.tick;
  }

  private get limit(): number {
    return this.context.settings.limits.mergeMiB * MIB;
  }

  private tooLarge(): Conflict {
    return conflict(`text over ${this.context.settings.limits.mergeMiB} MiB is not merged`);
  }

  /** The verdict where it needs no look at the new content. */
  judgeAhead(isBinary: () => boolean): Judgement | undefined {
    if (this.tornBy !== undefined) return TORN;
    const surelyStale = this.sightings.every((sighting) => this.isStale(sighting));
    if (surelyStale && this.current.size > this.limit) return this.tooLarge();
    if (!this.context.store.fits(this.current.size)) return { kind: 'fresh' };
    const differs = this.sightings.every(({ version }) => version.size !== this.current.size);
    return surelyStale && differs && isBinary() ? conflict('binary content cannot be merged') : undefined;
  }

  /** The current version must have been kept. `writer` is the process that wrote the content. */
  async judge(content: Source, extent: JudgeJob['extent'], writer: Writer | undefined): Promise<Judgement> {
    if (this.tornBy !== undefined) return TORN;
    this.bases ??= this.findBases(writer);
    const bases = await this.bases;
    if (!bases.some((base) => this.isStale(base))) return { kind: 'fresh' };
    const { store, comparer } = this.context;
    const source = (version: Version, size: number): Source => ({ file: store.fileOf(store.contentOf(version)), size });
    const current = source(this.current, this.current.size);
    if (Math.max(content.size, current.size) > this.limit) {
      const older = bases.findLast((base) => this.isStale(base))?.version as Version;
      if (bases.every((base) => this.isStale(base))) return this.tooLarge();
      if (!store.fits(content.size) || extent === 'chunk') return { kind: 'fresh' };
      const candidates = [{ ...source(older, older.size), seen: older.size, stale: true }];
      const judgement = await comparer.judge({ candidates, current, content, extent, large: true });
      return judgement.kind === 'fresh' ? judgement : this.tooLarge();
    }
    const candidates = bases
      .filter(({ reach }) => reach <= this.limit)
      .map((base) => ({
        ...source(base.version, base.reach),
        seen: base.version.size,
        stale: this.isStale(base),
        overtaken: base.overtaken,
        appended: this.appendedSince(base),
      }));
    return comparer.judge({ candidates, current, content, extent });
  }

  private appendedSince({ version }: Sighting): string[] {
    const pieces = this.blindAppends?.pieces ?? [];
    return pieces.filter(({ tick }) => tick > version.tick).map(({ text }) => text);
  }

  /** The one version whose read plainly fed the save, or else all that the session has seen. */
  private async findBases(writer: Writer | undefined): Promise<readonly Sighting[]> {
    // rsync opens the file that it replaces, and takes nothing from it that its source lacks.
    const reads = (this.recentReads ?? []).filter((read) => read.process.name !== 'rsync');
    if (writer && this.sightings.length > 1) {
      const { process, time } = writer;
      const own = reads.findLast((read) => read.process.pid === process.pid);
      if (own && (await ageOf(this.context, writer)) <= YOUNG_PROCESS_SECONDS) return [own.sighting];
      const byChild = reads.findLast((read) => read.process.parent === process.pid);
      if (byChild && time - byChild.time <= CHILD_READ_SECONDS) return [byChild.sighting];
    }
    const lastReadCounts = reads.length > 0 && reads.at(-1) === this.recentReads?.at(-1);
    return this.inLoop && lastReadCounts ? this.sightings.slice(-1) : this.sightings;
  }

  /** Notes the collision, and words it. */
  refusal({ reason, lines }: Conflict): Refusal {
    const other = this.tornBy ?? this.foreign.author;
    this.state.collided = true;
    this.state.viewOf(this.actor.session.name).refused = true;
    const where = lines.length > 0 ? describeLines(lines) : 'it';
    const cause =
      this.tornBy === undefined
        ? `${other} changed ${where} after the version that this save was made from`
        : `the file was open to read while ${other} was saving it`;
    return {
      errno: Errno.EBUSY,
      reason: `${cause}, and ${reason}`,
      next: 'read the file again and redo your change; `writefence history` lists the refused content',
      other,
      lines: lines.length > 0 ? lines : undefined,
    };
  }

  /** Tells both sessions, and returns the reason for the ledger. */
  announce({ ourLines, theirLines }: Extract<Merge, { kind: 'merged' }>): string {
    const { recorder } = this.context;
    const [saver, other, path] = [this.actor.session.name, this.foreign.author, this.state.path];
    const describe = (lines: typeof ourLines): string => (lines.length > 0 ? describeLines(lines) : 'the last newline');
    const reason = `${saver} saved from an older version; its change (${describe(ourLines)}) and that of ${other} (${describe(theirLines)}) are both kept`;
    const next = 'read the file again before your next edit';
    this.state.collided = true;
    recorder.tell(saver, { kind: 'merged', path, other, lines: theirLines, reason, next });
    recorder.tell(other, { kind: 'merged', path, other: saver, lines: ourLines, reason, next });
    return reason;
  }

  /** What the saver has in mind after a merge: its own text, which still lacks the other change. */
  submittedVersion(blob: number, size: number): Version {
    return { blob, size, mode: this.current.mode, tick: this.foreign.tick - 1 };
  }
}

async function ageOf({ processes, clock }: SaveContext, { process, time }: Writer): Promise<number> {
  const details = await processes.detailsOf(process.pid);
  return details ? details.age - (clock.now() - time) : time - process.firstSeen;
}
