import { someOf } from '../common/text.js';
import { type Denial, denyWrite } from '../policy/write-rights.js';
import type { Session, Undoing } from '../sessions/session.js';
import type { Fence } from './fence.js';

// Taking back the work of sessions that are still running.

/** What an undo of the session with this name means to the others, if `caller` runs it. */
export function undoingOf({ sessions }: Fence, caller: Session, name: string): Undoing {
  const members = [...sessions.all()].filter(({ lineage }) => lineage.some((level) => level.name === name));
  const kin = new Set(members.flatMap(({ lineage }) => lineage));
  return {
    name,
    by: caller.traits.isUser ? 'the user' : caller.name,
    members: new Set([name, ...members.map((member) => member.name)]),
    kin,
    overrules: caller.traits.isUser,
  };
}

/** Whether it is only ownership that stands in the way, of a path that the undone sessions or their parents may write. */
export function isOverruled({ world }: Fence, { overrules, kin }: Undoing, path: string, { other }: Denial): boolean {
  if (!overrules || other === undefined) return false;
  return [...kin].some((session) => session.live && (session.name === other || !denyWrite(session, path, world)));
}

/** For a session of `undo` that has just ended, and still has its work. Those that it ran in know already. */
export function tellOfUndo({ sessions, knowledge, recorder }: Fence, { name, undoing, lineage }: Session): void {
  if (!undoing || undoing.isRolledBack) return;
  const paths = [...knowledge.workOf(name)].sort();
  const [first, second] = paths;
  if (first === undefined) return;
  const isOne = second === undefined;
  for (const member of undoing.members) {
    const session = sessions.live.get(member);
    if (!session || lineage.includes(session)) continue;
    const whose = member === undoing.name ? 'your work' : `the work of ${undoing.name}, yours included`;
    recorder.tell(member, {
      kind: 'alert',
      path: isOne ? first : '',
      other: name,
      reason: `${undoing.by} has used undo on ${whose}, and so changed ${someOf(paths, 10)}`,
      next: `read ${isOne ? 'the file' : 'these files'} again before you save, and do not reverse the undo unless asked`,
    });
  }
}
