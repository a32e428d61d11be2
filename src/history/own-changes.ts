import type { Content } from '../common/content.js';
import { UNDERNEATH } from '../ledger/record.js';
import { mergeLines } from '../text/merge.js';
import { type Contents, NOT_KEPT } from './contents.js';
import { type FileState, isLinkMode, sameState } from './disk.js';
import type { Edit, FileEvent } from './lineage.js';

/** Why a session's change cannot be told apart from the rest of a file's history. */
export class Inseparable extends Error {}

/** A content that is needed is gone. */
export class NotKept extends Inseparable {
  constructor() {
    super(`a version of it is ${NOT_KEPT}`);
  }
}

type State = FileState | undefined;
type Reader = Pick<Contents, 'read'>;

/** Appends to one blob, by anyone, from a session's first to its last. `ranges` are the session's own bytes. */
interface Appends {
  kind: 'appends';
  before: Content;
  after: Content;
  ranges: [start: number, end: number][];
}

/** One of a session's changes to a file. Saves that follow each other are one, so that only their ends must be kept. */
export type OwnChange = { kind: 'edit'; before: Content | undefined; after: Content | undefined } | Appends;

export function ownChanges(events: readonly FileEvent[], session: string): OwnChange[] {
  const changes: OwnChange[] = [];
  for (const event of events) {
    if (event.kind === 'edit' && event.record.session === session) addEdit(changes, event);
  }
  // Underneath the mount, a file that was never seen before may have been overwritten, not created.
  if (session === UNDERNEATH && changes.some(({ before }) => !before)) throw new NotKept();
  return changes;
}

function addEdit(changes: OwnChange[], { record, before, after }: Edit): void {
  const last = changes.at(-1);
  if (last?.kind === 'edit' && isSame(last.after, before)) last.after = after;
  else if (record.op === 'append' && before && after?.blob === before.blob) {
    const range: [number, number] = [before.size, after.size];
    if (last?.kind === 'appends' && last.after.blob === after.blob && last.after.size <= before.size) {
      last.after = after;
      last.ranges.push(range);
    } else changes.push({ kind: 'appends', before, after, ranges: [range] });
  } else changes.push({ kind: 'edit', before, after });
}

function isSame(a: Content | undefined, b: Content | undefined): boolean {
  return a?.blob === b?.blob && a?.size === b?.size && a?.mode === b?.mode;
}

export function loadState(contents: Reader, content: Content | undefined): State {
  if (!content) return undefined;
  const bytes = contents.read(content);
  if (!bytes) throw new NotKept();
  return { bytes, mode: content.mode };
}

/** The file as it would be had the change not been made. */
export function revertChange(contents: Reader, state: State, change: OwnChange): State {
  if (change.kind === 'edit') return carryOver(contents, state, change.after, change.before, mergeStates);
  const after = loadState(contents, change.after) as FileState;
  if (state?.bytes.subarray(0, after.bytes.length).equals(after.bytes)) {
    return { ...state, bytes: without(state.bytes, change.ranges) };
  }
  return mergeStates(after, state, { ...after, bytes: without(after.bytes, change.ranges) });
}

/** The file with the change made to it. */
export function applyChange(contents: Reader, state: State, change: OwnChange, merge = mergeStates): State {
  if (change.kind === 'edit') return carryOver(contents, state, change.before, change.after, merge);
  const { bytes, mode } = loadState(contents, change.after) as FileState;
  const added = change.ranges.map(([start, end]) => bytes.subarray(start, end));
  return { bytes: Buffer.concat([state?.bytes ?? Buffer.alloc(0), ...added]), mode: state?.mode ?? mode };
}

function carryOver(
  contents: Reader,
  state: State,
  from: Content | undefined,
  to: Content | undefined,
  merge: typeof mergeStates,
): State {
  if (from && to && from.blob === to.blob && from.size === to.size) {
    return state && merge({ ...state, mode: from.mode }, state, { ...state, mode: to.mode });
  }
  return merge(loadState(contents, from), state, loadState(contents, to));
}

function without(bytes: Buffer, ranges: readonly [number, number][]): Buffer {
  const kept = ranges.map(([start], at) => bytes.subarray(ranges[at - 1]?.[1] ?? 0, start));
  return Buffer.concat([...kept, bytes.subarray(ranges.at(-1)?.[1])]);
}

/** Makes the change from `base` to `wanted` in `current`. */
export function mergeStates(base: State, current: State, wanted: State): State {
  if (sameState(base, wanted)) return current;
  if (sameState(base, current) || sameState(current, wanted)) return wanted;
  if (!current) throw new Inseparable('it has been deleted since');
  if (!base) throw new Inseparable('it has been made again since');
  if (!wanted || [base, current, wanted].some(({ mode }) => isLinkMode(mode))) {
    throw new Inseparable('it has been changed since');
  }
  const changedBits = base.mode ^ wanted.mode;
  const mode = (current.mode & ~changedBits) | (wanted.mode & changedBits);
  return { bytes: mergeBytes(base.bytes, current.bytes, wanted.bytes), mode };
}

function mergeBytes(base: Buffer, current: Buffer, wanted: Buffer): Buffer {
  if (base.equals(wanted)) return current;
  if (base.equals(current) || current.equals(wanted)) return wanted;
  // A part of it may have been taken back already.
  const result = mergeLines(base, wanted, current, 'counts once');
  if (result.kind === 'merged') return result.content;
  throw new Inseparable(`it has been changed since, and the changes do not merge: ${result.reason}`);
}
