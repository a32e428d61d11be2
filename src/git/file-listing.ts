import { homedir } from 'node:os';
import { join } from 'node:path';
import ignore, { type Ignore } from 'ignore';
import { encodeName } from '../common/names.js';
import { childPath, isWithin, parentPath, pathBelow } from '../common/paths.js';
import type { GitContext } from './context.js';
import { type Repository, readText } from './repository.js';

const SLASH = Buffer.from('/');

/** What one repository tracks and ignores. git itself could tell what it ignores only by looking through the mount. */
export class FileListing {
  /** The output of `ls-files`, which is sorted and so can be searched as it is. */
  private tracked: Buffer = Buffer.alloc(0);
  /** The outermost path with nothing tracked at or below it, above the one that was last asked for. */
  private untracked: string | undefined;
  private indexStamp: string | undefined;
  private loading: Promise<void> | undefined;
  private excludesFile: string | undefined;
  private readonly rules = new Map<string, Ignore | undefined>();
  private readonly ruleTexts = new Map<string, string[]>();
  private readonly ignoredFolders = new Map<string, boolean>();

  constructor(
    private readonly context: GitContext,
    private readonly repository: Repository,
  ) {}

  /** Set while the list of tracked files is out of date and being read again. */
  refresh(): Promise<void> | undefined {
    const stamp = this.repository.stamp(this.repository.path('index'));
    if (this.loading || stamp === this.indexStamp) return this.loading;
    this.loading = this.load().finally(() => {
      [this.indexStamp, this.loading] = [stamp, undefined];
    });
    return this.loading;
  }

  private async load(): Promise<void> {
    const { repository } = this;
    const listing = repository.tryGit(['ls-files', '-z'], { index: repository.path('index') });
    if (this.excludesFile === undefined) {
      const configured = (await repository.tryGit(['config', '--path', 'core.excludesFile']))?.toString().trim();
      this.excludesFile =
        configured || join(process.env.XDG_CONFIG_HOME || join(homedir(), '.config'), 'git', 'ignore');
      this.forgetRules();
    }
    this.tracked = (await listing) ?? this.tracked;
    this.untracked = undefined;
  }

  /** Whether the path, or a file below it, was tracked at the last `refresh`. */
  isTracked(path: string): boolean {
    // An install asks of thousands of files in folders that have nothing tracked.
    if (this.untracked !== undefined && isWithin(path, this.untracked)) return false;
    if (this.lists(path)) return true;
    this.untracked = path;
    const top = this.repository.layout.workTree ?? '';
    for (let above = parentPath(path); above.length > top.length && !this.lists(above); above = parentPath(above))
      this.untracked = above;
    return false;
  }

  private lists(path: string): boolean {
    const name = encodeName(this.repository.repositoryPath(path));
    const below = Buffer.concat([name, SLASH]);
    return this.firstFrom(name).equals(name) || this.firstFrom(below).subarray(0, below.length).equals(below);
  }

  private firstFrom(name: Buffer): Buffer {
    const { tracked } = this;
    let [low, high] = [0, tracked.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      const start = middle === 0 ? 0 : tracked.lastIndexOf(0, middle - 1) + 1;
      const end = tracked.indexOf(0, start);
      if (tracked.compare(name, 0, name.length, start, end) < 0) low = end + 1;
      else high = start;
    }
    return tracked.subarray(low, Math.max(low, tracked.indexOf(0, low)));
  }

  forgetRules(): void {
    this.rules.clear();
    this.ignoredFolders.clear();
  }

  matchesIgnoreRules(path: string, folder: boolean): boolean {
    return this.matches(this.repository.repositoryPath(path), folder);
  }

  /** Whether a rule names something below the folder, or a kind of file wherever it is. */
  couldHoldIgnored(path: string): boolean {
    const folder = this.repository.repositoryPath(path);
    for (let above = parentPath(folder); ; above = parentPath(above)) {
      const prefix = `${pathBelow(above, folder)}/`;
      const rules = this.rulesOf(above) && this.ruleTexts.get(above);
      if (
        rules?.some((rule) => /^(?:\*\*\/)?\*\.[^/]+$/.test(rule) || rule.replace(/^\/|^\*\*\//, '').startsWith(prefix))
      )
        return true;
      if (above === '') return false;
    }
  }

  private matches(path: string, folder: boolean): boolean {
    if (path === '') return false;
    const known = folder ? this.ignoredFolders.get(path) : undefined;
    if (known !== undefined) return known;
    const ignored = this.matches(parentPath(path), true) || this.matchesItself(path, folder);
    if (folder) this.ignoredFolders.set(path, ignored);
    return ignored;
  }

  /** The nearest file of rules that speaks of the path decides. */
  private matchesItself(path: string, folder: boolean): boolean {
    for (let above = parentPath(path); ; above = parentPath(above)) {
      const verdict = this.rulesOf(above)?.test(pathBelow(above, path) + (folder ? '/' : ''));
      if (verdict?.ignored || verdict?.unignored) return verdict.ignored;
      if (above === '') return false;
    }
  }

  private rulesOf(folder: string): Ignore | undefined {
    if (this.rules.has(folder)) return this.rules.get(folder);
    const { repository, context } = this;
    const { prefix } = repository.layout;
    const own = childPath(folder, '.gitignore');
    const files = [
      isWithin(folder, prefix) ? repository.treePath(own) : join(context.root, prefix.replace(/[^/]+/g, '..'), own),
    ];
    if (folder === '') files.unshift(repository.commonPath('info/exclude'));
    if (folder === '' && this.excludesFile) {
      files.unshift(
        isWithin(this.excludesFile, context.root) ? pathBelow(context.root, this.excludesFile) : this.excludesFile,
      );
    }
    const texts = files.flatMap((file) => readText(context, file) ?? []);
    const rules = texts.length === 0 ? undefined : ignore({ ignorecase: false, allowRelativePaths: true });
    for (const text of texts) rules?.add(text);
    this.rules.set(folder, rules);
    if (rules) this.ruleTexts.set(folder, texts.join('\n').split(/\s*\n/));
    return rules;
  }
}
