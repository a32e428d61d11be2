import type { Extent, Source } from '../judging/job-types.js';
import { type Evidence, type Refused, refusedWhole, TOO_LARGE, type Verdict } from '../judging/verdict.js';
import type { Lesson } from '../knowledge/facts.js';
import { ABSENT, type Version } from '../knowledge/file-record.js';
import type { KnownFile } from '../knowledge/knowledge.js';
import { basesOf, type View } from '../knowledge/view.js';
import type { Refusal } from '../ledger/recorder.js';
import { isOwn } from '../policy/commit-rights.js';
import { MIB } from '../policy/settings.js';
import { isCompiled } from '../policy/tool-files.js';
import type { Actor, ToolUse } from '../sessions/actor.js';
import type { Session } from '../sessions/session.js';
import { BINARY } from '../text/binary.js';
import type { SaveContext } from './context.js';
import { announcedOrigin, findOrigin, type Origin } from './evidence.js';
import { keptVersions } from './kept-versions.js';
import type { Scribe } from './tree-file.js';
import { editsWhatItSaw, isJournal, othersWorkIn } from './unread-work.js';
import { describeRefusal } from './verdict-text.js';

const STANDS: Verdict = { kind: 'stands', isDerived: false };

export interface Offer {
  readonly content: Source;
  readonly extent: Extent;
  /** How much of it has been written. */
  readonly written: number;
  readonly scribe: Scribe | undefined;
}

/** The check of one save that may cost others their lines. */
export class Review {
  private finding: Promise<Origin> | undefined;
  private origin: Origin | undefined;
  private hasCheckedCommits = false;

  private constructor(
    private readonly context: SaveContext,
    private readonly session: Session,
    private readonly tool: ToolUse | undefined,
    public path: string,
    private readonly file: KnownFile,
    private readonly view: View,
    /** The file was empty when the save's handle opened it, and others have appended since. */
    private readonly openedEmpty?: Version,
  ) {}

  /** `undefined` where the save stands whatever it holds: nobody else has a stake in the file, or the rules exempt it. */
  static of(context: SaveContext, actor: Actor, path: string, openedEmpty?: Version): Review | undefined {
    const { session } = actor;
    const file = context.files.find(path);
    const known = context.files.viewOf(file, session);
    const isUntouched = file.earlier.length === 0 && known.tornBy === undefined;
    if (isUntouched || !file.lastPresent || actor.runsGit || known.overwrites || isJournal(context, path))
      return undefined;
    const view = editsWhatItSaw(context, session, path, known)
      ? known
      : { ...known, shown: [], carried: 0, glimpsed: 0 };
    const review = new Review(context, session, actor.tool, path, file, view, openedEmpty);
    const isStale = file.changesByOthers(session.name, basesOf(view)[0] ?? file.current.tick).length > 0;
    const hasStakes = isStale || openedEmpty || review.tornBy !== undefined || review.holders().length > 0;
    return hasStakes && !review.replacesProgram() ? review : undefined;
  }

  /** Running a program reads it, and building it anew loses nobody's lines. */
  private replacesProgram(): boolean {
    const { context, path } = this;
    const { store, tree } = context;
    const old = this.file.lastPresent?.content;
    if (!old || !context.isIgnored(path)) return false;
    return isCompiled((bytes) =>
      store.has(old) ? store.read(old, 0, Math.min(old.size, bytes)) : tree.read(path, bytes),
    );
  }

  /** The verdict where it needs no look at the new content. */
  foregone(isBinary: () => boolean): Verdict | undefined {
    const { context, file, view, tornBy } = this;
    if (tornBy !== undefined) return refusedWhole('torn', [tornBy]);
    const size = file.lastPresent?.content?.size ?? 0;
    const newest = Math.max(view.read, view.reached, basesOf(view).at(-1) ?? file.current.tick);
    const unread = file.changesByOthers(this.session.name, newest);
    const refused = (detail: string): Refused =>
      refusedWhole(
        'clash',
        unread.flatMap(({ authors }) => authors),
        detail,
      );
    if (unread.length > 0 && size > context.settings.limits.mergeMiB * MIB) return refused(TOO_LARGE);
    if (!context.store.isModest(size)) return STANDS;
    const differs = file.versions.find(({ tick }) => tick === newest)?.content?.size !== size;
    return unread.length > 0 && differs && isBinary() ? refused(BINARY) : undefined;
  }

  /** Asks where the save came from, which goes by the time of its first write. */
  prepare(scribe: Scribe | undefined): Promise<Origin> {
    const { context, session, file, view, tool } = this;
    this.finding ??= tool
      ? Promise.resolve(announcedOrigin(file, view, tool, scribe))
      : findOrigin(context, session, file, view, scribe);
    return this.finding;
  }

