import { encodeName } from '../common/names.js';
import { isSameParty } from '../policy/commit-rights.js';
import { isDeclaredFor } from '../policy/write-rights.js';
import type { Session } from '../sessions/session.js';
import type { GitCommandLine } from './command-line.js';
import type { GitContext } from './context.js';
import { type Repository, splitNul } from './repository.js';
import { AREAS_FOLDER, type StagingArea } from './staging-area.js';

/** A rebase neither starts nor goes on while any tracked file is changed, and its `--abort` resets them all. */
export function needsCleanTree({ subcommand }: GitCommandLine): boolean {
  return subcommand === 'rebase' || subcommand === 'pull';
}

/**
 * Hides others' changes from one command, by marking them `skip-worktree` in its index. Without that, a paused rebase
 * and another session's commit would wait for each other. git still refuses to check out over a marked file.
 */
export class HiddenChanges {
  constructor(
    private readonly context: GitContext,
    private readonly repository: Repository,
  ) {}

  async hide(area: StagingArea, session: Session): Promise<void> {
    const { repository, context } = this;
    const listing = ['diff-files', '-z', '--name-only', '-0', '--diff-filter=MDT', '--ignore-submodules'];
    const changed = await repository.tryGit(listing, { index: area.index, throughMount: true });
    const paths = (changed ? splitNul(changed) : []).filter((path) =>
      this.isOthers(session, repository.treePath(path)),
    );
    if (paths.length === 0) return;
    const input = encodeName(paths.map((path) => `${path}\0`).join(''));
    // On record first, so that the marks do not outlive a crash.
    context.tree.write(this.listOf(area), Buffer.concat([this.listed(area), input]));
    await area.edit((index) => repository.git(['update-index', '--skip-worktree', '-z', '--stdin'], { index, input }));
  }

  /** Entries are set anew, which also has git look at their content again. */
  async reveal(area: StagingArea): Promise<void> {
    const { repository, context } = this;
    const listed = this.listed(area);
    if (listed.length === 0) return;
    const hidden = new Set(splitNul(listed));
    const revealed = await area.edit(async (index) => {
      const entries = splitNul(await repository.git(['ls-files', '-z', '-t', '--stage'], { index }))
        .filter((entry) => entry.startsWith('S ') && hidden.has(entry.slice(entry.indexOf('\t') + 1)))
        .map((entry) => `${entry.slice('S '.length)}\0`);
      await repository.git(['update-index', '-z', '--index-info'], { index, input: encodeName(entries.join('')) });
    });
    if (revealed) context.tree.remove(this.listOf(area));
  }

  private isOthers(session: Session, path: string): boolean {
    const { work, settings } = this.context;
    const marks = work.of(path, session);
    if (marks.some((mark) => isSameParty(mark.session, session))) return false;
    return marks.length > 0 || (session.traits.hasOwnIndex && !isDeclaredFor(session, path, settings));
  }

  private listOf({ party }: StagingArea): string {
    return this.repository.path(`${AREAS_FOLDER}/${party}.hidden`);
  }

  private listed(area: StagingArea): Buffer {
    return this.context.tree.read(this.listOf(area), Number.POSITIVE_INFINITY) ?? Buffer.alloc(0);
  }
}
