// An agent's own allow, ask and deny rules, with and without the hooks.
import { claude, codex, opencode } from '../agents/index.mjs';
import { checkEqual } from '../report.mjs';
import { change, withScene } from '../scene.mjs';

const command = (rule) => `sh ${rule}.sh`;

/** Tries a command under each rule, alone and as two sub-agents at once. Gives the verdicts of each try. */
function verdictsWith(init, { agent }, kinds) {
  const rules = Object.fromEntries(kinds.map((rule) => [rule, [command(rule)]]));
  const tries = [...kinds, 'no-rule'];
  const files = Object.fromEntries(tries.map((rule) => [`${rule}.sh`, 'echo it-has-run\n']));
  const patterns = Object.entries({ allow: /it-has-run|success/i, ...agent.verdicts });
  const verdict = ({ result }) => patterns.find(([, pattern]) => pattern.test(result))?.[0] ?? result;

  return withScene({ agent, init, rules, files }, async (scene) => {
    const main = await scene.start();
    const verdicts = { edit: [verdict(await change(main, 'mine/a.txt', 1, 'edited'))] };
    for (const rule of tries) verdicts[rule] = [verdict(await main.shell(command(rule)))];
    await scene.withChildren(main, { A: undefined, B: undefined }, async (...lanes) => {
      for (const rule of tries) {
        verdicts[rule].push(...(await Promise.all(lanes.map((lane) => lane.shell(command(rule))))).map(verdict));
      }
    });
    await main.end();
    return verdicts;
  });
}

export const permissions = {
  name: 'permissions',
  variants: [claude, codex, opencode].map((agent) => ({ agent })),
  async play(variant) {
    const kinds = ['allow', ...Object.keys(variant.agent.verdicts)];
    const plain = await verdictsWith('none', variant, kinds);
    const hooked = await verdictsWith('global', variant, kinds);
    const ruled = kinds.map((rule) => plain[rule]);
    const expected = kinds.map((rule) => [rule, rule, rule]);
    checkEqual('without the hooks, each rule decides as it says', ruled, expected);
    for (const [rule, verdicts] of Object.entries(plain)) {
      checkEqual(`${rule}: the same with the hooks (${verdicts.join(', ')})`, hooked[rule], verdicts);
    }
  },
};
