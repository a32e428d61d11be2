import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { UserError, usageError } from '../common/errors.js';
import { isWithin } from '../common/paths.js';
import { shellWord } from '../common/text.js';
import { COPYING_REASON } from '../git/command-line.js';
import { type Repository, spawnGit } from '../review/repository.js';
import { type BranchRecord, readRecord, recordRefOf } from './branch-record.js';
import { linesOf } from './commits.js';
import type { Grafting } from './grafting.js';
import { shortNameOf } from './result.js';

/** The branch that is to be made or updated. */
export interface Target {
  readonly name: string;
  /** Where it stands, if it exists. */
  readonly id: string | undefined;
  /** The same, or further on if someone has pushed to it and that has been fetched. */
  readonly newest: string | undefined;
  readonly record: BranchRecord | undefined;
}

export function defaultBranchOf(session: string): string {
  const word = session.replace(/[^\p{L}\p{N}_.-]+|\.{2,}/gu, '-').replace(/^\.|\.$|\.(?=lock$)/g, '-');
  return `writefence/${word}`;
}

export function targetOf(repository: Repository, name: string, session: string): Target {
  const ref = `refs/heads/${name}`;
  if (name === '@' || repository.answer(['check-ref-format', '--branch', name]) !== name)
    throw usageError(`git does not allow "${name}" as the name of a branch`);
  requireNotCheckedOut(repository, name);
  const id = repository.commitOf(ref);
  if (id === undefined) {
    requireFreeName(repository, name);
    return { name, id, newest: id, record: undefined };
  }
  if (repository.answer(['symbolic-ref', '-q', ref]))
    throw usageError(`${name} is a symbolic ref to another branch. Give another name`);
  const record = readRecord(repository, name);
  if (record && record.session !== session)
    throw usageError(`${name} is the branch of the session ${record.session}. Give another name`);
  const pushed = repository.run(['for-each-ref', '--format=%(objectname)', '--contains', id, `refs/remotes/*/${name}`]);
  // Until a rebuilt branch is pushed, the remote is ahead by just what was dropped.
  const former = new Set([id, ...(repository.answer(['rev-list', '--walk-reflogs', ref, '--'])?.split('\n') ?? [])]);
  return { name, id, newest: linesOf(pushed).find((each) => !former.has(each)) ?? id, record };
}

function requireFreeName(repository: Repository, name: string): void {
  const ref = `refs/heads/${name}`;
  const namesakes = [name, `refs/tags/${name}`, `refs/remotes/${name}`];
  const [top] = name.split('/');
  const refs = linesOf(repository.run(['for-each-ref', '--format=%(refname)', `refs/heads/${top}`, ...namesakes]));
  const namesake = refs.find((each) => namesakes.includes(each));
  if (namesake)
    throw usageError(
      `${name} already means ${namesake} to git. Give another name, or build on it with --onto ${shellWord(name)}`,
    );
  const nested = refs.find((each) => isWithin(ref, each) || isWithin(each, ref));
  if (nested) throw usageError(`git cannot have ${name} beside the branch ${shortNameOf(nested)}. Give another name`);
}

function requireNotCheckedOut(repository: Repository, name: string): void {
  const fields = repository.fields(['worktree', 'list', '--porcelain', '-z']);
  const at = fields.indexOf(`branch refs/heads/${name}`);
  if (at < 0) return;
  const folder = fields.slice(0, at).findLast((field) => field.startsWith('worktree '));
  throw usageError(
    `${name} is checked out in ${folder?.slice('worktree '.length)}, whose files would no longer match it. Give another name, or switch away from it there`,
  );
}

/** In the middle of a rebase, HEAD has only some of the commits. */
export function settledHead(repository: Repository): string {
  const folders = linesOf(repository.run(['rev-parse', '--git-path', 'rebase-merge', '--git-path', 'rebase-apply']));
  const head = repository.commitOf('HEAD');
  if (folders.some((folder) => existsSync(resolve(repository.root, folder))))
    throw new UserError('a rebase is under way. Run this again when it has been finished or aborted');
  if (head === undefined) throw usageError(`${repository.root} has no commits yet`);
  return head;
}

/** Moves the branch and its record together, and only from where the branch was found. */
export function moveTarget(grafting: Grafting, { name, id }: Target, to: string, record: BranchRecord): void {
  const blob = grafting.store('blob', Buffer.from(JSON.stringify(record)).toString('latin1'));
  const move = id === undefined ? `create refs/heads/${name} ${to}` : `update refs/heads/${name} ${to} ${id}`;
  const input = Buffer.from(`${move}\nupdate ${recordRefOf(name)} ${blob}\n`);
  const args = ['update-ref', '-m', `${COPYING_REASON} ${record.session}`, '--stdin'];
  const { ok, err } = spawnGit(grafting.repository.root, args, { input });
  if (!ok)
    throw new UserError(`${name} is unchanged: ${err}\nIf the fence refused it, \`writefence why\` has the reason`);
}
