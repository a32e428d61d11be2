import type { Session } from '../sessions/session.js';
import { isOwnParty, isWithGuests } from './belonging.js';
import type { GitCommandLine } from './command-line.js';
import type { GitContext } from './context.js';

/**
 * A stash of the lone agent's takes the guests' work along, and theirs takes its. What git writes back would be the
 * caller's, so this remembers whose each file was. One that both had changed goes to the caller.
 */
export class SetAsideWork {
  private readonly owners = new Map<string, string>();

  constructor(private readonly context: GitContext) {}

  /** Call as a command begins. Returns the step to take with the paths that it has changed. */
  watch(session: Session, { subcommand }: GitCommandLine): (changed: Iterable<string>) => void {
    const { context, owners } = this;
    const { files, sessions, work } = context;
    const isJoined = sessions.lone !== undefined && isWithGuests(context, session);
    const party = isJoined ? files.knowledge.workers().filter((name) => isOwnParty(context, session, name)) : [];
    const before = new Map<string, string | undefined>();
    for (const path of party.flatMap((name) => [...files.knowledge.workOf(name)])) {
      const [first, ...others] = files.find(path).work.filter((mark) => party.includes(mark.session));
      before.set(path, others.length === 0 ? first?.session : undefined);
    }
    return (changed) => {
      if (!isJoined && (owners.size === 0 || subcommand !== 'stash')) return;
      for (const path of changed) {
        const owner = before.has(path) ? before.get(path) : subcommand === 'stash' ? owners.get(path) : undefined;
        const heir = owner === undefined ? undefined : context.liveSession(owner);
        const marks = files.find(path).work.map((mark) => mark.session);
        owners.delete(path);
        if (!heir) continue;
        if (marks.includes(session.name) && heir.name !== session.name) work.handOver(path, session.name, heir);
        else if (subcommand === 'stash' && isJoined && !marks.includes(heir.name)) owners.set(path, heir.name);
      }
    };
  }
}
