import { AGENTS } from '../agents/index.mjs';
import { claudeForms } from './claude-forms.mjs';
import { fence } from './fence.mjs';
import { mishaps } from './mishaps.mjs';
import { permissions } from './permissions.mjs';
import { saves } from './saves.mjs';
import { sideBySide } from './side-by-side.mjs';
import { subAgents } from './sub-agents.mjs';
import { timing } from './timing.mjs';

/** Each has a `name`, its `variants`, and `play(variant)`. A variant is an `agent` with options. */
const SCENARIOS = [fence, sideBySide, saves, subAgents, claudeForms, permissions, mishaps, timing].flat();

const RUNS = SCENARIOS.flatMap(({ name, variants, play }) =>
  variants.map((variant) => {
    const { agent, ...options } = variant;
    const details = Object.entries(options).map(([key, on]) => ({ true: key, false: `no-${key}` })[on] ?? on);
    const words = [name, agent.name, ...details];
    return { agent, words, title: words.join(' '), play: () => play(variant) };
  }),
);

/** The runs of any of the agents and any of the scenarios among `words` that have all the other words. */
export function choose(words) {
  const kinds = [AGENTS, SCENARIOS].map((kind) => words.filter((word) => kind.some(({ name }) => name === word)));
  const details = words.filter((word) => !kinds.flat().includes(word)).map((word) => [word]);
  const demands = [...kinds.filter((kind) => kind.length > 0), ...details];
  return RUNS.filter((run) => demands.every((demand) => demand.some((word) => run.words.includes(word))));
}
