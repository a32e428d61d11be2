import { plural, shellWord, someOf } from '../common/text.js';

export interface NamedCommit {
  commit: string;
  subject: string;
  /** `null` if the ledger does not know who made it. */
  session: string | null;
}

export interface Obstacle extends NamedCommit {
  paths: string[];
  /** Others' commits in HEAD that it builds on. */
  needs: NamedCommit[];
  /** If it needs none: the commits of the base or the branch that change the same files. */
  clashesWith: NamedCommit[];
  next: string;
}

export interface BranchResult {
  ok: boolean;
  session: string;
  branch: string;
  /** A ref, or a commit's id. */
  onto: string;
  outcome: 'created' | 'updated' | 'rebuilt' | 'unchanged' | 'refused';
  /** `null` if there is no such branch. */
  tip: string | null;
  /** `from` is the commit in HEAD. */
  added: (NamedCommit & { from: string })[];
  /** The merge of the base that was added, if any. */
  merge: string | null;
  /** Commits of the branch that are not the session's in HEAD. */
  kept: NamedCommit[];
  /** The session's commits that the branch has under an earlier message. */
  reworded: NamedCommit[];
  /** The session's merges, which are not copied. */
  leftOut: NamedCommit[];
  obstacle: Obstacle | null;
}

const short = (id: string): string => id.slice(0, 12);

export const shortNameOf = (rev: string): string =>
  rev.startsWith('refs/') ? rev.replace(/^refs\/(?:heads|remotes|tags)\//, '') : short(rev);

const lineOf = ({ commit, subject }: NamedCommit): string => `${short(commit)} ${subject}`;
const withSession = (named: NamedCommit): string => `${lineOf(named)} (${named.session ?? 'no session'})`;

export function describeBranch(result: BranchResult): string[] {
  const { session, branch, onto, outcome, added, merge, obstacle } = result;
  if (obstacle)
    return [
      `${branch} is ${result.tip ? 'unchanged' : 'not made'}: ${withSession(obstacle)} does not apply${obstacle.paths.length > 0 ? ` to ${someOf(obstacle.paths)}` : ''}`,
      ...obstacle.needs.map((each) => `  it needs ${withSession(each)}`),
      ...obstacle.clashesWith.map((each) => `  it clashes with ${withSession(each)}`),
      `  Next: ${obstacle.next}`,
    ];
  const count = `${plural(added.length, 'commit')} of ${session}`;
  const headline = {
    created: `made ${branch} on ${onto}, with ${count}`,
    rebuilt: `rebuilt ${branch} on ${onto}, with ${count}`,
    updated: `added ${count} to ${branch}`,
    unchanged: `${branch} is up to date: ${session} has no commit that it and ${onto} lack`,
  }[outcome as Exclude<typeof outcome, 'refused'>];
  const push = `git push ${outcome === 'rebuilt' ? '--force-with-lease' : '-u'} origin ${shellWord(branch)}`;
  return [
    headline,
    ...(merge ? [`  ${short(merge)} merges ${onto}`] : []),
    ...added.map((each) => `  ${lineOf(each)}`),
    ...result.kept.map((each) => `  kept, though not among ${session}'s commits in HEAD: ${lineOf(each)}`),
    ...result.reworded.map((each) => `  has its earlier message there, until --rebuild: ${lineOf(each)}`),
    ...result.leftOut.map((each) => `  left out, with any change of its own: the merge ${lineOf(each)}`),
    ...(outcome === 'unchanged' ? [] : [`  To publish it: ${push}`]),
  ];
}
