import type { Content } from '../common/content.js';
import type { Records } from './records.js';

// How the marks of unfinished work come and go.

export interface WorkDone {
  readonly session: string;
  readonly time: number;
  readonly before?: Content | undefined;
  readonly after?: Content | undefined;
  readonly holdsRest?: boolean | undefined;
}

export function noteWork(records: Records, path: string, done: WorkDone): void {
  const { session, time, before, after } = done;
  const record = records.ensure(path);
  const index = record.work.findIndex((mark) => mark.session === session);
  const own = record.work[index];
  if (own?.created && !after && record.work.length === 1) {
    releaseWork(records, path, session);
    return;
  }
  const changedMode = own?.changedMode || before?.mode !== after?.mode;
  const holdsRest = own?.holdsRest ?? done.holdsRest;
  const mark = { session, time, created: own?.created ?? !before, changedMode, last: after, holdsRest };
  // The sessions stay the same, and a log may have many.
  if (own) record.work = record.work.with(index, mark);
  else records.setWork(path, record, [...record.work, mark]);
}

/** Others' work goes along with a renamed file. The old name keeps their marks too, since its deletion needs the new one. */
export function carryWork(records: Records, from: string, to: string, mover: string): void {
  const record = records.ensure(to);
  const isNew = (session: string): boolean => session !== mover && !record.work.some((own) => own.session === session);
  const carried = records.find(from)?.work.filter(({ session }) => isNew(session)) ?? [];
  if (carried.length > 0) records.setWork(to, record, [...record.work, ...carried]);
}

export function releaseWork(
  records: Records,
  path: string,
  session: string,
  heir?: string,
  isInherited?: boolean,
): void {
  const record = records.find(path);
  const mark = record?.work.find((own) => own.session === session);
  if (!record || !mark) return;
  const others = record.work.filter((other) => other !== mark);
  const inherits = heir !== undefined && !others.some((other) => other.session === heir);
  records.setWork(path, record, inherits ? [...others, { ...mark, session: heir, isInherited }] : others);
  record.passOn(session, heir);
}
