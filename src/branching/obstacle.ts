import { shellWord } from '../common/text.js';
import type { Base } from './base.js';
import { type Change, changesBetween, touches } from './commits.js';
import type { Holdings } from './holdings.js';
import type { Clash, Replay } from './replay.js';
import { type NamedCommit, type Obstacle, shortNameOf } from './result.js';
import { defaultBranchOf } from './target.js';

interface Situation {
  readonly session: string;
  readonly branch: string;
  readonly base: Base;
  readonly replay: Replay;
  readonly wanted: readonly Change[];
  readonly holdings: Holdings | undefined;
  named(commits: readonly Change[]): NamedCommit[];
  standsAlone(session: string): boolean;
}

const againFor = ({ session, branch }: Situation): string =>
  `writefence branch ${shellWord(session)} ${shellWord(branch)}`;

/** What a clash is owed to, and what to do about it. */
export function obstacleOf(clash: Clash, situation: Situation): Obstacle {
  const { branch, base, replay, wanted, holdings, named } = situation;
  const { commit } = clash;
  const paths = new Set(clash.paths);
  const clashing = (commits: readonly Change[]): Change[] => commits.filter((each) => touches(each, paths));
  const obstacle = (needs: Change[], rivals: Change[], next: string): Obstacle => ({
    ...(named([commit])[0] as NamedCommit),
    paths: [...paths],
    needs: named(needs),
    clashesWith: named(rivals),
    next,
  });
  const needing = (needs: Change[]): Obstacle => obstacle(needs, [], stepsAfter(named(needs), situation));
  const needs = replay.needsOf(clash);
  if (needs.length > 0) return needing(needs);

  const { extra = [], foreign = [] } = holdings ?? {};
  const isOnBranch = extra.includes(commit);
  const onBranch = isOnBranch ? [commit] : clashing(extra);
  const rivals = isOnBranch ? clashing(wanted) : onBranch;
  if (onBranch.some((each) => !foreign.includes(each)))
    return obstacle([], rivals, `drop what has left HEAD from the branch: ${againFor(situation)} --rebuild`);
  if (onBranch.length > 0)
    return obstacle([], rivals, `give another name for a new branch, and merge ${branch} into that in a worktree`);

  const unpulled = clashing(changesBetween(replay.grafting.repository, commit.id, base.id));
  const suspects = replay.suspectsOf(clash);
  if (unpulled.length === 0 && suspects.length > 0) return needing(suspects);
  const rebase = `rebase the shared branch on ${shortNameOf(base.name)}, as \`git pull --rebase\` does, and run this again`;
  return obstacle([], unpulled, rebase);
}

function stepsAfter(needs: readonly NamedCommit[], situation: Situation): string {
  const { base, standsAlone } = situation;
  const [again, onto] = [againFor(situation), shortNameOf(base.name)];
  const [other, ...more] = new Set(needs.map(({ session }) => session));
  const steps = [`run this again when ${onto} has what it needs`];
  if (other && more.length === 0 && standsAlone(other)) {
    const first = `writefence branch ${shellWord(other)}${base.isChosen ? ` --onto ${shellWord(onto)}` : ''}`;
    steps.push(`build on ${other}'s branch: ${first} && ${again} --onto ${shellWord(defaultBranchOf(other))}`);
  }
  steps.push(`take everyone's commits up to there: ${again} --onto ${needs.at(-1)?.commit.slice(0, 12)}`);
  return steps.join('; or ');
}