  /** The version that it replaces must have been kept. For the start of a save there may be no verdict yet. */
  async judge(offer: Offer): Promise<Verdict | undefined> {
    const { context, session, file } = this;
    if (this.tornBy !== undefined) return refusedWhole('torn', [this.tornBy]);
    const origin = await this.prepare(offer.scribe);
    this.origin = origin;
    const { memory, isCertain, isByAgent } = origin;
    // A glance makes up for half a read no more than for none. Any other program gets through at its next try.
    const { tornBy, refusals } = origin.view;
    if (tornBy !== undefined && !isCertain && (isByAgent || !refusals) && !context.isIgnored(this.path))
      return refusedWhole('torn', [tornBy]);
    const isFresh = isCertain && file.changesByOthers(session.name, memory.bases[0] ?? 0).length === 0;
    if (isFresh && !this.openedEmpty) return { kind: 'stands', isDerived: true };
    if (!context.store.isModest(offer.content.size) && memory.read >= (file.lastPresent?.tick ?? 0)) return STANDS;

    const { evidence, versions } = this.brief(origin);
    const verdict = await context.comparer.judge({
      content: offer.content,
      extent: offer.extent,
      written: offer.written,
      evidence,
      versions: keptVersions(context.store, versions),
      isRetry: refusals?.isReadSince === true,
      maxBytes: context.settings.limits.mergeMiB * MIB,
    });
    const restsOnWork = verdict?.kind === 'refused' && (verdict.cause === 'revert' || verdict.cause === 'unread');
    if (!restsOnWork || this.hasCheckedCommits) return verdict;
    this.hasCheckedCommits = true;
    await context.checkCommitted([this.path]);
    context.reapSessions();
    return this.judge(offer);
  }

  /** Notes the refusal, and words it. */
  refusal(verdict: Refused): Refusal {
    const { context, path, origin } = this;
    const session = this.session.name;
    const { cause, clashed, bytes, others } = verdict;
    context.files.learn({
      is: 'refused',
      path,
      session,
      time: context.clock.now(),
      clashed,
      bytes: bytes && { ...bytes, isByAgent: origin?.isByAgent },
      unshown: origin?.glanced,
    });
    const saver = others[0]?.author;
    if (cause === 'torn' && origin?.isByAgent && saver) context.files.learn({ is: 'torn', path, session, saver });
    return describeRefusal(verdict, path);
  }

  /** What a save that was not refused has shown. */
  lesson(verdict: Exclude<Verdict, Refused>): Lesson | undefined {
    const { origin, view } = this;
    if (!origin) return undefined;
    const { glanced, consumed, isCertain, memory } = origin;
    const merged = verdict.kind === 'merged';
    const [oldest] = basesOf(view);
    return {
      knowsAll: (oldest === undefined && !merged) || undefined,
      unshown: verdict.isDerived ? [...glanced, ...consumed] : glanced,
      knows: verdict.knows,
      ignoredRead: (merged && !verdict.isDerived && glanced.length > 0) || undefined,
      merged: merged || undefined,
      tellsSince: isCertain ? undefined : memory.bases[0],
    };
  }

  /** Whose unfinished save the session last read, unless that was only a look at an ignored log. */
  private get tornBy(): string | undefined {
    const { tornBy, read } = this.view;
    return tornBy !== undefined && (read > 0 || !this.context.isIgnored(this.path)) ? tornBy : undefined;
  }

  /** The other parties with unfinished lines here. */
  private holders(): Session[] {
    const { context, session, path } = this;
    const others = othersWorkIn(context, session, path).map((mark) => mark.session);
    return others.length === 0 || context.isIgnored(path) ? [] : others.filter((other) => !isOwn(session, other.name));
  }

  private brief({ memory, isCertain }: Origin): { evidence: Evidence; versions: Version[] } {
    const { file, path, openedEmpty } = this;
    const session = this.session.name;
    if (openedEmpty) {
      const { tick } = openedEmpty;
      const authors = file.changesByOthers(session, tick).flatMap((version) => version.authors);
      const known = { bases: [tick], shown: tick, read: tick, reached: 0, holders: [], unread: [], refused: [] };
      return {
        evidence: { session, path, ...known },
        versions: [
          { ...ABSENT, tick },
          { ...file.current, authors },
        ],
      };
    }
    const holders = isCertain ? [] : this.holders();
    const unread = memory.shown > 0 ? [] : holders.filter(({ traits }) => traits.makesEdits);
    const namesOf = (sessions: readonly Session[]): string[] => sessions.map(({ name }) => name);
    const from = holders.length > 0 ? 0 : Math.min(memory.bases[0] ?? Infinity, memory.derived?.from ?? Infinity);
    const versions = file.versions.filter((version) => version.tick >= from || version === file.lastPresent);
    return { evidence: { session, path, ...memory, holders: namesOf(holders), unread: namesOf(unread) }, versions };
  }
}
