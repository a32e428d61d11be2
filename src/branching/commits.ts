import { createHash } from 'node:crypto';
import type { Repository } from '../review/repository.js';

/** Its texts are in latin1, so that any bytes come back as they were. */
export interface Commit {
  readonly id: string;
  readonly tree: string;
  readonly parents: readonly string[];
  /** Name, address and date. An amend, a rebase and a cherry-pick all keep it. */
  readonly author: string;
  readonly committer: string;
  readonly encoding: string | undefined;
  readonly isSigned: boolean;
  readonly message: string;
}

/** A commit with what it changes. A merge changes nothing. */
export interface Change extends Commit {
  readonly paths: readonly string[];
  /** Equal for commits that add and remove the same lines, wherever those stand. */
  readonly patch: string;
}

export const isMerge = ({ parents }: Commit): boolean => parents.length > 1;

export const digestOf = (message: string): string => createHash('sha1').update(message, 'latin1').digest('hex');

export function subjectOf({ message, encoding }: Commit): string {
  const [line = ''] = message.split('\n', 1);
  return encoding ? line : Buffer.from(line, 'latin1').toString();
}

export function touches({ paths }: Change, others: ReadonlySet<string>): boolean {
  return paths.some((path) => others.has(path));
}

const asInput = (ids: readonly string[]): { input: Buffer } => ({
  input: Buffer.from(ids.map((id) => `${id}\n`).join('')),
});

export const linesOf = (output: Buffer): string[] => output.toString().split('\n').slice(0, -1);

/** Leaves out those that the repository does not have. */
export function readCommits(repository: Repository, ids: readonly string[]): Commit[] {
  if (ids.length === 0) return [];
  const env = { ...process.env, GIT_NO_LAZY_FETCH: '1' };
  const output = repository.run(['cat-file', '--batch'], { ...asInput(ids), env });
  const commits: Commit[] = [];
  for (let at = 0; at < output.length; ) {
    const start = output.indexOf('\n', at) + 1;
    const [id = '', type, size] = output.toString('latin1', at, start - 1).split(' ');
    at = size === undefined ? start : start + Number(size) + 1;
    if (type === 'commit') commits.push(parseCommit(id, output.toString('latin1', start, at - 1)));
  }
  return commits;
}

function parseCommit(id: string, text: string): Commit {
  const end = text.includes('\n\n') ? text.indexOf('\n\n') : text.length;
  const headers = text.slice(0, end).split('\n');
  const values = (name: string): string[] =>
    headers.flatMap((line) => (line.startsWith(`${name} `) ? [line.slice(name.length + 1)] : []));
  return {
    id,
    tree: values('tree')[0] ?? '',
    parents: values('parent'),
    author: values('author')[0] ?? '',
    committer: values('committer')[0] ?? '',
    encoding: values('encoding')[0],
    isSigned: headers.some((line) => line.startsWith('gpgsig')),
    message: text.slice(end + 2),
  };
}

/** What `rev-list` gives for these arguments, parents first. */
export function listCommits(repository: Repository, ...args: string[]): Commit[] {
  return readCommits(repository, linesOf(repository.run(['rev-list', '--topo-order', '--reverse', ...args, '--'])));
}

/** With `since`, what each has changed since that commit, and not since its parent. */
export function withChanges(repository: Repository, commits: readonly Commit[], since?: string): Change[] {
  if (commits.length === 0) return [];
  const ids = asInput(commits.map(({ id }) => (since ? `${id} ${since}` : id)));
  const diff = ['diff-tree', '--stdin', '--root', '-r', '--no-renames', '--ignore-submodules=none'];
  const input = repository.run([...diff, '-p', '-U0', '--full-index'], ids);
  const pairs = linesOf(repository.run(['patch-id', '--verbatim'], { input }));
  const patches = new Map(pairs.map((line) => line.split(' ').reverse() as [string, string]));
  const paths = new Map(commits.map(({ id }) => [id, [] as string[]]));
  const fields = repository.fields([...diff, '--raw', '-z'], ids);
  for (let at = 0, current: string[] | undefined; at < fields.length; at++) {
    const field = fields[at] as string;
    if (field.startsWith(':')) current?.push(fields[++at] as string);
    else current = paths.get(field);
  }
  return commits.map((commit) => ({
    ...commit,
    paths: paths.get(commit.id) ?? [],
    patch: patches.get(commit.id) ?? '',
  }));
}

/** The commits that `to` has and `from` lacks, parents first. */
export function changesBetween(repository: Repository, from: string, to: string): Change[] {
  return withChanges(repository, listCommits(repository, `${from}..${to}`));
}
