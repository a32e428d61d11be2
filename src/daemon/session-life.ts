import type { SessionRecord } from '../ledger/record.js';
import type { Session } from '../sessions/session.js';
import type { Fence } from './fence.js';

/** Puts the session in the ledger as it is now. */
export function noteLife({ recorder, clock }: Fence, session: Session, changes?: Partial<SessionRecord>): void {
  const { stamp, name, parent, label, write } = session;
  const [start, end] = [session.start + clock.skew(), session.end && session.end + clock.skew()];
  const life = { stamp, name, parent: parent?.name, label, write: write && [...write.patterns], start, end };
  if (recorder.hasRoom()) recorder.note({ life: { ...life, ...changes } });
}

/** All that it has read and changed goes with it. The ledger keeps its earlier records under the old name, as a child of the new. */
export function renameSession(fence: Fence, session: Session, to: string): void {
  const { knowledge, files, clock, saves } = fence;
  const { name } = session;
  saves.letGo(session);
  saves.context.queue.endTurnsOf(name);
  const changed = [...knowledge.filesInUse()].flatMap(([path, { versions }]) =>
    versions.some(({ authors }) => authors.includes(name)) ? [path] : [],
  );
  const paths = [...new Set([...changed, ...knowledge.workOf(name)])];
  files.learnOfMany(paths, (some) => ({ is: 'reauthored', paths: some, session: name, to }));
  files.learn({ is: 'renamed', session: name, to });
  noteLife(fence, session, { parent: to, end: clock.now() + clock.skew() });
}
