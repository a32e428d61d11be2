import { baseName, parentPath } from '../common/paths.js';
import type { GitContext } from './context.js';
import { Discovery } from './discovery.js';
import type { Repository } from './repository.js';
import { SharedRepository } from './shared-repository.js';
import { keepStagedObjects } from './staged-objects.js';
import type { StagingArea } from './staging-area.js';

/** The repositories that have been met in and around the tree. */
export class Repositories {
  readonly discovery: Discovery;
  private readonly shared = new Map<Repository, SharedRepository>();

  constructor(private readonly context: GitContext) {
    this.discovery = new Discovery(context);
  }

  all(): SharedRepository[] {
    return [...this.shared.values()];
  }

  share(repository: Repository): SharedRepository {
    const shared = this.shared.get(repository) ?? new SharedRepository(this.context, repository);
    this.shared.set(repository, shared);
    return shared;
  }

  /** The innermost one whose working tree has this folder. */
  at(folder: string): SharedRepository | undefined {
    const repository = this.discovery.ofFolder(folder);
    return repository && this.share(repository);
  }

  ofGitFile(path: string): SharedRepository | undefined {
    const repository = this.discovery.ofGitFile(path);
    return repository && this.share(repository);
  }

  /** The paths by the repository that has them. */
  group(paths: readonly string[]): Map<SharedRepository, string[]> {
    const groups = new Map<SharedRepository, string[]>();
    for (const path of paths) {
      const shared = this.at(parentPath(path));
      if (shared && !groups.get(shared)?.push(path)) groups.set(shared, [path]);
    }
    return groups;
  }

  layoutChanged(path: string): void {
    if (!path.endsWith('.git') && !path.endsWith('.gitignore') && !path.endsWith('/info/exclude')) return;
    if (baseName(path) === '.git') this.discovery.forget();
    for (const { listing } of this.shared.values()) listing.forgetRules();
  }

  /** For a command that prunes, and sees only the index of that `area`. Worktrees have their objects in common. */
  async keepStagedObjects({ repository }: SharedRepository, area: StagingArea): Promise<void> {
    for (const other of this.all()) {
      if (!other.isGuarded || other.repository.layout.commonDir !== repository.layout.commonDir) continue;
      await keepStagedObjects(
        this.context,
        other.repository,
        other.allAreas().filter((each) => each !== area),
      );
    }
    await this.context.showOwnWrites();
  }
}
