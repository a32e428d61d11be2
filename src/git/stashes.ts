import { isWithin } from '../common/paths.js';
import type { Mutation } from '../overlay/mutation.js';
import { AREAS_FOLDER } from '../policy/names.js';
import type { Session } from '../sessions/session.js';
import { isHidden, isWithGuests, standingOf } from './belonging.js';
import type { GitContext } from './context.js';
import type { GitProcess } from './git-process.js';
import { asCommit, type Repository } from './repository.js';
import { GUESTS, partyOf } from './staging-area.js';

/** One line of the stash's log. `rest` is all that follows its commit. */
interface StashEntry {
  readonly commit: string;
  readonly rest: string;
}

const [REF, LOG] = ['refs/stash', 'logs/refs/stash'];
const keyOf = ({ commit, rest }: StashEntry): string => `${commit} ${rest}`;

/**
 * The stash stays one list, which plain git knows and `gc` keeps. A command that may not see all of it gets a copy of
 * its party's part, and what it changes there is carried over.
 */
export class Stashes {
  /** The copies that a command is working on. */
  private readonly inUse = new Set<string>();

  constructor(
    private readonly context: GitContext,
    private readonly repository: Repository,
  ) {}

  /** For a command that starts. */
  show(process: GitProcess): void {
    const { session, parent, command } = process;
    const { commonDir } = this.repository.layout;
    if (parent?.stashFolder && parent.shared === process.shared) process.stashFolder = parent.stashFolder;
    if (process.stashFolder) return;
    const all = this.read(commonDir);
    const own = this.seenBy(session, all);
    if (own.length === all.length) return;
    const folder = this.repository.commonPath(
      `${AREAS_FOLDER}/${session.traits.hasOwnIndex ? partyOf(session) : GUESTS}.stash`,
    );
    process.stashFolder = folder;
    if (this.inUse.has(folder)) return;
    for (const name of ['refs', 'logs/refs']) this.context.tree.makeFolder(`${folder}/${name}`);
    this.write(folder, own);
    if (!command?.lane) return;
    this.inUse.add(folder);
    process.cleanups.unshift(() => this.inUse.delete(folder));
  }

  applied({ session, stashFolder, transaction }: GitProcess, { op, path, to = path }: Mutation): void {
    if ((op !== 'rename' && op !== 'unlink') || !to.endsWith(`/${REF}`)) return;
    const { context, repository } = this;
    const { commonDir } = repository.layout;
    const commit = to.endsWith(LOG) ? undefined : asCommit(repository.text(to));
    if (commit && session.traits.hasOwnIndex && !this.owners().has(commit))
      context.files.learn({ is: 'stashed', session: session.name, commit });
    if (!stashFolder || !isWithin(to, stashFolder)) return;

    const [all, own] = [this.read(commonDir), this.read(stashFolder)];
    const seen = new Set(this.seenBy(session, all));
    // Equal entries are counted off one by one.
    const takes = (entry: StashEntry): boolean => {
      const at = own.findIndex((each) => keyOf(each) === keyOf(entry));
      return at >= 0 && own.splice(at, 1).length > 0;
    };
    const stay = all.filter((entry) => !seen.has(entry) || takes(entry));
    for (const name of [REF, LOG]) transaction?.captureGitFile(`${commonDir}/${name}`);
    this.write(commonDir, [...stay, ...own]);
  }

  /** An entry that no session has made is the guests'. */
  private seenBy(session: Session, entries: readonly StashEntry[]): StashEntry[] {
    const owners = this.owners();
    return entries.filter(({ commit }) => {
      const owner = owners.get(commit);
      return owner === undefined
        ? isWithGuests(this.context, session)
        : !isHidden(standingOf(this.context, session, { session: owner }));
    });
  }

  private owners(): Map<string, string> {
    const members = this.context.files.knowledge.sessions();
    return new Map(members.flatMap(({ name, stashes = [] }) => stashes.map((commit) => [commit, name] as const)));
  }

  private read(folder: string): StashEntry[] {
    const log = this.context.tree.read(`${folder}/${LOG}`, Number.POSITIVE_INFINITY)?.toString('latin1') ?? '';
    return [...log.matchAll(/^[0-9a-f]+ ([0-9a-f]+) ([^\n]*)/gm)].map(([, commit = '', rest = '']) => ({
      commit,
      rest,
    }));
  }

  private write(folder: string, entries: readonly StashEntry[]): void {
    const { tree } = this.context;
    const last = entries.at(-1);
    const log = entries.map(
      (entry, at) => `${entries[at - 1]?.commit ?? entry.commit.replace(/./g, '0')} ${keyOf(entry)}\n`,
    );
    for (const [name, text] of [
      [LOG, log.join('')],
      [REF, `${last?.commit}\n`],
    ] as const) {
      if (last) tree.write(`${folder}/${name}`, Buffer.from(text, 'latin1'));
      else tree.remove(`${folder}/${name}`);
    }
  }
}
