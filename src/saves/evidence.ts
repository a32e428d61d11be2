import { agentOf } from '../agents/known.js';
import type { Evidence } from '../judging/verdict.js';
import type { KnownFile } from '../knowledge/knowledge.js';
import { MAX_SHOWN, type View } from '../knowledge/view.js';
import { isRuntime, onlyGlances } from '../policy/programs.js';
import type { CallingProcess, ToolUse } from '../sessions/actor.js';
import type { Session } from '../sessions/session.js';
import type { SaveContext } from './context.js';
import type { Reader, Reading } from './readings.js';
import { JUST_BEFORE, LOOP, YOUNG_PROCESS } from './time-limits.js';
import type { Scribe } from './tree-file.js';

// Content alone cannot tell a stale save from a deliberate one, so this asks who read the file, and when.
// Where an agent's hooks announce its calls, nothing need be inferred from that.

/** Where a save came from, as far as processes and reads tell. */
export interface Origin {
  readonly memory: Pick<Evidence, 'derived' | 'bases' | 'shown' | 'read' | 'reached' | 'refused' | 'reconsidered'>;
  /** A program surely made it from its own read. Otherwise `derived` holds only if it puts nothing back. */
  readonly isCertain: boolean;
  readonly isByAgent: boolean;
  /** The versions that a glance alone has shown the session, and the one that only the `derived` read has. */
  readonly glanced: readonly number[];
  readonly consumed: readonly number[];
  /** What the session knew before any glance. */
  readonly view: View;
}

const EVERY_LINE = [[0, Number.MAX_SAFE_INTEGER]] as const;

interface Read extends Reading {
  readonly reader: Reader;
  /** Its program never saves what it has just read, or not that alone. */
  readonly isMereLook: boolean;
}

async function runsAgent({ processes, settings }: SaveContext, { name, pid }: CallingProcess): Promise<boolean> {
  return agentOf(name, isRuntime(name) ? await processes.commandLineOf(pid) : [], settings.config.agents) !== undefined;
}

/** For a save by an agent's own process, whose reads have been told apart as they came. */
export function announcedOrigin(file: KnownFile, view: View, tool: ToolUse, scribe: Scribe | undefined): Origin {
  const isKnown = ({ tick, time }: ToolUse['reads'][number]): boolean =>
    time <= (scribe?.time ?? time) && file.versions.some((version) => version.tick === tick);
  const ticks = [...new Set(tool.reads.filter(isKnown).map(({ tick }) => tick))];
  const common = { isByAgent: true, glanced: [], consumed: [], view };
  const from = ticks.at(-1);
  if (from === undefined) return { ...common, isCertain: false, memory: memoryOf(file, view, view, [], false) };
  const { reached } = view;
  const memory = { derived: { from, reached }, bases: ticks, shown: from, read: from, reached, refused: [] };
  return { ...common, isCertain: true, memory };
}

/** What a save from memory may be made from. `before` is the view without the `glanced` versions. */
function memoryOf(
  file: KnownFile,
  view: View,
  before: View,
  glanced: readonly number[],
  hasReadAnew: boolean,
): Origin['memory'] {
  const shown = view.shown.filter((tick) => !glanced.includes(tick));
  const [first = 0, second = 0] = shown;
  // Of a session that has been shown too many versions to remember, any in the gap may be the one.
  const ticks = view.shown.length < MAX_SHOWN ? [] : file.versions.map(({ tick }) => tick);
  const forgotten = ticks.filter((tick) => tick > first && tick < second);
  const remembered = [...new Set([view.carried, ...shown, ...forgotten])].filter(Boolean).sort((a, b) => a - b);
  // Whatever it was made from, it cannot have what came after the glance.
  const bases = remembered.length > 0 ? remembered : view.glimpsed ? [view.glimpsed] : glanced.slice(-1);
  const { refusals, read, reached, studied } = view;
  const reconsiders = refusals && (hasReadAnew || before.refusals?.isReadSince);
  const reconsidered = reconsiders
    ? { tick: refusals.tick, lines: refusals.clashed, isByWriter: hasReadAnew }
    : studied > 0
      ? { tick: studied, lines: EVERY_LINE, isByWriter: false }
      : undefined;
  return { bases, shown: shown.at(-1) ?? 0, read, reached, refused: refusals?.bytes ?? [], reconsidered };
}

