import { UserError } from '../common/errors.js';
import { decodeName } from '../common/names.js';
import { type Repository, spawnGit } from '../review/repository.js';
import { type Commit, readCommits } from './commits.js';

export interface Merged {
  readonly tree: string;
  /** The paths that clash. Absent if the merge is clean. */
  readonly clashes?: readonly string[];
}

/** The end of a line of commits. */
export type Tip = Pick<Commit, 'id' | 'tree'>;

/** Merges trees and writes commits in the object store alone: no index, working tree or hook is involved. */
export class Grafting {
  private readonly signs: boolean;
  private readonly trees = new Map<string, string>();
  private readonly scaffolds = new Map<string, string>();

  constructor(readonly repository: Repository) {
    this.signs = repository.answer(['config', '--type=bool', 'commit.gpgSign']) === 'true';
  }

  know(commits: readonly Tip[]): void {
    for (const { id, tree } of commits) this.trees.set(id, tree);
  }

  tipAt(id: string): Tip {
    if (!this.trees.has(id)) this.know(readCommits(this.repository, [id]));
    return { id, tree: this.trees.get(id) as string };
  }

  forkOf(base: Tip, tip: Tip): string {
    return this.repository.answer(['merge-base', base.id, tip.id]) ?? base.id;
  }

  treeBefore({ parents: [parent] }: Commit): string {
    return parent ? this.tipAt(parent).tree : this.store('tree', '');
  }

  apply(commit: Commit, tree: string): Merged {
    return this.mergeTrees(this.treeBefore(commit), tree, commit.tree);
  }

  revert(commit: Commit, tree: string): Merged {
    return this.mergeTrees(commit.tree, tree, this.treeBefore(commit));
  }

  /** Before git 2.40, `merge-tree` takes its base only from the history, so it is given one. */
  mergeTrees(base: string, ours: string, theirs: string): Merged {
    if (base === ours || ours === theirs) return { tree: theirs };
    if (base === theirs) return { tree: ours };
    const root = this.scaffold(base);
    return this.mergeCommits(this.scaffold(ours, root), this.scaffold(theirs, root));
  }

  mergeCommits(ours: string, theirs: string): Merged {
    const options = ['--write-tree', '--name-only', '--no-messages', '--allow-unrelated-histories', '-z'];
    // A new file belongs where its author put it, whoever has moved its neighbours.
    const args = ['-c', 'merge.directoryRenames=false', 'merge-tree', ...options, ours, theirs];
    const { ok, out, err } = spawnGit(this.repository.root, args);
    const [tree = '', ...paths] = decodeName(out).split('\0').filter(Boolean);
    if (!/^[0-9a-f]{40,}$/.test(tree)) throw new UserError(`git cannot merge: ${err}`);
    return ok ? { tree } : { tree, clashes: paths };
  }

  /** The commit with another tree and parent. It is the very same one if neither differs. */
  copy(commit: Commit, tree: string, parent: string): Tip {
    const { author, committer, encoding, message } = commit;
    if (tree === commit.tree && commit.parents.join() === parent && (commit.isSigned || !this.signs)) return commit;
    if (this.signs) return { id: this.signedCopy(commit, tree, parent), tree };
    const headers = [`tree ${tree}`, `parent ${parent}`, `author ${author}`, `committer ${committer}`];
    if (encoding) headers.push(`encoding ${encoding}`);
    return { id: this.store('commit', `${headers.join('\n')}\n\n${message}`), tree };
  }

  /** A merge commit of the caller's. */
  join(tree: string, parents: readonly string[], message: string): Tip {
    const args = ['commit-tree', ...(this.signs ? ['-S'] : []), ...parents.flatMap((id) => ['-p', id]), tree];
    const id = this.repository.run(args, { input: Buffer.from(`${message}\n`) });
    return { id: id.toString().trim(), tree };
  }

  store(type: 'blob' | 'tree' | 'commit', latin1: string): string {
    const args = ['hash-object', '-w', '-t', type, '--literally', '--stdin'];
    const id = this.repository.run(args, { input: Buffer.from(latin1, 'latin1') });
    return id.toString().trim();
  }

  private signedCopy({ author, committer, encoding = 'UTF-8', message }: Commit, tree: string, parent: string): string {
    const env = { ...process.env, ...identityOf('AUTHOR', author), ...identityOf('COMMITTER', committer) };
    const args = ['-c', `i18n.commitEncoding=${encoding}`, 'commit-tree', '-S', '-p', parent, tree];
    const { ok, out, err } = spawnGit(this.repository.root, args, { env, input: Buffer.from(message, 'latin1') });
    if (!ok) throw new UserError(`commit.gpgSign is set, and git cannot sign: ${err}`);
    return out.toString().trim();
  }

  private scaffold(tree: string, parent?: string): string {
    const nobody = 'writefence <> 1 +0000';
    const text = `tree ${tree}\n${parent ? `parent ${parent}\n` : ''}author ${nobody}\ncommitter ${nobody}\n\n`;
    if (!this.scaffolds.has(text)) this.scaffolds.set(text, this.store('commit', text));
    return this.scaffolds.get(text) as string;
  }
}

function identityOf(role: 'AUTHOR' | 'COMMITTER', line: string): NodeJS.ProcessEnv {
  const [, name, email, date] = /^(.*?) ?<(.*)> (.*)$/s.exec(Buffer.from(line, 'latin1').toString()) ?? [];
  return { [`GIT_${role}_NAME`]: name, [`GIT_${role}_EMAIL`]: email, [`GIT_${role}_DATE`]: `@${date}` };
}
