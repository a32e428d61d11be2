import type { LineRange } from '../text/line-range.js';
import type { Fact, Fingerprint, Lesson } from './facts.js';

/** A session that polls a file is shown very many versions. The oldest and the newest ones are remembered. */
export const MAX_SHOWN = 32;
const MAX_REFUSED = 4;

/** The refusals since a session's last save of a file. */
export interface Refusals {
  /** Of the last one, as are the version and its lines. */
  readonly time: number;
  readonly tick: number;
  readonly clashed: readonly LineRange[];
  readonly bytes: readonly Fingerprint[];
  readonly isReadSince: boolean;
}

/** What one session knows of one file. The numbers are ticks, and 0 is none. */
export interface View {
  readonly member: number;
  /** The versions that it may have been shown, oldest first. */
  readonly shown: readonly number[];
  /** The version that it first saved over, if it had been shown none by then. */
  readonly carried: number;
  /** The first version that its agent glanced at, where it has no other base. The model may have been given it unannounced. */
  readonly glimpsed: number;
  /** The last version that its model is known to have been given whole. */
  readonly studied: number;
  /** The newest version that it has read, if only by a glance. */
  readonly read: number;
  /** How far appends had taken the file while it still had it open. */
  readonly reached: number;
  /** The last version of which the ledger has its read. */
  readonly logged: number;
  /** When it last saved, if a loop may go on from there. */
  readonly savedAt: number;
  /** Whose unfinished save it last read. That was no version, so nothing can be judged against it. */
  readonly tornBy: string | undefined;
  readonly refusals: Refusals | undefined;
  readonly overwrites: boolean;
}

export const BLANK_VIEW: View = {
  member: 0,
  shown: [],
  carried: 0,
  glimpsed: 0,
  studied: 0,
  read: 0,
  reached: 0,
  logged: 0,
  savedAt: 0,
  tornBy: undefined,
  refusals: undefined,
  overwrites: false,
};

/** The versions that a save from memory may be made from, oldest first. */
export function basesOf({ carried, shown, glimpsed }: View): readonly number[] {
  return carried > 0 ? [carried, ...shown] : glimpsed > 0 ? [glimpsed] : shown;
}

/** Whether another read of this version would change nothing. */
export function isUpToDate({ shown, read, tornBy, refusals }: View, tick: number): boolean {
  return shown.at(-1) === tick && read === tick && tornBy === undefined && refusals?.isReadSince !== false;
}

/** A version that `isNews` has a change of another's that the last one shown lacks. Any other takes that one's place. */
export function afterRead(view: View, tick: number, isNews: boolean): View {
  const older = isNews ? view.shown : view.shown.slice(0, -1);
  const shown = [...(older.length < MAX_SHOWN ? older : older.toSpliced(1, 1)), tick];
  const refusals = view.refusals && { ...view.refusals, isReadSince: true };
  return { ...view, shown, glimpsed: 0, read: tick, logged: tick, tornBy: undefined, refusals };
}

/** For a glance that is known to be one when it comes. One that `isUsed` makes up for half a read. */
export function afterGlance(view: View, tick: number, isUsed: boolean): View {
  const glimpsed = basesOf(view).length > 0 ? view.glimpsed : tick;
  return { ...view, glimpsed, read: tick, logged: tick, tornBy: isUsed ? undefined : view.tornBy };
}

/** A model that has been refused, and has then read the file, writes with that version in mind. */
export function afterStudy(view: View, tick: number): View {
  const isReconsidered = view.refusals?.isReadSince === true;
  return { ...view, studied: tick, ...(isReconsidered && { shown: [tick], carried: 0, refusals: undefined }) };
}

const without = (ticks: readonly number[], dropped: readonly number[] = []): number[] =>
  ticks.filter((tick) => !dropped.includes(tick));

export function afterRefusal(
  view: View,
  { time, clashed, bytes, unshown }: Extract<Fact, { is: 'refused' }>,
  tick: number,
): View {
  const known = view.refusals?.bytes ?? [];
  const last = known.find(({ digest }) => digest === bytes?.digest) ?? bytes;
  const refusals = {
    time,
    tick,
    clashed,
    bytes: last ? [...known.filter((other) => other !== last), last].slice(-MAX_REFUSED) : known,
    isReadSince: false,
  };
  return { ...view, shown: without(view.shown, unshown), savedAt: 0, refusals };
}

/** The save has made the version `tick`. */
export function afterSave(view: View, tick: number, time: number, lesson: Lesson): View {
  const { member, read, reached, logged, studied } = view;
  const settled = { ...BLANK_VIEW, member, read, reached, logged, studied, savedAt: lesson.ignoredRead ? 0 : time };
  if (lesson.knowsAll) return { ...settled, shown: [tick] };
  const { knows, unshown } = lesson;
  const shown = without(view.shown, unshown);
  if (knows) return { ...settled, shown: [knows, ...shown.filter((other) => other > knows)] };
  return { ...settled, shown, carried: view.carried || (shown.length > 0 ? 0 : (basesOf(view)[0] ?? tick - 1)) };
}