/** `view` is the session's as far as it counts for this save. */
export async function findOrigin(
  context: SaveContext,
  session: Session,
  file: KnownFile,
  view: View,
  scribe: Scribe | undefined,
): Promise<Origin> {
  const now = context.clock.now();
  const wroteAt = scribe?.time ?? now;
  const askedAt = wroteAt - (scribe?.waited ?? 0);
  // A tool may look once more between writing its scratch file and the rename.
  const isRecent = (time: number): boolean =>
    time >= askedAt - JUST_BEFORE && (time <= wroteAt || time >= now - JUST_BEFORE);
  const ticks = file.versions.map(({ tick }) => tick);
  const found = context.readings.of(session, file).filter(({ reader, reading }) => {
    const matters =
      reader.process.pid === scribe?.process.pid || isRecent(reading.time) || askedAt - reading.time < LOOP;
    return matters && ticks.includes(reading.tick);
  });
  const [isByAgent, ...reads] = await Promise.all([
    scribe !== undefined && runsAgent(context, scribe.process),
    ...found.map(async ({ reader, reading }): Promise<Read> => {
      const isMereLook = onlyGlances(reader.process.name) || (await runsAgent(context, reader.process));
      return { ...reading, reader, isMereLook };
    }),
  ]);
  reads.sort((a, b) => b.time - a.time);
  const own = reads.find(({ reader }) => reader.process.pid === scribe?.process.pid);
  const child = reads.find(({ reader, time }) => reader.process.parent === scribe?.process.pid && isRecent(time));
  const signs = scribe && (await readSigns(context, session, file, view, scribe, { reads, own, child }));
  // An agent that looks for itself, or has been refused, writes what its model says.
  const writesFromMemory = isByAgent && ((own && isRecent(own.time)) || view.refusals);
  const source = writesFromMemory ? undefined : signs?.source;

  const isNew = (read: Read | undefined): read is Read & { news: NonNullable<Read['news']> } =>
    read?.news !== undefined && isRecent(read.news.time);
  const newTicks = (some: readonly (Read | undefined)[]): number[] =>
    some.filter(isNew).flatMap(({ tick, news }) => (file.isNewsTo(session.name, news.before, tick) ? [tick] : []));
  const glances = reads.filter((read) => read === own || read.isMereLook).filter(isNew);
  const glanced = newTicks(glances);
  const before = glances.at(-1)?.news.before ?? view;
  const common = { isByAgent, glanced, consumed: newTicks([source]), view: before };
  const derived = source && { from: source.tick, reached: view.reached };
  if (derived && signs?.isCertain) {
    const bases =
      source.firstTick && !session.traits.savesWhatItReads ? [source.firstTick, source.tick] : [source.tick];
    const memory = { derived, bases, shown: source.tick, read: source.tick, reached: view.reached, refused: [] };
    return { ...common, isCertain: true, memory };
  }

  const refusedAt = view.refusals?.time ?? 0;
  const hasReadAnew = !isByAgent && [own, child].some((each) => each && !each.isMereLook && each.time > refusedAt);
  return { ...common, isCertain: false, memory: { derived, ...memoryOf(file, view, before, glanced, hasReadAnew) } };
}

/** The read that seems to have fed the save, if any. `reads` are newest first. */
async function readSigns(
  context: SaveContext,
  session: Session,
  file: KnownFile,
  view: View,
  scribe: Scribe,
  { reads, own, child }: { reads: readonly Read[]; own: Read | undefined; child: Read | undefined },
): Promise<{ source: Read | undefined; isCertain: boolean }> {
  const askedAt = scribe.time - scribe.waited;
  // A read that came after the write cannot have fed it, and neither can one older than the writer's own.
  const mayFeed = (read: Read | undefined): read is Read =>
    read !== undefined && !read.isMereLook && read.time <= scribe.time && read.tick >= (own?.tick ?? 0);
  if (mayFeed(own) && !(mayFeed(child) && child.tick > own.tick)) {
    const born = await birthOf(context, own.reader);
    if (session.traits.savesWhatItReads || askedAt - born <= YOUNG_PROCESS)
      return { source: own, isCertain: session.traits.savesWhatItReads || !scribe.process.readsObjects };
    // What it had read under an earlier daemon is not known.
    const isCodemod = own.isFirst && born > context.files.knowledge.mountedAt && own.tick >= (view.shown.at(-1) ?? 0);
    const hasSavedSince = file.versions.some(({ tick, authors }) => tick > own.tick && authors.includes(session.name));
    if (isCodemod && !hasSavedSince) return { source: own, isCertain: false };
  }
  const [last] = reads;
  const isLoop = mayFeed(last) && last.time >= view.savedAt && askedAt - last.waited - view.savedAt < LOOP;
  return { source: mayFeed(child) ? child : isLoop ? last : undefined, isCertain: false };
}

async function birthOf({ processes, clock }: SaveContext, { process, firstSeen }: Reader): Promise<number> {
  const details = await processes.detailsOf(process.pid);
  return Math.min(firstSeen, details ? clock.now() - details.age : firstSeen);
}
